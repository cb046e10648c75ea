"""Which row of the table belongs to which participant and visit."""

import re
from dataclasses import dataclass

import numpy as np

from fimlreport.data.cells import Column, find_level, natural_key
from fimlreport.data.dataset import Dataset
from fimlreport.data.visits.actual_times import refuse_actual_times
from fimlreport.data.visits.order import natural_order
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import InputError
from fimlreport.io.numerals import number
from fimlreport.notes import listed
from fimlreport.spec.text import fold

MAX_VISITS = 120
ID_NAME = re.compile(r"id|(u?subj|subject|participant|patient)[ _.]?(id)?", re.IGNORECASE)


@dataclass(frozen=True)
class WindowCounts:
    """What `windows` leave out."""

    outside: int  # rows in no window
    superseded: int  # rows in a window where another of the participant's is kept
    passed_over: int  # rows of either kind that have a value, from the first window's start to the last one's end
    values_lost: int  # in superseded rows, of an outcome that the kept row lacks


@dataclass(frozen=True)
class Layout:
    """The participant and the visit of each of the table's rows."""

    participant: Index  # (rows,)
    size: int  # participants
    ids: tuple[str, ...]  # empty with no id column
    visits: tuple[str, ...] = ()
    ordered: bool = True  # the visits are known to be in order of time
    visit: Index | None = None  # (rows,), -1 for a row at no planned visit; None with no time
    unplanned: tuple[str, ...] = ()  # the names of other visits
    windows: WindowCounts | None = None

    def spread(self, values: Array) -> Array:
        """Arrange a column as (participants, visits or 1), with NaN where there is no row."""
        if self.visit is None:
            return values[:, None]
        grid = np.full((self.size, len(self.visits)), np.nan)
        planned = self.visit >= 0
        grid[self.participant[planned], self.visit[planned]] = values[planned]
        return grid


def identify(dataset: Dataset) -> tuple[Index, tuple[str, ...]]:
    """Return each row's participant, and their ids. With no id column, each row is one."""
    if dataset.spec.id is None:
        return np.arange(dataset.size), ()
    column = dataset.column(dataset.spec.id, "id")
    participant, ids = column.labels()
    if (participant < 0).any():
        raise InputError(
            f"{column.place(int(participant.argmin()))}: the id is missing. Fill it in, or remove the row."
        )
    return participant, ids


def _repeat(keys: Index) -> tuple[int, int] | None:
    """Return two rows that have the same key, among those whose key is not negative, or None."""
    rows = np.flatnonzero(keys >= 0)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    same = np.flatnonzero(keys[rows[1:]] == keys[rows[:-1]])
    return (int(rows[same[0]]), int(rows[same[0] + 1])) if len(same) else None


def one_row_each(dataset: Dataset) -> Layout:
    """Lay out a table with no visits, and refuse a participant who has two rows."""
    participant, ids = identify(dataset)
    if not ids and not (dataset.spec.cluster or dataset.spec.block):
        _refuse_unnamed_repeats(dataset)
    if ids and len(ids) < dataset.size and (rows := _repeat(participant)):
        column = dataset.column(dataset.spec.id or "", "id")
        raise InputError(
            f"{column.table}: the id '{ids[participant[rows[0]]]}' is on rows {column.lines[rows[0]]} and "
            f"{column.lines[rows[1]]}. Keep one row for each participant or, if these are visits, name their column "
            "as 'time'."
        )
    return Layout(participant, dataset.size, ids)


def _refuse_unnamed_repeats(dataset: Dataset) -> None:
    """Refuse a column of repeated ids in a study with no `id`, where each row would count as a participant."""
    spec = dataset.spec
    for name in dataset.columns.keys() - {*spec.predictors, *spec.as_is}:
        if not ID_NAME.fullmatch(name):
            continue
        column = dataset.column(name, "id")
        if rows := _repeat(column.labels()[0]):
            raise InputError(
                f"{column.table}: '{name}' is the same on rows {column.lines[rows[0]]} and {column.lines[rows[1]]}. "
                f"For visits, give 'id: {name}' and 'time'; for other related rows, 'cluster: {name}'; if the rows are "
                f"independent, 'as_is: [{name}]'."
            )


def by_visit(dataset: Dataset, participant: Index, ids: tuple[str, ...]) -> Layout:
    """Lay out a long table, and refuse a participant who has two rows at one visit."""
    spec = dataset.spec
    if spec.trend:  # there are no visits: everyone has their own times
        return Layout(participant, int(participant.max()) + 1, ids)
    column = dataset.column(spec.time or "", "time")
    if not (spec.visits or spec.visit_columns or dataset.as_is(column)):
        refuse_actual_times(column, participant)
    places, found = column.labels()
    visits, ordered = (spec.visits, True) if spec.visits else _found_visits(column, found)
    if len(visits) > MAX_VISITS:
        raise InputError(
            f"'{column.name}' has {len(visits):,} values, and the limit is {MAX_VISITS} visits. 'time' should name "
            "the planned visit; for the day that it took place, give 'windows' or 'trend'."
        )
    matches = [find_level(name, visits) for name in found]
    if all(match is None for match in matches):
        raise InputError(f"No row of {column.table} is at any of 'visits'. '{column.name}' has: {listed(found)}.")
    visit = np.array([-1 if match is None else match for match in (*matches, None)], np.intp)[places]
    if rows := _repeat(np.where(visit < 0, -1, participant * len(visits) + visit)):
        raise InputError(
            f"{column.table}: participant '{ids[participant[rows[0]]]}' has two rows at visit "
            f"'{visits[visit[rows[0]]]}' (rows {column.lines[rows[0]]} and {column.lines[rows[1]]}). Keep one, or "
            "choose among them with 'subset'."
        )
    unplanned = tuple(name for name, match in zip(found, matches, strict=True) if match is None)
    return Layout(participant, int(participant.max()) + 1, ids, visits, ordered, visit, unplanned)


def _found_visits(column: Column, found: tuple[str, ...]) -> tuple[tuple[str, ...], bool]:
    """Return the table's visits, each under its first spelling, and whether their order in time is known."""
    spellings = tuple({fold(name) if number(name) is None else number(name): name for name in reversed(found)}.values())
    if len(spellings) <= MAX_VISITS and (natural := natural_order(spellings)):
        return natural, True
    if column.order and list(column.order) != sorted(column.order):  # pandas sorts categories unless told an order
        return tuple(name for name in column.order if name in spellings), True
    return tuple(sorted(spellings, key=natural_key)), False
