"""The fit: from arrays to the maximum of the likelihood."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from fimlreport.engine.arrays import Array, Index, Mask, diagonal, varies
from fimlreport.engine.covariance import Structure
from fimlreport.engine.gaussian.em import expectation_maximisation
from fimlreport.engine.gaussian.likelihood import Point, constants
from fimlreport.engine.gaussian.newton import Local, maximise
from fimlreport.engine.gaussian.problem import Problem, standardise
from fimlreport.engine.gaussian.row_groups import RowGroups
from fimlreport.engine.linalg.collinearity import EXACT

FLAT = 300  # times a coefficient's variance at a known covariance; strong selection gives under a hundred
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
    unusable: Index  # (B, groups, q) of Unusable
    together_by_group: Array  # (B, groups, q, q) participants with both slots
    constant: Array  # (B,) of the log-likelihood
    group: Index  # (B or 1, n) each participant's covariance

    @property
    def groups(self) -> RowGroups:
        """Return the participants' groups, in a batch whose members share them."""
        (label,) = self.group
        return RowGroups(label, self.structure.groups)

    @cached_property
    def together(self) -> Array:
        """Count the participants of any group who have both of two slots, (B, q, q)."""
        return np.asarray(self.together_by_group.sum(axis=1))

    @property
    def shown_entries(self) -> Mask:
        """Mark the covariances' entries (B, E) whose pair of slots someone in that group has."""
        return self.point.pairs.pack(self.together_by_group).reshape(len(self.y), -1) > 0

    @property
    def point(self) -> Point:
        return self.local.point

    @property
    def problem(self) -> Problem:
        return self.local.point.problem

    @cached_property
    def coefficients(self) -> Array:
        """Return the coefficients (B, P). One that is not identified is arbitrary: see `Problem.estimable`."""
        return self.problem.origin + (self.problem.to_raw @ self.point.beta[..., None])[..., 0]

    @property
    def mean_matrix(self) -> Array:
        """Return M, (B, p, q), such that participant i's mean is x_i' M."""
        return self.as_matrix(self.coefficients)

    def as_matrix(self, coefficients: Array) -> Array:
        """Return the mean's matrix (any, p, q) at other `coefficients` (any, P)."""
        if self.ties is None:
            return coefficients.reshape(len(coefficients), self.x.shape[2], -1)
        return np.moveaxis(self.ties @ coefficients.T, 2, 0)

    @property
    def residuals(self) -> Array:
        """Return the values less their fitted means, (B, n, q), with NaN where missing."""
        return self.y - self.x @ self.mean_matrix

    @property
    def covariance(self) -> Array:
        """Return each group's fitted covariance, (B groups, q, q)."""
        scale = self.problem.scale.repeat(self.structure.groups, axis=0)
        return self.point.sigma * scale[:, :, None] * scale[:, None]

    @property
    def loglik(self) -> Array:
        """Return the log-likelihood (B,), with the prior's share where there is one."""
        return self.point.loglik + self.constant

    @cached_property
    def whitened_beta_jacobian(self) -> Array:
        """Return R, (B, T, P), with R'R = G inv(H) G', the variance that estimating the covariance adds to beta."""
        return self.local.root.solve(self.local.beta_jacobian.mT)

    @cached_property
    def covariance_parameters(self) -> Index:
        """Count the structure's parameters, (B,), that the pairs which are seen together identify."""
        seen = self.shown_entries
        if self.local.jacobian is None:
            return np.asarray(seen.sum(axis=1))
        if not self.structure.parameters:
            return np.zeros(len(seen), np.intp)
        # Just off the fit, since a variance that is estimated at zero still counts.
        nearby = self.local.theta + 0.01 * (2 + np.cos(np.arange(self.structure.parameters) ** 2))
        jacobian = self.structure.entry_jacobian(nearby)
        assert jacobian is not None
        return np.asarray(np.linalg.matrix_rank(jacobian * seen[:, None], rtol=1e-7))


def unusable_slots(problem: Problem, structure: Structure, y: Array, group: Index) -> Index:
    """Return each slot's `Unusable` reason, (B, groups, q). A known covariance can use any value."""
    reasons = np.zeros(problem.group_df.shape, np.intp)
    if structure.parameters:
        df = problem.residual_df[:, None]
        exact = problem.residual_variance[:, None] == 0
        constant = problem.constant[:, None]
        if structure.groups > 1:
            own = structure.differs_by_group()
            group_exact, group_constant = _without_spread(problem, y, group)
            df = np.where(own, problem.group_df, df)
            exact = exact | (own & group_exact)
            constant = constant | (own & group_constant)
        reasons[(df > 0.5) & exact] = Unusable.EXACT
        reasons[(df <= 0.5) & structure.needs_own_variance()] = Unusable.TOO_FEW
        reasons[constant] = Unusable.CONSTANT
    reasons[diagonal(problem.data.together_by_group) == 0] = Unusable.EMPTY
    return reasons


def _without_spread(problem: Problem, y: Array, group: Index) -> tuple[Mask, Mask]:
    """Mark where least squares fits a group's values exactly, and where those are all equal, each (B, groups, q)."""
    data = problem.data
    squares = np.stack([(data.y[:, rows] ** 2).sum(axis=1) for rows in data.groups.rows], axis=1)
    differing = np.stack([varies(y, group == place) for place in range(data.groups.count)], axis=1)
    constant = (diagonal(data.together_by_group) > 1) & ~differing
    return squares <= EXACT * squares.sum(axis=1, keepdims=True), constant


def without_unusable(y: Array, unusable: Index, group: Index) -> Array:
    """Blank the values of y (B, n, q) whose slot is `unusable` (B, groups, q) in their participant's `group`."""
    return np.where(unusable[np.arange(len(y))[:, None], group] > 0, np.nan, y)


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


def fit(
    y: Array,
    x: Array,
    structure: Structure,
    *,
    ties: Array | None = None,
    group: Index | None = None,
    reml: bool = True,
    ridge: float = 0,
) -> Solution:
    """Fit y (B, n, q), NaN where missing, on features x (B or 1, n, p), whose first column is ones.

    `ties` is described in `engine.gaussian.problem`. `ridge` is the weight, in participants, of a prior that the
    slots are uncorrelated. A member with no regular maximum is marked in `converged`, and does not disturb the others.
    A structure with groups needs each participant's `group` (B or 1, n).
    """
    labels = np.zeros((1, y.shape[1]), np.intp) if group is None else group
    grouping = (labels, structure.groups) if structure.groups > 1 else (None, 1)
    with _threads().limit(limits=1 if y.shape[2] < THREADED_FROM else None), np.errstate(all="ignore"):
        problem = standardise(y, x, ties, *grouping)
        unusable = unusable_slots(problem, structure, y, labels)
        if (unusable > Unusable.EMPTY).any():
            y = without_unusable(y, unusable, labels)
            problem = standardise(y, x, ties, *grouping)
        together = problem.data.together_by_group
        problem = problem.in_units(structure.units(problem.residual_variance, problem.residual_df))
        constant = constants(problem, reml)
        if ridge:
            problem = _with_prior(problem, ridge)
        # A Newton step costs about as much as K / 10 steps of EM, which sets how patient each of them is.
        count = structure.pairs.count
        if structure.is_entries:
            steps = min(30 + count, 1000)
            tolerance = 1e-4 if reml else 3e-7
            rough = expectation_maximisation(problem, structure.pairs, reml, steps, tolerance)
        else:
            rough = expectation_maximisation(_with_prior(problem, 1), structure.pairs, reml, 6 + count // 100, 1e-3)
        local, converged = maximise(problem, structure, structure.start(rough), reml, 60 if count < 1000 else 20)
        solution = Solution(y, x, ties, structure, local, converged, unusable, together, constant, labels)
        converged &= together.any(axis=(1, 2, 3)) & ~_is_flat(solution)
    return solution


def _is_flat(solution: Solution) -> Mask:
    """Say whether any of a member's coefficients rests on a slope that the data do not show, (B,).

    That happens where all who have a slot share one value of another, as with yes-or-no outcomes.
    """
    from_covariance = (solution.whitened_beta_jacobian**2).sum(axis=1)
    return np.asarray((from_covariance > FLAT * diagonal(solution.point.phi)).any(axis=1))


def _with_prior(problem: Problem, weight: float) -> Problem:
    return replace(problem, data=problem.data.with_prior(weight))
