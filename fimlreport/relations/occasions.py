"""When outcomes are set side by side, and the groups within which they are."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.data.terms import Factor, ReportedTime
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index
from fimlreport.models.groups import MOST_GROUPS, MOST_VALUES
from fimlreport.models.registry import unsupported
from fimlreport.spec.options import as_text


@dataclass(frozen=True)
class Occasion:
    """One visit, or the change between two. Each outcome has one value at it."""

    time: ReportedTime
    visits: tuple[int, ...]  # their places
    weights: tuple[float, ...]

    def values(self, y: Array, panel: Panel) -> Array:
        """Turn the slots' values (..., q) into the outcomes' (..., k), which are NaN if any visit's is."""
        by_outcome = y.reshape(*y.shape[:-1], len(panel.outcomes), len(panel.times))
        return np.asarray(by_outcome[..., self.visits] @ np.array(self.weights))

    def slots(self, panel: Panel) -> Index:
        """Return each outcome's slots, (k, visits)."""
        return panel.slots_by_outcome[:, self.visits]


def at_visits(panel: Panel) -> list[Occasion]:
    return [Occasion(ReportedTime("visit", (name,)), (place,), (1.0,)) for place, name in enumerate(panel.times)]


def with_changes(panel: Panel) -> list[Occasion]:
    """Return each visit and then, where the same people are described throughout, each change from the first."""
    occasions = at_visits(panel)
    if len(panel.visits) > 1 and panel.ordered and not unsupported(panel, "across_visits"):
        first = int(panel.attended.any(axis=0).argmax())
        for later in range(first + 1, len(panel.visits)):
            time = ReportedTime("change", (panel.visits[first], panel.visits[later]))
            occasions.append(Occasion(time, (first, later), (-1.0, 1.0)))
    return occasions


@dataclass(frozen=True)
class Levels:
    """The groups whose correlations are compared. The first is the reference."""

    factors: tuple[Factor, ...]
    index: Index  # (n,) each participant's; -1 if it is not known

    def share_clusters(self, panel: Panel) -> bool:
        """Say whether some cluster has members in two levels."""
        if panel.cluster is None:
            return False
        return len(np.unique(np.column_stack([panel.cluster, self.index]), axis=0)) > int(panel.cluster.max()) + 1


def compared_levels(panel: Panel) -> Levels | None:
    """Return the levels of `covariance_by`, or else those of `focus`."""
    return levels_of(panel.variables[panel.spec.covariance_by] if panel.spec.covariance_by else panel.focus)


def levels_of(variable: Variable | None) -> Levels | None:
    """Return the levels of a participant's category, or the values of a number, unless they are one or too many."""
    if variable is None or variable.scope != "participant":
        return None
    distinct = variable.distinct
    if not 2 <= len(distinct) <= (MOST_GROUPS if variable.levels else MOST_VALUES):
        return None
    values = variable.values[:, 0]
    names = (variable.levels[int(value)] if variable.levels else as_text(value) for value in distinct)
    index = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
    return Levels(tuple(Factor(variable.name, name) for name in names), index)
