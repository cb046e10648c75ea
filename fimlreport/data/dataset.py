"""The main table and its layers as one set of named columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Self

from fimlreport.data.cells import Column
from fimlreport.data.reading import Table
from fimlreport.data.spec import Spec
from fimlreport.engine.arrays import Index
from fimlreport.errors import InputError, nearest
from fimlreport.notes import Note, listed

Getter = Callable[[], Column]


def _refuse_repeat(table: str, name: str) -> Column:
    raise InputError(f"{table} has more than one '{name}'. Give each its own name, or remove the wrong one.")


def getters(names: Iterable[str], get: Callable[[int], Column], table: str, prefix: str = "") -> dict[str, Getter]:
    """A way to fetch each name. A repeated name is refused, but only if the study uses it."""
    found: dict[str, Getter] = {}
    for place, name in enumerate(names):
        if name:
            found[prefix + name] = (
                partial(_refuse_repeat, table, name) if prefix + name in found else partial(get, place)
            )
    return found


@dataclass(frozen=True)
class Dataset:
    spec: Spec
    tables: tuple[Table, ...]  # the main one first
    columns: dict[str, Getter]  # each gives one cell for each of `size` rows
    size: int
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, spec: Spec, table: Table) -> Self:
        def get(place: int) -> Column:
            label = table.frame.columns[place]  # by label is several times faster than by place
            series = table.frame[label] if table.frame.columns.is_unique else table.frame.iloc[:, place]
            return Column.of(table.header[place], series, table.name, table.lines, table.decimal)

        return cls(spec, (table,), getters(table.header, get, table.name), len(table.lines))

    def take(self, rows: Index) -> Self:
        def taken(get: Getter) -> Column:
            return get().take(rows)

        return replace(self, columns={name: partial(taken, get) for name, get in self.columns.items()}, size=len(rows))

    def column(self, name: str, key: str) -> Column:
        """The column that the study's `key` names, with the codes for missing that apply to it."""
        if name not in self.columns:
            raise self._absent(name, key)
        column, missing = self.columns[name](), self.spec.missing
        if not missing or key in ("id", "sample", "time"):
            return column
        codes = (*missing.get(name, ()), *missing.get(column.layer, ())) if isinstance(missing, dict) else missing
        return replace(column, codes=codes)

    def matching(self, entries: Iterable[str], key: str) -> tuple[str, ...]:
        """The columns that `entries` name; one that names no column is a glob, or a whole layer."""
        names: list[str] = []
        for entry in entries:
            pattern = f"{entry}.*" if entry in self.spec.layers else entry
            found = [entry] if entry in self.columns else [name for name in self.columns if fnmatchcase(name, pattern)]
            if not found:
                raise self._absent(entry, key)
            names += found
        return tuple(dict.fromkeys(names))

    def check_names(self, names: Iterable[str], key: str) -> None:
        """Refuse a name that is neither a column nor a layer."""
        for name in names:
            if name not in self.columns and name not in self.spec.layers:
                raise self._absent(name, key)

    def _absent(self, name: str, key: str) -> InputError:
        in_layers = [known for known in self.columns if known.endswith(f".{name}")]
        hint = (
            nearest(name, in_layers) or nearest(name, self.columns) or f" The columns are {listed(self.columns, 12)}."
        )
        files = listed([table.name for table in self.tables], joiner="or")
        return InputError(f"'{key}' names '{name}', which is no column of {files}.{hint}")
