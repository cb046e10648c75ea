"""Delta as a change of slope after the last visit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Notes, Paragraph
from fimlreport.display.effects import label_of, scale_remark
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.display.sections.sensitivity.delta import PANELS, map_figure, slider_figure, tipping_table
from fimlreport.display.sections.sensitivity.tipping_points import (
    UNKNOWABLE,
    WHAT_IS_A_RESIDUAL_SD,
    leading_curves,
    tipping_text,
)
from fimlreport.display.sections.trend import phrases
from fimlreport.models.trend.model import as_trend
from fimlreport.record.delta_curves import curve_to_quote, curves_of
from fimlreport.record.findings import Estimate, TippingPoint
from fimlreport.results.sensitivity import Curve


def _tipping(curves: list[Curve]) -> str:
    first = curves[0].tipping
    name = phrases.effect_name(curves[0].panel, label_of(first))
    return tipping_text(curves[0].panel, name, first.excludes_zero, [TippingPoint.of(curve) for curve in curves])


def how_wrong(analysis: Analysis, lead: Estimate) -> str:
    """Answer how wrong the assumptions would have to be to overturn an estimate; nothing if nobody stopped."""
    if not as_trend(analysis.fiml).series.stopped.any():
        return ""
    if "delta" not in analysis.results:
        return "That was not examined: the study ran no delta adjustment."
    if not (curves := curves_of(analysis, lead.label)):
        return "That was not examined: delta applies to nobody who bears on this estimate."
    is_near = TippingPoint.of(curves[0]).distance <= shift_text.FAR
    said = [_tipping(curves[:1]), UNKNOWABLE, WHAT_IS_A_RESIDUAL_SD] if is_near else [_tipping(curves[:2])]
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
        f" analysis is repeated as though everyone had been followed {phrases.full_follow_up(panel, model.series)}. A"
        " delta is assumed, not learned: whether one is plausible is a matter for those who know why people stopped."
        f"{scale_remark(panel)}"
    )
    yield Notes(analysis.result("delta").notes)
    if not (leading := leading_curves(analysis)[:PANELS]):
        return
    yield Paragraph(_tipping(leading), "Tipping point.")
    outcome = leading[0].row.outcome
    if (spread := model.slope_sds[panel.outcomes.index(outcome)]) > 0:
        text = f"Similar participants' own slopes of {words.outcome_text(panel, outcome)} have an SD of"
        text += f" {words.number(spread)} per {words.time_unit(panel)}."
        if np.isfinite(delta := leading[0].tipping.delta):
            text += f" The nearest tipping point is {words.fixed(abs(delta) / spread, 1)} times that."
        yield Paragraph(text, "For scale.")
    yield from slider_figure(analysis, leading)
    if surface := analysis.sensitivity.delta.two_group_map(leading[0]):
        yield map_figure(surface)
    caption = (
        "Tipping points. Each is the change of slope nearest zero at which the interval starts or ceases to exclude"
        f" zero, per {words.time_unit(panel)}. In brackets is the average shift that it makes, in residual SDs."
    )
    yield Folded(
        "Every tipping point", [replace(tipping_table(analysis.sensitivity.delta.focus_curves), caption=caption)]
    )
