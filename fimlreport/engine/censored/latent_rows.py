"""Rows with latent cells: cells that were not measured, but of which something is known.

Such a cell holds a stand-in value and counts as seen. Given its row's measured cells, the latent ones are their
conditional mean plus L z, for standard normal z, and the row's a = W r is then linear in z with slopes A = W[:, c] L.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.gaussian.patterns import Patterns, compress
from fimlreport.engine.gaussian.problem import Problem
from fimlreport.engine.gaussian.row_groups import RowGroups
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.linalg.batched import cholesky, sweep
from fimlreport.engine.linalg.pairs import Pairs


@dataclass(frozen=True)
class LatentBlock:
    """The r rows that have k latent cells each. Row i of the data has pattern i + 1 to itself."""

    rows: Index  # (r,)
    slots: Index  # (r, k)
    sign: Array  # (r, k) -1 for a cell whose axis is turned round

    def view(self, pairs: Pairs, weights: Array) -> "ConditionedBlock":
        """Condition the latent cells on the measured ones, from each pattern's packed W."""
        own = pairs.unpack(weights[self.rows + 1])
        each = np.arange(len(self.rows))[:, None]
        pulls = own[each, self.slots] * self.sign[..., None]
        block = np.take_along_axis(pulls, self.slots[:, None], axis=2) * self.sign[:, None]
        stack = np.moveaxis(block, 0, -1).copy()
        sweep(stack)
        root = np.sqrt(stack.T) if len(stack) == 1 else cholesky(stack.T)[0]
        return ConditionedBlock(self, root, root.mT @ pulls, np.zeros(self.slots.shape))


@dataclass(frozen=True)
class ConditionedBlock:
    """A block under one covariance and mean."""

    block: LatentBlock
    root: Array  # (r, k, k) L
    slopes: Array  # (r, k, q) A'
    stand_in: Array  # (r, k) the z at which the cells take their stand-in values

    def at(self, scores: Array) -> Self:
        """Return the block at the mean that gives the rows these `scores` a, (R, q)."""
        own = scores[self.block.rows[:, None], self.block.slots] * self.block.sign
        return replace(self, stand_in=np.einsum("rj,rjk->rk", own, self.root))


def blocks_of(sign: Array) -> list[LatentBlock]:
    """Group the rows of `sign` (R, q), which is zero but in latent cells, by their number of those."""
    counts = np.count_nonzero(sign, axis=1)
    blocks = []
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        rows = np.flatnonzero(counts == count)
        slots = np.nonzero(sign[rows])[1].reshape(-1, count)
        blocks.append(LatentBlock(rows, slots, sign[rows[:, None], slots]))
    return blocks


def keeping_apart(start: Solution, y: Array, apart: Mask, ridge: float) -> Problem:
    """Return the problem of y (n, q), with `start`'s units and its fit as the origin.

    The rows `apart` come first, each with a pattern of its own. The others are compressed.
    """
    problem = start.problem
    x = problem.features(start.x[0])
    residuals = (y - start.x[0] @ start.mean_matrix[0]) / problem.scale
    own = residuals[apart]
    size = int(apart.sum())
    groups = start.groups
    missing = np.concatenate([np.zeros((1, y.shape[1]), bool), np.isnan(own)])
    data = Patterns(
        x[None, apart],
        np.where(missing[1:], 0, own)[None],
        np.arange(1, size + 1)[None],
        np.ones((1, size)),
        missing,
        np.minimum(np.arange(size + 1.0), 1),
        np.append(0, groups.label[apart]),
        RowGroups(groups.label[apart], groups.count),
    )
    rest = residuals[~apart]
    if not np.isnan(rest).all():
        centre = np.zeros((1, x.shape[1] + y.shape[1]))
        data = data.joined(compress(rest[None], x[None, ~apart], centre, start.group[:, ~apart], groups.count))
    return replace(problem, data=data.with_prior(ridge) if ridge else data, origin=start.coefficients)
