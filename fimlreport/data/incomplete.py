"""Which methods can keep a participant who lacks a predictor."""

from fimlreport.data.auxiliaries import MOST_LEVELS
from fimlreport.data.panel import Panel
from fimlreport.data.spec import Spec
from fimlreport.data.variables import Variable


def can_be_imputed(spec: Spec, predictor: Variable) -> bool:
    return (
        spec.incomplete_predictors == "model"
        and not (spec.screen or spec.cluster or predictor.name == spec.covariance_by)
        and predictor.scope == "participant"
        and len(predictor.levels or ()) <= MOST_LEVELS
    )


def why_not_modelled(panel: Panel, name: str) -> str:
    """Why the likelihood cannot hold this incomplete predictor; nothing if it can.

    The predictor joins the outcomes, and their regression on it is read from the covariance. That is the study's
    model only if every effect is free at every slot and the predictor's is the same for everyone.
    """
    spec, terms = panel.spec, {frozenset(term) for term in panel.terms}
    tied = bool(spec.formula and spec.time) and any(term | {spec.time} not in terms for term in (*terms, frozenset()))
    for fault, why in (
        (panel.variables[name].levels is not None, "a category cannot join a normal model"),
        (any(term - {name, spec.time} for term in terms if name in term), "it is part of an interaction"),
        (tied, "the formula shares effects between visits"),
        (
            any(panel.variables[other].scope != "participant" for other in panel.predictors),
            "another predictor changes between visits",
        ),
        (spec.covariance_by, "the covariance differs by group"),
        (spec.eligible_until, "each visit describes only those eligible at it"),
        (spec.standard_errors != "observed", f"the standard errors are {spec.standard_errors}"),
    ):
        if fault:
            return why
    return ""
