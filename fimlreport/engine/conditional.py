"""The distribution of each participant's missing values given their seen ones, in the caller's units."""

from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.holes import Conditioning
from fimlreport.engine.patterns import uncompressed


class Conditional:
    """For residuals (B, n, q), NaN where missing, under the covariances `sigma` (B, q, q)."""

    def __init__(self, residuals: Array, sigma: Array) -> None:
        # A slot that the fit left out may have no variance. It is then unrelated to the others, in any units.
        sigma = sigma + np.eye(sigma.shape[-1]) * (diagonal(sigma) == 0)[:, None]
        self._scale: Array = np.sqrt(diagonal(sigma))[:, None]
        self._data = uncompressed(residuals / self._scale, np.empty((*residuals.shape[:2], 0)))
        self._given = Conditioning(self._data.holes, sigma / (self._scale.mT * self._scale))

    @cached_property
    def completed(self) -> Array:
        """(B, n, q): the residuals, with the conditional mean in each missing cell."""
        return np.asarray(self._given.complete(self._data.y.copy()) * self._scale)

    @property
    def precision(self) -> Array:
        """(B, q, q)."""
        return self._given.precision / (self._scale.mT * self._scale)

    @property
    def loglik(self) -> Array:
        """(B,): the log density of the seen residuals."""
        squares = ((self.completed @ self.precision) * self.completed).sum(axis=(1, 2))
        constant = (self._data.seen * np.log(2 * np.pi * self._scale**2)).sum(axis=(1, 2))
        return np.asarray(-(self._given.logdet + squares + constant) / 2)

    def covariance_with(self, slot: int) -> Array:
        """(B, n, q): the conditional covariance of `slot` with every slot; zero where either is seen."""
        rows = np.zeros(self._data.missing.shape)
        for stack, spread in zip(self._data.holes.stacks, self._given.spreads, strict=True):
            rows[stack.patterns, stack.slots] = (spread * (stack.slots == slot)[:, None]).sum(axis=0)
        return np.asarray(rows[self._data.owner] * self._scale * self._scale[..., slot, None])

    def skew(self, slot: int, weights: Array) -> Array:
        """(t, q, q): what third cumulants add to the slopes, by sigma, of `weights` (t, n) times a slot's means."""
        return np.zeros((len(weights), *self.precision.shape[1:]))
