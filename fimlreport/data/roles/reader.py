"""Read a dataset's columns as variables: with their limits, transform or levels, at the scope that they show."""

from dataclasses import dataclass, field, replace

import numpy as np

from fimlreport.data.cells import MEASURED, Column, find_level, natural_key
from fimlreport.data.dataset import Dataset
from fimlreport.data.identifiers import is_identifier
from fimlreport.data.roles.binary import answers_as_numbers, coding_notes, event_of
from fimlreport.data.roles.censored import Censored, censor, halved, without_signs
from fimlreport.data.validation.labels import refuse_doubtful_levels
from fimlreport.data.validation.values import check_numbers, wanted_log
from fimlreport.data.variables import TRANSFORMS, Variable, scale_of
from fimlreport.data.visits.layout import Layout
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError, nearest
from fimlreport.notes import Note, counted, info, listed
from fimlreport.spec.formula import predictor_names


@dataclass(frozen=True)
class VariableReader:
    """Reads a dataset's columns as variables, and gathers the notes that this gives rise to."""

    dataset: Dataset
    layout: Layout
    notes: list[Note] = field(default_factory=list)
    censored: dict[str, Censored] = field(default_factory=dict)  # of the outcomes with limits, (participants, visits)
    unlogged: dict[str, str] = field(default_factory=dict)  # raw intensities, and the transform that each wants
    events: dict[str, str] = field(default_factory=dict)  # of the outcomes that are read as 0 and 1: what 1 stands for

    def outcome(self, name: str) -> Variable:
        """Read an outcome at every visit, with its limits, its transform and any coding as 0 and 1."""
        column, typed = without_signs(self.dataset.column(name, "outcomes"))
        read = answers_as_numbers(column).numbers()
        raw, under = censor(self.dataset, column, read, typed, self.notes) or (read, None)
        # A zero under a limit is accounted for. A code such as -999 there is still refused.
        self._check(column, read if under is None else np.where(read == 0, raw, read))
        event = event_of(column, raw) if under is None else ""
        if event and not (self.dataset.as_is(column) and (column.transform or event == "2")):
            self.events[name] = event
            self.notes.extend(coding_notes(column, event))
            column = replace(column, transform="")
            raw = raw - np.nanmin(raw)
        values = _transformed(column, raw)
        if under is not None:
            half = _transformed(column, np.where(under > 0, halved(column, raw), raw))
            self.censored[name] = Censored(under, half - values).apply(
                lambda each: np.nan_to_num(self.layout.spread(each))
            )
        if self.layout.visit is not None:
            self._check_timed(values)
        return Variable(name, self.layout.spread(values), "row", transform=column.transform)

    def covariate(self, name: str, key: str, categorical: bool = False) -> Variable:
        """Read a column that the study's `key` names, at the scope that its values show."""
        column = self.dataset.column(name, key)
        share = column.share_of_numbers()
        if categorical or name in self.dataset.spec.categorical or column.order or share <= 0.5:
            if name in self.dataset.spec.transform:
                raise InputError(f"'transform' names '{name}', which holds categories and not numbers.")
            values, levels = self._categories(column)
            return self._scoped(Variable(name, values, levels=levels))
        advice = f" If the column holds categories, add 'categorical: {{{name}: []}}'."
        if without_signs(column)[1] is not None:
            advice += " Only outcomes take limits."
        read = column.numbers(advice)
        self._check(column, read)
        return self._scoped(Variable(name, _transformed(column, read), transform=column.transform))

    def _check_timed(self, values: Array) -> None:
        assert self.layout.visit is not None
        if (lost := (self.layout.visit < 0) & ~np.isnan(values)).any():
            time = self.dataset.column(self.dataset.spec.time or "", "time")
            if (untimed := lost & (time.labels()[0] < 0)).any():
                raise InputError(f"{time.place(int(untimed.argmax()))}: the row has values but no visit. Fill it in.")

    def _check(self, column: Column, values: Array) -> None:
        if not self.dataset.as_is(column):
            self.notes.extend(check_numbers(column, values))
            how = wanted_log(values, column.transform) if column.role in MEASURED else ""
            if how and scale_of(values) == "continuous":
                self.unlogged[column.name] = how

    def _categories(self, column: Column) -> tuple[Array, tuple[str, ...]]:
        """Return each row's place among the column's levels (NaN where missing), and the levels."""
        places, found = column.labels()
        levels = self.dataset.spec.categorical.get(column.name, ())
        if len(set(levels)) < len(levels):
            raise InputError(f"'categorical' repeats a level of '{column.name}'.")
        if levels:
            numbers = [find_level(text, levels) for text in found]
        else:
            counts = np.bincount(places + 1, minlength=len(found) + 1)[1:]
            if column.role in ("predictors", "formula") and not self.dataset.as_is(column):
                refuse_doubtful_levels(column, counts)
            commonest = np.argsort(-counts, kind="stable")
            spelling = {found[place].casefold(): found[place] for place in reversed(commonest)}
            if len(spelling) < len(found) and column.name in self.dataset.spec.as_is:
                spelling = {text: text for text in found}
            stated = {level: place for place, level in enumerate(column.order)}
            levels = tuple(sorted(spelling.values(), key=lambda level: (stated.get(level, 0), natural_key(level))))
            at = {level: place for place, level in enumerate(levels)}
            numbers = [at[text if text in at else spelling[text.casefold()]] for text in found]
        if None in numbers:
            stray = numbers.index(None)
            raise InputError(
                f"{column.place(column.first_row(found[stray]))}: '{found[stray]}' is not among the levels in "
                f"'categorical' ({listed(levels)}).{nearest(found[stray], levels)} Add it there, correct it, or leave "
                "its rows out with 'subset'."
            )
        merged = {levels[n or 0] for text, n in zip(found, numbers, strict=True) if text != levels[n or 0]}
        if len(set(numbers)) < len(numbers):
            read_as = "one" if is_identifier(self.dataset, column.name) else listed(sorted(merged))
            message = f"In {column.name}, spellings that differ only in form were read as {read_as}."
            self.notes.append(info("levels_merged", message))
        return np.array([*numbers, np.nan], float)[places], levels

    def _scoped(self, by_row: Variable) -> Variable:
        """Give a column to the participant if it never varies within one, or else to the visit or to the row."""
        layout = self.layout
        values = by_row.values
        if layout.visit is None:
            return replace(by_row, values=values[:, None])
        known = ~np.isnan(values)
        who = layout.participant[known]
        own = np.full(layout.size, np.nan)
        own[who] = values[known]
        changing = np.unique(who[own[who] != values[known]])
        # With one row each, nothing varies within a participant, and elapsed time must still go with the visit.
        if not len(changing) and (layout.size < len(values) or len(layout.visits) < 2):
            return replace(by_row, values=own[:, None])
        grid = layout.spread(values)
        low = np.fmin.reduce(grid, keepdims=True)
        if np.array_equal(low, np.fmax.reduce(grid, keepdims=True), equal_nan=True):
            return replace(by_row, values=low, scope="visit")
        if not len(changing):
            return replace(by_row, values=own[:, None])
        if len(changing) <= min(2, layout.size / 20) and by_row.name in predictor_names(self.dataset.spec):
            self._refuse_rare_change(by_row.name, int(np.argmax(known & (layout.participant == changing[0]))))
        return replace(by_row, values=grid, scope="row")

    def _refuse_rare_change(self, name: str, row: int) -> None:
        """Refuse a predictor that changes in only one or two participants, which is likelier mistyped than true."""
        if name not in self.dataset.spec.as_is:
            who = f"participant '{self.layout.ids[self.layout.participant[row]]}'" if self.layout.ids else "this row"
            raise InputError(
                f"{self.dataset.column(name, 'predictors').place(row)}: it changes between visits for {who}, but for "
                f"hardly anyone else. Correct it or, if the change is real, add 'as_is: [{name}]'."
            )


def _transformed(column: Column, values: Array) -> Array:
    if not column.transform:
        return values
    with np.errstate(all="ignore"):
        changed = TRANSFORMS[column.transform](values)
    if (outside := ~np.isfinite(changed) & ~np.isnan(values)).any():
        row = int(outside.argmax())
        cells = counted(int(outside.sum()), "such cell")
        example = ", such as log1p" if values[row] == 0 else ""
        raise InputError(
            f"{column.place(row)}: {values[row]:g} has no {column.transform} ({cells})."
            f" If it means not measured, add 'missing: {{{column.layer or column.name}: [{values[row]:g}]}}';"
            " if it means under a limit, give 'detection_limit';"
            f" otherwise choose another 'transform'{example}."
        )
    return changed
