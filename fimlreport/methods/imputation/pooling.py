"""Least squares on every completed data set, pooled: at each slot, and for the rows that span visits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np
import pandas as pd

from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.inference.rubin import Pooled, pool
from fimlreport.methods.imputation.completed import Batch, Imputations
from fimlreport.methods.imputation.model import ImputationModel
from fimlreport.models.registry import unsupported
from fimlreport.models.regression import Regression, regressions, stacked_regression
from fimlreport.models.rows import Rows, across_visits, coefficient_rows, slot_rows, slot_values, visit_weights
from fimlreport.models.within_participants import treatment_rows, within_effects
from fimlreport.results.estimates import Label, estimates_table

FEWEST_DF = 3  # of a pooled estimate, unless complete data would have fewer
DF_DATA_SETS = 5  # where imputed predictors change the degrees of freedom, they are averaged over so many

SlotFits = list[Regression]


@dataclass(frozen=True)
class PooledRows:
    """Pooled estimates, with their labels and the numbers of participants behind them."""

    labels: list[Label]
    pooled: Pooled
    n: int
    n_observed: Index

    def table(self, panel: Panel, method: str) -> pd.DataFrame:
        """Return the rows of estimates.csv."""
        pooled = self.pooled
        return estimates_table(
            panel,
            method,
            self.labels,
            estimate=pooled.estimate,
            variance=pooled.total,
            df=pooled.df,
            n=self.n,
            n_observed=self.n_observed,
            fraction_missing_information=pooled.fraction_missing_information,
            monte_carlo_se=pooled.monte_carlo_se,
        )


def pool_estimable(estimates: Array, variances: Array, complete_df: Array | float, panel: Panel) -> Pooled:
    """Apply Rubin's rules to (m, c). A row that any one imputation cannot estimate is not estimable."""
    lost = ~((variances > 0) & np.isfinite(estimates)).all(axis=0)
    df = np.inf if panel.spec.degrees_of_freedom == "normal" else np.where(lost, np.nan, complete_df)
    pooled = pool(np.where(lost, np.nan, estimates), np.where(lost, np.nan, variances), df)
    # Barnard and Rubin's df fall to zero as the missing information nears one, though the draws of the parameters
    # have already widened the variance for how few the values are.
    return replace(pooled, df=np.maximum(pooled.df, np.clip(df, 1, FEWEST_DF)))


def with_regressions(
    design: Design, batches: Iterable[Batch], fit: Callable[[Design, Mask], SlotFits] = regressions
) -> Iterator[tuple[SlotFits, Batch]]:
    """Yield regressions with the data sets that share them. All do, unless a predictor is imputed."""
    shared: SlotFits = []
    for batch in batches:
        usable = batch.usable
        if batch.predictors:
            for place, own in enumerate(batch.designs(design)):
                yield fit(own, usable), batch.take(slice(place, place + 1))
        else:
            shared = shared or fit(design, usable)
            yield shared, batch


def _pool_regressions(
    panel: Panel,
    rows: Rows,
    data_sets: Iterable[tuple[SlotFits, Batch]],
    analyse: Callable[[SlotFits, Array], Array],
    complete_df: Callable[[SlotFits], Array],
) -> PooledRows:
    """Analyse every data set, and pool. `analyse` takes values (B, n, q) to estimates and variances (2, B, rows)."""
    results = []
    df: list[Array] = []
    for fits, batch in data_sets:
        results.append(analyse(fits, batch.y))
        if len(df) < DF_DATA_SETS:
            df.append(complete_df(fits))
    estimates, variances = np.concatenate(results, axis=1)
    pooled = pool_estimable(estimates, variances, np.mean(df, axis=0), panel)
    return PooledRows(rows.labels, pooled, len(panel.y), rows.observed(panel, panel.seen))


def pool_each_slot(model: ImputationModel, batches: Iterable[Batch]) -> PooledRows:
    """Pool every term of `slot_rows`, among all who are due."""
    design = visit_design(model.analysed)
    batches = iter(batches)
    first = next(batches)
    lost = _made_up(design, first) if model.unidentified.any() else np.False_

    def analyse(fits: SlotFits, y: Array) -> Array:
        results = np.full((2, len(y), len(fits), len(fits[0].weights)), np.nan)
        for slot, fit in enumerate(fits):
            if model.analysable[slot] and fit.rows.any():
                results[:, :, slot] = _estimates_and_variances(fit, y[..., slot])
        return np.where(lost, np.nan, results.reshape(2, len(y), -1))

    data_sets = with_regressions(design, chain([first], batches))
    return _pool_regressions(
        model.panel, slot_rows(design), data_sets, analyse, lambda fits: np.concatenate([fit.df for fit in fits])
    )


def _estimates_and_variances(fit: Regression, values: Array) -> Array:
    """Return a regression's estimates and variances (2, B, t) in each data set's `values` (B, cells)."""
    y = np.compress(fit.rows, values, axis=1)
    return np.stack([y @ fit.weights.T, fit.covariance(y, y)])


def _made_up(design: Design, batch: Batch) -> Mask:
    """Mark the rows that only a predictor's imputed values identify, as when nobody has it and the outcome."""
    panel = batch.panel
    whole, _ = next(with_regressions(design, [batch]))
    lost = np.zeros((len(whole), len(whole[0].weights)), bool)
    for name in batch.predictors:
        y = np.where(panel.seen & ~panel.lacking[name][:, None], batch.y[:1], np.nan)
        for slot, fit in enumerate(next(with_regressions(design, [replace(batch, y=y)]))[0]):
            if fit.basis.shape[1] < whole[slot].basis.shape[1]:
                lost[slot] |= np.isnan(fit.weights).any(axis=1) | ~fit.rows.any()
    return lost.ravel()


def with_rows_across_visits(panel: Panel, imputations: Imputations, at_slots: PooledRows) -> pd.DataFrame:
    """Return the table of `mi`, with the rows that a likelihood fit has and in their order."""
    parts = [at_slots]
    if not imputations.model.analysed.separate:
        parts.insert(0, _coefficients(imputations))
    if len(panel.visits) > 1 and not unsupported(panel, "across_visits"):
        parts.append(_averages_and_changes(imputations, at_slots))
    return pd.concat([part.table(panel, "mi") for part in parts if part.labels], ignore_index=True)


def pool_within_participants(imputations: Imputations) -> PooledRows:
    """Pool a crossover's treatment effects, which compare each participant's periods."""
    model = imputations.model
    panel = model.panel
    rows = treatment_rows(model.analysed)
    results = []
    for batch in imputations.batches():
        usable = batch.usable & model.analysable[: len(panel.slots)]
        data_sets = batch.y[:, None] if batch.predictors else batch.y[None]
        for design, y in zip(batch.designs(model.analysed), data_sets, strict=False):
            results.append(within_effects(design, rows, usable, y))
    estimates, variances, df = np.concatenate(results, axis=1)
    pooled = pool_estimable(estimates, variances, df.mean(axis=0), panel)
    return PooledRows(rows.labels, pooled, len(panel.y), rows.observed(panel, panel.seen))


def _coefficients(imputations: Imputations) -> PooledRows:
    """Pool the formula's coefficients. Each outcome's visits are stacked, and regressed on its terms."""
    model = imputations.model
    panel = model.panel
    outcomes = len(panel.outcomes)

    def fit_outcomes(design: Design, usable: Mask) -> SlotFits:
        by_outcome = np.split(usable & model.analysable[: len(panel.slots)], outcomes, axis=1)
        return [stacked_regression(design, cells) for cells in by_outcome]

    def analyse(fits: SlotFits, y: Array) -> Array:
        values = (each.reshape(len(y), -1) for each in np.split(y, outcomes, axis=2))
        return np.stack(list(map(_estimates_and_variances, fits, values)), axis=3).reshape(2, len(y), -1)

    data_sets = with_regressions(model.analysed, imputations.batches(), fit_outcomes)
    rows = coefficient_rows(model.analysed)
    return _pool_regressions(panel, rows, data_sets, analyse, lambda fits: np.ravel([fit.df for fit in fits], "F"))


def _averages_and_changes(imputations: Imputations, at_slots: PooledRows) -> PooledRows:
    """Pool the averages and changes, each a weighted sum of one term's estimates at an outcome's visits."""
    design = visit_design(imputations.model.analysed)
    panel = imputations.model.panel
    filled = next(next(imputations.batches()).designs(design))  # a mean needs every predictor
    rows = across_visits(panel, slot_rows(filled))
    terms = list(slot_values(design))
    term = np.array([terms.index(name) for _, _, name in rows.labels], int)
    weights = visit_weights(panel)
    mixes = np.array([weights[label[:2]] for label in rows.labels]).reshape(len(term), len(panel.slots))
    lost = np.isnan(at_slots.pooled.estimate).reshape(len(panel.slots), -1)
    known = ~((mixes != 0) & lost.T[term]).any(axis=1)

    def analyse(fits: SlotFits, y: Array) -> Array:
        results = np.full((2, len(y), len(term)), np.nan)
        for own, outcome in product(np.unique(term[known]), panel.outcomes):
            chosen = known & (term == own) & [label[0] == outcome for label in rows.labels]
            if chosen.any():
                results[..., chosen] = _weighted_sums(fits, y, own, mixes[chosen])
        return results

    def fewest_df(fits: SlotFits) -> Array:
        by_slot = np.array([fit.df for fit in fits]).T[term]
        return np.asarray(np.where(mixes != 0, by_slot, np.inf).min(axis=1, initial=np.inf))

    return _pool_regressions(panel, rows, with_regressions(design, imputations.batches()), analyse, fewest_df)


def _weighted_sums(fits: SlotFits, y: Array, term: int, mixes: Array) -> tuple[Array, Array]:
    """Return the estimates and variances (B, c) of one term's sums over the slots, weighted by `mixes` (c, q)."""
    slots = np.flatnonzero(mixes.any(axis=0)).tolist()
    values = {slot: y[:, fits[slot].rows, slot] for slot in slots}
    estimates = np.column_stack([values[slot] @ fits[slot].weights[term] for slot in slots])
    scores = np.stack([fits[slot].scores(values[slot], term) for slot in slots], axis=1)
    return estimates @ mixes[:, slots].T, quadratic(mixes[:, slots], scores @ scores.mT)
