"""Which rows of the estimates may be shown, decided from the design and from who has which value, never from values."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from fimlreport.data.design import Design, product_of, visit_design
from fimlreport.data.panel import Panel, Withheld
from fimlreport.data.terms import INTERCEPT
from fimlreport.data.variables import Variable
from fimlreport.disclosure.suppression import ColumnSpace, admitted, isolated_groups
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.methods.association.fit import formula_columns, observed_values
from fimlreport.models.rows import MEAN, coefficient_rows, focus_terms, model_labels, model_rows, slot_values
from fimlreport.results.estimates import Label

MOST_LEVERAGE = 0.45  # of a small group; the difference between two such groups gives each a half
EXACT = 1 - 1e-6  # the leverage at which a difference between two methods gives a value back
COMPLETE_CASE = "complete_case"


@dataclass(frozen=True)
class Suppression:
    """The rows that a study's shared files withhold, and the values that those would reveal."""

    withheld: frozenset[Withheld]
    rows: frozenset[Label]  # those that every method withholds
    complete_case_rows: frozenset[Label]  # those that complete cases alone withhold
    exposed: Mask  # (n, q) the values of the small groups, wherever a row is withheld for their sake


def suppression(design: Design, identifiers: Collection[str]) -> Suppression:
    """Decide which rows to withhold. `identifiers` names the variables whose every level is a small group."""
    parts = [_suppression(part, identifiers, design.panel.complete) for part in design.by_baseline]
    return Suppression(
        frozenset(each for part in parts for each in part.withheld),
        frozenset(each for part in parts for each in part.rows),
        frozenset(each for part in parts for each in part.complete_case_rows),
        np.hstack([part.exposed for part in parts]),
    )


def _suppression(design: Design, identifiers: Collection[str], is_complete: Mask) -> Suppression:
    """Decide it for outcomes that share their predictors. `is_complete` (n,) marks the whole study's complete cases."""
    panel = design.panel
    checker = _Checker(design, identifiers)
    everyone: set[Label] = set()
    for used in _samples(panel):
        everyone |= checker.revealing(used, everyone)
    complete = panel.seen & is_complete[:, None]
    among_complete = set(everyone)
    if not np.array_equal(complete, panel.seen):
        among_complete |= checker.revealing(complete, everyone)
        among_complete |= checker.revealing_beside(complete, everyone, among_complete)
    withheld = {*checker.cleared(everyone, None), *checker.cleared(among_complete, COMPLETE_CASE)}
    association = list(_association_rows(panel, identifiers))
    if denied := {label for label, shown in association if not shown}:
        cleared = frozenset(label for label, shown in association if shown)
        withheld.add(Withheld(association[0][0][0], cleared))
    return Suppression(
        frozenset(withheld), frozenset(everyone | denied), frozenset(among_complete - everyone), checker.exposed
    )


def _samples(panel: Panel) -> Iterator[Mask]:
    """Yield the values (n, q) that the likelihood uses, and then any fewer that a slope or least squares rests on."""
    yield panel.seen
    if panel.series:
        yield panel.series.has_slope
        if panel.beyond_limits:
            yield replace(panel.series, y=panel.series.measured).has_slope
    if panel.lacking or panel.beyond_limits:
        yield panel.within_limits & panel.known[:, None]


def _level_groups(variables: Sequence[Variable], visit: int, used: Mask) -> Iterator[Index]:
    """Yield the `used` participants at each level of these variables."""
    for variable in variables:
        values = np.broadcast_to(variable.values[:, visit % variable.values.shape[1]], used.shape)
        for level in np.unique(values[used & ~np.isnan(values)]):
            yield np.flatnonzero(used & (values == level))


class _Checker:
    """Checks the rows of one design against the small groups in one set of values after another."""

    def __init__(self, design: Design, identifiers: Collection[str]) -> None:
        self.design = design
        self.panel = design.panel
        self.each_visit = visit_design(design)
        self.identifiers = [self.panel.variables[name] for name in self.panel.predictors if name in identifiers]
        self.exposed = np.zeros(self.panel.y.shape, bool)
        self._bases: dict[int, Array] = {}
        self._groups: dict[tuple[int, bytes], list[Index]] = {}

    @cached_property
    def _model_labels(self) -> list[Label]:
        return model_labels(self.design)

    @cached_property
    def _rank(self) -> dict[str, int]:
        """The terms that a study is about, in order: the effects of `focus`, its adjusted means, and the mean.

        Of a model with subgroups, only the effects within those are shown, and the largest subgroup comes first.
        """
        panel = self.panel
        wanted = [*focus_terms(panel), *(term.label for term in panel.adjusted_means), MEAN]
        if panel.subgroup:
            sizes = np.bincount(panel.variables[panel.subgroup].values[:, 0].astype(int))
            by_size = np.argsort(-sizes, kind="stable")
            wanted = [terms.within[level].label for level in by_size for terms in panel.subgroup_terms]
        return {term: place for place, term in enumerate(wanted)}

    @cached_property
    def _same_at_every_visit(self) -> bool:
        return all(self.panel.variables[name].scope != "row" for name in self.panel.predictors)

    def _small_groups(self, slot: int, used: Mask) -> list[Index]:
        """Return the groups that the regression at a slot sets apart, among the `used` participants (n,)."""
        visit = 0 if self._same_at_every_visit else slot % len(self.panel.times)
        key = (visit, np.packbits(used).tobytes())
        if key not in self._groups:
            if visit not in self._bases:
                self._bases[visit] = ColumnSpace.of(self.each_visit.matrix(visit)).basis
            isolated = isolated_groups(self._bases[visit], used)
            self._groups[key] = [*isolated, *_level_groups(self.identifiers, visit, used)]
        return self._groups[key]

    def _is_about_identifier(self, label: Label) -> bool:
        return any(each.name in self.panel.term_named(label[2]).predictors for each in self.identifiers)

    def _in_order(self, labels: Sequence[Label], denied: Collection[Label]) -> list[int]:
        """Return the places of the rows that are not yet denied, with those that a reader would miss most first."""
        rank = self._rank
        left = [place for place, label in enumerate(labels) if label not in denied]
        left = [place for place in left if not self._is_about_identifier(labels[place])]
        return sorted(left, key=lambda place: rank.get(labels[place][2], len(rank)))

    def _slot_rows(self, values: dict[str, Array], slot: int) -> tuple[list[Label], Array]:
        """Return the labels and the contrasts of the regression at one slot, from `slot_values`."""
        return [(*self.panel.slots[slot], term) for term in values], np.array([each[slot] for each in values.values()])

    def _denied(
        self, x: Array, labels: list[Label], contrasts: Array, groups: list[Index], denied: Collection[Label]
    ) -> set[Label]:
        """Return the rows of one regression on `x` that cannot be shown, given that `denied` are not."""
        space = ColumnSpace.of(x)
        order = self._in_order(labels, denied)
        shown = admitted(space.weights(contrasts[order]), space.basis, groups, MOST_LEVERAGE)
        return set(labels) - {labels[place] for place in compress(order, shown)}

    def revealing(self, used: Mask, denied: set[Label]) -> set[Label]:
        """Return the rows that would reveal a small group among the `used` values (n, q), beyond those `denied`."""
        panel = self.panel
        groups = {slot: self._small_groups(slot, own) for slot, own in enumerate(used.T)}
        groups = {slot: small for slot, small in groups.items() if small}
        if not groups:
            return set()
        found: set[Label] = set()
        values = slot_values(self.each_visit, used)
        for slot, small in groups.items():
            x = self.each_visit.matrix(slot) * used[:, [slot]]
            own = self._denied(x, *self._slot_rows(values, slot), small, denied)
            if (*panel.slots[slot], MEAN) in own:
                self.exposed[np.concatenate(small), slot] = True
            found |= own
        found |= self._resting_on(found)
        if not self.design.separate:
            for outcome in {slot // len(panel.times) for slot in groups}:
                found |= self._in_formula(outcome, used, groups, denied | found)
        return found

    def _resting_on(self, denied: set[Label]) -> set[Label]:
        """Return the averages and changes that hold a denied row, which the other visits' rows would give back."""
        panel = self.panel
        found = set()
        for outcome, time, term in self._model_labels if panel.visits else ():
            when = panel.time_named(time)
            visits = panel.visits if when.kind == "average" else when.visits
            if any((outcome, visit, term) in denied for visit in visits):
                found.add((outcome, time, term))
        return found

    def _in_formula(self, outcome: int, used: Mask, groups: dict[int, list[Index]], denied: set[Label]) -> set[Label]:
        """Check one outcome's rows of a formula, whose regression has a row for each participant and visit."""
        panel = self.panel
        slots = range(outcome * len(panel.times), (outcome + 1) * len(panel.times))
        x = np.vstack([self.design.matrix(slot) * used[:, [slot]] for slot in slots])
        people = {tuple(group) for slot in slots for group in groups.get(slot, ())}
        cells = [np.add.outer(np.arange(len(slots)) * len(used), group).ravel() for group in people]
        rows = model_rows(self.design.of_outcomes(outcome))
        return self._denied(x, rows.labels, rows.contrasts, cells, denied)

    def revealing_beside(self, complete: Mask, denied: set[Label], denied_complete: set[Label]) -> set[Label]:
        """Return the complete-case rows that would give one participant's value, when taken from available cases'.

        That can be done where one incomplete participant has the value, in all or at a level of `focus`, since a
        report gives those counts. Only effects and means are combined: to use a slope, a reader would need that
        participant's own predictors.
        """
        panel = self.panel
        available = panel.seen & panel.known[:, None]
        alone = {slot: self._alone(slot, own) for slot, own in enumerate((available & ~complete).T)}
        alone = {slot: groups for slot, groups in alone.items() if groups and complete[:, slot].any()}
        if not alone:
            return set()
        samples = [(available, denied), (complete, denied_complete)]
        values = [slot_values(self.each_visit, used) for used, _ in samples]
        found: set[Label] = set()
        for slot, groups in alone.items():
            weights = []
            for (used, hidden), own in zip(samples, values, strict=True):
                labels, contrasts = self._slot_rows(own, slot)
                order = [place for place in self._in_order(labels, hidden) if labels[place][2] in self._rank]
                space = ColumnSpace.of(self.each_visit.matrix(slot) * used[:, [slot]])
                weights.append(space.basis @ space.weights(contrasts[order]).T)
            both = ColumnSpace.of(np.hstack(weights))
            shown = admitted(both.loadings.T, both.basis, groups, EXACT)[weights[0].shape[1] :]
            found |= {labels[place] for place in compress(order, ~shown)}
        # The coefficients would give the means back.
        found |= {(outcome, time, INTERCEPT.label) for outcome, time, _ in found}
        if not self.design.separate:
            outcomes = {outcome for outcome, _, _ in found}
            found |= {label for label in coefficient_rows(self.design).labels if label[0] in outcomes}
        return found | self._resting_on(found)

    def _alone(self, slot: int, among: Mask) -> list[Index]:
        """Return each of `among` who is the only one of them, in all or at their level of `focus`."""
        focus = self.panel.focus
        groups = [np.flatnonzero(among)]
        if focus is not None and focus.levels and not self.identifiers:
            groups += _level_groups([focus], slot % len(self.panel.times), among)
        return [group for group in groups if len(group) == 1]

    def cleared(self, denied: set[Label], method: str | None) -> Iterator[Withheld]:
        """Yield, for each outcome that has a denied row, the rows that were checked and may be shown."""
        if not denied:
            return
        panel = self.panel
        terms = slot_values(self.each_visit)
        checked = {*self._model_labels, *((*slot, term) for slot in panel.slots for term in terms)}
        by_outcome: dict[str, set[Label]] = {label[0]: set() for label in denied}
        for outcome, time, term in checked - denied:
            if outcome in by_outcome:
                # With `trend`, a term's level and slope are both regressions on the participants' own columns.
                times = [each.label for each in panel.series.reported] if panel.series else [time]
                by_outcome[outcome].update((outcome, each, term) for each in times)
        for outcome, labels in by_outcome.items():
            yield Withheld(outcome, frozenset(labels), method)


def _association_rows(panel: Panel, identifiers: Collection[str]) -> Iterator[tuple[Label, bool]]:
    """Yield each of the association's rows, and whether it may be shown."""
    clinical = panel.clinical
    if clinical is None:
        return
    values = {name: each[0] for name, each in observed_values(clinical).items()}
    columns = formula_columns(panel, clinical)
    x = np.column_stack([np.broadcast_to(product_of(column.parts, values), len(panel.y)) for column in columns])
    used = ~np.isnan(sum(values.values()))
    private = {name: each for name, each in clinical.variables.items() if each.name in identifiers}
    shown = np.array([private.keys().isdisjoint(column.term) for column in columns])
    space = ColumnSpace.of(np.where(used[:, None], x, 0))
    if groups := [*isolated_groups(space.basis, used), *_level_groups(list(private.values()), 0, used)]:
        order = np.flatnonzero(shown)
        weights = space.weights(np.eye(len(columns))[order])
        # Imputation may estimate a term that the complete cases cannot, and from as few participants.
        shown[order] = admitted(weights, space.basis, groups, MOST_LEVERAGE) & weights.any(axis=1)
    for column, own in zip(columns, shown, strict=True):
        yield (clinical.label, "", column.label), bool(own)
