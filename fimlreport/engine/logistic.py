"""Logistic regression by Newton's method, for models of who is observed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fimlreport.engine.arrays import Array


@dataclass(frozen=True)
class Logistic:
    coefficients: Array  # (p,)
    covariance: Array  # (p, p)
    chances: Array  # (n,)
    loglik: float


def logistic(x: Array, success: Array, penalty: float = 1e-8) -> Logistic:
    """Fit `success` (n,) on x (n, p), whose first column is ones and whose others are of order one.

    `penalty` is the precision of a normal prior on the slopes, which keeps them finite under separation.
    """
    ridge = np.diag(np.concatenate([[1e-10], np.full(x.shape[1] - 1, penalty)]))
    beta = np.zeros(x.shape[1])
    for _ in range(50):
        chances = expit(x @ beta)
        covariance = np.linalg.inv((x.T * (chances * (1 - chances))) @ x + ridge)
        step = covariance @ (x.T @ (success - chances) - ridge @ beta)
        beta += step / max(1, np.abs(step).max() / 3)
        if np.abs(step).max() < 1e-8:
            break
    linear = x @ beta
    return Logistic(beta, covariance, expit(linear), float(success @ linear - np.logaddexp(0, linear).sum()))
