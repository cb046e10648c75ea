"""Estimates that rest on one participant, and so would show that person's value in a shared report."""

from collections.abc import Iterable, Iterator

import numpy as np

from fimlreport.data.cells import find_level
from fimlreport.data.delta_adjustment import groups_in
from fimlreport.data.panel import Panel, Withheld
from fimlreport.data.terms import INTERCEPT, Factor, ReportedTerm, factors_of
from fimlreport.data.variables import Variable


def withheld_rows(panel: Panel) -> frozenset[Withheld]:
    """The rows of every level that has a single value at some slot."""
    found: set[Withheld] = set()
    for variable in (panel.variables[name] for name in panel.predictors):
        if variable.scope == "visit" or not (groups := groups_in(variable)):
            continue
        values = np.tile(variable.values, len(panel.outcomes)) if variable.scope == "row" else variable.values
        for group in groups:
            inside = panel.seen & (values == group)
            terms = list(_revealing_terms(panel, variable, int(group)))
            alone = inside.any(axis=1).sum() == 1
            for slot in np.flatnonzero(inside.sum(axis=0) == 1):
                outcome, time = panel.slots[slot]
                found |= {Withheld(outcome, term, None if alone else time) for term in terms}
            if variable is panel.focus and variable.levels:
                for slot in np.flatnonzero(inside[panel.complete].sum(axis=0) == 1):
                    outcome, time = panel.slots[slot]
                    found.add(Withheld(outcome, panel.adjusted_means[int(group)], time, "complete_case"))
    return frozenset(found)


def _effects(factors: list[Factor], place: int) -> list[ReportedTerm]:
    """Return the effects that rest on one level of a category: its own or, for the reference, all of them."""
    return [ReportedTerm("effect", (factor,)) for factor in ([factors[place]] if place else factors)]


def _revealing_terms(panel: Panel, variable: Variable, place: int) -> Iterator[ReportedTerm]:
    """Yield the terms that rest on the level at `place`, or on either value of a number that has two."""
    if variable.levels is None:
        yield from (ReportedTerm("effect", (Factor(variable.name),)), INTERCEPT)
        return
    yield from _effects(factors_of(variable), place)
    if place == 0:
        yield INTERCEPT
    if variable is panel.focus:
        yield panel.adjusted_means[place]
        for name, weights in panel.spec.contrasts.items():
            if any(find_level(level, variable.levels) == place for level in weights):
                yield ReportedTerm("contrast", name=name)


def single_participant_terms(panel: Panel, terms: Iterable[str]) -> list[str]:
    """Return the association's terms that set one participant, alone at a level among its cases, against the rest."""
    clinical = panel.clinical
    if clinical is None or panel.spec.include_participants:
        return []
    complete = ~np.isnan(sum(each.values[:, 0] for each in clinical.variables.values()))
    if clinical.at_risk is not None:
        complete &= clinical.at_risk
    revealing = []
    for name, each in clinical.variables.items():
        factors = [Factor(name, level) for level in each.levels or ()]
        for place in range(len(factors)):
            if np.count_nonzero(each.values[complete] == place) == 1:
                revealing += _effects(factors, place)
    return [term for term in dict.fromkeys(terms) if any(map(clinical.reported_terms[term].involves, revealing))]
