"""The values of a study with `trend`, in long form, and the period over which its participants are followed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.data.roles.censored import Censored
from fimlreport.data.terms import SLOPE, ReportedTime
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.regression.splines import natural_spline, quantile_knots
from fimlreport.spec.formula import Term
from fimlreport.spec.groups import Trend
from fimlreport.spec.options import as_text

REACHED = 0.75  # the period ends at this quantile of the participants' last times
SHARED = 5  # participants who must have one time, for it to be a planned time and nobody's own


def _columns(variable: Variable) -> Array:
    """Return a number's column (rows, 1), or the indicators of all but the first of the levels that occur."""
    values = variable.values
    return values if variable.levels is None else (values == variable.distinct[1:]).astype(float)


@dataclass(frozen=True)
class Series:
    """The rows that have a value, by participant and then by time. A participant may have none."""

    trend: Trend
    participant: Index  # (rows,) places in the panel
    time: Array  # (rows,)
    y: Array  # (outcomes, rows) transformed; NaN where missing
    until: Array  # (n,) each participant's last possible time, which may be infinite
    level_terms: tuple[Term, ...]  # those of the panel's terms that have an effect on the level
    slope_terms: tuple[Term, ...]  # and on the course over time
    censored: Censored | None = None  # (outcomes, rows) where the study has limits; `y` holds the limit in such a cell
    changing: dict[str, Variable] = field(default_factory=dict)  # the predictors that change, with values (rows, 1)
    before_extending: "Series | None" = None  # where missed visits were added: the study's own, whose model this has

    @property
    def measured(self) -> Array:
        """The values, with NaN for those beyond a limit."""
        return self.y if self.censored is None else np.where(self.censored.under != 0, np.nan, self.y)

    @cached_property
    def changing_columns(self) -> dict[str, Array]:
        """The columns (rows, k) of each predictor that changes, about their means at the visits that were made."""
        found = {}
        for name, variable in self.changing.items():
            made = (self.before_extending or self).changing[name]
            found[name] = _columns(variable) - _columns(made).mean(axis=0)
        return found

    @property
    def first_values(self) -> Array:
        """Each participant's first value (n, outcomes) of each outcome, or NaN if they have none."""
        first = np.full((len(self.until), len(self.y)), np.nan)
        outcome, row = (each[::-1] for each in np.nonzero(~np.isnan(self.y)))
        first[self.participant[row], outcome] = self.y[outcome, row]
        return first

    @property
    def is_linear(self) -> bool:
        return self.trend.spline == 1

    @cached_property
    def knots(self) -> Array:
        """The spline's knots. Where many rows share a time, so that two would coincide, each time counts once."""
        if self.before_extending:
            return self.before_extending.knots
        knots = quantile_knots(self.time, self.trend.spline)
        return knots if np.diff(knots).all() else quantile_knots(np.unique(self.time), self.trend.spline)

    def basis(self, times: Array) -> Array:
        """Return the columns (times, df) of the course over time, which are zero at time 0."""
        if self.is_linear:
            return times[:, None]
        return natural_spline(times, self.knots) - natural_spline(np.zeros(1), self.knots)

    @cached_property
    def visits(self) -> Index:
        """The number of rows (n,) that each participant has."""
        return np.bincount(self.participant, minlength=len(self.until))

    @cached_property
    def is_last(self) -> Mask:
        """A mask (rows,) of each participant's last row."""
        return np.append(np.diff(self.participant) > 0, True)

    @cached_property
    def has_slope(self) -> Mask:
        """A mask (n, outcomes) of those who have an outcome at two times or more."""
        found = np.zeros((len(self.until), len(self.y)), bool)
        for outcome, seen in enumerate(~np.isnan(self.y)):
            who = self.participant[seen]
            found[who[1:][(np.diff(who) == 0) & (np.diff(self.time[seen]) > 0)], outcome] = True
        return found

    @cached_property
    def occasion(self) -> Index:
        """Each row's place (rows,) among its participant's, from zero."""
        return np.arange(len(self.time)) - (np.cumsum(self.visits) - self.visits)[self.participant]

    def _time_of(self, rows: Mask) -> Array:
        times = np.full(len(self.until), np.nan)
        times[self.participant[rows]] = self.time[rows]
        return times

    @cached_property
    def first(self) -> Array:
        """Each participant's first time (n,), or NaN if they have none."""
        return self._time_of(np.roll(self.is_last, 1))

    @cached_property
    def last(self) -> Array:
        """Each participant's last time (n,), or NaN if they have none."""
        return self._time_of(self.is_last)

    @cached_property
    def usual_gap(self) -> float:
        """The median time between visits, in the later half of follow-up, since schedules often widen."""
        gaps = np.diff(self.time)
        real = ~self.is_last[:-1] & (gaps > 0)
        elapsed = (self.time - self.first[self.participant])[1:][real]
        return float(np.median(gaps[real][elapsed >= np.median(elapsed)]))

    @cached_property
    def is_staggered(self) -> bool:
        """Whether participants enter at different times, as they do where `time` is their age."""
        first = self.first[self.visits > 0]
        return bool(np.median(np.abs(first - np.median(first))) > self.usual_gap / 2)

    def _round_quantile(self, times: Array, share: float) -> float:
        """Return a quantile of `times`: as it is if it is a planned time, and else as the roundest number near it."""
        value = float(np.nanquantile(times, share, method="higher"))
        if np.count_nonzero(times == value) >= max(SHARED, len(times) / 20):
            return float(f"{value:.12g}")
        near = min(self.usual_gap / 4, np.ptp(self.time) / 20)
        digits = int(-np.log10(np.ptp(self.time))) - 1
        while abs(round(value, digits) - value) > near:
            digits += 1
        return round(value, digits) + 0.0

    @cached_property
    def period(self) -> tuple[float, float]:
        """The times between which the trajectories are compared and drawn."""
        if self.trend.over:
            return self.trend.over[0], self.trend.over[1]
        start = self._round_quantile(self.first, 1 - REACHED if self.is_staggered else 0.5)
        end = self._round_quantile(self.last[self.last > self.first], REACHED)
        return (start, end) if start < end else (float(self.time.min()), float(self.time.max()))

    @cached_property
    def duration(self) -> float:
        """The length of full follow-up."""
        if self.is_staggered:
            return self._round_quantile((self.last - self.first)[self.last > self.first], REACHED)
        return self.period[1] - self.period[0]

    @cached_property
    def entry(self) -> Array:
        """The time (n,) from which each participant's follow-up counts."""
        return self.first if self.is_staggered else np.full(len(self.until), self.period[0])

    @cached_property
    def end(self) -> Array:
        """The time (n,) to which each participant could have been followed."""
        return np.minimum(self.entry + self.duration, self.until)

    @cached_property
    def stopping_before(self) -> Array:
        """The time (n,) before which a last visit means that a further one was due, and was missed.

        The period ends near a visit, so half a gap short of it is too soon. Eligibility may end at any moment.
        """
        return np.minimum(self.entry + self.duration - self.usual_gap / 2, self.until - 1.5 * self.usual_gap)

    @cached_property
    def stopped(self) -> Mask:
        """A mask (n,) of those who came at least once, and stopped coming while they were still eligible."""
        return self.last < self.stopping_before

    def with_missed_visits(self) -> tuple[Self, Index]:
        """Return the series with empty rows for the visits missed by those who stopped, and the places of its own rows.

        Those visits are about the usual gap apart, up to the end of follow-up. A predictor that changes keeps its last
        value at them. The spline and the period stay as they are.
        """
        left = np.where(self.stopped, self.end - self.last, 0)
        missed = np.minimum(np.round(left / self.usual_gap), self.visits.max()).astype(np.intp)
        copies = 1 + self.is_last * missed[self.participant]
        own = np.cumsum(copies) - copies
        source = np.repeat(np.arange(len(copies)), copies)
        step = np.arange(len(source)) - own[source]
        participant = self.participant[source]
        extended = replace(
            self,
            trend=Trend(spline=self.trend.spline, over=self.period),
            participant=participant,
            time=self.time[source] + step * (left / np.maximum(missed, 1))[participant],
            y=np.where(step == 0, self.y[:, source], np.nan),
            censored=None,
            changing={name: replace(each, values=each.values[source]) for name, each in self.changing.items()},
            before_extending=self,
        )
        return extended, own

    @cached_property
    def headline(self) -> ReportedTime:
        """What the study is about: a line's slope, or a spline's change over the period."""
        return SLOPE if self.is_linear else ReportedTime("change", tuple(map(as_text, self.period)))

    @cached_property
    def reported(self) -> dict[ReportedTime, Array]:
        """The times of the estimates' rows, each with its weights (1 + df,) on the level and on `basis`."""
        if self.is_linear:
            return {self.headline: np.array([0.0, 1.0]), ReportedTime("visit", ("0",)): np.array([1.0, 0.0])}
        start, end = self.weights_at(np.array(self.period))
        first, last = (ReportedTime("visit", (name,)) for name in self.headline.visits)
        return {self.headline: end - start, first: start, last: end}

    def weights_at(self, times: Array) -> Array:
        """Return the weights (times, 1 + df) on the level and on `basis` that give the mean at these times."""
        return np.column_stack([np.ones(len(times)), self.basis(times)])
