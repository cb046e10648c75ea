"""Model-based standard errors and degrees of freedom for linear contrasts of a fit's coefficients."""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, diagonal, quadratic
from fimlreport.engine.likelihood import invert_kept
from fimlreport.engine.linalg import solve_lower
from fimlreport.engine.problem import Problem
from fimlreport.engine.solution import Solution


@dataclass(frozen=True)
class Tested:
    """c contrasts of each member, (B, c). What is not estimable is NaN."""

    estimate: Array
    variance: Array
    df: Array

    @classmethod
    def where(cls, estimable: Mask, estimate: Array, variance: Array, df: Array) -> "Tested":
        usable = estimable & (variance > 0)
        return cls(*(np.where(usable, values, np.nan) for values in (estimate, variance, df)))


def observed_covariance(solution: Solution) -> Array:
    """V = Phi + G inv(H) G', (B, P, P) in standard units. Phi alone is too small unless data are MCAR."""
    return solution.point.phi + solution.whitened_drift.mT @ solution.whitened_drift


def satterthwaite(solution: Solution, contrasts: Array) -> Array:
    """df = 2 (c' Phi c)^2 / (g' inv(H) g), with g the gradient of c' Phi c, for contrasts in standard units."""
    point, pairs = solution.point, solution.point.pairs
    directions = contrasts @ point.phi
    slopes = np.zeros((*contrasts.shape[:2], pairs.slots, pairs.slots))
    for _, pulls in point.pulls(directions):
        by_contrast = pulls.swapaxes(1, 2)
        slopes += by_contrast.mT @ by_contrast
    whitened = solve_lower(solution.local.factor, solution.local.chain(pairs.traces(slopes)).mT)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(2 * (directions * contrasts).sum(axis=-1) ** 2 / (whitened**2).sum(axis=1))


def complete_covariance(solution: Solution, planned: Mask | None = None) -> Array:
    """Phi, (B, P, P) in standard units, had everyone every slot; or the `planned` (n, q) ones, in whole blocks."""
    problem, precision = solution.problem, solution.point.given.precision
    x = problem.features(solution.x)
    kinds = np.ones((1, precision.shape[1]), bool) if planned is None else np.unique(planned, axis=0)
    information = np.zeros((len(precision), x.shape[2], precision.shape[1], x.shape[2], precision.shape[1]))
    for kind in kinds:
        rows, weight = x, precision
        if planned is not None:
            both = kind[:, None] & kind
            rows = x[:, (planned == kind).all(axis=1)]
            weight = np.linalg.inv(np.where(both, solution.point.sigma, np.eye(len(kind)))) * both
        information += (rows.mT @ rows)[:, :, None, :, None] * weight[:, None, :, None, :]
    square = information.reshape(len(precision), x.shape[2] * precision.shape[1], -1)
    return invert_kept(problem, problem.reduce_square(square))[0]


def as_fraction(share: Array) -> Array:
    """A share of missing information within [0, 1], and exactly zero where it is only rounding."""
    return np.where(share < 1e-8, 0, np.minimum(share, 1))


def delta_variance(solution: Solution, by_coefficient: Array, by_covariance: Array) -> Array:
    """The variance (B, c) of functions of all parameters, from their gradients in the caller's units.

    `by_coefficient` is (B, c, P); `by_covariance` is (B, c, q, q), with a symmetric pair's entries counted apart.
    """
    contrasts, whitened = _delta_parts(solution, by_coefficient, by_covariance)
    return np.asarray(quadratic(contrasts, solution.point.phi) + (whitened**2).sum(axis=1))


def delta_covariance(solution: Solution, by_coefficient: Array, by_covariance: Array) -> Array:
    """(B, c, c): the matrix whose diagonal is `delta_variance`."""
    contrasts, whitened = _delta_parts(solution, by_coefficient, by_covariance)
    return contrasts @ solution.point.phi @ contrasts.mT + whitened.mT @ whitened


def _delta_parts(solution: Solution, by_coefficient: Array, by_covariance: Array) -> tuple[Array, Array]:
    problem, local = solution.problem, solution.local
    contrasts = by_coefficient @ problem.to_raw
    by_entry = solution.point.pairs.traces(
        by_covariance * (problem.scale[:, :, None] * problem.scale[:, None])[:, None]
    )
    return contrasts, solve_lower(local.factor, (contrasts @ local.drift + local.chain(by_entry)).mT)


def least_squares(problem: Problem, contrasts: Array, slots: Index) -> Tested:
    """Each slot's own regression and t test, for contrasts (c, P) that each concern one of `slots` (c,).

    `problem` comes straight from `standardise`, and no coefficient serves two slots.
    """
    standard = contrasts @ problem.to_raw
    variance = quadratic(standard, problem.unscaled) * problem.residual_variance[:, slots]
    estimable = problem.estimable(standard) & ~problem.constant[:, slots]
    return Tested.where(estimable, problem.origin @ contrasts.T, variance, problem.residual_df[:, slots])


def spare_df(solution: Solution) -> Array:
    """(B, q): the df left to each slot's regression on the predictors and on the slots that it borrows from.

    A slot borrows from those that someone has in its place and that covary with it. With none, this is infinite.
    """
    together = solution.together
    lenders = ((diagonal(together)[:, None] > together) & (together > 0) & solution.point.pairs.support).sum(axis=2)
    return np.where(lenders > 0, solution.problem.residual_df - lenders, np.inf)
