"""`windows`: each participant's row nearest a visit's target time stands for that visit."""

import numpy as np

from fimlreport.data.dataset import Dataset
from fimlreport.data.visits.days import numbers_in_names
from fimlreport.data.visits.layout import Layout, WindowCounts, identify
from fimlreport.engine.arrays import Array, Mask
from fimlreport.errors import InputError
from fimlreport.spec import Spec

DIGITS = 9  # distances that agree to so many decimals are equal, as those of 0.4 and 0.6 from 0.5 are


def window_times(spec: Spec, visits: tuple[str, ...]) -> Array:
    """Return the first, target and last times (3, visits) of these visits' windows."""
    return np.array([spec.windows[visit] for visit in visits]).T


def by_window(dataset: Dataset, measured: Mask) -> Layout:
    """Lay out a long table of actual times, given which rows have each outcome, (outcomes, rows).

    Of a participant's rows in one window, those with a value come first, then the nearest to the target, and then the
    later. The others get no visit.
    """
    spec = dataset.spec
    participant, ids = identify(dataset)
    column = dataset.column(spec.time or "", "time")
    time = numbers_in_names(column)
    if time is None:
        time = column.numbers(" With 'windows', 'time' is a number or a date; for named visits, give 'visits'.")
    visits = tuple(sorted(spec.windows, key=spec.windows.__getitem__))
    first, target, last = window_times(spec, visits)
    window = np.searchsorted(first, time, side="right") - 1
    inside = (window >= 0) & (time <= last[window])
    has_value = np.asarray(measured.any(axis=0))
    if has_value.any() and not (inside & has_value).any():
        known = time[~np.isnan(time)]
        span = f"runs from {known.min():g} to {known.max():g}" if len(known) else "is empty"
        raise InputError(
            f"No row of {column.table} with a value is in any of 'windows', which run from {first[0]:g} to "
            f"{last[-1]:g}. '{column.name}' {span}."
        )

    cell = participant * len(visits) + window
    distance = np.round(np.abs(time - target[window]), DIGITS)
    rows = np.flatnonzero(inside)
    rows = rows[np.lexsort([-time[rows], distance[rows], ~has_value[rows], cell[rows]])]
    leads = np.diff(cell[rows], prepend=-1) != 0
    others = rows[~leads]
    kept_instead = rows[leads][np.cumsum(leads)[~leads] - 1]
    if (tied := has_value[others] & (time[others] == time[kept_instead])).any():
        one, other = sorted((kept_instead[tied][0], others[tied][0]))
        raise InputError(
            f"{column.table}: participant '{ids[participant[one]]}' has two rows at {column.name} {time[one]:g} (rows "
            f"{column.lines[one]} and {column.lines[other]}), so neither is nearer to the target of "
            f"'{visits[window[one]]}'. Keep one, choose with 'subset', or average them with the file's 'replicates'."
        )
    visit = np.full(len(time), -1)
    visit[rows[leads]] = window[rows[leads]]
    counts = WindowCounts(
        outside=int((~inside & ~np.isnan(time)).sum()),
        superseded=len(others),
        passed_over=int((has_value & (visit < 0) & (time >= first[0]) & (time <= last[-1])).sum()),
        values_lost=int((measured[:, others] & ~measured[:, kept_instead]).sum()),
    )
    return Layout(participant, int(participant.max()) + 1, ids, visits, visit=visit, windows=counts)
