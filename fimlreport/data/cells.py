"""A column's cells become numbers or levels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fimlreport.data.options import as_text
from fimlreport.data.reading.table import MISSING_WORDS
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import InputError
from fimlreport.notes import counted

LARGEST = 1e100  # squares and products of anything larger overflow


def number(text: str, decimal: str = ".") -> float | None:
    """The number that `text` spells, or None."""
    try:
        return None if "_" in text else float(text.replace(decimal, ".").replace("−", "-"))
    except ValueError:
        return None


def natural_key(text: str) -> tuple[float, list[tuple[str, int]]]:
    """Sorts numbers by value, and V2 before V10."""
    value = number(text)
    pieces = re.findall(r"(\D*)(\d{0,18})", text.casefold())
    return np.inf if value is None or value != value else value, [(word, int(digits or -1)) for word, digits in pieces]


def find_level(text: str, levels: Sequence[str]) -> int | None:
    """The place of `text` among `levels`: as spelt; failing that, in another case or as the one equal number."""
    if text in levels:
        return levels.index(text)
    value = number(text)
    same = [
        place
        for place, level in enumerate(levels)
        if level.casefold() == text.casefold() or (value is not None and number(level) == value)
    ]
    return same[0] if len(same) == 1 else None


@dataclass(frozen=True)
class Column:
    name: str
    cells: NDArray[Any]  # floats, or objects of any kind
    table: str
    lines: Index  # each cell's row in `table`
    decimal: str = "."
    layer: str = ""
    codes: tuple[str, ...] = ()  # the study's own codes for "not measured"
    order: tuple[str, ...] = ()  # the levels' order, where the table states one

    @classmethod
    def of(cls, name: str, series: "pd.Series[Any]", table: str, lines: Index, decimal: str) -> Self:
        if series.dtype == np.float64:
            return cls(name, series.to_numpy(), table, lines, decimal)
        order = tuple(map(as_text, series.cat.categories)) if isinstance(series.dtype, pd.CategoricalDtype) else ()
        plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf"
        return cls(name, series.to_numpy(None if plain else object), table, lines, decimal, order=order)

    def take(self, rows: Index) -> Self:
        """These rows; -1 gives an empty cell."""
        cells = self.cells[rows]
        if (rows < 0).any():
            cells = np.where(rows < 0, np.nan, cells)
        return replace(self, cells=cells, lines=self.lines[rows])

    def place(self, row: int) -> str:
        return f"{self.table}, row {self.lines[row]}, column '{self.name}'"

    def labels(self) -> tuple[Index, tuple[str, ...]]:
        """Each cell's place among the distinct texts, which are in order of appearance; -1 where missing."""
        places, found = pd.factorize(self.cells)
        coded = {number(code) for code in self.codes} - {None}
        texts: dict[str, int] = {}
        renumbered = [
            (
                -1
                if text.casefold() in MISSING_WORDS
                or text in self.codes
                or (coded and number(text, self.decimal) in coded)
                else texts.setdefault(text, len(texts))
            )
            for text in map(as_text, found.tolist())
        ]
        return np.array([*renumbered, -1], np.intp)[places], tuple(texts)

    def share_of_numbers(self) -> float:
        """Of the cells that are not missing. True and false are not numbers."""
        if self.cells.dtype != object:
            return 1.0
        places, texts = self.labels()
        numeric = np.array([number(text, self.decimal) is not None for text in texts], bool)
        return float(numeric[places[places >= 0]].mean()) if texts else 1.0

    def numbers(self, advice: str = "") -> Array:
        """The cells as numbers, NaN where missing. Any other text, and any infinite value, is refused."""
        if self.cells.dtype == object:
            places, texts = self.labels()
            parsed = [number(text, self.decimal) for text in texts]
            if None in parsed:
                stray = parsed.index(None)
                others = counted(parsed.count(None) - 1, "other text")
                raise InputError(
                    f"{self.place(int(np.argmax(places == stray)))}: '{texts[stray]:.60}' is not a number"
                    f"{f' (the column has {others})' * (parsed.count(None) > 1)}. Correct it or, if it means not "
                    f"measured, add it to 'missing'.{advice}"
                )
            values = np.array([*parsed, np.nan], float)[places]
        else:
            values = np.asarray(self.cells, float)
            for code in self.codes:
                values = np.where(values == number(code), np.nan, values)
        if np.fmax.reduce(np.abs(values), initial=0) > LARGEST:
            row = int(np.nanargmax(np.abs(values)))
            raise InputError(
                f"{self.place(row)}: {values[row]} is not a usable value. Correct it or, if it means not measured, "
                "add it to 'missing'."
            )
        return values
