"""Draws of a joint model's parameters: mean matrices (B, p, q) and covariances (B, q, q), in the caller's units."""

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.gaussian.likelihood import phi_root
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.linalg.batched import cholesky

FURTHEST = 3.0  # the log of the most that a draw may stretch the covariance in any direction


def large_sample_draws(solution: Solution, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """From the normal approximation to a single fit's posterior, under any structure and ties.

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
