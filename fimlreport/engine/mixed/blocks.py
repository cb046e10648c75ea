"""A random intercept for each block of participants, in a model of one outcome.

With c the column of ones and t the intercepts' variance, a block's precision is W - W c w c' W, where w = t / (1 + t A)
and A = c' W c. So a block needs only sums over its members. Taking each block's predicted intercept out of the columns
of X and y leaves every formula for independent participants in place, and adds the terms that are worked out here.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fimlreport.engine.arrays import Array, Index


@dataclass(frozen=True)
class Membership:
    """The block of each participant, as they are arranged in groups."""

    block: Index  # (G, m); padding may be in any, as it holds zeros

    @cached_property
    def _indicator(self) -> csr_array:
        return csr_array((np.ones(self.block.size), (self.block.ravel(), np.arange(self.block.size))))

    def sums(self, values: Array) -> Array:
        """Sum values (B, G, ..., m) within each of the N blocks, to give (B, ..., N)."""
        moved = np.moveaxis(values, (1, -1), (0, 1))
        sums = self._indicator @ moved.reshape(self.block.size, -1)
        return np.moveaxis(np.asarray(sums).reshape(-1, *moved.shape[2:]), 0, -1)

    def spread(self, values: Array) -> Array:
        """Give each participant their block's values (B, ..., N), as (B, G, ..., m)."""
        return np.moveaxis(values[..., self.block], -2, 1)


@dataclass(frozen=True)
class Intercepts:
    """The N blocks' intercepts at one value of the variances."""

    members: Membership
    variance: Array  # (B,) t
    precision: Array  # (B, N) A
    sums: Array  # (B, P + 1, N) c' W X, then c' W y

    @cached_property
    def kept(self) -> Array:
        """The share (B, N) of a block's mean that its intercept leaves, 1 / (1 + t A)."""
        return 1 / (1 + self.variance[:, None] * self.precision)

    @property
    def spread(self) -> Array:
        """The variance w (B, N) of each intercept, given the values and the coefficients."""
        return self.variance[:, None] * self.kept

    @property
    def predicted(self) -> Array:
        """Each block's predicted intercept (B, P + 1, N) in each column of X and y."""
        return self.spread[:, None] * self.sums


@dataclass(frozen=True)
class BlockTerms:
    """What the blocks add to the derivatives by the A components, the last of which is t.

    V is the covariance of all values, and u and v are columns of X or, last, the residuals.
    """

    products: Array  # (B, P + 1, P + 1) u' inv(V) D_t inv(V) v
    trace: Array  # (B,) tr(inv(V) D_t)
    double_products: Array  # (B, A, A, P + 1, P + 1) their part of u' inv(V) D_k inv(V) D_l inv(V) v
    double_traces: Array  # (B, A, A) their part of tr(inv(V) D_k inv(V) D_l)


def block_terms(intercepts: Intercepts, basis: Array, loaded_ones: Array, loaded: Array, residual: Array) -> BlockTerms:
    """Work out the blocks' terms.

    `basis` (T, 2 d, 2 d) has the E_k. `loaded_ones` (B, G, 2 d, m) is L W c, and `loaded` (B, G, 2 d, P + 1, m) is L W
    times the centred columns of X and the residuals, which `residual` (B, P + 1) makes from X and y.
    """
    size, groups, _, width, _ = loaded.shape
    kept = intercepts.kept
    spread = intercepts.spread
    through = intercepts.sums * kept[:, None]  # c' inv(V) u
    through[:, -1] = (residual[:, None] @ through)[:, 0]
    turned = np.einsum("kij,bgim->bgkjm", basis, loaded_ones)
    own = np.einsum("bgkjm,bgjum->bgkum", turned, np.concatenate([loaded, loaded_ones[:, :, :, None]], axis=3))
    by_group = [intercepts.members.sums(own * (np.arange(groups) == g)[:, None, None, None]) for g in range(groups)]
    pulls = np.concatenate(by_group, axis=1)  # (B, G T, P + 2, N) c' W D_k W u, and last c' W D_k W c
    count = pulls.shape[1]
    flat = pulls[:, :, :-1].reshape(size, count * width, -1)
    ones = pulls[:, :, -1]

    double_products = np.empty((size, count + 1, width, count + 1, width))
    double_products[:, :-1, :, :-1] = (-(flat * spread[:, None]) @ flat.mT).reshape(size, count, width, count, width)
    across = (flat * kept[:, None]) @ through.mT
    double_products[:, :-1, :, -1] = across.reshape(size, count, width, width)
    double_products[:, -1, :, :-1] = across.mT.reshape(size, width, count, width)
    precision = intercepts.precision * kept  # c' inv(V) c
    double_products[:, -1, :, -1] = (through * precision[:, None]) @ through.mT

    double_traces = np.empty((size, count + 1, count + 1))
    double_traces[:, :-1, :-1] = (ones * spread[:, None] ** 2) @ ones.mT
    double_traces[:, :-1, -1] = double_traces[:, -1, :-1] = np.vecdot(ones, kept[:, None] ** 2)
    double_traces[:, -1, -1] = np.vecdot(precision, precision)
    return BlockTerms(through @ through.mT, precision.sum(axis=1), double_products.swapaxes(2, 3), double_traces)
