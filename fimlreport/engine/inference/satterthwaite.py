"""Model-based standard errors and degrees of freedom for linear contrasts of a fit's coefficients."""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.gaussian.likelihood import complete_information, invert_kept
from fimlreport.engine.gaussian.problem import Problem
from fimlreport.engine.gaussian.solution import Solution


@dataclass(frozen=True)
class Tested:
    """The estimates, variances and df of c contrasts, each (B, c) or (c,). What is not estimable is NaN."""

    estimate: Array
    variance: Array
    df: Array

    @classmethod
    def where(cls, estimable: Mask, estimate: Array, variance: Array, df: Array) -> "Tested":
        """Keep the contrasts that are `estimable` and have a positive variance, and give the others NaN."""
        usable = estimable & (variance > 0)
        return cls(*(np.where(usable, values, np.nan) for values in (estimate, variance, df)))


def observed_covariance(solution: Solution) -> Array:
    """Return V = Phi + G inv(H) G', (B, P, P) in standard units. Phi alone is too small unless data are MCAR."""
    return solution.point.phi + solution.whitened_beta_jacobian.mT @ solution.whitened_beta_jacobian


def satterthwaite(solution: Solution, contrasts: Array) -> Array:
    """Return Satterthwaite's (1946) df, (B, c), for contrasts (B, c, P) in standard units.

    They are 2 (c' Phi c)^2 / (g' inv(H) g), where g is the gradient of c' Phi c by the covariance's parameters.
    """
    point = solution.point
    pairs = solution.point.pairs
    groups = solution.problem.data.groups
    directions = contrasts @ point.phi
    slopes = np.zeros((*contrasts.shape[:2], groups.count, pairs.slots, pairs.slots))
    for rows, pulls in point.pulls(directions):
        by_contrast = pulls.swapaxes(1, 2)
        slopes[:, :, groups.of(rows)] += by_contrast.mT @ by_contrast
    by_entry = pairs.traces(slopes).reshape(*contrasts.shape[:2], groups.count * pairs.count)
    whitened = solution.local.root.solve(solution.local.chain(by_entry).mT)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(2 * (directions * contrasts).sum(axis=-1) ** 2 / (whitened**2).sum(axis=1))


def group_shares(solution: Solution, contrasts: Array) -> Array:
    """Return the share (B, c, groups) of each contrast's c' Phi c that comes from each group's participants."""
    point = solution.point
    groups = solution.problem.data.groups
    if groups.count == 1:
        return np.ones((*contrasts.shape[:2], 1))
    parts = np.zeros((*contrasts.shape[:2], groups.count))
    for rows, pulls in point.pulls(contrasts @ point.phi):
        group = groups.of(rows)
        parts[..., group] += np.vecdot(pulls @ point.sigma[group :: groups.count, None], pulls).sum(axis=1)
    return np.asarray(parts / np.maximum(parts.sum(axis=2, keepdims=True), 1e-300))


def complete_covariance(solution: Solution) -> Array:
    """Return Phi, (B, P, P) in standard units, as it would be if everyone had every slot."""
    x = solution.problem.features(solution.x)
    information = complete_information(solution.problem, solution.groups.products(x, x), solution.point.given.precision)
    return invert_kept(solution.problem, information)[0]


def as_fraction(share: Array) -> Array:
    """Keep a share of missing information within [0, 1], and make it exactly zero where it is only rounding."""
    return np.where(share < 1e-8, 0, np.minimum(share, 1))


@dataclass(frozen=True)
class Gradients:
    """How c functions of a fit's parameters move with them, in standard units."""

    contrasts: Array  # (B, c, P) with the coefficients
    by_parameter: Array  # (B, c, T) with the covariance's parameters, counting the coefficients' own move

    @classmethod
    def of(cls, solution: Solution, by_coefficient: Array, by_covariance: Array) -> "Gradients":
        """Convert gradients that are in the caller's units.

        `by_coefficient` is (B, c, P); `by_covariance` is (B, c, groups, q, q), with a symmetric pair's entries
        counted apart.
        """
        problem = solution.problem
        local = solution.local
        contrasts = by_coefficient @ problem.to_raw
        units = (problem.scale[:, :, None] * problem.scale[:, None])[:, None, None]
        by_entry = solution.point.pairs.traces(by_covariance * units).reshape(*contrasts.shape[:2], -1)
        return cls(contrasts, contrasts @ local.beta_jacobian + local.chain(by_entry))


def delta_variance(solution: Solution, gradients: Gradients) -> Array:
    """Return the variances (B, c) of functions of all parameters, by the delta method on the observed information."""
    whitened = solution.local.root.solve(gradients.by_parameter.mT)
    return np.asarray(quadratic(gradients.contrasts, solution.point.phi) + (whitened**2).sum(axis=1))


def delta_covariance(solution: Solution, gradients: Gradients) -> Array:
    """Return the matrix (B, c, c) whose diagonal is `delta_variance`."""
    whitened = solution.local.root.solve(gradients.by_parameter.mT)
    return gradients.contrasts @ solution.point.phi @ gradients.contrasts.mT + whitened.mT @ whitened


def least_squares(problem: Problem, contrasts: Array, slots: Index) -> Tested:
    """Return the t tests of each slot's own regression, for contrasts (c, P) that each concern one of `slots` (c,).

    `problem` comes straight from `standardise`, and no coefficient serves two slots.
    """
    standard = contrasts @ problem.to_raw
    variance = quadratic(standard, problem.unscaled) * problem.residual_variance[:, slots]
    estimable = problem.estimable(standard) & ~problem.constant[:, slots]
    return Tested.where(estimable, problem.origin @ contrasts.T, variance, problem.residual_df[:, slots])
