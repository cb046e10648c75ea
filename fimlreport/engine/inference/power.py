"""The power of a two-arm comparison of the last of q values, where whoever has one value has all the earlier ones."""

import numpy as np
from scipy.special import bdtrik, nctdtr, stdtrit

from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.small_samples import df_cap, supports_own_covariance, variance_factor

QUANTILES = (np.arange(60) + 0.5) / 60  # of the number who stay, over which power is averaged


def planned_power(effect: float, covariances: Array, having: Array, enrolled: int | None, alpha: float) -> float:
    """Return the default test's power, for equal arms with `covariances` (1 or 2, q, q).

    `having` (q,) counts those who have each value. If they are what chance leaves of those `enrolled`, it is what is
    expected, and power is averaged over the number who stay. It falls steeply where that leaves few df.

    If they are what chance leaves of those `enrolled`, `having` is what is expected, and power is averaged over the
    number who stay. It falls steeply where that leaves few df.
    """
    if enrolled is None or having[-1] >= enrolled:
        return _power(effect, covariances, having, 4 / having, (having > having[-1]).sum(), alpha)
    reaching = (having - having[-1]) / (enrolled - having[-1])  # of those who leave, the share with each value
    stays, counts = np.unique(np.ceil(bdtrik(QUANTILES, enrolled, having[-1] / enrolled)), return_counts=True)
    powers = []
    for staying in stays.clip(1):
        own = staying + (enrolled - staying) * reaching
        weights = 4 / own * (1 + (enrolled - own) / ((enrolled - 1) * own))  # chance also unbalances the arms
        predicting = (1 - (1 - reaching) ** (enrolled - staying)).sum()
        powers.append(_power(effect, covariances, own, weights, predicting, alpha))
    return float(np.average(powers, weights=counts))


def _power(effect: float, covariances: Array, having: Array, weights: Array, predicting: float, alpha: float) -> float:
    """Return the two-sided t test's power, with the groups and the small-sample corrections of the fit."""
    in_arm = np.array(having[-1] / 2 - 1)
    groups = 2 if supports_own_covariance(in_arm, np.array(len(having) - 1), np.array(predicting)) else 1
    spare = (having[-1] - 2) / groups - predicting  # in each group
    if spare <= 0:
        return 0.0
    variances, dfs = np.array([_variance(each, having, weights, groups) for each in covariances]).T
    variance = variances.mean()
    df = variance**2 / (variances**2 / dfs).mean()
    tested_df = min(df, groups * float(df_cap(spare))) if predicting else df
    # The likelihood's variance is too small by this share, and the fit makes up for all but a little of that.
    shortfall = predicting / spare * (1 - covariances[:, -1, -1].mean() * weights[0] / variance)
    critical = stdtrit(tested_df, 1 - alpha / 2) * np.sqrt(variance_factor(shortfall) / (1 + shortfall))
    return _beyond(abs(effect) / np.sqrt(variance), df, critical)


def t_test_power(shift: float, df: float, alpha: float) -> float:
    """Return a two-sided t test's power, for an effect of `shift` standard errors."""
    return _beyond(shift, df, float(stdtrit(df, 1 - alpha / 2)))


def _beyond(shift: float, df: float, critical: float) -> float:
    """Return the chance that a noncentral t is further from zero than `critical`."""
    # SciPy gives NaN for a tail that is too small to work out.
    return float(1 - np.nan_to_num(nctdtr(df, shift, critical)) + np.nan_to_num(nctdtr(df, shift, -critical)))


def _variance(covariance: Array, having: Array, weights: Array, groups: int) -> tuple[float, float]:
    """Return the effect's variance and Satterthwaite's df, if both arms had this covariance and `groups` were fit.

    With L the covariance's Cholesky factor, the last value is a sum of independent parts of variance v_j = L_qj^2, and
    part j is seen in m_j people, so the large-sample variance is sum_j v_j w_j, with `weights` w_j near 4 / m_j.
    Estimating part j's j slopes in each group adds v_j sum_{t<j} (w_j - w_t) / ((m_j - 2) / groups - 1 - j).
    """
    parts = np.linalg.cholesky(covariance)[-1] ** 2
    place = np.arange(len(having))
    slopes = (place * weights - (np.cumsum(weights) - weights)) / np.maximum((having - 2) / groups - 1 - place, 1)
    shares = parts / (having - 2)
    later = shares[::-1].cumsum()[::-1] - shares
    df = (parts @ weights) ** 2 / (weights**2 * parts * (shares + 2 * later)).sum()
    return float(parts @ (weights + slopes)), float(df)
