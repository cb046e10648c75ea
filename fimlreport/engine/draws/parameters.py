"""Draws of a normal model's mean matrix and covariances from their posterior, or from an approximation to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, Index, diagonal, shared_product
from fimlreport.engine.gaussian.likelihood import phi_root
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.linalg.batched import cholesky, invert, invert_lower, kept_root
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares

ORTHOGONAL = 1e-10  # the most that rounding leaves of the product of two orthonormal features


@dataclass(frozen=True)
class CovariancePrior:
    """Each group's covariance is inverse Wishart. The groups of a pool share a scale matrix, which is drawn too."""

    df: Array  # (groups,) zero for Jeffreys's prior
    squares: Array  # (groups, q) added to the diagonal of each group's cross-products
    pools: tuple[Index, ...] = ()


def inverse_wishart_root(df: Array, squares: Array, rng: np.random.Generator) -> Array:
    """Return R (B, q, q) such that R'R is inverse Wishart on `df` (B,) and `squares`, by Bartlett's decomposition."""
    size, q, _ = squares.shape
    bartlett = np.tril(rng.standard_normal((size, q, q)), -1)
    bartlett += np.sqrt(rng.chisquare(np.maximum(df[:, None] - np.arange(q), 1), (size, q)))[:, None] * np.eye(q)
    return np.asarray(np.linalg.solve(bartlett, cholesky(squares)[0].mT), float)


class Features:
    """The features x (B or 1, n, p) of a draw, whose first column is ones, and each row's `group` (B or 1, n).

    It keeps what depends on those alone, for chains in which they stay the same from step to step.
    """

    def __init__(self, x: Array, group: Index | None = None, groups: int = 1) -> None:
        self.x = x
        self.group = np.zeros((1, x.shape[1]), np.intp) if group is None else group
        self.standard = standardiser(x[0])
        self._standardised = (self.standard.T @ x.mT).mT
        self._rows = [np.flatnonzero((self.group == place).any(axis=0)) for place in range(groups)]

    def by_group(self, values: Array) -> list[Array]:
        """Split `values` (B or 1, n, k) by group. A row whose group differs by chain is in each, as zeros if absent."""
        parts = [values.take(rows, axis=1) for rows in self._rows]
        if len(self.group) == 1:
            return parts
        return [part * (self.group[:, self._rows[place], None] == place) for place, part in enumerate(parts)]

    @cached_property
    def counts(self) -> Array:
        """Each group's number of rows, (B or 1, groups)."""
        return np.array([np.bincount(each, minlength=len(self._rows)) for each in self.group], float)

    @cached_property
    def fit(self) -> LeastSquares:
        """The least squares on the features in standard units."""
        return LeastSquares(self._standardised)

    @cached_property
    def root(self) -> Array:
        """L, (B or 1, p, p), such that L L' = inv(X'X) in standard units."""
        return kept_root(self.fit.inverse, self.fit.kept)

    @cached_property
    def own(self) -> list[Array]:
        """Each group's features in standard units."""
        return self.by_group(self._standardised)

    @cached_property
    def turned(self) -> tuple[Array, Array]:
        """A rotation (B or 1, p, p) of the orthonormal features X L, and each group's X'X after it.

        It makes them as near as can be to orthogonal within every group. With two groups, or with each group's own
        coefficients, they are exactly so.
        """
        grams = self.root.mT[:, None] @ np.stack([each.mT @ each for each in self.own], axis=1) @ self.root[:, None]
        turn = np.linalg.eigh(np.einsum("g,bgij->bij", 1.0 + np.arange(len(self.own)), grams))[1]
        return turn, turn.mT[:, None] @ grams @ turn[:, None]

    @cached_property
    def to_turned(self) -> Array:
        """The matrix (B or 1, p, p) that makes the turned features of those in standard units."""
        return self.root @ self.turned[0]

    @cached_property
    def is_orthogonal(self) -> bool:
        """Whether the turned features are orthogonal within every group."""
        return bool(np.abs(np.triu(self.turned[1], 1)).max() < ORTHOGONAL)


def conjugate_draws(
    features: Features, y: Array, prior_df: float, prior_squares: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw from the exact posterior of complete y (B, n, q).

    S ~ inverse Wishart(n - p + prior_df, residual cross-products + diag(prior_squares)), and
    M ~ N(least squares, S (x) inv(x'x)) (Schafer 1997, section 5.4). Return M (B, p, q) and S (B, q, q).
    """
    fit = features.fit
    fitted = shared_product(fit.inverse, shared_product(fit.x.mT, y))
    residuals = y - shared_product(fit.x, fitted)
    df = y.shape[1] - fit.kept.sum(axis=1) + prior_df
    half = inverse_wishart_root(df, residuals.mT @ residuals + np.diag(prior_squares), rng)
    noise = shared_product(features.root, rng.standard_normal(fitted.shape)) @ half
    return features.standard @ (fitted + noise), half.mT @ half


def parameter_draws(
    features: Features, y: Array, mean: Array, covariance: Array, prior: CovariancePrior, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Take a Gibbs step from `mean` (B, p, q) and `covariance` (B, groups, q, q), and return their new values.

    Each row of y (B, n, q) has the covariance of its group. With one group, the draw is exact, and does not depend on
    the values before it.
    """
    if len(prior.df) == 1:
        mean, sigma = conjugate_draws(features, y, prior.df[0], prior.squares[0], rng)
        return mean, sigma[:, None]
    residuals = features.by_group(y - shared_product(features.x, mean))
    covariance = _covariance_draws(residuals, features.counts, covariance, prior, rng)
    return mean + _mean_moves(features, residuals, covariance, rng), covariance


def _inverses(covariance: Array) -> Array:
    return invert(covariance.reshape(-1, *covariance.shape[-2:]))[0].reshape(covariance.shape)


def _covariance_draws(
    residuals: list[Array], counts: Array, covariance: Array, prior: CovariancePrior, rng: np.random.Generator
) -> Array:
    """Draw the covariances given each group's `residuals`, and its `counts` (B or 1, groups).

    Under Jeffreys's prior, a pool's scale is Wishart on the sum of its groups' df, given their covariances.
    """
    size, groups, q, _ = covariance.shape
    squares = np.stack([own.mT @ own for own in residuals], axis=1)
    squares += prior.squares[..., None] * np.eye(q)
    for pool in prior.pools:
        precision = _inverses(covariance[:, pool]).sum(axis=1)
        half = inverse_wishart_root(np.full(size, prior.df[pool].sum()), precision, rng)
        squares[:, pool] += _inverses(half.mT @ half)[:, None]
    df = np.broadcast_to(counts + prior.df, (size, groups))
    half = inverse_wishart_root(df.ravel(), squares.reshape(-1, q, q), rng)
    return np.reshape(half.mT @ half, covariance.shape)


def _mean_moves(features: Features, residuals: list[Array], covariance: Array, rng: np.random.Generator) -> Array:
    """Draw the change in the mean matrix given the covariances, one row at a time, in the turned features.

    Where those are orthogonal within every group, the rows are independent, and are drawn at once.
    """
    turn, grams = features.turned
    precisions = _inverses(covariance)
    parts = zip(features.own, residuals, precisions.swapaxes(0, 1), strict=True)
    by_feature = np.sum([shared_product(x.mT, own) @ precision for x, own, precision in parts], axis=0)
    score = shared_product(features.to_turned.mT, by_feature)
    noise = shared_product(turn.mT, rng.standard_normal(score.shape))
    size, p, q = score.shape
    shares = diagonal(grams).mT
    shares = shares + (shares.sum(axis=2, keepdims=True) < 0.5)  # `root` discards a collinear feature's move
    by_row = (shares @ precisions.reshape(size, -1, q * q)).reshape(-1, q, q)
    roots = invert_lower(cholesky(by_row)[0]).reshape(size, p, q, q)
    moves = np.empty_like(score)
    for rows in [slice(p)] if features.is_orthogonal else [slice(row, row + 1) for row in range(p)]:
        root = roots[:, rows]
        moves[:, rows] = ((score[:, rows, None] @ root.mT + noise[:, rows, None]) @ root)[:, :, 0]
        if rows.stop < p:
            score -= grams[..., rows.start].mT @ (moves[:, None, rows] @ precisions)[:, :, 0]
    return shared_product(features.standard[None], shared_product(features.to_turned, moves))


FURTHEST = 3.0  # the log of the most that a draw may stretch the covariance in any direction


def large_sample_draws(solution: Solution, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw parameters from the normal approximation to a single fit's posterior, under any structure and ties.

    The covariance's parameters move by d ~ N(0, inv(H)), and the coefficients by G d + N(0, Phi). The covariance
    moves along a matrix exponential, which agrees to first order and stays positive definite.
    Return the means (size, p, q) and the covariances (size, groups, q, q).
    """
    local = solution.local
    point = solution.point
    problem = solution.problem
    moves = rng.standard_normal((1, solution.structure.parameters, size))
    moves = (local.root.solve(moves, transposed=True) if moves.size else moves)[0].T
    noise = rng.standard_normal((size, point.beta.shape[1])) @ phi_root(point)[0].T
    beta = point.beta + moves @ local.beta_jacobian[0].T + noise
    mean = solution.as_matrix(problem.origin + beta @ problem.to_raw[0].T)

    # The likelihood is flat in a covariance that nobody shows, so that one stays where it is.
    by_entry = local.entries(moves[None])[0] * solution.shown_entries
    change = point.pairs.unpack(by_entry.reshape(size, -1, point.pairs.count))
    root = cholesky(point.sigma)[0]
    whiten = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(whiten @ change @ whiten.mT)
    half = problem.scale[0][:, None] * (root @ (vectors * np.exp(values.clip(-FURTHEST, FURTHEST) / 2)[..., None, :]))
    return mean, half @ half.mT
