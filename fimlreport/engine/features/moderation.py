"""Empirical Bayes moderation of variances across features (Smyth 2004), and the false discovery rate."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, zeta

from fimlreport.engine.arrays import Array

FEWEST = 10  # variances; fewer say too little about their own spread
MOST_DF = 1e6


@dataclass(frozen=True)
class VariancePrior:
    """Each variance is `variance` times df / chi-square(df). With zero df the prior says nothing."""

    df: float = 0
    variance: float | Array = 0  # one for all, or (B,)

    def scaled(self, factor: Array | float) -> "VariancePrior":
        return VariancePrior(self.df, self.variance * factor)

    def posterior(self, variance: Array, df: Array) -> Array:
        """Return (d0 s0^2 + d s^2) / (d0 + d); NaN where both df are zero."""
        total = self.df + df
        return np.asarray((self.df * self.variance + df * variance) / np.where(total > 0, total, np.nan))


def fit_prior(variance: Array, df: Array) -> VariancePrior:
    """Match the mean and variance of log s^2, for variances (F,) on `df`.

    Those that are zero or NaN are left out. So are those on under one df, whose logs are so wild that one would decide.
    """
    usable = (variance > 0) & np.isfinite(variance) & (df > 0.999)
    if usable.sum() < FEWEST:
        return VariancePrior()
    half = df[usable] / 2
    logs = np.log(variance[usable]) - digamma(half) + np.log(half)
    prior_half = float(inverse_trigamma(np.maximum(logs.var(ddof=1) - zeta(2, half).mean(), 2 / MOST_DF)))
    centre = np.exp(logs.mean() + digamma(prior_half) - np.log(prior_half))
    prior_df = min(2 * prior_half, 2 * float(half.sum()))  # the prior is worth no more than all the features
    return VariancePrior(prior_df, float(centre))


@dataclass(frozen=True)
class VarianceTrend:
    """A prior whose variance is higher for features that are scarcer, or lower, than the average one.

    It is not lowered for the others. Their replicates agree so well that small biases between runs, which no replicate
    shows, would then pass for effects.
    """

    typical: VariancePrior
    slopes: tuple[float, float] = (0, 0)  # of the log variance, on the two columns of `scarcity`
    offset: float = 0

    def at(self, scarcity: Array) -> VariancePrior:
        """Return the prior of features with this `scarcity` (B, 2): the share undetected, and minus the mean."""
        rise = np.clip(np.nan_to_num(scarcity @ self.slopes - self.offset), 0, 10)
        return self.typical.scaled(np.exp(rise))


def fit_trend(variance: Array, df: Array, scarcity: Array) -> VarianceTrend:
    """Regress log s^2 on `scarcity` (F, 2) with slopes that are not negative, and fit the prior to what is left."""
    from scipy.optimize import nnls  # slow to import, and only some screens need it

    usable = (variance > 0) & (df > 0.999)
    if usable.sum() < 10 * FEWEST:
        return VarianceTrend(fit_prior(variance, df))
    half = df[usable] / 2
    logs = np.log(variance[usable]) - digamma(half) + np.log(half)
    centred = scarcity - scarcity[usable].mean(axis=0)
    slopes = nnls(centred[usable], logs - logs.mean())[0]
    offset = float(scarcity[usable].mean(axis=0) @ slopes)
    return VarianceTrend(fit_prior(variance / np.exp(centred @ slopes), df), tuple(slopes), offset)


def inverse_trigamma(value: Array) -> Array:
    """Invert trigamma, which is Hurwitz's zeta(2, .), by Newton's method on its nearly straight reciprocal."""
    root = 0.5 + 1 / value
    for _ in range(12):
        trigamma = zeta(2, root)
        root -= trigamma * (1 - trigamma / value) / (2 * zeta(3, root))
    return root


def benjamini_hochberg(p: Array) -> Array:
    """Return the q-values of p (F,), over those that are not NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate((p[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q


def simes(p: Array) -> Array:
    """Return the p-value (F,) that all of a row's hypotheses in p (F, k) are true (Simes 1986), ignoring NaN."""
    scaled = np.sort(p, axis=1) * np.count_nonzero(~np.isnan(p), axis=1)[:, None] / np.arange(1, p.shape[1] + 1)
    return np.asarray(np.fmin.reduce(scaled, axis=1, initial=np.nan))
