"""Some features' values, with all that their fits need to know about each cell."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.regression.least_squares import Adjusted, Regressions, Regressors


@dataclass(frozen=True)
class Responses:
    """With `baseline`, `y` is the change, and the feature's baseline in each of k layers is a predictor."""

    y: Array  # (B, q, n)
    own: Array  # (B, k, n) the features' own predictors, with no NaN
    kept: Mask  # (B, n) the participants who have those
    weights: Array | None = None  # these four are (B, q, n), as in `FeaturePanel`
    under: Array | None = None
    limits: Array | None = None
    not_assayed: Mask | None = None

    @classmethod
    def of(cls, features: FeaturePanel, members: Index | slice) -> Self:
        """Take some of the features. A layer with no baseline at all costs a feature nobody."""
        values = features.values[members]
        baselines = features.baselines[members]
        limits = None if features.under is None else features.recorded
        by_cell = (features.weights, features.under, limits, features.not_assayed)
        further: list[Any] = [None if each is None else each[members] for each in by_cell]
        size, k, n = baselines.shape
        if not k:
            return cls(values, baselines, np.ones((size, n), bool), *further)
        lacking = np.isnan(baselines)
        kept = np.asarray(~(lacking & ~lacking.all(axis=2, keepdims=True)).any(axis=1))
        changes = values - baselines.repeat(values.shape[1] // k, axis=1)
        own = np.nan_to_num(mean_filled(baselines.reshape(-1, n).T).T.reshape(baselines.shape))
        return cls(np.where(kept[:, None], changes, np.nan), own, kept, *further)

    def take(self, members: Index) -> Self:
        arrays = (getattr(self, each.name) for each in fields(self))
        taken: list[Any] = [None if each is None else each[members] for each in arrays]
        return type(self)(*taken)

    def with_changes(self, pairs: list[tuple[int, ...]]) -> Self:
        """Add a slot for each (earlier, later) pair of slots, which holds the change between them."""
        if not pairs:
            return self
        earlier, later = np.transpose(pairs)
        weights = self.weights
        if weights is not None:
            weights = np.hstack([weights, 1 / (1 / weights[:, earlier] + 1 / weights[:, later])])
        return replace(self, y=np.hstack([self.y, self.y[:, later] - self.y[:, earlier]]), weights=weights)

    @property
    def standard_own(self) -> Array:
        """The features' own predictors as columns (B, n, k), centred and of length one."""
        centred = self.own.mT - self.own.mT.mean(axis=1, keepdims=True)
        return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9))

    def regress(self, regressors: Regressors, slot: int) -> Regressions:
        y = self.y[:, slot]
        return Adjusted(regressors, y, self.own) if self.own.shape[1] else Regressions(regressors, y)

    def first_design(self, shared: Regressors) -> Regressors:
        """Return the first feature's whole design, with rows of zeros for those who are not kept."""
        k = self.own.shape[1]
        if not k:
            return shared
        return Regressors.of(
            self.designs(shared.x)[0] * self.kept[0, :, None], np.pad(shared.contrasts, ((0, 0), (0, k)))
        )

    def designs(self, shared: Array) -> Array:
        """Return the designs (B or 1, n, p + k): the `shared` columns (n, p), and then the features' own."""
        if not self.own.shape[1]:
            return shared[None]
        return np.concatenate([np.broadcast_to(shared, (len(self.y), *shared.shape)), self.own.mT], axis=2)


def padded_ties(ties: Array, own: int) -> Array:
    """Extend ties (p, q, P) with `own` further features, each free at every slot."""
    p, q, size = ties.shape
    wider = np.pad(ties, ((0, own), (0, 0), (0, own * q)))
    wider[p:, :, size:] = np.eye(own * q).reshape(own, q, own * q)
    return wider
