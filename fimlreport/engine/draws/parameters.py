"""Draws of a normal model's mean matrix and covariances from their posterior, or from an approximation to it."""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.gaussian.likelihood import phi_root
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.linalg.batched import cholesky, invert, kept_root
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares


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


def conjugate_draws(
    x: Array, y: Array, prior_df: float, prior_squares: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw from the exact posterior of complete y (B, n, q) on x (B or 1, n, p), whose first column is ones.

    S ~ inverse Wishart(n - p + prior_df, residual cross-products + diag(prior_squares)), and
    M ~ N(least squares, S (x) inv(x'x)) (Schafer 1997, section 5.4). Return M (B, p, q) and S (B, q, q).
    """
    size, n, q = y.shape
    standard = standardiser(x[0])
    x = x @ standard
    fit = LeastSquares(x)
    fitted = fit.solve(y)
    residuals = y - x @ fitted
    df = n - fit.kept.sum(axis=1) + prior_df
    half = inverse_wishart_root(df, residuals.mT @ residuals + np.diag(prior_squares), rng)
    noise = kept_root(fit.inverse, fit.kept) @ rng.standard_normal((size, x.shape[2], q)) @ half
    return standard @ (fitted + noise), half.mT @ half


def parameter_draws(
    x: Array, y: Array, group: Index, mean: Array, covariance: Array, prior: CovariancePrior, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Take a Gibbs step from `mean` (B, p, q) and `covariance` (B, groups, q, q), and return their new values.

    Each row of y (B, n, q) and x (B or 1, n, p) has the covariance of its `group` (B or 1, n). With one group, the
    draw is exact, and does not depend on the values before it.
    """
    if len(prior.df) == 1:
        mean, sigma = conjugate_draws(x, y, prior.df[0], prior.squares[0], rng)
        return mean, sigma[:, None]
    member = (group[:, None] == np.arange(len(prior.df))[:, None]).astype(float)
    residuals = y - x @ mean
    covariance = _covariance_draws(residuals, member, covariance, prior, rng)
    return mean + _mean_moves(x, residuals, member, covariance, rng), covariance


def _inverses(covariance: Array) -> Array:
    return invert(covariance.reshape(-1, *covariance.shape[-2:]))[0].reshape(covariance.shape)


def _covariance_draws(
    residuals: Array, member: Array, covariance: Array, prior: CovariancePrior, rng: np.random.Generator
) -> Array:
    """Draw the covariances given the means. `member` (B or 1, groups, n) indicates each group's rows.

    Under Jeffreys's prior, a pool's scale is Wishart on the sum of its groups' df, given their covariances.
    """
    size, groups, q, _ = covariance.shape
    squares = np.stack([(residuals.mT * member[:, group, None]) @ residuals for group in range(groups)], axis=1)
    squares += prior.squares[..., None] * np.eye(q)
    for pool in prior.pools:
        precision = _inverses(covariance[:, pool]).sum(axis=1)
        half = inverse_wishart_root(np.full(size, prior.df[pool].sum()), precision, rng)
        squares[:, pool] += _inverses(half.mT @ half)[:, None]
    df = np.broadcast_to(member.sum(axis=2) + prior.df, (size, groups))
    half = inverse_wishart_root(df.ravel(), squares.reshape(-1, q, q), rng)
    return np.reshape(half.mT @ half, covariance.shape)


def _mean_moves(x: Array, residuals: Array, member: Array, covariance: Array, rng: np.random.Generator) -> Array:
    """Draw the change in the mean matrix given the covariances, one row at a time.

    The features are first turned so that they are as near as can be to orthogonal within every group. With two
    groups, or with each group's own coefficients, they are exactly so, and the rows are then independent.
    """
    groups = covariance.shape[1]
    standard = standardiser(x[0])
    fit = LeastSquares(x @ standard)
    basis = standard @ kept_root(fit.inverse, fit.kept)
    x = x @ basis
    own = [x.mT * member[:, group, None] for group in range(groups)]
    grams = np.stack([rows @ x for rows in own], axis=1)
    turn = np.linalg.eigh(np.einsum("g,bgij->bij", 1.0 + np.arange(groups), grams))[1]
    grams = turn.mT[:, None] @ grams @ turn[:, None]
    precisions = _inverses(covariance)
    score = turn.mT @ sum(rows @ residuals @ precisions[:, group] for group, rows in enumerate(own))
    noise = turn.mT @ rng.standard_normal(score.shape)
    moves = np.empty_like(score)
    for row in range(x.shape[2]):
        shares = grams[:, :, row, row]
        shares = shares + (shares.sum(axis=1, keepdims=True) < 0.5)  # `basis` discards a collinear feature's move
        root = np.linalg.inv(cholesky((shares[..., None, None] * precisions).sum(axis=1))[0])
        moves[:, [row]] = (score[:, [row]] @ root.mT + noise[:, [row]]) @ root
        score -= grams[..., row].mT @ (moves[:, None, [row]] @ precisions)[:, :, 0]
    return np.asarray(basis @ turn @ moves)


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
