"""The fit: from arrays to the maximum of the likelihood."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.em import expectation_maximisation
from fimlreport.engine.likelihood import Point, constants
from fimlreport.engine.linalg import solve_lower
from fimlreport.engine.newton import Local, maximise
from fimlreport.engine.problem import Problem, standardise
from fimlreport.engine.structures import Structure

THREADED_FROM = 30  # slots; with fewer, the matrices are too small for threads to pay


class Unusable(IntEnum):
    """Why a slot's values are left out of a fit."""

    NO = 0
    EMPTY = 1
    CONSTANT = 2
    TOO_FEW = 3  # no more values than coefficients, so its variance is unknown
    EXACT = 4  # the predictors give its values exactly


@dataclass(frozen=True)
class Solution:
    """A fitted batch. Its properties are in the caller's units; `local` is in standard ones."""

    y: Array  # (B, n, q) with unusable slots blanked
    x: Array
    ties: Array | None
    structure: Structure
    local: Local
    converged: Mask  # (B,) a regular maximum inside the parameter space
    unusable: Index  # (B, q) of Unusable
    together: Array  # (B, q, q) participants with both slots
    constant: Array  # (B,) of the log-likelihood

    @property
    def point(self) -> Point:
        return self.local.point

    @property
    def problem(self) -> Problem:
        return self.local.point.problem

    @cached_property
    def coefficients(self) -> Array:
        """(B, P). One that the design does not identify holds an arbitrary value: see `Problem.estimable`."""
        return self.problem.origin + (self.problem.to_raw @ self.point.beta[..., None])[..., 0]

    @property
    def mean_matrix(self) -> Array:
        """(B, p, q): participant i's mean is x_i' times this."""
        return self.as_matrix(self.coefficients)

    def as_matrix(self, coefficients: Array) -> Array:
        """(any, P) -> (any, p, q): the mean's matrix at other coefficients."""
        if self.ties is None:
            return coefficients.reshape(len(coefficients), self.x.shape[2], -1)
        return np.moveaxis(self.ties @ coefficients.T, 2, 0)

    @property
    def residuals(self) -> Array:
        """(B, n, q), NaN where missing."""
        return self.y - self.x @ self.mean_matrix

    @property
    def covariance(self) -> Array:
        """(B, q, q)."""
        return self.point.sigma * self.problem.scale[:, :, None] * self.problem.scale[:, None]

    @property
    def loglik(self) -> Array:
        """(B,), with the prior's share where there is one."""
        return self.point.loglik + self.constant

    @cached_property
    def whitened_drift(self) -> Array:
        """(B, T, P): R with R'R = G inv(H) G', the coefficients' variance that comes from estimating the covariance."""
        return solve_lower(self.local.factor, self.local.drift.mT)

    @cached_property
    def covariance_parameters(self) -> Index:
        """(B,): how many of the structure's parameters the pairs that are seen together identify."""
        seen = self.point.pairs.pack(self.together) > 0
        if self.local.jacobian is None:
            return np.asarray(seen.sum(axis=1))
        if not self.structure.parameters:
            return np.zeros(len(seen), np.intp)
        # Just off the fit, since a variance that is estimated at zero still counts.
        nearby = self.local.theta + 0.01 * (2 + np.cos(np.arange(self.structure.parameters) ** 2))
        jacobian = self.point.pairs.pack(self.structure.jacobian(nearby))
        return np.asarray(np.linalg.matrix_rank(jacobian * seen[:, None], rtol=1e-7))


def unusable_slots(problem: Problem, structure: Structure) -> Index:
    """(B, q) of Unusable. With a known covariance any value is usable."""
    reasons = np.zeros(problem.constant.shape, np.intp)
    if structure.parameters:
        spare = problem.residual_df > 0.5
        reasons[spare & (problem.residual_variance == 0)] = Unusable.EXACT
        reasons[~spare & structure.needs_own_variance()] = Unusable.TOO_FEW
        reasons[problem.constant] = Unusable.CONSTANT
    reasons[diagonal(problem.data.together) == 0] = Unusable.EMPTY
    return reasons


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


def fit(
    y: Array, x: Array, structure: Structure, *, ties: Array | None = None, reml: bool = True, ridge: float = 0
) -> Solution:
    """Fit y (B, n, q), NaN where missing, on features x (B or 1, n, p), whose first column is ones.

    `ties` is described in `engine.problem`. `ridge` is the weight, in participants, of a prior that the slots are
    uncorrelated. A member with no regular maximum is marked in `converged`, and does not disturb the others.
    """
    with _threads().limit(limits=1 if y.shape[2] < THREADED_FROM else None), np.errstate(all="ignore"):
        problem = standardise(y, x, ties)
        unusable = unusable_slots(problem, structure)
        if (unusable > Unusable.EMPTY).any():
            y = np.where(unusable[:, None] > 0, np.nan, y)
            problem = standardise(y, x, ties)
        together = problem.data.together
        problem = problem.in_units(structure.units(problem.residual_variance, problem.residual_df))
        constant = constants(problem, reml)
        if ridge:
            problem = _with_prior(problem, ridge)
        # A Newton step costs about as much as K / 10 steps of EM, which sets how patient each of them is.
        count = structure.pairs.count
        if structure.is_entries:
            steps, tolerance = min(30 + count, 1000), 1e-4 if reml else 3e-7
            rough = expectation_maximisation(problem, structure.pairs, reml, steps, tolerance)
        else:
            rough = expectation_maximisation(_with_prior(problem, 1), structure.pairs, reml, 6 + count // 100, 1e-3)
        local, converged = maximise(problem, structure, structure.start(rough), reml, 60 if count < 1000 else 20)
    return Solution(y, x, ties, structure, local, converged & together.any(axis=(1, 2)), unusable, together, constant)


def _with_prior(problem: Problem, weight: float) -> Problem:
    return replace(problem, data=problem.data.with_prior(np.full(len(problem.scale), float(weight))))
