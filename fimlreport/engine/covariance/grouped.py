"""Structures that give each group of participants a covariance.

`matrix` returns (B groups, q, q), which is also what `start` and `curvature` take; `jacobian` is (B, T, groups, q, q).
"""

import numpy as np

from fimlreport.engine.arrays import Array, Mask, block_diagonal
from fimlreport.engine.covariance.base import Structure


class Separate(Structure):
    """Every group has the `inner` structure, with parameters of its own."""

    def __init__(self, inner: Structure, groups: int) -> None:
        super().__init__(inner.pairs.support, groups * inner.parameters, inner.sharing)
        self.inner = inner
        self.groups = groups
        self.is_entries = inner.is_entries
        self.is_linear = inner.is_linear

    def _each(self, theta: Array) -> Array:
        return theta.reshape(-1, self.inner.parameters)

    def matrix(self, theta: Array) -> Array:
        return self.inner.matrix(self._each(theta))

    def jacobian(self, theta: Array) -> Array:
        q = self.pairs.slots
        blocks = self.inner.jacobian(self._each(theta)).reshape(-1, self.inner.parameters, q * q)
        return block_diagonal(blocks, self.groups).reshape(*theta.shape, self.groups, q, q)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        return block_diagonal(self.inner.curvature(self._each(theta), gradient), self.groups)

    def start(self, sigma: Array) -> Array:
        return self.inner.start(sigma).reshape(-1, self.parameters)

    def units(self, variance: Array, df: Array) -> Array:
        return self.inner.units(variance, df)


def by_group(inner: Structure, groups: int) -> Structure:
    """Give each of so many `groups` the structure `inner`, with parameters of its own."""
    return inner if groups == 1 else Separate(inner, groups)


class SharedRegression(Structure):
    """Each group has its own covariance of the `own` slots. They share the other slots' regression on those.

    A group's matrix is L C L'. C has two blocks: the group's covariance of the own slots, and the shared residual
    covariance of the others. L is the identity with the shared slopes in it. The parameters are each group's entries,
    then the shared entries, then the slopes.
    """

    def __init__(self, own: Mask, groups: int) -> None:
        q = len(own)
        super().__init__(np.ones((q, q), bool), 0, np.arange(q))
        self.own = own
        self.groups = groups
        units = self.pairs.unpack(np.eye(self.pairs.count))
        among_own = units[own[self.pairs.i] & own[self.pairs.j]]
        among_others = units[~own[self.pairs.i] & ~own[self.pairs.j]]
        self._blocks = np.concatenate(  # C's derivatives, (entries, groups, q, q)
            [
                np.einsum("gh,tij->gthij", np.eye(groups), among_own).reshape(-1, groups, q, q),
                among_others[:, None].repeat(groups, axis=1),
            ]
        )
        self._responses, self._regressors = np.nonzero(~own[:, None] & own)
        self.parameters = len(self._blocks) + len(self._responses)

    def _parts(self, theta: Array) -> tuple[Array, Array]:
        """Return L, (B, 1, q, q), and C, (B, groups, q, q)."""
        slopes = np.tile(np.eye(self.pairs.slots), (len(theta), 1, 1, 1))
        slopes[:, 0, self._responses, self._regressors] = theta[:, len(self._blocks) :]
        return slopes, np.tensordot(theta[:, : len(self._blocks)], self._blocks, 1)

    def matrix(self, theta: Array) -> Array:
        slopes, blocks = self._parts(theta)
        return (slopes @ blocks @ slopes.mT).reshape(-1, *blocks.shape[2:])

    def jacobian(self, theta: Array) -> Array:
        slopes, blocks = self._parts(theta)
        by_entry = slopes[:, None] @ self._blocks @ slopes.mT[:, None]
        rows = (blocks @ slopes.mT)[:, :, self._regressors].swapaxes(1, 2)
        half = np.eye(self.pairs.slots)[self._responses, None, :, None] * rows[..., None, :]
        return np.concatenate([by_entry, half + half.mT], axis=1)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        slopes, blocks = self._parts(theta)
        split = len(self._blocks)
        gradient = gradient.reshape(blocks.shape)
        responses = self._responses
        regressors = self._regressors
        hessian = np.zeros((*theta.shape, self.parameters))
        crossed = ((gradient @ slopes)[:, None] @ self._blocks).sum(axis=2)
        hessian[:, :split, split:] = 2 * crossed[..., responses, regressors]
        hessian += hessian.mT
        products = gradient[..., responses[:, None], responses] * blocks[..., regressors[:, None], regressors]
        hessian[:, split:, split:] = 2 * products.sum(axis=1)
        return hessian

    def start(self, sigma: Array) -> Array:
        """Take each group's own block, and the regression that the groups' average covariance implies."""
        sigma = sigma.reshape(-1, self.groups, *sigma.shape[1:])
        own = self.own
        average = sigma.mean(axis=1)
        slopes = np.linalg.solve(average[:, own][..., own], average[:, own][..., ~own]).mT
        residual = average - average[..., own] @ np.linalg.solve(average[:, own][..., own], average[:, own])
        blocks = np.where(own[:, None] & own, sigma, residual[:, None])
        entries = np.tensordot(blocks, self._blocks, ((1, 2, 3), (1, 2, 3))) / self._blocks.sum(axis=(1, 2, 3))
        return np.concatenate([entries, slopes.reshape(len(sigma), -1)], axis=1)

    @property
    def has_free_slopes(self) -> bool:
        return True

    def differs_by_group(self) -> Mask:
        return self.own
