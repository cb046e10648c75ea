"""Structures for ordered visits, in SAS PROC MIXED's parameters, on which Kenward and Roger's adjustment depends."""

from abc import abstractmethod

import numpy as np

from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.covariance.base import Structure


class Scaled(Structure):
    """The covariance sqrt(v_i v_j) R_ij(rho). The parameters are one variance, or one for each visit, then rho."""

    def __init__(self, visits: int, heterogeneous: bool, correlations: int) -> None:
        self.variances = visits if heterogeneous else 1
        sharing = np.arange(visits) % self.variances
        super().__init__(np.ones((visits, visits), bool), self.variances + correlations, sharing)
        self.lags = np.abs(np.arange(visits)[:, None] - np.arange(visits))
        self._members = np.asarray(np.arange(self.variances)[:, None] == sharing, float)

    @abstractmethod
    def correlation(self, rho: Array) -> Array:
        """Return the correlation matrices (B, q, q) at `rho` (B, m)."""

    @abstractmethod
    def slopes(self, rho: Array) -> Array:
        """Return the correlation's derivatives (B or 1, m, q, q) at `rho` (B, m)."""

    @abstractmethod
    def guess(self, correlation: Array) -> Array:
        """Return a rho (B, m) whose matrix is near this `correlation` (B, q, q)."""

    def correlation_curvature(self, rho: Array, weights: Array) -> Array:
        """Return the correlation's `curvature`, (B, m, m), which is zero where that is linear in rho."""
        return np.zeros((*rho.shape, rho.shape[1]))

    def _products(self, theta: Array) -> Array:
        deviations = np.sqrt(np.maximum(theta[:, self.sharing], 0))
        return np.asarray(deviations[:, :, None] * deviations[:, None])

    def matrix(self, theta: Array) -> Array:
        return self._products(theta) * self.correlation(theta[:, self.variances :])

    def jacobian(self, theta: Array) -> Array:
        involved = (self._members[:, :, None] + self._members[:, None]) / 2
        by_variance = self.matrix(theta)[:, None] * involved / theta[:, : self.variances, None, None]
        by_rho = self._products(theta)[:, None] * self.slopes(theta[:, self.variances :])
        return np.concatenate([by_variance, by_rho], axis=1)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        rho = theta[:, self.variances :]
        weights = gradient * self._products(theta)
        shares = self._members / theta[:, : self.variances, None]
        whole = weights * self.correlation(rho)
        variances = shares @ (whole - whole.sum(axis=2)[:, None] * np.eye(len(self.lags))) @ shares.mT / 2
        mixed = (self.slopes(rho) * weights[:, None]).sum(axis=3) @ shares.mT
        return np.block([[variances, mixed.mT], [mixed, self.correlation_curvature(rho, weights)]])

    def start(self, sigma: Array) -> Array:
        variances = diagonal(sigma)
        rho = self.guess(sigma / np.sqrt(variances[:, :, None] * variances[:, None]))
        return np.concatenate([variances @ self._members.T / self._members.sum(axis=1), rho], axis=1)


def _neighbours(correlation: Array) -> Array:
    return correlation.diagonal(1, axis1=1, axis2=2)


class CompoundSymmetry(Scaled):
    """One correlation between any two visits."""

    def __init__(self, visits: int, heterogeneous: bool = False) -> None:
        super().__init__(visits, heterogeneous, 1)
        self.is_linear = not heterogeneous

    def correlation(self, rho: Array) -> Array:
        return np.where(self.lags > 0, rho[:, :, None], 1)

    def slopes(self, rho: Array) -> Array:
        return np.asarray(self.lags > 0, float)[None, None]

    def guess(self, correlation: Array) -> Array:
        return np.asarray(correlation[:, self.lags > 0].mean(axis=1, keepdims=True))


class Autoregressive(Scaled):
    """The correlation is rho to the power of the number of planned visits between."""

    def __init__(self, visits: int, heterogeneous: bool = False) -> None:
        super().__init__(visits, heterogeneous, 1)

    def correlation(self, rho: Array) -> Array:
        return np.asarray(np.clip(rho, -1, 1)[:, :, None] ** self.lags)

    def slopes(self, rho: Array) -> Array:
        return np.asarray(self.lags * rho[:, :, None, None] ** np.maximum(self.lags - 1, 0))

    def correlation_curvature(self, rho: Array, weights: Array) -> Array:
        second = self.lags * (self.lags - 1) * rho[:, :, None] ** np.maximum(self.lags - 2, 0)
        return np.asarray((second * weights).sum(axis=(1, 2), keepdims=True))

    def guess(self, correlation: Array) -> Array:
        mean = _neighbours(correlation).mean(axis=1, keepdims=True)
        return np.where(np.abs(mean) < 0.05, 0.05, mean)  # zero is stationary if no neighbours are seen together


class Toeplitz(Scaled):
    """A correlation for each lag."""

    def __init__(self, visits: int, heterogeneous: bool = False) -> None:
        super().__init__(visits, heterogeneous, visits - 1)
        self.is_linear = not heterogeneous
        self._bands = np.asarray(self.lags == np.arange(1, visits)[:, None, None], float)

    def correlation(self, rho: Array) -> Array:
        return np.concatenate([np.ones((len(rho), 1)), rho], axis=1)[:, self.lags]

    def slopes(self, rho: Array) -> Array:
        return self._bands[None]

    def guess(self, correlation: Array) -> Array:
        # Dividing by the visits, not by the band's length, keeps the matrix positive definite.
        return np.asarray(np.einsum("bij,lij->bl", correlation, self._bands) / (2 * len(self.lags)))


class AnteDependence(Scaled):
    """A correlation for each pair of neighbouring visits; between others, the product of those on the way."""

    def __init__(self, visits: int, heterogeneous: bool = False) -> None:
        super().__init__(visits, heterogeneous, visits - 1)

    def _onward(self, rho: Array) -> Array:
        """Return the correlation's upper triangle (B, q, q), with zeros under it."""
        links = np.where(np.arange(len(self.lags))[:, None] <= np.arange(rho.shape[1]), rho[:, None], 1)
        return np.triu(np.concatenate([np.ones((*links.shape[:2], 1)), np.cumprod(links, axis=2)], axis=2))

    def correlation(self, rho: Array) -> Array:
        onward = self._onward(rho)
        return np.asarray(onward + onward.mT - np.eye(len(self.lags)))

    def slopes(self, rho: Array) -> Array:
        """Differentiate by link k, which leaves a path from i to j its two ends: i to k, and k + 1 to j."""
        onward = self._onward(rho)
        half = onward.mT[:, :-1, :, None] * onward[:, 1:, None]
        return np.asarray(half + half.mT)

    def correlation_curvature(self, rho: Array, weights: Array) -> Array:
        """Differentiate by links k < l, which leaves a path its two ends and its middle, k + 1 to l."""
        onward = self._onward(rho)
        half = 2 * (onward.mT[:, :-1] @ weights @ onward[:, 1:].mT) * onward[:, 1:, :-1]
        return np.asarray(half + half.mT)

    def guess(self, correlation: Array) -> Array:
        neighbours = _neighbours(correlation)
        return np.where(np.abs(neighbours) < 0.05, 0.5, neighbours)  # a zero link would cut off all that it joins


class SpatialExponential(Scaled):
    """The correlation is exp(-distance / range), with distances in units of the usual gap between visits."""

    def __init__(self, times: Array) -> None:
        super().__init__(len(times), False, 1)
        self.distances = np.abs(times[:, None] - times) / np.median(np.abs(np.diff(times)))

    def correlation(self, rho: Array) -> Array:
        # A range that is not positive gives a singular matrix, which the line search steps back from.
        return np.asarray(np.exp(-self.distances / np.where(rho > 0, rho, np.inf)[:, :, None]))

    def slopes(self, rho: Array) -> Array:
        return np.asarray(self.correlation(rho) * self.distances / rho[:, :, None] ** 2)[:, None]

    def correlation_curvature(self, rho: Array, weights: Array) -> Array:
        second = self.slopes(rho)[:, 0] * (self.distances / rho[:, :, None] - 2) / rho[:, :, None]
        return np.asarray((second * weights).sum(axis=(1, 2), keepdims=True))

    def guess(self, correlation: Array) -> Array:
        return np.asarray(-1 / np.log(np.clip(_neighbours(correlation).mean(axis=1, keepdims=True), 0.1, 0.99)))


class RandomSlopes(Structure):
    """Z L L' Z' + s^2 I, for Z = [1, time]. The parameters are L (2, 2), row by row, then s.

    A triangular L has one parameter fewer, but stalls the optimiser when the intercepts barely vary.
    """

    is_linear = True

    def __init__(self, times: Array) -> None:
        visits = len(times)
        super().__init__(np.ones((visits, visits), bool), 5, np.zeros(visits, np.intp))
        self.design = np.column_stack([np.ones(visits), (times - times.mean()) / times.std()])
        self._eye = np.eye(visits)

    def _loadings(self, theta: Array) -> Array:
        return self.design @ theta[:, :4].reshape(-1, 2, 2)

    def matrix(self, theta: Array) -> Array:
        loadings = self._loadings(theta)
        return np.asarray(loadings @ loadings.mT + theta[:, 4, None, None] ** 2 * self._eye)

    def jacobian(self, theta: Array) -> Array:
        half = np.einsum("ir,bjc->brcij", self.design, self._loadings(theta)).reshape(-1, 4, *self._eye.shape)
        return np.concatenate([half + half.mT, 2 * theta[:, 4, None, None, None] * self._eye], axis=1)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        hessian = np.zeros((len(theta), 5, 5))
        hessian[:, :4, :4] = 2 * np.kron(self.design.T @ gradient @ self.design, np.eye(2))
        hessian[:, 4, 4] = 2 * diagonal(gradient).sum(axis=1)
        return hessian

    def start(self, sigma: Array) -> Array:
        projection = np.linalg.pinv(self.design)
        effects = projection @ sigma @ projection.T
        left = diagonal(sigma - self.design @ effects @ self.design.T).mean(axis=1, keepdims=True)
        root = np.linalg.cholesky(0.8 * effects + 1e-3 * np.eye(2))
        return np.concatenate([root.reshape(-1, 4), np.sqrt(np.maximum(1.5 * left, 0.02))], axis=1)
