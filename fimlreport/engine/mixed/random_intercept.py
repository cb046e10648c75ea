"""Regression with a random intercept for each block, for many responses at once.

In block g, y = X b + u_g + e, with var(e_j) = s2 / w_j and var(u_g) = ratio * s2 / mean(w). With W the block's total
weight and k = var(u_g) / (s2 + W var(u_g)), the block's precision is (diag(w) - k w w') / s2. So a fit needs only each
block's weighted sums, a broken block costs nothing, and blocks of one size share a term.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.linalg.batched import sweep
from fimlreport.engine.linalg.collinearity import COLLINEAR, EXACT
from fimlreport.engine.regression.least_squares import LeastSquares

LOG_RATIOS = np.linspace(-12, 12, 13)  # where a search starts; at the first, the blocks do not differ
STEP = 0.01  # in the log ratio, for numerical derivatives


@dataclass(frozen=True)
class GlsFit:
    """Generalised least squares at known ratios. Each array starts with the ratios' shape, (B,) or (R, B)."""

    gram: Array  # (..., p, p) X' inv(V) X, where V is the values' covariance over s2
    inverse: Array  # (..., p, p)
    coefficients: Array  # (..., p)
    squares: Array  # the residuals' sum of squares under inv(V)
    log_determinant: Array  # log |V| + log |gram|, up to a constant


class RandomIntercept(LeastSquares):
    """The regressions of y (B, n), NaN where missing, on x (n, p) or (B, n, p).

    The first column of x is constant, and all have a length of about one. `block` (n,) counts from zero, with no gap.
    With no `block`, this is weighted least squares at any ratio.
    """

    def __init__(self, x: Array, y: Array, block: Index | None = None, weights: Array | None = None) -> None:
        seen = ~np.isnan(y)
        self._weights = seen.astype(float) if weights is None else np.where(seen, weights, 0)
        super().__init__(x, self._weights, COLLINEAR)
        self.y = y
        self.block = block
        self.count = np.count_nonzero(seen, axis=1)
        self.df: Array = self.count - self.kept.sum(axis=1, dtype=float)
        self._equal_weights = weights is None or bool((weights == 1).all())
        self._mean_weight = np.maximum(self._weights.sum(axis=1), 1e-300) / np.maximum(self.count, 1)
        self._origin = np.nan_to_num(np.fmax.reduce(y, axis=1))  # from there, a constant response is exact zeros
        self._y = np.where(seen, y - self._origin[:, None], 0)
        weighted = self._weights * self._y
        total = np.einsum("bn,bn->b", weighted, self._y)
        self.constant: Mask = (total == 0) & (self.count > 1)
        cross = weighted[:, None] @ x
        self._products = np.block([[self.gram, cross.mT], [cross, total[:, None, None]]])

    @cached_property
    def _block_sums(self) -> tuple[Array, Array]:
        """Each block's total weight (B, G), and its weighted sums of x and y, (B, G, p + 1)."""
        assert self.block is not None
        order = np.argsort(self.block, kind="stable")
        starts = np.flatnonzero(np.diff(self.block[order], prepend=-1))
        weights = self._weights[..., None]
        terms = np.concatenate([weights, weights * self.x, weights * self._y[..., None]], axis=2)
        sums = np.add.reduceat(terms[:, order], starts, axis=1)
        return sums[..., 0], sums[..., 1:]

    @cached_property
    def _by_size(self) -> tuple[Array, Array, Array]:
        """The K total weights that blocks have (B, K), how many have each, and their sums' outer products, summed."""
        totals, sums = self._block_sums
        if not self._equal_weights:
            return totals, np.ones(totals.shape), sums[..., :, None] * sums[..., None, :]
        sizes = np.flatnonzero(np.bincount(totals.astype(np.intp).ravel()))
        counts = np.column_stack([np.count_nonzero(totals == size, axis=1) for size in sizes])
        products = np.stack([(sums * (totals == size)[..., None]).mT @ sums for size in sizes], axis=1)
        return np.broadcast_to(sizes, counts.shape).astype(float), counts.astype(float), products

    def at(self, ratio: Array) -> GlsFit:
        """Fit each response at its known ratios, which are (B,) or (R, B)."""
        products = np.broadcast_to(self._products, (*ratio.shape, *self._products.shape[1:]))
        log_determinant = np.zeros(ratio.shape)
        if self.block is not None:
            totals, counts, outer = self._by_size
            between = (ratio / self._mean_weight)[..., None]
            shrinkage = between / (1 + between * totals)
            products = products - np.einsum("...bk,bkij->...bij", shrinkage, outer, optimize=True)
            log_determinant = (counts * np.log1p(between * totals)).sum(axis=-1)
        gram = products[..., :-1, :-1]
        stack = np.moveaxis(gram * self.kept[:, None] * self.kept[..., None], (-2, -1), (0, 1)).copy()
        pivots = sweep(stack, 0)
        inverse = np.moveaxis(stack, (0, 1), (-2, -1))
        cross = products[..., -1, :-1]
        coefficients = np.einsum("...ij,...j->...i", inverse, cross)
        squares = products[..., -1, -1] - (coefficients * cross).sum(axis=-1)
        squares = np.where((squares > EXACT * self._products[:, -1, -1]) & (self.df > 0), squares, 0)
        coefficients[..., 0] += self._origin / self.x[..., 0, 0]
        log_determinant += np.log(np.where(pivots > 0, pivots, 1)).sum(axis=0)
        return GlsFit(gram, inverse, coefficients, squares, log_determinant)

    def estimable(self, contrasts: Array) -> Mask:
        """Say which of the contrasts (c, p) each response has an estimate of, (B, c)."""
        return np.asarray(self.identifies(contrasts) & ~self.constant[:, None])

    def predict(self, coefficients: Array) -> Array:
        """Return X b, (B, n), for coefficients (B, p)."""
        return np.asarray((self.x @ coefficients[..., None])[..., 0])

    def restricted_likelihood(self, log_ratio: Array) -> Array:
        """Return the restricted log-likelihood with s2 profiled out, up to a constant."""
        fit = self.at(np.exp(log_ratio))
        return np.asarray(-(fit.log_determinant + self.df * np.log(np.maximum(fit.squares, 1e-300))) / 2)

    def reml(self, contrasts: Array) -> tuple[Array, Tested]:
        """Return the REML ratios (B,), and the tests of contrasts (c, p) with Satterthwaite's df, as in lmerTest.

        A contrast's log variance has the variance 2 / df at a known ratio. The doubt in the ratio adds its slope in
        the log ratio, squared, over the profile likelihood's curvature.
        """
        if self.block is None:
            fit = self.at(np.zeros(len(self.df)))
            variance = quadratic(contrasts, fit.inverse) * (fit.squares / np.maximum(self.df, 1))[:, None]
            tested = Tested.where(self.estimable(contrasts), fit.coefficients @ contrasts.T, variance, self.df[:, None])
            return np.zeros(len(self.df)), tested
        grid = narrowed(self.restricted_likelihood, len(self.df), rounds=8, drop=0)
        best = grid.mean(axis=0)
        around = best + STEP * np.array([[-1], [0], [1]])
        fit = self.at(np.exp(around))
        variance = quadratic(contrasts, fit.inverse) * (fit.squares / np.maximum(self.df, 1))[..., None]
        curvature = -np.diff(self.restricted_likelihood(around), 2, axis=0)[0] / STEP**2
        with np.errstate(all="ignore"):
            slope = np.log(variance[2] / variance[0]) / (2 * STEP)
            added = slope**2 / np.maximum(curvature, 1e-7)[:, None]
            df = 2 / (2 / self.df[:, None] + added)
        estimate = fit.coefficients[1] @ contrasts.T
        return np.exp(best), Tested.where(self.estimable(contrasts) & (df > 0.1), estimate, variance[1], df)

    def conditional(self, ratio: Array) -> tuple[Array, Array, Array]:
        """Return the distribution of a further value in each row, of weight one, given those that its block has.

        It is normal, with mean x b + offset and variance s2 (1 + k). This returns x (B, n, p), offset and k (B, n).
        """
        if self.block is None:
            return self.x, np.zeros(self._y.shape), np.zeros(self._y.shape)
        totals, sums = self._block_sums
        between = (ratio / self._mean_weight)[:, None]
        shrinkage = between / (1 + between * totals)
        x = self.x - (shrinkage[..., None] * sums[..., :-1])[:, self.block]
        offset = shrinkage * (sums[..., -1] + totals * self._origin[:, None])
        return x, offset[:, self.block], shrinkage[:, self.block]


def narrowed(criterion: Callable[[Array], Array], size: int, rounds: int, drop: float) -> Array:
    """Return an even grid (R, B) of log ratios that spans those where `criterion` is within `drop` of its maximum."""
    grid = np.tile(LOG_RATIOS[:, None], size)
    members = np.arange(size)
    for _ in range(rounds):
        heights = criterion(grid)
        near = heights >= heights.max(axis=0) - drop
        first = np.maximum(near.argmax(axis=0) - 1, 0)
        last = np.minimum(len(grid) - near[::-1].argmax(axis=0), len(grid) - 1)
        grid = np.linspace(grid[first, members], grid[last, members], len(grid))
    return grid
