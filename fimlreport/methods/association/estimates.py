"""The rows and notes of a linear, logistic or Cox association with a clinical outcome, and its complete cases."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.roles.clinical import Clinical
from fimlreport.engine.arrays import Array
from fimlreport.methods.association.fit import (
    FEWEST_EVENTS,
    AssociationFit,
    complete_fit,
    formula_columns,
)
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.results.estimates import Label, MethodResult, estimates_table


def row_labels(panel: Panel, clinical: Clinical) -> tuple[list[Label], slice]:
    """Return the rows' labels, and their places among the columns. A Cox model has no intercept."""
    shown = slice(1 if clinical.family == "cox" else 0, None)
    return [(clinical.label, "", column.label) for column in formula_columns(panel, clinical)[shown]], shown


def residual_df(fitted: AssociationFit) -> Array:
    return np.broadcast_to(fitted.df, fitted.identified.shape)


def with_ratios(table: pd.DataFrame, clinical: Clinical) -> pd.DataFrame:
    """Add the odds or hazard ratios and their intervals to a table, unless the model is linear."""
    if clinical.family == "gaussian":
        return table
    with np.errstate(over="ignore"):
        ratios = np.exp(table[["estimate", "ci_low", "ci_high"]].to_numpy())
    return table.assign(ratio=ratios[:, 0], ratio_ci_low=ratios[:, 1], ratio_ci_high=ratios[:, 2])


def fit_notes(clinical: Clinical, terms: list[str], fitted: AssociationFit, shown: slice, who: str) -> Iterator[Note]:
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
    labels, shown = row_labels(panel, clinical)
    estimate = fitted.estimates[0, shown]
    df = residual_df(fitted)[shown] if clinical.family == "gaussian" or panel.spec.related_by else np.inf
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
    notes = list(fit_notes(clinical, list(table["term"]), fitted, shown, "among complete cases"))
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
