"""The `association`: its formula, and the columns that it names."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.data.cells import find_level, natural_key
from fimlreport.data.roles.auxiliaries import MOST_LEVELS, check_added
from fimlreport.data.roles.binary import event_place
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.terms import ReportedTerm, by_label, coefficients
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.notes import info, listed
from fimlreport.spec import Spec
from fimlreport.spec.formula import Term, names_in, parse_formula
from fimlreport.spec.groups import Family

NAME = r"\s*+(`[^`]+`|[^`~(),]*[^`~(),\s])\s*+"
LEFT = re.compile(rf"(\s*+Surv\({NAME},{NAME}\)\s*|{NAME})~(.*)", re.DOTALL)


@dataclass(frozen=True)
class Clinical:
    """The regression that `association` asks for: a clinical response, on assays and other columns."""

    label: str  # the left side, as typed
    family: Family
    response: tuple[str, ...]  # for cox, the time and the event
    terms: tuple[Term, ...]
    variables: dict[str, Variable]  # by the names typed; each one's own name spells the visit as the data do
    event: str = ""  # the level of the response that counts as the event, or 1; empty for a linear model
    at_risk: Mask | None = None  # (n,) those whom a landmark analysis describes; None where it describes everyone
    landmark: str = ""  # when they are at risk, in words

    @cached_property
    def reported_terms(self) -> dict[str, ReportedTerm]:
        """The model's coefficients, by their labels."""
        return by_label(coefficients(self.terms, self.variables))

    @property
    def event_text(self) -> str:
        """The event in words, such as 'status being dead'."""
        return f"{self.response[-1]} being {self.event}"

    @property
    def left_out(self) -> int:
        """The number of participants who were no longer at risk at the landmark."""
        return 0 if self.at_risk is None else int((~self.at_risk).sum())

    def take(self, participants: Mask) -> Self:
        variables = {name: each.take(participants) for name, each in self.variables.items()}
        return replace(self, variables=variables, at_risk=None if self.at_risk is None else self.at_risk[participants])


def _parse(formula: str) -> tuple[str, tuple[str, ...], tuple[Term, ...]]:
    """Return the formula's left side as typed, the response's columns, and the terms."""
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
    """Return the columns that the formula may mean: a name typed as `crp@2` is a column, or a visit of `crp`."""
    if spec.association is None:
        return ()
    _, response, terms = _parse(spec.association.formula)
    names = (*response, *names_in(terms))
    return tuple(dict.fromkeys((*names, *(name.rsplit("@", 1)[0] for name in names))))


def read_clinical(reader: VariableReader, outcomes: list[Variable]) -> Clinical:
    """Read the association's columns, and settle its family and which level is the event."""
    association = reader.dataset.spec.association
    assert association is not None
    label, response, terms = _parse(association.formula)
    names = names_in(terms)
    if both := [name for name in response if name in names]:
        raise InputError(f"'association: formula' has '{both[0]}' on both sides.")
    assays = {outcome.name: outcome for outcome in outcomes}
    variables = {name: _variable(reader, assays, name) for name in (*response, *names)}
    others = [each for each in variables.values() if each.column not in assays]
    check_added(others, len(assays) * max(len(reader.layout.visits), 1), "association")
    last = variables[response[-1]]
    binary = last.levels is not None or set(last.distinct) <= {0, 1}
    family = association.family or ("cox" if len(response) == 2 else "binomial" if binary else "gaussian")
    if (family == "cox") != (len(response) == 2):
        raise InputError("In 'association', 'family: cox' and a left side of Surv(time, event) go together.")
    if family != "binomial" and variables[response[0]].levels is not None:
        raise InputError(f"'association': '{response[0]}' holds categories, and a {family} model needs numbers.")
    if association.landmark is not None and family != "cox":
        raise InputError("In 'association', 'landmark' needs a Cox model, with a left side of Surv(time, event).")
    if family == "gaussian":
        return Clinical(label, family, response, terms, variables)
    if last.column in assays:
        raise InputError(f"'association': '{last.name}' is among 'outcomes', so it cannot be a {family} response.")
    last = _event_last(reader, last)
    variables[response[-1]] = replace(last, levels=None)
    return Clinical(label, family, response, terms, variables, last.levels[-1] if last.levels else "1")


def _variable(reader: VariableReader, assays: dict[str, Variable], typed: str) -> Variable:
    visits = reader.layout.visits
    name = typed
    visit = None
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
    return variable.at(visits[visit], np.broadcast_to(variable.values[:, visit], reader.layout.size))


def _event_last(reader: VariableReader, variable: Variable) -> Variable:
    """Return the response with the event as 1: the level that `categorical` lists second, or else the one so named."""
    levels = variable.levels
    column = variable.column
    advice = f"'categorical: {{{column}: [NO_EVENT, EVENT]}}'"
    if not (len(levels) == 2 if levels else set(variable.distinct) <= {0, 1}):
        has = f"{len(levels)} levels" if levels else "other numbers"
        raise InputError(
            f"'association': '{variable.name}' must hold 0 and 1, or two levels, and has {has}. To name its two "
            f"values, add {advice}."
        )
    if not levels:
        return variable
    place = 1 if reader.dataset.spec.categorical.get(column) else event_place(levels)
    # An order that is not the alphabet's is one that the file states.
    if place is None and list(levels) == sorted(levels, key=natural_key):
        raise InputError(
            f"'association': say whether '{levels[0]}' or '{levels[1]}' is the event in '{variable.name}', by adding "
            f"{advice}."
        )
    message = f"In the association, the event is that {variable.name} is {levels[0 if place == 0 else 1]}."
    reader.notes.append(info("event_level", f"{message} The order in 'categorical' changes that."))
    return _reversed(variable) if place == 0 else variable


def _reversed(variable: Variable) -> Variable:
    return replace(variable, values=1 - variable.values, levels=(variable.levels or ())[::-1])


def coded_like_response(variables: dict[str, Variable], clinical: Clinical | None) -> dict[str, Variable]:
    """Return `variables` with any copy of the response coded as the response is, so that both are imputed alike."""
    if clinical is None:
        return variables
    name = clinical.variables[clinical.response[-1]].name
    twin = variables.get(name)
    if twin is None or not twin.levels or twin.levels[0] != clinical.event or not np.isnan(twin.values).any():
        return variables
    return variables | {name: _reversed(twin)}
