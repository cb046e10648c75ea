"""Bring a table of samples and features to one shape: a row for each sample, which its first column names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.cells import Column
from fimlreport.data.joining import sample_names
from fimlreport.errors import InputError, nearest
from fimlreport.io import RawTable
from fimlreport.notes import listed
from fimlreport.spec.source import Source
from fimlreport.spec.text import tidy


def key_place(table: RawTable, source: Source, *usual: str) -> int | None:
    if source.key_column is None:
        return table.find(*usual)
    if (place := table.find(source.key_column)) is None:
        raise InputError(
            f"{table.name} has no column '{source.key_column}', which 'key_column' names."
            f"{nearest(source.key_column, table.header)}"
        )
    return place


def oriented(table: RawTable, source: Source, key: str, known: frozenset[str]) -> RawTable:
    """The samples are wherever most of the `known` names are: down a column, or across the header."""

    def fit(names: Sequence[str]) -> float:
        rules = sample_names.rules("loose") if len(names) < 10 * len(known) + 100 else {}
        return len(sample_names.pair(names, known, rules)) ** 2 / max(len(names), 1)

    stated = key_place(table, source, key)
    worded = [place for place, numeric in enumerate(table.numeric) if not numeric][:8]
    candidates = sorted({0, min(1, len(table.header) - 1), *worded}) if stated is None else [stated]
    down = {place: fit(table.texts(place)) / (1 + _numbers_rows(table, place)) for place in candidates}
    at = max(down, key=down.__getitem__)
    prefix = source.prefix or ""
    across = fit(table.header)
    if not prefix and not across and not down[at] and (found := sample_names.prefixes(table.header, known)):
        if len(found) > 1:
            raise InputError(
                f"{table.name} has several columns for each sample, starting {listed(map(repr, found))}. Name one "
                "start as the layer's 'prefix'."
            )
        prefix = found[0]
    if source.orientation == "rows" or (not source.orientation and not prefix and down[at] >= across):
        return with_samples_first(table, at).with_readings(f"samples in rows, named in {_called(table, at)}")
    return turned(table, feature_place(table, known) if stated is None else stated, prefix, known)


def feature_place(table: RawTable, known: frozenset[str] = frozenset()) -> int:
    """The first column, unless that is a sample or the rows' numbers; then the first of text."""
    if table.header[0] not in known and not _numbers_rows(table, 0):
        return 0
    others = (place for place, name in enumerate(table.header) if place and name not in known)
    return next((place for place in others if not table.numeric[place]), 0)


def _numbers_rows(table: RawTable, place: int) -> bool:
    """R and pandas write the rows' numbers in a first column with no name."""
    return not table.header[place] and all(tidy(cell).isdigit() for cell in table.series(place).iloc[:1000])


def _called(table: RawTable, place: int) -> str:
    return f"column '{table.header[place]}'" if table.header[place] else f"column {place + 1}"


def with_samples_first(table: RawTable, at: int) -> RawTable:
    order = [at, *(place for place in range(len(table.header)) if place != at)]
    frame = table.frame.iloc[:, order] if at else table.frame
    return replace(table, header=tuple(table.header[place] for place in order), frame=frame, by_sample=True)


def turned(table: RawTable, at: int, prefix: str = "", known: frozenset[str] = frozenset(), first: int = 0) -> RawTable:
    """From samples in columns. Those from `first` on count, if they start with `prefix`, and are not plain text."""
    samples = {
        place: title[len(prefix) :].strip(" :_" * bool(prefix))
        for place, title in enumerate(table.header)
        if place != at and place >= first and title.casefold().startswith(prefix.casefold())
    }
    worded = {
        place: replace(Column.of(table, place), role="outcomes")
        for place, name in samples.items()
        if name and not table.numeric[place]
    }
    places = [
        place
        for place, name in samples.items()
        if name and (place not in worded or name in known or worded[place].share_of_numbers() > 0.2)
    ]
    if not places:
        raise InputError(f"{table.name} has no column of numbers{f' that starts with {prefix!r}' * bool(prefix)}.")
    values = np.empty((len(places), len(table.lines)))
    strays = np.zeros(len(table.lines), bool)
    for row, place in enumerate(places):
        values[row], own = (worded.get(place) or Column.of(table, place)).numbers_and_text()
        strays |= own
    # A feature with any text keeps its cells as they are, so that it is judged only if the study uses it.
    odd = np.flatnonzero(strays)
    even = np.flatnonzero(~strays)
    parts = [
        pd.DataFrame({0: [samples[place] for place in places]}),
        pd.DataFrame(values[:, even] if len(odd) else values, columns=even + 1, copy=False),
        pd.DataFrame(table.frame.iloc[odd, places].to_numpy(object).T, columns=odd + 1, dtype=object),
    ]
    frame = pd.concat(parts, axis=1)
    start = "a folder" if {"/", "\\"} & set(prefix) else repr(prefix.strip())  # a report shows no path
    reading = f"samples in columns{f' that start with {start}' * bool(prefix)}"
    return replace(
        table,
        header=("", *table.texts(at)),
        frame=frame.sort_index(axis=1) if len(odd) else frame,
        lines=np.array(places) + 1,
        column_lines=np.r_[table.lines[:1] - 1, table.lines],
        by_sample=True,
    ).with_readings(reading, f"features named in {_called(table, at)}")
