"""A table as it was read, before any column is given a meaning."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array, Index
from fimlreport.notes import Note
from fimlreport.spec.text import fold, tidy


@dataclass(frozen=True)
class Expected:
    """What the study says of a table, which tells the reader its header and how to read its columns."""

    names: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()  # to be kept as typed
    numbers: frozenset[str] = frozenset()  # names or globs of measurements, which value labels do not replace
    samples: frozenset[str] = frozenset()  # the names that a layer will be joined on
    layer: str = ""


@dataclass(frozen=True)
class RawTable:
    name: str  # for messages: the file's name without its folder
    header: tuple[str, ...]  # may repeat a name; empty for a column with none
    frame: pd.DataFrame  # columns in the header's order
    lines: Index  # each row's number, as the user would look it up
    decimal: str = "."
    readings: tuple[str, ...] = ()  # what the reader worked out, as phrases
    sha256: str = ""  # of the file
    thousands: str = ""
    notes: tuple[Note, ...] = ()
    by_sample: bool = False  # known to have a row for each sample, named in the first column
    layers: tuple[str, ...] = ()  # each column's layer, if the table holds several
    column_lines: Index | None = None  # of a table that was turned: the file's row for each column
    limits: Array | None = None  # (rows, columns): each cell's limit of detection, where the file states them

    def series(self, place: int) -> "pd.Series[Any]":
        columns = self.frame.columns  # by label is several times faster than by place
        return self.frame[columns[place]] if columns.is_unique else self.frame.iloc[:, place]

    def texts(self, place: int) -> list[str]:
        places, found = pd.factorize(self.series(place))
        return list(np.array([*map(tidy, found.tolist()), ""], object)[places])

    def numbers(self, places: list[int]) -> Array:
        """(rows, places), in a new array, from columns that are stored as numbers."""
        if len(self.lines) < 5000:
            return self.frame.iloc[:, places].to_numpy(float, na_value=np.nan, copy=True)
        values = np.empty((len(self.lines), len(places)), order="F")  # for long columns, this saves two copies
        for at, place in enumerate(places):
            values[:, at] = self.series(place).to_numpy(float, na_value=np.nan)
        return values

    def find(self, *names: str) -> int | None:
        """The place of the first of `names` that the header has, in any case."""
        return next((self._folded[key] for key in map(fold, names) if key and key in self._folded), None)

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {fold(name): place for place, name in reversed(list(enumerate(self.header)))}

    @cached_property
    def numeric(self) -> list[bool]:
        """Whether each column is stored as numbers."""
        return [kind.kind in "iuf" for kind in self.frame.dtypes]

    @cached_property
    def checksum(self) -> str:
        """The file's SHA-256 or, for a DataFrame, that of its text as CSV."""
        return self.sha256 or hashlib.sha256(self.frame.to_csv(index=False, lineterminator="\n").encode()).hexdigest()

    def rows(self, kept: Any) -> Self:
        return replace(self, frame=self.frame.iloc[kept], lines=self.lines[kept])

    def with_readings(self, *readings: str, notes: tuple[Note, ...] = ()) -> Self:
        return replace(self, readings=(*self.readings, *filter(None, readings)), notes=self.notes + notes)
