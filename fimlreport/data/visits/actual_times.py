"""Tell the days on which people happened to come from planned visits, and propose windows for them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fimlreport.data.cells import Column
from fimlreport.data.visits.days import date_readings, first_days, holds_dates, numbers_in_names
from fimlreport.data.visits.units import unit_in_name, visits_unit
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import ActualTimesError
from fimlreport.spec.options import as_text

FEW_TIMES = 10  # so many can be planned visits, however thinly they are attended
THIN = 0.3  # a time is thinly attended if under this share of those in follow-up have it
NEAR = 0.25  # two times are near if they differ by no more than this share of the gap between a person's visits
RARELY = 0.1  # the share of those at two near times who may have both, if the two are one visit
MOST_WINDOWS = 12
LEAST_SHARE = 0.1  # of the participants, that a proposed window must hold
MOST_ROWS = 5000  # that a proposal is worked out from


class RecordedTimes:
    """The distinct times of each participant, in order of participant and time."""

    def __init__(self, participant: Index, times: Array) -> None:
        known = np.isfinite(times)
        self.distinct, places = np.unique(times[known], return_inverse=True)
        keys = np.unique(participant[known] * len(self.distinct) + places)
        who, self.place = np.divmod(keys, max(len(self.distinct), 1))
        self.time = self.distinct[self.place]
        self.is_first = np.diff(who, prepend=-1) != 0
        self.is_last = np.roll(self.is_first, -1)
        since = np.where(self.is_first, np.inf, np.diff(self.time, prepend=0))
        self.gap = np.minimum(since, np.roll(since, -1))  # to the participant's nearest other time

    def _count(self, places: Index) -> Index:
        return np.bincount(places, minlength=len(self.distinct))

    @property
    def are_actual(self) -> bool:
        """Whether the times are when people happened to come. Dropout and gaps in planned visits do not look so."""
        return not self.is_first.all() and (self._are_thinly_attended or self._split_visits)

    @property
    def _are_thinly_attended(self) -> bool:
        """Whether the usual later row is at a time that few of those then in follow-up have."""
        ended = self._count(self.place[self.is_last])
        in_follow_up = np.cumsum(self._count(self.place[self.is_first]) - ended) + ended
        shares = self._count(self.place) / in_follow_up
        return len(self.distinct) > FEW_TIMES and bool(np.median(shares[self.place[~self.is_first]]) < THIN)

    @property
    def _split_visits(self) -> bool:
        """Whether a third of the times stand in for the one before, as day 29 does for day 28."""
        counts = self._count(self.place)
        repeated = np.isfinite(self.gap)
        totals = np.bincount(self.place[repeated], self.gap[repeated], len(counts))
        gaps = totals / np.maximum(self._count(self.place[repeated]), 1)
        near = np.diff(self.distinct) <= NEAR * np.minimum(gaps[1:], gaps[:-1])
        follows = ~self.is_first[1:] & (np.diff(self.place) == 1)
        both = self._count(self.place[1:][follows])[1:]
        split = np.count_nonzero(near & (both <= RARELY * np.minimum(counts[1:], counts[:-1])))
        return bool(split >= max(len(counts) / 3, 2))

    def targets(self) -> Array:
        """Return the times round which the rows gather, in order. No two are within one participant's usual gap."""
        rows = np.flatnonzero(np.isfinite(self.gap))
        rows = np.random.default_rng(0).permutation(rows[np.lexsort([self.gap[rows], self.time[rows]])])[:MOST_ROWS]
        if not len(rows):
            return np.zeros(0)
        time = self.time[rows]
        gap = self.gap[rows]
        candidates = np.unique(np.quantile(time, np.linspace(0, 1, 400), method="nearest"))
        distances = np.abs(candidates[:, None] - time) / gap
        near = distances < 0.5
        least = LEAST_SHARE * np.count_nonzero(self.is_first & ~self.is_last) * len(rows) / np.isfinite(self.gap).sum()
        chosen: dict[float, float] = {}
        for place in np.argsort(-np.maximum(1 - 4 * distances**2, 0).sum(axis=1), kind="stable"):
            target = float(np.quantile(time[near[place]], 0.5, method="nearest"))
            reach = 0.75 * float(np.median(gap[near[place]]))
            is_apart = all(abs(target - other) >= min(reach, own) for other, own in chosen.items())
            if is_apart and near[place].sum() >= least and len(chosen) < MOST_WINDOWS:
                chosen[target] = reach
        return np.sort(list(chosen))

    def windows(self) -> Iterator[list[float]]:
        """Yield the first, target and last time of windows that meet halfway between their targets."""
        targets = self.targets()
        if len(targets) < 2:
            return
        digits = max(1 - int(np.floor(np.log10(np.diff(targets).min()))), 0) if (self.distinct % 1).any() else 0
        steps = np.rint(targets * 10**digits)
        edges = [1.5 * steps[0] - steps[1] / 2, *(steps[1:] + steps[:-1]) / 2, 1.5 * steps[-1] - steps[-2] / 2]
        # A value from after the start of a study must not stand in for a missing baseline.
        if steps[0] == 0 and np.mean(self.time[self.is_first] <= 0) > 0.9:
            edges[1] = 0
        for target, (before, last) in zip(steps, pairwise(np.floor(edges)), strict=True):
            yield [round(float(each) / 10**digits, digits) for each in (min(before + 1, target), target, last)]


def refuse_actual_times(column: Column, participant: Index) -> None:
    """Refuse a `time` that holds actual days or dates, with windows proposed from them."""
    if holds_dates(column):
        times = date_readings(column)[0]
        days = times - first_days(times, participant)
        unit = "days"
    elif column.share_of_numbers() > 0.5:
        times = days = column.numbers_and_text()[0]
        unit = unit_in_name(column.name)
    elif (unit := visits_unit(column.labels()[1], "")) and (named := numbers_in_names(column)) is not None:
        times = days = named
    else:
        return
    recorded = RecordedTimes(participant, times)
    if not recorded.are_actual:
        return
    word = unit.removesuffix("s").capitalize() or "Time"
    windows = {f"{word} {as_text(each[1])}": each for each in RecordedTimes(participant, days).windows()}
    shown = windows or {"Month 6": [150, 180, 210]}
    example = ", ".join(f"{name}: [{', '.join(map(as_text, each))}]" for name, each in shown.items())
    counted_in = " in days from each participant's first date" if days is not times else ""
    raise ActualTimesError(
        f"'{column.name}' has {len(recorded.distinct):,} values that differ from one participant to the next, so it "
        f"holds when each was seen, and no planned visit. For visits, give each one's first, target and last time"
        f"{counted_in}{'; these suit the data' if windows else ', as in'}: 'windows: {{{example}}}'. For a slope over "
        f"time, give 'trend: linear'. If each value is a planned visit, add 'as_is: [{column.name}]'.",
        windows,
    )
