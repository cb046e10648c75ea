"""The variance components of one group: the random effects' covariance, and each outcome's error variance."""

from collections.abc import Callable
from functools import cache

import numpy as np

from fimlreport.engine.arrays import Array


class VarianceComponents:
    """The covariance S = sum_k theta_k E_k of a participant's d random effects and the errors of their d own rows.

    The T parameters are the entries of the random effects' covariance, then the K error variances. They are searched
    for through the symmetric root of S, which has the same form. Any root is allowed, and a singular covariance is then
    an ordinary maximum, which Newton's method reaches as fast as any other.
    """

    def __init__(self, outcomes: int, effects: int) -> None:
        self.outcomes = outcomes
        self.effects = effects
        self.size = d = outcomes * effects
        rows, columns = np.tril_indices(d)
        self.errors = np.arange(len(rows), len(rows) + outcomes)  # the places of the error variances in theta
        self.basis = np.zeros((len(rows) + outcomes, 2 * d, 2 * d))  # the E_k
        self.basis[np.arange(len(rows)), rows, columns] = 1
        self.basis[np.arange(len(rows)), columns, rows] = 1
        self.basis[np.repeat(self.errors, effects), np.arange(d, 2 * d), np.arange(d, 2 * d)] = 1
        self.flat = self.basis.reshape(len(self.basis), -1)
        self._entries = self.flat.sum(axis=1)

    def matrix(self, theta: Array) -> Array:
        """Return the matrices (..., 2 d, 2 d) that have the parameters (..., T)."""
        return np.reshape(theta @ self.flat, (*theta.shape[:-1], 2 * self.size, 2 * self.size))

    def parameters(self, matrices: Array) -> Array:
        """Return the parameters (..., T) of the matrices (..., 2 d, 2 d)."""
        return np.asarray(matrices.reshape(*matrices.shape[:-2], -1) @ self.flat.T / self._entries)

    def with_eigenvalues(self, theta: Array, change: Callable[[Array], Array]) -> Array:
        """Return the parameters of the matrices whose eigenvalues are those of `theta`'s after `change`."""
        values, vectors = np.linalg.eigh(self.matrix(theta))
        return self.parameters((vectors * change(values)[..., None, :]) @ vectors.mT)

    def square(self, root: Array) -> Array:
        """Return theta, from the parameters of the root."""
        matrix = self.matrix(root)
        return self.parameters(matrix @ matrix)

    def jacobian(self, root: Array) -> Array:
        """Return the derivatives (..., T, T) of theta, in columns, by the root's parameters, in rows."""
        return np.asarray(self._products(root) / self._entries)

    def curvature(self, gradient: Array) -> Array:
        """Return the second derivatives (..., T, T) of gradient' theta by the root's parameters."""
        return self._products(gradient / self._entries)

    def _products(self, theta: Array) -> Array:
        """Return 2 tr(E_k A E_l), (..., T, T), for the matrices A that have these parameters."""
        products = self.basis @ self.matrix(theta)[..., None, :, :]
        return np.asarray(2 * products.reshape(*theta.shape, -1) @ self.flat.T)

    def traces(self, left: Array, right: Array) -> Array:
        """Return tr(E_k L E_l R) summed over participants, (..., T, T), for symmetric L and R (..., 2 d, 2 d, m)."""
        *batch, order, _, m = left.shape
        moments = left.reshape(*batch, -1, m) @ right.reshape(*batch, -1, m).mT
        paired = moments.reshape(*batch, order, order, order, order).swapaxes(-2, -3)
        return np.asarray(self.flat @ paired.reshape(moments.shape) @ self.flat.T)


components_of = cache(VarianceComponents)
