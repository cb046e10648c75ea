"""A column's cells become numbers or levels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.io.numerals import EITHER, NO_MEASUREMENT, column_numbers, number
from fimlreport.io.table import RawTable
from fimlreport.notes import counted
from fimlreport.spec.text import MISSING_WORDS, fold, tidy

LARGEST = 1e100  # squares and products of anything larger overflow
MEASURED = ("outcomes", "visit_columns")  # the keys that name measurements
# A spreadsheet's errors, in any language.
FORMULA_ERROR = re.compile(r"#([¡¿]?[^\W\d][\w/ .]+[!?]|NV|N/[BD]|I/T|Н/Д|DIV/0|REF|GETTING_DATA|#{3,})|Err:5\d\d")
PREDICTING = ("predictors", "formula", "association")


def natural_key(text: str) -> tuple[float, list[tuple[str, int]]]:
    """Return a key that sorts numbers by value, and V2 before V10."""
    value = number(text)
    pieces = re.findall(r"(\D*)(\d{0,18})", text.casefold())
    return np.inf if value is None or value != value else value, [(word, int(digits or -1)) for word, digits in pieces]


def find_level(text: str, levels: Sequence[str]) -> int | None:
    """Find `text` among `levels`: as spelt or, failing that, in another case or as the one equal number."""
    if text in levels:
        return levels.index(text)
    value = np.nan if number(text) is None else number(text)
    folded = fold(text)
    same = [at for at, level in enumerate(levels) if fold(level) == folded or number(level) == value]
    return same[0] if len(same) == 1 else None


def without_codes(values: Array, codes: Sequence[str]) -> Array:
    numbers = [value for value in map(number, codes) if value is not None]
    numbers += [float(np.float32(value)) for value in numbers if abs(value) < 1e7]  # as single precision stores them
    return np.where(np.isin(values, numbers), np.nan, values) if numbers else values


def take_rows(values: NDArray[Any], rows: Index) -> NDArray[Any]:
    """Select rows, with NaN for an index of -1."""
    return np.asarray(pd.api.extensions.take(values, rows, allow_fill=True, fill_value=np.nan))


@dataclass(frozen=True)
class Column:
    name: str
    cells: NDArray[Any]  # numbers, or objects of any kind
    table: str
    lines: Index  # each cell's row in `table`
    decimal: str = "."
    layer: str = ""
    codes: tuple[str, ...] = ()  # the study's own codes for "not measured"
    order: tuple[str, ...] = ()  # the levels' order, where the table states one
    thousands: str = ""
    role: str = ""  # the study's key that names it
    transform: str = ""  # the one that the study asks for; `cells` are before it
    declared: tuple[str, ...] = ()  # the study's levels, which are never taken for missing
    limits: Array | None = None  # each cell's limit of detection, where the file states them
    log2_limits: bool = False

    @classmethod
    def of(cls, table: RawTable, place: int, name: str = "", layer: str = "") -> Self:
        series = table.series(place)
        order = tuple(map(tidy, getattr(series.dtype, "categories", ())))
        if series.dtype.kind not in "iuf":
            cells = series.to_numpy(object)
        elif series.dtype.kind == "f" and getattr(series.dtype, "itemsize", 0) == 4:  # 0.3 as typed, not 0.30000001
            cells = series.to_numpy(np.float32, na_value=np.nan).astype(str).astype(float)
        elif isinstance(series.dtype, np.dtype) or not series.hasnans:
            cells = series.to_numpy()
        else:
            cells = series.to_numpy(float, na_value=np.nan)
        lines = table.lines if table.column_lines is None else np.full(len(cells), table.column_lines[place])
        limits = None if table.limits is None else table.limits[:, place]
        name = name or table.header[place]
        column = cls(name, cells, table.name, lines, table.decimal, layer, (), order, table.thousands)
        return replace(column, limits=limits, log2_limits=table.log2_limits)

    def take(self, rows: Index) -> Self:
        """Select rows. An index of -1 gives an empty cell."""
        limits = None if self.limits is None else take_rows(self.limits, rows)
        return replace(self, cells=take_rows(self.cells, rows), lines=self.lines[rows], limits=limits)

    def place(self, row: int) -> str:
        return f"{self.table}, row {self.lines[row]}, column '{self.name}'"

    def first_row(self, text: str) -> int:
        """Return the first row whose cell has the label `text`."""
        places, texts, _ = self._labels
        return int(np.argmax(places == texts.index(text)))

    def labels(self) -> tuple[Index, tuple[str, ...]]:
        """Return each cell's place among the distinct texts (-1 if missing), and those in order of appearance."""
        places, texts, _ = self._labels
        return places.copy(), texts

    @cached_property
    def _labels(self) -> tuple[Index, tuple[str, ...], list[Any]]:
        """Compute `labels`, and also the cell that each text was made from."""
        try:
            places, distinct = pd.factorize(self.cells)
        except TypeError:
            raise InputError(f"{self.table}: column '{self.name}' holds lists or arrays, not single values.") from None
        found = distinct.tolist()
        if not self.codes and (plain := _already_labels(found, self.cells.dtype.kind)):
            return places, plain, found
        coded = {number(code) for code in self.codes} - {None}
        codes = set(map(fold, self.codes))
        kept: dict[str, Any] = {}
        texts = list(map(tidy, found))
        for cell, text in zip(found, texts, strict=True):
            is_code = codes and (fold(text) in codes or number(text, self.decimal) in coded)
            if not is_code and (text.casefold() not in MISSING_WORDS or text in self.declared):
                kept.setdefault(text, cell)
        position = {text: place for place, text in enumerate(kept)}
        return (
            np.array([*(position.get(text, -1) for text in texts), -1], np.intp)[places],
            tuple(kept),
            [*kept.values()],
        )

    @cached_property
    def _parsed(self) -> list[float | None]:
        """Return the number that each label spells. A cell stored as a number has no decimal mark to mistake."""
        _, texts, cells = self._labels
        values = column_numbers(texts, self.decimal, self.thousands)
        blank = NO_MEASUREMENT if self.role in MEASURED else ()
        return [
            cell if isinstance(cell, float) else np.nan if value is None and text.casefold() in blank else value
            for cell, text, value in zip(cells, texts, values, strict=True)
        ]

    def refuse_formula_errors(self) -> None:
        """Refuse what a spreadsheet leaves in a cell whose formula failed, unless the study lists it as missing."""
        for text in self._labels[1] if self.cells.dtype == object else ():
            if text[0] in "#E" and FORMULA_ERROR.fullmatch(text):
                raise InputError(
                    f"{self.place(self.first_row(text))}: '{text}' is a spreadsheet's error, not a value. Correct the"
                    " cell or, if it means not recorded, add it to 'missing'."
                )

    def share_of_numbers(self) -> float:
        """Return the share of the filled cells that are numbers. True and false are not numbers."""
        if self.cells.dtype != object:
            return 1.0
        places, texts, _ = self._labels
        numeric = [
            value is not None or bool(EITHER.fullmatch(text)) for text, value in zip(texts, self._parsed, strict=True)
        ]
        return float(np.array(numeric)[places[places >= 0]].mean()) if texts else 1.0

    def numbers_and_text(self) -> tuple[Array, Mask]:
        """Return the cells as numbers, NaN where missing, and where they hold other text, which is NaN too."""
        if self.cells.dtype != object:
            return without_codes(np.asarray(self.cells, float), self.codes), np.zeros(len(self.cells), bool)
        places = self._labels[0]
        is_text = np.array([*(value is None for value in self._parsed), False])
        return np.array([*self._parsed, np.nan], float)[places], is_text[places]

    def numbers(self, advice: str = "") -> Array:
        """Return the cells as numbers, NaN where missing. Any other text, and any infinite value, is refused."""
        values, is_text = self.numbers_and_text()
        if is_text.any():
            raise self._not_a_number(int(is_text.argmax()), advice)
        if np.fmax.reduce(np.abs(values), initial=0) > LARGEST:
            row = int(np.nanargmax(np.abs(values)))
            raise InputError(
                f"{self.place(row)}: {values[row]} is not a usable value. Correct it or, if it means not measured, "
                "add it to 'missing'."
            )
        return values

    def _not_a_number(self, row: int, advice: str) -> InputError:
        text = tidy(self.cells[row])
        others = self._parsed.count(None) - 1
        said = f"{self.place(row)}: '{text:.60}'"
        if EITHER.fullmatch(text):
            mark = text[-4]
            return InputError(
                f"{said} could be {text.replace(mark, '')} or {text.replace(mark, '.')}. Correct it, or give the file "
                f"'thousands: \"{mark}\"' or 'decimal: \"{mark}\"'."
            )
        more = f" (the column has {counted(others, 'other text')})" if others else ""
        if re.fullmatch(r"-?\d*,\d+", text):
            advice = " If the file has decimal commas, give it 'decimal: \",\"'."
        elif row == 0 and not others:
            advice += f" If that row holds units, give the file 'first_row: {self.lines[0] + 1}'."
        if self.role == "outcomes" and len(self._parsed) == self._parsed.count(None) == 2:
            advice += " For a binary outcome, type 1 or yes for the event, and 0 or no for the other value."
        elif self.role == "outcomes":
            advice += " If it means under the detection limit, type it as that limit, such as <0.5."
        return InputError(
            f"{said} is not a number{more}. Correct it or, if it means not measured, add it to 'missing'.{advice}"
        )


def _already_labels(found: list[Any], kind: str) -> tuple[str, ...]:
    """Return the cells' texts if one look at them all shows that none is missing or untidy, and else nothing."""
    if kind in "iu":
        return tuple(map(str, found))
    try:
        joined = "|".join(found)
    except TypeError:
        return ()
    clean = joined.isascii() and joined.isprintable() and " " not in joined
    return tuple(found) if clean and MISSING_WORDS.isdisjoint(joined.lower().split("|")) else ()
