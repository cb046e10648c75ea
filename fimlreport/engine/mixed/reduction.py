"""Reduce rows in long form to a few for each participant, after which no step's cost depends on the rows.

A participant's values of one outcome are y = X b + Z u + e, with r random effects u and independent errors e. Rotate
them so that only the first r rows involve u. Those are the participant's own. The others are independent, and are
pooled over participants into one matrix of cross-products.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.linalg.batched import orthonormalise, scaled_inverse
from fimlreport.engine.linalg.collinearity import COLLINEAR, ESTIMABLE
from fimlreport.engine.mixed.blocks import Membership

ROUNDING = 1e-22  # residuals with less than this share of the values' sum of squares are rounding error


@dataclass(frozen=True)
class LongDesign:
    """The rows of n participants, each one's together. Each has a row, and in a fit each group has someone."""

    x: Array  # (rows, p) the fixed effects of each outcome
    z: Array  # (rows, r) the random effects of each outcome
    participant: Index  # (rows,) ascending from zero
    group: Index  # (n,) those of one group share their variances
    block: Index | None = None  # (n,) with one outcome, those of one block share a random intercept; z starts with ones

    @cached_property
    def counts(self) -> Index:
        return np.bincount(self.participant)

    @cached_property
    def _starts(self) -> Index:
        return np.cumsum(self.counts) - self.counts

    def take(self, participants: Index) -> tuple[Self, Index]:
        """Return the design of these participants, and the places of its rows. Groups and blocks keep their numbers."""
        counts = self.counts[participants]
        participant = np.repeat(np.arange(len(counts)), counts)
        rows = np.arange(len(participant)) + (self._starts[participants] - np.cumsum(counts) + counts)[participant]
        block = None if self.block is None else self.block[participants]
        return type(self)(self.x[rows], self.z[rows], participant, self.group[participants], block), rows

    def sums(self, values: Array) -> Array:
        """Sum values (..., rows) within each participant, to give (..., n)."""
        return np.add.reduceat(values, self._starts, axis=-1)

    def earlier_sums(self, values: Array) -> Array:
        """Sum values (..., rows) over each row's earlier rows of the same participant."""
        before = np.cumsum(values, axis=-1) - values
        return before - self.spread(before[..., self._starts])

    def spread(self, values: Array) -> Array:
        """Repeat each participant's values (..., n) on their rows, to give (..., rows)."""
        return np.repeat(values, self.counts, axis=-1)

    def own_slopes(self, times: Array, y: Array) -> Array:
        """Return each participant's least-squares slope (..., n) of y (..., rows) on `times`, or NaN without two."""
        seen = (~np.isnan(y)).astype(float)
        elapsed = (times - self.spread(times[self._starts])) * seen
        centred = (elapsed - self.spread(self.sums(elapsed) / np.maximum(self.sums(seen), 1))) * seen
        squares = self.sums(centred**2)
        has_slope = squares > ROUNDING * self.sums(elapsed**2)
        return np.asarray(self.sums(centred * np.nan_to_num(y)) / np.where(has_slope, squares, np.nan))

    @cached_property
    def members(self) -> list[Index]:
        return [np.flatnonzero(self.group == group) for group in range(self.group.max() + 1)]

    def grouped(self, values: Array) -> Array:
        """Arrange values (B, ..., n) as (B, groups, ..., m). Zeros pad each group to the size m of the largest."""
        if len(self.members) == 1:
            return values[:, None]
        padded = np.zeros((len(values), len(self.members), *values.shape[1:-1], max(map(len, self.members))))
        for group, members in enumerate(self.members):
            padded[:, group, ..., : len(members)] = values[..., members]
        return padded

    def ungrouped(self, padded: Array) -> Array:
        """Undo `grouped`."""
        values = np.empty((len(padded), *padded.shape[2:-1], len(self.group)))
        for group, members in enumerate(self.members):
            values[..., members] = padded[:, group, ..., : len(members)]
        return values

    @cached_property
    def fixed(self) -> tuple[Array, Array]:
        """The fixed effects' columns in standard units (p, rows), and the matrix T such that they are x T."""
        return _standard_columns(self.x)

    @cached_property
    def random(self) -> tuple[Array, Array]:
        """The random effects' columns in standard units (r, rows), and the matrix T such that they are z T."""
        return _standard_columns(self.z)


def _standard_columns(columns: Array) -> tuple[Array, Array]:
    """Make the columns orthogonal, with a mean square of one. One that depends on earlier ones becomes zero."""
    lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    lengths[lengths == 0] = 1
    basis, triangle = orthonormalise(columns / lengths)
    size = np.sqrt(len(columns))
    return basis.T * size, np.linalg.inv(triangle) * size / lengths[:, None]


@dataclass(frozen=True)
class Reduced:
    """B data sets of K outcomes, in G groups of m participants who each have d = K r rows of their own.

    There are P = K p coefficients, those of one outcome together. Participants are on the last axis, where products
    of many small matrices are fastest.
    """

    loadings: Array  # (B, G, 2 d, d, m) the own rows' loadings on the d random effects, then on their d errors
    absent: Array  # (B, G, d, m) 1 for an own row that the participant has too few times to fill
    columns: Array  # (B, G, d, P + 1, m) the own rows of X, then of y
    pooled: Array  # (B, G, K, P + 1, P + 1) the cross-products of all other rows
    pooled_rows: Array  # (B, G, K) their number
    kept: Mask  # (B, P) the columns that do not depend on earlier ones; the others are zero
    values: Array  # (B,) the number of values
    blocks: Membership | None

    def take(self, members: Index) -> Self:
        return replace(self, **{name: value[members] for name, value in vars(self).items() if name != "blocks"})


@dataclass(frozen=True)
class MixedProblem:
    """The reduced data in standard units, and the way back to the caller's units."""

    design: LongDesign
    data: Reduced
    origin: Array  # (B, K, p) least squares' coefficients of the standard columns, which were taken from y
    scale: Array  # (B, K) the root mean square of their residuals
    inverse: Array  # (B, K, p, p) of the standard columns' cross-products
    null: Array  # (B, K, p, p) its columns span the standard coefficients that the data do not identify
    counts: Array  # (B, K) of each outcome's values
    rest: Array  # (B, K, p + 1, rows) what each participant's random effects leave of x and y
    rest_rows: Array  # (B, K, n) the number of independent rows that this amounts to

    def standard(self, contrasts: Array) -> tuple[Array, Array, Mask]:
        """Convert contrasts (c, K, p) of the caller's coefficients.

        Return the contrasts (B, c, P) of the fitted coefficients, what to add to their estimates (B, c), and which of
        them are estimable (B, c).
        """
        turned = contrasts @ self.design.fixed[1]
        unseen = np.einsum("ckp,bkpq->bckq", turned, self.null)
        estimable = (np.abs(unseen).max(axis=3) <= ESTIMABLE * np.abs(turned).max(axis=2)).all(axis=2)
        scaled = (turned * self.scale[:, None, :, None]).reshape(len(self.scale), len(contrasts), -1)
        return scaled, np.einsum("ckp,bkp->bc", turned, self.origin), estimable

    def independent_variance(self, contrasts: Array) -> Array:
        """Return the variances (B, c) of contrasts (c, K, p), had the values been independent with variance one."""
        turned = contrasts @ self.design.fixed[1]
        return np.asarray(np.einsum("ckp,bkpq,ckq->bc", turned, self.inverse, turned))


def reduce_rows(design: LongDesign, y: Array) -> MixedProblem:
    """Reduce the values y (B, K, rows), which are NaN where missing. An outcome with no residual is left out."""
    x = design.fixed[0]
    z = design.random[0]
    seen = ~np.isnan(y)
    y = np.where(seen, y, 0)
    columns = np.empty((*y.shape[:2], len(z) + len(x) + 1, y.shape[2]))
    np.multiply(z, seen[:, :, None], out=columns[:, :, : len(z)])
    masked = np.multiply(x, seen[:, :, None], out=columns[:, :, len(z) : -1])

    gram = masked @ x.T
    inverse, kept = scaled_inverse(gram, COLLINEAR, seen.sum(axis=2, keepdims=True) * np.ones(len(x)))
    origin = (inverse @ (y @ x.T)[..., None])[..., 0]
    residuals = y - (origin @ x) * seen
    squares = np.vecdot(residuals, residuals)
    usable = (squares > ROUNDING * np.vecdot(y, y)) & (seen.sum(axis=2) > kept.sum(axis=2))
    seen &= usable[..., None]
    kept &= usable[..., None]
    counts = seen.sum(axis=2).astype(float)
    scale = np.sqrt(np.where(usable, squares, 1) / np.maximum(counts, 1))
    columns[:, :, -1] = residuals / scale[..., None]
    masked[~kept] = 0
    columns[~usable] = 0

    own, filled = _rotate(design, columns, len(z))
    rest = columns[:, :, len(z) :]
    rest_rows = design.sums(seen.astype(float)) - filled.sum(axis=2)
    pooled, pooled_rows = _pool(design, rest, rest_rows)
    loadings, own_columns = _join_outcomes(own, filled)
    absent = 1 - design.grouped(filled.reshape(len(y), -1, filled.shape[-1]))
    data = Reduced(
        design.grouped(loadings),
        absent,
        design.grouped(own_columns),
        pooled,
        pooled_rows,
        kept.reshape(len(y), -1),
        counts.sum(axis=1),
        None
        if design.block is None
        else Membership(design.grouped(design.block[None].astype(float))[0].astype(np.intp)),
    )
    null = np.eye(len(x)) - (inverse @ gram) * usable[..., None, None]
    return MixedProblem(design, data, origin, scale, inverse, null, counts, rest, rest_rows)


def _rotate(design: LongDesign, columns: Array, effects: int) -> tuple[Array, Array]:
    """Sweep the first `effects` of the columns (B, K, c, rows) out of all, in place and within each participant.

    This is Gram and Schmidt's method. Return each participant's own rows (B, K, r, c, n), and 1 for each of them
    (B, K, r, n) that exists.
    """
    own = np.zeros((*columns.shape[:2], effects, columns.shape[2], len(design.counts)))
    filled = np.zeros_like(own[:, :, :, 0])
    for effect in range(effects):
        pivot = columns[:, :, effect, None]
        products = design.sums(pivot * columns[:, :, effect:])
        square = products[:, :, :1]
        exists = square > COLLINEAR
        length = np.sqrt(np.where(exists, square, np.inf))
        own[:, :, effect, effect:] = products / length
        filled[:, :, effect] = exists[:, :, 0]
        columns[:, :, effect + 1 :] -= pivot * design.spread(products[:, :, 1:] / length**2)
    return own, filled


def _places(outcome: int, width: int) -> Index:
    """Return the places, among all P + 1 columns, of one outcome's `width` coefficients and of y."""
    return np.append(np.arange(outcome * width, (outcome + 1) * width), -1)


def _pool(design: LongDesign, rest: Array, rest_rows: Array) -> tuple[Array, Array]:
    """Return each group's cross-products of the `rest` (B, G, K, P + 1, P + 1), and their rows (B, G, K)."""
    size, outcomes, width, _ = rest.shape
    total = outcomes * (width - 1) + 1
    pooled = np.zeros((size, len(design.members), outcomes, total, total))
    for group in range(len(design.members)):
        rows = rest if len(design.members) == 1 else rest.compress(design.group[design.participant] == group, axis=-1)
        products = rows @ rows.mT
        for outcome in range(outcomes):
            places = _places(outcome, width - 1)
            pooled[:, group, outcome, places[:, None], places] = products[:, outcome]
    return pooled, design.grouped(rest_rows).sum(axis=-1)


def _join_outcomes(own: Array, filled: Array) -> tuple[Array, Array]:
    """Stack the outcomes' own rows. Return the loadings (B, 2 d, d, n) and the columns (B, d, P + 1, n)."""
    size, outcomes, effects, width, n = own.shape
    coefficients = width - effects - 1
    d = outcomes * effects
    loadings = np.zeros((size, 2 * d, d, n))
    columns = np.zeros((size, d, outcomes * coefficients + 1, n))
    for outcome in range(outcomes):
        rows = slice(outcome * effects, (outcome + 1) * effects)
        loadings[:, rows, rows] = own[:, outcome, :, :effects].swapaxes(1, 2)
        columns[:, rows, _places(outcome, coefficients)] = own[:, outcome, :, effects:]
    loadings[:, np.arange(d, 2 * d), np.arange(d)] = filled.reshape(size, d, n)
    return loadings, columns
