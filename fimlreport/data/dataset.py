"""The main table and its layers as one set of named columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Self

import numpy as np

from fimlreport.data.cells import LARGEST, PREDICTING, Column, take_rows, without_codes
from fimlreport.data.validation.labels import code_levels, refuse_odd_labels, refuse_unmerged_cells
from fimlreport.data.validation.values import check_codes, may_hold_codes
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import InputError, nearest
from fimlreport.io import RawTable
from fimlreport.notes import Note, listed
from fimlreport.spec import Spec
from fimlreport.spec.text import fold

Getter = Callable[[], Column]
KEYS = ("id", "sample", "time")  # no code means "not measured" in these


@dataclass(frozen=True)
class NumericColumns:
    """One table's columns that are stored as numbers, to be fetched many at a time."""

    places: dict[str, int]  # by name
    fetch: Callable[[list[int]], Array]  # (rows, places), with the codes for missing applied

    def through(self, change: Callable[[Array], Array]) -> Self:
        return replace(self, fetch=lambda places: change(self.fetch(places)))


def missing_codes(spec: Spec, name: str, layer: str) -> tuple[str, ...]:
    missing = spec.missing
    return (*missing.get(name, ()), *missing.get(layer, ())) if isinstance(missing, dict) else missing


@dataclass(frozen=True)
class Dataset:
    spec: Spec
    tables: tuple[RawTable, ...]  # the main one first
    columns: dict[str, Getter]  # each gives one cell for each of `size` rows
    size: int
    notes: tuple[Note, ...] = ()
    numeric: tuple[NumericColumns, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)  # by column: a gene or protein name, if that is not its own
    other_names: dict[str, str] = field(default_factory=dict)  # by column: all that a search may know a feature by
    before_subset: "Dataset | None" = None  # all the rows that were read, if `subset` has chosen these from them

    @classmethod
    def of(cls, spec: Spec, table: RawTable, layer: str = "") -> Self:
        """Name a table's columns. A repeated name is refused, but only if the study uses it."""
        names = [f"{layer}.{name}" if layer and name else name for name in table.header]
        layers = (layer,) * len(names) if layer or not table.layers else table.layers
        times = Counter(names)
        columns: dict[str, Getter] = {
            name: partial(Column.of, table, at, name, layers[at])
            if times[name] == 1
            else partial(_refuse_repeat, table, at)
            for at, name in enumerate(names)
            if name
        }
        places = {name: at for at, name in enumerate(names) if times[name] == 1 and table.numeric[at]}

        labels = {name: label for name, label in zip(names, table.labels, strict=False) if label}
        labels = {name: label for name, label in labels.items() if not f".{name}".endswith(f".{label}")}
        others = dict(zip(names, table.other_names, strict=False))

        def fetch(places: list[int]) -> Array:
            values = table.numbers(places)
            sharing: dict[tuple[str, ...], list[int]] = {}
            for at, place in enumerate(places) if spec.missing else ():
                sharing.setdefault(missing_codes(spec, names[place], layers[place]), []).append(at)
            for codes, group in sharing.items():
                values[:, group] = without_codes(values[:, group], codes)
            return values

        numeric = (NumericColumns(places, fetch),)
        return cls(spec, (table,), columns, len(table.lines), table.notes, numeric, labels, others)

    @property
    def layers(self) -> tuple[str, ...]:
        """List the study's layers, and the modalities of a MuData that is its main table."""
        return tuple(dict.fromkeys(filter(None, (*self.tables[0].layers, *self.spec.layers))))

    def take(self, rows: Index) -> Self:
        """Select rows. An index of -1 gives an empty row."""

        def taken(get: Getter) -> Column:
            return get().take(rows)

        columns: dict[str, Getter] = {name: partial(taken, get) for name, get in self.columns.items()}
        numeric = tuple(block.through(partial(take_rows, rows=rows)) for block in self.numeric)
        return replace(self, columns=columns, size=len(rows), numeric=numeric)

    def column(self, name: str, key: str) -> Column:
        """Return the column that the study's `key` names, with the codes for missing that apply to it."""
        if name not in self.columns:
            raise self._absent(name, key)
        column = self.columns[name]()
        spec = self.spec
        codes = () if key in KEYS else missing_codes(spec, name, column.layer)
        entries = (name, column.layer, *self._globs(spec.transform, name, key))
        transform = next((spec.transform[entry] for entry in entries if entry in spec.transform), "")
        declared = spec.categorical.get(name, ())
        column = replace(column, name=name, codes=codes, role=key, transform=transform, declared=declared)
        column.refuse_formula_errors()
        if self.as_is(column):
            return column
        refuse_odd_labels(column, spec.categorical.get(name))
        if key in PREDICTING and column.cells.dtype == object and not spec.time:
            refuse_unmerged_cells(column)
        return code_levels(column) if key == "explain_by" else column

    def as_is(self, column: Column) -> bool:
        as_is = self.spec.as_is
        return column.name in as_is or column.layer in as_is or bool(self._globs(as_is, column.name, column.role))

    def _globs(self, entries: Iterable[str], name: str, key: str) -> list[str]:
        """List the globs among `entries` that stand for a column, which only an outcome can be, the last first."""
        if key != "outcomes" or self.spec.screen:  # a screen has spelt its globs out
            return []
        return [entry for entry in entries if entry not in self.columns and fnmatchcase(name, entry)][::-1]

    def matrix(self, names: Sequence[str], key: str = "outcomes") -> Array:
        """Return a (rows, names) array of numbers, NaN where missing, before any transform.

        It refuses what `column(name, key).numbers()` and `check_codes` would, and is far faster for many names.
        """
        values = np.empty((self.size, len(names)), order="F")
        pending = np.ones(len(names), bool)
        for block in self.numeric:
            if found := [at for at, name in enumerate(names) if name in block.places]:
                fetched = block.fetch([block.places[names[at]] for at in found])
                if len(found) == len(names):
                    values = fetched
                else:
                    values[:, found] = fetched
                pending[found] = False
        values[:, pending] = np.nan
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        pending |= (np.fmax(-low, high) > LARGEST) | may_hold_codes(low) | may_hold_codes(high)
        for at in np.flatnonzero(pending).tolist():
            column = self.column(names[at], key)
            values[:, at] = column.numbers()
            if not self.as_is(column):
                check_codes(column, values[:, at])
        return values

    def matching(self, entries: Iterable[str], key: str) -> tuple[str, ...]:
        """List the columns that `entries` name. An entry that names no column is a glob, or a whole layer."""
        found = ([entry] if entry in self.columns else self._glob(entry, key) for entry in entries)
        return tuple(dict.fromkeys(name for names in found for name in names))

    def _glob(self, entry: str, key: str) -> list[str]:
        pattern = f"{entry}.*" if entry in self.layers else entry
        found = [name for name in self.columns if fnmatchcase(name, pattern)]
        found = found or [name for name in self.columns if fnmatchcase(fold(name), fold(pattern))]
        if not found:
            raise self._absent(entry, key)
        return found

    def check_names(self, names: Iterable[str], key: str) -> None:
        """Refuse a name that is neither a column nor a layer."""
        for name in names:
            if name not in self.columns and name not in self.layers:
                raise self._absent(name, key)

    def _absent(self, name: str, key: str) -> InputError:
        in_layers = [known for known in self.columns if known.endswith(f".{name}")]
        hint = nearest(name, in_layers) or nearest(name, self.columns)
        hint = hint or f" The columns are {listed(self.columns, 12)}."
        files = listed([table.name for table in self.tables], joiner="or")
        return InputError(f"'{key}' names '{name}', which is no column of {files}.{hint}")


def _refuse_repeat(table: RawTable, place: int) -> Column:
    name = table.header[place]
    raise InputError(f"{table.name} has more than one '{name}'. Give each its own name, or remove the wrong one.")
