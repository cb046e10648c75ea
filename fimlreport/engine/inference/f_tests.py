"""Wald tests of several contrasts at once, and their reference distributions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc

from fimlreport.engine.arrays import Array, Mask, quadratic
from fimlreport.engine.linalg.batched import scaled_inverse
from fimlreport.engine.linalg.collinearity import COLLINEAR


@dataclass(frozen=True)
class JointTest:
    """An F test that several contrasts are all zero."""

    statistic: float  # F
    numerator_df: int
    denominator_df: float
    p_value: float

    @classmethod
    def of(cls, statistic: float, count: int, df: float) -> Self:
        """Refer an F statistic to its distribution. Infinite df give the chi-square test."""
        p_value = chdtrc(count, count * statistic) if np.isinf(df) else fdtrc(count, df, statistic)
        return cls(statistic, count, df, float(p_value))


def wald(estimates: Array, covariance: Array) -> tuple[Array, Mask]:
    """Return Wald's statistic (B,) that the known `estimates` (B, k) are zero, and which of those are independent."""
    known = ~np.isnan(estimates)
    inverse, kept = scaled_inverse(np.where(known[:, :, None] & known[:, None], covariance, 0), COLLINEAR)
    return quadratic(np.nan_to_num(estimates)[:, None], inverse)[:, 0], kept


def pooled_df(dfs: Array) -> float:
    """Return the denominator df of an F made of independent t statistics (Fai and Cornelius 1996), as SAS does."""
    if np.isinf(dfs).all() or np.ptp(dfs) < 1e-8:
        return float(dfs[0])
    if (dfs <= 2).any():
        return min(2.0, float(dfs.max()))
    expected = (1 / (1 - 2 / dfs)).sum()
    return float(2 * expected / (expected - len(dfs)))


def matched_moments(count: int, a1: float, a2: float) -> tuple[float, float]:
    """Return Kenward and Roger's (1997) factor for the F statistic of `count` contrasts, and its denominator df."""
    b = (a1 + 6 * a2) / (2 * count)
    g = ((count + 1) * a1 - (count + 4) * a2) / ((count + 2) * a2)
    c1, c2, c3 = np.array([g, count - g, count + 2 - g]) / (3 * count + 2 * (1 - g))
    mean = 1 / (1 - a2 / count)
    variance = 2 / count * (1 + c1 * b) / ((1 - c2 * b) ** 2 * (1 - c3 * b))
    df = 4 + (count + 2) / (count * variance / (2 * mean**2) - 1)
    return float(df / (mean * (df - 2))), float(df)


def hotelling(dimensions: int, comparisons: int, df: float) -> tuple[float, float]:
    """Return the factor and df for `comparisons` contrasts of each of `dimensions` freely covarying responses.

    With one comparison and nothing missing, this is Hotelling's exact test.
    """
    if comparisons == 1 or df < dimensions + 4:
        return (df - dimensions + 1) / df, df - dimensions + 1
    a1 = 2 * dimensions * comparisons**2 / df
    a2 = comparisons * dimensions * (dimensions + 1) / df
    return matched_moments(dimensions * comparisons, a1, a2)


def among_blocks(statistic: float, count: int, df: float) -> JointTest | None:
    """Refer an F statistic whose covariance comes from a few blocks' scores as Hotelling's. They may be too few."""
    factor, df = hotelling(count, 1, df)
    return JointTest.of(factor * statistic, count, df) if df > 0 else None


def across_responses(count: int, responses: int, df: float) -> tuple[float, float]:
    """Apply `hotelling` to `count` contrasts that are spread over `responses`. One response needs no correction."""
    dimensions = min(responses, count)
    return hotelling(dimensions, max(round(count / responses), 1), df) if dimensions > 1 and df < np.inf else (1.0, df)


def heterogeneity(estimates: Array, se: Array, df: Array) -> JointTest:
    """Test that k independent estimates are of one value, by Cochran's (1954) Q over k - 1, referred to F."""
    weights = se**-2
    q = weights @ (estimates - np.average(estimates, weights=weights)) ** 2
    return JointTest.of(float(q) / (len(estimates) - 1), len(estimates) - 1, pooled_df(df))
