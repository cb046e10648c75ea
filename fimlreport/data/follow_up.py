"""Where the visits fall on the clock of a survival outcome, whose unit may be another than theirs.

Names may give both units. Otherwise the records tell: whoever attends a visit is followed at least until then, so the
shortest follow-up among them marks the visit, and everyone whose follow-up is shorter is absent from it.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from fimlreport.data.visits.units import DAYS_IN
from fimlreport.engine.arrays import Array, Mask

BY_CHANCE = 1e-3  # a run of absences that is less likely than this marks a visit
STRAY = 0.02  # the share of a visit's records that may lie after the end of follow-up, by mistake
LEAP = 1.5  # the ratio of two neighbouring follow-up times that sets the earlier apart as such a mistake
EARLY = 0.8  # a visit may take place at this share of its planned time
CLOSE = (0.9, 1.02)  # the ratio of two units fits the records if it is within these multiples of what they show


@dataclass(frozen=True)
class Survival:
    """Each participant's survival outcome, beside their attendance."""

    time: Array  # (n,) NaN where it is missing
    event: Mask  # (n,)
    present: Mask  # (n, visits) known to have been followed until the visit: measured then, or later
    due: Mask  # (n, visits) not already known to be ineligible
    opening: Mask  # (visits,) follow-up may well start at the visit or after it: the first, and any up to a baseline
    planned: Array | None  # (visits,) the visits' times in their own unit, if their names give them
    ratio: float | None  # units of follow-up in one unit of the visits, if names give both

    @cached_property
    def visit_times(self) -> Array | None:
        """The visits' times in the unit of follow-up, or None if the data do not show them.

        If visits go on after the event, as they may after a relapse, only those who are censored show them.
        """
        if self.planned is not None and self.ratio and self._respects(self.ratio * self.planned):
            return self.ratio * self.planned
        known = ~np.isnan(self.time)
        for among in (known, known & ~self.event):
            shortest = np.array([self.shortest(visit, among) for visit in range(self.present.shape[1])])
            marked = (
                np.array([self._chance(visit, among, -np.inf, end) for visit, end in enumerate(shortest)]) < BY_CHANCE
            )
            if marked.any():
                return self._in_round_units(np.where(self.opening & ~marked, -np.inf, shortest))
        return None

    def _respects(self, times: Array) -> bool:
        """Say whether next to nobody attended a visit long after they were censored."""
        censored = self.present & ~self.event[:, None] & (times > 0)
        return bool((censored & (self.time[:, None] < EARLY * times)).sum() <= STRAY * censored.sum())

    def shortest(self, visit: int, among: Mask) -> float:
        """Return the shortest follow-up of those who were present, bar a few that lie far before the rest."""
        times = np.sort(self.time[among & self.present[:, visit]])
        if not len(times):
            return -np.inf
        for place in range(min(int(np.ceil(STRAY * len(times))), len(times) - 1), 0, -1):
            before, after = times[place - 1 : place + 1]
            if after > LEAP * before and self._chance(visit, among, before, after) < BY_CHANCE**2:
                return float(after)
        return float(times[0])

    def _chance(self, visit: int, among: Mask, start: float, end: float) -> float:
        """Return the chance that so many in a row, whose follow-up ends between these times, are all absent."""
        due = among & self.due[:, visit]
        absent = ~self.present[:, visit]
        later = due & (self.time >= end)
        share = (np.count_nonzero(later & absent) + 1) / (np.count_nonzero(later) + 2)
        return float(share ** np.count_nonzero(due & absent & (self.time > start) & (self.time < end)))

    def _in_round_units(self, shortest: Array) -> Array:
        """Return the planned times in the unit of follow-up if some ratio of two units fits, or else `shortest`."""
        if self.planned is None or not (shown := (self.planned > 0) & (shortest > 0)).any():
            return shortest
        seen = (shortest[shown] / self.planned[shown]).min()
        ratios = [first / second for first, second in product(DAYS_IN.values(), repeat=2)]
        fitting = [ratio for ratio in ratios if CLOSE[0] * seen <= ratio <= CLOSE[1] * seen]
        return np.minimum(max(fitting) * self.planned, shortest) if fitting else shortest

    @cached_property
    def after_event(self) -> Mask:
        """A mask (n, visits) of the visits that come after the participant's event."""
        if self.visit_times is None:
            return np.zeros(self.present.shape, bool)
        return self.event[:, None] & (self.time[:, None] < self.visit_times)

    @property
    def event_ends_visits(self) -> bool:
        """Whether next to nobody attends after their event, as when it is death."""
        return bool((self.after_event & self.present).sum() <= 0.1 * self.after_event.sum())
