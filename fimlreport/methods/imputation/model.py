"""The imputation model: which columns it holds, in which role, and which cells it has grounds to fill."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.schedule import baseline_names
from fimlreport.data.variables import Variable, at_visit
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.engine.regression.cox import nelson_aalen
from fimlreport.models.augmentation import fitted_slots
from fimlreport.models.joint import JointModel
from fimlreport.models.overlap import SMALL_SHARE, beyond_seen

HAZARD = "cumulative hazard"


@dataclass(frozen=True)
class ImputationModel:
    """Numeric slots are jointly normal given the features. `factorisation` lists the equations around them."""

    study: Design
    asked: AugmentedDesign  # its features hold the complete predictors and the `chained` variables
    y: Array  # (n, slots) the outcomes, then `asked.added`
    chained: tuple[Variable, ...]  # incomplete features: categories, and numbers under an interaction
    start: JointModel  # the likelihood's fit, at which the chains start
    by_visit: Design | None = None  # the study's own design, if `study` has a column for each visit of a predictor

    @property
    def analysed(self) -> Design:
        """The design of the analysis of the completed data."""
        return self.by_visit or self.study

    @property
    def panel(self) -> Panel:
        return self.study.panel

    @cached_property
    def design(self) -> AugmentedDesign:
        """The design that was fitted, which has any slopes that the groups were given of their own."""
        return self.asked.with_own_slopes(self.start.groups.slopes)

    @cached_property
    def slot_names(self) -> tuple[str, ...]:
        return (*slot_keys(self.panel), *self.design.added)

    @property
    def normal_predictors(self) -> tuple[str, ...]:
        """The incomplete predictors that are drawn as normal."""
        return self.design.added[: self.design.given]

    @cached_property
    def response(self) -> Variable | None:
        """The association's response or event, if the association is an equation of the model."""
        return modelled_response(self.panel)

    @cached_property
    def response_slot(self) -> int | None:
        """The place of `response`, if it is one of the outcomes."""
        keys = slot_keys(self.panel)
        return keys.index(self.response.name) if self.response and self.response.name in keys else None

    @cached_property
    def drawn(self) -> tuple[Variable, ...]:
        """The incomplete variables that the chains draw beside the slots."""
        response = self.response
        clinical = self.panel.clinical
        if response is None or clinical is None or clinical.family == "cox" or self.response_slot is not None:
            return self.chained
        return (*self.chained, response) if np.isnan(response.values).any() else self.chained

    @property
    def drawn_baselines(self) -> tuple[str, ...]:
        """The incomplete baselines. Their outcomes' slots hold the later values, and not the changes."""
        names = (*self.normal_predictors, *(variable.name for variable in self.chained))
        return tuple(name for name in baseline_keys(self.panel).values() if name in names)

    @cached_property
    def not_due(self) -> dict[str, Mask]:
        """The participants (n,) who lack a further column from one visit, and were not eligible then."""
        panel = self.panel
        q = len(panel.slots)
        if panel.eligible is None:
            return {}
        lacking = dict(zip(self.design.added, np.isnan(self.y[:, q:]).T, strict=True))
        lacking |= {variable.name: np.isnan(variable.values[:, 0]) for variable in self.drawn}
        clinical = panel.clinical.variables if panel.clinical else {}
        variables = (*panel.variables.values(), *panel.auxiliary.values(), *clinical.values())
        visit_of = {variable.name: variable.visit for variable in variables}
        return {
            name: missing & ~eligible
            for name, missing in lacking.items()
            for visit, eligible in zip(panel.visits, panel.eligible.T, strict=True)
            if visit_of.get(name) == visit
        }

    @cached_property
    def binary(self) -> Mask:
        """Which slots have logistic equations."""
        return self.design.pad_slots(_logistic_slots(self.panel, bool(self.chained)).astype(float)) > 0

    @property
    def kind(self) -> str:
        """The model's name in results.json: chained or normal."""
        return "chained" if self.drawn or self.binary.any() else "normal"

    @property
    def goes_beyond_normal(self) -> bool:
        """Whether it has equations, or random intercepts, beside the joint normal model that the likelihood fits."""
        return needs_more_than_normal(self.panel, self.chained)

    @property
    def has_linear_equation(self) -> bool:
        clinical = self.panel.clinical
        is_linear = self.response is not None and clinical is not None and clinical.family == "gaussian"
        return is_linear or not all(map(is_category, self.chained))

    @property
    def is_augmented(self) -> bool:
        """Whether the chains draw its parameters by data augmentation, under free means and unstructured covariances.

        Where the likelihood stepped down to a structure for want of values at some slot, they still do, since a
        large-sample draw would be far off there.
        """
        start = self.start
        few_slots = 2 * (self.y.shape[1] + self.design.x.shape[1]) < len(self.y)
        for_thin_slots = bool(start.rejected) and self.thin.any() and self.panel.spec.structures[0] == "unstructured"
        is_unstructured = start.structure == "unstructured" or (for_thin_slots and few_slots)
        return bool(self.goes_beyond_normal or (is_unstructured and self.design.is_free))

    @cached_property
    def thin(self) -> Mask:
        """Which slots are fitted to only a handful of values beyond their coefficients."""
        counts = self.start.used.sum(axis=0)
        return np.asarray((counts > 1) & (counts < self.design.x.shape[1] + HANDFUL))

    @cached_property
    def missing(self) -> Mask:
        """The cells (n, slots) to draw, censored ones included."""
        return np.asarray(np.isnan(self.y) | (self.under != 0))

    @cached_property
    def under(self) -> Array:
        return self.design.pad_slots(self.panel.under)

    @cached_property
    def fitted(self) -> Mask:
        """Which slots have values that the likelihood can use."""
        return np.asarray(self.start.used.any(axis=0))

    @cached_property
    def _beyond_seen(self) -> Mask:
        """The cells (n, slots) at a level of one of the association's columns at which nobody has the slot."""
        beyond = np.zeros(self.y.shape, bool)
        for variable in clinical_columns(self.panel).values():
            beyond |= beyond_seen(variable, self.start.used, self.study.x.shape[1])
        return beyond

    @cached_property
    def analysable(self) -> Mask:
        """Which slots are fitted, with so few cells unfilled that the rest stand for everyone."""
        due = self.design.pad_slots(self.panel.due.astype(float)) > 0
        return np.asarray(self.fitted & ((self._beyond_seen & due).sum(axis=0) <= SMALL_SHARE * due.sum(axis=0)))

    @cached_property
    def unidentified(self) -> Mask:
        """The missing cells (n, slots) whose mean the data do not identify. They are never filled in."""
        panel = self.panel
        q = len(panel.slots)
        unidentified = ~fitted_slots(self.start, slice(q, q + self.design.given))[self.start.group] | self._beyond_seen
        drawn = [each for each in self.chained if each.name in panel.predictors]
        # The study's own predictors. `_beyond_seen` has dealt with the other features.
        own = tuple(column for column in self.design.columns if {*column.term} <= {*panel.predictors, panel.spec.time})
        design = replace(self.design, columns=own)
        seen = self.start.used & panel.having(each.name for each in drawn)[:, None]
        problem = self.start.solution.problem
        if self.chained or len(own) < len(self.design.columns):
            problem = standardise(np.where(seen, 0.0, np.nan)[None], design.x[None], design.ties)
        if not problem.kept.all():
            ties = design.ties
            if ties is None:
                ties = np.eye(design.size).reshape(design.x.shape[1], -1, design.size)
            versions = _possible_features(design, drawn)
            for slot in np.flatnonzero(~unidentified.all(axis=0)):
                standard = ties[:, slot] @ problem.to_raw[0]
                if not (problem.estimable(standard[None])[0] | ~standard.any(axis=1)).all():
                    for x, who in versions:
                        unidentified[who, slot] |= ~problem.estimable((x[who] @ standard)[None])[0]
        return np.asarray(unidentified & self.missing & ~self.start.used)


def _possible_features(design: Design, drawn: list[Variable]) -> list[tuple[Array, Mask]]:
    """Return features (n, p), each with who may have them. Someone who lacks a predictor may be at any value of it."""
    panel = design.panel
    versions = [(design.x, panel.having(each.name for each in drawn))]
    for each in drawn:
        values = each.distinct if is_category(each) else each.distinct[[0, -1]]
        versions += [(design.features({each.name: value}), panel.lacking[each.name]) for value in values]
    return versions


def is_category(variable: Variable) -> bool:
    return variable.levels is not None or len(variable.distinct) == 2


def slot_keys(panel: Panel) -> list[str]:
    """Return each slot's name as an association writes it."""
    return [at_visit(outcome, time) for outcome, time in panel.slots]


def baseline_keys(panel: Panel) -> dict[str, str]:
    """Return the predictor that each outcome's baseline value has become, by its name in an association."""
    if not panel.spec.baseline or panel.layout is None:
        return {}
    visit = panel.layout.visits[-len(panel.visits) - 1]
    return {at_visit(o, visit): name for o, name in zip(panel.outcomes, baseline_names(panel.outcomes), strict=True)}


def clinical_columns(panel: Panel) -> dict[str, Variable]:
    """Return the association's columns, other than outcomes and predictors. A time enters as its hazard."""
    if (clinical := panel.clinical) is None:
        return {}
    variables = dict(clinical.variables)
    if clinical.family == "cox":
        time = variables.pop(clinical.response[0])
        event = variables[clinical.response[1]]
        variables[HAZARD] = Variable(HAZARD, nelson_aalen(time.values[:, 0], event.values[:, 0])[:, None])
    held = {*slot_keys(panel), *baseline_keys(panel), *panel.predictors}
    return {each.name: each for each in variables.values() if each.name not in held}


def modelled_response(panel: Panel) -> Variable | None:
    """Return the association's response or event, unless the joint normal model is compatible with it as it is.

    That is so for a linear model with no interaction, whose response is one more normal column. A response that is
    a predictor of the study, as in a case-control study, is a feature: the assays are drawn given it.
    """
    if (clinical := panel.clinical) is None:
        return None
    names = {clinical.variables[typed].name for typed in clinical.response}
    if names & {*panel.predictors, *baseline_keys(panel)}:
        return None
    if clinical.family == "cox" and names & set(slot_keys(panel)):
        return None
    if clinical.family == "gaussian" and all(len(term) == 1 for term in clinical.terms):
        return None
    return clinical.variables[clinical.response[-1]]


def _logistic_slots(panel: Panel, has_chained: bool) -> Mask:
    """Mark the slots (q,) of binary outcomes, unless they are complete and only numbers are drawn given them."""
    binary = np.repeat([scale == "binary" for scale in panel.scales or [""] * len(panel.outcomes)], len(panel.times))
    binary &= panel.seen.any(axis=0) & ~panel.beyond.any(axis=0)
    return binary if has_chained or not panel.seen[:, binary].all() else np.zeros_like(binary)


def needs_more_than_normal(panel: Panel, chained: tuple[Variable, ...]) -> bool:
    """Say whether imputation needs equations or random intercepts beside a joint normal model."""
    has_equations = chained or modelled_response(panel) or _logistic_slots(panel, bool(chained)).any()
    return bool(has_equations) or panel.cluster is not None
