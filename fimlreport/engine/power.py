"""The power of a two-arm comparison of the last of q values, where whoever has one value has all the earlier ones."""

import numpy as np
from scipy.special import bdtrik, nctdtr, stdtrit

from fimlreport.engine.arrays import Array
from fimlreport.engine.small_samples import HANDFUL, widened_df

QUANTILES = (np.arange(60) + 0.5) / 60  # of the number who stay, over which power is averaged


def planned_power(effect: float, covariance: Array, having: Array, enrolled: int | None, alpha: float) -> float:
    """Of the default test, for equal arms in which `having` (q,) people have each value.

    If they are what chance leaves of those `enrolled`, `having` is what is expected, and power is averaged over the
    number who stay. It falls steeply where that leaves few df.
    """
    if enrolled is None or having[-1] >= enrolled:
        return _power(effect, covariance, having, 4 / having, (having > having[-1]).sum(), alpha)
    reaching = (having - having[-1]) / (enrolled - having[-1])  # of those who leave, the share with each value
    stays, counts = np.unique(np.ceil(bdtrik(QUANTILES, enrolled, having[-1] / enrolled)), return_counts=True)
    powers = []
    for staying in stays.clip(1):
        own = staying + (enrolled - staying) * reaching
        weights = 4 / own * (1 + (enrolled - own) / ((enrolled - 1) * own))  # chance also unbalances the arms
        lenders = (1 - (1 - reaching) ** (enrolled - staying)).sum()
        powers.append(_power(effect, covariance, own, weights, lenders, alpha))
    return float(np.average(powers, weights=counts))


def _power(effect: float, covariance: Array, having: Array, weights: Array, lenders: float, alpha: float) -> float:
    """The two-sided t test, whose df are capped as a fit's are where the `lenders` leave only a handful."""
    spare = having[-1] - 2 - lenders
    if spare <= 0:
        return 0.0
    variance, df = _variance(covariance, having, weights)
    # The fit reports too small a variance by this share (`small_samples.overfit`), and its df allow for that.
    shortfall = lenders / spare * (1 - covariance[-1, -1] * weights[0] / variance)
    tested_df = min(widened_df(np.array([df]), np.array([shortfall]))[0], spare if lenders and spare < HANDFUL else df)
    critical, shift = stdtrit(tested_df, 1 - alpha / 2) / np.sqrt(1 + shortfall), abs(effect) / np.sqrt(variance)
    # SciPy gives NaN for a tail that is too small to work out.
    return float(1 - np.nan_to_num(nctdtr(df, shift, critical)) + np.nan_to_num(nctdtr(df, shift, -critical)))


def _variance(covariance: Array, having: Array, weights: Array) -> tuple[float, float]:
    """The effect's variance and Satterthwaite's df.

    With L the covariance's Cholesky factor, the last value is a sum of independent parts of variance v_j = L_qj^2, and
    part j is seen in m_j people, so the large-sample variance is sum_j v_j w_j, with `weights` w_j near 4 / m_j.
    Estimating part j's j slopes adds v_j sum_{t<j} (w_j - w_t) / (m_j - 3 - j).
    """
    parts, place = np.linalg.cholesky(covariance)[-1] ** 2, np.arange(len(having))
    slopes = (place * weights - (np.cumsum(weights) - weights)) / np.maximum(having - 3 - place, 1)
    shares = parts / (having - 2)
    later = shares[::-1].cumsum()[::-1] - shares
    df = (parts @ weights) ** 2 / (weights**2 * parts * (shares + 2 * later)).sum()
    return float(parts @ (weights + slopes)), float(df)
