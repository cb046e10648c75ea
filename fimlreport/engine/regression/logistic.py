"""Logistic regression: binary, for models of who is observed; and batched, with any number of levels."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit

from fimlreport.engine.arrays import Array
from fimlreport.engine.regression.ascent import Derivatives, ascend


@dataclass(frozen=True)
class LogisticFit:
    coefficients: Array  # (p,)
    covariance: Array  # (p, p)
    chances: Array  # (n,)
    loglik: float


def logistic(x: Array, success: Array, penalty: float = 1e-8) -> LogisticFit:
    """Fit `success` (n,) on x (n, p), whose first column is ones and whose others are of order one.

    `penalty` is the precision of a normal prior on the slopes, which keeps them finite under separation.
    """
    precision = np.concatenate([[1e-10], np.full(x.shape[1] - 1, penalty)])
    fitted = ascend(multinomial(x[None], success[None, None], precision), np.zeros((1, x.shape[1])), 50, 1e-8)
    linear = x @ fitted.coefficients[0]
    loglik = float(success @ linear - np.logaddexp(0, linear).sum())
    return LogisticFit(fitted.coefficients[0], fitted.covariance[0], expit(linear), loglik)


def level_chances(x: Array, beta: Array, offset: Array | float = 0) -> Array:
    """Return the chance (B, L, n) of each level but the reference, for x (B, n, p) and beta (B, L p)."""
    linear = beta.reshape(len(beta), -1, x.shape[2]) @ x.mT + offset
    odds = np.exp(np.minimum(linear, 500))
    return np.asarray(odds / (1 + odds.sum(axis=1, keepdims=True)))


def multinomial(x: Array, chosen: Array, precision: Array, offset: Array | float = 0) -> Derivatives:
    """Return the log posterior's derivatives, for indicators `chosen` (B or 1, L, n) and priors of `precision` (p,)."""
    size, _, p = x.shape
    levels = chosen.shape[1]
    prior = np.tile(precision, levels)

    def derivatives(beta: Array) -> tuple[Array, Array]:
        chances = level_chances(x, beta, offset)
        information = np.empty((size, levels, p, levels, p))
        for a, b in combinations_with_replacement(range(levels), 2):
            weights = chances[:, a] * ((a == b) - chances[:, b])
            information[:, a, :, b] = information[:, b, :, a] = (x * weights[..., None]).mT @ x
        gradient = ((chosen - chances) @ x).reshape(size, -1) - prior * beta
        return gradient, information.reshape(size, len(prior), -1) + np.diag(prior)

    return derivatives
