"""Least squares for many responses that share one design matrix and differ in the rows that they have.

`problem.standardise` gives the same numbers, but first sorts the rows by pattern, which only a joint fit needs.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Mask, outer, quadratic
from fimlreport.engine.linalg.batched import generalised_inverse, orthonormalise
from fimlreport.engine.linalg.collinearity import COLLINEAR, EXACT, identified


@dataclass(frozen=True)
class Regressors:
    """A design matrix in an orthonormal basis, with the contrasts that are asked of it in the same basis."""

    x: Array  # (n, p); a column that depends on earlier ones is zeros
    contrasts: Array  # (c, p)

    @classmethod
    def of(cls, x: Array, contrasts: Array) -> Self:
        basis, triangle = orthonormalise(x)
        return cls(basis, np.asarray(np.linalg.solve(triangle.T, contrasts.T).T, float))

    def gram(self, weights: Array) -> Array:
        """(B, n) -> (B, p, p): X' diag(weights) X."""
        return np.reshape(weights @ outer(self.x, self.x), (len(weights), self.x.shape[1], self.x.shape[1]))


class Rank:
    """What the rows in `seen` (B, n) can show, whatever their values."""

    def __init__(self, regressors: Regressors, seen: Mask) -> None:
        self.regressors = regressors
        self.count = np.count_nonzero(seen, axis=1)
        self.gram = regressors.gram(seen.astype(float))
        self.inverse, kept = generalised_inverse(self.gram, COLLINEAR)
        self.df: Array = self.count - kept.sum(axis=1, dtype=float)

    @cached_property
    def unscaled(self) -> Array:
        """(B, c): c' inv(X'X) c, and NaN for a contrast that these rows do not identify."""
        contrasts = self.regressors.contrasts
        return np.where(identified(contrasts, self.gram, self.inverse), quadratic(contrasts, self.inverse), np.nan)


class Regressions(Rank):
    """Of y (B, n), NaN where missing, on regressors that span a constant."""

    def __init__(self, regressors: Regressors, y: Array) -> None:
        super().__init__(regressors, ~np.isnan(y))
        # Measured from the largest value, a constant response is exact zeros, and fmin turns each NaN into a zero.
        top = np.nan_to_num(np.fmax.reduce(y, axis=1))
        below = y - top[:, None]
        np.fmin(below, 0, out=below)
        cross = below @ regressors.x
        total = np.einsum("bn,bn->b", below, below)
        fitted = (self.inverse @ cross[..., None])[..., 0]
        squares = total - (fitted * cross).sum(axis=1)
        self.coefficients: Array = fitted + top[:, None] * regressors.x.sum(axis=0)
        self.squares: Array = np.where(squares > EXACT * total, squares, 0)
        self.constant: Mask = (total == 0) & (self.count > 1)
        self.variance: Array = self.squares / np.maximum(self.df, 1)  # zero where the fit is exact

    @property
    def estimates(self) -> Array:
        """(B, c), NaN where not identified, and for a constant response."""
        values = self.coefficients @ self.regressors.contrasts.T
        return np.where(np.isnan(self.unscaled) | self.constant[:, None], np.nan, values)
