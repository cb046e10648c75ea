"""The rows of `mi` that span visits: a formula's coefficients, and averages and changes over the visits."""

from itertools import product

import numpy as np
import pandas as pd

from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask, quadratic
from fimlreport.methods.imputation.completed import Imputations
from fimlreport.methods.imputation.each_slot import (
    PooledRows,
    SlotFits,
    estimates_and_variances,
    pool_regressions,
    with_regressions,
)
from fimlreport.models.registry import unsupported
from fimlreport.models.regression import stacked_regression
from fimlreport.models.rows import across_visits, coefficient_rows, slot_rows, slot_values, visit_weights


def with_rows_across_visits(panel: Panel, imputations: Imputations, at_slots: PooledRows) -> pd.DataFrame:
    """Return the table of `mi`, with the rows that a likelihood fit has and in their order."""
    parts = [at_slots]
    if not imputations.model.analysed.separate:
        parts.insert(0, _coefficients(imputations))
    if len(panel.visits) > 1 and not unsupported(panel, "across_visits"):
        parts.append(_averages_and_changes(imputations, at_slots))
    return pd.concat([part.table(panel, "mi") for part in parts if part.labels], ignore_index=True)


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
        return np.stack(list(map(estimates_and_variances, fits, values)), axis=3).reshape(2, len(y), -1)

    data_sets = with_regressions(model.analysed, imputations.batches(), fit_outcomes)
    rows = coefficient_rows(model.analysed)
    return pool_regressions(panel, rows, data_sets, analyse, lambda fits: np.ravel([fit.df for fit in fits], "F"))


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

    return pool_regressions(panel, rows, with_regressions(design, imputations.batches()), analyse, fewest_df)


def _weighted_sums(fits: SlotFits, y: Array, term: int, mixes: Array) -> tuple[Array, Array]:
    """Return the estimates and variances (B, c) of one term's sums over the slots, weighted by `mixes` (c, q)."""
    slots = np.flatnonzero(mixes.any(axis=0)).tolist()
    values = {slot: y[:, fits[slot].rows, slot] for slot in slots}
    estimates = np.column_stack([values[slot] @ fits[slot].weights[term] for slot in slots])
    scores = np.stack([fits[slot].scores(values[slot], term) for slot in slots], axis=1)
    return estimates @ mixes[:, slots].T, quadratic(mixes[:, slots], scores @ scores.mT)
