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
from fimlreport.data.roles.auxiliaries import at_visit, without_visit
from fimlreport.data.roles.variables import Variable
from fimlreport.data.spec.formula import Term
from fimlreport.data.varying import with_columns_by_visit
from fimlreport.data.visits.schedule import baseline_names
from fimlreport.data.widened import Widened
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.problem import standardise
from fimlreport.engine.small_samples import HANDFUL
from fimlreport.engine.survival import nelson_aalen

HAZARD = "cumulative hazard"


@dataclass(frozen=True)
class ImputationModel:
    """Numeric slots are jointly normal given the features. `chain` describes the equations before and after them."""

    study: Design
    asked: Widened  # its features hold the complete predictors and the `chained` variables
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
    def design(self) -> Widened:
        """The design that was fitted, which has any slopes that the groups were given of their own."""
        return self.asked.with_own_slopes(self.start.groups.slopes)

    @cached_property
    def slot_names(self) -> tuple[str, ...]:
        return (*slot_keys(self.panel), *self.design.added)

    @property
    def given(self) -> tuple[str, ...]:
        """The incomplete predictors that are drawn as normal."""
        return self.design.added[: self.design.given]

    @cached_property
    def response(self) -> Variable | None:
        """The association's response or event, if the association is an equation of the model."""
        return _modelled_response(self.panel)

    @cached_property
    def response_slot(self) -> int | None:
        """The place of `response`, if it is one of the outcomes."""
        keys = slot_keys(self.panel)
        return keys.index(self.response.name) if self.response and self.response.name in keys else None

    @cached_property
    def drawn(self) -> tuple[Variable, ...]:
        """The incomplete variables that the chains draw beside the slots."""
        response, clinical = self.response, self.panel.clinical
        if response is None or clinical is None or clinical.family == "cox" or self.response_slot is not None:
            return self.chained
        return (*self.chained, response) if np.isnan(response.values).any() else self.chained

    @property
    def drawn_baselines(self) -> tuple[str, ...]:
        """The incomplete baselines. Their outcomes' slots hold the later values, and not the changes."""
        names = (*self.given, *(variable.name for variable in self.chained))
        return tuple(name for name in baseline_keys(self.panel).values() if name in names)

    @cached_property
    def not_due(self) -> dict[str, Mask]:
        """For each further column that is from one visit, those (n,) who lack it and were not eligible then."""
        panel, q = self.panel, len(self.panel.slots)
        if panel.eligible is None:
            return {}
        lacking = dict(zip(self.design.added, np.isnan(self.y[:, q:]).T, strict=True))
        lacking |= {variable.name: np.isnan(variable.values[:, 0]) for variable in self.drawn}
        return {
            name: missing & ~eligible
            for name, missing in lacking.items()
            for visit, eligible in zip(panel.visits, panel.eligible.T, strict=True)
            if name == at_visit(without_visit(name), visit)
        }

    @cached_property
    def binary(self) -> Mask:
        """(slots,): those that have logistic equations."""
        return self.design.pad_slots(_logistic_slots(self.panel, bool(self.chained)).astype(float)) > 0

    @property
    def kind(self) -> str:
        return "chained" if self.drawn or self.binary.any() else "normal"

    @property
    def goes_beyond_normal(self) -> bool:
        """Whether it has equations, or random intercepts, beside the joint normal model that the likelihood fits."""
        return _goes_beyond_normal(self.panel, self.chained)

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
        """(slots,): those that are fitted to only a handful of values beyond their coefficients."""
        counts = self.start.used.sum(axis=0)
        return np.asarray((counts > 1) & (counts < self.design.x.shape[1] + HANDFUL))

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
        drawn = [each for each in self.chained if each.name in panel.predictors]
        # The study's own predictors. `_beyond_seen` has dealt with the other features.
        own = tuple(column for column in self.design.columns if {*column.term} <= {*panel.predictors, panel.spec.time})
        design = replace(self.design, columns=own)
        seen = self.start.used & panel.having(each.name for each in drawn)[:, None]
        problem = self.start.solution.problem
        if self.chained or len(own) < len(self.design.columns):
            problem = standardise(np.where(seen, 0.0, np.nan)[None], design.x[None], design.ties)
        if not problem.kept.all():
            ties = (
                np.eye(design.size).reshape(design.x.shape[1], -1, design.size) if design.ties is None else design.ties
            )
            # Someone who lacks a predictor may be at any of its values.
            versions = [(design.x, panel.having(each.name for each in drawn))]
            versions += [
                (design.features({each.name: value}), panel.lacking[each.name])
                for each in drawn
                for value in (each.distinct if is_category(each) else each.distinct[[0, -1]])
            ]
            for slot in np.flatnonzero(~unfounded.all(axis=0)):
                standard = ties[:, slot] @ problem.to_raw[0]
                if not (problem.estimable(standard[None])[0] | ~standard.any(axis=1)).all():
                    for x, who in versions:
                        unfounded[who, slot] |= ~problem.estimable((x[who] @ standard)[None])[0]
        return np.asarray(unfounded & self.missing & ~self.start.used)


def is_category(variable: Variable) -> bool:
    return variable.levels is not None or len(variable.distinct) == 2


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


def _modelled_response(panel: Panel) -> Variable | None:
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
    """(q,): the slots of binary outcomes, unless they are complete and only numbers are drawn given them."""
    binary = np.repeat([scale == "binary" for scale in panel.scales or [""] * len(panel.outcomes)], len(panel.times))
    binary &= panel.seen.any(axis=0) & ~panel.under.any(axis=0)
    return binary if has_chained or not panel.seen[:, binary].all() else np.zeros_like(binary)


def _goes_beyond_normal(panel: Panel, chained: tuple[Variable, ...]) -> bool:
    has_equations = chained or _modelled_response(panel) or _logistic_slots(panel, bool(chained)).any()
    return bool(has_equations) or panel.cluster is not None


def _chained(panel: Panel, columns: list[Variable]) -> tuple[Variable, ...]:
    """Return the incomplete columns that are features, and have equations of their own: categories, then numbers.

    `model: normal` leaves the logistic equations to those which an analysis needs as levels.
    """
    clinical, asked = panel.clinical, panel.spec.imputation and panel.spec.imputation.model
    incomplete = sorted((each for each in columns if np.isnan(each.values).any()), key=lambda each: each.name)
    categories = [each for each in incomplete if is_category(each)]
    if asked == "normal":
        analysed = {*panel.predictors, *(each.name for each in (clinical.variables.values() if clinical else ()))}
        baselines = baseline_keys(panel).values()
        categories = [each for each in categories if (each.levels and each.name in analysed) or each.name in baselines]
    own = {name for name in panel.predictors if panel.variables[name].scope != "visit"}
    crossed = {name for term in panel.terms if len(own.intersection(term)) > 1 for name in term}
    crossed -= {each.name for each in categories}
    return (*categories, *(each for each in incomplete if each.name in crossed))


def _reversed_interactions(panel: Panel, features: dict[str, Variable]) -> tuple[Term, ...]:
    """Return the terms that keep the association's interactions, where its response is one of the `features`.

    If the response's slope on an assay differs by sex, then so does the assay's on the response.
    """
    clinical = panel.clinical
    if clinical is None or _modelled_response(panel) is not None:
        return ()
    names = {typed: baseline_keys(panel).get(each.name, each.name) for typed, each in clinical.variables.items()}
    responses = [names[typed] for typed in clinical.response if names[typed] in features]
    terms = set()
    for term in (term for term in clinical.terms if len(term) > 1):
        for incomplete in (typed for typed in term if np.isnan(clinical.variables[typed].values).any()):
            others = tuple(sorted(names[typed] for typed in term if typed != incomplete))
            if all(name in features for name in others):
                terms |= {(response, *others) for response in responses}
    return tuple(sorted(terms, key=lambda term: (len(term), term)))


def _with_features(design: Design, outside: dict[str, Variable], crossed: tuple[Term, ...]) -> Design:
    """Return a design with free means, widened by the variables `outside` the study's and by the `crossed` terms."""
    panel = replace(design.panel, variables=design.panel.variables | outside)
    margins = dict.fromkeys((name,) for name in (*outside, *(name for term in crossed for name in term)))
    held = {frozenset(column.parts) for column in design.columns}
    columns = [each for each in code_terms(panel, (*margins, *crossed)) if frozenset(each.parts) not in held]
    return Design(panel, (*design.columns, *columns), separate=True)


def _unstructured(design: Design) -> Design:
    """Return the design under the covariance that the chains draw, so that they start from a fit of it."""
    panel = design.panel
    if panel.spec.structures == ("unstructured",):
        return design
    spec = panel.spec.model_copy(update={"covariance": ("unstructured",)})
    return replace(design, panel=replace(panel, dataset=replace(panel.dataset, spec=spec)))


def _outside_features(study: Design, others: dict[str, Variable], chained: tuple[Variable, ...]) -> dict[str, Variable]:
    """Return those of the auxiliaries and the association's columns that are features, and not slots."""
    panel, clinical = study.panel, study.panel.clinical
    incomplete = [panel.variables[name] for name in panel.lacking]
    complete = {name: each for name, each in others.items() if not np.isnan(each.values).any()}
    names = {each.name for each in chained}
    if any(map(is_category, chained)):  # a normal likelihood would overstate what one category says about another
        names |= {name for name, each in complete.items() if is_category(each)}
    # As a feature, a level that some slot lacks loses its coefficient there. As a slot, it would upset every draw.
    seen = np.column_stack([panel.seen, *(~np.isnan(each.values) for each in (*incomplete, *others.values()))])
    own = (name for name in _clinical_columns(panel) if name in complete)
    names |= {name for name in own if beyond_seen(complete[name], seen, study.x.shape[1]).any()}
    if clinical and _modelled_response(panel) is None:
        crossed = {clinical.variables[typed].name for term in clinical.terms if len(term) > 1 for typed in term}
        names |= crossed & set(complete)
    return {name: others[name] for name in sorted(others) if name in names}


def imputation_model(fiml: Fiml) -> ImputationModel:
    """`fiml` is the study's fullest likelihood fit, which serves as the start if it holds the same columns."""
    study, panel = fiml.design, fiml.panel
    if panel.recorded is not None:
        return replace(imputation_model(replace(fiml, design=with_columns_by_visit(study))), by_visit=study)
    auxiliaries = {each.name: each for each in usable_auxiliaries(study)}
    others = auxiliaries | _clinical_columns(panel)
    if panel.clinical and _modelled_response(panel):
        responses = {HAZARD, *(panel.clinical.variables[typed].name for typed in panel.clinical.response)}
        others = {name: each for name, each in others.items() if name not in responses}
    held = {name for column in study.columns for name in column.term}
    incomplete = [panel.variables[name] for name in panel.lacking if name in held]
    chained = _chained(panel, [*incomplete, *others.values()])
    drawn = tuple(each.name for each in chained if each.name in panel.lacking)
    given = tuple(each.name for each in incomplete if each.name not in drawn)
    outside = _outside_features(study, others, chained)
    further = as_numbers(each for name, each in others.items() if name not in outside)
    features = {name: panel.variables[name] for name in panel.predictors if name not in given} | outside
    crossed = _reversed_interactions(panel, features)

    design, beyond_normal = study, _goes_beyond_normal(panel, chained)
    if given or outside or crossed or (beyond_normal and not study.is_free):
        design = _with_features(study.freed(given), outside, crossed)
    design = _unstructured(design) if beyond_normal or outside else design
    wide = Widened.of(design, (*given, *further), len(given))
    y = wide_values(panel, (*drawn, *given), further)
    y = np.delete(y, len(panel.slots) + np.arange(len(drawn)), axis=1)
    same_columns = others.keys() == auxiliaries.keys() and not (chained or outside or crossed or panel.unmodelled)
    same_model = not beyond_normal or (study.is_free and design.panel.spec is panel.spec)
    is_fiml = same_columns and same_model and fiml.modelled == tuple(panel.lacking)
    return ImputationModel(study, wide, y, chained, fiml.joint if is_fiml else fit_widened(wide, y))
