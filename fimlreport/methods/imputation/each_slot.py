"""Least squares at each slot of every completed data set, pooled."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.inference.rubin import Pooled, pool
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.imputation.model import ImputationModel
from fimlreport.models.regression import Regression, regressions
from fimlreport.models.rows import Rows, slot_rows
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


def pool_regressions(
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
                results[:, :, slot] = estimates_and_variances(fit, y[..., slot])
        return np.where(lost, np.nan, results.reshape(2, len(y), -1))

    data_sets = with_regressions(design, chain([first], batches))
    return pool_regressions(
        model.panel, slot_rows(design), data_sets, analyse, lambda fits: np.concatenate([fit.df for fit in fits])
    )


def estimates_and_variances(fit: Regression, values: Array) -> Array:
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
