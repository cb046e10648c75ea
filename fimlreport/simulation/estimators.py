"""Each method as a function from simulated studies (B, n, q) to its tests (B, c) of the same rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fimlreport.data.augmented_design import outcome_design
from fimlreport.data.design import Design, visit_design
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.regression.least_squares import Regressions, Regressors
from fimlreport.models.batch import BatchFit
from fimlreport.models.groups import stated_groups
from fimlreport.models.rows import Rows, slot_values
from fimlreport.simulation.population import Limits
from fimlreport.simulation.studies import one_by_one
from fimlreport.spec import Spec

Estimator = Callable[[Array], Tested]


def is_batched(method: str, design: Design, spec: Spec) -> bool:
    """Sandwiches are worked out one fit at a time, and a known covariance changes least squares."""
    if spec.cluster or spec.known_covariance:
        return False
    return spec.standard_errors != "sandwich" if _is_joint(method, design) else method.endswith("_case")


def _is_joint(method: str, design: Design) -> bool:
    return method.startswith("fiml") or (method == "complete_case" and design.ties_visits)


def estimator(method: str, design: Design, rows: Rows, spec: Spec | None = None) -> Estimator:
    """`spec` may differ from the design's own in the likelihood, errors, df and imputations, and in being pooled."""
    spec = spec or design.panel.spec
    if not is_batched(method, design, spec):
        return partial(one_by_one, method, design, rows, spec)
    own = design if method == "fiml_auxiliary" else outcome_design(design)
    groups = None if spec.groups_may_differ and method != "complete_case" else stated_groups(design.panel)
    test = BatchFit(own, rows, spec, groups).test if _is_joint(method, design) else each_slot(own, rows)
    limits = Limits.of(design) if design.panel.censored else None

    def tested(y: Array) -> Tested:
        y = (np.where(limits.under(y), np.nan, y) if limits else y)[..., : len(own.owner)]
        return test(_complete_cases(y) if method == "complete_case" else y)

    return tested


def _complete_cases(y: Array) -> Array:
    missing = np.isnan(y)
    return np.where((missing & ~missing.all(axis=1, keepdims=True)).any(axis=2, keepdims=True), np.nan, y)


def each_slot(design: Design, rows: Rows) -> Estimator:
    """Least squares at each row's slot, among those who have it."""
    own = visit_design(outcome_design(design).with_own_slopes(()))
    values = slot_values(own)
    slots = [design.panel.slots.index(label[:2]) for label in rows.labels]
    regressors = [
        Regressors.of(own.matrix(slot), values[term][[slot]])
        for slot, (_, _, term) in zip(slots, rows.labels, strict=True)
    ]

    def test(y: Array) -> Tested:
        fits = [Regressions(each, y[..., slot]) for each, slot in zip(regressors, slots, strict=True)]
        estimate = np.hstack([each.estimates for each in fits])
        variance = np.hstack([each.unscaled * each.variance[:, None] for each in fits])
        return Tested.where(~np.isnan(estimate), estimate, variance, np.column_stack([each.df for each in fits]))

    return test
