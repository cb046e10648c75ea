"""Rows grouped by their pattern of missing slots, with each large group compressed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.gaussian.conditioning import MissingIndex
from fimlreport.engine.gaussian.row_groups import RowGroups
from fimlreport.engine.linalg.batched import cholesky

LARGE = 2  # rows for each column, past which a pattern is compressed
JITTER = 1e-12  # relative; it lets a pattern whose features are collinear have a Cholesky factor


@dataclass(frozen=True)
class Patterns:
    """Rows with the same cross-products, within each pattern, as the participants that they stand for.

    Pattern b < B is member b's complete pattern with no participants: it owns the zero rows that pad that member.
    """

    x: Array  # (B, R, p)
    y: Array  # (B, R, q), zero where missing
    owner: Index  # (B, R) each row's pattern
    share: Array  # (B, R) the participants that each row stands for
    missing: Mask  # (G, q)
    counts: Array  # (G,)
    member: Index  # (G,) each pattern's covariance, among the B times groups
    groups: RowGroups

    @cached_property
    def seen(self) -> Array:
        """Return 1 where a row has the slot and 0 elsewhere, (B, R, q)."""
        return np.asarray(~self.missing, float).take(self.owner, axis=0)

    @cached_property
    def missing_index(self) -> MissingIndex:
        return MissingIndex(self.missing, self.counts, self.member, self.owner, self.groups)

    @cached_property
    def participants(self) -> Array:
        """Count each member's participants, (B,)."""
        return np.asarray(self.share.sum(axis=1))

    @cached_property
    def together_by_group(self) -> Array:
        """Count each group's participants who have both of two slots, (B, groups, q, q)."""
        counts = np.rint(self.groups.products(self.seen * self.share[..., None], self.seen))
        return counts.reshape(len(self.x), self.groups.count, *counts.shape[1:])

    @cached_property
    def together(self) -> Array:
        """Count the participants of any group who have both of two slots, (B, q, q)."""
        return np.asarray(self.together_by_group.sum(axis=1))

    def take(self, members: Index) -> Self:
        """Keep these `members` alone, which must be in increasing order."""
        renumbered = np.full(len(self.x), -1)
        renumbered[members] = np.arange(len(members))
        data_set, group = np.divmod(self.member, self.groups.count)
        kept = renumbered[data_set] >= 0
        owner = (np.cumsum(kept) - 1)[self.owner[members]]
        member = (renumbered[data_set] * self.groups.count + group)[kept]
        rows = (self.x[members], self.y[members], owner, self.share[members])
        return type(self)(*rows, self.missing[kept], self.counts[kept], member, self.groups)

    def joined(self, other: Self) -> Self:
        """Return these rows and patterns followed by those of `other`, which has the same members and groups."""
        return type(self)(
            x=np.concatenate([self.x, other.x], axis=1),
            y=np.concatenate([self.y, other.y], axis=1),
            owner=np.concatenate([self.owner, other.owner + len(self.missing)], axis=1),
            share=np.concatenate([self.share, other.share], axis=1),
            missing=np.concatenate([self.missing, other.missing]),
            counts=np.concatenate([self.counts, other.counts]),
            member=np.concatenate([self.member, other.member]),
            groups=RowGroups(np.concatenate([self.groups.label, other.groups.label]), self.groups.count),
        )

    def with_prior(self, weight: float) -> Self:
        """Add to each group `weight` imagined participants with uncorrelated unit residuals (Schafer 1997)."""
        size, _, slots = self.y.shape
        count = self.groups.count
        label = np.repeat(np.arange(count), slots)
        imagined = type(self)(
            x=np.zeros((size, len(label), self.x.shape[2])),
            y=np.tile(np.sqrt(weight) * np.eye(slots), (size, count, 1)),
            owner=count * np.arange(size)[:, None] + label,
            share=np.full((size, len(label)), weight / slots),
            missing=np.zeros((size * count, slots), bool),
            counts=np.full(size * count, float(weight)),
            member=np.arange(size * count),
            groups=RowGroups(label, count),
        )
        return self.joined(imagined)


def group_rows(missing: Mask, group: Index | None = None) -> tuple[Index, Index, Index]:
    """Sort each member's rows by their `group` (B or 1, n), if there is one, and then by their pattern (B, n, q).

    Return the flat order, and each pattern's start and size in it.
    """
    size, n, slots = missing.shape
    keys = np.zeros(((slots + 7) // 8, size, n), np.uint8)
    for slot in range(slots):
        keys[slot // 8] += missing[..., slot] * np.uint8(1 << slot % 8)
    if group is not None:
        keys = np.concatenate([keys, np.broadcast_to(group, (1, size, n)).astype(np.uint16)])
    order = (np.lexsort(keys) + n * np.arange(size)[:, None]).ravel()
    ordered = keys.reshape(len(keys), -1).take(order, axis=1)
    first = np.ones(size * n + 1, bool)
    first[1:-1] = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)
    first[::n] = True
    edges = np.flatnonzero(first)
    return order, edges[:-1], edges[1:] - edges[:-1]


def uncompressed(y: Array, x: Array, groups: RowGroups | None = None) -> Patterns:
    """Return one row for each participant, in their order, from y (B, n, q), NaN where missing, and x (B, n, p)."""
    size, n, slots = y.shape
    missing = np.isnan(y)
    groups = groups or RowGroups.one(n)
    order, starts, counts = group_rows(missing, groups.label[None] if groups.count > 1 else None)
    owner = np.empty(size * n, np.intp)
    owner[order] = np.repeat(size + np.arange(len(starts)), counts)
    member = starts // n * groups.count + groups.label[order[starts] % n]
    patterns = _after_padding(size, groups.count, missing.reshape(-1, slots)[order[starts]], counts, member)
    return Patterns(x, np.where(missing, 0, y), owner.reshape(size, n), np.ones((size, n)), *patterns, groups)


def compress(y: Array, x: Array, centre: Array, group: Index | None = None, groups: int = 1) -> Patterns:
    """Group [x, y] less `centre` (B, p + q) by pattern, leaving out rows with no outcome.

    A large pattern is replaced by the Cholesky factor of its cross-products, so that all later work stops growing
    with the participants. `group` (B or 1, n) says which of the `groups` covariances each participant has.
    """
    size, n, slots = y.shape
    features = x.shape[2]
    width = features + slots
    missing = np.isnan(y)
    order, starts, counts = group_rows(missing, group)
    patterns = missing[starts // n, order[starts] % n]
    useful = ~patterns.all(axis=1)
    patterns, starts, counts = (each[useful] for each in (patterns, starts, counts))
    member = starts // n * groups
    large = counts > LARGE * width
    if group is not None:
        member += np.broadcast_to(group, (size, n))[starts // n, order[starts] % n]

    columns = np.zeros((width, size * n + 1))  # the last entry stays zero, and pads
    body = columns[:, :-1].reshape(width, size, n)
    np.subtract(x.transpose(2, 0, 1), centre.T[:features, :, None], out=body[:features])
    np.subtract(y.transpose(2, 0, 1), centre.T[features:, :, None], out=body[features:])

    # A group's rows take the same places in every member, as many as the member with most of them needs.
    lengths = np.where(large, width, counts)
    pattern, within = _runs(lengths)
    totals = np.bincount(member, lengths, size * groups).astype(np.intp)
    depths = np.maximum(totals.reshape(size, groups).max(axis=0), 1)
    depth = int(depths.sum())
    spaces = np.tile(depths, size)
    place = np.arange(len(pattern)) + (np.cumsum(spaces) - spaces - np.cumsum(totals) + totals)[member[pattern]]
    source = np.full(size * depth, -1)
    source[place] = order[starts[pattern] + within]
    rows = columns.T[source]
    if large.any():
        rows[place[large[pattern]]] = _factors(columns, order, starts[large], counts[large]).reshape(-1, width)
    rows[np.isnan(rows)] = 0

    owner = np.repeat(np.arange(size), depth)
    share = np.zeros(size * depth)
    owner[place] = size + pattern
    share[place] = (counts / lengths)[pattern]
    rows = rows.reshape(size, depth, width)
    return Patterns(
        rows[..., :features].copy(),
        rows[..., features:].copy(),
        owner.reshape(size, depth),
        share.reshape(size, depth),
        *_after_padding(size, groups, patterns, counts, member),
        RowGroups(np.repeat(np.arange(groups), depths), groups),
    )


def compressed_rows(missing: Mask, group: Index, features: int) -> int:
    """Count the rows that `compress` would leave of one data set, from its `missing` cells (n, q)."""
    width = features + missing.shape[1]
    counts = group_rows(missing[None], group[None])[2]
    return int(np.where(counts > LARGE * width, width, counts).sum())


def _after_padding(size: int, groups: int, missing: Mask, counts: Index, member: Index) -> tuple[Mask, Array, Index]:
    """Put each member's empty pattern, which owns its padding rows, before the patterns of the data."""
    return (
        np.concatenate([np.zeros((size, missing.shape[1]), bool), missing]),
        np.concatenate([np.zeros(size), counts]),
        np.concatenate([np.arange(size) * groups, member]),
    )


def _runs(lengths: Index) -> tuple[Index, Index]:
    """Lay runs of these lengths end to end, and return each item's run and its place in that."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def _factors(columns: Array, order: Index, starts: Index, counts: Index) -> Array:
    """Return R, (patterns, width, width), with R'R each pattern's cross-products, which are summed in equal tiles."""
    width = len(columns)
    length = int(np.clip(counts.mean() / 4, 2 * width, 512))
    tiles = -(-counts // length)
    group, within = _runs(tiles)
    offset = within[:, None] * length + np.arange(length)
    source = np.where(offset < counts[group, None], order.take(starts[group, None] + offset, mode="clip"), -1)
    stack = columns.take(source, axis=1).transpose(1, 0, 2)
    # A missing slot is NaN throughout its group, so it spoils only its own row and column of the product.
    gram = np.add.reduceat(stack @ stack.mT, np.cumsum(tiles) - tiles)
    gram[np.isnan(gram)] = 0
    squares = diagonal(gram)
    factors, _ = cholesky(gram + np.where(squares > 0, JITTER * squares, 1)[:, None, :] * np.eye(width))
    return np.asarray(factors.mT * (squares > 0)[:, None, :])
