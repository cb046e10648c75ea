"""The method `delta`: the primary estimates, had the missing values been higher or lower than the model predicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.cells import find_level
from fimlreport.data.delta_adjustment import Shift, at_slot, groups_in, options_of, planned_shifts, steps
from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.methods.sensitivity.curves import anchored, anchored_across, shift_sizes
from fimlreport.methods.sensitivity.response import CompletedData, respond
from fimlreport.methods.sensitivity.stacked import respond_stacked
from fimlreport.models.blocked.model import Blocked
from fimlreport.models.protocol import FittedModel
from fimlreport.models.rows import MEAN, focus_terms, model_labels, slot_rows, slot_values
from fimlreport.notes import Note, counted, info, warning
from fimlreport.results.estimates import KEYS, Label
from fimlreport.results.sensitivity import Curve, Curves, TwoGroupMap

MOST_ROWS = 1_000_000  # of sensitivity.csv, for one method


@dataclass(frozen=True)
class DeltaAdjustment:
    """The delta curves of the lead method's estimates, and what a report shows of them."""

    fiml: FittedModel  # the fit that gives the residual SDs
    anchor: pd.DataFrame  # the lead method's estimates
    data: CompletedData | None  # of the people whom those describe; None if no model can complete them
    each_visit: bool = False  # the anchor's rows at visits come from a regression at each, whatever the formula

    @property
    def panel(self) -> Panel:
        return self.fiml.panel

    @property
    def can_shift(self) -> bool:
        """Whether a model completes the data, so that there are values to add a delta to."""
        return self.data is not None

    @cached_property
    def design(self) -> Design:
        return visit_design(self.fiml.design)

    @cached_property
    def shifts(self) -> list[Shift]:
        return planned_shifts(self.panel)

    @cached_property
    def steps(self) -> Array:
        """The deltas (n, q) that each value moves by. Values that only the likelihood sets aside are not shifted."""
        return steps(self.panel.as_recorded if self.each_visit else self.panel)

    @cached_property
    def sds(self) -> Array:
        return self.fiml.residual_sds

    @property
    def _sandwich(self) -> bool:
        return self.panel.spec.standard_errors == "sandwich" and not self.each_visit

    def _sizes(self, shifts: Sequence[Shift]) -> tuple[Array, Array]:
        """Return `shift_sizes`, in which someone whose group is imputed counts too."""
        names = {variable.name for shift in shifts for variable in shift.variables}
        if self.data and names.intersection(self.data.drawn):
            return shift_sizes(shifts, self.steps, next(self.data.batches()).predictors)
        return shift_sizes(shifts, self.steps)

    @cached_property
    def _blocked(self) -> Blocked | None:
        """The model with blocks, if it leads. Its estimates do not move as those of least squares do."""
        model = self.fiml
        leads = (self.anchor["method"] == model.method).all()
        return model if isinstance(model, Blocked) and leads and model.responds_to_shifts else None

    def _blocked_terms(self, model: Blocked, labels: Sequence[Label], shifts: Sequence[Shift]) -> Array:
        """Return the slope, cross and slope_variance (3, K, c) of these rows; zero for any that it lacks."""
        places = {label: place for place, label in enumerate(model.rows.labels)}
        terms = np.zeros((3, len(shifts), len(places) + 1))
        for place, shift in enumerate(shifts):
            factor = shift.factor({})
            moves = np.column_stack([at_slot(factor, self.steps, slot)[0] for slot in range(self.steps.shape[1])])
            terms[:, place, :-1] = model.shift_terms(model.rows, moves)
        return terms[..., [places.get(label, -1) for label in labels]]

    def _in_parts(self, design: Design) -> Iterator[tuple[Design, CompletedData | None, Array]]:
        """Yield the design, data and steps of all outcomes together, or of each if each has its own baseline."""
        designs = design.by_baseline
        data = self.data.by_baseline if self.data and self.data.by_baseline else [self.data] * len(designs)
        return zip(designs, data, np.split(self.steps, len(designs), axis=1), strict=True)

    def curves_of(self, shifts: Sequence[Shift]) -> Curves:
        """Return the curves of every term at every slot, under each of these shifts."""
        if self._blocked:
            terms = self._blocked_terms(self._blocked, slot_rows(self.design).labels, shifts)
        else:
            parts = [
                data.terms(respond(design, data.batches(), shifts, moved, self._sandwich))
                if data and moved.any()
                else np.zeros((3, len(shifts), moved.shape[1] * len(slot_values(design))))
                for design, data, moved in self._in_parts(self.design)
            ]
            terms = np.concatenate(parts, axis=2)
        return anchored(self.design, self.anchor, "delta", shifts, terms, self._sizes(shifts), self.sds)

    @cached_property
    def _at_slots(self) -> Curves:
        return self.curves_of(self.shifts)

    @cached_property
    def curves(self) -> Curves:
        """The curves of every primary row: by its own slot's regression, or else by its outcome's visits stacked."""
        table = self._at_slots.table
        by_slot = table["slope"].notna() | table["estimate"].isna()
        designs = [self.design, self.fiml.design] if self.each_visit else [self.fiml.design]
        if self.panel.crossover:  # no one period's regression says how a comparison within participants moves
            by_slot &= ~table["term"].isin(focus_terms(self.panel))
            designs.reverse()
        tables = [table[by_slot]]
        for design in designs:
            rest = self.anchor.drop(pd.concat(tables).index)
            if len(rest) and (across := self._stacked(design, rest)) is not None:
                tables.append(across)
        if len(tables) == 1:
            return self._at_slots
        return replace(self._at_slots, table=pd.concat(tables).sort_index(kind="stable"))

    def _stacked(self, design: Design, anchor: pd.DataFrame) -> pd.DataFrame | None:
        """Return the curves of the rows of `anchor` that `design` has, by least squares on their outcome's visits."""
        own = pd.DataFrame(model_labels(design), columns=KEYS)
        anchor = own.merge(anchor.reset_index()).set_index("index")[anchor.columns]
        if not len(anchor):
            return None
        terms = np.zeros((3, len(self.shifts), len(anchor)))
        labels = list(anchor[KEYS].itertuples(index=False, name=None))
        if self._blocked:
            terms = self._blocked_terms(self._blocked, labels, self.shifts)
        else:
            for part, data, moved in self._in_parts(design):
                places = np.flatnonzero(anchor["outcome"].isin(part.panel.outcomes))
                if data and moved.any() and len(places):
                    wanted = [labels[place] for place in places]
                    terms[..., places] = data.terms(respond_stacked(part, wanted, data.batches(), self.shifts, moved))
        return anchored_across(self.panel, anchor, self.shifts, terms, self._sizes(self.shifts), self.sds).table

    def _at_visits(self, terms: Sequence[str]) -> Curves:
        """Return these terms' `chosen` curves. A trend over time is the one effect that needs the visits stacked."""
        curves = chosen(self._at_slots, terms)
        return chosen(self.curves, terms) if self.panel.crossover or curves.table["slope"].isna().any() else curves

    @cached_property
    def focus_curves(self) -> Curves:
        """The curves of the `focus` effects that are estimable, and that a shift reaches."""
        return self._at_visits(focus_terms(self.panel))

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The rows of sensitivity.csv: every term on the study's grid, or the effects and the mean on their own."""
        if options_of(self.panel).delta:
            return on_study_grid(self.curves)
        curves = self._at_visits((*focus_terms(self.panel), MEAN))
        is_focus = curves.table["term"].isin(focus_terms(self.panel))
        return curves.at(curves.default_grid(curves.tipping_points["delta"].where(is_focus).to_numpy(float)))

    def two_group_map(self, curve: Curve) -> TwoGroupMap | None:
        """Give each of the two groups that a curve's effect compares its own delta. Return None without two."""
        focus = self.panel.focus
        groups = compared_groups(self.panel).get(curve.row.term, ())
        if focus is None or self.panel.crossover or len(groups) != 2 or curve.row.time not in self.panel.headline_times:
            return None
        base = Shift(curve.shift.where) if curve.shift.by is focus else curve.shift
        curves = self.curves_of([*(base.among(focus, group) for group in groups), base.among(focus, *groups)])
        first, second, both = curves.take((curves.table[KEYS] == list(curve.key[:3])).all(axis=1))
        if not (first.row.values_shifted and second.row.values_shifted):
            return None
        slope_covariance = (both.row.slope_variance - first.row.slope_variance - second.row.slope_variance) / 2
        return TwoGroupMap(first, second, slope_covariance)

    def notes(self) -> Iterator[Note]:
        """Say where a shift reaches no value, or misses some for want of a column that it goes by."""
        panel = self.panel
        options = options_of(panel)
        if not panel.unmeasured.any():
            return
        if self.data and not self._at_slots.table["values_shifted"].any():
            yield warning("nothing_shifted", "'sensitivity' selects no missing value, so delta changes nothing.")
        cells = self.steps.reshape(len(panel.y), len(panel.outcomes), -1) > 0
        for name in dict.fromkeys(options.columns):
            if name in panel.variables and name not in (self.data.drawn if self.data else ()):
                unknown = int((cells & np.isnan(panel.variables[name].values)[:, None]).sum())
                if unknown:
                    level = warning if unknown > 0.05 * cells.sum() else info
                    what = counted(unknown, "missing value")
                    yield level("unknown_shift", f"Delta is not added to {what} whose {name} is not known.")


def on_study_grid(curves: Curves) -> pd.DataFrame:
    """Return the rows of sensitivity.csv at the study's own deltas."""
    deltas = list(dict.fromkeys(options_of(curves.panel).delta))
    if len(curves) * len(deltas) > MOST_ROWS:
        raise InputError(
            f"'sensitivity: delta' has {len(deltas):,} values for each of {len(curves):,} curves, and the limit is "
            f"{MOST_ROWS:,} rows. List fewer: the tipping points do not depend on them."
        )
    return curves.at(deltas)


def compared_groups(panel: Panel) -> dict[str, tuple[float, ...]]:
    """Return the values of `focus` that each of its terms compares, with the reference last."""
    if (focus := panel.focus) is None or focus.scope == "visit" or not (groups := groups_in(focus)):
        return {}
    terms = [term for term in focus_terms(panel) if term not in panel.spec.contrasts]
    if focus.levels is None:
        return {terms[0]: (groups[1], groups[0])}
    compared: dict[str, tuple[float, ...]] = {term: (place, 0) for place, term in enumerate(terms, 1) if term != MEAN}
    for name, weights in panel.spec.contrasts.items():
        compared[name] = tuple(find_level(level, focus.levels) or 0 for level, weight in weights.items() if weight)
    return compared


def chosen(curves: Curves, terms: Sequence[str]) -> Curves:
    """Return these terms' estimable curves at visits that move. Where levels take turns, an effect keeps its own."""
    table = curves.table
    panel = curves.panel
    reached = table["time"].isin(panel.headline_times) & (table["values_shifted"] > 0)
    curves = curves.take(table["term"].isin(terms) & reached & table["estimate"].notna())
    if options_of(panel).names_shift or not (panel.focus and len(panel.focus.levels or ()) > 2):
        return curves
    compared = compared_groups(panel)
    turns = {label: shift.where[0].values[0] for label, shift in curves.shifts.items() if shift.where}
    pairs = zip(curves.table["term"], curves.table["shifted"], strict=True)
    return curves.take(
        [term not in compared or label not in turns or turns[label] in compared[term] for term, label in pairs]
    )
