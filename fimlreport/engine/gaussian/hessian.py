"""Minus the Hessian in the covariance's parameters, and its square root.

Groups are tied together only through the coefficients, so the matrix is a block for each group less a product of low
rank. Kept in that form, g groups cost g times what one does, and not g cubed.
"""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, block_diagonal
from fimlreport.engine.linalg.batched import cholesky, solve_lower


@dataclass(frozen=True)
class Root:
    """A matrix R with R R' = H. It is L (I - V V')^(1/2), for the blocks' Cholesky factors L, and V = inv(L) U."""

    factors: Array  # (B, g, k, k) L
    basis: Array  # (B, g k, r) V's left singular vectors
    stretch: Array  # (B, r) (1 - s^2)^(-1/2) - 1, for its singular values s

    @classmethod
    def identity(cls, size: int, order: int) -> "Root":
        return cls(np.ones((size, order, 1, 1)), np.zeros((size, order, 0)), np.zeros((size, 0)))

    def solve(self, right: Array, transposed: bool = False) -> Array:
        """Solve R z = right, or R' z = right, for `right` (B, g k, m)."""
        if transposed:
            return _solve_blocks(self.factors, self._stretched(right), transposed=True)
        return self._stretched(_solve_blocks(self.factors, right))

    def _stretched(self, values: Array) -> Array:
        if not self.stretch.size:
            return values
        return np.asarray(values + self.basis @ (self.stretch[..., None] * (self.basis.mT @ values)))

    def take(self, members: Index) -> "Root":
        return Root(self.factors[members], self.basis[members], self.stretch[members])

    def put(self, members: Index, other: "Root") -> None:
        """Overwrite these members with those of `other`."""
        self.factors[members] = other.factors
        self.basis[members] = other.basis
        self.stretch[members] = other.stretch


def _solve_blocks(factors: Array, right: Array, transposed: bool = False) -> Array:
    size, count, order, _ = factors.shape
    by_block = right.reshape(size * count, order, right.shape[2])
    return solve_lower(factors.reshape(size * count, order, order), by_block, transposed).reshape(right.shape)


@dataclass(frozen=True)
class Hessian:
    """The matrix H, kept as blocks along a diagonal, less U U'."""

    blocks: Array  # (B, g, k, k)
    coupling: Array  # (B, g k, r) U

    @classmethod
    def of(cls, matrix: Array) -> "Hessian":
        """Hold the whole of H, (B, T, T), as one block."""
        return cls(matrix[:, None], np.zeros((*matrix.shape[:2], 0)))

    @property
    def matrix(self) -> Array:
        """Return the whole of H, (B, T, T)."""
        size, count, order, _ = self.blocks.shape
        whole = block_diagonal(self.blocks.reshape(size * count, order, order), count)
        return whole - self.coupling @ self.coupling.mT if self.coupling.size else whole

    def between(self, jacobian: Array) -> Array:
        """Return J H J', (B, T, T), for a `jacobian` J (B, T, g k)."""
        by_block = jacobian.reshape(*jacobian.shape[:2], *self.blocks.shape[1:3]).swapaxes(1, 2)
        coupled = jacobian @ self.coupling
        return np.asarray((by_block @ self.blocks @ by_block.mT).sum(axis=1) - coupled @ coupled.mT)

    def root(self) -> tuple[Root, Mask]:
        """Return the square root, and which members are positive definite. The others' roots mean nothing."""
        size, count, order, _ = self.blocks.shape
        factors, by_block = cholesky(self.blocks.reshape(size * count, order, order))
        factors = factors.reshape(self.blocks.shape)
        positive = np.asarray(by_block.reshape(size, count).all(axis=1))
        if not self.coupling.size:
            return Root(factors, self.coupling, np.zeros((size, 0))), positive
        basis, values, _ = np.linalg.svd(np.nan_to_num(_solve_blocks(factors, self.coupling)), full_matrices=False)
        positive &= values[:, 0] < 1
        return Root(factors, basis, np.where(positive[:, None], 1 - values**2, 1) ** -0.5 - 1), positive
