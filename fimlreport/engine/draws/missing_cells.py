"""Draws of the missing cells, given the seen ones and the parameters."""

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.draws.truncated import BeyondLimits
from fimlreport.engine.gaussian.conditioning import Conditioning, MissingIndex
from fimlreport.engine.gaussian.patterns import uncompressed
from fimlreport.engine.linalg.batched import cholesky


def index_missing(y: Array) -> MissingIndex:
    """Index the NaN cells of y (B, n, q), with its rows in their order."""
    return uncompressed(y, np.empty((*y.shape[:2], 0))).missing_index


def incomplete_rows(missing: Mask) -> Index:
    """Return the rows of (n, q) that have a cell to draw. Of many tables (B, n, q), every row is taken to have one."""
    return np.flatnonzero(missing.any(axis=1)) if missing.ndim == 2 else np.arange(missing.shape[1])


def filled(y: Array, missing_index: MissingIndex, mean: Array, sigma: Array, rng: np.random.Generator | None) -> Array:
    """Return y (B or 1, n, q) with a draw for each NaN, given each participant's `mean` and `sigma` (B, q, q).

    For any z ~ N(mean, sigma), z + E[y - z | its seen cells] has the conditional distribution, so no pattern needs
    a Cholesky factor of its own. With no `rng`, z is the mean, and so each NaN gets its conditional mean.
    """
    shape = (len(sigma), *y.shape[-2:])
    cells = missing_index.cells
    free = np.zeros(shape) if rng is None else rng.standard_normal(shape) @ cholesky(sigma)[0].mT
    free += mean
    residual = np.subtract(y, free, order="C")
    residual.put(cells, 0)
    completed = np.broadcast_to(y, shape).copy()
    completed.put(cells, free.take(cells) + Conditioning(missing_index, sigma).complete(residual).take(cells))
    return completed


class Filler:
    """Draws the missing cells of a table y (n, q), or of `size` tables (size, n, q), for `size` sets of parameters."""

    def __init__(self, y: Array, size: int) -> None:
        self._y = y
        self._rows = incomplete_rows(np.isnan(y))
        self._own = y[..., self._rows, :]
        if len(self._rows):
            self._missing_index = index_missing(np.broadcast_to(self._own, (size, *self._own.shape[-2:])))

    def draw(self, mean: Array, sigma: Array, rng: np.random.Generator | None, given: Array | None = None) -> Array:
        """Return y completed (B, n, q), given each participant's `mean` (B, n, q) and the covariances (B, q, q).

        `given` (B, n, q) stands for y where each set has its own values in the same cells, and is overwritten.
        """
        if len(self._rows) == self._y.shape[-2] > 0:
            return filled(self._y if given is None else given, self._missing_index, mean, sigma, rng)
        completed = np.broadcast_to(self._y, (len(sigma), *self._y.shape[-2:])).copy() if given is None else given
        if len(self._rows):
            own = self._own if given is None else given[:, self._rows]
            completed[:, self._rows] = filled(own, self._missing_index, mean[:, self._rows], sigma, rng)
        return completed


class Values:
    """Draws the censored and then the missing values of y (n, q), for `size` sets of parameters at a time.

    `group` (n,) gives each participant's covariance. It is negative for one who may have any of the first `groups`.
    With nothing censored, y may be a table for each set, (size, n, q).
    """

    def __init__(self, y: Array, under: Array, group: Index, size: int, groups: int = 1) -> None:
        count = max(groups, group.max() + 1)
        self._group = group
        self._rows = [np.flatnonzero((group == place) | (group < 0)) for place in range(count)]
        self._fillers = [Filler(y[..., rows, :], size) for rows in self._rows]
        self._censored = [
            BeyondLimits(y[rows], under[rows], size) if under[rows].any() else None for rows in self._rows
        ]

    def draw(
        self,
        means: Array,
        covariance: Array,
        rng: np.random.Generator | None,
        start: Array | None = None,
        group: Index | None = None,
    ) -> Array:
        """Return y completed (B, n, q), given each participant's `means` (B, n, q) and `covariance` (B, groups, q, q).

        Censored cells move on from those of `start`, if there is an earlier draw. With no `rng`, they stay at their
        limits, and the missing cells get their conditional means. `group` (B, n) settles any group that was left open.
        """
        if len(self._rows) == 1:
            return self._draw(0, means, covariance[:, 0], rng, start)
        completed = np.empty_like(means)
        for place, rows in enumerate(self._rows):
            own_start = start.take(rows, axis=1) if start is not None and self._censored[place] else None
            drawn = self._draw(place, means.take(rows, axis=1), covariance[:, place], rng, own_start)
            if group is not None and self._group.min() < 0:
                drawn = np.where(group[:, rows, None] == place, drawn, completed[:, rows])
            completed[:, rows] = drawn
        return completed

    def _draw(
        self, group: int, means: Array, sigma: Array, rng: np.random.Generator | None, start: Array | None
    ) -> Array:
        censored = self._censored[group]
        given = censored.draw(means, sigma, rng, start) if censored and rng else None
        return self._fillers[group].draw(means, sigma, rng, given)
