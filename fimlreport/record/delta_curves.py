"""The delta curves that a report draws and quotes, and a finding's estimates at the stops of its slider."""

from dataclasses import dataclass

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.models.rows import MEAN
from fimlreport.record.association import refits_of
from fimlreport.record.findings import Estimate, Finding, TippingPoint, rows_at
from fimlreport.results.estimates import KEYS, Label
from fimlreport.results.sensitivity import Curve, Curves

EVERY = 4  # of a curve's stops, a slider with no figure keeps one in so many


@dataclass(frozen=True)
class Stops:
    """A finding under the shift that tips it soonest."""

    point: TippingPoint
    estimates: tuple[Estimate, ...]  # in order of delta
    delta_per_sd: float  # the delta that moves the shifted values by one residual SD


def leading_curve(curves: Curves, finding: Finding) -> Curve:
    """Return the curve that a finding's conclusion is about. The finding is on an outcome, and has a tipping point."""
    shift = finding.tipping_points[0].shift
    if finding.one_sd_lower and finding.one_sd_lower.shift and not finding.over_time:
        shift = finding.one_sd_lower.shift
    own = rows_at(curves.table, finding.lead.label)
    return Curve(Curves(curves.panel, curves.shifts, own[own["shifted"] == shift.label]))


def stops_of(analysis: Analysis, finding: Finding) -> Stops:
    """Return a finding at a few deltas, with zero, its tipping point and the study's own among them."""
    if finding.kind == "association":
        point, refit = refits_of(analysis, finding.lead)[0]
        return Stops(point, Estimate.all_in(rows_at(refit.curve, finding.lead.label)), refit.delta_per_sd)
    curve = leading_curve(analysis.sensitivity.delta.focus_curves, finding)
    deltas = curve.stops
    kept = (np.arange(len(deltas)) - np.abs(deltas).argmin()) % EVERY == 0
    kept |= np.isin(deltas, [deltas[0], deltas[-1], curve.tipping.delta, options_of(analysis.panel).at or 0])
    return Stops(TippingPoint.of(curve), Estimate.all_in(curve.at(deltas[kept])), curve.row.delta_per_sd)


def named_curve(analysis: Analysis) -> Curve | None:
    """Return the curve that `sensitivity: curve` names, or None if it names none that the study has.

    A delta means nothing for another outcome or for other people, so those must agree. The visit and the term only say
    which effect to draw: where the study lacks them, as after a change of reference, the last that is left stands in.
    """
    name = options_of(analysis.panel).curve
    if name is None:
        return None
    curves = analysis.sensitivity.delta.focus_curves
    for key in ("outcome", "shifted", "time", "term"):
        wanted = getattr(name, key)
        agrees = curves.table[key] == wanted
        if wanted is not None and (agrees.any() or key in ("outcome", "shifted")):
            curves = curves.take(agrees)
    return curves[len(curves) - 1] if len(curves) else None


def curve_to_quote(analysis: Analysis, leading: Curve) -> Curve | None:
    """Return the leading effect's curve for those whom the quoted delta shifts, or None if it does not reach it."""
    options = options_of(analysis.panel)
    if options.curve is None or options.at is None:
        return leading
    named = named_curve(analysis)
    if named is None or named.row.outcome != leading.row.outcome:
        return None
    curves = analysis.sensitivity.delta.focus_curves
    wanted = [*leading.key[:3], named.row.shifted]
    return next(iter(curves.take((curves.table[[*KEYS, "shifted"]] == wanted).all(axis=1))), None)


def curves_of(curves: Curves, label: Label) -> list[Curve]:
    """Return one effect's delta curves, beginning with the nearest tipping point or, for a mean, the steepest."""
    own = curves.take((curves.table[KEYS] == list(label)).all(axis=1))
    if label[2] == MEAN:
        return sorted(own, key=lambda curve: -abs(curve.row.slope * curve.row.delta_per_sd))
    return sorted(own, key=lambda curve: TippingPoint.of(curve).distance)
