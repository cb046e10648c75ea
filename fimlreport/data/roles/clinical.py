"""The `association`: its formula, and the columns that it names."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fimlreport.data.cells import find_level, natural_key
from fimlreport.data.roles.auxiliaries import MOST_LEVELS, at_visit, check_added, without_visit
from fimlreport.data.roles.interpreter import Interpreter
from fimlreport.data.roles.variables import Variable
from fimlreport.data.slips.names import name_words
from fimlreport.data.spec import Spec
from fimlreport.data.spec.formula import Term, names_in, parse_formula
from fimlreport.data.spec.imputation import Family
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.notes import info, listed

NAME = r"\s*+(`[^`]+`|[^`~(),]*[^`~(),\s])\s*+"
EVENT = re.compile(r"1|yes|y|true|t|dead|died|death|deceased|event|failed|failure")
NO_EVENT = re.compile(r"0|no|n|false|f|alive|censor(ed)?|no event")
LEFT = re.compile(rf"(\s*+Surv\({NAME},{NAME}\)\s*|{NAME})~(.*)", re.DOTALL)


@dataclass(frozen=True)
class Clinical:
    label: str  # the left side, as typed
    family: Family
    response: tuple[str, ...]  # for cox, the time and the event
    terms: tuple[Term, ...]
    variables: dict[str, Variable]  # by the names typed; each one's own name spells the visit as the data do
    event: str = ""  # the level of the response that counts as the event; empty for numbers
    at_risk: Mask | None = None  # (n,) those whom a landmark analysis describes; None where it describes everyone

    def take(self, participants: Mask) -> Self:
        variables = {name: each.take(participants) for name, each in self.variables.items()}
        return replace(self, variables=variables, at_risk=None if self.at_risk is None else self.at_risk[participants])


def _parse(formula: str) -> tuple[str, tuple[str, ...], tuple[Term, ...]]:
    if (match := LEFT.fullmatch(formula)) is None:
        raise InputError(
            f"'association: formula' must read as response ~ protein + age, or Surv(days, died) ~ protein: {formula}"
        )
    try:
        terms = parse_formula(match[5]) if match[5].strip() else ()
    except InputError as error:
        raise InputError(f"In 'association', {error}") from None
    if not terms:
        raise InputError("'association: formula' needs a term on its right side, as in response ~ protein.")
    return match[1].strip(), tuple(name.strip("`") for name in match.group(2, 3, 4) if name), terms


def response_columns(spec: Spec) -> tuple[str, ...]:
    return _parse(spec.association.formula)[1] if spec.association else ()


def association_columns(spec: Spec) -> tuple[str, ...]:
    """Every name in the formula, with and without its visit."""
    if spec.association is None:
        return ()
    _, response, terms = _parse(spec.association.formula)
    names = (*response, *names_in(terms))
    return tuple(dict.fromkeys((*names, *(without_visit(name) for name in names))))


def read_clinical(reader: Interpreter, outcomes: list[Variable]) -> Clinical:
    association = reader.dataset.spec.association
    assert association is not None
    label, response, terms = _parse(association.formula)
    names = names_in(terms)
    if both := [name for name in response if name in names]:
        raise InputError(f"'association: formula' has '{both[0]}' on both sides.")
    assays = {outcome.name: outcome for outcome in outcomes}
    variables = {name: _variable(reader, assays, name) for name in (*response, *names)}
    others = [each for each in variables.values() if without_visit(each.name) not in assays]
    check_added(others, len(assays) * max(len(reader.layout.visits), 1), "association")
    last = variables[response[-1]]
    binary = last.levels is not None or set(last.distinct) <= {0, 1}
    family = association.family or ("cox" if len(response) == 2 else "binomial" if binary else "gaussian")
    if (family == "cox") != (len(response) == 2):
        raise InputError("In 'association', 'family: cox' and a left side of Surv(time, event) go together.")
    if family != "binomial" and variables[response[0]].levels is not None:
        raise InputError(f"'association': '{response[0]}' holds categories, and a {family} model needs numbers.")
    if family != "gaussian":
        if without_visit(last.name) in assays:
            raise InputError(f"'association': '{last.name}' is among 'outcomes', so it cannot be a {family} response.")
        variables[response[-1]] = _events(reader, last)
    if family == "cox" and last.levels and not reader.dataset.spec.categorical.get(without_visit(last.name)):
        _refuse_doubtful_event(last.name, last.levels)
    return Clinical(label, family, response, terms, variables, last.levels[-1] if last.levels else "")


def _variable(reader: Interpreter, assays: dict[str, Variable], typed: str) -> Variable:
    visits, name, visit = reader.layout.visits, typed, None
    if visits and typed not in reader.dataset.columns and "@" in typed:
        name, when = typed.rsplit("@", 1)
        if (visit := find_level(when, visits)) is None:
            raise InputError(f"'association' names {typed}, but the visits are {listed(visits, 12)}.")
    variable = assays.get(name) or reader.covariate(name, "association")
    if np.isnan(variable.values).all():
        raise InputError(f"'association' names '{name}', which has no values.")
    if len(variable.levels or ()) > MOST_LEVELS:
        raise InputError(f"'association' names '{name}', which has over {MOST_LEVELS} levels. Merge some.")
    if not visits or variable.scope == "participant":
        return replace(variable, scope="participant")
    if visit is None:
        raise InputError(
            f"'association' names '{name}', which changes between visits. Name one, as `{name}@{visits[-1]}`."
        )
    values = np.broadcast_to(variable.values[:, [visit]], (reader.layout.size, 1))
    return replace(variable, name=at_visit(name, visits[visit]), values=values, scope="participant")


def _events(reader: Interpreter, variable: Variable) -> Variable:
    """As the numbers 0 and 1. Of two levels, the second is the event."""
    usable = len(variable.levels) == 2 if variable.levels else set(variable.distinct) <= {0, 1}
    if not usable:
        has = f"{len(variable.levels)} levels" if variable.levels else "other numbers"
        raise InputError(
            f"'association': '{variable.name}' must hold 0 and 1, or two levels, and has {has}. To name its two "
            f"values, add 'categorical: {{{variable.name}: [NO_EVENT, EVENT]}}'."
        )
    if variable.levels:
        message = f"In the association, the event is that {variable.name} is {variable.levels[1]}."
        reader.notes.append(info("event_level", f"{message} The order in 'categorical' changes that."))
    return replace(variable, levels=None)


def _refuse_doubtful_event(name: str, levels: tuple[str, ...]) -> None:
    """By the alphabet alone LIVING follows DECEASED, and a Cox model of the wrong level is not merely inverted."""
    first, second = map(name_words, levels)
    by_alphabet = list(levels) == sorted(levels, key=natural_key)
    if EVENT.fullmatch(first) or (by_alphabet and not (NO_EVENT.fullmatch(first) or EVENT.fullmatch(second))):
        raise InputError(
            f"'association': say whether '{levels[0]}' or '{levels[1]}' is the event in '{name}', by adding "
            f"'categorical: {{{name}: [NO_EVENT, EVENT]}}'."
        )
