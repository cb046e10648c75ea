"""One row for each feature: how its joint model went, and its test of `focus` across its layers and visits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtr

from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.features.moderation import benjamini_hochberg, simes
from fimlreport.engine.inference import f_tests
from fimlreport.models.batch import Arrays
from fimlreport.screening.chunk_settings import JointPlan
from fimlreport.screening.tables import Grid

OK = "ok"
PARTLY = "partly estimable"
NOTHING = "not estimable"
FAILED = "not converged"
RIDGED = "ridge prior"
SIMPLER = "simpler covariance"
FEWEST_DF = 20  # beyond its slots, that a feature needs for an F test across them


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
        test = _joint_test(plan, arrays, grid, covariance == "unstructured")
    return pd.DataFrame(
        {"status": status.astype(object), "covariance": covariance, "n": arrays["n"].astype(int)} | test
    )


def _joint_test(plan: JointPlan, arrays: Arrays, grid: Grid, free: Mask) -> dict[str, Any]:
    """Wald's F, with Hotelling's correction where several slots covary freely; it is exact with nothing missing.

    Only a feature with one slot has a moderated F, since the prior says nothing of correlations. Where a few values
    must show the correlations, F is both weak and too often tiny, so Simes's test of the rows' own p-values stands in.
    """
    rows = plan.tested
    tested = grid.tested
    known = ~np.isnan(tested.estimate[:, rows])
    count = np.where(known.any(axis=1), arrays["tested"], np.nan)
    slots = (known @ plan.concerns[rows]).sum(axis=1)

    def least(values: Array) -> Array:
        return np.asarray(np.where(known, values[:, rows], np.inf).min(axis=1, initial=np.inf))

    own_df = least(np.minimum(arrays["df"], arrays.get("cap", np.inf)))
    scarce = (slots > 1) & (own_df - slots < FEWEST_DF)
    normal = np.isinf(least(tested.df))
    shrinkage = least(arrays["scaled"] * arrays["unscaled"] / tested.variance)
    statistic = arrays["wald"] / count * np.where(slots == 1, shrinkage, 1)
    df = np.where((slots == 1) | normal, least(tested.df), own_df)
    for place in np.flatnonzero(free & ~normal & ~scarce & (np.minimum(slots, count) > 1)):
        responses = int(min(slots[place], count[place]))
        factor, df[place] = f_tests.across_responses(int(count[place]), responses, df[place])
        statistic[place] *= factor
    p = np.where(normal, chdtrc(count, statistic * count), fdtrc(count, df, statistic))
    t = (tested.estimate / np.sqrt(tested.variance))[scarce][:, rows]
    p[scarce] = simes(2 * stdtr(tested.df[scarce][:, rows], -np.abs(t)))
    by_f = {"statistic": statistic, "numerator_df": count, "denominator_df": df}
    return {
        "joint_test": np.select([np.isnan(p), scarce], ["", "Simes"], "F").astype(object),
        **{name: np.where(np.isnan(p) | scarce, np.nan, values) for name, values in by_f.items()},
        "p_value": p,
        "q_value": benjamini_hochberg(p),
    }
