"""The findings on a clinical association."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import requested_deltas
from fimlreport.data.panel import Panel
from fimlreport.methods.sensitivity.association import ShiftedAssociation
from fimlreport.record.findings import Alternative, Estimate, Finding, TippingPoint, clearness, rows_at


def shown_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the association's rows without the intercept."""
    return rows[rows["term"] != "Intercept"]


def association_findings(analysis: Analysis) -> tuple[Finding, ...]:
    """Return a finding for each assay's term, or for every term if none is an assay, with the clearest first."""
    panel = analysis.panel
    clinical = panel.clinical
    if clinical is None or analysis.association is None:
        return ()
    table = analysis.association.estimates
    assays = {name for name, each in clinical.variables.items() if each.column in panel.outcomes}
    estimates = Estimate.all_in(shown_rows(table))
    terms = {label for label, term in clinical.reported_terms.items() if assays.intersection(term.predictors)}
    estimates = tuple(each for each in estimates if each.term in terms or not terms)
    leading = set() if analysis.lead_association is None else set(analysis.lead_association["method"])
    leads = [each for each in estimates if each.method in leading] or estimates
    findings = []
    for lead in sorted(leads, key=clearness):
        refits = refits_of(analysis, lead)
        findings.append(
            Finding(
                kind="association",
                lead=lead,
                due=len(panel.y) - clinical.left_out,
                measured=int(table.loc[table["method"] == "complete_case", "n"].iloc[0]),
                over_time=False,
                comparison=next((each for each in estimates if each.term == lead.term and each is not lead), None),
                tipping_points=tuple(point for point, _ in refits),
                requested=tuple(_at_requested_deltas(panel, lead, refits[0][1])) if refits else (),
            )
        )
    return tuple(findings)


def refits_of(analysis: Analysis, lead: Estimate) -> list[tuple[TippingPoint, ShiftedAssociation]]:
    """Return each shift that reaches an estimate by imputation, with its tipping point, the nearest first."""
    if lead.method != "mi" or "delta" not in analysis.results:
        return []
    found = []
    for refit in analysis.attempt("Delta in the association", lambda: analysis.sensitivity.association) or ():
        points = rows_at(refit.tipping_points, lead.label)
        for delta, in_sd in zip(points["delta"], points["delta_in_sd"], strict=True):
            found.append((TippingPoint(refit.shift, delta, in_sd, refit.assay), refit))
    return sorted(found, key=lambda pair: pair[0].distance)


def _at_requested_deltas(panel: Panel, lead: Estimate, refit: ShiftedAssociation) -> Iterator[Alternative]:
    if deltas := requested_deltas(panel):
        rows = pd.concat([refit.at(delta) for delta in deltas], ignore_index=True)
        yield Alternative("delta", Estimate.all_in(rows_at(rows, lead.label)), refit.shift)
