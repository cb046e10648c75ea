"""Which methods can keep a participant who lacks a predictor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.roles.auxiliaries import MOST_LEVELS
from fimlreport.data.variables import Variable
from fimlreport.spec import Spec

MOST_COLUMNS = 60  # outcomes and predictors that change, over all visits, up to which imputation draws those predictors


def can_be_imputed(spec: Spec, predictor: Variable) -> bool:
    """Say whether imputation can fill in this predictor, which has one value for each participant."""
    return (
        spec.incomplete_predictors == "model"
        and not (spec.screen or spec.trend)
        and predictor.name not in spec.grouping_columns
        and predictor.scope == "participant"
        and len(predictor.levels or ()) <= MOST_LEVELS
    )


def can_be_imputed_by_visit(panel: Panel, predictor: Variable) -> bool:
    """Say whether imputation can fill in a predictor that changes between visits, with a column for each visit."""
    varying = sum(panel.variables[name].scope == "row" for name in panel.predictors)
    return (
        predictor.scope == "row"
        and can_be_imputed(panel.spec, replace(predictor, scope="participant"))
        and len(panel.slots) + varying * len(panel.visits) <= MOST_COLUMNS
        and not _fixes_itself(predictor)
    )


def _fixes_itself(predictor: Variable) -> bool:
    """Say whether a number at one visit fixes it at another, as age does. A normal model cannot hold both."""
    if predictor.levels is not None or len(predictor.distinct) == 2:
        return False
    correlations = pd.DataFrame(predictor.values).corr(min_periods=5).to_numpy()
    return bool((np.triu(np.abs(correlations), 1) > 1 - 1e-9).any())


def why_not_modelled(panel: Panel, name: str) -> str:
    """Return why the likelihood cannot hold this incomplete predictor, or an empty text if it can.

    The predictor joins the outcomes, and their regression on it is read from the covariance. That is the study's model
    only if its effect is the same for everyone, and every other predictor is the participant's or the visit's.
    """
    spec = panel.spec
    scopes = {other: panel.variables[other].scope for other in panel.predictors}
    own = {other for other, scope in scopes.items() if scope == "participant"}
    for fault, why in (
        (panel.variables[name].levels is not None, "a category cannot join a normal model"),
        (panel.variables[name].curve, "the formula takes it as a curve"),
        (any(len(own.intersection(term)) > 1 for term in panel.terms if name in term), "it is part of an interaction"),
        ("row" in scopes.values(), "another predictor changes between visits"),
        (spec.covariance_by, "the covariance differs by group"),
        (spec.block, "the model has blocks"),
        (spec.cluster, "the standard errors allow for clusters"),
        (panel.eligible is not None, "each visit describes only those eligible at it"),
        (spec.standard_errors != "observed", f"the standard errors are {spec.standard_errors}"),
    ):
        if fault:
            return why
    return ""
