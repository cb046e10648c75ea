"""A column in its role: numbers with their transform, or categories with their levels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from fimlreport.data.curves import SplineBasis
from fimlreport.engine.arrays import Array, Mask

Scale = Literal["continuous", "binary", "discrete"]  # counts and ordered scores are discrete
MOST_SCORES = 12  # distinct values, up to which an outcome that repeats them is an ordered score
SMALL_COUNT = 20  # whole numbers are counts if a quarter of them are no larger
SKEWED = 1.0  # the skewness past which values are far from normal
LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}
TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}


@dataclass(frozen=True)
class Variable:
    """A column's values, which are numbers or, for a category, places in `levels`.

    By `scope`, `values` is (participants, 1), (1, visits) or (participants, visits). It is NaN where missing.
    """

    name: str
    values: Array
    scope: Literal["participant", "visit", "row"] = "participant"
    levels: tuple[str, ...] | None = None
    transform: str = ""
    source: str = ""  # where this is one visit's values of a column that changes: that column, and the visit
    visit: str = ""
    curve: SplineBasis | None = None  # where the model takes a number as a spline or a polynomial
    is_derived: bool = False  # it was worked out from other columns, and is none of the study's own

    @property
    def column(self) -> str:
        """The column that the values were read from."""
        return self.source or self.name

    def at(self, visit: str, values: Array) -> Self:
        """Return this variable's `values` (n,) at one visit, as a variable that belongs to the participant."""
        name = at_visit(self.name, visit)
        return replace(self, name=name, values=values[:, None], scope="participant", source=self.name, visit=visit)

    def by_visit(self, visits: tuple[str, ...]) -> dict[str, Self]:
        """Split a variable that changes into one for each visit at which someone has it, by their names."""
        each_visit = zip(visits, self.values.T, strict=True)
        parts = (self.at(visit, values) for visit, values in each_visit if not np.isnan(values).all())
        return {part.name: part for part in parts}

    @property
    def distinct(self) -> Array:
        """The values that occur, in order."""
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def scale(self) -> Scale:
        return scale_of(self.values)

    def take(self, participants: Mask) -> Self:
        return self if self.scope == "visit" else replace(self, values=self.values[participants])

    def without_empty_levels(self) -> Self:
        present = self.distinct
        if self.levels is None or len(present) == len(self.levels):
            return self
        values = np.where(np.isnan(self.values), np.nan, np.searchsorted(present, self.values))
        return replace(self, values=values, levels=tuple(self.levels[int(place)] for place in present))


def at_visit(name: str, visit: str) -> str:
    """Return the name of a column's value at one visit, such as 'crp@2'."""
    return f"{name}@{visit}" if visit else name


def skewness(values: Array) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return float(squares @ centred / len(values) / squares.mean() ** 1.5) if squares.any() else 0.0


def is_skewed(values: Array) -> bool:
    """Say whether the values, less any NaN, are skewed enough to matter, and by more than chance gives."""
    values = values[~np.isnan(values)]
    return len(values) > 0 and abs(skewness(values)) > max(SKEWED, 3 * math.sqrt(6 / len(values)))


def scale_of(values: Array) -> Scale:
    """Call values binary if there are two, and discrete if a few come many times or they are small counts.

    Whole numbers that stay far from zero, such as blood pressures or intensities, are measurements like any other.
    """
    if len({value for value in values.flat[: 3 * MOST_SCORES].tolist() if value % 1 > 0}) > MOST_SCORES:
        return "continuous"  # the first few values of a measurement nearly always settle it
    values = values[~np.isnan(values)]
    # A look at the first values spares sorting a long column.
    if len(np.unique(values[:1000])) <= MOST_SCORES:
        count = len(np.unique(values))
        if count < 2:
            return "continuous"
        if count == 2 and len(values) > 4:
            return "binary"
        if count <= min(MOST_SCORES, len(values) / 3):
            return "discrete"
    if (values[:1000] % 1).any() or (values % 1).any() or (values < 0).any():
        return "continuous"
    return "discrete" if np.count_nonzero(values <= SMALL_COUNT) >= len(values) / 4 else "continuous"


def mean_filled(values: Array) -> Array:
    """Return `values` (n, ...) with each column's mean, or zero if it has none, in place of its NaN."""
    unknown = np.isnan(values)
    if not unknown.any():
        return values
    return np.where(unknown, np.nansum(values, axis=0) / np.maximum((~unknown).sum(axis=0), 1), values)
