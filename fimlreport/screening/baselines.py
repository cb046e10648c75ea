"""With `baseline`, each feature is analysed as change, with its own baseline in each layer as a predictor."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.regression.least_squares import Adjusted, Regressions, Regressors


@dataclass(frozen=True)
class Responses:
    """Some features' values as they are fitted. With no `baseline`, k is zero."""

    y: Array  # (B, q, n)
    own: Array  # (B, k, n) the features' own predictors, with no NaN
    kept: Mask  # (B, n) the participants who have those

    @classmethod
    def of(cls, values: Array, baselines: Array) -> Self:
        """Turn values (B, q, n) into changes from baselines (B, k, n). A layer with none costs the feature nobody."""
        size, k, n = baselines.shape
        if not k:
            return cls(values, baselines, np.ones((size, n), bool))
        lacking = np.isnan(baselines)
        kept = np.asarray(~(lacking & ~lacking.all(axis=2, keepdims=True)).any(axis=1))
        changes = values - baselines.repeat(values.shape[1] // k, axis=1)
        own = np.nan_to_num(mean_filled(baselines.reshape(-1, n).T).T.reshape(baselines.shape))
        return cls(np.where(kept[:, None], changes, np.nan), own, kept)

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
