"""What is on record of each participant when a value is due, as features for models of who is observed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from fimlreport.data.binning import indicators
from fimlreport.data.panel import Panel, until_last
from fimlreport.data.schedule import baseline_names
from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.linalg.batched import generalised_inverse
from fimlreport.engine.linalg.collinearity import COLLINEAR
from fimlreport.methods.observation import carried_forward

NEARLY_ALWAYS = 0.9
RETURNING = 0.4  # of first missed visits: with so many returns, the end of a record is no sign of having left


@dataclass(frozen=True)
class LossPoint:
    """A point at which an outcome's value can be lost: for one visit or layer, or by dropout from it on."""

    outcome: str
    visit: int
    dropout: bool
    at_risk: Mask  # (n,)
    lost: Mask  # (n,) among those


@dataclass(frozen=True)
class HistoryTerm:
    """One column of a model of who is observed."""

    name: str  # such as 'arm[drug]' or 'bmi not recorded'
    source: str  # what it stands for in a description of the model, such as 'arm' or 'bmi'


MISSED = HistoryTerm("missed the previous visit", "missing the previous visit")


@dataclass(frozen=True)
class LossRegressors:
    """The regressors of a model of who is observed."""

    terms: tuple[HistoryTerm, ...]  # all but the constant
    values: Array  # (a, n) the constant, then columns that are standardised among those at risk


@dataclass(frozen=True)
class History:
    """The record of the `named` columns and outcomes, which by default are the predictors and all outcomes."""

    panel: Panel
    named: Sequence[str] | None = None
    with_reference: bool = False  # whether a category's first level has a column too
    _made: dict[tuple[HistoryTerm, ...], LossRegressors] = field(default_factory=dict)

    @cached_property
    def _columns(self) -> dict[str, Array]:
        """The named columns' values, each (n, 1) or (n, visits)."""
        panel = self.panel
        found = dict[str, Array]()
        named = (*panel.predictors, *panel.outcomes) if self.named is None else self.named
        baselines = baseline_names(panel.outcomes) if panel.spec.baseline else ("baseline",)
        for name in chain.from_iterable(baselines if each == "baseline" else (each,) for each in named):
            if name in panel.outcomes:
                found[name] = panel.y[:, self.slots(name)]
            elif (variable := panel.variables[name]).scope != "visit":
                found |= indicators(variable, variable.values, self.with_reference)
        return found

    @cached_property
    def _recorded(self) -> dict[str, Mask]:
        return {name: ~np.isnan(values, order="F") for name, values in self._columns.items()}

    def slots(self, outcome: str) -> slice:
        """Return the places of an outcome's slots."""
        first = self.panel.outcomes.index(outcome) * len(self.panel.times)
        return slice(first, first + len(self.panel.times))

    def occasions(self, outcome: str, among: Mask, by_attendance: bool = False) -> list[LossPoint]:
        """List, in order of time, the occasions on which someone `among` (n,) loses the outcome's value.

        Dropout is the end of a participant's record. Where some return after a missed visit, a named column that is
        recorded at missed visits prolongs the record, and the visits missed within it are gaps. With `by_attendance`,
        a study in which returns are common has gaps only, since splitting its misses by later attendance would
        leave neither part logistic.
        """
        seen = self.panel.seen[:, self.slots(outcome)]
        due = self.panel.due[:, self.slots(outcome)]
        if not self.panel.visits:
            lost = among & due[:, 0] & ~seen[:, 0]
            return [LossPoint(outcome, 0, False, among, lost)] if lost.any() else []
        present = seen
        staying = until_last(seen)
        first_missed = seen[:, :-2] & due[:, 1:-1] & ~seen[:, 1:-1] & due[:, -1:]
        if by_attendance and first_missed.any() and staying[:, 1:-1][first_missed].mean() >= RETURNING:
            present = staying = np.ones_like(seen)
        elif (staying & due & ~seen).any():
            for name, recorded in self._recorded.items():
                if recorded.shape[1] > 1 and name not in self.panel.outcomes:
                    present = present | recorded
            staying = until_last(present)
        found = []
        before = among
        for visit in map(int, np.flatnonzero(due.any(axis=0))):
            leaving = before & due[:, visit]
            attending = among & staying[:, visit] & due[:, visit]
            found.append(LossPoint(outcome, visit, True, leaving, leaving & ~staying[:, visit]))
            found.append(LossPoint(outcome, visit, False, attending, attending & ~seen[:, visit]))
            before = among & present[:, visit]
        return [each for each in found if each.lost.any()]

    def unrecorded(self, occasion: LossPoint) -> set[str]:
        """Find the named columns that change between visits and that some of those lost here lack."""
        varying = (name for name, recorded in self._recorded.items() if recorded.shape[1] > 1)
        lacked = (name for name in varying if not self._recorded[name][occasion.lost, occasion.visit].all())
        return set(lacked) - set(self.panel.outcomes)

    def features(self, occasion: LossPoint, whole: bool = False, further: Array | None = None) -> LossRegressors:
        """Make regressors of the named columns as last recorded or, with `whole`, at every earlier visit.

        A `further` column (n,) comes last.
        """
        columns = dict(self._known(occasion, whole))
        if further is not None:
            columns[HistoryTerm("", "")] = further
        if further is not None or self.panel.visits or not occasion.at_risk.all():
            return _standardised(columns, occasion.at_risk)
        if tuple(columns) not in self._made:  # layers mostly have the same ones
            self._made[tuple(columns)] = _standardised(columns, occasion.at_risk)
        return self._made[tuple(columns)]

    def recorded_before(self, occasion: LossPoint) -> dict[str, Array]:
        """Return the named columns as last recorded, each (n,) in its own units and with its gaps."""
        return {each.name: values for each, values in self._known(occasion, whole=False) if each != MISSED}

    def _known(self, occasion: LossPoint, whole: bool) -> Iterator[tuple[HistoryTerm, Array]]:
        panel = self.panel
        visit = occasion.visit
        for name, values in self._columns.items():
            source = panel.factor_named(name).predictor
            if name not in panel.outcomes and values.shape[1] == 1:
                yield HistoryTerm(name, source), values[:, 0]
                continue
            filled = carried_forward(values[:, : visit + 1]) if visit else values
            if current := self._current(name, occasion):
                yield HistoryTerm(name, source), filled[:, visit]
            if visit and (whole or not current):
                yield HistoryTerm(f"previous {name}", f"previous {source}"), filled[:, visit - 1]
            for earlier in range(visit - 1 if whole else 0):
                yield HistoryTerm(f"{name} at {panel.visits[earlier]}", f"earlier {source}"), filled[:, earlier]
        if visit and not occasion.dropout:
            missed = ~panel.seen[:, self.slots(occasion.outcome)][:, visit - 1]
            yield MISSED, missed.astype(float)

    def _current(self, name: str, occasion: LossPoint) -> bool:
        """Say whether the column counts as it is at this visit. One that only attenders have would give them away."""
        recorded = self._recorded[name][:, occasion.visit]
        if name == occasion.outcome:
            return False
        if self.named is None and name in self.panel.outcomes:
            # A few gaps must not take out of the model the outcome that explains the losses.
            return all(_share(recorded, among) >= NEARLY_ALWAYS for among in (occasion.lost, occasion.at_risk))
        return not self.panel.visits or _share(recorded, occasion.lost) > 0.5


def _share(recorded: Mask, among: Mask) -> float:
    return float(np.count_nonzero(recorded & among) / np.count_nonzero(among))


def _standardised(columns: dict[HistoryTerm, Array], at_risk: Mask) -> LossRegressors:
    """Standardise columns among those at risk, and leave out any that adds nothing.

    A column with gaps takes its mean there, beside an indicator of them.
    """
    named = {}
    for term, values in columns.items():
        named[term] = mean_filled(values)
        if (unknown := np.isnan(values) & at_risk).any():
            named[HistoryTerm(f"{term.name} not recorded", term.source)] = unknown.astype(float)
    x = np.stack([np.ones(len(at_risk)), *named.values()])
    share = at_risk / np.count_nonzero(at_risk)
    centre = x[1:] @ share
    x[1:] -= centre[:, None]
    gram = (x * share) @ x.T
    spread = np.sqrt(gram.diagonal())
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-11 * np.abs(np.append(0, centre)))
    _, kept = generalised_inverse(gram * np.outer(scale, scale), COLLINEAR)
    return LossRegressors(
        tuple(each for each, keep in zip(named, kept[1:], strict=True) if keep), x[kept] * scale[kept, None]
    )
