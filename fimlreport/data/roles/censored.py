"""Outcome cells that say only that the value is at most, or at least, a limit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from fimlreport.data.cells import Column, find_level
from fimlreport.data.dataset import Dataset
from fimlreport.engine.arrays import Array, Mask
from fimlreport.errors import InputError, nearest
from fimlreport.notes import Note, counted, listed, warning
from fimlreport.spec import Spec
from fimlreport.spec.groups import Limit
from fimlreport.spec.text import fold

KEYS = {1: "detection_limit", -1: "upper_limit"}  # by a censored cell's `under`
TYPED = re.compile(r"(?:(?P<under><=?|=<|≤)|>=?|=>|≥)\s*(?P<limit>[-−+]?[.,]?\d.*)")
WORDS = {
    1: re.compile(r"(<=?|≤|b|below)(l?lo[dq]|lq|m?dl|ql|limit)|oor<|notdetected|undetect(ed|able)"),
    -1: re.compile(r"(>=?|≥|a|above)(u?lo[dq]|lq|ql|limit)|oor>"),
}
FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(("0", "false", "f", "no", "n"), False)


@dataclass(frozen=True)
class Censored:
    """Which cells are censored. The arrays have the shape of the values, which hold the limit in each such cell."""

    under: Array  # 1 where the value is at most that, -1 where it is at least that, else 0
    to_half: Array  # what half a lower limit would add to the cell, on the analysed scale

    def apply(self, change: Callable[[Array], Array]) -> "Censored":
        return Censored(change(self.under), change(self.to_half))


def limit_columns(spec: Spec) -> list[str]:
    """Return the columns that the limits' keys refer to."""
    return [name for key in KEYS.values() for limit in getattr(spec, key).values() for name in limit.columns]


def check_limit_names(dataset: Dataset, outcomes: Iterable[str]) -> None:
    columns = [dataset.column(name, "outcomes") for name in outcomes]
    for key in KEYS.values():
        for entry in getattr(dataset.spec, key):
            if not any(entry_names(entry, column) for column in columns):
                hint = nearest(entry, [column.name for column in columns])
                raise InputError(f"'{key}' names '{entry}', which is not an outcome. Only outcomes take limits.{hint}")


def entry_names(entry: str, column: Column) -> bool:
    return entry in (column.name, column.layer) or fnmatchcase(column.name, entry)


def without_signs(column: Column) -> tuple[Column, Array | None]:
    """Return the column with '<0.5' as 0.5 and '<LOD' as empty, and those cells' `under` if it has any."""
    if column.cells.dtype != object:
        return column, None
    places, texts = column.labels()
    sides = np.zeros(len(texts) + 1)
    bare = np.full(len(texts) + 1, None, object)
    for place, text in enumerate(texts):
        if typed := TYPED.fullmatch(text):
            sides[place] = 1 if typed["under"] else -1
            bare[place] = typed["limit"]
        elif not text[-1].isdigit():
            sides[place] = sum(side for side, words in WORDS.items() if words.fullmatch(fold(text)))
    if not sides.any():
        return column, None
    return replace(column, cells=np.where(sides[places] != 0, bare[places], column.cells)), sides[places]


def censor(
    dataset: Dataset, column: Column, values: Array, typed: Array | None, notes: list[Note]
) -> tuple[Array, Array] | None:
    """Return the raw `values` with each censored cell at its limit, and `under`; or None if there are no limits."""
    spec = dataset.spec
    given = {side: _limit_of(column, getattr(spec, key)) for side, key in KEYS.items()}
    if typed is None and not any(given.values()):
        return None
    under = np.zeros(len(values)) if typed is None else typed.copy()
    values = values.copy()
    bounds = {}
    for side, limit in given.items():
        key = KEYS[side]
        bound = np.full(len(values), np.nan)
        flagged = np.zeros(len(values), bool)
        if limit:
            needed = ~np.isnan(values) & (under == 0)
            bound = _stated(column, key) if limit.file else _bounds(dataset, limit, key, needed)
            flagged = _flags(dataset.column(limit.flag, key)) if limit.flag else flagged
        if (unknown := (under == side) & np.isnan(values) & np.isnan(bound)).any():
            raise InputError(
                f"{column.place(int(unknown.argmax()))}: the cell is beyond a limit, but does not say which. Give it "
                f"as '{key}: {{{column.name}: ...}}', or type it in the cell, as {'<' if side == 1 else '>'}0.5."
            )
        if empty := np.count_nonzero(flagged & np.isnan(values) & np.isnan(bound)):
            message = f"{column.name} is empty in {counted(int(empty), 'row')} flagged as beyond the limit."
            notes.append(warning("limit_unknown", f"{message} With no limit to use, they count as not measured."))
        if (both := flagged & (under == -side)).any():
            raise InputError(f"{column.place(int(both.argmax()))}: the value is both under a limit and over one.")
        beyond = (flagged | at_or_beyond(values, bound, side)) & (under == 0) | (under == side) & np.isnan(values)
        values = np.where(beyond & ~np.isnan(bound), bound, values)
        under[beyond & ~np.isnan(values)] = side
        bounds[side] = bound
    if (crossed := bounds[1] >= bounds[-1]).any():
        raise InputError(f"{column.place(int(crossed.argmax()))}: 'detection_limit' is not under 'upper_limit'.")
    return values, under


def at_or_beyond(values: Array, limits: Array, side: int = 1) -> Mask:
    """Mark the values at or under their limits, or at or over them if `side` is -1.

    Stata and AnnData store single precision, in which a value that was recorded as the limit may be a hair from it.
    """
    return np.asarray(side * (values - limits) <= np.finfo(np.float32).eps / 2 * np.abs(limits))


def halved(column: Column, limits: Array) -> Array:
    """Return half of each limit, or the limit itself where it is not positive.

    Olink states the limits of NPX on the log2 scale.
    """
    return limits - 1 if column.limits is not None and column.log2_limits else np.where(limits > 0, limits / 2, limits)


def _limit_of(column: Column, limits: dict[str, Limit]) -> Limit | None:
    """Return the column's own limit, or else that of its layer or of a glob."""
    return limits.get(column.name) or next(
        (limit for entry, limit in limits.items() if entry_names(entry, column)), None
    )


def _stated(column: Column, key: str) -> Array:
    if column.limits is None or key != KEYS[1]:
        raise InputError(f"'{key}' asks for the file's own limits, but {column.table} states none for {column.name}.")
    return column.limits


def _bounds(dataset: Dataset, limit: Limit, key: str, needed: Mask) -> Array:
    """Return each row's limit, or NaN where it has none. The rows in `needed` must have one."""
    if not (name := limit.column or limit.by):
        return np.full(dataset.size, np.nan if limit.value is None else limit.value)
    column = dataset.column(name, key)
    if limit.by:
        places, found = column.labels()
        levels = list(limit.values)
        by_place = (find_level(text, levels) for text in found)
        bounds = np.array([*(np.nan if at is None else limit.values[levels[at]] for at in by_place), np.nan])[places]
    else:
        bounds = column.numbers()
    if not limit.flag and (lacking := needed & np.isnan(bounds)).any():
        known = f" It has limits for {listed(limit.values, 12)}." if limit.by else ""
        raise InputError(f"{column.place(int(lacking.argmax()))}: the row has a value, but no '{key}'.{known}")
    return bounds


def _flags(column: Column) -> Mask:
    places, texts = column.labels()
    meant = [FLAGS.get(text.casefold().removesuffix(".0")) for text in texts]
    if None in meant:
        stray = meant.index(None)
        raise InputError(
            f"{column.place(column.first_row(texts[stray]))}: '{texts[stray]:.60}' is neither true nor false. A "
            "'flag' column holds 1 and 0, true and false, or yes and no."
        )
    return np.array([*meant, False], bool)[places]
