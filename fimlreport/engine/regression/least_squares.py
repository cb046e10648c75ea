"""Least squares: one solver, and the forms in which its callers need it.

`LeastSquares` solves the normal equations by the sweep operator, for a batch and with weights. `Regressors` puts a
design in an orthonormal basis, where a contrast is a weighted sum of the values. `Regressions` uses both, for many
responses that share a design and differ in the rows that they have.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Mask, quadratic, weighted_grams
from fimlreport.engine.linalg.batched import generalised_inverse, orthonormalise, scaled_inverse
from fimlreport.engine.linalg.collinearity import COLLINEAR, ESTIMABLE, EXACT


class LeastSquares:
    """The solution b = inv(X'WX) X'Wy for a design x (..., n, p), with the `weights` (..., n) on W's diagonal.

    A column that depends on earlier ones is not `kept`, and its coefficient is zero. It does so if they leave it a sum
    of squares under `floor`. The default suits a first column of ones and others of order one: see `standardiser`.
    """

    def __init__(self, x: Array, weights: Array | None = None, floor: float | None = None) -> None:
        self.x = x
        self.weights = weights
        if weights is not None and weights.ndim == x.ndim:  # one product serves all weightings of a shared design
            self.gram: Array = weighted_grams(x, weights.T)
        else:
            self.gram = self._weighted @ x
        least = COLLINEAR * self.gram[..., 0, 0] if floor is None else floor
        self.inverse, self.kept = generalised_inverse(self.gram, least)

    @cached_property
    def _weighted(self) -> Array:
        return self.x.mT if self.weights is None else self.x.mT * self.weights[..., None, :]

    @cached_property
    def projection(self) -> Array:
        """Return inv(X'WX) X'W, (..., p, n), whose rows are the coefficients' weights on the values."""
        return self.inverse @ self._weighted

    def solve(self, y: Array) -> Array:
        """Return the coefficients (..., p, k) of the responses y (..., n, k)."""
        return self.inverse @ (self._weighted @ y)

    def identifies(self, contrasts: Array) -> Mask:
        """Say which of the contrasts (c, p) lie in the span of the design's rows, (..., c)."""
        left = np.abs(contrasts - contrasts @ self.inverse @ self.gram).max(axis=-1)
        return np.asarray(left < ESTIMABLE * np.abs(contrasts).max(axis=-1))


@dataclass(frozen=True)
class Regressors:
    """A design matrix X = QR in its orthonormal basis, with the contrasts C that are asked of it in the same basis."""

    x: Array  # (n, p) Q; a column that depends on earlier ones is zeros
    contrasts: Array  # (c, p) C inv(R)

    @classmethod
    def of(cls, x: Array, contrasts: Array) -> Self:
        return cls.from_factors(*orthonormalise(x), contrasts)

    @classmethod
    def from_factors(cls, basis: Array, triangle: Array, contrasts: Array) -> Self:
        return cls(basis, np.asarray(np.linalg.solve(triangle.T, contrasts.T).T, float))

    @property
    def weights(self) -> Array:
        """Return each contrast's estimate as weights on the n values, (c, n)."""
        return self.contrasts @ self.x.T

    def gram(self, weights: Array) -> Array:
        """Return Q' diag(w) Q, (B, p, p), for each row w of `weights` (B, n)."""
        return weighted_grams(self.x, weights.T)


def contrast_weights(x: Array, contrasts: Array) -> tuple[Array, Array]:
    """Return the contrasts (c, p) as weights (c, n) on the values, and an orthonormal basis (n, rank) of x (n, p).

    The weights are NaN for a contrast that x does not identify, whatever the units of its columns.
    """
    basis, triangle = orthonormalise(x, 1e-9)
    regressors = Regressors.from_factors(basis, triangle, contrasts)
    along = regressors.contrasts
    spanned = basis.any(axis=0)
    size = np.abs(contrasts) @ np.abs(np.linalg.inv(triangle))
    # A dependent column's loadings on the others carry rounding, even those that should be zero.
    size += 1e-5 * size[:, spanned].sum(axis=1, keepdims=True) * np.abs(np.triu(triangle, 1)).sum(axis=0)
    identified = (np.abs(along) <= 1e-7 * size)[:, ~spanned].all(axis=1) & along.any(axis=1)
    return np.where(identified[:, None], regressors.weights, np.nan), basis[:, spanned]


class Rank(LeastSquares):
    """What the rows in `seen` (B, n) can show, whatever their values: the residual df, and the contrasts' variances."""

    def __init__(self, regressors: Regressors, seen: Mask) -> None:
        super().__init__(regressors.x, seen.astype(float), COLLINEAR)
        self.regressors = regressors
        self.count = np.count_nonzero(seen, axis=1)
        self.df: Array = self.count - self.kept.sum(axis=1, dtype=float)

    @cached_property
    def unscaled(self) -> Array:
        """Return c' inv(X'X) c, (B, c), which is NaN for a contrast that these rows do not identify."""
        contrasts = self.regressors.contrasts
        return np.where(self.identifies(contrasts), quadratic(contrasts, self.inverse), np.nan)


class Regressions(Rank):
    """The regressions of the rows of y (B, n), NaN where missing, on regressors that span a constant."""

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
        """Return the contrasts' estimates (B, c), which are NaN where not identified and for a constant response."""
        values = self.coefficients @ self.regressors.contrasts.T
        return np.where(np.isnan(self.unscaled) | self.constant[:, None], np.nan, values)


class Adjusted(Regressions):
    """The regressions of y (B, n) on X and on each one's `own` covariates Z (B, k, n), whose slopes are not kept.

    With G = inv(X'X) X'Z and S = Z'Z - Z'X G, those slopes are g = inv(S) Z'e for the residuals e of y on X alone.
    X's coefficients then lose G g, and their unscaled covariance gains G inv(S) G' (Frisch and Waugh's partition).
    """

    def __init__(self, regressors: Regressors, y: Array, own: Array) -> None:
        super().__init__(regressors, y)
        identified = ~np.isnan(self.unscaled)
        seen = ~np.isnan(y)
        z = own * seen[:, None]
        along = z @ regressors.x @ self.inverse  # G', (B, k, p)
        rest = (z - along @ regressors.x.T) * seen[:, None]
        inverse, kept = scaled_inverse(rest @ rest.mT, COLLINEAR, np.vecdot(z, z))
        cross = rest @ np.nan_to_num(y)[..., None]
        slopes = inverse @ cross
        squares = self.squares - (slopes * cross).sum(axis=(1, 2))
        self.coefficients = self.coefficients - (slopes * along).sum(axis=1)
        self.inverse = self.inverse + along.mT @ inverse @ along
        self.unscaled = np.where(identified, quadratic(regressors.contrasts, self.inverse), np.nan)
        self.df = self.df - kept.sum(axis=1)
        self.squares = np.where((squares > EXACT * self.squares) & (self.df > 0), squares, 0)
        self.variance = self.squares / np.maximum(self.df, 1)
