"""Rubin's rules: variance that comes from missing values, and the degrees of freedom that it leaves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.f_tests import JointTest

PILOT = 20  # imputations in the first stage, and the fewest that are chosen
SE_VARIATION = 0.05  # the standard error's coefficient of variation between seeds that the choice of m allows
MONTE_CARLO_ERROR = 0.09  # of an estimate, in standard errors, that the choice of m allows


def observed_df(complete_df: Array, share_missing: Array) -> Array:
    """Return Barnard and Rubin's (1999) observed-data df. With no variance from missing values, they are complete."""
    shrunk = complete_df * (1 - share_missing) * (1 - 2 / (complete_df + 3))
    return np.where(share_missing > 1e-12, shrunk, complete_df)


@dataclass(frozen=True)
class Pooled:
    """The results of Rubin's rules. Each array has the shape of one imputation's estimates."""

    m: int
    estimate: Array
    within: Array
    between: Array
    total: Array
    df: Array
    share_missing: Array  # lambda: the share of the total variance that is due to missing values
    fraction_missing_information: Array  # lambda, with an allowance for the finite df
    monte_carlo_se: Array  # of the estimate


def pool(estimates: Array, variances: Array, complete_df: Array | float = np.inf) -> Pooled:
    """Combine imputations along axis 0 by Rubin's (1987) rules, with Barnard and Rubin's (1999) df."""
    m = len(estimates)
    within = variances.mean(axis=0)
    between = estimates.var(axis=0, ddof=1)
    between = np.where(between < 1e-14 * within, 0, between)  # rounding, where nothing was imputed
    total = within + (1 + 1 / m) * between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (1 + 1 / m) * between / total
        df = 1 / (share**2 / (m - 1) + 1 / observed_df(np.asarray(complete_df, float), share))
    fraction = np.where(share == 0, 0, share + (1 - share) * 2 / (df + 3))
    return Pooled(m, estimates.mean(axis=0), within, between, total, df, share, fraction, np.sqrt(between / m))


def joint_test(estimates: Array, covariances: Array, complete_df: float = np.inf) -> JointTest:
    """Test that k estimates (m, k), of covariances (m, k, k), are all zero, by D1 (Li, Raghunathan and Rubin 1991).

    Its df are Reiter's (2007) where the complete df are finite and his formula is defined.
    """
    m, k = estimates.shape
    mean = estimates.mean(axis=0)
    inverse = np.linalg.inv(covariances.mean(axis=0))
    t = k * (m - 1)
    increase = max((1 + 1 / m) * float((((estimates - mean) @ inverse) * (estimates - mean)).sum()) / t, 1e-30)
    statistic = float(mean @ inverse @ mean) / (k * (1 + increase))
    df = 4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2 if t > 4 else t * (1 + 1 / k) * (1 + 1 / increase) ** 2 / 2
    if np.isfinite(complete_df):
        a = increase * t / max(t - 2, 1)
        star = complete_df * (complete_df + 1) / (complete_df + 3)
        c1, c2 = star - 2 * (1 + a), star - 4 * (1 + a)
        if t > 4 and c2 > 0:
            terms = (c1 / (1 + a) ** 2 + 4 / (1 + a) + 4 / c1) / c2 + 8 * (c1 / (1 + a) + 1) / c2**2 + 16 * c1 / c2**3
            df = 4 + 1 / (1 / c2 + a**2 * terms / (t - 4))
        else:
            df = 1 / (1 / df + (1 + increase) / star)
    return JointTest.of(statistic, k, np.inf if df > 1e12 else df)


def _upper_limit(share_missing: float, pilot: int) -> float:
    """Return the upper 95% limit of a share of variance that is due to missing values, from `pilot` imputations."""
    return float(expit(logit(share_missing) + 1.96 * np.sqrt(2 / pilot)))


def imputations_needed(share_missing: float, pilot: int = PILOT) -> int:
    """Count the imputations for a stable standard error (von Hippel 2020), from a pilot's largest share."""
    return max(pilot, int(np.ceil(1 + (_upper_limit(share_missing, pilot) / SE_VARIATION) ** 2 / 2)))


def imputations_for_estimates(share_missing: float, pilot: int = PILOT) -> int:
    """Count the imputations for a stable estimate, whose Monte Carlo error is sqrt(share / m) standard errors."""
    return max(pilot, int(np.ceil(_upper_limit(share_missing, pilot) / MONTE_CARLO_ERROR**2)))
