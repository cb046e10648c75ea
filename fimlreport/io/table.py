"""A table as it was read, before any column is given a meaning, and the sizes past which one is refused."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.io.numerals import NO_MEASUREMENT, column_numbers
from fimlreport.notes import Note, info
from fimlreport.spec.text import MISSING_WORDS, fold, squeeze, tidy

LIMITS = {  # docs/data-files.md states them
    "bytes": 1_000_000_000,
    "cells": 200_000_000,
    "columns": 200_000,
    "characters in one line": 30_000_000,
    "bytes when unpacked, for a workbook": 500_000_000,
    "cells in a sheet, from A1 to its farthest": 20_000_000,
}
SMALLER_FILE = "Save the samples and features that the study needs as a smaller file."


def check_size(name: str, size: int, unit: str, when: str = "") -> None:
    if size > LIMITS[unit]:
        raise InputError(f"{name} is over the limit of {LIMITS[unit]:,} {unit}{when}. {SMALLER_FILE}")


def check_shape(name: str, rows: int, columns: int) -> None:
    check_size(name, columns, "columns")
    check_size(name, rows * columns, "cells")


@dataclass(frozen=True)
class Expected:
    """What the study says of a table. It tells the reader the header, and how to read each column."""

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
    features: int = 0  # of an AnnData or a MuData: how many of the last columns are features
    column_lines: Index | None = None  # of a table that was turned: the file's row for each column
    limits: Array | None = None  # (rows, columns): each cell's limit of detection, where the file states them
    log2_limits: bool = False  # the limits, like the values, are logs to base 2
    labels: tuple[str, ...] = ()  # each feature's gene or protein name, in the header's order
    other_names: tuple[str, ...] = ()  # likewise, all that a search may know it by, if the file has such columns
    aliases: tuple[list[str], ...] = ()  # other names for the samples, by which a sample sheet may know them
    annotations: pd.DataFrame | None = None  # what an export says of each sample, indexed by its column or its row
    foot: pd.DataFrame | None = None  # rows of limits that stood under the samples
    layer_name: str = ""  # what its format measures

    def series(self, place: int) -> "pd.Series[Any]":
        columns = self.frame.columns  # by label is several times faster than by place
        return self.frame[columns[place]] if columns.is_unique else self.frame.iloc[:, place]

    def codes(self, place: int) -> tuple[Index, list[str]]:
        """Return each cell's place among a column's distinct texts, and those. An empty cell's text is empty."""
        places, cells = pd.factorize(self.series(place), use_na_sentinel=False)
        merged, texts = pd.factorize(np.array(list(map(tidy, cells.tolist())), object))
        return merged[places], texts.tolist()

    def texts(self, place: int) -> list[str]:
        places, texts = self.codes(place)
        return list(np.array(texts, object)[places])

    def numbers(self, places: list[int]) -> Array:
        """Return a new (rows, places) array of columns that are stored as numbers."""
        return self.frame.iloc[:, places].to_numpy(float, na_value=np.nan, copy=True)

    def numbers_and_text(self, place: int, blank: tuple[str, ...] = ()) -> tuple[Array, Mask]:
        """Return a column of measurements as numbers, and where it holds text that is neither a number nor missing."""
        if self.numeric[place]:
            return self.series(place).to_numpy(float, na_value=np.nan), np.zeros(len(self.lines), bool)
        places, cells = pd.factorize(self.series(place).to_numpy(object))
        texts = [*map(tidy, cells), ""]
        values = column_numbers(texts, self.decimal, self.thousands)
        values = [cell if isinstance(cell, float) else value for cell, value in zip([*cells, ""], values, strict=True)]
        gaps = MISSING_WORDS | NO_MEASUREMENT | set(blank)
        worded = [value is None and text.casefold() not in gaps for value, text in zip(values, texts, strict=True)]
        return np.array(values, float)[places], np.array(worded)[places]

    def find(self, *names: str) -> int | None:
        """Return the place of the first of `names` that the header has, in any case."""
        return next((self._folded[key] for key in map(fold, names) if key and key in self._folded), None)

    def places(self, *names: str) -> list[int]:
        """Return the places of those of `names` that the header has, whatever their case and punctuation."""
        return [self._squeezed[key] for key in dict.fromkeys(map(squeeze, names)) if key and key in self._squeezed]

    @cached_property
    def _squeezed(self) -> dict[str, int]:
        return {squeeze(name): place for place, name in reversed(list(enumerate(self.header)))}

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {fold(name): place for place, name in reversed(list(enumerate(self.header)))}

    @cached_property
    def numeric(self) -> list[bool]:
        """Tell whether each column is stored as numbers."""
        return [kind.kind in "iuf" for kind in self.frame.dtypes]

    @cached_property
    def checksum(self) -> str:
        """Return the file's SHA-256 or, for a DataFrame, that of its text as CSV."""
        return self.sha256 or hashlib.sha256(self.frame.to_csv(index=False, lineterminator="\n").encode()).hexdigest()

    def annotation_table(self) -> "RawTable":
        """Return what an export says of its samples, as a table with the same rows."""
        frame = pd.DataFrame(index=range(len(self.lines))) if self.annotations is None else self.annotations
        return RawTable(self.name, tuple(map(tidy, frame.columns)), frame, self.lines, self.decimal)

    def not_empty(self) -> Self:
        if not len(self.lines):
            raise InputError(f"{self.name} has a header and no rows.")
        return self

    def rows(self, kept: Any) -> Self:
        return replace(self, frame=self.frame.iloc[kept], lines=self.lines[kept])

    def with_readings(self, *readings: str) -> Self:
        """Add phrases that say how the table was read. Empty ones are left out."""
        return replace(self, readings=(*self.readings, *filter(None, readings)))

    def with_note(self, code: str, message: str) -> Self:
        return replace(self, notes=(*self.notes, info(code, message)))
