"""Participants by slots, where a slot is an outcome at a visit. Layers and visits are one thing from here on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from fimlreport.data.dataset import Dataset
from fimlreport.data.roles.censored import Censored
from fimlreport.data.roles.clinical import Clinical
from fimlreport.data.roles.variables import Scale, Variable
from fimlreport.data.visits.layout import Layout
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.notes import Note
from fimlreport.spec import Spec
from fimlreport.spec.formula import Term, names_in, predictor_names


@dataclass(frozen=True)
class SetAside:
    reason: str
    rows: int = 0
    participants: int = 0
    values: int = 0  # outcome values, where the rest of their row or participant stays


@dataclass(frozen=True)
class Withheld:
    """Rows of the estimates that a shared report leaves empty."""

    outcome: str
    term: str
    time: str | None  # None for every time
    method: str | None = None  # None for every method

    def covers(self, method: str, outcome: str, time: str, term: str) -> bool:
        same = outcome == self.outcome and self.term in (term, term.removesuffix(" averaged"), *term.split(":"))
        return same and self.method in (None, method) and self.time in (None, time, *time.split(" - "))


@dataclass(frozen=True)
class Panel:
    """Slots run through the visits of one outcome, then of the next."""

    dataset: Dataset
    y: Array  # (n, q) transformed; NaN where missing
    outcomes: tuple[str, ...]
    transforms: tuple[str, ...]  # of each outcome
    visits: tuple[str, ...]  # empty with no time
    ordered: bool  # the visits are known to be in order of time
    terms: tuple[Term, ...]
    variables: dict[str, Variable]  # every column in use but the outcomes
    eligible: Mask | None  # (n, visits); None if everyone always is
    ids: tuple[str, ...]  # of all who were read; empty with no id column
    origin: Index  # (n,) each participant's place among those
    rows_read: int
    participants_read: int
    set_aside: tuple[SetAside, ...]
    notes: tuple[Note, ...]
    auxiliary: dict[str, Variable] = field(default_factory=dict)  # one value each; `crp@2` for one that varies
    clinical: Clinical | None = None
    unmodelled: tuple[str, ...] = ()  # incomplete predictors that the likelihood cannot hold; imputation does
    by_visit: tuple[str, ...] = ()  # predictors that change between visits, and that imputation fills in at each
    recorded: Array | None = None  # (n, q) `y` with the values that are set aside for want of one of those
    scales: tuple[Scale, ...] = ()  # of each outcome as it was measured, before any change from baseline
    events: dict[str, str] = field(default_factory=dict)  # of each outcome that is 0 or 1: what 1 stands for
    layout: Layout | None = None  # of the dataset's rows, for reading further columns
    censored: Censored | None = None  # where the study has limits; `y` holds the limit in such a cell
    unlogged: tuple[str, ...] = ()  # columns that a note already asks to transform
    withheld: frozenset[Withheld] = frozenset()

    @property
    def spec(self) -> Spec:
        return self.dataset.spec

    @property
    def times(self) -> tuple[str, ...]:
        """The visits as the estimates spell them: one empty name with no time."""
        return self.visits or ("",)

    @cached_property
    def slots(self) -> tuple[tuple[str, str], ...]:
        return tuple((outcome, time) for outcome in self.outcomes for time in self.times)

    @cached_property
    def slot_names(self) -> tuple[str, ...]:
        return tuple(slot_name(outcome, time, self.spec.time) for outcome, time in self.slots)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        return names_in(self.terms, self.spec.time)

    @cached_property
    def focus(self) -> Variable | None:
        """The baseline that a study of one arm adjusts for is not what it is about: that is the mean change."""
        one_arm = self.spec.baseline and not predictor_names(self.spec)
        name = self.spec.focus or (None if one_arm else next(iter(self.predictors), None))
        return self.variables[name] if name else None

    @property
    def adjusted_for(self) -> list[str]:
        """The predictors besides `focus`."""
        return [name for name in self.predictors if self.focus and name != self.focus.name]

    @cached_property
    def seen(self) -> Mask:
        """(n, q)."""
        return ~np.isnan(self.y)

    @cached_property
    def as_recorded(self) -> "Panel":
        """This panel with the values that only imputation keeps."""
        return self if self.recorded is None else replace(self, y=self.recorded, recorded=None)

    @cached_property
    def under(self) -> Array:
        """(n, q): 1 where the value is only known to be at most `y`, -1 at least `y`, and else 0."""
        return np.broadcast_to(0.0, self.y.shape) if self.censored is None else self.censored.under * self.seen

    @cached_property
    def beyond_limits(self) -> bool:
        return self.censored is not None and bool(self.under.any())

    @cached_property
    def due(self) -> Mask:
        """(n, q): the values that could have been measured. A slot that nobody has was due from nobody."""
        eligible = np.ones(self.y.shape, bool) if self.eligible is None else np.tile(self.eligible, len(self.outcomes))
        return np.asarray(eligible & self.seen.any(axis=0))

    @cached_property
    def unmeasured(self) -> Mask:
        """(n, q): the values that were due, and are missing."""
        return self.due & ~self.seen

    @property
    def share_missing(self) -> float:
        """Of the values that were due."""
        return float(1 - self.seen.sum() / self.due.sum())

    @cached_property
    def attended(self) -> Mask:
        """(n, visits): some outcome was measured."""
        return np.asarray(self.seen.reshape(len(self.y), len(self.outcomes), -1).any(axis=1))

    @cached_property
    def still_in(self) -> Mask:
        """(n, visits): this visit or a later one was attended."""
        return until_last(self.attended)

    @cached_property
    def cluster(self) -> Index | None:
        """(n,): each participant's cluster, numbered from zero; None if the study has none."""
        name = self.spec.cluster
        return np.unique(self.variables[name].values[:, 0], return_inverse=True)[1] if name else None

    @cached_property
    def lacking(self) -> dict[str, Mask]:
        """Each participant-level predictor that someone lacks, and who does, (n,)."""
        own = (self.variables[name] for name in self.predictors if self.variables[name].scope == "participant")
        gaps = {variable.name: np.isnan(variable.values[:, 0]) for variable in own}
        return {name: gap for name, gap in gaps.items() if gap.any()}

    def scale_of(self, outcome: str) -> Scale:
        return self.scales[self.outcomes.index(outcome)] if self.scales else "continuous"

    def having(self, predictors: Iterable[str]) -> Mask:
        """(n,): those who lack none of these incomplete predictors."""
        return reduce(np.logical_and, (~self.lacking[name] for name in predictors), np.ones(len(self.y), bool))

    @cached_property
    def known(self) -> Mask:
        """(n,): those who have every predictor."""
        return self.having(self.lacking)

    @cached_property
    def analysed(self) -> Mask:
        """(n,): those who add to the joint likelihood."""
        return np.asarray(self.seen.any(axis=1) & self.having(self.unmodelled))

    @cached_property
    def complete(self) -> Mask:
        """(n,): those with every predictor and every value that was due, within its limits."""
        measured = self.seen & (self.under == 0) if self.beyond_limits else self.seen
        return np.asarray((measured | ~self.due).all(axis=1) & self.analysed & self.known)

    @property
    def auxiliary_only(self) -> Mask:
        """(n,): those with no outcome, who add to a likelihood that has the auxiliaries."""
        known = (~np.isnan(each.values[:, 0]) for each in self.auxiliary.values())
        has_one = reduce(np.logical_or, known, np.zeros(len(self.y), bool))
        return np.asarray(has_one & ~self.seen.any(axis=1) & self.having(self.unmodelled))

    @cached_property
    def canonical_order(self) -> Index:
        """(n,): the participants, sorted by their values. Draws made in this order ignore the table's own order."""
        clinical = self.clinical.variables if self.clinical else {}
        columns = {name: each.values for name, each in (self.variables | self.auxiliary | clinical).items()}
        columns |= dict(zip(self.outcomes, np.split(self.y, len(self.outcomes), axis=1), strict=True))
        keys = [key for name in sorted(columns) for key in columns[name].T if len(key) == len(self.y)]
        return np.lexsort(keys)

    def hides(self, method: str, labels: Sequence[tuple[str, str, str]]) -> list[bool]:
        """Whether each row of a method's estimates, as (outcome, time, term), is withheld."""
        hidden = {label for label in set(labels) if any(row.covers(method, *label) for row in self.withheld)}
        return [label in hidden for label in labels]

    def participant_ids(self) -> list[str]:
        """For private listings only. With no id column, a participant's number is their id."""
        return [self.ids[place] if self.ids else str(place + 1) for place in self.origin]


def slot_name(outcome: str, time: str, time_column: str | None) -> str:
    """'protein', 'protein at Week 2', 'protein at month 6'."""
    return f"{outcome} at {visit_name(time, time_column)}" if time else outcome


def visit_name(time: str, time_column: str | None) -> str:
    """A visit that is a bare number gets its column's name: 'month 6'."""
    return time if not time or any(map(str.isalpha, time)) else f"{time_column} {time}"


def until_last(present: Mask) -> Mask:
    """(n, visits): true up to and at each participant's last visit in `present`."""
    return np.asarray(np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1])
