"""Reference distributions for a Wald test of several contrasts at once."""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array


@dataclass(frozen=True)
class JointTest:
    statistic: float  # F
    numerator_df: int
    denominator_df: float
    p_value: float


def pooled_df(dfs: Array) -> float:
    """The denominator df of an F made of independent t statistics (Fai and Cornelius 1996), as SAS and mmrm give."""
    if np.isinf(dfs).all() or np.ptp(dfs) < 1e-8:
        return float(dfs[0])
    if (dfs <= 2).any():
        return min(2.0, float(dfs.max()))
    expected = (1 / (1 - 2 / dfs)).sum()
    return float(2 * expected / (expected - len(dfs)))


def matched_moments(count: int, a1: float, a2: float) -> tuple[float, float]:
    """Kenward and Roger's (1997) factor for the F statistic of `count` contrasts, and its denominator df."""
    b = (a1 + 6 * a2) / (2 * count)
    g = ((count + 1) * a1 - (count + 4) * a2) / ((count + 2) * a2)
    c1, c2, c3 = np.array([g, count - g, count + 2 - g]) / (3 * count + 2 * (1 - g))
    mean = 1 / (1 - a2 / count)
    variance = 2 / count * (1 + c1 * b) / ((1 - c2 * b) ** 2 * (1 - c3 * b))
    df = 4 + (count + 2) / (count * variance / (2 * mean**2) - 1)
    return float(df / (mean * (df - 2))), float(df)


def hotelling(dimensions: int, comparisons: int, df: float) -> tuple[float, float]:
    """The factor and df for `comparisons` contrasts of each of `dimensions` freely covarying responses.

    With one comparison and nothing missing, this is Hotelling's exact test.
    """
    if comparisons == 1 or df < dimensions + 4:
        return (df - dimensions + 1) / df, df - dimensions + 1
    a1, a2 = 2 * dimensions * comparisons**2 / df, comparisons * dimensions * (dimensions + 1) / df
    return matched_moments(dimensions * comparisons, a1, a2)
