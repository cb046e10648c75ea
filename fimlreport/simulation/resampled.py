"""Complete values with the shape of a study's own residuals, drawn so that the table's order does not matter.

Values are drawn slot by slot. Each is its linear prediction from those before, plus an error that is resampled from
the study's errors of that same prediction. Loss at random selects on what came before, and so leaves those errors
their shape. A binary value is drawn with its prediction as the chance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.simulation.population import Limits, Population

FEWEST_OWN = 30  # errors to resample in a group; with fewer, it takes those of all groups
FEWEST_SHARED = 10  # and with fewer than this in all groups, errors are normal
PILOT = 200_000  # participants drawn to find how far keeping chances within 0 and 1 moves the means


@dataclass(frozen=True)
class DrawOrder:
    """An order of participants and of slots that does not depend on that of the table's rows or columns."""

    participants: Index
    slots: Index


@dataclass(frozen=True, kw_only=True)
class ResampledPopulation(Population):
    """A fitted study's population. Where a binary value's chance is cut off, `expected` is not `means`."""

    order: DrawOrder
    two_values: dict[int, tuple[Array, Array]]  # each participant's lower and higher value, by binary slot
    cluster: Index | None  # (n,)
    within: float  # the correlation of two people's errors in one `cluster`
    limits: Limits | None
    between: Array | None = None  # (q, q) the covariance of what each `cluster` adds to its members' means
    pools: tuple[tuple[Array | None, ...], ...] = ()  # sorted errors by group, then in `order`; None for normal ones

    def shaped_like(self, y: Array) -> Self:
        """Return this population with errors that are resampled from those of the study's values y (n, q)."""
        errors = []
        for rows, covariance, root in zip(self._members, self.covariances, self._roots, strict=True):
            completed = Conditional((y - self.means)[None, rows], covariance[None]).completed[0]
            whitened = np.linalg.solve(root, completed[:, self.order.slots].T)
            seen = ~np.isnan(y[rows].T[self.order.slots])
            errors.append([own[kept] for own, kept in zip(whitened, seen, strict=True)])
        shared = [_standardised(np.concatenate(each), FEWEST_SHARED) for each in zip(*errors, strict=True)]

        def pool(own: Array, common: Array | None) -> Array | None:
            return common if len(own) < FEWEST_OWN else _standardised(own, FEWEST_OWN)

        pools = (tuple(map(pool, each, shared)) for each in errors)
        return replace(self, pools=tuple(pools))

    @cached_property
    def _members(self) -> list[Index]:
        assert self.group is not None
        people = self.order.participants
        return [people[self.group[people] == place] for place in range(len(self.covariances))]

    @cached_property
    def _roots(self) -> Array:
        return np.asarray(np.linalg.cholesky(self.covariances[:, self.order.slots][:, :, self.order.slots]))

    @cached_property
    def expected(self) -> Array:
        if not self.two_values:
            return self.means
        size = int(np.clip(PILOT // len(self.means), 1, 500))
        return np.asarray(self.means + self._drawn(size, np.random.default_rng(0))[1])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        values = self._drawn(size, rng)[0]
        return values.clip(self.limits.lower, self.limits.upper) if self.limits else values

    def _drawn(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return values (size, n, q), and the mean amount (n, q) by which cutting off chances moved them."""
        q = len(self.order.slots)
        slots = self.order.slots
        values = np.empty((size, *self.means.shape))
        moved = np.zeros(self.means.shape)
        means = np.broadcast_to(self.means, values.shape)
        if self.between is not None and self.cluster is not None:
            shape = (size, self.cluster.max() + 1)
            means = means + rng.multivariate_normal(np.zeros(q), self.between, shape, "ignore")[:, self.cluster]
        common = None if self.cluster is None else rng.standard_normal((q, size, self.cluster.max() + 1))
        for place, (rows, root) in enumerate(zip(self._members, self._roots, strict=True)):
            errors = rng.standard_normal((q, size, len(rows)))
            cut_off = np.zeros((q, len(rows)))
            if common is not None and self.cluster is not None:
                errors = np.sqrt(1 - self.within) * errors + np.sqrt(self.within) * common[..., self.cluster[rows]]
            for step, slot in enumerate(slots):
                predicted = means[:, rows, slot] + np.tensordot(root[step, :step], errors[:step], 1)
                if slot in self.two_values:
                    low, high = (each[rows] for each in self.two_values[slot])
                    possible = predicted.clip(low, high)
                    drawn = np.where(ndtr(-errors[step]) < (possible - low) / (high - low), high, low)
                    errors[step] = (drawn - predicted) / root[step, step]
                    cut_off[step] = (possible - predicted).mean(axis=0) / root[step, step]
                else:
                    if self.pools and (pool := self.pools[place][step]) is not None:
                        errors[step] = pool.take((ndtr(errors[step]) * len(pool)).astype(np.intp), mode="clip")
                    drawn = predicted + root[step, step] * errors[step]
                values[:, rows, slot] = drawn
            moved[np.ix_(rows, slots)] = (root @ cut_off).T
        return values, moved


def _standardised(errors: Array, fewest: int) -> Array | None:
    """Return the errors in order, with a mean of 0 and a variance of 1; or None if they cannot serve."""
    if len(errors) < fewest or errors.std() < 1e-6:
        return None
    return np.sort((errors - errors.mean()) / errors.std())
