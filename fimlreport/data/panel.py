"""Participants by slots, where a slot is an outcome at a visit. Layers and visits are one thing from here on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from fimlreport.data.dataset import Dataset
from fimlreport.data.roles.censored import Censored
from fimlreport.data.roles.clinical import Clinical
from fimlreport.data.series import Series
from fimlreport.data.terms import (
    INTERCEPT,
    OVER_VISITS,
    OVERALL_MEAN,
    Factor,
    ReportedTerm,
    ReportedTime,
    SubgroupTerms,
    by_label,
    coefficients,
    factors_of,
    times_by_label,
)
from fimlreport.data.variables import Scale, Variable, is_skewed
from fimlreport.data.visits.layout import Layout
from fimlreport.data.visits.order import visit_times
from fimlreport.data.visits.windows import window_times
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.notes import Note
from fimlreport.spec import Spec
from fimlreport.spec.formula import Term, focus_name, names_in, predictor_names

BASELINE = "baseline"  # the predictor that holds an outcome's own baseline value


@dataclass(frozen=True)
class OwnBaselines:
    """The baselines of many outcomes, each of which is a predictor in its own outcome's model alone."""

    values: Array  # (n, outcomes) NaN where missing
    under: Array  # (n, outcomes) as `Panel.under`
    terms: tuple[Term, ...]  # those that hold the baseline; the study's panel has the others
    is_modelled: bool = True  # the likelihood keeps those who lack one

    def take(self, kept: Mask) -> "OwnBaselines":
        return replace(self, values=self.values[kept], under=self.under[kept])


@dataclass(frozen=True)
class SetAside:
    """The count of rows, participants or values that were left out of the analysis for one reason."""

    subject: str  # the column or value that decides it, if one does
    state: str  # what is so of that, such as 'missing'
    rows: int = 0
    participants: int = 0
    values: int = 0  # outcome values, where the rest of their row or participant stays
    lack_predictor: bool = False  # whether that is why they are set aside

    @property
    def reason(self) -> str:
        return f"{self.subject} is {self.state}" if self.subject else self.state


@dataclass(frozen=True)
class Withheld:
    """An outcome whose estimates a shared report leaves empty, bar the rows that were checked and `cleared`."""

    outcome: str
    cleared: frozenset[tuple[str, str, str]]
    method: str | None = None  # None for every method


@dataclass(frozen=True)
class Panel:
    """A study's values, as n participants by q slots.

    Slots run through the visits of one outcome, then of the next.
    """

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
    auxiliary_layers: dict[str, Array] = field(default_factory=dict)  # (features, visits, all who were read)
    clinical: Clinical | None = None
    unmodelled: tuple[str, ...] = ()  # incomplete predictors that the likelihood cannot hold; imputation does
    by_visit: tuple[str, ...] = ()  # predictors that change between visits, and that imputation fills in at each
    recorded: Array | None = None  # (n, q) `y` with the values that are set aside for want of one of those
    scales: tuple[Scale, ...] = ()  # of each outcome as it was measured, before any change from baseline
    events: dict[str, str] = field(default_factory=dict)  # of each outcome that is 0 or 1: what 1 stands for
    layout: Layout | None = None  # of the dataset's rows, for reading further columns
    censored: Censored | None = None  # where the study has limits; `y` holds the limit in such a cell
    series: Series | None = None  # with `trend`, all the values; `y` then has only one of each participant's
    crossover: bool = False  # `focus` changes within participants, and has one effect for all visits
    unlogged: tuple[str, ...] = ()  # columns that a note already asks to transform
    subgroups: dict[str, Variable] = field(default_factory=dict)  # the columns of that key
    subgroup: str = ""  # in a panel that is made for one of those: its name, which the terms cross with `focus`
    withheld: frozenset[Withheld] = frozenset()
    many_outcomes: bool = False  # each outcome has a model of its own: see `data.many_outcomes`
    baselines: OwnBaselines | None = None  # see `data.own_baselines`; `of_outcomes` then takes one outcome at a time

    def of_outcomes(self, first: int, count: int = 1) -> "Panel":
        """Return the panel of so many outcomes alone, from the one at place `first` on, with all the participants."""
        own = slice(first, first + count)
        slots = slice(first * len(self.times), (first + count) * len(self.times))
        censored = self.censored and self.censored.apply(lambda cells: cells[:, slots])
        part = replace(
            self,
            y=self.y[:, slots],
            outcomes=self.outcomes[own],
            transforms=self.transforms[own],
            scales=self.scales[own],
            recorded=None if self.recorded is None else self.recorded[:, slots],
            censored=censored,
            many_outcomes=False,
        )
        if self.baselines is None:
            return part
        baseline = Variable(BASELINE, self.baselines.values[:, own], transform=self.transforms[first])
        is_left_out = not self.baselines.is_modelled and np.isnan(baseline.values).any()
        return replace(
            part,
            terms=tuple(sorted(self.terms + self.baselines.terms, key=len)),
            variables=self.variables | {BASELINE: baseline},
            unmodelled=(*self.unmodelled, BASELINE) if is_left_out else self.unmodelled,
            baselines=None,
        )

    @property
    def spec(self) -> Spec:
        return self.dataset.spec

    @property
    def times(self) -> tuple[str, ...]:
        """The visits as the estimates spell them: one empty name with no time."""
        return self.visits or ("",)

    @property
    def headline_times(self) -> tuple[str, ...]:
        """The times of the rows that the study is about: its visits, a crossover's average, or a trend's own."""
        if self.crossover:
            return (OVER_VISITS.label,)
        return (self.series.headline.label,) if self.series else self.times

    @property
    def visit_times(self) -> tuple[float, ...] | None:
        """Each visit's time: the target of its window, or else the number in its name. None if some visit has none."""
        if self.spec.windows:
            return tuple(window_times(self.spec, self.visits)[1].tolist())
        return visit_times(self.visits)

    @cached_property
    def slots(self) -> tuple[tuple[str, str], ...]:
        return tuple((outcome, time) for outcome in self.outcomes for time in self.times)

    @cached_property
    def slot_names(self) -> tuple[str, ...]:
        return tuple(slot_name(outcome, time, self.spec.time) for outcome, time in self.slots)

    @property
    def formula(self) -> str | None:
        """The study's formula, or the one that a crossover's `predictors` stand for."""
        if self.crossover and not self.spec.formula:
            return " + ".join(map(":".join, self.terms))
        return self.spec.formula

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        return names_in(self.terms, self.spec.time)

    @cached_property
    def focus(self) -> Variable | None:
        """The predictor that the study is about, which is by default the first.

        A study of one arm has none: it adjusts for the baseline, but is about the mean change.
        """
        one_arm = self.spec.baseline and not predictor_names(self.spec)
        if self.series:  # and likewise one whose predictors bear only on the level
            one_arm = not self.series.slope_terms
        name = focus_name(self.spec, () if one_arm else self.predictors)
        return self.variables[name] if name else None

    @cached_property
    def variables_with_time(self) -> dict[str, Variable]:
        """The variables, and the visit as a category under the name of the time column."""
        if not self.spec.time or self.spec.trend:
            return self.variables
        time = Variable(self.spec.time, np.arange(len(self.visits), dtype=float)[None], "visit", self.visits)
        return self.variables | {time.name: time}

    @cached_property
    def terms_within_visit(self) -> tuple[Term, ...]:
        """The terms of a regression at one visit: the model's, less whatever only tells the time."""
        variables = self.variables_with_time
        timeless = (tuple(name for name in term if variables[name].scope != "visit") for term in self.terms)
        return tuple(sorted({frozenset(term): term for term in timeless if term}.values(), key=len))

    @cached_property
    def focus_effects(self) -> tuple[ReportedTerm, ...]:
        """The slope of `focus`, or each of its levels against the reference.

        In a formula with no visits, the coefficient has the plain name, and is the effect at the reference of whatever
        `focus` interacts with. The effect that the study is about is then marked as averaged.
        """
        if (focus := self.focus) is None:
            return ()
        averaged = not self.visits and any(focus.name in term and len(term) > 1 for term in self.terms)
        factors = factors_of(focus) if focus.levels is None else factors_of(focus)[1:]
        return tuple(ReportedTerm("effect", (factor,), averaged) for factor in factors)

    @cached_property
    def adjusted_means(self) -> tuple[ReportedTerm, ...]:
        """The mean had everyone been at each level of a categorical `focus`."""
        if self.focus is None or self.focus.levels is None:
            return ()
        return tuple(ReportedTerm("mean", (factor,)) for factor in factors_of(self.focus))

    @cached_property
    def effects_and_contrasts(self) -> tuple[ReportedTerm, ...]:
        """The effects of `focus`, and then the study's own contrasts of its levels."""
        return (*self.focus_effects, *(ReportedTerm("contrast", name=name) for name in self.spec.contrasts))

    @cached_property
    def subgroup_terms(self) -> tuple[SubgroupTerms, ...]:
        """The terms of each of those by the levels of `subgroup`, if this panel has one."""
        effects = self.effects_and_contrasts if self.subgroup else ()
        return tuple(SubgroupTerms.of(effect, self.variables[self.subgroup]) for effect in effects)

    @cached_property
    def reported_terms(self) -> dict[str, ReportedTerm]:
        """Every term that the outcomes' estimates can have, by its label."""
        if self.baselines:
            return self.of_outcomes(0).reported_terms
        if taken := {OVERALL_MEAN.label, INTERCEPT.label}.intersection(self.predictors):
            raise InputError(
                f"A predictor cannot be called '{taken.pop()}', which is a term of the estimates. Rename it."
            )
        terms = list(coefficients(self.terms, self.variables_with_time))
        if self.formula and self.visits:
            terms += coefficients(self.terms_within_visit, self.variables)
        terms += (term for each in self.subgroup_terms for term in (*each.within, *each.differences))
        return by_label([*terms, OVERALL_MEAN, *self.adjusted_means, *self.effects_and_contrasts])

    def term_named(self, label: str) -> ReportedTerm:
        """Return what a label in the `term` column stands for. One that no model has names a user's own contrast."""
        association = self.clinical.reported_terms if self.clinical else {}
        return self.reported_terms.get(label) or association.get(label) or ReportedTerm("contrast", name=label)

    def focus_level(self, label: str) -> str | None:
        """Return the level of `focus` that a term sets against the reference, or None for any other term."""
        factor = self.term_named(label).main_effect_of(self.focus.name) if self.focus else None
        return factor.level if factor else None

    @cached_property
    def _reported_times(self) -> dict[str, ReportedTime]:
        along_trend = {time.label: time for time in self.series.reported} if self.series else {}
        return times_by_label(self.times) | along_trend

    def time_named(self, label: str) -> ReportedTime:
        """Return what a label in the `time` column stands for."""
        return self._reported_times[label]

    @cached_property
    def _factors(self) -> dict[str, Factor]:
        factors = [factor for each in (self.variables | self.auxiliary).values() for factor in factors_of(each)]
        return {factor.label: factor for factor in (*(each.previous for each in factors), *factors)}

    def factor_named(self, label: str) -> Factor:
        """Return the column and level of a regressor in the diagnostics. Any label but a level's names a number."""
        return self._factors.get(label) or Factor(label)

    @property
    def adjusted_for(self) -> list[str]:
        """The predictors besides `focus`."""
        return [name for name in self.predictors if self.focus and name != self.focus.name]

    @property
    def slots_by_outcome(self) -> Index:
        """The places of the slots, as (outcomes, visits)."""
        return np.arange(len(self.slots)).reshape(len(self.outcomes), -1)

    @cached_property
    def seen(self) -> Mask:
        """A mask (n, q) of the values that were measured."""
        return ~np.isnan(self.y)

    @cached_property
    def as_recorded(self) -> "Panel":
        """This panel with the values that only imputation keeps."""
        return self if self.recorded is None else replace(self, y=self.recorded, recorded=None)

    @cached_property
    def under(self) -> Array:
        """An array (n, q) with 1 where the value is only known to be at most `y`, -1 where at least `y`, else 0."""
        return np.broadcast_to(0.0, self.y.shape) if self.censored is None else self.censored.under * self.seen

    @cached_property
    def beyond(self) -> Mask:
        """A mask (n, q) of the values that are beyond a limit."""
        return np.asarray(self.under != 0)

    @cached_property
    def within_limits(self) -> Mask:
        """A mask (n, q) of the values that were measured and are beyond no limit."""
        return self.seen & ~self.beyond

    @cached_property
    def beyond_limits(self) -> bool:
        """Whether any value is beyond a limit."""
        if self.series:
            return self.series.censored is not None and bool(self.series.censored.under.any())
        return self.censored is not None and bool(self.under.any())

    @cached_property
    def due(self) -> Mask:
        """A mask (n, q) of the values that could have been measured. A slot that nobody has was due from nobody."""
        eligible = np.ones(self.y.shape, bool) if self.eligible is None else np.tile(self.eligible, len(self.outcomes))
        return np.asarray(eligible & self.seen.any(axis=0))

    @cached_property
    def unmeasured(self) -> Mask:
        """A mask (n, q) of the values that were due and are missing. With `trend`, those who stopped lack some."""
        if self.series:
            return self.due & (~self.seen | self.series.stopped[:, None])
        return self.due & ~self.seen

    @property
    def has_values_set_aside(self) -> bool:
        """Whether some measured values count as missing, because no method can use them."""
        return any(part.values and part.subject not in self.by_visit for part in self.set_aside)

    @cached_property
    def attended(self) -> Mask:
        """A mask (n, visits) of the visits at which some outcome was measured."""
        return np.asarray(self.seen.reshape(len(self.y), len(self.outcomes), -1).any(axis=1))

    @cached_property
    def still_in(self) -> Mask:
        """A mask (n, visits) of each participant's visits up to the last that they attended."""
        return until_last(self.attended)

    @cached_property
    def cluster(self) -> Index | None:
        """Each participant's cluster (n,), numbered from zero, or None. To least squares, a block is a cluster."""
        return self._numbered(self.spec.related_by)

    @property
    def asks_for_sandwich(self) -> bool:
        """Whether the standard errors must be the sandwich's: for clusters, or by `standard_errors`."""
        return self.cluster is not None or self.spec.standard_errors == "sandwich"

    @property
    def independent_unit(self) -> Index:
        """Each participant's cluster (n,) or, with no clusters, a number of their own."""
        return np.arange(len(self.y)) if self.cluster is None else self.cluster

    def clusters_of(self, rows: Mask) -> Index | None:
        """Return the clusters of some participants, or None if the study has none."""
        return None if self.cluster is None else self.cluster[rows]

    @cached_property
    def block(self) -> Index | None:
        """Each participant's block (n,), numbered from zero with no gap, or None if the study has none."""
        return self._numbered(self.spec.block)

    def _numbered(self, name: str | None) -> Index | None:
        return np.unique(self.variables[name].values[:, 0], return_inverse=True)[1] if name else None

    @cached_property
    def lacking(self) -> dict[str, Mask]:
        """The masks (n,) of those who lack each incomplete participant-level predictor, by its name."""
        own = (self.variables[name] for name in self.predictors if self.variables[name].scope == "participant")
        gaps = {variable.name: np.isnan(variable.values[:, 0]) for variable in own}
        if self.baselines and self.baselines.is_modelled:
            gaps["baseline of some outcome"] = np.asarray(np.isnan(self.baselines.values).any(axis=1))
        return {name: gap for name, gap in gaps.items() if gap.any()}

    def scale_of(self, outcome: str) -> Scale:
        return self.scales[self.outcomes.index(outcome)] if self.scales else "continuous"

    @cached_property
    def is_far_from_normal(self) -> bool:
        """Whether an outcome is binary, discrete or skewed, so that its spread is likely to change with its mean."""
        if any(scale != "continuous" for scale in self.scales):
            return True
        return not self.beyond_limits and any(map(is_skewed, self.y.T))  # values that pile up at a limit seem skewed

    @property
    def shape_needs_sandwich(self) -> bool:
        """Whether outcomes far from normal get robust errors. Normal intervals ask for the plain ones, as in lavaan."""
        return self.spec.groups_may_differ and self.spec.degrees_of_freedom != "normal" and self.is_far_from_normal

    def having(self, predictors: Iterable[str]) -> Mask:
        """Return a mask (n,) of the participants who have all of these incomplete predictors."""
        return reduce(np.logical_and, (~self.lacking[name] for name in predictors), np.ones(len(self.y), bool))

    @cached_property
    def known(self) -> Mask:
        """A mask (n,) of the participants who have every predictor."""
        return self.having(self.lacking)

    @cached_property
    def analysed(self) -> Mask:
        """A mask (n,) of the participants who contribute to the joint likelihood."""
        return np.asarray(self.seen.any(axis=1) & self.having(self.unmodelled))

    @cached_property
    def complete(self) -> Mask:
        """A mask (n,) of the complete cases, who have every predictor and every value due, within its limits.

        With `trend` they are the completers, who did not stop coming.
        """
        if self.series:
            return self.analysed & ~self.series.stopped
        return np.asarray((self.within_limits | ~self.due).all(axis=1) & self.analysed & self.known)

    @property
    def auxiliary_only(self) -> Mask:
        """A mask (n,) of the participants who have no outcome, but contribute through their auxiliaries."""
        known = (~np.isnan(each.values[:, 0]) for each in self.auxiliary.values())
        has_one = reduce(np.logical_or, known, np.zeros(len(self.y), bool))
        return np.asarray(has_one & ~self.seen.any(axis=1) & self.having(self.unmodelled))

    @cached_property
    def canonical_order(self) -> Index:
        """The participants (n,), sorted by their values. Draws made in this order ignore the table's own order."""
        clinical = self.clinical.variables if self.clinical else {}
        columns = {name: each.values for name, each in (self.variables | self.auxiliary | clinical).items()}
        columns |= dict(zip(self.outcomes, np.split(self.y, len(self.outcomes), axis=1), strict=True))
        keys = [key for name in sorted(columns) for key in columns[name].T if len(key) == len(self.y)]
        # Equal values may yet differ in whether they are censored, and equal gaps in whether a value was due.
        slots = sorted(range(len(self.slots)), key=lambda slot: self.slots[slot][0])
        return np.lexsort([*self.under.T[slots], *self.due.T[slots], *keys])

    def hides(self, method: str, labels: Sequence[tuple[str, str, str]]) -> list[bool]:
        """Say for each row of a method's estimates, given as (outcome, time, term), whether it is withheld."""
        cleared: dict[str, frozenset[tuple[str, str, str]]] = {}
        for each in self.withheld:
            if each.method in (None, method):
                cleared[each.outcome] = each.cleared & cleared.get(each.outcome, each.cleared)
        return [label[0] in cleared and label not in cleared[label[0]] for label in labels]

    def participant_ids(self) -> list[str]:
        """Return the ids, for private listings only. With no id column, a participant's number is their id."""
        return [self.ids[place] if self.ids else str(place + 1) for place in self.origin]


def slot_name(outcome: str, time: str, time_column: str | None) -> str:
    """Name a slot for a reader, as 'protein', 'protein at Week 2' or 'protein at month 6'."""
    return f"{outcome} at {visit_name(time, time_column)}" if time else outcome


def visit_name(time: str, time_column: str | None) -> str:
    """Name a visit for a reader. One that is a bare number gets its column's name, as in 'month 6'."""
    return time if not time or any(map(str.isalpha, time)) else f"{time_column} {time}"


def until_last(present: Mask) -> Mask:
    """Return a mask (n, visits) that is true up to and at each participant's last visit in `present`."""
    return np.asarray(np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1])
