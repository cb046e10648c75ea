"""Estimates that rest on one participant, and so would show that person's value in a shared report."""

from collections.abc import Iterable, Iterator

import numpy as np

from fimlreport.data.cells import find_level
from fimlreport.data.delta_adjustment import groups_in
from fimlreport.data.panel import Panel, Withheld
from fimlreport.data.roles.variables import Variable


def withheld_rows(panel: Panel) -> frozenset[Withheld]:
    """The rows of every level that has a single value at some slot."""
    found: set[Withheld] = set()
    for variable in (panel.variables[name] for name in panel.predictors):
        if variable.scope == "visit" or not (groups := groups_in(variable)):
            continue
        values = np.tile(variable.values, len(panel.outcomes)) if variable.scope == "row" else variable.values
        for group in groups:
            inside = panel.seen & (values == group)
            level = variable.levels[int(group)] if variable.levels else ""
            terms = list(_terms(panel, variable, int(group))) if variable.levels else [variable.name, "Intercept"]
            alone = inside.any(axis=1).sum() == 1
            for slot in np.flatnonzero(inside.sum(axis=0) == 1):
                outcome, time = panel.slots[slot]
                found |= {Withheld(outcome, term, None if alone else time) for term in terms}
            if variable is panel.focus and level:
                for slot in np.flatnonzero(inside[panel.complete].sum(axis=0) == 1):
                    outcome, time = panel.slots[slot]
                    found.add(Withheld(outcome, f"mean[{level}]", time, "complete_case"))
    return frozenset(found)


def _terms(panel: Panel, variable: Variable, place: int) -> Iterator[str]:
    levels = variable.levels or ()
    yield from (f"{variable.name}[{level}]" for level in (levels[place : place + 1] if place else levels))
    if not place:
        yield "Intercept"
    if variable is panel.focus:
        yield f"mean[{levels[place]}]"
        for name, weights in panel.spec.contrasts.items():
            if any(find_level(level, levels) == place for level in weights):
                yield name


def single_participant_terms(panel: Panel, terms: Iterable[str]) -> list[str]:
    """The association's terms that set one participant, alone at a level among its complete cases, against the rest."""
    if panel.clinical is None or panel.spec.include_participants:
        return []
    variables = panel.clinical.variables
    lone = set()
    complete = ~np.isnan(sum(each.values[:, 0] for each in variables.values()))
    if panel.clinical.at_risk is not None:
        complete &= panel.clinical.at_risk
    for name, each in variables.items():
        for place, level in enumerate(levels := each.levels or ()):
            if np.count_nonzero(each.values[complete] == place) == 1:
                lone |= {f"{name}[{other}]" for other in ([level] if place else levels)}
    return [term for term in dict.fromkeys(terms) if term in lone or not lone.isdisjoint(term.split(":"))]
