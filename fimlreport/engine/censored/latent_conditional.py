"""The distribution of each participant's values given all that is known of them, censored cells included."""

from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, chunks
from fimlreport.engine.censored.censoring import higher_of
from fimlreport.engine.censored.cubature import rule
from fimlreport.engine.censored.latent import LatentSolution
from fimlreport.engine.gaussian.conditional import Conditional


class CensoredConditional(Conditional):
    """With a and W at the truncated moments, the residuals' mean is S a and their covariance S - S W S."""

    def __init__(self, solution: LatentSolution) -> None:
        super().__init__(solution.residuals, solution.covariance, solution.groups)
        self._point = solution.by_participant()
        self._slot_units = solution.problem.scale[0]

    @cached_property
    def completed(self) -> Array:
        return np.asarray(self.groups.times(self._point.scores, self._point.sigma) * self._slot_units)

    def covariance_with(self, slot: int) -> Array:
        point = self._point
        units = self._slot_units
        spread = np.empty(point.scores.shape[1:])
        for rows, _, weights in point.rows(len(units) ** 2):
            sigma = point.sigma[self.groups.of(rows)]
            spread[rows] = sigma[slot] - point.pairs.unpack(weights[0]) @ sigma[slot] @ sigma
        return np.asarray(np.where(spread[:, slot, None] > 1e-10, spread, 0)[None] * units * units[slot])

    def skew(self, slot: int, weights: Array, group: int) -> Array:
        point = self._point
        total = np.zeros((len(weights), *self._point.sigma.shape[1:]))
        for view in point.views:
            i, j = np.tril_indices(k := view.root.shape[1])
            for rows in chunks(len(view.root), len(i) * max(total[0].size, len(rule(k - 1)[1]))):
                slopes = view.slopes[rows]
                third = higher_of(view, rows)[0]
                along = np.einsum("rk,rkm->rm", slopes @ point.sigma[group, slot], third) * np.where(i == j, 0.5, 1)
                total += np.tensordot(
                    weights[:, view.block.rows[rows]], (slopes[:, i].mT * along[:, None]) @ slopes[:, j], 1
                )
        return np.asarray(total * self._slot_units[slot] / np.outer(self._slot_units, self._slot_units))
