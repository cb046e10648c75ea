"""Outcomes crossed with visits."""

import numpy as np

from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.covariance.base import Structure
from fimlreport.engine.covariance.general import unstructured


def _kronecker(left: Array, right: Array) -> Array:
    product = left[..., :, None, :, None] * right[..., None, :, None, :]
    order = left.shape[-1] * right.shape[-1]
    return product.reshape(*product.shape[:-4], order, order)


class Crossed(Structure):
    """A (x) V: an unstructured covariance of the outcomes, whose first variance is 1, by a structure for the visits.

    Slots run through the visits of one outcome, then of the next.
    """

    def __init__(self, outcomes: int, visits: Structure) -> None:
        self.outcomes = unstructured(outcomes)
        self.visits = visits
        self._shape = (outcomes, visits.pairs.slots)
        self._split = self.outcomes.parameters - 1
        sharing = np.repeat(np.arange(outcomes), visits.pairs.slots)
        super().__init__(np.ones((len(sharing),) * 2, bool), self._split + visits.parameters, sharing)

    def _parts(self, theta: Array) -> tuple[Array, Array]:
        return np.concatenate([np.ones((len(theta), 1)), theta[:, : self._split]], axis=1), theta[:, self._split :]

    def matrix(self, theta: Array) -> Array:
        across, within = self._parts(theta)
        return _kronecker(self.outcomes.matrix(across), self.visits.matrix(within))

    def jacobian(self, theta: Array) -> Array:
        across, within = self._parts(theta)
        by_outcome = _kronecker(self.outcomes.jacobian(across)[:, 1:], self.visits.matrix(within)[:, None])
        by_visit = _kronecker(self.outcomes.matrix(across)[:, None], self.visits.jacobian(within))
        return np.concatenate([by_outcome, by_visit], axis=1)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        across, within = self._parts(theta)
        split = self._split
        gradient = gradient.reshape(len(theta), *self._shape, *self._shape)
        hessian = np.zeros((*theta.shape, self.parameters))
        by_visit = np.einsum("baicj,btij->btac", gradient, self.visits.jacobian(within))
        hessian[:, split:, :split] = self.outcomes.pairs.traces(by_visit)[..., 1:]
        hessian += hessian.mT
        pooled = np.einsum("baicj,bac->bij", gradient, self.outcomes.matrix(across))
        hessian[:, split:, split:] = self.visits.curvature(within, pooled)
        return hessian

    def start(self, sigma: Array) -> Array:
        blocks = sigma.reshape(len(sigma), *self._shape, *self._shape)
        across = np.einsum("baici->bac", blocks)
        within = np.einsum("baiaj->bij", blocks)
        within *= (across[:, 0, 0] / diagonal(across).sum(axis=1))[:, None, None]
        relative = self.outcomes.start(across / across[:, :1, :1])
        return np.concatenate([relative[:, 1:], self.visits.start(within)], axis=1)
