"""Least squares at each slot on values completed by their conditional means, with delta-method variances.

It is what infinitely many imputations would give. `fiml` reports it where `eligible_until` changes who a visit
describes.
"""

from dataclasses import dataclass

import numpy as np

from fimlreport.analysis.model.joint import JointModel
from fimlreport.analysis.model.rows import MEAN, slot_values
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.inference import delta_variance
from fimlreport.engine.linalg import orthonormalise


@dataclass(frozen=True)
class Regression:
    """Least squares of one slot among those eligible at it, for t terms, as weights on their values."""

    rows: Mask  # (n,)
    weights: Array  # (t, eligible); NaN for a term that their predictors do not identify
    basis: Array  # (eligible, rank) orthonormal, with the constant first
    is_mean: Mask  # (t,) such a term is the plain mean, with no predictors

    @property
    def df(self) -> Array:
        return np.asarray(len(self.basis) - np.where(self.is_mean, 1.0, self.basis.shape[1]))

    def residual_products(self, first: Array, second: Array) -> Array:
        """(t,): the sum of products of two columns' residuals, under each term's regression. Batch axes lead."""
        first, second = (each - each.mean(axis=-1, keepdims=True) for each in (first, second))
        explained = np.vecdot(first @ self.basis, second @ self.basis)[..., None]
        return np.asarray(np.vecdot(first, second)[..., None] - ~self.is_mean * explained)

    def variance(self, squares: Array) -> Array:
        """(t,): the usual variance, from each term's residual sum of squares."""
        return np.asarray((self.weights**2).sum(axis=1) * squares / np.where(self.df > 0, self.df, np.nan))


def regressions(design: Design, usable: Mask | None = None) -> list[Regression]:
    """One for each slot of a separate design, for the terms of `slot_rows`, on those due or `usable` (n, q)."""
    due = design.panel.due
    values = slot_values(design, due)
    stacked, is_mean = np.stack(list(values.values())), np.array([term == MEAN for term in values])
    found: list[Regression] = []
    for slot, rows in enumerate((due if usable is None else usable).T):
        if slot and design.ties is None and (rows == found[-1].rows).all() and (due[:, slot] == due[:, slot - 1]).all():
            found.append(found[-1])
            continue
        basis, triangle = orthonormalise(design.matrix(slot)[rows], 1e-9)
        along, spanned = np.linalg.solve(triangle.T, stacked[:, slot].T).T, basis.any(axis=0)
        size = np.abs(stacked[:, slot]) @ np.abs(np.linalg.inv(triangle))
        # A dependent column's loadings on the others carry rounding, even those that should be zero.
        size += 1e-5 * size[:, spanned].sum(axis=1, keepdims=True) * np.abs(np.triu(triangle, 1)).sum(axis=0)
        identified = (np.abs(along) <= 1e-7 * size)[:, ~spanned].all(axis=1) & along.any(axis=1)
        found.append(
            Regression(rows, np.where(identified[:, None], along @ basis.T, np.nan), basis[:, spanned], is_mean)
        )
    return found


@dataclass(frozen=True)
class Completed:
    """Arrays are (q, t). What is not estimable is NaN."""

    values: Array  # (n, q) the completed outcomes
    estimate: Array
    within: Array  # the variance had nothing been missing
    between: Array  # what the missing values add
    complete_df: Array


def completed_least_squares(model: JointModel, fits: list[Regression]) -> Completed:
    solution, conditional, x = model.solution, model.conditional, model.design.x
    q, groups = model.used.shape[1], len(model.group_names)  # auxiliaries follow the slots of `fits`
    values, scores = model.conditional_means, conditional.completed[0] @ conditional.precision[0]
    parts = np.full((4, len(fits), len(fits[0].weights)), np.nan)
    for slot, fit in enumerate(fits):
        if not (model.converged and model.used[:, slot].any()):
            continue
        spread = sum(conditional.covariance_with(g * q + slot)[0] * (model.group == g)[:, None] for g in range(groups))
        own = model.own(np.asarray(spread))[fit.rows, slot]
        y, weights = values[fit.rows, slot], np.nan_to_num(fit.weights)
        # A conditional mean moves by u_i' (Z_i db + dS a_i), where u_i is its conditional covariance times K.
        moves = weights[:, :, None] * (spread @ conditional.precision[0])[fit.rows]
        by_mean = (x[fit.rows].T @ moves).reshape(len(moves), -1)
        by_coefficient = by_mean if solution.ties is None else by_mean @ solution.ties.reshape(by_mean.shape[1], -1)
        by_covariance, everyone = moves.mT @ scores[fit.rows], np.zeros((len(weights), len(x)))
        everyone[:, fit.rows] = weights
        for group in range(groups):
            by_covariance += conditional.skew(group * q + slot, everyone * (model.group == group))
        between = weights**2 @ own + delta_variance(solution, by_coefficient[None], by_covariance[None])[0]
        leverage = np.where(fit.is_mean[:, None], 1 / len(y), (fit.basis**2).sum(axis=1))
        within = fit.variance(fit.residual_products(y, y) + (1 - leverage) @ own)
        # The model must be able to predict the missing values that a term weighs.
        standard = by_coefficient @ solution.problem.to_raw
        weighs_none = np.abs(weights) @ (own > 0) <= 1e-9 * np.abs(weights).sum(axis=1)
        known = solution.problem.estimable(standard)[0] | weighs_none
        parts[:, slot] = np.where(known, [fit.weights @ y, within, between, fit.df], np.nan)
    return Completed(values[:, : len(fits)], *parts)
