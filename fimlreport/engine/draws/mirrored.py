"""Antithetic random numbers, for a batch of chains whose mean is wanted."""

import numpy as np

from fimlreport.engine.arrays import Array


class Mirrored(np.random.Generator):
    """Gives the second half of a batch the opposite quantiles to the first half's (Hammersley and Morton 1956).

    Each member's draws keep their distribution. What is nearly linear in them cancels from the mean of a pair. The
    batch is the first axis, and its size must be even.
    """

    def standard_normal(self, size: tuple[int, ...]) -> Array:  # type: ignore[override]
        half = super().standard_normal((size[0] // 2, *size[1:]))
        return np.concatenate([half, -half])

    def standard_exponential(self, size: tuple[int, ...]) -> Array:  # type: ignore[override]
        half = super().standard_exponential((size[0] // 2, *size[1:]))
        return np.concatenate([half, -np.log(-np.expm1(-half))])
