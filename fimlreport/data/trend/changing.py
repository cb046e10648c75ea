"""Predictors that change between a participant's rows. Under `trend` each shifts the value of its own row."""

import numpy as np

from fimlreport.data.series import Series
from fimlreport.engine.arrays import Array, sums_by
from fimlreport.engine.linalg.collinearity import COLLINEAR
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.spec import Spec
from fimlreport.spec.formula import model_terms, predictor_names, split_curves

MOST_EXPLAINED = 0.9  # of the variance of time within participants; with more, a predictor is a clock


def why_constant(spec: Spec, name: str) -> str:
    """Return the reason why a column must not change within a participant, or nothing if it may."""
    roles = {spec.block, spec.covariance_by, spec.eligible_until, *spec.explain_by}
    roles |= {*(spec.sensitivity.columns if spec.sensitivity else ())}
    predictors = predictor_names(spec)
    if name in roles or name not in predictors:
        return "its role in the study takes one value for each participant"
    if name == (spec.focus or (None if spec.formula else predictors[0])):
        return "under 'trend' the 'focus' is a property of the participant"
    is_crossed = any(name in term and len(term) > 1 for term in model_terms(spec))
    if is_crossed or name in split_curves(spec.formula or "")[1]:
        return "under 'trend' such a predictor can only be a plain term of the 'formula'"
    return ""


def tells_time(series: Series, columns: Array) -> bool:
    """Say whether these columns (rows, k) all but fix each row's time, given its participant."""
    both = np.column_stack([series.time, columns])
    means = sums_by(series.participant, both.T).T[series.participant] / series.visits[series.participant, None]
    within = both - means
    within /= np.maximum(np.linalg.norm(both - both.mean(axis=0), axis=0), 1e-300)
    time, x = np.split(within, [1], axis=1)
    residuals = time - x @ LeastSquares(x, floor=COLLINEAR).solve(time)
    return bool((residuals**2).sum() < (1 - MOST_EXPLAINED) * (time**2).sum())
