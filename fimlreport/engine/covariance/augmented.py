"""A structure for the first slots, with a border of further slots whose covariances are free."""

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.covariance.base import Structure
from fimlreport.engine.covariance.general import unstructured


class AugmentedCovariance(Structure):
    """The parameters are `inner`'s, then the border's entries.

    `inner` describes the first q slots given the next `given`. With C their covariance and O that of the given
    slots, the first block is inner + C inv(O) C'.
    """

    def __init__(self, inner: Structure, added: int, given: int) -> None:
        q = inner.pairs.slots
        self.inner = inner
        self._split = inner.parameters
        self._own = slice(q)
        self._given = slice(q, q + given)
        self.is_linear = inner.is_linear and not given
        sharing = np.concatenate([inner.sharing, inner.sharing.max() + 1 + np.arange(added)])
        count = inner.parameters + added * q + added * (added + 1) // 2
        super().__init__(np.ones((q + added,) * 2, bool), count, sharing)
        self._edge = self.pairs.i >= q
        self._units = self.pairs.unpack((np.flatnonzero(self._edge)[:, None] == np.arange(self.pairs.count)) * 1.0)

    def _border(self, theta: Array) -> tuple[Array, Array, Array]:
        """Return the matrix with zeros in its first block, inv(O), and the slopes C inv(O)."""
        sigma = np.tensordot(theta[:, self._split :], self._units, 1)
        inverse = np.asarray(np.linalg.pinv(sigma[:, self._given, self._given], hermitian=True), float)
        return sigma, inverse, sigma[:, self._own, self._given] @ inverse

    def matrix(self, theta: Array) -> Array:
        sigma, _, slopes = self._border(theta)
        own = self._own
        sigma[:, own, own] = self.inner.matrix(theta[:, : self._split]) + slopes @ sigma[:, self._given, own]
        return sigma

    def _moves(self, slopes: Array, share: float) -> Array:
        """Return dC - share C inv(O) dO, (B, border entries, q, given)."""
        units = self._units[..., self._given]
        return units[:, self._own] - share * slopes[:, None] @ units[:, self._given]

    def jacobian(self, theta: Array) -> Array:
        slopes = self._border(theta)[2]
        own = self._own
        split = self._split
        jacobian = np.zeros((*theta.shape, *self._units.shape[1:]))
        jacobian[:, :split, own, own] = self.inner.jacobian(theta[:, :split])
        jacobian[:, split:] = self._units
        half = self._moves(slopes, 0.5) @ slopes.mT[:, None]
        jacobian[:, split:, own, own] = half + half.mT
        return jacobian

    def curvature(self, theta: Array, gradient: Array) -> Array:
        _, inverse, slopes = self._border(theta)
        split = self._split
        gradient = gradient[:, self._own, self._own]
        moves = self._moves(slopes, 1)
        hessian = np.zeros((*theta.shape, self.parameters))
        hessian[:, :split, :split] = self.inner.curvature(theta[:, :split], gradient)
        hessian[:, split:, split:] = 2 * np.einsum(
            "bsik,btik->bst", gradient[:, None] @ moves @ inverse[:, None], moves
        )
        return hessian

    def start(self, sigma: Array) -> Array:
        """Put `inner`'s start in the first block, and keep the last slots' regression on all before them."""
        own = self._own
        given = self._given
        first = slice(self._given.stop)
        explained = sigma[:, own, given] @ np.linalg.solve(sigma[:, given, given], sigma[:, given, own])
        theta = self.inner.start(sigma[:, own, own] - explained)
        carry = np.linalg.solve(sigma[:, first, first], sigma[:, first])[:, own]
        moved = sigma + carry.mT @ (self.inner.matrix(theta) + explained - sigma[:, own, own]) @ carry
        return np.concatenate([theta, self.pairs.pack(moved)[:, self._edge]], axis=1)

    def units(self, variance: Array, df: Array) -> Array:
        units = super().units(variance, df)
        units[:, self._own] = self.inner.units(variance[:, self._own], df[:, self._own])
        return units


def augmented_covariance(inner: Structure, added: int, given: int) -> Structure:
    """Extend `inner` by `added` slots that covary freely, of which the first `given` are predictors."""
    if inner.is_entries and inner.pairs.full:
        return unstructured(inner.pairs.slots + added)
    return AugmentedCovariance(inner, added, given) if added else inner
