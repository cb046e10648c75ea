"""The delta adjustment: its curve and slider, the tipping points, and the map of two groups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Notes, Paragraph, Slider, TableBlock, table
from fimlreport.display.effects import effect_text, key_cells, label_of, scale_remark
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.display.sections.sensitivity.tipping_points import curves_text, leading_curves
from fimlreport.display.wording import wording_of
from fimlreport.methods.sensitivity.delta_benchmarks import seen_difference
from fimlreport.models.rows import MEAN
from fimlreport.notes import counted, info
from fimlreport.record.delta_curves import curves_of, named_curve
from fimlreport.results.sensitivity import Curve, Curves, TwoGroupMap
from fimlreport.results.thresholds import in_half_widths

PANELS = 2
DOWNLOADED = ["shifted", "delta", "estimate", "se", "ci_low", "ci_high", "p_value"]


def delta_adjustment(analysis: Analysis) -> Iterator[Block]:
    """Yield the leading effect's delta curves and tipping points, with benchmarks for the size of delta."""
    panel = analysis.panel
    if "delta" not in analysis.results or not panel.unmeasured.any():
        return
    yield Paragraph(
        "The estimates above assume that a missing value is like the measured values of similar participants. No data"
        " can confirm that. Here an amount, delta, is added to what the model predicts for missing values, and the"
        " analysis is repeated. A delta is assumed, not learned: whether one is plausible is a matter for those who"
        f" know why values were lost.{scale_remark(panel)}"
    )
    yield Notes(analysis.result("delta").notes)
    if not (leading := leading_curves(analysis)[:PANELS]):
        return
    if leading[0].row.term != MEAN:
        yield Paragraph(f"{curves_text(leading)} {_sign(leading[0])}", "Tipping point.")
    yield Paragraph(" ".join(_benchmarks(analysis, leading[0])), "For scale.")
    yield from delta_figures(analysis, leading)
    if leading[0].row.term != MEAN or panel.spec.baseline:  # zero is no landmark for a mean, unless it is of a change
        yield Folded("Every tipping point", [tipping_table(analysis.sensitivity.delta.focus_curves)])
    if analysis.design.ties_visits and not panel.crossover:
        yield Paragraph(
            "The formula shares effects between visits, whereas imputed data are analysed at each visit alone, so"
            " multiple imputation with the same delta is a different analysis. A curve starts at the formula's"
            " estimate, and moves as least squares does: at that visit or, for a trend, over all of them."
        )


def _sign(curve: Curve) -> str:
    point = curve.tipping
    if not abs(point.sign_delta_in_sd) <= shift_text.FAR:
        return f"No such shift{'' if np.isnan(point.sign_delta) else ' within reach'} changes the estimate's sign."
    size = shift_text.amount(curve.panel, curve.shift, point.sign_delta, point.sign_delta_in_sd)
    return f"The estimate would change sign if {shift_text.whose(curve.panel, curve.shift)} were {size}."


def _benchmarks(analysis: Analysis, curve: Curve) -> Iterator[str]:
    panel = analysis.panel
    row = curve.row
    name = row.outcome if row.outcome in panel.events else words.outcome_text(panel, row.outcome)
    place = name if panel.crossover else words.place_text(panel, name, row.time)
    yield f"The residual SD of {place}, its spread among similar participants, is {words.number(row.residual_sd)}."
    if row.term != MEAN:
        yield f"The estimated effect is {words.fixed(abs(row.estimate) / row.residual_sd)} residual SDs."
    slot = (row.outcome, row.time)
    if slot in panel.slots and (seen := seen_difference(analysis.sensitivity.delta, panel.slots.index(slot))):
        yield (
            f"A difference that can be seen: {counted(seen.lacking, 'participant')} who lack"
            f" {words.place_text(panel, row.outcome, row.time)} are {words.fixed(abs(seen.in_sd))} residual SDs"
            f" {'higher' if seen.in_sd > 0 else 'lower'} than the rest in {panel.slot_names[seen.slot]}. The model"
            " already allows for that; delta comes on top."
        )


def delta_figures(analysis: Analysis, leading: list[Curve]) -> Iterator[Block]:
    """Yield the leading curves or, if the study names a curve, that one and its effect's others; and then the map."""
    named = named_curve(analysis)
    drawn = leading
    if named:
        drawn = [
            named,
            *(
                each
                for each in curves_of(analysis.sensitivity.delta.focus_curves, named.key[:3])
                if each.key != named.key
            ),
        ][:PANELS]
    elif options_of(analysis.panel).curve:
        message = "'sensitivity: curve' names an outcome or a group that has no curve, so 'at' is not quoted."
        yield Notes([info("unused_key", message)])
    yield curve_figure(drawn, named)
    if surface := analysis.sensitivity.delta.two_group_map(leading[0]):
        yield _map_figure(surface)


def curve_figure(curves: list[Curve], named: Curve | None = None, width: float = 0) -> Figure:
    """Return a figure of one effect under one or two shifts, each with its slider.

    The sliders start at the study's quoted delta. If the study names a curve, only that of `named` does.
    """
    from fimlreport.display.figures.canvas import WIDTH
    from fimlreport.display.figures.sensitivity import Trace, delta_curves, markers

    panel = curves[0].panel
    row = curves[0].row
    options = options_of(panel)
    starts = [(options.at or 0) if curve is named or not options.curve else 0 for curve in curves]
    traces = [
        Trace(
            shift_text.shift_title(curve.shift),
            f"Delta{shift_text.per(panel, curve.shift)}",
            curve.at(curve.stops),
            curve.tipping.delta,
        )
        for curve in curves
    ]
    is_effect = row.term != MEAN
    label = words.term_text(panel, row.term) if is_effect else "Mean"
    canvas = delta_curves(traces, label, zero=is_effect, width=width or WIDTH)
    sliders = [
        Slider(
            f"Delta{shift_text.per(panel, curve.shift)} for {shift_text.whose(panel, curve.shift)}"
            f" ({counted(curve.row.values_shifted, wording_of(panel).shifted_noun)})",
            curve.key,
            shift_text.sentences(curve, curve.stops),
            markers(canvas, place, trace.rows),
            int(np.abs(curve.stops - starts[place]).argmin()),
        )
        for place, (curve, trace) in enumerate(zip(curves, traces, strict=True))
    ]
    effect = effect_text(panel, label_of(row))
    caption = (
        f"The line is the estimate and the band its {words.level_text(panel)} interval, when delta is added to the"
        " missing values named above the panel. The dotted line, at zero, is missing at random."
    )
    if is_effect:
        caption += " A diamond marks the tipping point, where the band's edge meets zero."
    data = pd.concat([trace.rows[DOWNLOADED] for trace in traces])
    alt = f"Line chart of the {effect}, with its interval, against delta."
    return Figure(canvas, f"The {effect}, against delta", caption, alt, data, sliders)


def tipping_table(curves: Curves) -> TableBlock:
    panel = curves.panel
    points = curves.tipping_points
    cells = key_cells(panel, points)
    cells["Shifted"] = lambda row: shift_text.shift_title(curves.shifts[row.shifted])
    count = len(cells)
    cells[f"{wording_of(panel).shifted_noun.capitalize()}s"] = lambda row: words.count(row.values_shifted)
    cells |= shift_text.point_cells()
    caption = (
        "Tipping points. Each is the delta nearest zero at which the interval starts or ceases to exclude zero. It is"
        " in the outcome's units and, in brackets, is the average shift in residual SDs. 'Values' counts those"
        " shifted; an effect with nothing to shift is not listed."
    )
    return table(caption, points, cells, count)


def _map_figure(surface: TwoGroupMap) -> Figure:
    from fimlreport.display.figures.sensitivity import two_group_map

    panel = surface.first.panel
    effect = effect_text(panel, label_of(surface.first.row))
    labels = (f"Delta for {shift_text.shift_title(curve.shift)}" for curve in (surface.first, surface.second))
    caption = (
        f"Each point is a delta{shift_text.per(panel, surface.first.shift)} for each group's missing values, and its"
        f" colour is the verdict of the {words.level_text(panel)} interval for the {effect}. A solid line is the"
        " boundary of tipping points; on a dashed one the estimate is zero. The dot is missing at random, and the"
        " dotted diagonal has the same delta in both groups."
    )
    alt = f"Map of whether the interval for the {effect} excludes zero, over the two groups' deltas."
    canvas = two_group_map(axis := surface.axis(81), in_half_widths(surface, axis), *labels)
    return Figure(canvas, "Both groups at once", caption, alt, surface.grid(21))
