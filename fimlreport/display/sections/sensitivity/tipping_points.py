"""Which curves a report leads with, and its answer to how wrong the assumptions would have to be."""

import math
from collections.abc import Sequence

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.effects import label_of
from fimlreport.display.sections.headline import finding_name, interval_text, null_text, point_text
from fimlreport.display.sections.sensitivity.shift_text import FAR, amount, group_text, whose
from fimlreport.display.wording import wording_of
from fimlreport.methods.sensitivity.association import SEARCHED_SDS
from fimlreport.notes import counted
from fimlreport.record.delta_curves import curves_of
from fimlreport.record.findings import Finding, TippingPoint
from fimlreport.record.outcomes import ranked_estimates
from fimlreport.record.study import Record
from fimlreport.results.sensitivity import Curve

UNKNOWABLE = "The data cannot show whether they are."
ALIKE = "That shifts every group alike, so much of it cancels; a shift in one group alone may tip it far sooner."
WHAT_IS_A_RESIDUAL_SD = "A residual SD is the usual spread among similar participants."


def leading_curves(analysis: Analysis) -> list[Curve]:
    """Return the curves of the summary's effect or, if no shift reaches that, of the next that one does."""
    table = analysis.sensitivity.delta.focus_curves.table
    reached = list(dict.fromkeys(zip(table["outcome"], table["time"], table["term"], strict=True)))
    ranked = [estimate.label for estimate in ranked_estimates(analysis) if estimate.label in reached]
    labels = ranked or reached[::-1]  # the latest visit comes last
    return curves_of(analysis.sensitivity.delta.focus_curves, labels[0]) if labels else []


def how_wrong(record: Record, finding: Finding) -> str:
    """Answer how wrong the assumptions would have to be to overturn a finding; nothing if it has no missing data."""
    panel = record.panel
    if not (points := finding.tipping_points):
        return why_no_shift(record, finding)
    if (lower := finding.one_sd_lower) and lower.shift:
        moved = lower.estimates[0]
        return (
            f"If {whose(panel, lower.shift)} were {amount(panel, lower.shift, moved.delta, 1)} than the model predicts,"
            f" the {finding_name(panel, finding)} would be {interval_text(finding, moved)} in place of"
            f" {point_text(finding, finding.lead)}. {UNKNOWABLE} {WHAT_IS_A_RESIDUAL_SD}"
        )
    is_near = points[0].distance <= FAR
    searched = SEARCHED_SDS if finding.kind == "association" else math.inf
    name = finding_name(panel, finding)
    said = [
        tipping_text(
            panel, name, finding.lead.excludes_zero, points[: 1 if is_near else 2], null_text(finding), searched
        )
    ]
    if is_near:
        said += [UNKNOWABLE, WHAT_IS_A_RESIDUAL_SD]
    if shifts_groups_alike(panel, finding):
        said.insert(1, ALIKE)
    return " ".join(said)


def shifts_groups_alike(panel: Panel, finding: Finding) -> bool:
    """Say whether a finding compares groups, and yet each of its shifts moves them all alike."""
    compares_groups = finding.kind == "effect" and panel.focus and panel.focus.levels
    return bool(compares_groups) and not any(point.shift.variables for point in finding.tipping_points)


def why_no_shift(record: Record, finding: Finding) -> str:
    """Say why a finding has no tipping point; nothing if it has no missing data."""
    lacking = finding.due - finding.measured
    if not lacking and (finding.kind == "association" or not record.counts.has_gaps):
        return ""
    if "delta" not in record.procedures.ran:
        return "That was not examined: the study ran no delta adjustment."
    if finding.kind == "association":
        return "That was not examined: no delta was added to the missing values behind this estimate."
    if finding.over_time:
        return "That was not examined: delta applies to nobody who bears on this estimate."
    place = words.place_text(record.panel, finding.lead.outcome, finding.lead.time)
    if lacking:
        return f"That was not examined: no delta was added to the {counted(lacking, 'missing value')} of {place}."
    if record.counts.lacking or record.counts.lacking_at_visits:
        return f"That was not examined: no value of {place} is missing, and no delta is added to a missing predictor."
    return f"No value of {place} is missing, so there is none to shift."


def curves_text(curves: Sequence[Curve]) -> str:
    """Return a sentence on the tipping points of one effect's curves."""
    panel = curves[0].panel
    first = curves[0].tipping
    name = wording_of(panel).effect_name(label_of(first))
    return tipping_text(panel, name, first.excludes_zero, [TippingPoint.of(curve) for curve in curves])


def tipping_text(
    panel: Panel,
    name: str,
    excludes_zero: bool,
    points: Sequence[TippingPoint],
    null: str = "zero",
    searched: float = math.inf,
) -> str:
    """Return a sentence on the tipping points of the effect `name`, which were sought within `searched` SDs."""
    interval = f"{words.level_text(panel)} interval for the {name}"
    change = f"{'include' if excludes_zero else 'exclude'} {null}"
    near = [point for point in points if point.distance <= FAR]
    if not near:
        reach = searched if all(np.isnan(point.delta) for point in points) else FAR
        size = f" of up to {reach} residual SDs" if math.isfinite(reach) else ""
        values = " or in ".join(dict.fromkeys(whose(panel, point.shift, point.assay) for point in points))
        return f"There is no tipping point: no shift{size} in {values} makes the {interval} {change}."
    sizes = [amount(panel, point.shift, point.delta, point.delta_in_sd) for point in near]
    values = whose(panel, near[0].shift, near[0].assay)
    text = f"The {interval} would {change} if {values} were {sizes[0]} than the model predicts"
    for point, size in zip(near[1:], sizes[1:], strict=True):
        text += f", or {f'those where {group_text(panel, point.shift)}' if point.shift.where else 'all'} were {size}"
    return f"{text}."
