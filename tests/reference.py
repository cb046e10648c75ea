"""The likelihood written the slow and obvious way, a participant at a time, sharing no code with the engine."""

import numpy as np
from scipy.stats import multivariate_normal


def blocks(y, z, sigma):
    """Each participant's seen values, design rows and covariance. `z` is (n, q, P); `sigma` may be (n, q, q)."""
    for values, design, own in zip(y, z, np.broadcast_to(sigma, (len(y), *sigma.shape[-2:])), strict=True):
        if (seen := ~np.isnan(values)).any():
            yield values[seen], design[seen], own[np.ix_(seen, seen)]


def generalised_least_squares(y, z, sigma):
    information = sum(d.T @ np.linalg.solve(s, d) for _, d, s in blocks(y, z, sigma))
    beta = np.linalg.solve(information, sum(d.T @ np.linalg.solve(s, v) for v, d, s in blocks(y, z, sigma)))
    return beta, np.linalg.inv(information)


def profiled_loglik(y, z, sigma, reml):
    beta, phi = generalised_least_squares(y, z, sigma)
    loglik = sum(multivariate_normal(d @ beta, s).logpdf(v) for v, d, s in blocks(y, z, sigma))
    return loglik + reml * np.linalg.slogdet(2 * np.pi * phi)[1] / 2


def saturated(x, slots):
    """The design in which each column of x has its own effect on each slot, in the engine's order."""
    return np.stack([np.kron(row, np.eye(slots)) for row in x])


def slopes(function, at, step=1e-4):
    """Central differences, with the axis of `at` first."""
    return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in step * np.eye(len(at))])


def symmetric(entries, slots):
    matrix = np.zeros((slots, slots))
    matrix[np.tril_indices(slots)] = entries
    return matrix + np.tril(matrix, -1).T


def draw(seed, n=40, slots=3, missing=0.2, features=2):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), rng.normal(size=(n, features - 1))])
    y = x @ rng.normal(size=(features, slots)) + rng.normal(size=(n, 1)) + rng.normal(size=(n, slots))
    y[rng.random(y.shape) < missing] = np.nan
    return y, x


def bell_mccaffrey(x, y, contrast, cluster=None):
    """A least-squares contrast, its CR2 variance and its df, with whole n by n matrices as in their paper of 2002."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    cluster = np.arange(len(y)) if cluster is None else np.asarray(cluster)
    weights, to_residuals = contrast @ np.linalg.pinv(x), np.eye(len(y)) - x @ np.linalg.pinv(x)
    rows = []
    for label in np.unique(cluster):
        own = cluster == label
        values, vectors = np.linalg.eigh(to_residuals[np.ix_(own, own)])
        rows.append(weights[own] @ (vectors / np.sqrt(values)) @ vectors.T @ to_residuals[own])
    values = np.linalg.eigvalsh(np.array(rows) @ np.array(rows).T)
    return weights @ y, ((np.array(rows) @ y) ** 2).sum(), values.sum() ** 2 / (values**2).sum()
