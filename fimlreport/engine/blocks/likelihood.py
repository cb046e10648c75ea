"""The likelihood of y_i = Z_i b + L u + e_i, where e_i ~ N(0, S), and a block's members share u ~ N(0, D).

With W_i the inverse of the seen part of S, padded with zeros, M = sum_i L' W_i L over a block, and C = D inv(I + M D),
Woodbury's identity gives the block's precision as W - W L C L' W. So the cost is linear in participants, whatever the
blocks' sizes, and D may be singular.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.linalg.batched import invert


@dataclass(frozen=True)
class BlockData:
    """The values of n participants at q slots, with P coefficients and k intercepts in each block."""

    z: Array  # (n, q, P) of full rank in the seen cells
    y: Array  # (n, q) any finite number where not seen
    seen: Mask  # (n, q)
    loadings: Array  # (q, k) L
    block: Index  # (n,) counted from zero
    group: Index  # (n,) which S each participant has

    @cached_property
    def patterns(self) -> tuple[Index, Mask, Index]:
        """The group (K,) and the seen slots (K, q) of each distinct pattern, and each participant's pattern (n,)."""
        distinct, place = np.unique(np.column_stack([self.group, self.seen]), axis=0, return_inverse=True)
        return distinct[:, 0], distinct[:, 1:] > 0, place.ravel()

    @cached_property
    def _summing(self) -> csr_array:
        return csr_array((np.ones(len(self.block)), (self.block, np.arange(len(self.block)))))

    def block_sums(self, values: Array) -> Array:
        """Sum values (n, ...) within each block."""
        return np.reshape(self._summing @ values.reshape(len(values), -1), (-1, *values.shape[1:]))


class BlockGls:
    """Generalised least squares at known covariances: `within` (groups, q, q) is S, and `between` (k, k) is D.

    It raises LinAlgError if the covariance of someone's seen values is not positive definite.
    """

    def __init__(self, data: BlockData, within: Array, between: Array, reml: bool) -> None:
        self.data = data
        self.within = within
        self.between = between
        self.reml = reml
        group, seen, pattern = data.patterns
        both = seen[:, :, None] & seen[:, None]
        weights, log_within, positive = invert(np.where(both, within[group], np.eye(seen.shape[1])))
        if not positive.all():
            raise np.linalg.LinAlgError("A covariance is not positive definite.")
        self.weights: Array = (weights * both)[pattern]  # (n, q, q) W
        self.loaded: Array = self.weights @ data.loadings  # (n, q, k) W L
        self.totals = data.block_sums(data.loadings.T @ self.loaded)  # (blocks, k, k) M
        inflation = np.eye(len(between)) + self.totals @ between
        self.posterior: Array = between @ np.linalg.inv(inflation)  # (blocks, k, k) C

        self.weighted_design = self.solve(data.z)  # (n, q, P)
        information = np.tensordot(data.z, self.weighted_design, ((0, 1), (0, 1)))
        phi, log_information, positive = invert(information[None])
        if not positive.all():
            raise np.linalg.LinAlgError("The coefficients' information is singular.")
        self.phi: Array = phi[0]
        self.beta: Array = self.phi @ np.tensordot(data.y, self.weighted_design, 2)
        self.residuals: Array = data.y - data.z @ self.beta
        self.weighted_residuals: Array = self.solve(self.residuals[..., None])[..., 0]  # (n, q)

        deviance = log_within[pattern].sum() + np.linalg.slogdet(inflation)[1].sum()
        deviance += np.vdot(self.residuals, self.weighted_residuals) + data.seen.sum() * np.log(2 * np.pi)
        if reml:
            deviance += log_information[0] - len(self.beta) * np.log(2 * np.pi)
        self.loglik = float(-deviance / 2)

    def solve(self, columns: Array) -> Array:
        """Multiply `columns` (n, q, m) by the precision of all the seen values."""
        shared = self.posterior @ self.data.block_sums(self.loaded.mT @ columns)
        return np.asarray(self.weights @ columns - self.loaded @ shared[self.data.block])

    @cached_property
    def block_residuals(self) -> Array:
        """The weighted residuals, summed by block and outcome, (blocks, k). Times D, they estimate the intercepts."""
        return self.data.block_sums(self.weighted_residuals @ self.data.loadings)

    @property
    def conditional_residuals(self) -> Array:
        """Every cell's expected residual (n, q), given all the values that its block has."""
        return self.expected(self.weighted_residuals)

    def expected(self, weighted: Array) -> Array:
        """Multiply `weighted` (n, q) by the covariance of all cells, seen or not."""
        data = self.data
        intercepts = (data.block_sums(weighted @ data.loadings) @ self.between)[data.block] @ data.loadings.T
        return np.asarray(intercepts + (self.within[data.group] @ weighted[..., None])[..., 0])

    @cached_property
    def scores(self) -> tuple[Array, Array]:
        """The log-likelihood's derivatives by the entries of each S (groups, q, q), and by those of D (k, k)."""
        data = self.data
        residuals = self.weighted_residuals
        own = residuals[:, :, None] * residuals[:, None] - self.weights
        own += self.loaded @ self.posterior[data.block] @ self.loaded.mT
        shared = self.block_residuals.T @ self.block_residuals
        shared -= (self.totals - self.totals @ self.posterior @ self.totals).sum(axis=0)
        if self.reml:
            design = self.weighted_design
            own += np.tensordot(design, self.phi, 1) @ design.mT
            summed = data.block_sums(data.loadings.T @ design)
            shared += (summed @ self.phi @ summed.mT).sum(axis=0)
        return np.array([own[data.group == group].sum(axis=0) for group in range(len(self.within))]) / 2, shared / 2
