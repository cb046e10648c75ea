"""The imputation model: which columns it holds, in which role, and which cells it has grounds to fill."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fimlreport.analysis.fiml import Fiml
from fimlreport.analysis.model.joint import JointModel
from fimlreport.analysis.model.overlap import SMALL_SHARE, beyond_seen
from fimlreport.analysis.model.widening import as_numbers, fit_widened, fitted_slots, usable_auxiliaries, wide_values
from fimlreport.data.design import Design, code_terms
from fimlreport.data.panel import Panel
from fimlreport.data.roles.auxiliaries import at_visit
from fimlreport.data.roles.variables import Variable
from fimlreport.data.visits.schedule import baseline_names
from fimlreport.data.widened import Widened
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.problem import standardise
from fimlreport.engine.survival import nelson_aalen

HAZARD = "cumulative hazard"


@dataclass(frozen=True)
class ImputationModel:
    """Outcomes and numeric columns are jointly normal given the features. Each category has an equation of its own."""

    study: Design
    design: Widened  # its features hold the complete predictors and the `categories`
    y: Array  # (n, slots) the outcomes, then `design.added`
    categories: tuple[Variable, ...]
    start: JointModel  # the likelihood's fit, about which the chains start

    @property
    def panel(self) -> Panel:
        return self.study.panel

    @property
    def kind(self) -> str:
        return "chained" if self.categories else "normal"

    @property
    def given(self) -> tuple[str, ...]:
        """The incomplete predictors that are drawn as normal."""
        return self.design.added[: self.design.given]

    @cached_property
    def missing(self) -> Mask:
        """(n, slots): the cells to draw, censored ones included."""
        return np.asarray(np.isnan(self.y) | (self.under != 0))

    @cached_property
    def under(self) -> Array:
        return self.design.pad_slots(self.panel.under)

    @cached_property
    def fitted(self) -> Mask:
        """(slots,): those with values that the likelihood can use."""
        return np.asarray(self.start.used.any(axis=0))

    @cached_property
    def _beyond_seen(self) -> Mask:
        """(n, slots): cells at a level of one of the association's columns at which nobody has the slot."""
        beyond = np.zeros(self.y.shape, bool)
        for variable in _clinical_columns(self.panel).values():
            beyond |= beyond_seen(variable, self.start.used, self.study.x.shape[1])
        return beyond

    @cached_property
    def analysable(self) -> Mask:
        """(slots,): those that are fitted, unless so many go unfilled that the rest would not stand for everyone."""
        due = self.design.pad_slots(self.panel.due.astype(float)) > 0
        return np.asarray(self.fitted & ((self._beyond_seen & due).sum(axis=0) <= SMALL_SHARE * due.sum(axis=0)))

    @cached_property
    def unfounded(self) -> Mask:
        """(n, slots): missing cells whose mean the data do not identify. They are never filled in."""
        q, panel = len(self.panel.slots), self.panel
        unfounded = ~fitted_slots(self.start, slice(q, q + self.design.given))[self.start.group] | self._beyond_seen
        drawn = [each for each in self.categories if each.name in panel.predictors]
        # The study's own predictors. `_beyond_seen` has dealt with the other features.
        own = tuple(column for column in self.design.columns if {*column.term} <= {*panel.predictors, panel.spec.time})
        design = replace(self.design, columns=own)
        seen = self.start.used & panel.having(each.name for each in drawn)[:, None]
        problem = self.start.solution.problem
        if self.categories or len(own) < len(self.design.columns):
            problem = standardise(np.where(seen, 0.0, np.nan)[None], design.x[None], design.ties)
        if not problem.kept.all():
            ties = (
                np.eye(design.size).reshape(design.x.shape[1], -1, design.size) if design.ties is None else design.ties
            )
            # Someone who lacks a category may be at any of its levels.
            versions = [(design.x, panel.having(each.name for each in drawn))]
            versions += [
                (design.features({each.name: value}), panel.lacking[each.name])
                for each in drawn
                for value in found(each)
            ]
            for slot in np.flatnonzero(~unfounded.all(axis=0)):
                standard = ties[:, slot] @ problem.to_raw[0]
                if not (problem.estimable(standard[None])[0] | ~standard.any(axis=1)).all():
                    for x, who in versions:
                        unfounded[who, slot] |= ~problem.estimable((x[who] @ standard)[None])[0]
        return np.asarray(unfounded & self.missing & ~self.start.used)


def found(variable: Variable) -> Array:
    """The distinct values that it has."""
    return np.unique(variable.values[~np.isnan(variable.values)])


def slot_keys(panel: Panel) -> list[str]:
    """Each slot as an association names it."""
    return [at_visit(outcome, time) for outcome, time in panel.slots]


def baseline_keys(panel: Panel) -> dict[str, str]:
    """The predictor that each outcome's baseline value has become, by its name in an association."""
    if not panel.spec.baseline or panel.layout is None:
        return {}
    visit = panel.layout.visits[-len(panel.visits) - 1]
    return {at_visit(o, visit): name for o, name in zip(panel.outcomes, baseline_names(panel.outcomes), strict=True)}


def _clinical_columns(panel: Panel) -> dict[str, Variable]:
    """Those of the association that are neither outcomes nor predictors. A survival time enters as its hazard."""
    if (clinical := panel.clinical) is None:
        return {}
    variables = dict(clinical.variables)
    if clinical.family == "cox":
        time, event = variables.pop(clinical.response[0]), variables[clinical.response[1]]
        variables[HAZARD] = Variable(HAZARD, nelson_aalen(time.values[:, 0], event.values[:, 0])[:, None])
    held = {*slot_keys(panel), *baseline_keys(panel), *panel.predictors}
    return {each.name: each for each in variables.values() if each.name not in held}


def _categories(panel: Panel, columns: list[Variable]) -> tuple[Variable, ...]:
    """The incomplete columns that get a logistic equation.

    `model: normal` leaves that to those which an analysis needs as levels: categorical terms, and a binary response.
    """
    clinical, asked = panel.clinical, panel.spec.imputation and panel.spec.imputation.model
    discrete = [
        each for each in columns if np.isnan(each.values).any() and (each.levels is not None or len(found(each)) == 2)
    ]
    if asked != "normal":
        return tuple(discrete)
    analysed = {*panel.predictors, *(each.name for each in (clinical.variables.values() if clinical else ()))}
    binary = clinical.variables[clinical.response[0]].name if clinical and clinical.family == "binomial" else ""
    return tuple(each for each in discrete if each.name == binary or (each.levels and each.name in analysed))


def imputation_model(fiml: Fiml) -> ImputationModel:
    """`fiml` is the study's fullest likelihood fit, which serves as the start if it holds the same columns."""
    study, panel = fiml.design, fiml.panel
    others = {each.name: each for each in usable_auxiliaries(study)} | _clinical_columns(panel)
    held = {name for column in study.columns for name in column.term}
    incomplete = [panel.variables[name] for name in panel.lacking if name in held]
    baselines = baseline_keys(panel).values()
    categories = _categories(panel, [*(each for each in incomplete if each.name not in baselines), *others.values()])
    drawn = [each.name for each in categories]
    given = tuple(each.name for each in incomplete if each.name not in drawn)
    # As a feature, a level that some slot lacks loses its coefficient there. As a slot, it would upset every draw.
    seen = np.column_stack([panel.seen, *(~np.isnan(each.values) for each in (*incomplete, *others.values()))])
    apart = [
        name
        for name, each in _clinical_columns(panel).items()
        if not np.isnan(each.values).any() and beyond_seen(each, seen, study.x.shape[1]).any()
    ]
    outside = {name: each for name, each in others.items() if name in (*drawn, *apart)}
    further = as_numbers(each for name, each in others.items() if name not in outside)

    design = study.freed(given) if given or categories or outside else study
    if categories or outside:
        # The chains draw one unstructured covariance, so that is the one to start from.
        spec = panel.spec.model_copy(update={"covariance": ("unstructured",), "covariance_by": None})
        more = replace(panel, variables=panel.variables | outside, dataset=replace(panel.dataset, spec=spec))
        design = Design(more, design.columns + code_terms(more, tuple((name,) for name in outside))[1:], separate=True)
    wide, y = Widened.of(design, (*given, *further), len(given)), wide_values(panel, given, further)
    same = not (categories or panel.unmodelled or panel.clinical) and fiml.modelled == tuple(panel.lacking)
    start = fiml.joint if same else fit_widened(wide, y)
    return ImputationModel(study, wide.with_own_slopes(start.groups.slopes), y, categories, start)
