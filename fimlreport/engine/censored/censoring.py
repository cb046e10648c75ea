"""The fit with censored cells: a row's density of its measured cells, times the chance of its censored ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, chunks, diagonal
from fimlreport.engine.censored.cubature import rule
from fimlreport.engine.censored.latent import Latent, LatentPoint, LatentSolution
from fimlreport.engine.censored.latent_rows import ConditionedBlock, LatentBlock, blocks_of, keeping_apart
from fimlreport.engine.censored.truncated import LOG_ROOT_TWO_PI, Cumulants, higher_cumulants, truncated
from fimlreport.engine.covariance import Structure
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.engine.gaussian.conditioning import Conditioning
from fimlreport.engine.gaussian.likelihood import residuals
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.engine.gaussian.solution import Solution, fit, unusable_slots, without_unusable
from fimlreport.engine.linalg.collinearity import ESTIMABLE

FIRST_GUESS = 0.6  # how far past its limit a cell is put for the starting fit, in SDs of the measured values


@dataclass(frozen=True)
class Censoring(Latent):
    """The likelihood with censored cells, each of which has its limit as its stand-in."""

    def cumulants(self, view: ConditionedBlock, alpha: Array) -> Cumulants:
        return truncated(view.root, _bounds(view))

    def higher(self, view: ConditionedBlock, found: Cumulants, rows: slice) -> tuple[Array, Array]:
        return _higher_cumulants(view, rows)


def _higher_cumulants(view: ConditionedBlock, rows: slice) -> tuple[Array, Array]:
    return higher_cumulants(view.root[rows], _bounds(view, rows))


def _bounds(view: ConditionedBlock, rows: slice = slice(None)) -> Array:
    """Return each cell's limit less its conditional mean, (r, k), which is the bound on L z."""
    return np.asarray(np.einsum("rjk,rk->rj", view.root[rows], view.stand_in[rows]))


def fit_censored(
    y: Array,
    under: Array,
    x: Array,
    structure: Structure,
    *,
    ties: Array | None,
    reml: bool,
    group: Index | None = None,
    ridge: float = 0,
) -> Solution:
    """Fit as `solution.fit` does, to one y (n, q) that holds each censored cell's limit, and x (n, p).

    `under` (n, q) is 1 where the value is at most that, -1 where it is at least that, and else 0.
    A structure with groups needs each participant's `group` (n,).
    """
    labels = np.zeros((1, len(y)), np.intp) if group is None else group[None]
    with np.errstate(all="ignore"):
        unbounded, unusable, spread = _unbounded(np.where(under != 0, np.nan, y), x, structure, ties, labels)
        y = without_unusable(np.where(unbounded & (under != 0), np.nan, y)[None], unusable, labels)[0]
        # A limit on the far side of the measured values' mean says little, and would pull the start toward it.
        measured = ~np.isnan(y) & (under == 0)
        centre = np.where(measured, y, 0).sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
        guess = np.where(under != 0, under * np.minimum(under * y - FIRST_GUESS * spread, under * centre), y)
        start = fit(guess[None], x[None], structure, ties=ties, group=labels, reml=reml, ridge=ridge)
        start = replace(start, unusable=np.where(unusable > 0, unusable, start.unusable))
        y = np.where(np.isnan(start.y[0]), np.nan, y)
        under = np.where(np.isnan(y), 0.0, under)
        if not (start.converged[0] and under.any()):
            return start

        def likelihood(apart: Mask, ridge: float) -> Censoring:
            plain = Censoring(keeping_apart(start, y, apart, ridge), structure, reml, blocks_of(under[apart]))
            return replace(plain, blocks=_tightest_first(plain, start.point.sigma))

        local, converged = likelihood(np.asarray(under.any(axis=1)), ridge).maximise(
            start.local.theta, np.zeros_like(start.point.beta), np.zeros(0)
        )

    def by_participant() -> LatentPoint:
        each = likelihood(np.ones(len(y), bool), 0).profile(local.point.sigma, local.point.beta, np.zeros(0), np.inf)
        return replace(each, phi=local.point.phi)

    constant = start.constant + np.count_nonzero(under, axis=0) @ (np.log(start.problem.scale[0]) + LOG_ROOT_TWO_PI)
    return LatentSolution(
        y=y[None],
        x=x[None],
        ties=ties,
        structure=structure,
        local=local,
        converged=np.array([converged]),
        unusable=start.unusable,
        together_by_group=start.together_by_group,
        group=labels,
        constant=constant,
        under=under,
        by_participant=by_participant,
    )


def _unbounded(
    measured: Array, x: Array, structure: Structure, ties: Array | None, group: Index
) -> tuple[Mask, Index, Array]:
    """Return the cells (n, q) whose mean the measured values do not fix, the unusable slots, and rough SDs (q,).

    A group that is censored throughout has its maximum at an infinite mean, where its cells count as missing.
    """
    problem = standardise(measured[None], x[None], ties, group, structure.groups)
    unbounded = np.zeros(measured.shape, bool)
    features = problem.features(x)
    for direction in problem.expand(problem.null.mT[:, ~problem.kept[0]])[0]:
        unbounded |= np.abs(features @ direction) > ESTIMABLE * np.abs(direction).max()
    spread = structure.units(problem.residual_variance, problem.residual_df)[0]
    return unbounded, unusable_slots(problem, structure, measured[None], group), spread


def _tightest_first(likelihood: Censoring, sigma: Array) -> list[LatentBlock]:
    """Order each row's cells from the least likely, which makes the integrand flattest.

    The order is then kept, so that the approximation is smooth in the parameters and does not depend on the order of
    the columns.
    """
    data = likelihood.problem.data
    pairs = likelihood.structure.pairs
    ordered = []
    given = Conditioning(data.missing_index, sigma)
    weights = given.weights(pairs)
    _, scores, _ = residuals(data, given, np.zeros((1, data.x.shape[2], pairs.slots)))
    for block in likelihood.blocks:
        if block.slots.shape[1] > 1:
            view = block.view(pairs, weights).at(scores[0])
            order = np.argsort(_bounds(view) / np.sqrt(diagonal(view.root @ view.root.mT)), axis=1)
            block = LatentBlock(
                block.rows, np.take_along_axis(block.slots, order, 1), np.take_along_axis(block.sign, order, 1)
            )
        ordered.append(block)
    return ordered


class CensoredConditional(Conditional):
    """Conditional moments given censored cells too: the residuals' mean is S a, and their covariance S - S W S."""

    def __init__(self, solution: LatentSolution) -> None:
        super().__init__(solution.residuals, solution.covariance, solution.groups)
        self._point = solution.by_participant()
        self._slot_units = solution.problem.scale[0]

    @cached_property
    def completed(self) -> Array:
        return np.asarray(self.groups.times(self._point.scores, self._point.sigma) * self._slot_units)

    def covariance_with(self, slot: int) -> Array:
        point = self._point
        units = self._slot_units
        spread = np.empty(point.scores.shape[1:])
        for rows, _, weights in point.rows(len(units) ** 2):
            sigma = point.sigma[self.groups.of(rows)]
            spread[rows] = sigma[slot] - point.pairs.unpack(weights[0]) @ sigma[slot] @ sigma
        return np.asarray(np.where(spread[:, slot, None] > 1e-10, spread, 0)[None] * units * units[slot])

    def skew(self, slot: int, weights: Array, group: int) -> Array:
        point = self._point
        total = np.zeros((len(weights), *self._point.sigma.shape[1:]))
        for view in point.views:
            k = view.root.shape[1]
            i, j = np.tril_indices(k)
            for rows in chunks(len(view.root), len(i) * max(total[0].size, len(rule(k - 1)[1]))):
                slopes = view.slopes[rows]
                third = _higher_cumulants(view, rows)[0]
                along = np.einsum("rk,rkm->rm", slopes @ point.sigma[group, slot], third) * np.where(i == j, 0.5, 1)
                total += np.tensordot(
                    weights[:, view.block.rows[rows]], (slopes[:, i].mT * along[:, None]) @ slopes[:, j], 1
                )
        return np.asarray(total * self._slot_units[slot] / np.outer(self._slot_units, self._slot_units))
