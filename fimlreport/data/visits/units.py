"""Refuse times of eligibility that count in another unit than the visits do.

A time in too large a unit falls before visits that its participant attended. A time in too small a unit lies beyond
the visits, as it also does where follow-up truly runs on. The records tell the two apart: once the times are
converted, a mismatched column says just where records end, and a sound one cuts off visits that were attended.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from fimlreport.data.validation.labels import name_words
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import InputError

DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
SPELLINGS = {
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
    "weeks": "w|wks?|weeks?",
    "months": "m|mos?|mths?|months?",
    "years": "y|yrs?|years?",
}
LIFETIME = 120 * 365.25  # days
EARLY = 1.1  # a visit may take place this much before its planned time
STRAY = 0.05  # the share of records that may run past a converted time all the same
FEWEST = 3  # records that a conversion must explain
ODDS = 1e5  # for a conversion, over its ratio squared: the longer a follow-up would be, the less evidence it takes


@dataclass(frozen=True)
class EligibilityTimes:
    """Each participant's time of eligibility, beside the end of their record."""

    until: Array  # (n,) NaN where none is given as a number
    last_attended: Index  # (n,) a place among the visits, or -1
    times: Array  # (visits,)

    @cached_property
    def given(self) -> Index:
        """The participants who have a time and attended a visit."""
        return np.flatnonzero(~np.isnan(self.until) & (self.last_attended >= 0))

    def last_eligible(self, ratio: float) -> Index:
        """Return the last visit of each of `given`, if their time is multiplied by `ratio`."""
        return np.searchsorted(self.times, self.until[self.given] * ratio, side="right") - 1

    def share_late(self, ratio: float) -> float:
        """Return the share of those seen after time zero who were seen after their time multiplied by `ratio`."""
        attended = self.last_attended[self.given]
        late = attended > self.last_eligible(ratio)
        return float(late.sum() / max(np.count_nonzero(self.times[attended] > 0), 1))

    def fits(self, ratio: float) -> bool:
        """Say whether next to nobody attended long after their converted time."""
        return self.share_late(2 * ratio) <= STRAY / 5

    def log_odds(self, ratio: float) -> float:
        """Return the log likelihood ratio that converted times end the records, against their ending as anyone's do."""
        converted = self.last_eligible(ratio * EARLY)
        changed = (converted < self.last_eligible(1)) & (converted >= 0)
        if np.count_nonzero(changed) < FEWEST:
            return -np.inf
        ends = np.sort(self.last_attended[self.last_attended >= 0])
        usual = (np.searchsorted(ends, converted[changed], side="right") + 0.5) / (len(ends) + 1)
        ended = self.last_attended[self.given][changed] <= converted[changed]
        return float(np.log(np.where(ended, (1 - STRAY) / usual, STRAY / (1 - usual))).sum())


def _unit_among(words: set[str]) -> str:
    """Return the one unit that these words name, or an empty text."""
    found = {unit for unit, spelt in SPELLINGS.items() for word in words if re.fullmatch(spelt, word)}
    return found.pop() if len(found) == 1 else ""


def unit_in_name(column: str) -> str:
    """Return the unit in a column's name, if any. A single letter is none, nor is a span as in 'death_by_5_years'."""
    words = re.sub(r"\d+ ?[a-z]*", "", name_words(column)).split()
    return _unit_among({word for word in words if len(word) > 1})


def visits_unit(visits: tuple[str, ...], time_column: str) -> str:
    """Return the unit that the visits' names or their column's name give, or an empty text."""
    words = {word for visit in visits for word in re.findall("[a-z]+", visit.casefold())}
    return _unit_among(words) or unit_in_name(time_column)


def _mismatch(records: EligibilityTimes, own: str, of_visits: str) -> tuple[str, str] | None:
    """Return the likeliest units of the column and of the visits, if they differ. A name may give either."""
    pairs = [pair for pair in permutations(DAYS_IN, 2) if of_visits in ("", pair[1])]
    pairs = [pair for pair in pairs if "hours" not in pair or "hours" in (own, of_visits)]
    ratios = {pair: DAYS_IN[pair[0]] / DAYS_IN[pair[1]] for pair in pairs}
    ratios = {pair: ratio for pair, ratio in ratios.items() if records.fits(ratio)}
    named = {pair: ratio for pair, ratio in ratios.items() if pair[0] == own}
    if records.share_late(EARLY) > 0.5:
        larger = {pair: ratio for pair, ratio in (named or ratios).items() if records.share_late(ratio * EARLY) < 0.2}
        return min(larger, key=larger.__getitem__, default=None)
    if of_visits and named and ratios[own, of_visits] < 1:
        return own, of_visits
    if own and own == of_visits:
        return None
    odds = {pair: records.log_odds(ratio) - 2 * np.log(ratio) for pair, ratio in ratios.items() if ratio < 1}
    likeliest = max(odds, key=odds.__getitem__, default=None)
    return likeliest if likeliest and odds[likeliest] > np.log(ODDS) else None


def refuse_other_unit(records: EligibilityTimes, column: str, of_visits: str) -> None:
    """Refuse a column of times that seems not to count in the visits' unit, which is `of_visits` if that is known."""
    if not len(records.given):
        return
    until = records.until[records.given]
    said = (
        f"'eligible_until' names '{column}', which runs from {until.min():g} to {until.max():g}, while the visits run"
        f" from {records.times[0]:g} to {records.times[-1]:g}."
    )
    keep = f"If the two do share a unit, add 'as_is: [{column}]'."
    if units := _mismatch(records, unit_in_name(column), of_visits):
        ratio = DAYS_IN[units[0]] / DAYS_IN[units[1]]
        convert = f"multiply it by {ratio:.5g}" if ratio > 1 else f"divide it by {1 / ratio:.5g}"
        raise InputError(
            f"{said} It seems to be in {units[0]}, and the visits in {units[1]}. Give it in the visits' unit:"
            f" {convert}. {keep}"
        )
    # One or two such values may be codes for "never".
    if of_visits and len(np.unique(until[until * DAYS_IN[of_visits] > LIFETIME])) > 2:
        raise InputError(
            f"{said} In {of_visits}, the visits' unit, that is longer than a life. If it is in days or holds dates,"
            f" give it as {of_visits} since time zero. {keep}"
        )
