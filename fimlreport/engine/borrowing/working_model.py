"""The regression that a feature has without borrowing, as linear operators on the samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, outer, quadratic
from fimlreport.engine.linalg.batched import generalised_inverse
from fimlreport.engine.linalg.collinearity import COLLINEAR


@dataclass(frozen=True)
class WorkingModel:
    """Generalised least squares for B features, with V = inv(diag(weights)) + ratio (same block), among some samples.

    Its methods take arrays (B, c, n), or (1, c, n) for one that all features share.
    """

    x: Array  # (n, p) orthonormal
    own: Array  # (B, m, n) each feature's further predictors, of a length of about one
    weights: Array  # (B, n) of about one; zero leaves a sample out
    block: Index | None = None  # (n,) counts from zero, with no gap
    ratio: Array | None = None  # (B,)

    @classmethod
    def plain(cls, x: Array, weights: Array, block: Index | None = None, ratio: Array | None = None) -> Self:
        """Return the model of features that have no predictors of their own."""
        return cls(x, np.zeros((len(weights), 0, len(x))), weights, block, ratio)

    def among(self, samples: Mask | Array) -> Self:
        """Keep the `samples`. One that is given as a fraction keeps that share of its weight."""
        return replace(self, weights=self.weights * samples)

    def take(self, members: Index) -> Self:
        if np.array_equal(members, np.arange(len(self.weights))):
            return self
        ratio = None if self.ratio is None else self.ratio[members]
        return replace(self, own=self.own[members], weights=self.weights[members], ratio=ratio)

    def _block_sums(self, values: Array) -> Array:
        """Give each sample the sum of its block's values."""
        assert self.block is not None
        order = np.argsort(self.block, kind="stable")
        starts = np.flatnonzero(np.diff(self.block[order], prepend=-1))
        return np.add.reduceat(values[..., order], starts, axis=-1)[..., self.block]

    @cached_property
    def _block_weights(self) -> tuple[Array, Array]:
        """The total weight W (B, 1, n) of each sample's block, and 1 / (1 + ratio W)."""
        assert self.ratio is not None
        totals = self._block_sums(self.weights[:, None]).clip(1e-300)
        return totals, 1 / (1 + self.ratio[:, None, None] * totals)

    def _less_block_means(self, values: Array, power: float) -> Array:
        if self.block is None:
            return values
        totals, kept = self._block_weights
        return np.asarray(values - (1 - kept**power) / totals * self._block_sums(self.weights[:, None] * values))

    def precision(self, values: Array) -> Array:
        """Return inv(V) v."""
        return self.weights[:, None] * self._less_block_means(values, 1)

    def whiten(self, values: Array) -> Array:
        """Return L v, where L'L = inv(V)."""
        return np.asarray(np.sqrt(self.weights[:, None]) * self._less_block_means(values, 0.5))

    def _cross(self, values: Array) -> Array:
        """Return X'v, (B, c, p + m)."""
        return np.concatenate([times(values, self.x), values @ self.own.mT], axis=2)

    @cached_property
    def _columns(self) -> Array:
        """Each feature's whole design, (B, p + m, n)."""
        return np.hstack([np.broadcast_to(self.x.T, (len(self.own), *self.x.T.shape)), self.own])

    def _fitted(self, coefficients: Array) -> Array:
        """Return X b, (B, c, n)."""
        return coefficients @ self._columns if self.own.shape[1] else times(coefficients, self.x.T)

    @cached_property
    def _solution(self) -> tuple[Array, Mask]:
        if self.block is None:  # one product then gives the shared columns' part
            p = self.x.shape[1]
            shared = (self.weights @ outer(self.x, self.x)).reshape(-1, p, p)
            own = self._cross(self.precision(self.own))
            return generalised_inverse(np.block([[shared, own[..., :p].mT], [own]]), COLLINEAR)
        columns = [*self.x.T[:, None, None], *self.own.swapaxes(0, 1)[:, :, None]]
        gram = np.concatenate([self._cross(self.precision(column)) for column in columns], axis=1)
        return generalised_inverse(gram, COLLINEAR)

    @cached_property
    def df(self) -> Array:
        return np.asarray(np.count_nonzero(self.weights, axis=1) - self._solution[1].sum(axis=1), float)

    def fitted(self, values: Array) -> Array:
        """Return the regression's fitted values for every sample, whether it is left out or not."""
        return self._fitted(self._cross(self.precision(values)) @ self._solution[0])

    def residuals(self, values: Array) -> Array:
        return values - self.fitted(values)

    def project(self, values: Array) -> Array:
        """Return P v, where P = inv(V) - inv(V) X inv(X' inv(V) X) X' inv(V)."""
        return self.precision(self.residuals(values))

    def block_effects(self, values: Array) -> Array | float:
        """Return the best prediction of each sample's random intercept."""
        return 0 if self.ratio is None else self.ratio[:, None, None] * self._block_sums(self.project(values))

    def variance(self, y: Array) -> Array:
        """Return the residual variance (B,) of y (B, n)."""
        whitened = self.whiten(self.residuals(y[:, None]))[:, 0]
        return np.asarray(np.vecdot(whitened, whitened) / np.maximum(self.df, 1))

    def estimator(self, contrasts: Array) -> Array:
        """Return the contrasts (c, p) as weights (B, c, n) on the values."""
        return self.precision(self._fitted(contrasts @ self._solution[0][:, : self.x.shape[1]]))

    def unscaled(self, contrasts: Array) -> Array:
        """Return the variances (B, c) of the contrasts (c, p), over s2."""
        p = self.x.shape[1]
        return quadratic(contrasts, self._solution[0][:, :p, :p])


def times(stack: Array, matrix: Array) -> Array:
    """Return `stack` (B, c, n) @ `matrix` (n, k) as one large product, which is far faster than B small ones."""
    return np.reshape(stack.reshape(-1, stack.shape[-1]) @ matrix, (*stack.shape[:-1], matrix.shape[1]))
