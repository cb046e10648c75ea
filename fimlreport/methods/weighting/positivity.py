"""Look in the data themselves for a range of a column, or a level, in which nobody is observed.

A logistic model smooths over such a range, and gives those in it a fair chance. So the range is set against its
nearest neighbours on that column: if the chance of being observed changed smoothly, few of them would be observed
either. Fisher's exact test says how unlikely the split is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from fimlreport.data.terms import factors_of
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Mask

FEWEST = 5  # participants in a range
UNLIKELY = 3e-4  # Fisher's p, times the number of places that were searched


@dataclass(frozen=True)
class EmptyRange:
    """Values of a column that some of those at risk have, and none of those observed."""

    column: str
    where: str  # low, middle or high
    participants: int
    is_indicator: bool
    within: str = ""  # the level of the focus to which the range is confined, if it is

    @property
    def text(self) -> str:
        """A clause that describes the range. It gives no value, since a range's end is one participant's."""
        if self.is_indicator:
            who = f"{'with' if self.where == 'high' else 'without'} {self.column}"
        elif self.where == "middle":
            who = f"in a middle range of {self.column}"
        else:
            who = f"with the {self.where}est {self.column}"
        if self.within:
            who = f"in {self.within} {who}"
        return f"none of the {self.participants:,} participants {who} was observed, so no value can stand for theirs"


def empty_range(
    columns: Mapping[str, Array], at_risk: Mask, lost: Mask, focus: Variable | None = None
) -> EmptyRange | None:
    """Find a range of these columns, each (n,), in which nobody is observed, or nobody at one level of the `focus`.

    Those observed at another level cannot stand in, since the levels are what the study compares.
    """
    if found := _least_likely(columns, at_risk, lost, UNLIKELY):
        return found
    if focus is None or focus.levels is None or focus.scope != "participant":
        return None
    for place, factor in enumerate(factors_of(focus)):
        members = focus.values[:, 0] == place
        if found := _least_likely(columns, at_risk & members, lost & members, UNLIKELY / len(focus.levels)):
            return replace(found, within=factor.label)
    return None


def _least_likely(columns: Mapping[str, Array], at_risk: Mask, lost: Mask, threshold: float) -> EmptyRange | None:
    """Return the least likely range in which nobody is observed, if its p is under the `threshold`."""
    if np.count_nonzero(lost) < FEWEST:
        return None
    observed = at_risk & ~lost
    found: list[tuple[float, EmptyRange]] = []
    for name, values in columns.items():
        known = ~np.isnan(values)
        found += _ranges(name, np.sort(values[observed & known]), np.sort(values[lost & known]))
    log_p, least_likely = min(found, key=lambda each: each[0], default=(0.0, None))
    return least_likely if log_p + np.log(max(len(columns), 1)) < np.log(threshold) else None


def _ranges(name: str, observed: Array, lost: Array) -> Iterator[tuple[float, EmptyRange]]:
    """Yield the ranges at each end and the fullest between, each with its log p. Both arrays are sorted."""
    if not len(observed):
        return
    distinct = observed[np.append(True, observed[1:] > observed[:-1])]
    starts = np.append(0, np.searchsorted(lost, distinct, side="right"))
    ends = np.append(np.searchsorted(lost, distinct, side="left"), len(lost))
    sizes = ends - starts
    places = {"low": 0, "high": len(distinct)}
    if len(distinct) > 1:
        places["middle"] = 1 + int(sizes[1:-1].argmax())
    for where, place in places.items():
        if (size := int(sizes[place])) < FEWEST:
            continue
        low = lost[starts[place]]
        high = lost[ends[place] - 1]
        below = _nearest(low - observed[observed < low], low - lost[: starts[place]], size)
        above = _nearest(observed[observed > high] - high, lost[ends[place] :] - high, size)
        log_p = _log_chance_of_none(size, below[0] + above[0], below[1] + above[1])
        searched = len(distinct) - 1 if where == "middle" else 1
        is_indicator = len(distinct) == 1 and low == high and {low, distinct[0]} == {0, 1}
        yield log_p + np.log(searched), EmptyRange(name, where, size, is_indicator)


def _nearest(observed: Array, lost: Array, count: int) -> tuple[int, int]:
    """Count the observed and the lost among the `count` at the smallest distances, with any who tie with them."""
    distances = np.concatenate([observed, lost])
    reach = np.partition(distances, count - 1)[count - 1] if len(distances) > count else np.inf
    return int(np.count_nonzero(observed <= reach)), int(np.count_nonzero(lost <= reach))


def _log_chance_of_none(size: int, observed: int, lost: int) -> float:
    """Return the log chance that none of `size` is observed, if exchangeable with these neighbours."""
    neighbours = observed + lost
    return float(
        gammaln(size + lost + 1) - gammaln(lost + 1) - gammaln(size + neighbours + 1) + gammaln(neighbours + 1)
    )
