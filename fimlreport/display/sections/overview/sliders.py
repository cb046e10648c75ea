"""A slider for each effect, which shows what it would be if the missing values were not as the model predicts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Paragraph, Slider
from fimlreport.display.sections.headline import finding_name, interval_text
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.display.sections.sensitivity.delta import curve_figure
from fimlreport.models.rows import MEAN
from fimlreport.record.delta_curves import Stops, leading_curve, named_curve, stops_of
from fimlreport.record.findings import Finding
from fimlreport.record.study import record_of
from fimlreport.results.sensitivity import Curve

MOST_SLIDERS = 100


def sliders(analysis: Analysis) -> Iterator[Block]:
    """Yield the leading effect's curve, or the one that the study names, and then the others' sliders, folded."""
    record = record_of(analysis)
    if not (shifted := [each for each in record.findings if each.tipping_points]):
        return
    if shifted[0].kind == "association":
        yield _slider(analysis, shifted[0])
        others = shifted[1:]
    else:
        named = named_curve(analysis)
        curve = named or leading_curve(analysis.sensitivity.delta.focus_curves, shifted[0])
        yield _figure(curve, named)
        others = [each for each in shifted if each.lead.label != curve.key[:3]]
    if others:
        blocks: list[Block] = [_slider(analysis, each) for each in others[:MOST_SLIDERS]]
        if len(others) > MOST_SLIDERS:
            blocks.append(Paragraph(f"These are the first {MOST_SLIDERS}; sensitivity.csv has every curve."))
        yield Folded("The other one's slider" if len(others) == 1 else f"Sliders for {len(others):,} others", blocks)


def _figure(curve: Curve, named: Curve | None) -> Figure:
    from fimlreport.display.figures.canvas import NARROW

    figure = curve_figure([curve], named, NARROW)
    level = words.level_text(curve.panel)
    tips = "" if curve.row.term == MEAN else "; a diamond marks where it meets zero"
    caption = f"Delta is a supposed error in the predicted values. The band is the {level} interval{tips}."
    slider = replace(figure.sliders[0], label=f"Move delta{shift_text.per(curve.panel, curve.shift)}")
    return replace(figure, caption=caption, sliders=[slider])


def _slider(analysis: Analysis, finding: Finding) -> Slider:
    """Return a slider that stands alone, and moves the finding's interval along a track."""
    panel = analysis.panel
    stops = stops_of(analysis, finding)
    ends = np.array([(each.ci_low, each.estimate, each.ci_high) for each in stops.estimates])
    places = np.column_stack([np.full(len(ends), 0.0 if finding.has_null else np.nan), ends])
    places = 100 * (places - np.nanmin(places)) / (np.nanmax(places) - np.nanmin(places))
    deltas = np.array([each.delta for each in stops.estimates])
    options = options_of(panel)
    start = 0 if options.curve else options.at or 0
    return Slider(
        f"The {finding_name(panel, finding)}",
        (*finding.lead.label, stops.point.shift.label),
        list(_sentences(panel, finding, stops)),
        np.nan_to_num(places, nan=-1).round(1).tolist(),
        int(np.abs(deltas - start).argmin()),
    )


def _sentences(panel: Panel, finding: Finding, stops: Stops) -> Iterator[str]:
    shift = stops.point.shift
    whose = shift_text.whose(panel, shift, stops.point.assay)
    for row in stops.estimates:
        size = (
            f"{shift_text.amount(panel, shift, row.delta, row.delta / stops.delta_per_sd)} than"
            if row.delta
            else "just as"
        )
        yield f"If {whose} were {size} predicted, it would be {interval_text(finding, row)}."
