"""Draws from a mixed model: of its parameters, of random effects given some values, and of further values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.draws.truncated import draw_beyond
from fimlreport.engine.linalg.batched import invert
from fimlreport.engine.mixed.fit import MixedFit, fit_mixed
from fimlreport.engine.mixed.likelihood import Profile, profile
from fimlreport.engine.mixed.reduction import LongDesign, MixedProblem

LEAST_INFORMATION = 4.0  # on a variance in standard units, so that one which the data do not show stays of order one
SWEEPS = (3, 100)  # the fewest and the most, of the censored values at one draw of the parameters


def _root(covariances: Array) -> Array:
    """Return the symmetric roots of matrices (..., d, d), with any negative eigenvalue taken as zero."""
    values, vectors = np.linalg.eigh(covariances)
    return np.asarray((vectors * np.sqrt(values.clip(min=0))[..., None, :]) @ vectors.mT)


def _normal(covariances: Array, rng: np.random.Generator) -> Array:
    """Draw one vector (B, d) for each of the covariances (B, d, d)."""
    return np.asarray((_root(covariances) @ rng.standard_normal((*covariances.shape[:2], 1)))[..., 0])


@dataclass(frozen=True)
class Parameters:
    """B values of a model's parameters, in the caller's units. They serve any rows of the same groups and blocks."""

    coefficients: Array  # (B, K, p)
    turn: Array  # (r, r) the random effects are those of the columns z `turn`, which are well scaled
    roots: Array  # (B, G, d, d) of their covariance
    error_sds: Array  # (B, G, K)
    intercepts: Array  # (B, N) of the blocks; N is zero with none

    @classmethod
    def _at(cls, problem: MixedProblem, members: Index, point: Profile, beta: Array, intercepts: Array) -> Self:
        """Convert from standard units. `point` has a member for each of the `members` of `problem`."""
        components = point.components
        d = components.size
        scale = problem.scale[members]
        standard = problem.origin[members] + scale[..., None] * beta.reshape(*scale.shape, -1)
        roots = _root(components.matrix(point.theta)[..., :d, :d])
        return cls(
            standard @ problem.design.fixed[1].T,
            problem.design.random[1],
            np.repeat(scale, components.effects, axis=1)[:, None, :, None] * roots,
            np.sqrt(point.theta[..., components.errors]) * scale[:, None],
            intercepts * scale[:, :1],
        )

    @classmethod
    def fitted(cls, fit: MixedFit, size: int, rng: np.random.Generator) -> Self:
        """Return the first fit's parameters for `size` new studies, whose blocks are new too."""
        members = np.zeros(size, np.intp)
        point, shared = _profile_at(fit, members, np.zeros((size, fit.slopes.gradient.shape[1])))
        blocks = point.intercepts.precision.shape[1] if point.intercepts else 0
        return cls._at(fit.problem, members, point, point.beta, np.sqrt(shared) * rng.standard_normal((size, blocks)))

    @classmethod
    def drawn(cls, fit: MixedFit, members: Index, rng: np.random.Generator) -> Self:
        """Draw from the posterior of each of the fit's `members`.

        The variances come from its normal approximation, and are kept in their bounds. Given those, the coefficients
        and the blocks' intercepts are exactly normal.
        """
        expected = fit.slopes.expected[members]
        steps = _normal(invert(expected + LEAST_INFORMATION * np.eye(expected.shape[1]))[0], rng)
        point = _profile_at(fit, members, steps)[0]
        beta = point.beta + _normal(point.phi, rng)
        intercepts = np.empty((len(members), 0))
        if blocks := point.intercepts:
            predicted = blocks.predicted[:, -1] - (beta[:, None] @ blocks.predicted[:, :-1])[:, 0]
            intercepts = predicted + np.sqrt(blocks.spread) * rng.standard_normal(predicted.shape)
        return cls._at(fit.problem, members, point, beta, intercepts)


def _profile_at(fit: MixedFit, members: Index, steps: Array) -> tuple[Profile, Array]:
    """Move the members' variances by `steps` (B, A). Return the profile there, and the blocks' variance (B, 1 or 0)."""
    point = fit.point
    components = point.components
    fitted = point.theta[members]
    own, shared = np.split(steps, [fitted[0].size], axis=1)
    theta = fitted + own.reshape(fitted.shape)
    theta[..., components.errors] = np.maximum(theta, fitted / 4)[..., components.errors]
    theta = components.with_eigenvalues(theta, lambda values: values.clip(min=0))
    if point.intercepts:
        shared = (shared + point.intercepts.variance[members, None]).clip(min=0)
    return profile(point.data.take(members), components, theta, shared, point.reml), shared


class RowDraws:
    """Draws values (B, K, rows) at a design's rows, given each participant's values at those that are `seen`."""

    def __init__(self, design: LongDesign, parameters: Parameters, seen: Mask) -> None:
        """Work out the random effects' conditional covariance. `seen` is (K, rows)."""
        self._design = design
        self._z = (design.z @ parameters.turn).T
        self.means: Array = parameters.coefficients @ design.x.T
        if design.block is not None:
            self.means = self.means + parameters.intercepts[:, None, design.block[design.participant]]
        self.error_sds: Array = parameters.error_sds[:, design.group[design.participant]].mT
        self._weights = seen / self.error_sds**2

        # With u = R v for a standard normal v, the precision of v is I + R' Z' W Z R, even where R is singular.
        roots = parameters.roots[:, design.group]
        by_outcome = roots.reshape(*roots.shape[:2], len(seen), len(self._z), -1)
        gram = np.moveaxis(design.sums(self._weights[:, :, None, None] * (self._z[:, None] * self._z)), -1, 1)
        precision = roots.mT @ (gram @ by_outcome).reshape(roots.shape) + np.eye(roots.shape[-1])
        self._spread = np.moveaxis(roots @ np.linalg.inv(np.linalg.cholesky(precision)).mT, 1, -1).copy()

    def courses(self, y: Array, rng: np.random.Generator) -> Array:
        """Draw everyone's own course, without its errors, given the seen ones of the values y (B or 1, K, rows)."""
        design = self._design
        pulls = design.sums((self._weights * np.nan_to_num(y - self.means))[:, :, None] * self._z)
        pulls = pulls.reshape(len(pulls), -1, pulls.shape[-1])
        standard = np.einsum("bijn,bin->bjn", self._spread, pulls) + rng.standard_normal(pulls.shape)
        effects = np.einsum("bijn,bjn->bin", self._spread, standard).reshape(*self.means.shape[:2], len(self._z), -1)
        return np.asarray(self.means + (design.spread(effects) * self._z).sum(axis=2))

    def values(self, y: Array, rng: np.random.Generator) -> Array:
        """Draw a new value in every cell, given the seen ones of y."""
        return np.asarray(self.courses(y, rng) + self.error_sds * rng.standard_normal(self.means.shape))


def with_missing_drawn(
    design: LongDesign, parameters: Parameters, y: Array, order: Index, rng: np.random.Generator
) -> Array:
    """Return y (B or 1, K, rows) with a draw for each NaN. The participants take their turns in `order`."""
    own, rows = design.take(order)
    values = y[..., rows]
    drawn = RowDraws(own, parameters, ~np.isnan(values[0])).values(values, rng)
    completed = np.empty_like(drawn)
    completed[..., rows] = np.where(np.isnan(values), drawn, values)
    return completed


@dataclass(frozen=True)
class CensoredRows:
    """Values of which some are only known to be beyond a limit."""

    design: LongDesign
    y: Array  # (K, rows) NaN where missing, and the limit in a censored cell
    under: Array  # (K, rows) 1 where the value is at most that, -1 where it is at least that, else 0
    order: Index  # the participants, in the order in which they take their turns
    reml: bool

    def chains(self, start: Array, rng: np.random.Generator) -> Iterator[tuple[MixedFit, Array]]:
        """Yield each step's completed values (B, K, rows) with their fit, from `start` on (Tanner and Wong 1987).

        A step draws the parameters given the completed values, and then in turn each participant's course and their
        censored values about it.
        """
        affected = self.design.sums(np.abs(self.under).sum(axis=0)) > 0
        design, rows = self.design.take(self.order[affected[self.order]])
        limits = self.y[:, rows]
        cells = self.under[:, rows] != 0
        sides = self.under[:, rows][cells]
        completed = start
        while True:
            fit = fit_mixed(self.design, completed, self.reml)
            yield fit, completed
            parameters = Parameters.drawn(fit, np.arange(len(start)), rng)
            draws = RowDraws(design, parameters, ~np.isnan(limits))
            spread = sides * draws.error_sds[:, cells]
            values = completed[..., rows]
            for _ in range(_sweeps(parameters, len(sides) / len(design.group))):
                values[:, cells] = draw_beyond(draws.courses(values, rng)[:, cells], spread, limits[cells], rng)
            completed = completed.copy()
            completed[..., rows] = values


def _sweeps(parameters: Parameters, cells_each: float) -> int:
    """Count the sweeps in which a course can cross its range. Each moves it by about the SD of its errors' mean."""
    variances = (parameters.roots**2).sum(axis=-1).reshape(*parameters.error_sds.shape, -1).sum(axis=-1)
    ratio = np.median(variances / parameters.error_sds**2, axis=0).max()
    return int(np.clip(ratio * cells_each / 2, *SWEEPS))
