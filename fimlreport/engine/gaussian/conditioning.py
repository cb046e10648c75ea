"""The missing slots of each row, given the seen ones, worked from the precision matrix K.

The missing block has covariance inv(K_mm) and mean residual -inv(K_mm) (K r)_m, so a row costs a solve in its
missing cells only. Patterns that lack about the same number of slots are solved as one stack.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, chunks, diagonal
from fimlreport.engine.gaussian.row_groups import RowGroups
from fimlreport.engine.linalg.batched import invert, sweep
from fimlreport.engine.linalg.pairs import Pairs

CALL_COST = 6000  # the arithmetic that one more stack's NumPy calls are worth, for each column swept


@dataclass(frozen=True)
class Stack:
    """The m patterns that are solved together, and their r rows. Seen slots pad each to k missing ones."""

    patterns: Index  # (m,)
    member: Index  # (m,)
    counts: Array  # (m,)
    slots: Index  # (k, m)
    real: Mask  # (k, m) false for padding
    block: Index  # (k, k, m) places in the flattened precision matrices, which 0 and 1 follow
    cells: Index  # (k, r) places in the flattened rows
    owner: Index  # (r,) each row's pattern among the m


class MissingIndex:
    """The places of the missing cells in a set of patterns, found once and used at every covariance."""

    def __init__(self, missing: Mask, counts: Array, member: Index, owner: Index, groups: RowGroups) -> None:
        self.member = member
        self.groups = groups
        self.size = len(owner) * groups.count
        q = missing.shape[1]
        self.participants = np.bincount(member, counts, self.size)
        lacking = missing.sum(axis=1)
        rows_owner = owner.ravel()
        rows_lacking = lacking[rows_owner]
        zero = self.size * q * q
        self.stacks = []
        for low, high in _bands(np.bincount(rows_lacking)):
            chosen = (lacking >= low) & (lacking <= high)
            patterns = np.flatnonzero(chosen)
            rows = np.flatnonzero(chosen[rows_owner])
            slots = np.argsort(~missing[patterns], axis=1, kind="stable")[:, :high].T.copy()
            real = np.arange(high)[:, None] < lacking[patterns]
            block = (member[patterns] * q + slots)[:, None] * q + slots
            if low < high:
                block = np.where(real[:, None] & real, block, zero + np.eye(high, dtype=np.intp)[..., None])
            local = (np.cumsum(chosen) - 1)[rows_owner[rows]]
            cells = rows * q + slots.take(local, axis=1)
            self.stacks.append(Stack(patterns, member[patterns], counts[patterns], slots, real, block, cells, local))

    @cached_property
    def cells(self) -> Index:
        """The places of the missing cells in the flattened rows."""
        places = [stack.cells[stack.real[:, stack.owner]] for stack in self.stacks]
        return np.sort(np.concatenate([np.zeros(0, np.intp), *places]))


def _bands(rows_by_lacking: Index) -> list[tuple[int, int]]:
    """Return the ranges of missing counts that share a stack: those for which padding costs less than more calls."""
    bands: list[tuple[int, int]] = []
    for k, rows in reversed(list(enumerate(rows_by_lacking.tolist()))[1:]):
        if rows and bands and rows * (bands[-1][1] ** 3 - k**3) < CALL_COST * (k + 3):
            bands[-1] = (k, bands[-1][1])
        elif rows:
            bands.append((k, k))
    return bands


class Conditioning:
    """Every pattern's conditional distribution under the covariances `sigma` (B groups, q, q).

    `logdet`, `slack` and `positive` have one entry for each data set, over all of its groups.
    """

    def __init__(self, missing_index: MissingIndex, sigma: Array) -> None:
        self.missing_index = missing_index
        self.precision, logdet, self.positive = invert(sigma)
        # The smallest share of a slot's variance that the others leave unexplained: zero on the boundary.
        self.slack: Array = self.positive / np.abs(diagonal(self.precision) * diagonal(sigma)).max(axis=1).clip(1)
        self.positive &= self.slack > 1e-13
        if not self.positive.all():
            self.precision[~self.positive] = np.eye(sigma.shape[-1])
        self.logdet: Array = missing_index.participants * logdet  # sum_i log |seen block|
        flat = np.concatenate([self.precision.ravel(), (0.0, 1.0)])
        self.spreads: list[Array] = []  # inv(K_mm), (k, k, m) for each stack
        for stack in missing_index.stacks:
            spread = flat.take(stack.block)
            self.logdet += np.bincount(
                stack.member, stack.counts * np.log(sweep(spread)).sum(axis=0), missing_index.size
            )
            spread *= stack.real
            self.spreads.append(spread)
        groups = missing_index.groups.count
        if groups > 1:
            self.logdet = self.logdet.reshape(-1, groups).sum(axis=1)
            self.slack = self.slack.reshape(-1, groups).min(axis=1)
            self.positive = np.asarray(self.positive.reshape(-1, groups).all(axis=1))

    def pull(self, residual: Array) -> Array:
        """Multiply each row of `residual` (B, R, q) by its precision matrix."""
        return self.missing_index.groups.times(residual, self.precision)

    def complete(self, residual: Array) -> Array:
        """Fill the zeros that stand for missing cells of `residual` (B, R, q) with their conditional means."""
        pull = self.pull(residual)
        flat = residual.ravel()
        for stack, spread in zip(self.missing_index.stacks, self.spreads, strict=True):
            flat[stack.cells] -= np.einsum("ijr,jr->ir", spread.take(stack.owner, axis=2), pull.take(stack.cells))
        return flat.reshape(residual.shape)

    def total_spread(self) -> Array:
        """Sum the conditional covariances, padded with zeros, over each group's participants, (B groups, q, q)."""
        total = np.zeros(self.precision.size + 2)
        for stack, spread in zip(self.missing_index.stacks, self.spreads, strict=True):
            total += np.bincount(stack.block.ravel(), (spread * stack.counts).ravel(), len(total))
        return total[:-2].reshape(self.precision.shape)

    def weights(self, pairs: Pairs) -> Array:
        """Return each pattern's W = K - K[:, m] inv(K_mm) K[m, :], packed (G, K): its seen block's padded inverse."""
        weights = pairs.pack(self.precision).take(self.missing_index.member, axis=0)
        for stack, spread in zip(self.missing_index.stacks, self.spreads, strict=True):
            for part in chunks(len(stack.patterns), pairs.slots**2):
                rows = self.precision[stack.member[part, None], stack.slots.T[part]]
                pulled = np.ascontiguousarray(spread[..., part].transpose(2, 0, 1)) @ rows
                weights[stack.patterns[part]] -= pairs.pack(rows.mT @ pulled)
        return weights
