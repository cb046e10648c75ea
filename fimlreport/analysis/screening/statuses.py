"""One row for each feature: how its joint model went, and its test of `focus` across its layers and visits."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from fimlreport.analysis.screening.plan import Arrays, JointPlan
from fimlreport.analysis.screening.tables import Grid
from fimlreport.engine import f_tests
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.moderation import benjamini_hochberg

OK, PARTLY, NOTHING, FAILED = "ok", "partly estimable", "not estimable", "not converged"
RIDGED, SIMPLER = "ridge prior", "simpler covariance"


def statuses(plan: JointPlan, arrays: Arrays, grid: Grid, planned: Array, spare: Array) -> pd.DataFrame:
    """`planned` (F,) counts the `focus` effects in each feature's layers, and `spare` its least-squares variances."""
    attempt = np.nan_to_num(arrays["attempt"], nan=-1).astype(np.intp)
    estimable = np.count_nonzero(~np.isnan(grid.tested.estimate[:, plan.tested]), axis=1)
    ridged = np.array([*(each.ridge > 0 for each in plan.attempts), False])[attempt]
    status = np.select(
        [(attempt < 0) & (spare > 0), estimable == 0, ridged, attempt > 0, estimable < planned],
        [FAILED, NOTHING, RIDGED, SIMPLER, PARTLY],
        OK,
    )
    covariance = np.array([*(each.name for each in plan.attempts), ""], object)[attempt]
    with np.errstate(all="ignore"):
        test = _joint_test(plan, arrays, grid, estimable, covariance == "unstructured")
    return pd.DataFrame(
        {"status": status.astype(object), "covariance": covariance, "n": arrays["n"].astype(int)} | test
    )


def _joint_test(plan: JointPlan, arrays: Arrays, grid: Grid, estimable: Array, free: Mask) -> Arrays:
    """Wald's F, with Hotelling's correction where several slots covary freely; it is exact with nothing missing.

    Only a feature with one slot has a moderated test, since the prior says nothing of correlations.
    """
    rows = plan.tested
    known, count = ~np.isnan(grid.tested.estimate[:, rows]), np.where(estimable > 0, arrays["tested"], np.nan)
    slots = (known @ plan.concerns[rows]).sum(axis=1)
    normal = np.isinf(grid.tested.df[:, rows]).any(axis=1)

    def least(values: Array) -> Array:
        return np.asarray(np.where(known, values[:, rows], np.inf).min(axis=1, initial=np.inf))

    shrinkage = least(arrays["scaled"] * arrays["unscaled"] / grid.tested.variance)
    statistic = arrays["wald"] / count * np.where(slots == 1, shrinkage, 1)
    df = np.where(slots == 1, least(grid.tested.df), least(np.minimum(arrays["df"], arrays.get("cap", np.inf))))
    for place in np.flatnonzero(free & ~normal & (np.minimum(slots, count) > 1)):
        responses = int(min(slots[place], count[place]))
        factor, df[place] = f_tests.hotelling(responses, max(round(count[place] / responses), 1), df[place])
        statistic[place] *= factor
    df = np.where(normal, np.inf, df)
    statistic = np.where(df > 0, statistic, np.nan)
    p = np.where(normal, chdtrc(count, statistic * count), fdtrc(count, df, statistic))
    test = {"statistic": statistic, "numerator_df": count, "denominator_df": df, "p_value": p}
    return {name: np.where(np.isnan(p), np.nan, values) for name, values in test.items()} | {
        "q_value": benjamini_hochberg(p)
    }
