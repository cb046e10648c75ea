"""One row for each feature: how its joint model went, and its test of `focus` across its layers and visits."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtr

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.features.moderation import benjamini_hochberg, simes
from fimlreport.engine.inference import f_tests
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.models.batch import Arrays
from fimlreport.results.estimates import Label
from fimlreport.screening.chunk_settings import JointSettings
from fimlreport.screening.fits import ScreenFits
from fimlreport.screening.hits import families
from fimlreport.screening.keys import CENSORED
from fimlreport.screening.tables import EstimateGrid, row_layers

OK = "ok"
PARTLY = "partly estimable"
NOTHING = "not estimable"
FAILED = "not converged"
RIDGED = "ridge prior"
SIMPLER = "simpler covariance"
LOW_COUNTS = "low counts"
FEWEST_DF = 20  # beyond its slots, that a feature needs for an F test across them


def feature_statuses(fits: ScreenFits) -> pd.DataFrame:
    """Return the rows of features.csv: each feature's layers and, with FIML, its status and joint test."""
    features = fits.features
    kinds, kind = np.unique(features.present, axis=0, return_inverse=True)
    listing = np.array([", ".join(compress(features.layers, each)) for each in kinds], object)[kind.ravel()]
    table = pd.DataFrame({"feature": features.columns.index, "label": features.labels.to_numpy(), "layers": listing})
    if "fiml" not in fits.methods:
        return table
    if fits.panel.series:
        return table.assign(**_mixed_statuses(fits))
    settings = fits.settings.joint
    arrays = fits.arrays["fiml"]
    grid = fits.grids["fiml"]
    planned = features.present[:, row_layers(features, fits.joint_labels)[settings.tested]].sum(axis=1)
    has_variance = fits.arrays["available_case"]["scaled"].any(axis=1)
    attempt = np.nan_to_num(arrays["attempt"], nan=-1).astype(np.intp)
    estimable = np.count_nonzero(~np.isnan(grid.tested.estimate[:, settings.tested]), axis=1)
    ridged = np.array([*(each.ridge > 0 for each in settings.attempts), False])[attempt]
    status = np.select(
        [
            ~features.present.any(axis=1),
            (attempt < 0) & has_variance,
            estimable == 0,
            ridged,
            attempt > 0,
            estimable < planned,
        ],
        [LOW_COUNTS, FAILED, NOTHING, RIDGED, SIMPLER, PARTLY],
        OK,
    )
    covariance = np.array([*(each.name for each in settings.attempts), ""], object)[attempt]
    if fits.settings.blocked:
        covariance[attempt == 0] = "random intercept"
    with np.errstate(all="ignore"):
        if fits.settings.blocked or CENSORED in fits.methods or fits.kernels:
            test = _simes_of_leads(fits, [fits.joint_labels[row] for row in settings.tested])
        else:
            test = _joint_test(settings, arrays, grid, covariance == "unstructured")
    return table.assign(status=status.astype(object), covariance=covariance, n=arrays["n"].astype(int), **test)


def _mixed_statuses(fits: ScreenFits) -> dict[str, Any]:
    """Return the columns on each feature's mixed model, in a screen with `trend`."""
    arrays = fits.arrays["fiml"]
    labels = families(fits)
    planned = fits.features.present[:, row_layers(fits.features, labels)].sum(axis=1)
    estimates = fits.grids["fiml"].tested.estimate[:, [fits.joint_labels.index(label) for label in labels]]
    estimable = np.count_nonzero(~np.isnan(estimates), axis=1)
    status = np.select(
        [np.isnan(arrays["attempt"]), estimable == 0, estimable < planned], [FAILED, NOTHING, PARTLY], OK
    )
    return {
        "status": status.astype(object),
        "covariance": fits.spec.structures[0],
        "boundary": arrays["boundary"] > 0,
        "n": arrays["n"].astype(int),
        **_simes_of_leads(fits, labels),
    }


def _simes_of_leads(fits: ScreenFits, labels: list[Label]) -> dict[str, Any]:
    """Return Simes's test of the lead methods' rows, for the models that have no joint test of their own."""
    by_row = []
    for label in labels:
        grid = fits.grids[fits.lead(label)]
        by_row.append(_p_values(grid.tested, grid.labels.index(label)))
    p = simes(np.column_stack(by_row))
    by_f = dict.fromkeys(("statistic", "numerator_df", "denominator_df"), np.full(len(p), np.nan))
    return {"joint_test": np.where(np.isnan(p), "", "Simes"), **by_f, "p_value": p, "q_value": benjamini_hochberg(p)}


def _p_values(tested: Tested, rows: int | Index) -> Array:
    """Return every feature's p-values in these rows of its grid."""
    t = tested.estimate[:, rows] / np.sqrt(tested.variance[:, rows])
    return np.asarray(2 * stdtr(tested.df[:, rows], -np.abs(t)))


def _joint_test(settings: JointSettings, arrays: Arrays, grid: EstimateGrid, free: Mask) -> dict[str, Any]:
    """Return Wald's F, with Hotelling's correction where slots covary freely; it is exact with nothing missing.

    Only a feature with one slot has a moderated F, since the prior says nothing of correlations. Where a few values
    must show the correlations, F is both weak and too often tiny, so Simes's test of the rows' own p-values stands in.
    """
    rows = settings.tested
    tested = grid.tested
    known = ~np.isnan(tested.estimate[:, rows])
    count = np.where(known.any(axis=1), arrays["tested"], np.nan)
    slots = (known @ settings.concerns[rows]).sum(axis=1)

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
    if scarce.any():
        p[scarce] = simes(_p_values(tested, rows)[scarce])
    by_f = {"statistic": statistic, "numerator_df": count, "denominator_df": df}
    return {
        "joint_test": np.select([np.isnan(p), scarce], ["", "Simes"], "F").astype(object),
        **{name: np.where(np.isnan(p) | scarce, np.nan, values) for name, values in by_f.items()},
        "p_value": p,
        "q_value": benjamini_hochberg(p),
    }
