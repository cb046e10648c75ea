"""The second derivatives of the likelihood with blocks, by the T parameters of each group's S and then of D.

V is the covariance of all seen values, V_t its derivative, and U repeats L down a block. In the notation of
`likelihood`, with A_i = W_i L, a block has inv(V) = W - A C A', inv(V) U = A R for R = I - C M, and U' inv(V) U = M R.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from fimlreport.engine.arrays import Array, Index, chunks
from fimlreport.engine.blocks.likelihood import BlockGls
from fimlreport.engine.linalg.pairs import all_pairs


@dataclass(frozen=True)
class BlockInformation:
    """The terms of the information that are linear in V. The curvature of the parameters' own maps is left out."""

    gls: BlockGls
    within: Array  # (groups, t, q, q) the derivatives of each S
    between: Array  # (u, k, k) those of D

    @cached_property
    def pulls(self) -> Array:
        """Z' inv(V) V_t inv(V) r, (T, P). Times minus Phi, it is the coefficients' derivative."""
        return self._bilinear(self.gls.weighted_design, self.gls.weighted_residuals[..., None])[..., 0]

    @cached_property
    def slopes(self) -> Array:
        """Z' inv(V) V_t inv(V) Z, (T, P, P). With Phi on both sides, it is the derivative of Phi."""
        return self._bilinear(self.gls.weighted_design, self.gls.weighted_design)

    @cached_property
    def average(self) -> Array:
        """The mean of the observed and the expected information, (T, T) (Gilmour, Thompson and Cullis 1995)."""
        forms = self._quadratic(self.gls.weighted_residuals[..., None])
        return np.asarray(forms - self.pulls @ self.gls.phi @ self.pulls.T) / 2

    @property
    def expected(self) -> Array:
        """tr(P V_s P V_t) / 2, (T, T), where P is inv(V) and, under REML, less its part along the design."""
        traces = self._traces()
        if self.gls.reml:
            root = np.linalg.cholesky(self.gls.phi)
            whitened = (root.T @ self.slopes @ root).reshape(len(traces), -1)
            traces += whitened @ whitened.T - 2 * self._quadratic(self.gls.weighted_design @ root)
        return traces / 2

    @cached_property
    def _remaining(self) -> Array:
        """R, (blocks, k, k)."""
        return np.asarray(np.eye(self.between.shape[1]) - self.gls.posterior @ self.gls.totals)

    def _summed(self, columns: Array) -> Array:
        """Return U' z, (blocks, k, c), for `columns` z (n, q, c)."""
        return self.gls.data.block_sums(self.gls.data.loadings.T @ columns)

    def _bilinear(self, left: Array, right: Array) -> Array:
        """Return left' V_t right, (T, c, d), for columns (n, q, c) and (n, q, d)."""
        members = (self.gls.data.group == group for group in range(len(self.within)))
        parts = [_bilinear(slopes, left[own], right[own]) for slopes, own in zip(self.within, members, strict=True)]
        return np.concatenate([*parts, _bilinear(self.between, self._summed(left), self._summed(right))])

    def _quadratic(self, columns: Array) -> Array:
        """Return the sum of z' V_s inv(V) V_t z, (T, T), over the `columns` z (n, q, c)."""
        gls = self.gls
        summed = self._summed(columns)
        within = self._within_traces(columns @ columns.mT)
        crossed = np.zeros((len(within), *self.between.shape[1:]))
        for blocks, moved in self._moved(columns):
            within -= np.tensordot(_times(gls.posterior[blocks], moved), moved, ((0, 1, 3), (0, 1, 3)))
            crossed += self._crossed(blocks, moved, summed[blocks])
        return self._joined(within, crossed, summed @ summed.mT)

    def _traces(self) -> Array:
        """Return tr(inv(V) V_s inv(V) V_t), (T, T)."""
        gls = self.gls
        shared = gls.loaded @ gls.posterior[gls.data.block] @ gls.loaded.mT
        within = self._within_traces(gls.weights - 2 * shared)
        crossed = np.zeros((len(within), *self.between.shape[1:]))
        for blocks, moved in self._moved(gls.loaded):
            shrunk = _times(gls.posterior[blocks], moved)
            within += np.tensordot(shrunk, shrunk, ((0, 1, 3), (0, 3, 1)))
            crossed += self._crossed(blocks, moved, self._remaining[blocks].mT)
        return self._joined(within, crossed, gls.totals @ self._remaining)

    def _crossed(self, blocks: Index, moved: Array, right: Array) -> Array:
        """Sum R' F_s right' over some blocks, (groups t, k, k), for F from `_moved` and `right` (blocks, k, c)."""
        return np.tensordot(_times(self._remaining[blocks].mT, moved), right, ((0, 3), (0, 2))).swapaxes(0, 1)

    def _joined(self, within: Array, crossed: Array, by_block: Array) -> Array:
        """Complete the matrix: tr(crossed_s K_u) beside it, and sum tr(K_u M R K_v by_block) for D's derivatives K."""
        beside = np.tensordot(crossed, self.between, ((1, 2), (1, 2)))
        between = _double_traces(self.between, self.gls.totals @ self._remaining, by_block)
        return np.block([[within, beside], [beside.T, between]])

    def _within_traces(self, matrices: Array) -> Array:
        """Return sum_i tr(S_s W_i S_t X_i), (groups t, groups t), for symmetric `matrices` X_i (n, q, q)."""
        members = (self.gls.data.group == group for group in range(len(self.within)))
        parts = zip(self.within, members, strict=True)
        return np.asarray(block_diag(*(_double_traces(s, self.gls.weights[own], matrices[own]) for s, own in parts)))

    def _moved(self, columns: Array) -> Iterator[tuple[Index, Array]]:
        """Yield some blocks of one size at a time, and F_s = A' V_s z for each, (blocks, k, groups t, c)."""
        data = self.gls.data
        groups, count, q, _ = self.within.shape
        k, c = self.between.shape[1], columns.shape[2]
        order = np.argsort(data.block, kind="stable")
        sizes = np.bincount(data.block)
        starts = np.cumsum(sizes) - sizes
        for size in np.unique(sizes[sizes > 0]):
            alike = np.flatnonzero(sizes == size)
            for part in chunks(len(alike), groups * q * q * k * c):
                blocks = alike[part]
                rows = order[starts[blocks, None] + np.arange(size)]
                member = data.group[rows, None] == np.arange(groups)
                loaded = (member[..., None, None] * self.gls.loaded[rows][:, :, None]).reshape(*rows.shape, -1)
                products = (loaded.mT @ columns[rows].reshape(*rows.shape, -1)).reshape(-1, groups, q, k, q, c)
                by_entry = products.swapaxes(3, 4).reshape(-1, groups, q * q, k * c)
                moved = self.within.reshape(groups, count, q * q) @ by_entry
                yield blocks, np.ascontiguousarray(moved.reshape(len(blocks), groups * count, k, c).swapaxes(1, 2))


def _times(matrices: Array, moved: Array) -> Array:
    """Multiply each block's (k, t, c) values by its own of the `matrices` (blocks, k, k)."""
    return np.reshape(matrices @ moved.reshape(*moved.shape[:2], -1), moved.shape)


def _bilinear(slopes: Array, left: Array, right: Array) -> Array:
    """Return sum_i left_i' S_t right_i, (t, c, d), for `slopes` S_t (t, q, q), left (n, q, c) and right (n, q, d)."""
    _, q, d = right.shape
    found = np.zeros((len(slopes), left.shape[2], d))
    for slot in range(q):
        products = (left[:, slot].T @ right.reshape(len(right), q * d)).reshape(-1, q, d)
        found += np.tensordot(slopes[:, slot], products, (1, 1))
    return found


def _double_traces(slopes: Array, first: Array, second: Array) -> Array:
    """Return sum_i tr(S_s X_i S_t Y_i), (t, t), for `slopes` S_t (t, q, q), and symmetric X and Y (n, q, q)."""
    pairs = all_pairs(slopes.shape[1])
    by_entry = pairs.double_traces((pairs.pack(first).T @ pairs.pack(second))[None])[0]
    return np.asarray(pairs.pack(slopes) @ by_entry @ pairs.pack(slopes).T)
