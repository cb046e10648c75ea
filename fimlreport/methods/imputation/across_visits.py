"""The rows of `mi` that span visits: a formula's coefficients, and averages and changes over the visits."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask, quadratic
from fimlreport.methods.imputation.completed import Batch, Imputations
from fimlreport.methods.imputation.each_slot import DF_DATA_SETS, PooledRows, pool_estimable, with_regressions
from fimlreport.models.registry import unsupported
from fimlreport.models.regression import Regression, stacked_regression
from fimlreport.models.rows import Rows, across_visits, coefficient_rows, slot_rows, slot_values, visit_weights


def with_rows_across_visits(panel: Panel, imputations: Imputations, at_slots: PooledRows) -> pd.DataFrame:
    """The table of `mi`, with the rows that a likelihood fit has and in their order."""
    parts = [at_slots]
    if not imputations.model.analysed.separate:
        parts.insert(0, _coefficients(imputations))
    if len(panel.visits) > 1 and not unsupported(panel, "across_visits"):
        parts.append(_averages_and_changes(imputations, at_slots))
    return pd.concat([part.table(panel, "mi") for part in parts if part.labels], ignore_index=True)


def _pooled(panel: Panel, rows: Rows, estimates: Array, variances: Array, df: Array) -> PooledRows:
    pooled = pool_estimable(estimates, variances, df, panel)
    return PooledRows(rows.labels, pooled, len(panel.y), rows.observed(panel, panel.seen))


def _coefficients(imputations: Imputations) -> PooledRows:
    """Each outcome's visits are stacked, and regressed on the formula's terms."""
    design = imputations.model.analysed
    panel = imputations.model.panel
    analysable = imputations.model.analysable[: len(panel.slots)].reshape(len(panel.outcomes), -1)
    estimates = []
    variances = []
    df: list[Array] = []
    for fits, y in _with_stacked_regressions(design, imputations.batches(), analysable):
        by_outcome = np.split(y, len(panel.outcomes), axis=2)
        values = [each.reshape(len(y), -1)[:, fit.rows] for fit, each in zip(fits, by_outcome, strict=True)]
        estimates.append(np.stack([each @ fit.weights.T for fit, each in zip(fits, values, strict=True)], axis=2))
        variances.append(np.stack([fit.covariance(each, each) for fit, each in zip(fits, values, strict=True)], axis=2))
        if len(df) < DF_DATA_SETS:
            df.append(np.stack([fit.df for fit in fits], axis=1).ravel())
    estimate, variance = (np.concatenate(each).reshape(imputations.m, -1) for each in (estimates, variances))
    return _pooled(panel, coefficient_rows(design), estimate, variance, np.mean(df, axis=0))


def _with_stacked_regressions(
    design: Design, batches: Iterator[Batch], analysable: Mask
) -> Iterator[tuple[list[Regression], Array]]:
    """A regression for each outcome, and the data sets (B, n, q) that share them: all, unless a predictor is drawn."""
    shared: list[Regression] = []
    for batch in batches:
        usable = batch.usable.reshape(-1, *analysable.shape).swapaxes(0, 1) & analysable[:, None]
        if not batch.predictors:
            shared = shared or [stacked_regression(design, cells) for cells in usable]
            yield shared, batch.y
            continue
        for own, y in zip(batch.designs(design), batch.y, strict=True):
            yield [stacked_regression(own, cells) for cells in usable], y[None]


def _averages_and_changes(imputations: Imputations, at_slots: PooledRows) -> PooledRows:
    """Weighted sums of one term's estimates at an outcome's visits."""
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
    estimates = []
    variances = []
    df: list[Array] = []
    for fits, y in with_regressions(design, imputations.batches()):
        estimate, variance = np.full((2, len(y), len(term)), np.nan)
        for own in np.unique(term[known]):
            for outcome in panel.outcomes:
                chosen = known & (term == own) & [label[0] == outcome for label in rows.labels]
                if chosen.any():
                    estimate[:, chosen], variance[:, chosen] = _weighted_sums(fits, y, own, mixes[chosen])
        estimates.append(estimate)
        variances.append(variance)
        if len(df) < DF_DATA_SETS:
            by_slot = np.array([fit.df for fit in fits]).T[term]
            df.append(np.where(mixes != 0, by_slot, np.inf).min(axis=1, initial=np.inf))
    return _pooled(panel, rows, np.concatenate(estimates), np.concatenate(variances), np.mean(df, axis=0))


def _weighted_sums(fits: Sequence[Regression], y: Array, term: int, mixes: Array) -> tuple[Array, Array]:
    """The estimates and variances (B, c) of one term's sums over the slots by `mixes` (c, q), in data sets y."""
    slots = np.flatnonzero(mixes.any(axis=0)).tolist()
    values = {slot: y[:, fits[slot].rows, slot] for slot in slots}
    estimates = np.column_stack([values[slot] @ fits[slot].weights[term] for slot in slots])
    scores = np.stack([fits[slot].scores(values[slot], term) for slot in slots], axis=1)
    return estimates @ mixes[:, slots].T, quadratic(mixes[:, slots], scores @ scores.mT)
