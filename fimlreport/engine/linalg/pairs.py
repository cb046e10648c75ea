"""Symmetric matrices stored as their distinct entries, which are the parameters of an unstructured covariance."""

from functools import lru_cache

import numpy as np

from fimlreport.engine.arrays import Array, Mask, chunks


class Pairs:
    """The pairs (i >= j) of slots that may covary. `support` (q, q) is all true, or true in diagonal blocks.

    D_k below is the derivative of the matrix by its k-th distinct entry.
    """

    def __init__(self, support: Mask) -> None:
        self.support = support
        self.slots = len(support)
        self.full = bool(support.all())
        order = np.arange(self.slots)
        self.i, self.j = np.nonzero(support & (order[:, None] >= order))
        self.count = len(self.i)
        self.half = np.where(self.i == self.j, 0.5, 1.0)
        self._flat = self.i * self.slots + self.j
        self._at = np.zeros(support.shape, np.intp)
        self._at[self.i, self.j] = self._at[self.j, self.i] = np.arange(self.count)

    def pack(self, matrices: Array) -> Array:
        """Return the distinct entries (..., K) of symmetric matrices (..., q, q)."""
        return matrices.reshape(*matrices.shape[:-2], self.slots**2).take(self._flat, axis=-1)

    def unpack(self, packed: Array) -> Array:
        """Return the symmetric matrices (..., q, q) that have these distinct entries (..., K)."""
        matrices = packed.take(self._at, axis=-1)
        return matrices if self.full else matrices * self.support

    def traces(self, matrices: Array) -> Array:
        """Return tr(M D_k) for each k, (..., K), for matrices M (..., q, q)."""
        return self.pack(matrices + matrices.mT) * self.half

    def bilinear(self, left: Array, right: Array) -> Array:
        """Return u' D_k v for each k, (..., K), for vectors u and v (..., q)."""
        return np.asarray((left[..., self.i] * right[..., self.j] + left[..., self.j] * right[..., self.i]) * self.half)

    def double_traces(self, products: Array) -> Array:
        """Return sum_i tr(M_i D_k N_i D_l) from sum_i pack(M_i) pack(N_i)', both (B, K, K), for symmetric M and N.

        `products` is overwritten: with 100 slots, each such array takes 200 MB.
        """
        flat = (products + products.mT).reshape(len(products), -1)
        for rows in chunks(self.count, 4 * self.count):
            first = self._at[self.i[rows]] * self.count
            second = self._at[self.j[rows]]
            block = flat.take(first.take(self.i, axis=1) + second.take(self.j, axis=1), axis=1)
            block += flat.take(first.take(self.j, axis=1) + second.take(self.i, axis=1), axis=1)
            if not self.full:
                block *= self.support[self.i[rows]][:, self.i]
            products[:, rows] = block * (self.half[rows, None] * self.half)
        return products


@lru_cache(maxsize=8)
def all_pairs(slots: int) -> Pairs:
    """Return the pairs of a symmetric matrix of this order, none of whose entries is fixed at zero."""
    return Pairs(np.ones((slots, slots), bool))
