"""The likelihood-based interval and test of an indirect effect a'b, where the estimates of a and b are normal.

The interval is the range of a'b over all (a, b) within the critical Mahalanobis distance of the estimates (Neale and
Miller 1997; Cheung 2007). It follows the skew of a product, which the delta method's does not. With one mediator it
excludes zero exactly when both a and b differ from zero, so the test keeps its level whichever of them is null.

In whitened coordinates u, the product is f + g'u + u' diag(curvature) u / 2. Its extremes over a ball, and its nearest
zero, each have a dual problem in one variable with no duality gap (Boyd and Vandenberghe 2004, appendix B).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, diagonal

BISECTIONS = 45  # the objective is flat at its optimum, so this leaves only rounding


@dataclass(frozen=True)
class Product:
    """Sums of products, each as a quadratic in independent standard normal errors. What is not estimable is NaN."""

    estimate: Array  # (...)
    gradient: Array  # (..., 2 J)
    curvature: Array  # (..., 2 J)

    @classmethod
    def of(cls, estimate: Array, factors: Array, covariance: Array) -> Self:
        """Expand a'b about its `estimate`, from `factors` (..., 2 J), which are a then b, and their `covariance`."""
        count = factors.shape[-1]
        known = np.isfinite(estimate) & np.isfinite(covariance).all(axis=(-2, -1)) & (diagonal(covariance) > 0).all(-1)
        covariance = np.where(known[..., None, None], covariance, np.eye(count))
        sd = np.sqrt(diagonal(covariance))
        variances, axes = np.linalg.eigh(covariance / (sd[..., None] * sd[..., None, :]))
        root = sd[..., None] * axes * np.sqrt(np.maximum(variances, 0))[..., None, :]
        swap = np.roll(np.eye(count), count // 2, axis=1)
        curvature, directions = np.linalg.eigh(root.mT @ swap @ root)
        gradient = ((factors @ swap)[..., None, :] @ root @ directions)[..., 0, :]
        return cls(np.where(known, estimate, np.nan), np.where(known[..., None], gradient, np.nan), curvature)

    @property
    def variance(self) -> Array:
        """The delta method's."""
        return np.asarray(np.vecdot(self.gradient, self.gradient))

    def interval(self, critical: Array) -> tuple[Array, Array]:
        """Return the least and the greatest product within the `critical` distance."""
        return self.estimate - self._reach(-self.curvature, critical), self.estimate + self._reach(
            self.curvature, critical
        )

    def _reach(self, curvature: Array, critical: Array) -> Array:
        """Return the most that the product can gain: the least over m of (m c^2 + sum g^2 / (m - curvature)) / 2."""
        squares = self.gradient**2
        floor = np.maximum(curvature.max(axis=-1), 0) * (1 + 1e-12)

        def is_rising(multiplier: Array) -> Array:
            return np.asarray(critical**2 > (squares / (multiplier[..., None] - curvature) ** 2).sum(axis=-1))

        with np.errstate(all="ignore"):
            multiplier = _bisect(is_rising, floor, floor + np.sqrt(self.variance) / critical)
            return np.asarray((multiplier * critical**2 + (squares / (multiplier[..., None] - curvature)).sum(-1)) / 2)

    @property
    def statistic(self) -> Array:
        """The distance to the nearest (a, b) whose product is zero, which is referred to t.

        Its square is the greatest over t of 2 |f| t - sum g^2 t^2 / (1 + curvature t), with the curvature signed as f.
        """
        size = np.abs(self.estimate)
        curvature = np.where(self.estimate[..., None] < 0, -self.curvature, self.curvature)
        squares = self.gradient**2

        def is_falling(step: Array) -> Array:
            bent = 1 + curvature * step[..., None]
            return np.asarray(2 * size < step * (squares * (1 + bent) / bent**2).sum(axis=-1))

        with np.errstate(all="ignore"):
            step = _bisect(is_falling, np.zeros_like(size), (1e-12 - 1) / curvature.min(axis=-1))
            square = 2 * size * step - step**2 * (squares / (1 + curvature * step[..., None])).sum(axis=-1)
        return np.asarray(np.sqrt(np.maximum(square, 0)))


def _bisect(is_past: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Return where `is_past` turns true between `low` and `high`, or `high` if it never does."""
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        past = is_past(middle)
        low = np.where(past, low, middle)
        high = np.where(past, middle, high)
    return high
