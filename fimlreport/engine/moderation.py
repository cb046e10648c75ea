"""Empirical Bayes moderation of variances across features (Smyth 2004), and the false discovery rate."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, zeta

from fimlreport.engine.arrays import Array

FEWEST = 10  # variances; fewer say too little about their own spread
MOST_DF = 1e6


@dataclass(frozen=True)
class Prior:
    """Each variance is `variance` times df / chi-square(df). With zero df the prior says nothing."""

    df: float
    variance: Array  # (F,)

    def posterior(self, variance: Array, df: Array) -> Array:
        """(d0 s0^2 + d s^2) / (d0 + d); NaN where both df are zero."""
        total = self.df + df
        return np.asarray((self.df * self.variance + df * variance) / np.where(total > 0, total, np.nan))


def fit_prior(variance: Array, df: Array, trend: Array | None = None) -> Prior:
    """Match the mean and variance of log s^2, for variances (F,) on `df`. Those that are zero or NaN are passed over.

    The prior's variance may follow the columns of `trend` (F, k), which span a constant.
    """
    x = np.ones((len(variance), 1)) if trend is None else trend
    usable = (variance > 0) & (df > 0)
    if usable.sum() < FEWEST * x.shape[1]:
        return Prior(0, np.zeros(len(variance))) if trend is None else fit_prior(variance, df)
    half = df[usable] / 2
    logs = np.log(variance[usable]) - digamma(half) + np.log(half)
    centre = x @ np.linalg.lstsq(x[usable], logs)[0]
    excess = ((logs - centre[usable]) ** 2).sum() / (len(logs) - x.shape[1]) - zeta(2, half).mean()
    prior_half = _inverse_trigamma(max(excess, 2 / MOST_DF))
    # A prior is worth no more than all the features together.
    return Prior(min(2 * prior_half, 2 * half.sum()), np.exp(centre + digamma(prior_half) - np.log(prior_half)))


def _inverse_trigamma(value: float) -> float:
    """By Newton's method on 1 / trigamma, which is nearly straight. Trigamma is Hurwitz's zeta(2, .)."""
    root = 0.5 + 1 / value
    for _ in range(50):
        trigamma = zeta(2, root)
        root -= trigamma * (1 - trigamma / value) / (2 * zeta(3, root))
    return float(root)


def benjamini_hochberg(p: Array) -> Array:
    """The q-values of p (F,), over those that are not NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate((p[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q
