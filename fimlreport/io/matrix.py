"""Bring a matrix of samples and features to one shape: a row for each sample, which its first column names."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.errors import InputError, nearest
from fimlreport.io.table import RawTable
from fimlreport.spec.source import Source
from fimlreport.spec.text import tidy


def key_place(table: RawTable, source: Source, *usual: str) -> int | None:
    """Return the place of the source's `key_column` or, if it names none, of the first of the `usual` columns."""
    if source.key_column is None:
        return table.find(*usual)
    if (place := table.find(source.key_column)) is None:
        raise InputError(
            f"{table.name} has no column '{source.key_column}', which 'key_column' names."
            f"{nearest(source.key_column, table.header)}"
        )
    return place


def feature_place(table: RawTable, known: frozenset[str] = frozenset()) -> int:
    """Return the place of the features' names: the first column, unless that is a sample or the rows' numbers."""
    if table.header[0] not in known and not holds_row_numbers(table, 0):
        return 0
    others = (place for place, name in enumerate(table.header) if place and name not in known)
    return next((place for place in others if not table.numeric[place]), 0)


def holds_row_numbers(table: RawTable, place: int) -> bool:
    """Tell whether a column is the one with no name in which R and pandas number the rows."""
    return not table.header[place] and all(tidy(cell).isdigit() for cell in table.series(place).iloc[:1000])


def _called(table: RawTable, place: int) -> str:
    return f"column '{table.header[place]}'" if table.header[place] else f"column {place + 1}"


def with_samples_first(table: RawTable, at: int) -> RawTable:
    """Move the column `at`, which names the samples, to the front."""
    order = [at, *(place for place in range(len(table.header)) if place != at)]
    frame = table.frame.iloc[:, order] if at else table.frame
    moved = replace(table, header=tuple(table.header[place] for place in order), frame=frame, by_sample=True)
    return moved.with_readings(f"samples in rows, named in {_called(table, at)}")


def transposed(
    table: RawTable, at: int, prefix: str = "", known: frozenset[str] = frozenset(), first: int = 0
) -> RawTable:
    """Turn a table whose column `at` names features. Columns from `first` on that start with `prefix` are samples."""
    samples = {}
    rows = []
    has_text = np.zeros(len(table.lines), bool)
    for place, title in enumerate(table.header):
        name = title[len(prefix) :].strip(" :_") if prefix else title
        if name and place != at and place >= first and title.casefold().startswith(prefix.casefold()):
            values, text = table.numbers_and_text(place)
            if name in known or text.sum() <= 4 * np.count_nonzero(~np.isnan(values)):
                samples[place] = name
                rows.append(values)
                has_text |= text
    if not samples:
        raise InputError(f"{table.name} has no column of numbers{f' that starts with {prefix!r}' if prefix else ''}.")
    # A feature with any text keeps its cells as they are, so that it is judged only if the study uses it.
    odd = np.flatnonzero(has_text)
    even = np.flatnonzero(~has_text)
    parts = [
        pd.DataFrame({0: list(samples.values())}),
        pd.DataFrame(np.array(rows)[:, even], columns=even + 1, copy=False),
        pd.DataFrame(table.frame.iloc[odd, list(samples)].to_numpy(object).T, columns=odd + 1, dtype=object),
    ]
    frame = pd.concat(parts, axis=1)
    start = "a folder" if {"/", "\\"} & set(prefix) else repr(prefix.strip())  # a report shows no path
    reading = f"samples in columns that start with {start}" if prefix else "samples in columns"
    return replace(
        table,
        header=("", *table.texts(at)),
        frame=frame.sort_index(axis=1) if len(odd) else frame,
        lines=np.array(list(samples)) + 1,
        column_lines=np.r_[table.lines[:1] - 1, table.lines],
        by_sample=True,
    ).with_readings(reading, f"features named in {_called(table, at)}")
