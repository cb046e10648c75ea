"""A finding's estimates at the stops of its slider."""

from dataclasses import dataclass

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.record.association import refits_of
from fimlreport.record.findings import Estimate, Finding, TippingPoint, rows_at
from fimlreport.results.sensitivity import Curve, Curves

EVERY = 4  # of a curve's stops, a slider with no figure keeps one in so many


@dataclass(frozen=True)
class Stops:
    """A finding under the shift that tips it soonest."""

    point: TippingPoint
    estimates: tuple[Estimate, ...]  # in order of delta
    delta_per_sd: float  # the delta that moves the shifted values by one residual SD


def leading_curve(analysis: Analysis, finding: Finding) -> Curve:
    """Return the curve that a finding's verdict is about. The finding is on an outcome, and has a tipping point."""
    shift = finding.tipping_points[0].shift
    if finding.one_sd_lower and finding.one_sd_lower.shift and not analysis.panel.series:
        shift = finding.one_sd_lower.shift
    curves = analysis.sensitivity.delta.focus_curves
    own = rows_at(curves.table, finding.lead.label)
    return Curve(Curves(curves.panel, curves.shifts, own[own["shifted"] == shift.label]))


def stops_of(analysis: Analysis, finding: Finding) -> Stops:
    """Return a finding at a few deltas, with zero, its tipping point and the study's own among them."""
    if finding.kind == "association":
        point, refit = refits_of(analysis, finding.lead)[0]
        return Stops(point, Estimate.all_in(rows_at(refit.curve, finding.lead.label)), refit.delta_per_sd)
    curve = leading_curve(analysis, finding)
    deltas = curve.stops
    kept = (np.arange(len(deltas)) - np.abs(deltas).argmin()) % EVERY == 0
    kept |= np.isin(deltas, [deltas[0], deltas[-1], curve.tipping.delta, options_of(analysis.panel).at or 0])
    return Stops(TippingPoint.of(curve), Estimate.all_in(curve.at(deltas[kept])), curve.row.delta_per_sd)
