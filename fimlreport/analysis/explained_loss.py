"""Tests of whether who lacks a value goes with columns that the likelihood lacks, or holds in the wrong form."""

import numpy as np
from scipy.special import fdtrc

from fimlreport.data.design import Design
from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.methods.imputation.model import clinical_columns
from fimlreport.models.augmentation import as_numbers
from fimlreport.models.registry import unsupported

BY_CHANCE = 0.01  # the share of studies in which columns seem to explain a loss that they have no part in
ROUNDING = 1e-8  # a sum of squares of indicators that is under this is zero


def association_explains_loss(design: Design) -> bool:
    """Say whether who lacks an assay goes with columns of the association, which imputation holds and FIML does not.

    That is so where all cases are assayed and only some controls. Each incomplete slot's absence has an F test of those
    columns, given the predictors and the complete outcomes. A study that names its covariance has chosen its model.
    """
    panel = design.panel
    outside = as_numbers(each for name, each in clinical_columns(panel).items() if name not in panel.auxiliary)
    if not (outside and panel.spec.groups_may_differ):
        return False
    held = np.column_stack([design.x, panel.y[:, panel.seen.all(axis=0)]])
    tested = np.column_stack([*outside.values()])
    incomplete = np.flatnonzero(panel.unmeasured.any(axis=0))
    for slot in incomplete:
        due = panel.due[:, slot]
        if _f_test(held[due], tested[due], panel.unmeasured[due, slot]) < BY_CHANCE / len(incomplete):
            return True
    return False


def binary_columns_lost_by_numbers(design: Design) -> tuple[str, ...]:
    """Name the two-valued outcomes and predictors whose absence goes with numeric columns of the model.

    The likelihood predicts such a column by a straight line, which is biased where the line must reach from those who
    have it to others. Imputation gives it a logistic curve. Each absence has an F test of the numeric columns, given
    the two-valued ones.
    """
    panel = design.panel
    if not panel.spec.groups_may_differ or unsupported(panel, "patterns"):
        return ()
    absences = [
        (outcome, panel.due[:, slot], panel.unmeasured[:, slot])
        for slot, (outcome, _) in enumerate(panel.slots)
        if panel.scale_of(outcome) == "binary" and panel.unmeasured[:, slot].any()
    ]
    everyone = np.ones(len(panel.y), bool)
    two_valued = (name for name in panel.lacking if len(panel.variables[name].distinct) == 2)
    absences += [(name, everyone, panel.lacking[name]) for name in two_valued]
    if not absences:
        return ()

    measurements = panel.y[:, [panel.scale_of(outcome) != "binary" for outcome, _ in panel.slots]]
    columns = np.column_stack([design.x, measurements, *as_numbers(panel.auxiliary.values()).values()])
    is_number = np.array([len(np.unique(column[~np.isnan(column)])) > 2 for column in columns.T])
    found = (
        name
        for name, due, absent in absences
        if _f_test(columns[due][:, ~is_number], columns[due][:, is_number], absent[due]) < BY_CHANCE / len(absences)
    )
    return tuple(dict.fromkeys(found))


def _f_test(held: Array, tested: Array, absent: Mask) -> float:
    """Return the p-value of the `tested` columns in a linear regression of `absent` (n,) on those and the `held`."""
    x = mean_filled(np.column_stack([held, tested]))
    x = x @ standardiser(x)
    y = absent[:, None].astype(float)
    fits = [LeastSquares(columns) for columns in (x[:, : held.shape[1]], x)]
    without, given = (((y - fit.x @ fit.solve(y)) ** 2).sum() for fit in fits)
    count = fits[1].kept.sum() - fits[0].kept.sum()
    df = len(y) - fits[1].kept.sum()
    if min(count, df) < 1 or without < ROUNDING:
        return 1.0
    return float(fdtrc(count, df, max(without - given, 0) / count / (max(given, ROUNDING) / df)))
