"""The clinical association in each imputed data set, pooled by Rubin's rules."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.data.roles.clinical import Clinical
from fimlreport.engine.arrays import Mask
from fimlreport.methods.association.estimates import fit_notes, residual_df, row_labels, with_ratios
from fimlreport.methods.association.fit import (
    AssociationFit,
    complete_fit,
    fit_association,
    observed_values,
)
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.imputation.pooling import PooledRows, pool_estimable
from fimlreport.models.overlap import beyond_seen
from fimlreport.models.regression import spreads_may_differ
from fimlreport.notes import counted, info, listed
from fimlreport.results.estimates import MethodResult

TOGETHER = 10  # participants with each pair of columns, where too few have them all


@dataclass(frozen=True)
class PooledAssociation:
    """The association by imputation: its pooled rows, and its table with the notes on it."""

    rows: PooledRows
    result: MethodResult


def _supported(clinical: Clinical, complete: AssociationFit) -> Mask:
    """Mark the terms (c,) that observed values speak to. Imputation must not make up the others."""
    seen = ~np.isnan(np.concatenate(list(observed_values(clinical).values())))
    event = clinical.variables[clinical.response[-1]]
    if clinical.family == "cox" and beyond_seen(event, seen.T, len(complete.identified)).any():
        return np.zeros(len(complete.identified), bool)  # those left would be chosen by their outcome
    if complete.n > 2 * len(complete.identified) or ((seen * 1.0) @ seen.T).min() < TOGETHER:
        return complete.identified & ~complete.separated
    return np.ones(len(complete.identified), bool)


def by_imputation(
    panel: Panel, batches: Iterable[Batch], complete: AssociationFit | None = None
) -> PooledAssociation | None:
    """Fit every completed data set, and pool. A survival time or event that is missing is never imputed.

    `complete` is `complete_fit(panel)`, if that is at hand.
    """
    if (clinical := panel.clinical) is None:
        return None
    fits = []
    observed = observed_values(clinical)
    labels, shown = row_labels(panel, clinical)
    fixed = {name: observed[name] for name in clinical.response if clinical.family == "cox"}
    for batch in batches:
        values = {name: batch.values(each) for name, each in clinical.variables.items()} | fixed
        fitted = fit_association(panel, values, spreads_may_differ(panel.spec))
        parts = (fitted.estimates, fitted.variances, fitted.separated)
        fits.append([np.broadcast_to(each, (len(batch.y), each.shape[-1])) for each in parts])
    estimates, variances, separated = map(np.concatenate, zip(*fits, strict=True))
    complete = complete or complete_fit(panel)
    estimates = np.where(_supported(clinical, complete), estimates, np.nan)
    fitted = replace(fitted, estimates=estimates, separated=separated.any(axis=0) | complete.separated)
    kept = ~np.isnan(sum(each[0] for each in values.values()))
    responded = ~np.isnan(sum(observed[name][0] for name in clinical.response))
    pooled = pool_estimable(estimates[:, shown], variances[:, shown], residual_df(fitted)[shown], panel)
    rows = PooledRows(labels, pooled, fitted.n, np.full(len(labels), np.count_nonzero(kept & responded)))
    notes = list(fit_notes(clinical, [term for _, _, term in labels], fitted, shown, "by imputation"))
    at_risk = np.ones(len(panel.y), bool) if clinical.at_risk is None else clinical.at_risk
    if left := int(at_risk.sum()) - fitted.n:
        whys = ["a survival time or event"] if fixed and not responded[at_risk].all() else []
        if (at_risk & ~kept & (responded | (not fixed))).any():
            not_due = "" if panel.eligible is None else "was not due, or that "
            whys.append(f"a value that {not_due}the data cannot predict")
        message = f"By imputation, the association leaves out {counted(left, 'participant')} for want of"
        notes.append(info("association_left_out", f"{message} {listed(whys, joiner='or')}."))
    return PooledAssociation(rows, MethodResult(with_ratios(rows.table(panel, "mi"), clinical), tuple(notes)))
