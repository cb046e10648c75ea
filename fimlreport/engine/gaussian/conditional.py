"""The distribution of each participant's missing values given their seen ones, in the caller's units."""

from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.gaussian.conditioning import Conditioning
from fimlreport.engine.gaussian.patterns import uncompressed
from fimlreport.engine.gaussian.row_groups import RowGroups


class Conditional:
    """Conditional moments of residuals (B, n, q), NaN where missing, under covariances `sigma` (B groups, q, q)."""

    def __init__(self, residuals: Array, sigma: Array, groups: RowGroups | None = None) -> None:
        self.groups = groups or RowGroups.one(residuals.shape[1])
        # A slot that the fit left out may have no variance. It is then unrelated to the others, in any units.
        sigma = sigma + np.eye(sigma.shape[-1]) * (diagonal(sigma) == 0)[:, None]
        variances = diagonal(sigma).reshape(len(residuals), self.groups.count, -1)
        self._scale: Array = np.sqrt(variances.mean(axis=1, keepdims=True))
        self._units: Array = (self._scale.mT * self._scale).repeat(self.groups.count, axis=0)
        self._data = uncompressed(residuals / self._scale, np.empty((*residuals.shape[:2], 0)), self.groups)
        self._given = Conditioning(self._data.missing_index, sigma / self._units)

    @cached_property
    def completed(self) -> Array:
        """Return the residuals (B, n, q), with the conditional mean in each missing cell."""
        return np.asarray(self._given.complete(self._data.y.copy()) * self._scale)

    def times_precision(self, values: Array) -> Array:
        """Multiply each participant's row of `values` (B, n, q) by the inverse of their covariance."""
        return self.groups.times(values, self._given.precision / self._units)

    @property
    def loglik(self) -> Array:
        """Return the log density (B,) of the seen residuals."""
        squares = (self.times_precision(self.completed) * self.completed).sum(axis=(1, 2))
        constant = (self._data.seen * np.log(2 * np.pi * self._scale**2)).sum(axis=(1, 2))
        return np.asarray(-(self._given.logdet + squares + constant) / 2)

    def covariance_with(self, slot: int) -> Array:
        """Return the conditional covariance (B, n, q) of `slot` with every slot, which is zero where either is seen."""
        rows = np.zeros(self._data.missing.shape)
        for stack, spread in zip(self._data.missing_index.stacks, self._given.spreads, strict=True):
            rows[stack.patterns, stack.slots] = (spread * (stack.slots == slot)[:, None]).sum(axis=0)
        return np.asarray(rows[self._data.owner] * self._scale * self._scale[..., slot, None])

    def skew(self, slot: int, weights: Array, group: int) -> Array:
        """Return what third cumulants add, (t, q, q), to the slopes of `weights` (t, n) times a slot's means.

        The slopes are by the covariance of one `group`, outside which the weights are zero.
        """
        return np.zeros((len(weights), *self._units.shape[1:]))
