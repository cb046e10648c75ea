"""Delta as a change of slope after the last visit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Notes, Paragraph
from fimlreport.display.effects import scale_remark
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.display.sections.sensitivity.delta import PANELS, delta_figures, tipping_table
from fimlreport.display.sections.sensitivity.tipping_points import (
    UNKNOWABLE,
    WHAT_IS_A_RESIDUAL_SD,
    curves_text,
    leading_curves,
    why_no_shift,
)
from fimlreport.display.wording import TrendWording
from fimlreport.models.trend.model import as_trend
from fimlreport.record.delta_curves import curve_to_quote, curves_of
from fimlreport.record.findings import Finding, TippingPoint
from fimlreport.record.study import record_of


def how_wrong(analysis: Analysis, finding: Finding) -> str:
    """Answer how wrong the assumptions would have to be to overturn a finding, in a study in which some stopped."""
    if not finding.tipping_points:
        return why_no_shift(record_of(analysis), finding)
    curves = curves_of(analysis.sensitivity.delta.focus_curves, finding.lead.label)
    is_near = TippingPoint.of(curves[0]).distance <= shift_text.FAR
    said = [curves_text(curves[:1]), UNKNOWABLE, WHAT_IS_A_RESIDUAL_SD] if is_near else [curves_text(curves[:2])]
    if (quoted := options_of(analysis.panel).at) and (curve := curve_to_quote(analysis, curves[0])):
        said.append(shift_text.sentence(curve, quoted))
    return " ".join(said)


def slope_delta(analysis: Analysis) -> Iterator[Block]:
    """Yield the leading effect's delta curves and tipping points, with a benchmark for the size of delta."""
    panel = analysis.panel
    model = as_trend(analysis.fiml)
    if "delta" not in analysis.results or not model.series.stopped.any():
        return
    yield Paragraph(
        "The mixed model takes someone who stops coming to carry on as their values so far, and similar participants,"
        " suggest. No data can confirm that. Here their slope changes by an amount, delta, at their last visit, and the"
        f" analysis is repeated as though everyone had been followed {TrendWording(panel).followed}. A"
        " delta is assumed, not learned: whether one is plausible is a matter for those who know why people stopped."
        f"{scale_remark(panel)}"
    )
    yield Notes(analysis.result("delta").notes)
    if not (leading := leading_curves(analysis)[:PANELS]):
        return
    yield Paragraph(curves_text(leading), "Tipping point.")
    outcome = leading[0].row.outcome
    if (spread := model.slope_sds[panel.outcomes.index(outcome)]) > 0:
        text = f"Similar participants' own slopes of {words.outcome_text(panel, outcome)} have an SD of"
        text += f" {words.number(spread)} per {words.time_unit(panel)}."
        if np.isfinite(delta := leading[0].tipping.delta):
            text += f" The nearest tipping point is {words.fixed(abs(delta) / spread, 1)} times that."
        yield Paragraph(text, "For scale.")
    yield from delta_figures(analysis, leading)
    caption = (
        "Tipping points. Each is the change of slope nearest zero at which the interval starts or ceases to exclude"
        f" zero, per {words.time_unit(panel)}. In brackets is the average shift that it makes, in residual SDs."
    )
    yield Folded(
        "Every tipping point", [replace(tipping_table(analysis.sensitivity.delta.focus_curves), caption=caption)]
    )
