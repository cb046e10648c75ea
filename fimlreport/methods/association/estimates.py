"""A clinical outcome on incomplete assays: linear, logistic or Cox, by complete cases and by imputation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.roles.clinical import Clinical
from fimlreport.engine.arrays import Array, Mask
from fimlreport.methods.association.fit import (
    FEWEST_EVENTS,
    AssociationFit,
    complete_fit,
    fit_association,
    formula_columns,
    observed_values,
)
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.imputation.each_slot import PooledRows, pool_estimable
from fimlreport.models.overlap import beyond_seen
from fimlreport.models.regression import spreads_may_differ
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.results.estimates import Label, MethodResult, estimates_table

TOGETHER = 10  # participants with each pair of columns, where too few have them all


@dataclass(frozen=True)
class PooledAssociation:
    """The association by imputation: its pooled rows, and its table with the notes on it."""

    rows: PooledRows
    result: MethodResult


def _labels(panel: Panel, clinical: Clinical) -> tuple[list[Label], slice]:
    """Return the rows' labels, and their places among the columns. A Cox model has no intercept."""
    shown = slice(1 if clinical.family == "cox" else 0, None)
    return [(clinical.label, "", column.label) for column in formula_columns(panel, clinical)[shown]], shown


def _df_of(fitted: AssociationFit) -> Array:
    return np.broadcast_to(fitted.df, fitted.identified.shape)


def with_ratios(table: pd.DataFrame, clinical: Clinical) -> pd.DataFrame:
    """Add the odds or hazard ratios and their intervals to a table, unless the model is linear."""
    if clinical.family == "gaussian":
        return table
    with np.errstate(over="ignore"):
        ratios = np.exp(table[["estimate", "ci_low", "ci_high"]].to_numpy())
    return table.assign(ratio=ratios[:, 0], ratio_ci_low=ratios[:, 1], ratio_ci_high=ratios[:, 2])


def _notes(clinical: Clinical, terms: list[str], fitted: AssociationFit, shown: slice, who: str) -> Iterator[Note]:
    """Say which terms are not estimable and why, and whether events are few."""
    names = np.array(terms)
    subject = f"the association with {clinical.label}, {who}"
    slopes = names != "Intercept"
    lost = np.isnan(fitted.estimates[:, shown]).any(axis=0)
    separated = fitted.separated[shown]
    if (separated & slopes).any():
        why = "the response is predicted perfectly, so the estimate would be infinite"
        yield warning("separation", f"Separation in {subject}: {why}. Not estimable: {listed(names[separated])}.")
    elif lost.all():
        count = counted(fitted.n, "participant")
        if fitted.events is not None:
            count += f" and {counted(fitted.events, 'event')}"
        if fitted.events is not None and fitted.events < max(FEWEST_EVENTS, len(names)):
            yield warning("few_events", f"No estimates for {subject}: too few events ({count}).")
        else:
            why = "they cannot tell the terms apart from each other or from the response"
            yield warning("not_estimable", f"No estimates for {subject}: {why} ({count}).")
    elif lost.any():
        why = "Those who have every column do not tell it apart from the other terms."
        yield warning("not_estimable", f"Not estimable in {subject}: {listed(names[lost])}. {why}")
    if not lost.all() and fitted.events is not None and fitted.events < FEWEST_EVENTS * slopes.sum():
        count = f"{counted(fitted.events, 'event')} for {counted(int(slopes.sum()), 'term')}"
        yield warning("few_events", f"Few events in {subject}: {count}. Its estimates may be exaggerated.")


def by_complete_cases(panel: Panel) -> MethodResult | None:
    """Fit those with every column. Logistic and Cox models get normal tests as in R, or t by clusters."""
    if (clinical := panel.clinical) is None:
        return None
    fitted = complete_fit(panel)
    labels, shown = _labels(panel, clinical)
    estimate = fitted.estimates[0, shown]
    df = _df_of(fitted)[shown] if clinical.family == "gaussian" or panel.spec.cluster else np.inf
    table = estimates_table(
        panel,
        "complete_case",
        labels,
        estimate=estimate,
        variance=fitted.variances[0, shown],
        df=np.where(np.isnan(estimate), np.nan, df),
        n=fitted.n,
        n_observed=np.full(len(labels), fitted.n),
    )
    notes = list(_notes(clinical, list(table["term"]), fitted, shown, "among complete cases"))
    if clinical.left_out:
        notes.append(info("landmark", landmark_text(clinical)))
    return MethodResult(with_ratios(table, clinical), tuple(notes))


def landmark_text(clinical: Clinical) -> str:
    """Say who a landmark analysis describes, and how many it leaves out."""
    assert clinical.at_risk is not None
    events = int((clinical.variables[clinical.response[-1]].values[~clinical.at_risk] == 1).sum())
    return (
        f"The association is a landmark analysis of the {counted(int(clinical.at_risk.sum()), 'participant')} still at "
        f"risk at {clinical.landmark}. It leaves out {clinical.left_out:,} whose follow-up had ended by then, "
        f"{events:,} of them with the event."
    )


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
    labels, shown = _labels(panel, clinical)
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
    pooled = pool_estimable(estimates[:, shown], variances[:, shown], _df_of(fitted)[shown], panel)
    rows = PooledRows(labels, pooled, fitted.n, np.full(len(labels), np.count_nonzero(kept & responded)))
    notes = list(_notes(clinical, [term for _, _, term in labels], fitted, shown, "by imputation"))
    at_risk = np.ones(len(panel.y), bool) if clinical.at_risk is None else clinical.at_risk
    if left := int(at_risk.sum()) - fitted.n:
        whys = ["a survival time or event"] if fixed and not responded[at_risk].all() else []
        if (at_risk & ~kept & (responded | (not fixed))).any():
            not_due = "" if panel.eligible is None else "was not due, or that "
            whys.append(f"a value that {not_due}the data cannot predict")
        message = f"By imputation, the association leaves out {counted(left, 'participant')} for want of"
        notes.append(info("association_left_out", f"{message} {listed(whys, joiner='or')}."))
    return PooledAssociation(rows, MethodResult(with_ratios(rows.table(panel, "mi"), clinical), tuple(notes)))
