"""Least squares at each slot of every completed data set, pooled."""

from collections.abc import Iterable, Iterator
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
from fimlreport.models.rows import slot_rows
from fimlreport.results.estimates import Label, estimates_table

FEWEST_DF = 3  # of a pooled estimate, unless complete data would have fewer
DF_DATA_SETS = 5  # where imputed predictors change the degrees of freedom, they are averaged over so many


@dataclass(frozen=True)
class PooledRows:
    labels: list[Label]
    pooled: Pooled
    n: int
    n_observed: Index

    def table(self, panel: Panel, method: str) -> pd.DataFrame:
        """The rows of estimates.csv."""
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
    """Rubin's rules on (m, c). A row that any one imputation cannot estimate is not estimable."""
    lost = ~((variances > 0) & np.isfinite(estimates)).all(axis=0)
    df = np.inf if panel.spec.degrees_of_freedom == "normal" else np.where(lost, np.nan, complete_df)
    pooled = pool(np.where(lost, np.nan, estimates), np.where(lost, np.nan, variances), df)
    # Barnard and Rubin's df fall to zero as the missing information nears one, though the draws of the parameters
    # have already widened the variance for how few the values are.
    return replace(pooled, df=np.maximum(pooled.df, np.clip(df, 1, FEWEST_DF)))


def pool_each_slot(model: ImputationModel, batches: Iterable[Batch]) -> PooledRows:
    """Every term of `slot_rows`, among all who are due."""
    design = visit_design(model.analysed)
    panel = model.panel
    estimates = []
    variances = []
    df: list[Array] = []
    batches = iter(batches)
    first = next(batches)
    for fits, y in with_regressions(design, chain([first], batches)):
        by_slot = list(zip(fits, np.moveaxis(y, 2, 0), model.analysable, strict=False))
        results = np.concatenate([_analyse(fit, values, fitted) for fit, values, fitted in by_slot], axis=2)
        estimates.append(results[0])
        variances.append(results[1])
        if len(df) < DF_DATA_SETS:
            df.append(np.concatenate([fit.df for fit in fits]))
    rows = slot_rows(design)
    lost = _made_up(design, first) if model.unidentified.any() else np.False_
    estimate = np.where(lost, np.nan, np.concatenate(estimates))
    pooled = pool_estimable(estimate, np.concatenate(variances), np.mean(df, axis=0), panel)
    return PooledRows(rows.labels, pooled, len(panel.y), rows.observed(panel, panel.seen))


def _made_up(design: Design, batch: Batch) -> Mask:
    """(rows,): the terms that only imputed values of a predictor identify, as when nobody has it and the outcome."""
    panel = batch.panel
    whole, _ = next(with_regressions(design, [batch]))
    lost = np.zeros((len(whole), len(whole[0].weights)), bool)
    for name in batch.predictors:
        y = np.where(panel.seen & ~panel.lacking[name][:, None], batch.y[:1], np.nan)
        for slot, fit in enumerate(next(with_regressions(design, [replace(batch, y=y)]))[0]):
            if fit.basis.shape[1] < whole[slot].basis.shape[1]:
                lost[slot] |= np.isnan(fit.weights).any(axis=1) | ~fit.rows.any()
    return lost.ravel()


def _analyse(fit: Regression, values: Array, fitted: bool) -> Array:
    """(2, B, t): estimates and variances, from a slot's values (B, n)."""
    if not (fitted and fit.rows.any()):
        return np.full((2, len(values), len(fit.weights)), np.nan)
    y = np.compress(fit.rows, values, axis=1)
    return np.stack([y @ fit.weights.T, fit.covariance(y, y)])


def with_regressions(design: Design, batches: Iterable[Batch]) -> Iterator[tuple[list[Regression], Array]]:
    """All data sets share their regressions, unless a predictor is imputed."""
    shared: list[Regression] = []
    for batch in batches:
        usable = batch.usable
        if not batch.predictors:
            yield (shared := shared or regressions(design, usable)), batch.y
            continue
        for own, y in zip(batch.designs(design), batch.y, strict=True):
            yield regressions(own, usable), y[None]
