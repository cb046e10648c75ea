"""Build the imputation model: decide which columns are features, which are slots, and which have equations."""

from dataclasses import replace

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design, code_terms
from fimlreport.data.panel import Panel
from fimlreport.data.time_varying import with_columns_by_visit
from fimlreport.data.variables import Variable
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.methods.imputation.model import (
    HAZARD,
    ImputationModel,
    baseline_keys,
    clinical_columns,
    is_category,
    modelled_response,
    needs_more_than_normal,
)
from fimlreport.models.augmentation import as_numbers, augmented_values, fit_augmented, usable_auxiliaries
from fimlreport.models.fiml import Fiml
from fimlreport.models.overlap import beyond_seen
from fimlreport.spec.formula import Term


def imputation_model(fiml: Fiml) -> ImputationModel:
    """Build the imputation model. The study's fullest fit, `fiml`, is its start if it has the same columns."""
    study = fiml.design
    panel = fiml.panel
    if panel.recorded is not None:
        return replace(imputation_model(replace(fiml, design=with_columns_by_visit(study))), by_visit=study)

    # The auxiliaries and the association's columns join the study's own.
    auxiliaries = {each.name: each for each in usable_auxiliaries(study)}
    others = auxiliaries | clinical_columns(panel)
    if panel.clinical and modelled_response(panel):
        responses = {HAZARD, *(panel.clinical.variables[typed].name for typed in panel.clinical.response)}
        others = {name: each for name, each in others.items() if name not in responses}

    # Each column is a feature with an equation, a feature that is complete, or a normal slot.
    held = {name for column in study.columns for name in column.term}
    incomplete = [panel.variables[name] for name in panel.lacking if name in held]
    chained = _chained(panel, [*incomplete, *others.values()])
    drawn = tuple(each.name for each in chained if each.name in panel.lacking)
    normal = tuple(each.name for each in incomplete if each.name not in drawn)
    outside = _outside_features(study, others, chained)
    further = as_numbers(each for name, each in others.items() if name not in outside)
    features = {name: panel.variables[name] for name in panel.predictors if name not in normal} | outside
    crossed = _reversed_interactions(panel, features)

    # The likelihood of those features and slots gives the start.
    beyond_normal = needs_more_than_normal(panel, chained)
    frees_means = not study.is_free and (beyond_normal or _can_free_means(study))
    design = study
    if normal or outside or crossed or frees_means:
        design = _with_features(study.freed(normal), outside, crossed)
    design = _unstructured(design) if beyond_normal or outside else design
    augmented = AugmentedDesign.of(design, (*normal, *further), len(normal))
    y = augmented_values(panel, (*drawn, *normal), further)
    y = np.delete(y, len(panel.slots) + np.arange(len(drawn)), axis=1)
    same_columns = others.keys() == auxiliaries.keys() and not (chained or outside or crossed or panel.unmodelled)
    same_model = not frees_means and design.panel.spec is panel.spec
    is_fiml = same_columns and same_model and fiml.modelled == tuple(panel.lacking)
    return ImputationModel(study, augmented, y, chained, fiml.joint if is_fiml else fit_augmented(augmented, y))


def _chained(panel: Panel, columns: list[Variable]) -> tuple[Variable, ...]:
    """Return the incomplete columns that are features, and have equations of their own: categories, then numbers.

    `model: normal` leaves the logistic equations to those which an analysis needs as levels.
    """
    clinical = panel.clinical
    asked = panel.spec.imputation and panel.spec.imputation.model
    incomplete = sorted((each for each in columns if np.isnan(each.values).any()), key=lambda each: each.name)
    categories = [each for each in incomplete if is_category(each)]
    if asked == "normal":
        analysed = {*panel.predictors, *(each.name for each in (clinical.variables.values() if clinical else ()))}
        baselines = baseline_keys(panel).values()
        categories = [each for each in categories if (each.levels and each.name in analysed) or each.name in baselines]
    own = {name for name in panel.predictors if panel.variables[name].scope != "visit"}
    crossed = {name for term in panel.terms if len(own.intersection(term)) > 1 for name in term}
    crossed |= {name for name in own if panel.variables[name].curve}
    crossed -= {each.name for each in categories}
    return (*categories, *(each for each in incomplete if each.name in crossed))


def _reversed_interactions(panel: Panel, features: dict[str, Variable]) -> tuple[Term, ...]:
    """Return the terms that keep the association's interactions, where its response is one of the `features`.

    If the response's slope on an assay differs by sex, then so does the assay's on the response.
    """
    clinical = panel.clinical
    if clinical is None or modelled_response(panel) is not None:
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
    """Return a design with free means, augmented by the variables `outside` the study's and by the `crossed` terms."""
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
    panel = study.panel
    clinical = panel.clinical
    incomplete = [panel.variables[name] for name in panel.lacking]
    complete = {name: each for name, each in others.items() if not np.isnan(each.values).any()}
    names = {each.name for each in chained}
    if any(map(is_category, chained)):  # a normal likelihood would overstate what one category says about another
        names |= {name for name, each in complete.items() if is_category(each)}
    # As a feature, a level that some slot lacks loses its coefficient there. As a slot, it would upset every draw.
    seen = np.column_stack([panel.seen, *(~np.isnan(each.values) for each in (*incomplete, *others.values()))])
    own = (name for name in clinical_columns(panel) if name in complete)
    names |= {name for name in own if beyond_seen(complete[name], seen, study.x.shape[1]).any()}
    if clinical and modelled_response(panel) is None:
        crossed = {clinical.variables[typed].name for term in clinical.terms if len(term) > 1 for typed in term}
        names |= crossed & set(complete)
    return {name: others[name] for name in sorted(others) if name in names}


def _can_free_means(study: Design) -> bool:
    """Say whether a formula that ties visits gives way to free means, which suit the analysis at each visit.

    It stands where the study names its covariance, or where a slot has too few values for means of its own.
    """
    panel = study.panel
    counts = panel.seen.sum(axis=0)
    varies = any(panel.variables[name].scope == "row" for name in panel.predictors)
    enough = counts[counts > 0].min() >= study.x.shape[1] + len(panel.slots) + HANDFUL
    return bool(panel.spec.groups_may_differ and enough and not varies)
