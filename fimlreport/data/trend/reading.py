"""Read a long table whose `time` is a number that may differ for everyone.

The panel of such a study has one slot for each outcome, which holds the participant's first value, so that people are
counted and set aside as in any other. All the values are in its `series`.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.blocks import check_blocks
from fimlreport.data.cells import Column
from fimlreport.data.dataset import Dataset
from fimlreport.data.exclusions import without_rows_lacking, without_valueless_rows
from fimlreport.data.panel import Panel
from fimlreport.data.roles.censored import Censored
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.series import Series
from fimlreport.data.trend.changing import tells_time, why_constant
from fimlreport.data.trend.keys import refuse
from fimlreport.data.validation.values import check_codes
from fimlreport.data.variables import Variable, scale_of
from fimlreport.data.visits.days import numbers_in_names
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.notes import Note, counted, info, listed
from fimlreport.spec import Spec
from fimlreport.spec.formula import Term, model_terms
from fimlreport.spec.groups import Trend


@dataclass(frozen=True)
class SeriesReader(VariableReader):
    """Reads each column as the participant's, and keeps the outcomes' values by row."""

    by_row: dict[str, Array] = field(default_factory=dict)
    limits_by_row: dict[str, Censored] = field(default_factory=dict)
    changing: dict[str, Variable] = field(default_factory=dict)  # the predictors that change, with a value for each row

    def outcome(self, name: str) -> Variable:
        """Read an outcome, and return a value of it for each participant who has one."""
        variable = super().outcome(name)
        if name in self.censored:
            self.limits_by_row[name] = self.censored.pop(name).apply(np.ravel)
        self.by_row[name] = variable.values[:, 0]
        return replace(variable, values=self._first(self.by_row[name])[:, None])

    def _first(self, values: Array) -> Array:
        known = np.flatnonzero(~np.isnan(values))[::-1]
        first = np.full(self.layout.size, np.nan)
        first[self.layout.participant[known]] = values[known]
        return first

    def _scoped(self, by_row: Variable) -> Variable:
        own = self._first(by_row.values)
        if len(changers := np.unique(self.layout.participant[self._changes(by_row.values)])):
            name = by_row.name
            if reason := why_constant(self.dataset.spec, name):
                self.refuse_change(by_row, reason)
            if len(changers) <= min(2, self.layout.size / 20):
                self._refuse_rare_change(name, int(self._changes(by_row.values).argmax()))
            sizes.check_levels(by_row)
            self.changing[name] = by_row
        return replace(by_row, values=own[:, None])

    def _changes(self, values: Array) -> Mask:
        """Mark the rows whose value is not their participant's first."""
        return np.asarray(np.abs(self._first(values)[self.layout.participant] - values) > 0)

    def refuse_change(self, by_row: Variable, reason: str) -> None:
        row = int(self._changes(by_row.values).argmax())
        raise InputError(
            f"{self.dataset.column(by_row.name, 'predictors').place(row)}: it changes between the rows of "
            f"{self.who(row)}, but {reason}. Give its value at entry, such as the age then, or list it among "
            "'outcomes'."
        )

    def who(self, row: int) -> str:
        participant = self.layout.participant[row]
        return f"participant '{self.layout.ids[participant] if self.layout.ids else participant + 1}'"


def participant_terms(spec: Spec, changing: Collection[str]) -> tuple[Term, ...]:
    """Return the model's terms without the time, and without the predictors that are `changing`."""
    level, slope = _terms_by_part(spec, changing)
    return tuple(sorted({frozenset(term): term for term in (*slope, *level)}.values(), key=len))


def _terms_by_part(spec: Spec, changing: Collection[str]) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """Return the terms that bear on the level, and those that bear on the slope."""
    terms = tuple(term for term in model_terms(spec) if term[0] not in changing)
    if not spec.formula:
        return terms, terms
    level = tuple(term for term in terms if spec.time not in term)
    timed = (tuple(name for name in term if name != spec.time) for term in terms if spec.time in term)
    return level, tuple(filter(None, timed))


def _check_terms(panel: Panel, level: tuple[Term, ...], slope: tuple[Term, ...]) -> None:
    time = panel.spec.time
    for part, suffix in ((level, ""), (slope, f":{time}")):
        own = set(map(frozenset, part))
        for term in part:
            if lower := next((t for t in panel.terms if set(t) < set(term) and frozenset(t) not in own), None):
                raise InputError(
                    f"Under 'trend', a 'formula' with {':'.join(term)}{suffix} needs {':'.join(lower)}{suffix} too."
                )
    if panel.focus and not any(panel.focus.name in term for term in slope):
        raise InputError(
            f"Under 'trend' the study is about the effect of {panel.focus.name} on the slope, which 'formula' leaves "
            f"out. Write {panel.focus.name}*{time}, or name another 'focus'."
        )


def _check_block(panel: Panel) -> None:
    if panel.block is None:
        return
    if len(panel.outcomes) > 1:
        refuse("'block' with several outcomes", "give each outcome a study of its own.")
    check_blocks(panel)
    if (focus := panel.focus) and focus.levels:
        pairs = np.unique(np.column_stack([panel.block, focus.values])[panel.analysed], axis=0)
        if len(pairs) == len(set(pairs[:, 0])) == len(set(pairs[:, 1])):
            why = f"each level of {focus.name} is one {panel.spec.block}, so their effects cannot be told apart."
            refuse("this 'block'", why)


def with_series(panel: Panel, reader: SeriesReader) -> Panel:
    """Give the panel the rows of the participants whom it has kept."""
    spec = panel.spec
    dataset = reader.dataset
    column = dataset.column(spec.time or "", "time")
    time = _times(dataset, column)
    y = np.array([reader.by_row[name] for name in panel.outcomes])
    has_value = ~np.isnan(y).all(axis=0)
    if (untimed := has_value & np.isnan(time)).any():
        raise InputError(f"{column.place(int(untimed.argmax()))}: the row has values but no time. Fill it in.")
    places = np.full(reader.layout.size, -1)
    places[panel.origin] = np.arange(len(panel.y))
    participant = places[reader.layout.participant]
    usable = has_value & (participant >= 0)
    if not spec.visit_columns:
        panel = without_valueless_rows(panel, ~has_value & (participant >= 0))
    for name, variable in reader.changing.items():
        panel = without_rows_lacking(panel, name, np.isnan(variable.values), usable)
        usable &= ~np.isnan(variable.values)
    rows = _in_order(np.flatnonzero(usable), participant, time)

    level, slope = _terms_by_part(spec, reader.changing)
    trend = spec.trend if isinstance(spec.trend, Trend) else Trend()
    until = _last_possible(reader, time, rows)[panel.origin]
    series = Series(trend, participant[rows], time[rows], y[:, rows], until, level, slope)
    _check_times(series, column.name)
    sizes.check_trend(len(panel.outcomes))
    repeats = _repeats(series, reader, column, rows)
    panel = replace(panel, series=series, scales=tuple(map(scale_of, series.y)), notes=(*panel.notes, *repeats))
    panel = _with_limits(_with_changing(panel, reader, rows), reader, rows)
    _check_terms(panel, level, slope)
    _check_block(panel)
    return panel


def _with_changing(panel: Panel, reader: SeriesReader, rows: Index) -> Panel:
    """Give the series the columns of the predictors that change. Refuse one that only tells the time, as age does."""
    assert panel.series is not None
    if not reader.changing:
        return panel
    changing = {name: replace(each, values=each.values[rows, None]) for name, each in reader.changing.items()}
    series = replace(panel.series, changing=changing)
    for name, columns in series.changing_columns.items():
        if columns.size and tells_time(series, columns) and name not in panel.spec.as_is:
            reader.refuse_change(
                reader.changing[name], f"it goes so closely with {panel.spec.time} as to hide the slope"
            )
    message = (
        f"Each value is adjusted for {listed(series.changing)} at that visit, whose own effect is not reported. A slope"
        " is then the change with that held constant, and lacks any part that comes through it. Own slopes are not"
        " adjusted for such 'predictors'."
    )
    return replace(
        panel, y=series.first_values, series=series, notes=(*panel.notes, info("changing_predictor", message))
    )


def _with_limits(panel: Panel, reader: SeriesReader, rows: Index) -> Panel:
    """Give the series its censored cells. In the panel, an outcome is censored for those who have no other value."""
    assert panel.series is not None
    if not reader.limits_by_row:
        return panel
    if panel.spec.primary == "fiml":
        refuse("'primary: fiml' with limits", "the mixed model that allows for them, censored, always leads.")
    nothing = Censored(*np.zeros((2, len(reader.layout.participant))))
    parts = [reader.limits_by_row.get(name, nothing) for name in panel.outcomes]
    censored = Censored(np.array([part.under for part in parts]), np.array([part.to_half for part in parts]))
    series = replace(panel.series, censored=censored.apply(lambda each: each[:, rows]))
    sides = replace(series, y=np.where(np.isnan(series.y), np.nan, censored.under[:, rows])).first_values
    under = np.nan_to_num(sides) * np.isnan(replace(series, y=series.measured).first_values)
    return replace(panel, series=series, censored=Censored(under, np.zeros_like(under)))


def _times(dataset: Dataset, column: Column) -> Array:
    """Return each row's time: a number or, in a name such as 'Week 4', the number in it."""
    if (named := numbers_in_names(column)) is not None:
        return named
    time = column.numbers(" Under 'trend', 'time' is a number or a date.")
    if not dataset.as_is(column):
        check_codes(column, time)
    return time


def _in_order(rows: Index, participant: Index, time: Array) -> Index:
    """Sort the rows by participant and time. Most tables are in that order already."""
    steps = np.diff(participant[rows])
    if ((steps > 0) | ((steps == 0) & (np.diff(time[rows]) >= 0))).all():
        return rows
    return rows[np.lexsort([time[rows], participant[rows]])]


def _last_possible(reader: SeriesReader, time: Array, rows: Index) -> Array:
    """Return everyone's `eligible_until`, and refuse a value after it or a column in another unit than `time`."""
    spec = reader.dataset.spec
    if not (name := spec.eligible_until):
        return np.full(reader.layout.size, np.inf)
    column = reader.dataset.column(name, "eligible_until")
    values = _times(reader.dataset, column)
    until = np.nan_to_num(reader._scoped(Variable(name, values)).values[:, 0], nan=np.inf)
    limits = until[reader.layout.participant[rows]]
    if (late := time[rows] > limits).any():
        row = int(rows[late.argmax()])
        raise InputError(
            f"{column.place(row)}: {reader.who(row)} has a value at {spec.time} {time[row]:g}, which is after this. "
            f"'eligible_until' is their last possible time, so correct one of the two, or check that it is in the "
            f"unit of '{spec.time}'."
        )
    stated = until[np.isfinite(until)]
    if len(stated) and np.median(stated) > 5 * time[rows].max() > 0 and not reader.dataset.as_is(column):
        raise InputError(
            f"'eligible_until' names '{name}', whose median is over 5 times the last '{spec.time}'. Give both in one "
            f"unit or, if they are, add 'as_is: [{name}]'."
        )
    return until


def _check_times(series: Series, name: str) -> None:
    if not series.has_slope.any():
        raise InputError(f"'trend' needs participants with values at two or more times, and in '{name}' none has.")
    if not series.is_linear and (distinct := len(np.unique(series.time))) <= series.trend.spline:
        raise InputError(
            f"'trend' asks for a spline with {series.trend.spline} df, and '{name}' has {distinct} different times. "
            f"Ask for at most {distinct - 1}."
        )
    if series.trend.over:
        start, end = series.period
        spare = series.usual_gap / 2
        if start < series.time.min() - spare or end > series.time.max() + spare:
            raise InputError(
                f"'trend: over' runs from {start:g} to {end:g}, and '{name}' only from {series.time.min():g} to "
                f"{series.time.max():g}. Choose times within the data."
            )


def _repeats(series: Series, reader: SeriesReader, column: Column, rows: Index) -> list[Note]:
    """Refuse a row that copies another, and count the other values that share a participant and a time."""
    tied = ~series.is_last[:-1] & (np.diff(series.time) == 0)
    if not tied.any():
        return []
    near = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
    keys = np.vstack([series.participant, series.time, np.nan_to_num(series.y, nan=np.inf)])[:, near]
    order = np.lexsort(keys)
    copies = (keys[:, order[1:]] == keys[:, order[:-1]]).all(axis=0)
    if copies.any() and not reader.dataset.as_is(column):
        first, second = rows[near[order[copies.argmax() :][:2]]]
        raise InputError(
            f"{column.table}: {reader.who(first)} has the same time and values on rows {column.lines[first]} and "
            f"{column.lines[second]}. Keep one or, if they are two measurements, add 'as_is: [{column.name}]'."
        )
    message = f"{counted(int(tied.sum()), 'row')} with the same {column.name} as another of that participant's"
    return [info("same_time", f"Kept as further measurements: {message}.")]
