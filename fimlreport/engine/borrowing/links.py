"""What a feature's own other layers and visits, its links, say of one of them, as a single covariate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.inference.small_samples import HANDFUL

CLOSEST = 0.995  # correlation


@dataclass(frozen=True)
class Link:
    """Both arrays are (B, n), and zero for a sample that has none of the feature's other slots."""

    prediction: Array  # of the slot's standardised residual
    strength: Array  # the share of its variance that this explains

    def take(self, members: Index) -> Self:
        return type(self)(self.prediction[members], self.strength[members])

    def mean_strength(self, samples: Mask) -> Array:
        """Return the mean strength (B, 1) of those of the `samples` (B, n) that have a link."""
        linked = samples & (self.strength > 0)
        return np.asarray(np.vecdot(self.strength, linked) / np.count_nonzero(linked, axis=1).clip(1))[:, None]


class Links:
    """The correlations among the slots of B features, from their residuals (B, q, n), which are NaN where missing."""

    def __init__(self, residuals: Array) -> None:
        missing = np.isnan(residuals)
        self._seen = (~missing).astype(float)
        self._residuals = filled = np.where(missing, 0, residuals)
        pairs = self._seen @ self._seen.mT
        squares = filled**2 @ self._seen.mT
        correlations = filled @ filled.mT / np.sqrt(squares * squares.mT).clip(1e-300)
        usable = (pairs >= HANDFUL / 2) & ~np.eye(residuals.shape[1], dtype=bool)
        self._correlations = np.where(usable, correlations.clip(-CLOSEST, CLOSEST), 0)
        self._sds = np.sqrt(squares / pairs.clip(1)).diagonal(axis1=1, axis2=2).clip(1e-150)

    def to(self, slot: int) -> Link:
        """Pool a sample's links by their precisions, as if each measured the slot with an error of its own."""
        correlations = self._correlations[:, slot]
        weights = correlations / (1 - correlations**2)
        odds = ((weights * correlations)[:, None] @ self._seen)[:, 0]
        total = ((weights / self._sds)[:, None] @ self._residuals)[:, 0]
        return Link(total / (1 + odds), odds / (1 + odds))
