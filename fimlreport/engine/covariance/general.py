"""Structures that need no order among the slots."""

import numpy as np

from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.covariance.base import Structure


class FreeEntries(Structure):
    """Every entry within `support` is a parameter."""

    is_entries = is_linear = True

    def __init__(self, support: Mask) -> None:
        super().__init__(support, (int(support.sum()) + len(support)) // 2, np.arange(len(support)))

    def matrix(self, theta: Array) -> Array:
        return self.pairs.unpack(theta)

    def jacobian(self, theta: Array) -> Array:
        return np.tile(self.pairs.unpack(np.eye(self.parameters)), (len(theta), 1, 1, 1))

    def start(self, sigma: Array) -> Array:
        return self.pairs.pack(sigma)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        return np.zeros((*theta.shape, self.parameters))


def unstructured(slots: int) -> FreeEntries:
    return FreeEntries(np.ones((slots, slots), bool))


def diagonal_only(slots: int) -> FreeEntries:
    return FreeEntries(np.eye(slots, dtype=bool))


class Known(Structure):
    """A given matrix, with no parameters."""

    is_linear = True

    def __init__(self, covariance: Array) -> None:
        super().__init__(np.ones(covariance.shape, bool), 0, np.arange(len(covariance)))
        self.deviations = np.sqrt(diagonal(covariance))
        self.correlation = covariance / np.outer(self.deviations, self.deviations)

    def matrix(self, theta: Array) -> Array:
        return np.tile(self.correlation, (len(theta), 1, 1))

    def jacobian(self, theta: Array) -> Array:
        return np.zeros((len(theta), 0, *self.correlation.shape))

    def start(self, sigma: Array) -> Array:
        return np.zeros((len(sigma), 0))

    def curvature(self, theta: Array, gradient: Array) -> Array:
        return np.zeros((len(theta), 0, 0))

    def units(self, variance: Array, df: Array) -> Array:
        return np.tile(self.deviations, (len(variance), 1))


class FactorAnalytic(Structure):
    """L L' + diag(u^2), for loadings L (q, factors). The parameters are L, row by row, then u.

    Rotations of L change nothing, and are left free: the optimiser allows flat directions.
    """

    def __init__(self, slots: int, factors: int) -> None:
        super().__init__(np.ones((slots, slots), bool), slots * (factors + 1), np.arange(slots))
        self.slots = slots
        self.factors = factors

    def _split(self, theta: Array) -> tuple[Array, Array]:
        return theta[:, : -self.slots].reshape(len(theta), self.slots, self.factors), theta[:, -self.slots :]

    def matrix(self, theta: Array) -> Array:
        loadings, unique = self._split(theta)
        return np.asarray(loadings @ loadings.mT + unique[:, None] ** 2 * np.eye(self.slots))

    def jacobian(self, theta: Array) -> Array:
        loadings, unique = self._split(theta)
        eye = np.eye(self.slots)
        by_loading = np.einsum("ai,bjf->bafij", eye, loadings).reshape(len(theta), -1, self.slots, self.slots)
        by_unique = 2 * unique[:, :, None, None] * eye[:, :, None] * eye
        return np.concatenate([by_loading + by_loading.mT, by_unique], axis=1)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        hessian = np.zeros((*theta.shape, self.parameters))
        count = self.slots * self.factors
        hessian[:, :count, :count] = 2 * np.kron(gradient, np.eye(self.factors))
        hessian[:, count:, count:] = 2 * gradient * np.eye(self.slots)
        return hessian

    def start(self, sigma: Array) -> Array:
        """Alternate Lawley's eigenvector solution for the loadings with the variances that it leaves."""
        unique = np.sqrt(diagonal(sigma) / 2)
        for _ in range(30):
            values, vectors = np.linalg.eigh(sigma / (unique[:, :, None] * unique[:, None]))
            strength = np.sqrt(np.maximum(values[:, None, -self.factors :] - 1, 0.01))
            loadings = unique[:, :, None] * vectors[:, :, -self.factors :] * strength
            unique = np.sqrt(np.maximum(diagonal(sigma) - (loadings**2).sum(axis=2), 0.005 * diagonal(sigma)))
        return np.concatenate([loadings.reshape(len(sigma), -1), unique], axis=1)


class Squared(Structure):
    """R R, for any symmetric R, whose distinct entries are the parameters. A singular matrix is then no boundary."""

    def __init__(self, slots: int) -> None:
        super().__init__(np.ones((slots, slots), bool), slots * (slots + 1) // 2, np.arange(slots))
        self._basis = self.pairs.unpack(np.eye(self.parameters))

    def matrix(self, theta: Array) -> Array:
        root = self.pairs.unpack(theta)
        return np.asarray(root @ root)

    def jacobian(self, theta: Array) -> Array:
        half = self._basis @ self.pairs.unpack(theta)[:, None]
        return np.asarray(half + half.mT)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        return np.asarray(2 * self.pairs.traces(self._basis @ gradient[:, None]))

    def start(self, sigma: Array) -> Array:
        values, vectors = np.linalg.eigh(sigma)
        return self.pairs.pack((vectors * np.sqrt(values)[:, None]) @ vectors.mT)
