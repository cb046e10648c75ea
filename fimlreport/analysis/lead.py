"""Which method a report leads with, and its rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import options_of
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.methods.association.estimates import by_complete_cases
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.registry import LIKELIHOODS, PRIMARY_ORDER
from fimlreport.methods.sensitivity.analyses import NEED_PREDICTORS
from fimlreport.methods.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.notes import Note

if TYPE_CHECKING:
    from fimlreport.analysis.study import Analysis


def lead_method(analysis: "Analysis") -> str:
    """The method that `primary` names, or else the first in order of preference that can be worked out."""
    named = analysis.panel.spec.primary
    for method in (named,) if named else _by_preference(analysis):
        if analysis.attempted_estimates(method) is not None:
            return method
    raise InputError(" ".join(note.message for note in analysis.failures))


def _by_preference(analysis: "Analysis") -> Iterator[str]:
    """A likelihood fit comes first, unless imputation keeps people whom it leaves out, or has the sounder errors."""
    panel = analysis.panel
    order = [name for name in dict.fromkeys((*PRIMARY_ORDER, *analysis.methods)) if name in analysis.methods]
    if order[0] in LIKELIHOODS and "mi" in order:
        # Among those eligible at each visit, what the missing values add to FIML's variance ignores clusters.
        ignores_clusters = panel.cluster is not None and panel.eligible is not None
        if (ignores_clusters or leaves_people_out(analysis, order[0])) and _imputation_estimates(analysis):
            yield "mi"
    yield from order


def _imputation_estimates(analysis: "Analysis") -> bool:
    """Whether `mi` has an estimate of a `focus` effect. One that a page withholds counts."""
    if not analysis.imputed:
        return False
    rows = focus_rows(analysis.panel, analysis.estimates_of("mi"))
    return bool(rows["estimate"].notna().any() or analysis.panel.withheld)


def leaves_people_out(analysis: "Analysis", likelihood: str) -> bool:
    """Whether this fit loses someone who has an outcome, or some of their visits, for want of a predictor."""
    panel = analysis.panel
    measured = panel.seen.any(axis=1)
    if panel.by_visit or (measured & ~panel.analysed).any():
        return True
    if panel.known[measured].all():
        return False
    # The fit tries to hold the other incomplete predictors, and gives them up where the data cannot support that.
    estimates = analysis.attempted_estimates(likelihood)
    return estimates is not None and bool(estimates["n"].max() < measured.sum())


def lead_participants(analysis: "Analysis") -> Mask:
    """(n,): those with an outcome whom the lead method analyses."""
    panel = analysis.panel
    lead = analysis.primary
    measured = np.asarray(panel.seen.any(axis=1))
    if lead == "complete_case":
        return panel.complete
    if lead in NEED_PREDICTORS:
        return measured & panel.known
    if imputes(analysis):
        return np.asarray(panel.as_recorded.seen.any(axis=1))
    if panel.known[measured].all():
        return measured
    # A likelihood fit holds all the incomplete predictors that it can in principle, or else none.
    return panel.analysed if analysis.estimates_of(lead)["n"].max() >= panel.analysed.sum() else measured & panel.known


def imputes(analysis: "Analysis") -> bool:
    """Whether the lead method analyses imputed data sets."""
    by_rubins_rules = options_of(analysis.panel).reference_variance == "rubin"
    return analysis.primary == "mi" or (analysis.primary in ASSUMPTIONS and by_rubins_rules)


def lead_notes(analysis: "Analysis", notes: list[Note]) -> list[Note]:
    """That FIML leaves people out is a warning only about a headline that it gives."""
    if analysis.primary not in LIKELIHOODS:
        return [replace(note, level="info") if note.code == "unmodelled_predictor" else note for note in notes]
    return notes


def lead_association(analysis: "Analysis") -> pd.DataFrame | None:
    """The association by imputation where that runs, unless the lead method is one that imputes nothing by choice."""
    if analysis.panel.clinical is None:
        return None
    if analysis.panel.spec.primary not in ("complete_case", "available_case") and analysis.imputed:
        imputed = analysis.attempt("The association", lambda: analysis.mi.analysed.association)
        if imputed is not None:
            return imputed.result.estimates
    complete = analysis.attempt("The association", lambda: by_complete_cases(analysis.panel))
    return None if complete is None else complete.estimates


def headline_table(analysis: "Analysis") -> pd.DataFrame:
    """The lead method's rows, then its rows of the association."""
    rows = analysis.estimates_of(analysis.primary)
    if "mi" in analysis.methods and "monte_carlo_se" not in rows:
        rows = rows.assign(monte_carlo_se=np.nan)  # estimates.csv has this column wherever imputation runs
    association = lead_association(analysis)
    return rows.copy() if association is None else pd.concat([rows, association], ignore_index=True)
