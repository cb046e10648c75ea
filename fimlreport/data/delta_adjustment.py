"""Whose missing values a delta is added to, and how many times."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from fimlreport.data.cells import find_level
from fimlreport.data.panel import Panel
from fimlreport.data.schedule import require_order
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Mask
from fimlreport.errors import InputError, nearest
from fimlreport.io.numerals import number
from fimlreport.notes import listed
from fimlreport.spec.groups import Sensitivity
from fimlreport.spec.options import as_text

MOST_TURNS = 50  # levels of `by`


@dataclass(frozen=True)
class Condition:
    """The values of one column that select participants or visits for a shift."""

    variable: Variable
    values: tuple[float, ...]  # for a category, places among its levels

    @property
    def texts(self) -> list[str]:
        levels = self.variable.levels
        return [levels[int(value)] if levels else as_text(value) for value in self.values]


@dataclass(frozen=True)
class Shift:
    """One pattern of delta adjustment: it applies where all the conditions hold, times `by` less `origin`."""

    where: tuple[Condition, ...] = ()
    by: Variable | None = None
    origin: float = 0

    @property
    def label(self) -> str:
        """The shift's name in sensitivity.csv, such as 'all', 'arm[drug]' or 'arm[drug] & sex[F] by dose'."""
        who = " & ".join(f"{each.variable.name}[{', '.join(each.texts)}]" for each in self.where) or "all"
        if self.by is None:
            return who
        return f"{who} by centred {self.by.name}" if self.origin else f"{who} by {self.by.name}"

    @property
    def variables(self) -> list[Variable]:
        return [*(each.variable for each in self.where), *filter(None, [self.by])]

    def among(self, variable: Variable, *values: float) -> "Shift":
        """Return this shift for these values of one column, in place of any that it had."""
        others = (each for each in self.where if each.variable.name != variable.name)
        return replace(self, where=(Condition(variable, values), *others))

    def factor(self, drawn: Mapping[str, Array] | None = None) -> Array:
        """Return the multiple of delta (B or 1, n or 1, visits or 1), which is zero where a column is unknown.

        `drawn` holds imputed values (B, n) that stand in for those columns' own.
        """

        def values(variable: Variable) -> Array:
            return drawn[variable.name][..., None] if drawn and variable.name in drawn else variable.values[None]

        factor = np.nan_to_num(values(self.by) - self.origin) if self.by else np.ones((1, 1, 1))
        for each in self.where:
            factor = factor * np.isin(values(each.variable), each.values)
        return factor


def at_slot(factor: Array, steps: Array, slot: int) -> Array:
    """Return how many deltas (B or 1, n) each participant's value gets at one slot."""
    return np.asarray(factor[..., slot % factor.shape[2]] * steps[:, slot])


def options_of(panel: Panel) -> Sensitivity:
    return panel.spec.sensitivity or Sensitivity()


def shifted_outcomes(panel: Panel) -> Mask:
    """Return a mask of the outcomes that `sensitivity: outcomes` names, or matches as a glob."""
    chosen = np.full(len(panel.outcomes), not options_of(panel).outcomes)
    for name in options_of(panel).outcomes:
        own = [each == name if name in panel.outcomes else fnmatchcase(each, name) for each in panel.outcomes]
        if not any(own):
            raise InputError(
                f"'sensitivity: outcomes' has '{name}', which is no outcome.{nearest(name, panel.outcomes)}"
            )
        chosen |= own
    return chosen


def steps(panel: Panel) -> Array:
    """Return how many deltas (n, q) each value gets if its participant is chosen: none if seen, or not due."""
    options = options_of(panel)
    cells = panel.unmeasured & np.repeat(shifted_outcomes(panel), len(panel.times))
    if options.kind == "all" and options.growth == "constant":
        return cells.astype(float)
    gone = ~panel.still_in
    after = gone.cumsum(axis=1) if options.growth == "per_visit" else gone
    by_visit = {"all": after + ~gone, "dropout": after, "gap": ~gone}[options.kind]
    return np.asarray(cells * np.tile(by_visit, len(panel.outcomes)), float)


def groups_in(variable: Variable) -> list[float]:
    """Return the values that divide participants into groups: a category's levels, or a number's two values."""
    found = variable.distinct
    return found.tolist() if variable.levels or len(found) == 2 else []


def default_shifts(variable: Variable | None) -> list[Shift]:
    """Shift each level in turn, the reference last. For a number, shift all alike and then in proportion to it.

    A number that never comes near zero, such as a year, is centred: in proportion to it, all would move alike.
    """
    if variable is None or variable.scope == "visit":
        return [Shift()]
    if variable.levels:
        return [Shift().among(variable, value) for value in np.roll(groups_in(variable), -1).tolist()]
    spans_zero = np.nanmin(variable.values) <= 0 <= np.nanmax(variable.values)
    return [Shift(), Shift(by=variable, origin=0 if spans_zero else float(np.nanmean(variable.values)))]


def _conditions(panel: Panel) -> tuple[Condition, ...]:
    """Return the conditions of `sensitivity: where`."""
    variables = panel.variables_with_time
    where = options_of(panel).where
    return tuple(Condition(variables[name], find_values(variables[name], where[name], "where")) for name in where)


def participant_conditions(panel: Panel) -> tuple[Condition, ...]:
    """Return the conditions of `where` that select participants. The others select visits, for a delta."""
    return tuple(each for each in _conditions(panel) if each.variable.scope != "visit")


def selected_at_dropout(panel: Panel) -> Mask:
    """Return a mask (n,) of the participants whom `where` selects.

    A column that changes counts as it was last recorded, up to the first missed visit.
    """
    selected = np.ones(len(panel.y), bool)
    first_missed = panel.still_in.sum(axis=1, keepdims=True)
    for condition in participant_conditions(panel):
        values = condition.variable.values
        visit = np.arange(values.shape[1])
        latest = np.where(~np.isnan(values) & (visit <= first_missed), visit, 0).max(axis=1, keepdims=True)
        selected &= np.isin(np.take_along_axis(values, latest, axis=1)[:, 0], condition.values)
    return selected


def planned_shifts(panel: Panel) -> list[Shift]:
    """Return the shifts that the study asks for. Each gives a curve of its own."""
    options = options_of(panel)
    focus = panel.focus
    if not options.names_shift:
        # A predictor that belongs to the row may be unknown just where the outcome is.
        return default_shifts(None if focus and focus.scope == "row" and np.isnan(focus.values).any() else focus)
    shift = Shift(_conditions(panel))
    if options.by is None:
        return [shift]
    if (by := panel.variables_with_time[options.by]).levels is None:
        return [replace(shift, by=by)]
    turns = next((list(each.values) for each in shift.where if each.variable is by), groups_in(by))
    if len(turns) > MOST_TURNS:
        raise InputError(f"'sensitivity: by' names '{by.name}', which has over {MOST_TURNS} levels to shift in turn.")
    return [shift.among(by, value) for value in turns]


def find_values(variable: Variable, texts: tuple[str, ...], key: str) -> tuple[float, ...]:
    """Return the column's values that the study's texts stand for, and refuse any that nobody has."""
    if not texts:
        raise InputError(f"'sensitivity: {key}' gives no value of {variable.name}.")
    values = []
    for text in texts:
        value = find_level(text, variable.levels) if variable.levels else number(text)
        if value is None or not (variable.values == value).any():
            has = f" It has {listed(variable.levels, 12)}.{nearest(text, variable.levels)}" if variable.levels else ""
            raise InputError(f"'sensitivity: {key}': nobody who is analysed has {variable.name} '{text}'.{has}")
        values.append(float(value))
    return tuple(dict.fromkeys(values))


def reference_value(panel: Panel) -> float:
    """Return the value of `focus` that `sensitivity: reference` names."""
    focus = panel.focus
    if focus is None or focus.scope != "participant" or not groups_in(focus):
        raise InputError(
            "'sensitivity: reference' names an arm, so 'focus' must be a categorical predictor that stays the same "
            "across a participant's visits."
        )
    if focus.name in panel.lacking:
        raise InputError(
            f"'sensitivity: reference' needs everyone's {focus.name}. Fill it in, or add 'incomplete_predictors: drop'."
        )
    return find_values(focus, (options_of(panel).reference or "",), "reference")[0]


def check_sensitivity(panel: Panel) -> None:
    """Refuse, before anything is fitted, a `sensitivity` key that does not suit the data."""
    options = options_of(panel)
    for key, used in (
        (f"kind: {options.kind}", options.kind != "all"),
        ("growth", options.growth != "constant"),
        ("reference", options.reference),
    ):
        if used and not panel.visits:
            raise InputError(f"'sensitivity: {key}' is about dropout, so it needs 'time', the visit column.")
        if used:
            require_order(panel.ordered, panel.visits, f"sensitivity: {key}")
    if options.growth == "per_visit" and options.kind == "gap":
        raise InputError("'sensitivity: growth' counts visits after dropout, and 'kind: gap' shifts none of them.")
    if options.reference:
        reference_value(panel)
    if options.reference_variance == "jackknife" and not options.reference:
        raise InputError("'sensitivity: reference_variance' needs 'reference', the arm to copy.")
    if options.reference_variance == "jackknife" and panel.lacking:
        raise InputError(
            f"Conditional means cannot stand in for a missing {listed(panel.lacking, joiner='or')}. Leave out "
            "'reference_variance: jackknife', or add 'incomplete_predictors: drop'."
        )
    if options.reference_variance == "jackknife" and panel.beyond_limits:
        raise InputError("The jackknife cannot allow for values beyond a limit. Leave out 'reference_variance'.")
    if options.reference and panel.spec.block:
        raise InputError(
            "The reference-based methods cannot allow for 'block'. Give that column as 'cluster', and add "
            "'reference_variance: jackknife' to 'sensitivity'."
        )
    if options.reference and options.reference_variance == "rubin" and panel.spec.cluster:
        raise InputError(
            "Reference-based imputations cannot allow for 'cluster'. Add 'reference_variance: jackknife' to "
            "'sensitivity', which leaves out a cluster at a time."
        )
    shifted_outcomes(panel)
    planned_shifts(panel)


def requested_deltas(panel: Panel) -> list[float]:
    """Return the delta that the study asks to have quoted, or else its grid of deltas."""
    options = options_of(panel)
    return sorted(set(options.delta)) if options.at is None else [options.at]
