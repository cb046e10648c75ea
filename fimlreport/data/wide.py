"""A wide table, with a column for each visit, becomes a long one."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from fimlreport.data.cells import Column, find_level
from fimlreport.data.dataset import Dataset
from fimlreport.data.roles.binary import only_answers
from fimlreport.data.roles.censored import without_signs
from fimlreport.errors import InputError
from fimlreport.notes import listed


def lengthen(dataset: Dataset) -> Dataset:
    """Return the table in long form, with one row for each participant and visit, visit by visit."""
    spec = dataset.spec
    size = dataset.size
    table = dataset.tables[0]
    time = spec.time or ""
    if time in dataset.columns:
        raise InputError(f"With 'visit_columns', 'time' is a new name for the visits, but {table.name} has '{time}'.")
    by_name = {name: _by_visit(dataset, name, entries) for name, entries in spec.visit_columns.items()}
    visits = list(dict.fromkeys(visit for columns in by_name.values() for visit in columns))
    long = dataset.take(np.tile(np.arange(size), len(visits)))
    lines = np.tile(long.columns[next(iter(long.columns))]().lines[:size], len(visits))

    def stacked(name: str) -> Column:
        parts = [
            dataset.column(by_name[name][visit], "visit_columns") if visit in by_name[name] else None
            for visit in visits
        ]
        for part in filter(None, parts):
            if part.transform:
                raise InputError(f"'transform' names '{part.name}'. Name '{name}' instead, for all its visits.")
            if name in spec.outcomes and not only_answers(part):
                without_signs(part)[0].numbers()  # so that a refusal names the column as the file has it
        cells = np.concatenate([np.full(size, np.nan) if part is None else _cells(part) for part in parts])
        return replace(next(filter(None, parts)), name=name, cells=cells, lines=lines, codes=())

    added = {name: partial(stacked, name) for name in by_name}
    added[time] = partial(Column, time, np.repeat(np.array(visits, object), size), table.name, lines)
    return replace(long, columns=long.columns | added)


def visit_parts(dataset: Dataset) -> set[str]:
    """Return the columns that hold one visit of something."""
    entries = dataset.spec.visit_columns.items()
    return {part for name, columns in entries for part in _by_visit(dataset, name, columns).values()}


def lengthened_outcomes(dataset: Dataset, matched: tuple[str, ...]) -> tuple[str, ...]:
    """Return the `matched` outcomes less the visits' own columns, and refuse any that was measured only once."""
    spec = dataset.spec
    parts = visit_parts(dataset)
    kept = tuple(name for name in matched if name in spec.visit_columns or name not in parts or name in spec.outcomes)
    if once := [name for name in kept or matched if name not in spec.visit_columns]:
        raise InputError(
            f"'outcomes' has '{once[0]}', but 'visit_columns' gives columns only for {listed(spec.visit_columns)}. "
            "Give its column at each visit there or, if it was measured once, make it an 'auxiliary' or a predictor."
        )
    return kept


def _cells(column: Column) -> np.typing.NDArray[np.generic]:
    """Return the cells with the column's own codes for missing applied, since the stacked column has another name."""
    if not column.codes:
        return column.cells
    places, texts = column.labels()
    return np.array([*texts, None], object)[places]


def _by_visit(dataset: Dataset, name: str, entries: tuple[str, ...]) -> dict[str, str]:
    """Return each visit's column, from a pattern whose * is the visit, or from a list in the order of `visits`."""
    visits = dataset.spec.visits
    if len(entries) == 1 and entries[0].count("*") == 1:
        pattern = re.compile("(.+)".join(map(re.escape, entries[0].split("*"))), re.IGNORECASE)
        found = {match[1]: column for column in dataset.columns if (match := pattern.fullmatch(column))}
        if not found:
            raise InputError(
                f"'visit_columns': {entries[0]} matches none of the columns {listed(dataset.columns, 12)}."
            )
        places = {visit: find_level(visit, visits) for visit in found}
        return {visit if place is None else visits[place]: found[visit] for visit, place in places.items()}
    if len(entries) != len(visits):
        raise InputError(
            f"'visit_columns' lists {len(entries)} columns for '{name}', and 'visits' names {len(visits)} visits. "
            f"Give one column for each visit, in order, or a pattern such as {name}_*."
        )
    dataset.check_names(entries, "visit_columns")
    return dict(zip(visits, entries, strict=True))
