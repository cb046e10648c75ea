"""The power of a two-arm comparison of the last of q values, where whoever has one value has all the earlier ones."""

import numpy as np
from scipy.special import nctdtr, stdtrit

from fimlreport.engine.arrays import Array


def planned_variance(covariance: Array, having: Array, enrolled: int | None) -> tuple[float, float]:
    """The effect's variance and Satterthwaite's df, for equal arms in which `having` (q,) people have each value.

    With L the covariance's Cholesky factor, the last value is a sum of independent parts of variance v_j = L_qj^2, and
    part j is seen in m_j people, so the large-sample variance is sum_j v_j w_j with w_j = 4 / m_j. Estimating part j's
    j slopes adds v_j sum_{t<j} (w_j - w_t) / (m_j - 3 - j). Where m_j is a random share of those `enrolled`,
    w_j is the ratio's expected value.
    """
    parts, place = np.linalg.cholesky(covariance)[-1] ** 2, np.arange(len(having))
    weights = 4 / having * (1 + 2 * (1 - having / enrolled) / having if enrolled else 1)
    if (having - 3 - place).min() <= 0:
        return np.inf, 1.0
    slopes = (place * weights - (np.cumsum(weights) - weights)) / (having - 3 - place)
    shares = parts / (having - 2)
    later = shares[::-1].cumsum()[::-1] - shares
    df = (parts @ weights) ** 2 / (weights**2 * parts * (shares + 2 * later)).sum()
    return float(parts @ (weights + slopes)), float(df)


def t_power(effect: float, variance: float, df: float, alpha: float) -> float:
    """Of the two-sided t test."""
    critical, shift = stdtrit(df, 1 - alpha / 2), abs(effect) / np.sqrt(variance)
    # SciPy gives NaN for a tail that is too small to work out.
    return float(1 - np.nan_to_num(nctdtr(df, shift, critical)) + np.nan_to_num(nctdtr(df, shift, -critical)))
