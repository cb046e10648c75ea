"""The findings on a study's outcomes: the effects of `focus`, or else the means."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of, requested_deltas
from fimlreport.data.panel import Panel
from fimlreport.methods.censored import BESIDE
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.registry import LEAD_ORDER, METHODS
from fimlreport.methods.sensitivity.selection_scope import shifts_of
from fimlreport.models.rows import MEAN
from fimlreport.record.delta_curves import curve_to_quote, curves_of
from fimlreport.record.findings import Alternative, Estimate, Finding, TippingPoint, clearness, rows_at
from fimlreport.results.estimates import KEYS, Label
from fimlreport.results.sensitivity import Curve


def headline_rows(analysis: Analysis) -> pd.DataFrame:
    """Return the rows of `Analysis.gains` that the summary is about: each effect at its last estimable visit."""
    gains = analysis.gains
    if not (analysis.panel.visits and analysis.panel.ordered):
        return gains
    ranked = gains.sort_values("estimate", key=pd.Series.notna, kind="stable")
    return ranked.drop_duplicates(["outcome", "term"], keep="last").sort_index()


def ranked_estimates(analysis: Analysis) -> list[Estimate]:
    """Return the estimates in `headline_rows`, beginning with the one that a report leads with.

    That is the clearest effect that has missing values, unless its interval includes zero and another's does not.
    Of means, it is the one with most missing values, unless they are changes from baseline, which rank as effects.
    """

    def rank(estimate: Estimate) -> tuple[object, ...]:
        due, measured = _due_and_measured(analysis.panel, estimate)
        if estimate.term == MEAN and not analysis.panel.spec.baseline:
            return measured - due, estimate.label
        return not estimate.excludes_zero, measured == due, *clearness(estimate)

    return sorted(Estimate.all_in(headline_rows(analysis)), key=rank)


def outcome_findings(analysis: Analysis) -> tuple[Finding, ...]:
    """Return a finding for each of `ranked_estimates`. The first also has the analyses that the study asks for."""
    panel = analysis.panel
    leads = ranked_estimates(analysis)
    comparisons = [_by_label(analysis, method) for method in _compared_methods(analysis)]
    censoring = panel.beyond_limits and "censored" in analysis.results
    censored = _by_label(analysis, "censored") if censoring else {}
    shortcuts = [_by_label(analysis, method) for method in BESIDE if censoring]
    tipping_points = _tipping_points(analysis)
    findings = []
    for lead in leads:
        due, measured = _due_and_measured(panel, lead)
        findings.append(
            Finding(
                kind="mean" if lead.term == MEAN else "effect",
                lead=lead,
                due=due,
                measured=measured,
                over_time=panel.time_named(lead.time).kind in ("slope", "change"),
                comparison=next((each[lead.label] for each in comparisons if lead.label in each), None),
                tipping_points=tuple(sorted(tipping_points[lead.label], key=lambda point: point.distance)),
                censored=censored.get(lead.label),
                shortcuts=tuple(each[lead.label] for each in shortcuts if lead.label in each),
                complete_cases_withheld=panel.hides("complete_case", [lead.label])[0],
            )
        )
    return (_in_full(analysis, findings[0]), *findings[1:]) if findings else ()


def _due_and_measured(panel: Panel, estimate: Estimate) -> tuple[int, int]:
    """Count those who could have had the estimate's outcome, and those who have it, at its visit if it has one."""
    recorded = panel.as_recorded
    slots = [
        place
        for place, (outcome, time) in enumerate(panel.slots)
        if outcome == estimate.outcome and (time == estimate.time or estimate.time not in panel.times)
    ]
    return int(recorded.due[:, slots].any(axis=1).sum()), int(recorded.seen[:, slots].any(axis=1).sum())


def _by_label(analysis: Analysis, method: str) -> dict[Label, Estimate]:
    """Return a method's `focus` estimates, of which there are none if it fails."""
    result = analysis.attempted(method)
    estimates = Estimate.all_in(focus_rows(analysis.panel, result.estimates)) if result else ()
    return {estimate.label: estimate for estimate in estimates}


def _compared_methods(analysis: Analysis) -> list[str]:
    """List the methods to compare the lead with, best first. Complete cases go against one that keeps more."""
    if analysis.primary == "complete_case":
        fuller = [name for name in LEAD_ORDER if name in analysis.results and name != analysis.primary]
        return [*fuller[:1], "available_case"]
    return [name for name in ("complete_case", "available_case") if name != analysis.primary]


def _tipping_points(analysis: Analysis) -> dict[Label, list[TippingPoint]]:
    found = defaultdict[Label, list[TippingPoint]](list)
    if "delta" in analysis.results and analysis.sensitivity.delta.can_shift:
        curves = analysis.sensitivity.delta.focus_curves
        points = curves.tipping_points[[*KEYS, "shifted", "delta", "delta_in_sd"]]
        for outcome, time, term, shifted, delta, in_sd in points.itertuples(index=False):
            found[outcome, time, term].append(TippingPoint(curves.shifts[shifted], delta, in_sd))
    return found


def _in_full(analysis: Analysis, finding: Finding) -> Finding:
    """Add what is worked out for the leading finding alone."""
    label = finding.lead.label
    curve = curves_of(analysis.sensitivity.delta.focus_curves, label)[0] if finding.tipping_points else None
    lower = None
    if curve and finding.kind == "mean":
        lower = Alternative("delta", Estimate.all_in(curve.at(-curve.row.delta_per_sd)), curve.shift)
    given = [finding.lead, finding.comparison, finding.censored, *finding.shortcuts]
    requested: list[Alternative] = []
    for method in requested_methods(analysis):
        if method not in [estimate.method for estimate in given if estimate]:
            requested += _alternative(analysis, method, label, curve)
    return replace(finding, one_sd_lower=lower, requested=tuple(requested))


def requested_methods(analysis: Analysis) -> list[str]:
    """List the methods that the study names, or whose own keys it sets."""
    spec = analysis.panel.spec
    options = options_of(analysis.panel)
    asked = {*spec.methods, *analysis.sensitivity.reference_methods} - {"complete_case", "delta"}
    keys = {
        "mi": spec.imputation,
        "ipw": spec.weighting,
        "selection": options.log_odds,
        "delta": requested_deltas(analysis.panel),
        analysis.sensitivity.likelihood.method: METHODS[analysis.primary].departs,
    }
    asked |= {method for method, is_set in keys.items() if is_set}
    return sorted((method for method in analysis.methods if method in asked), key=lambda method: method == "delta")


def _alternative(analysis: Analysis, method: str, label: Label, curve: Curve | None) -> Iterator[Alternative]:
    if method == "delta":
        if curve := curve and curve_to_quote(analysis, curve):
            yield Alternative(method, Estimate.all_in(curve.at(requested_deltas(analysis.panel))), curve.shift)
    elif (result := analysis.results.get(method)) is None:
        yield Alternative(method, ())
    elif method == "selection":
        rows = rows_at(result.estimates, label)
        shifts = [shift for shift in shifts_of(analysis.panel) if shift.label in set(rows["shifted"])]
        for shift in shifts:
            yield Alternative(method, Estimate.all_in(rows[rows["shifted"] == shift.label]), shift)
        if not shifts:
            yield Alternative(method, ())
    else:
        yield Alternative(method, Estimate.all_in(rows_at(result.estimates, label)))
