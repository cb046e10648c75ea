"""Methods in the form that analyses many simulated studies of one design at once."""

from collections.abc import Callable

import numpy as np

from fimlreport.data.augmented_design import outcome_design
from fimlreport.data.design import Design, visit_design
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.regression.least_squares import Regressions, Regressors
from fimlreport.models.batch import BatchFit
from fimlreport.models.groups import stated_groups
from fimlreport.models.rows import Rows, slot_values
from fimlreport.spec import Spec

Estimator = Callable[[Array], Tested]  # from studies (B, n, q) to the tests (B, c) of the same c rows in each


def fiml_auxiliary(design: Design, rows: Rows, spec: Spec) -> Estimator:
    """Fit the joint model to all of the design's slots, those of any auxiliaries too."""
    groups = None if spec.groups_may_differ else stated_groups(design.panel)
    fit = BatchFit(design, rows, spec, groups)
    return lambda y: fit.test(y[..., : len(design.owner)])


def fiml(design: Design, rows: Rows, spec: Spec) -> Estimator:
    """Fit the joint model to the outcomes alone."""
    return fiml_auxiliary(outcome_design(design), rows, spec)


def available_case(design: Design, rows: Rows, spec: Spec) -> Estimator:
    """Regress each slot among those who have it."""
    return each_slot(design, rows)


def complete_case(design: Design, rows: Rows, spec: Spec) -> Estimator:
    """Analyse those who lack no outcome that someone else in their study has."""
    own = outcome_design(design)
    test = BatchFit(own, rows, spec, stated_groups(own.panel)).test if own.ties_visits else each_slot(own, rows)

    def test_complete(y: Array) -> Tested:
        y = y[..., : len(own.owner)]
        missing = np.isnan(y)
        incomplete = (missing & ~missing.all(axis=1, keepdims=True)).any(axis=2, keepdims=True)
        return test(np.where(incomplete, np.nan, y))

    return test_complete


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
