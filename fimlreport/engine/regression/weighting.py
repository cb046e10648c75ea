"""Least squares weighted by inverse chances of being observed, and its doubly robust form.

A value is observed if its participant passes each of a chain of steps. Every estimate comes with each participant's
influence on it, through the regression and through the fitted chances, so that the sum of their squares is the
sandwich of the stacked estimating equations. Participants run along the last axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.engine.linalg.collinearity import COLLINEAR
from fimlreport.engine.regression.ascent import ascend
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.engine.regression.logistic import level_chances, multinomial
from fimlreport.engine.regression.robust import effective_count, influence_variance, leverage_inflation

PRIOR = 1e-3  # the precision of each slope, which keeps it finite where a few who fail are told apart exactly
PILOT = 4000  # a longer table starts from a fit to about this many of its rows


@dataclass(frozen=True)
class ObservationStep:
    """A logistic regression of passing, among those at risk."""

    at_risk: Mask  # (n,)
    passed: Mask  # (n,) true for those not at risk
    features: Array  # (a, n) of order one, with the constant first
    chances: Array  # (n,) one for those not at risk
    coefficients: Array  # (a,)
    covariance: Array  # (a, a)

    @classmethod
    def fit(cls, at_risk: Mask, passed: Mask, features: Array) -> "ObservationStep":
        """Regress having `passed` (n,) on the `features` (a, n), among those `at_risk` (n,)."""
        x, success = (features, passed) if at_risk.all() else (features[:, at_risk], passed[at_risk])
        start = np.zeros((1, len(x)))
        precision = np.append(0, np.full(len(x) - 1, PRIOR))
        start[0, 0] = np.log((success.sum() + 0.5) / ((~success).sum() + 0.5))
        every = len(success) // PILOT
        if every > 3 and 0.02 < success[::every].mean() < 0.98:
            pilot = multinomial(x[:, ::every].copy().T[None], success[None, None, ::every].astype(float), precision + 1)
            start = ascend(pilot, start, 10, 0.03).coefficients
        fitted = ascend(multinomial(x.T[None], success[None, None].astype(float), precision), start, 40, 2e-3)
        chances = np.where(at_risk, level_chances(features.T[None], fitted.coefficients)[0, 0], 1)
        return cls(at_risk, passed | ~at_risk, features, chances, fitted.coefficients[0], fitted.covariance[0])

    def influence(self, by_log_chance: Array) -> Array:
        """Return what estimating this step adds, (t, n), to estimates with these derivatives by each log chance."""
        slopes = by_log_chance @ (self.features * (1 - self.chances)).T
        return np.asarray(slopes @ self.covariance @ self.features * (self.passed - self.chances))


@dataclass(frozen=True)
class Influenced:
    """The t estimates, NaN where the design does not identify them, and each participant's influence on them."""

    estimate: Array  # (t,)
    influence: Array  # (t, n)
    df: Array  # (t,)


class _WeightedFit(LeastSquares):
    """The regression of y (n,) on x (p, n), with `weights` that are zero for those left out."""

    def __init__(self, x: Array, y: Array, weights: Array) -> None:
        super().__init__(x.T, weights)
        self.coefficients = self.solve(y)
        self.residuals = y - self.coefficients @ x
        self.df = np.count_nonzero(weights) - self.kept.sum()
        self.exact = (weights * self.residuals) @ self.residuals <= 1e-24 * (weights * y) @ y
        self.inflation = leverage_inflation(np.einsum("pn,pn->n", self.projection, x))

    def report(self, contrasts: Array, influence: Array, linear: Array, df: float) -> Influenced:
        """Estimate the contrasts. The df are Satterthwaite's for the `linear` weights (t, n), and at most `df`."""
        estimable = self.identifies(contrasts) & (df > 0) & ~self.exact
        estimate = np.where(estimable, contrasts @ self.coefficients, np.nan)
        return Influenced(estimate, influence, np.minimum(effective_count(linear), df))


def weighted(
    x: Array, y: Array, contrasts: Array, weights: Array, steps: Sequence[ObservationStep], cap: float
) -> Influenced:
    """Estimate `contrasts` (t, p) by weighted least squares of y (n,) on x (p, n).

    The `weights` (n,) are one over the product of the steps' chances, or zero. None counts for more than `cap`.
    """
    fit = _WeightedFit(x, y, np.minimum(weights, cap))
    linear = contrasts @ fit.projection
    influence = linear * (fit.residuals * fit.inflation)
    if steps:
        by_log_chance = linear * (-fit.residuals * (weights < cap))
        for step in steps:
            influence += step.influence(by_log_chance)
    return fit.report(contrasts, influence, linear, fit.df)


def doubly_robust(
    x: Array, y: Array, contrasts: Array, due: Mask, steps: Sequence[ObservationStep], histories: Sequence[Array]
) -> Influenced:
    """Regress, among all who are `due`, values that are augmented from the last step back (Bang and Robins 2005).

    At each step a regression m on its `histories` (b, n) is fitted to those who pass, and the value Q of everyone at
    risk becomes m + passed (Q - m) / chance. That is unbiased if the chance is right or m is.
    """
    fits = []
    for step, history in zip(reversed(steps), reversed(histories), strict=True):
        fit = _WeightedFit(history, y, (step.at_risk & step.passed).astype(float))
        fits.append(fit)
        y = y + fit.residuals * (step.passed / step.chances - 1)
    final = _WeightedFit(x, y, due.astype(float))
    linear = contrasts @ final.projection  # the estimates' derivatives by each Q, carried forward through the steps
    influence = linear * (final.residuals * final.inflation)
    for step, history, fit in zip(steps, histories, reversed(fits), strict=True):
        ratio = step.passed / step.chances
        through = (linear * (1 - ratio)) @ history.T @ fit.projection
        influence += step.influence(-linear * (ratio * fit.residuals)) + through * fit.residuals
        linear = linear * ratio + through
    if fits:
        influence += linear * (fits[0].residuals * (fits[0].inflation - 1))
    observed = _WeightedFit(x, y, 1.0 * np.logical_and.reduce([due, *(step.passed for step in steps)]))
    shown = contrasts * observed.identifies(contrasts)[:, None]
    return final.report(shown, influence, linear, min([observed.df, *(fit.df for fit in fits)]))


def by_cluster(found: Influenced, x: Array, contrasts: Array, weights: Array, cluster: Index) -> tuple[Array, Array]:
    """Return the variances and df, each (t,), where only the clusters (n,) are independent."""
    fit = LeastSquares(x.T, weights)
    root = np.sqrt(weights)
    basis = orthonormalise((x * root).T, np.sqrt(COLLINEAR))[0]
    variance, df = influence_variance(found.influence, basis, contrasts @ fit.inverse @ (x * root), cluster)
    return variance, np.minimum(found.df, df)
