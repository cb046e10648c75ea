"""A regression problem in standard units: features centred and scaled, outcomes less their least-squares fit.

Participant i's mean is x_i' M, with M of shape (p, q) and x_i[0] = 1. Either every entry of M is a coefficient, in
row-major order, or M = ties @ coefficients with `ties` of shape (p, q, P). The second form holds any design
matrix: a predictor that changes between slots is one feature for each slot.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, diagonal, weighted_grams
from fimlreport.engine.gaussian.patterns import Patterns, compress
from fimlreport.engine.linalg.batched import generalised_inverse, orthonormalise
from fimlreport.engine.linalg.collinearity import COLLINEAR, ESTIMABLE, EXACT


@dataclass(frozen=True)
class Problem:
    """The compressed data and their least squares. The caller's coefficients are origin + to_raw @ beta."""

    data: Patterns
    basis: Array | None  # (B, p q, P) from beta to M; None for the identity
    origin: Array  # (B, P) least squares
    to_raw: Array  # (B, P, P) upper triangular
    kept: Mask  # (B, P) false for a coefficient that depends on earlier ones, which stays at zero
    null: Array  # (B, P, P) columns that span the design's null space
    scale: Array  # (B, q) each slot's unit
    residual_df: Array  # (B, q) of least squares
    group_df: Array  # (B, groups, q) each group's part of those
    residual_variance: Array  # (B, q) of least squares, in the caller's units; zero if the fit is exact
    constant: Mask  # (B, q) all of a slot's values are equal
    unscaled: Array  # (B, P, P) inv(Z'Z), in the caller's units of the outcomes
    x_centre: Array  # (p,)
    x_scale: Array  # (p,)

    def features(self, x: Array) -> Array:
        """Put the caller's features (..., p) in standard units."""
        return (x - self.x_centre) / self.x_scale

    def expand(self, beta: Array) -> Array:
        """Return the matrix M, (B, c, p, q), of each coefficient vector in `beta` (B, c, P)."""
        flat = beta if self.basis is None else beta @ self.basis.mT
        return flat.reshape(*beta.shape[:2], self.data.x.shape[2], self.data.y.shape[2])

    def reduce(self, gradients: Array) -> Array:
        """Turn derivatives by M (B, p q, c) into derivatives by the coefficients (B, P, c)."""
        return gradients if self.basis is None else self.basis.mT @ gradients

    def reduce_square(self, matrices: Array) -> Array:
        """Turn an information matrix of M (B, p q, p q) into that of the coefficients (B, P, P)."""
        return matrices if self.basis is None else self.basis.mT @ matrices @ self.basis

    def expand_square(self, matrices: Array) -> Array:
        """Turn a covariance of the coefficients (B, P, P) into that of M (B, p q, p q)."""
        return matrices if self.basis is None else self.basis @ matrices @ self.basis.mT

    def estimable(self, contrasts: Array) -> Mask:
        """Say which of the contrasts (B, c, P), in standard units, the design identifies."""
        length = np.abs(contrasts).max(axis=-1, initial=0)
        if self.kept.all():
            return np.asarray(length > 0)
        return np.asarray(np.abs(contrasts @ self.null).max(axis=-1) < ESTIMABLE * length)

    def take(self, members: Index) -> Self:
        shared = ("data", "x_centre", "x_scale")
        own = {name: value[members] for name, value in vars(self).items() if name not in shared and value is not None}
        return replace(self, data=self.data.take(members), **own)

    def in_units(self, scale: Array) -> Self:
        """Divide the slots by `scale` (B, q)."""
        stretch = np.tile(scale, self.data.x.shape[2])
        basis = self.basis
        if basis is not None:
            basis = basis / stretch[..., None]
            lengths = np.linalg.norm(basis, axis=1)
            stretch = 1 / np.where(lengths > 0, lengths, 1)
            basis *= stretch[:, None]
        null = self.null if self.kept.all() else _unit_columns(self.null / stretch[..., None])
        data = replace(self.data, y=self.data.y / scale[:, None])
        return replace(self, data=data, basis=basis, to_raw=self.to_raw * stretch[:, None], null=null, scale=scale)


def _unit_columns(matrices: Array) -> Array:
    lengths = np.abs(matrices).max(axis=1, keepdims=True)
    return np.asarray(matrices / np.where(lengths > 0, lengths, 1))


def _each_slot(blocks: Array) -> Array:
    """Spread each slot's block (B, q, p, p) into one matrix (B, p q, p q), in the order of M's entries."""
    size, q, p, _ = blocks.shape
    full = np.zeros((size, p, q, p, q))
    full[:, :, np.arange(q), :, np.arange(q)] = blocks.swapaxes(0, 1)
    return full.reshape(size, p * q, p * q)


def standardise(y: Array, x: Array, ties: Array | None = None, group: Index | None = None, groups: int = 1) -> Problem:
    """Compress y (B, n, q), NaN where missing, and x (B or 1, n, p); solve least squares; decide the design's rank.

    `group` (B or 1, n) says which of the `groups` covariances each participant has.
    """
    size, _, q = y.shape
    p = x.shape[2]
    x_centre = x.mean(axis=(0, 1))
    x_centre[0] = 0
    # Any value of the slot is a good enough origin, and a constant slot then becomes exact zeros.
    first = np.take_along_axis(y, np.isnan(y).argmin(axis=1)[:, None], axis=1)[:, 0]
    first[np.isnan(first)] = 0
    data = compress(y, x, np.concatenate([np.broadcast_to(x_centre, (size, p)), first], axis=1), group, groups)

    x_scale = np.sqrt(np.einsum("brp,brp->p", data.x, data.x) / max(data.participants.sum(), 1))
    varies = x_scale > 1e-13 * np.abs(x_centre)
    x_scale[~varies] = 1
    x_scale[0] = 1
    data.x[...] *= varies / x_scale
    from_standard = np.diag(1 / x_scale)
    from_standard[0, 1:] = -(x_centre / x_scale)[1:]

    # Least squares needs X'X among those who have each slot, and X'y.
    grams = [weighted_grams(data.x[:, rows], data.seen[:, rows]) for rows in data.groups.rows]
    by_group = np.stack(grams, axis=1).reshape(size, groups, q, p * p)
    moments = by_group.sum(axis=1).reshape(size, q, p, p)
    cross = data.x.mT @ data.y
    floor = COLLINEAR * np.maximum(data.participants, 1)
    if ties is None:  # each slot has a regression of its own
        inverses, independent = generalised_inverse(moments, floor[:, None])
        fitted = (inverses @ cross.mT[..., None])[..., 0].mT
        basis = None
        inverse = _each_slot(inverses)
        kept = independent.mT.reshape(size, -1)
        gram = _each_slot(moments)
        to_raw = np.broadcast_to(_each_slot(np.broadcast_to(from_standard, (1, q, p, p))), inverse.shape)
        raw = from_standard @ fitted
        raw[:, 0] += first
        origin = raw.reshape(size, -1)
    else:  # the slots share one regression, in an orthonormal basis of the ties
        flat, triangle = orthonormalise((np.linalg.inv(from_standard) @ ties.reshape(p, -1)).reshape(p * q, -1))
        by_slot = flat.reshape(p, q, -1).swapaxes(0, 1)
        gram = flat.T @ (moments @ by_slot).swapaxes(1, 2).reshape(size, p * q, -1)
        inverse, kept = generalised_inverse(gram, floor)
        beta = inverse @ flat.T @ (cross + (moments[..., 0] * first[..., None]).mT).reshape(size, -1, 1)
        fitted = (flat @ beta).reshape(size, p, q)
        fitted[:, 0] -= first
        basis = np.broadcast_to(flat, (size, *flat.shape))
        inverses = by_slot @ inverse[:, None] @ by_slot.mT
        to_raw = np.broadcast_to(np.linalg.inv(triangle), inverse.shape)
        origin = (to_raw @ beta)[..., 0]

    # From here on the data are the residuals, so the likelihood's coefficients are small corrections.
    total = np.einsum("brq,brq->bq", data.y, data.y)
    data.y[...] -= (data.x @ fitted) * data.seen
    squares = np.einsum("brq,brq->bq", data.y, data.y)
    observed = diagonal(data.together)
    group_df = diagonal(data.together_by_group) - np.vecdot(by_group, inverses.reshape(size, 1, q, p * p))
    df = np.round(group_df.sum(axis=1), 6) if ties is not None else observed - independent.sum(axis=2)
    variance = np.where((df > 0) & (squares > EXACT * total), squares, 0) / np.where(df > 0, df, 1)
    null = np.zeros_like(inverse) if kept.all() else (np.eye(kept.shape[1]) - inverse @ gram) * ~kept[:, None]
    constant = (total <= observed * (1e-15 * first) ** 2) & (observed > 1)
    group_df = group_df.round(6) if groups > 1 else df[:, None]
    scale = np.ones((size, q))
    return Problem(
        data, basis, origin, to_raw, kept, null, scale, df, group_df, variance, constant, inverse, x_centre, x_scale
    )
