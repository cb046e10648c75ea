"""A column in its role: numbers with their transform, or categories with their levels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from fimlreport.engine.arrays import Array, Mask

Scale = Literal["continuous", "binary", "discrete"]  # counts and ordered scores are discrete
MOST_SCORES = 12  # distinct values, up to which an outcome that repeats them is an ordered score
TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}


@dataclass(frozen=True)
class Variable:
    """`values` is (participants, 1), (1, visits) or (participants, visits), by `scope`; NaN where missing.

    A category's values are places in `levels`.
    """

    name: str
    values: Array
    scope: Literal["participant", "visit", "row"] = "participant"
    levels: tuple[str, ...] | None = None
    transform: str = ""

    @property
    def distinct(self) -> Array:
        """The values that occur, in order."""
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def scale(self) -> Scale:
        """Binary if the variable takes two values; discrete if it takes whole numbers, or a few values many times."""
        values = self.values[~np.isnan(self.values)]
        if len(np.unique(values[:1000])) > MOST_SCORES:  # this spares sorting a long column
            return "continuous" if (values % 1).any() else "discrete"
        count = len(self.distinct)
        if count == 2 and len(values) > 4:
            return "binary"
        is_score = count <= min(MOST_SCORES, len(values) / 3)
        return "discrete" if is_score or not (values % 1).any() else "continuous"

    def take(self, participants: Mask) -> Self:
        return self if self.scope == "visit" else replace(self, values=self.values[participants])

    def without_empty_levels(self) -> Self:
        present = self.distinct
        if self.levels is None or len(present) == len(self.levels):
            return self
        values = np.where(np.isnan(self.values), np.nan, np.searchsorted(present, self.values))
        return replace(self, values=values, levels=tuple(self.levels[int(place)] for place in present))


def mean_filled(values: Array) -> Array:
    """(n, ...) with each column's mean, or zero if it has none, in place of its NaN."""
    unknown = np.isnan(values)
    if not unknown.any():
        return values
    return np.where(unknown, np.nansum(values, axis=0) / np.maximum((~unknown).sum(axis=0), 1), values)
