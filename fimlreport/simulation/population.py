"""The distributions that complete values are drawn from, for one study and for a screen's features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index, diagonal
from fimlreport.simulation.mechanisms import Mechanism, lose

LEVEL_SD = 4  # of the features' levels, in residual SDs: 2 log2 units where the residual SD is 0.5
PRIOR_DF = 6

# Each has mean 0 and variance 1. The t's scale is shared by a participant's values, so outliers come together.
ERRORS: dict[str, Callable[[np.random.Generator, tuple[int, ...]], Array]] = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "skewed": lambda rng, shape: rng.standard_exponential(shape) - 1,
    "heavy_tailed": lambda rng, shape: rng.standard_normal(shape) * np.sqrt(2 / rng.chisquare(4, (*shape[:-1], 1))),
}


@dataclass(frozen=True)
class Limits:
    """Each value's limits, (n, q), infinite where it has none. A value that is beyond one is recorded as that limit."""

    lower: Array
    upper: Array

    @classmethod
    def of(cls, design: Design) -> Self:
        """Find a study's limits. It shows one only where a value is beyond it, so the rest take the median one."""
        panel = design.panel
        bounds = []
        for side in (1, -1):
            beyond = panel.under == side
            bound = np.full((len(panel.y), len(design.owner)), -side * np.inf)
            for slots in np.split(np.arange(len(panel.slots)), len(panel.outcomes)):
                if (own := beyond[:, slots]).any():
                    bound[:, slots] = np.where(own, panel.y[:, slots], np.median(panel.y[:, slots][own]))
            bounds.append(bound)
        return cls(*bounds)

    def under(self, y: Array) -> Array:
        """Return 1 where y (..., n, q) is under its limit, -1 where it is over, and 0 elsewhere."""
        return np.asarray(1.0 * (y <= self.lower) - (y >= self.upper) * (y > self.lower))


@dataclass(frozen=True)
class Population:
    """The distribution of complete values: each participant's mean, plus errors with their group's covariance."""

    means: Array  # (n, q)
    covariances: Array  # (q, q), or (groups, q, q) with `group`
    group: Index | None = None  # (n,)
    errors: str = "normal"
    shared: float = 0  # the SD of a normal intercept for each participant, beyond `covariances`

    @cached_property
    def expected(self) -> Array:
        """The mean (n, q) of what `draw` gives, before any limits."""
        return self.means

    @property
    def sd(self) -> Array:
        """Each slot's SD (q,) in the first group."""
        return np.asarray(np.sqrt(diagonal(self.covariances).reshape(-1, self.means.shape[1])[0] + self.shared**2))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draw `size` complete studies (size, n, q)."""
        means = self.means
        if self.shared:
            means = means + self.shared * rng.standard_normal((size, len(means), 1))
        noise = ERRORS[self.errors](rng, (size, *self.means.shape))
        roots = np.linalg.cholesky(self.covariances)
        if roots.ndim == 2 or len(roots) == 1:
            noise = noise @ roots.mT
        else:
            for place, root in enumerate(roots):
                noise[:, self.group == place] = noise[:, self.group == place] @ root.T
        return np.asarray(noise + means)


@dataclass(frozen=True)
class FeaturePopulation:
    """A screen's features, which share participants and a model, but have their own levels and spreads.

    Levels are normal, and variances are scaled inverse chi-square, which is the prior that moderation takes.
    """

    typical: Population  # of a feature with no effect
    exposure: Array  # (n,) what the effects multiply
    within: Sequence[Mechanism] = ()  # see each feature at the typical level and spread, and without its effect
    across: Sequence[Mechanism] = ()  # see the values themselves, so that faint features lose most

    def draw(self, effects: Array, rng: np.random.Generator) -> Array:
        """Draw the values (features, n, q) of features with these `effects` (features, q), NaN where missing."""
        means = self.typical.means
        count = len(effects)
        y = self.typical.draw(count, rng)
        lost = np.isnan(lose(y, self.within, rng))
        y = (y - means) * np.sqrt(PRIOR_DF / rng.chisquare(PRIOR_DF, (count, 1, 1))) + means
        y += LEVEL_SD * self.typical.sd * rng.standard_normal((count, 1, means.shape[1]))
        y += self.exposure[:, None] * effects[:, None]
        return np.where(lost, np.nan, lose(y, self.across, rng))
