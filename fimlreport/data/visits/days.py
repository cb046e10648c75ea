"""Read `time` as when each row was recorded: a number, a name such as 'Day 29', or a date."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.cells import Column
from fimlreport.data.dataset import Dataset
from fimlreport.data.visits.order import visit_times
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import InputError
from fimlreport.notes import info

DATE = re.compile(r"(\d{1,4})[-/. ]?([^\W\d]{3,9}|(?<=[-/.])\d\d?(?=[-/.]))[-/. ]?(\d{1,4})(?:[ T:]\d\d?:\d\d.*)?")
ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%d %m %y", "%m %d %y", "%d %b %y", "%y %m %d")


def numbers_in_names(column: Column) -> Array | None:
    """Return each row's number in a column of names that share one wording, such as 'Week 4'. Else return None."""
    if column.share_of_numbers() > 0.5:
        return None
    places, names = column.labels()
    wordings = {"".join(filter(str.isalpha, name.casefold())) for name in names if any(map(str.isdigit, name))}
    if len(wordings) != 1 or wordings == {""} or holds_dates(column) or not (times := visit_times(names)):
        return None
    return np.array([*times, np.nan])[places]


def holds_dates(column: Column) -> bool:
    """Say whether most of the column's distinct cells look like dates."""
    texts = column.labels()[1][:100] if column.cells.dtype == object else ()
    return sum(DATE.fullmatch(text) is not None for text in texts) > len(texts) / 2


def date_readings(column: Column) -> list[Array]:
    """Return the rows' calendar days since 1970 under each of the orders of day, month and year that read most cells.

    A cell that is empty, or is no date in that order, is NaN. Any time of day is passed over.
    """
    places, texts = column.labels()
    parts = pd.Index([" ".join(found.groups()) if (found := DATE.fullmatch(text)) else "" for text in texts])
    dates = (pd.to_datetime(parts, format=order, errors="coerce") for order in ORDERS)
    days = np.array([(each - pd.Timestamp(0)).days for each in dates], float)
    counts = (~np.isnan(days)).sum(axis=1)
    best = {each.tobytes(): each for each in days[counts == counts.max()]}
    return [np.append(each, np.nan)[places] for each in best.values()]


def calendar_days(column: Column) -> Array:
    """Return each row's date in days since 1970. Refuse a cell that is no date, and dates that read in two ways."""
    places, texts = column.labels()
    days, *others = date_readings(column)
    advice = "Write dates with the year first, as 2024-03-28."
    if (unread := np.isnan(days) & (places >= 0)).any():
        row = int(unread.argmax())
        raise InputError(f"{column.place(row)}: '{texts[places[row]]:.60}' is not a date like the others. {advice}")
    if others:
        row = int(np.nanargmax(np.abs(days - others[0])))
        raise InputError(
            f"{column.place(row)}: no date in the column shows which part of '{texts[places[row]]}' is the day, and "
            f"which the month or the year. {advice}"
        )
    return days


def first_days(days: Array, participant: Index) -> Array:
    """Return for each row the earliest of its participant's `days`."""
    return pd.Series(days).groupby(participant).transform("min").to_numpy()


def with_dates_as_days(dataset: Dataset) -> Dataset:
    """Turn a `time` of dates, and an `eligible_until` of dates with it, into days from each participant's first date.

    This comes before `subset`, so that leaving out a failed first sample does not move that participant's other days.
    """
    spec = dataset.spec
    time = dataset.column(spec.time or "", "time")
    if not holds_dates(time):
        return dataset
    start = first_days(calendar_days(time), dataset.column(spec.id or "", "id").labels()[0])
    columns = dict(dataset.columns)
    for key, name in (("time", spec.time), ("eligible_until", spec.eligible_until)):
        if name and holds_dates(column := dataset.column(name, key)):
            days = replace(column, cells=calendar_days(column) - start, order=())
            columns[name] = lambda days=days: days  # type: ignore[misc]
    note = info("days_from_dates", f"The dates in {time.name} are read as days from each participant's first.")
    return replace(dataset, columns=columns, notes=(*dataset.notes, note))
