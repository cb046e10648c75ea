"""Newton's method on a batch of concave log-likelihoods whose coefficients are of order one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Mask, diagonal

Derivatives = Callable[[Array], tuple[Array, Array]]  # (B, P) -> the gradient, and minus the Hessian
LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Ascent:
    """Where Newton's method ended, with the inverse of the information there."""

    coefficients: Array  # (B, P)
    covariance: Array  # (B, P, P)
    settled: Mask  # (B, P) false for a coefficient that was still on the move, as under separation


def ascend(derivatives: Derivatives, start: Array, steps: int = 30, tolerance: float = 1e-7) -> Ascent:
    """Climb from `start` (B, P) until no coefficient moves by `tolerance`, in steps of limited length."""
    beta = start.copy()
    eye = np.eye(start.shape[1])
    for _ in range(steps):
        gradient, information = derivatives(beta)
        covariance = np.asarray(
            np.linalg.inv(information + (1e-14 * diagonal(information)[:, None] + 1e-30) * eye), float
        )
        step = (covariance @ gradient[..., None])[..., 0]
        beta += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP)
        if np.abs(step).max() < tolerance:
            break
    return Ascent(beta, covariance, (np.abs(step) < 1e-4) & (np.abs(diagonal(covariance)) < 1e8))
