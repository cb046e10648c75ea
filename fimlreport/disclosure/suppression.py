"""The linear algebra of cell suppression: which estimates can be shown together without revealing a small group.

A least-squares estimate is a weighted sum of the values, so a reader can work out any sum whose weights lie in the
span of those that are shown. A group's leverage is the largest share of such a sum's squared weights that can fall on
its values. At 1, the reader has a sum of its values alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask

TOLERANCE = 1e-7


@dataclass(frozen=True)
class ColumnSpace:
    """The column space of a design matrix X (n, p), in which the weights of every estimate lie."""

    basis: Array  # (n, r) orthonormal
    loadings: Array  # (r, p), with X / scale = basis @ loadings
    scale: Array  # (p,) the columns' lengths

    @classmethod
    def of(cls, x: Array) -> Self:
        scale = np.sqrt(np.einsum("np,np->p", x, x))
        scale[scale == 0] = 1
        left, singular, right = np.linalg.svd(x / scale, full_matrices=False)
        kept = singular > TOLERANCE
        return cls(left[:, kept], singular[kept, None] * right[kept], scale)

    def weights(self, contrasts: Array) -> Array:
        """Return the weights X (X'X)^- c of contrasts (c, p), in the basis. One that is not estimable gets zeros."""
        scaled = contrasts / self.scale
        weights = scaled @ np.linalg.pinv(self.loadings)
        errors = np.linalg.norm(weights @ self.loadings - scaled, axis=1)
        return np.where((errors <= np.sqrt(TOLERANCE) * np.linalg.norm(scaled, axis=1))[:, None], weights, 0)


def isolated_groups(basis: Array, used: Mask) -> list[Index]:
    """Find each row, and each pair of rows, that a regression on the `used` rows of `basis` (n, r) sets apart.

    With the hat matrix H, a fitted sum rests on row i alone if H_ii = 1, and on rows i and j alone if their block of
    I - H is singular, for which one of them needs a leverage of a half or more.
    """
    rows = np.flatnonzero(used)
    own = basis[rows]
    values, vectors = np.linalg.eigh(own.T @ own)
    kept = values > TOLERANCE**1.5
    own = own @ (vectors[:, kept] / np.sqrt(values[kept]))
    residual = 1 - np.einsum("nr,nr->n", own, own)
    alone = residual < TOLERANCE
    groups: set[tuple[int, ...]] = {(int(row),) for row in np.flatnonzero(alone)}
    for first in np.flatnonzero((residual < 0.5 + TOLERANCE) & ~alone):
        singular = (own @ own[first]) ** 2 > (1 - TOLERANCE) * residual[first] * residual
        partners = np.flatnonzero(singular & ~alone).tolist()
        groups |= {tuple(sorted((int(first), second))) for second in partners if second != first}
    return [rows[list(group)] for group in sorted(groups)]


def admitted(weights: Array, basis: Array, groups: Sequence[Index], most: float) -> Mask:
    """Admit estimates in order, for as long as no group's leverage in the span of the admitted ones passes `most`.

    `weights` (c, r) are in `basis` (n, r), and each group lists rows of that. Return a mask (c,).
    """
    cells = np.zeros((len(groups), max(map(len, groups)), basis.shape[1]))
    for place, group in enumerate(groups):
        cells[place, : len(group)] = basis[group]
    hat_blocks = np.zeros((len(groups), cells.shape[1], cells.shape[1]))
    span = np.empty((0, basis.shape[1]))
    shown = np.ones(len(weights), bool)
    for row, vector in enumerate(weights):
        new = vector - (span @ vector) @ span
        length = np.linalg.norm(new)
        if length <= TOLERANCE * np.linalg.norm(vector):
            continue
        own = cells @ (new / length)
        blocks = hat_blocks + own[:, :, None] * own[:, None, :]
        shown[row] = np.linalg.eigvalsh(blocks).max() <= most
        if shown[row]:
            hat_blocks = blocks
            span = np.vstack([span, new / length])
    return shown
