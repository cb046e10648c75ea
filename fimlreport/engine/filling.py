"""Draws of the missing cells, given the seen ones and the parameters."""

import numpy as np

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.holes import Conditioning, Holes
from fimlreport.engine.linalg import cholesky
from fimlreport.engine.patterns import uncompressed
from fimlreport.engine.truncated_draws import BeyondLimits


def holes_of(y: Array) -> Holes:
    """Of y (B, n, q), NaN where missing, with its rows in their order."""
    return uncompressed(y, np.empty((*y.shape[:2], 0))).holes


def filled(y: Array, holes: Holes, mean: Array, sigma: Array, rng: np.random.Generator) -> Array:
    """(B, n, q): y (B or 1, n, q) with a draw for each NaN, given each participant's `mean` and (B, q, q).

    For any z ~ N(mean, sigma), z + E[y - z | its seen cells] has the conditional distribution, so no pattern needs
    a Cholesky factor of its own.
    """
    missing = np.isnan(y)
    free = rng.standard_normal((len(sigma), *y.shape[1:])) @ cholesky(sigma)[0].mT
    free += mean
    free += Conditioning(holes, sigma).complete(np.where(missing, 0, y - free))
    return np.where(missing, free, y)


class Filler:
    """Draws the missing cells of one table y (n, q), for `size` sets of parameters at a time."""

    def __init__(self, y: Array, size: int) -> None:
        self._y, self._rows = y, np.flatnonzero(np.isnan(y).any(axis=1))
        self._own = y[self._rows]
        if len(self._rows):
            self._holes = holes_of(np.broadcast_to(self._own, (size, *self._own.shape)))

    def draw(self, mean: Array, sigma: Array, rng: np.random.Generator, given: Array | None = None) -> Array:
        """(B, n, q): y completed, given each participant's `mean` (B, n, q) and the covariances (B, q, q).

        `given` (B, n, q) stands for y where each set has its own values in the same cells, and is overwritten.
        """
        completed = np.repeat(self._y[None], len(sigma), axis=0) if given is None else given
        if len(self._rows):
            own = self._own[None] if given is None else given[:, self._rows]
            completed[:, self._rows] = filled(own, self._holes, mean[:, self._rows], sigma, rng)
        return completed


class Values:
    """Draws the censored and then the missing values of y (n, slots), for `size` sets of parameters at a time."""

    def __init__(self, y: Array, under: Array, group: Index, size: int) -> None:
        self._rows = [group == place for place in range(group.max() + 1)]
        self._fillers = [Filler(y[rows], size) for rows in self._rows]
        self._censored = [
            BeyondLimits(y[rows], under[rows], size) if under[rows].any() else None for rows in self._rows
        ]

    def draw(self, means: Array, covariance: Array, rng: np.random.Generator) -> Array:
        """(B, n, slots), from each participant's `means` (B, n, slots) and the groups' (B, groups, slots, slots)."""
        if len(self._rows) == 1:
            return self._draw(0, means, covariance[:, 0], rng)
        completed = np.empty_like(means)
        for place, rows in enumerate(self._rows):
            completed[:, rows] = self._draw(place, means[:, rows], covariance[:, place], rng)
        return completed

    def _draw(self, group: int, means: Array, sigma: Array, rng: np.random.Generator) -> Array:
        censored = self._censored[group]
        return self._fillers[group].draw(means, sigma, rng, censored.draw(means, sigma, rng) if censored else None)
