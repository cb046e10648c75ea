"""A screen's features: the same participants and model, with each feature's own levels, spread and effect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.simulation.mechanisms import Mechanism, lose
from fimlreport.simulation.population import Population

LEVEL_SD = 4  # of the features' levels, in residual SDs: 2 log2 units where the residual SD is 0.5
PRIOR_DF = 6


@dataclass(frozen=True)
class Features:
    """Levels are normal, and variances are scaled inverse chi-square, which is the prior that moderation takes."""

    typical: Population  # of a feature with no effect
    exposure: Array  # (n,) what the effects multiply
    within: Sequence[Mechanism] = ()  # see each feature at the typical level and spread, and without its effect
    across: Sequence[Mechanism] = ()  # see the values themselves, so that faint features lose most

    def draw(self, effects: Array, rng: np.random.Generator) -> Array:
        """(features, n, q) from `effects` (features, q), NaN where missing."""
        means = self.typical.means
        count = len(effects)
        y = self.typical.draw(count, rng)
        lost = np.isnan(lose(y, self.within, rng))
        y = (y - means) * np.sqrt(PRIOR_DF / rng.chisquare(PRIOR_DF, (count, 1, 1))) + means
        y += LEVEL_SD * self.typical.sd * rng.standard_normal((count, 1, means.shape[1]))
        y += self.exposure[:, None] * effects[:, None]
        return np.where(lost, np.nan, lose(y, self.across, rng))
