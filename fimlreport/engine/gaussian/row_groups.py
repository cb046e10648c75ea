"""Rows that belong to groups, each of which has its own covariance.

The groups are members of the batch of covariances: an array (B groups, ...) runs through the groups of one data set,
then of the next. The rows and the coefficients stay with the data set, so no slot is copied.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, Index, chunks

Chosen = slice | Index


@dataclass(frozen=True)
class RowGroups:
    """The group of each row, and the products that treat each group's rows apart."""

    label: Index  # (R,) each row's group, which is the same in every data set
    count: int = 1

    @classmethod
    def one(cls, rows: int) -> "RowGroups":
        return cls(np.zeros(rows, np.intp))

    @cached_property
    def rows(self) -> list[Chosen]:
        """List the rows of each group."""
        if self.count == 1:
            return [slice(None)]
        return [np.flatnonzero(self.label == group) for group in range(self.count)]

    def chunks(self, width: int, least: int = 1) -> Iterator[Chosen]:
        """Cut the rows as `arrays.chunks` does, with no chunk holding rows of two groups."""
        for rows in self.rows:
            if isinstance(rows, slice):
                yield from chunks(len(self.label), width, least)
            else:
                yield from (rows[part] for part in chunks(len(rows), width, least))

    def of(self, chunk: Chosen) -> int:
        """Return the group to which a chunk's rows belong."""
        return int(self.label[chunk][0])

    def times(self, values: Array, matrices: Array) -> Array:
        """Multiply each row of `values` (B, R, a) by its own group's matrix among `matrices` (B groups, a, b)."""
        if self.count == 1:
            return values @ matrices
        product = np.empty((*values.shape[:2], matrices.shape[2]))
        for group, rows in enumerate(self.rows):
            product[:, rows] = values[:, rows] @ matrices[group :: self.count]
        return product

    def products(self, left: Array, right: Array) -> Array:
        """Return left' right within each group, (B groups, a, b), for (B, R, a) and (B, R, b)."""
        if self.count == 1:
            return left.mT @ right
        stacked = np.stack([left[:, rows].mT @ right[:, rows] for rows in self.rows], axis=1)
        return stacked.reshape(len(left) * self.count, *stacked.shape[2:])

    def placed(self, values: Array, rows: Chosen) -> Array:
        """Spread (r, ..., K) over (r, ..., groups K), with each of these rows' values in its own group's place."""
        if self.count == 1:
            return values
        wide = np.zeros((*values.shape[:-1], self.count, values.shape[-1]))
        wide[np.arange(len(values)), ..., self.label[rows], :] = values
        return wide.reshape(*values.shape[:-1], -1)
