"""Complete values: each participant's mean, plus correlated errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Index, diagonal

# Each has mean 0 and variance 1. The t's scale is shared by a participant's values, so outliers come together.
ERRORS: dict[str, Callable[[np.random.Generator, tuple[int, ...]], Array]] = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "skewed": lambda rng, shape: rng.standard_exponential(shape) - 1,
    "heavy_tailed": lambda rng, shape: rng.standard_normal(shape) * np.sqrt(2 / rng.chisquare(4, (*shape[:-1], 1))),
}


@dataclass(frozen=True)
class Population:
    means: Array  # (n, q)
    covariances: Array  # (q, q), or (groups, q, q) with `group`
    group: Index | None = None  # (n,)
    errors: str = "normal"
    shared: float = 0  # the SD of a normal intercept for each participant, beyond `covariances`

    @property
    def sd(self) -> Array:
        """(q,), in the first group."""
        return np.asarray(np.sqrt(diagonal(self.covariances).reshape(-1, self.means.shape[1])[0] + self.shared**2))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """(size, n, q)."""
        means = (
            self.means + self.shared * rng.standard_normal((size, len(self.means), 1)) if self.shared else self.means
        )
        noise, roots = ERRORS[self.errors](rng, (size, *self.means.shape)), np.linalg.cholesky(self.covariances)
        if roots.ndim == 2 or len(roots) == 1:
            return np.asarray(means + noise @ roots.mT)
        for place, root in enumerate(roots):
            noise[:, self.group == place] = noise[:, self.group == place] @ root.T
        return means + noise
