"""A clinical outcome on incomplete assays: linear, logistic or Cox, by complete cases and by imputation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fimlreport.analysis.imputation.completed import Batch
from fimlreport.analysis.imputation.each_slot import PooledRows, pool_estimable
from fimlreport.analysis.overlap import beyond_seen
from fimlreport.data.clinical import Clinical
from fimlreport.data.design import DesignColumn, code_terms, product_of
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.ascent import ascend
from fimlreport.engine.linalg import generalised_inverse
from fimlreport.engine.logistic import multinomial
from fimlreport.engine.posterior import standardiser
from fimlreport.engine.survival import cox
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.results.estimates import Label, MethodResult, estimates_table

FEWEST_EVENTS = 5  # in all; and for each term, under which estimates are said to be weak
TOGETHER = 10  # participants with each pair of columns, where too few have them all


@dataclass(frozen=True)
class Fitted:
    """B fits to the same participants. What is not estimable is NaN."""

    estimates: Array  # (B, c)
    variances: Array
    n: int
    df: float
    events: int | None  # for a binary response, of the rarer kind
    identified: Mask  # (c,)
    separated: Mask  # (c,) in any of the fits


@dataclass(frozen=True)
class Associated:
    rows: PooledRows
    result: MethodResult


def _columns(panel: Panel, clinical: Clinical) -> tuple[DesignColumn, ...]:
    return code_terms(replace(panel, variables=clinical.variables), clinical.terms)


def _identified(x: Array, columns: tuple[DesignColumn, ...]) -> tuple[Mask, Mask]:
    """Which columns of standardised x (n, c) to fit, and which of those keep their meaning without the others."""
    kept = generalised_inverse(x.T @ x, np.array(1e-10 * len(x)))[1]
    shifted = {column.term for column, own, values in zip(columns, kept, x.T, strict=True) if not own and values.any()}
    return kept, kept & np.array([column.term not in shifted for column in columns])


def fit_association(panel: Panel, values: dict[str, Array]) -> Fitted:
    """Fit each data set in `values`, which holds (B or 1, n) for each name in the formula, on its complete rows."""
    clinical = panel.clinical
    assert clinical is not None
    columns, rows = _columns(panel, clinical), ~np.isnan(sum(each[0] for each in values.values()))
    values, size, n = (
        {name: each[:, rows] for name, each in values.items()},
        max(map(len, values.values())),
        int(rows.sum()),
    )
    y, empty = values[clinical.response[-1]], np.full((size, len(columns)), np.nan)
    events = None if clinical.family == "gaussian" else int(y.sum(axis=1).min())
    events = int(min(events or 0, n - y.sum(axis=1).max())) if clinical.family == "binomial" else events
    nothing = np.zeros(len(columns), bool)
    if n < 2:
        return Fitted(empty, empty, n, 0, events, nothing, nothing)
    x = np.stack([np.broadcast_to(product_of(column.parts, values), (size, n)) for column in columns], axis=2)
    standard = standardiser(x[0])
    kept, identified = _identified(x[0] @ standard, columns)
    identified &= ~_without_reference(x[0], columns, clinical)
    df = float(((events or 0) + 1 if clinical.family == "cox" else n) - kept.sum())
    if df < 1 or kept.sum() < 2 or (events is not None and events < max(FEWEST_EVENTS, kept.sum())):
        return Fitted(empty, empty, n, df, events, identified, nothing)
    kept[0] = clinical.family != "cox"
    standard = standard[:, kept]
    x, settled = x @ standard, np.ones((size, kept.sum()), bool)
    if clinical.family == "gaussian":
        inverse = generalised_inverse(x.mT @ x, np.array(1e-10 * n))[0]
        beta = (inverse @ (x.mT @ y[..., None]))[..., 0]
        squares = ((y - (x @ beta[..., None])[..., 0]) ** 2).sum(axis=1)
        covariance = inverse * (squares * (squares > 1e-16 * n * y.var(axis=1)) / df)[:, None, None]
    else:
        if clinical.family == "cox":
            derivatives = cox(x, values[clinical.response[0]][0], y[0])
        else:
            derivatives = multinomial(x, y[:, None], np.zeros(x.shape[2]))
        with np.errstate(all="ignore"):
            fitted = ascend(derivatives, np.zeros(settled.shape))
        beta, covariance, settled = fitted.coefficients, fitted.covariance, fitted.settled
    separated = (standard != 0) @ ~settled.all(axis=0)
    variances = diagonal(standard @ covariance @ standard.T)
    shown = identified & ~separated & (variances > 0)
    estimates, variances = (np.where(shown, each, np.nan) for each in (beta @ standard.T, variances))
    return Fitted(estimates, variances, n, df, events, identified, separated)


def _without_reference(x: Array, columns: tuple[DesignColumn, ...], clinical: Clinical) -> Mask:
    """(c,): the columns of any category whose reference level nobody in x (n, c) has, and then the intercept."""
    lost = np.zeros(len(columns), bool)
    for name in (name for name, variable in clinical.variables.items() if variable.levels):
        own = np.array([column.term == (name,) for column in columns])
        if x[:, own].any(axis=1).all():
            lost |= [name in column.term or not column.term for column in columns]
    return lost


def _observed(clinical: Clinical) -> dict[str, Array]:
    return {name: variable.values.T for name, variable in clinical.variables.items()}


def _labels(panel: Panel, clinical: Clinical) -> tuple[list[Label], slice]:
    """The rows, and their places among the columns. A Cox model has no intercept."""
    shown = slice(int(clinical.family == "cox"), None)
    return [(clinical.label, "", column.label) for column in _columns(panel, clinical)[shown]], shown


def with_ratios(table: pd.DataFrame, clinical: Clinical) -> pd.DataFrame:
    if clinical.family == "gaussian":
        return table
    with np.errstate(over="ignore"):
        ratios = np.exp(table[["estimate", "ci_low", "ci_high"]].to_numpy())
    return table.assign(ratio=ratios[:, 0], ratio_ci_low=ratios[:, 1], ratio_ci_high=ratios[:, 2])


def _notes(clinical: Clinical, terms: list[str], fitted: Fitted, shown: slice, who: str) -> Iterator[Note]:
    names, subject = np.array(terms), f"the association with {clinical.label}, {who}"
    slopes, lost = names != "Intercept", np.isnan(fitted.estimates[:, shown]).any(axis=0)
    if ((separated := fitted.separated[shown]) & slopes).any():
        why = "the response is predicted perfectly, so the estimate would be infinite"
        yield warning("separation", f"Separation in {subject}: {why}. Not estimable: {listed(names[separated])}.")
    elif lost.all():
        count = counted(fitted.n, "participant") + f" and {counted(fitted.events or 0, 'event')}" * (
            fitted.events is not None
        )
        few = "few_events" if fitted.events is not None and fitted.events < max(FEWEST_EVENTS, len(names)) else ""
        why = "too few events" if few else "they cannot tell the terms apart from each other or from the response"
        yield warning(few or "not_estimable", f"No estimates for {subject}: {why} ({count}).")
    elif lost.any():
        why = "Those who have every column do not tell it apart from the other terms."
        yield warning("not_estimable", f"Not estimable in {subject}: {listed(names[lost])}. {why}")
    if not lost.all() and fitted.events is not None and fitted.events < FEWEST_EVENTS * slopes.sum():
        count = f"{counted(fitted.events, 'event')} for {counted(int(slopes.sum()), 'term')}"
        yield warning("few_events", f"Few events in {subject}: {count}. Its estimates may be exaggerated.")


def by_complete_cases(panel: Panel) -> MethodResult | None:
    """Those with every column of the formula. Logistic and Cox models get Wald tests, as in R."""
    if (clinical := panel.clinical) is None:
        return None
    fitted, (labels, shown) = fit_association(panel, _observed(clinical)), _labels(panel, clinical)
    estimate, df = fitted.estimates[0, shown], fitted.df if clinical.family == "gaussian" else np.inf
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
    notes = _notes(clinical, list(table["term"]), fitted, shown, "among complete cases")
    return MethodResult(with_ratios(table, clinical), tuple(notes))


def _supported(panel: Panel, clinical: Clinical) -> Mask:
    """(c,): the terms that observed values speak to. Imputation must not make up the others."""
    observed = _observed(clinical)
    complete, seen = fit_association(panel, observed), ~np.isnan(np.concatenate(list(observed.values())))
    event = clinical.variables[clinical.response[-1]]
    if clinical.family == "cox" and beyond_seen(event, seen.T, len(complete.identified)).any():
        return np.zeros(len(complete.identified), bool)  # those left would be chosen by their outcome
    if complete.n > 2 * len(complete.identified) or ((seen * 1.0) @ seen.T).min() < TOGETHER:
        return complete.identified & ~complete.separated
    return np.ones(len(complete.identified), bool)


def by_imputation(panel: Panel, batches: Iterable[Batch]) -> Associated | None:
    """Fit every completed data set, and pool. A survival time or event that is missing is never imputed."""
    if (clinical := panel.clinical) is None:
        return None
    fits, observed, (labels, shown) = [], _observed(clinical), _labels(panel, clinical)
    fixed = {name: observed[name] for name in clinical.response if clinical.family == "cox"}
    for batch in batches:
        values = {name: batch.values(each) for name, each in clinical.variables.items()} | fixed
        fitted = fit_association(panel, values)
        fits.append(
            [
                np.broadcast_to(each, (len(batch.y), each.shape[-1]))
                for each in (fitted.estimates, fitted.variances, fitted.separated)
            ]
        )
    estimates, variances, separated = map(np.concatenate, zip(*fits, strict=True))
    estimates = np.where(_supported(panel, clinical), estimates, np.nan)
    fitted = replace(
        fitted, estimates=estimates, separated=separated.any(axis=0) | fit_association(panel, observed).separated
    )
    kept = ~np.isnan(sum(each[0] for each in values.values()))
    responded = ~np.isnan(sum(observed[name][0] for name in clinical.response))
    pooled = pool_estimable(estimates[:, shown], variances[:, shown], fitted.df, panel)
    rows = PooledRows(labels, pooled, fitted.n, np.full(len(labels), np.count_nonzero(kept & responded)))
    notes = list(_notes(clinical, [term for _, _, term in labels], fitted, shown, "by imputation"))
    if left := len(panel.y) - fitted.n:
        whys = ["a survival time or event"] * bool(fixed and not responded.all())
        if (~kept & (responded | (not fixed))).any():
            whys.append(
                "a value that " + "was not due, or that " * (panel.eligible is not None) + "the data cannot predict"
            )
        message = f"By imputation, the association leaves out {counted(left, 'participant')} for want of"
        notes.append(info("association_left_out", f"{message} {listed(whys, joiner='or')}."))
    return Associated(rows, MethodResult(with_ratios(rows.table(panel, "mi"), clinical), tuple(notes)))
