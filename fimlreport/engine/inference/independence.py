"""Tests that an event is independent of one column. They hold when a group has all of the events, or none."""

from functools import lru_cache

import numpy as np
from scipy.special import chdtrc, stdtr

from fimlreport.engine.arrays import Array, Index, Mask

LEAST_EXPECTED = 5  # in every cell, for the chi-square distribution to serve (Cochran 1954)
PERMUTATIONS = 19_999
STAGE_CELLS = 400_000  # random tables are drawn in stages of about this many groups in all
ENOUGH = 200  # tables as extreme as the observed one, which give p to within about 7% of itself


def difference_in_means(values: Array, event: Mask) -> float:
    """Return the p-value of Student's test that `values` (n,) have the same mean with the event and without it."""
    df = len(values) - 2
    squared = min(np.corrcoef(values, event)[0, 1] ** 2, 1 - 1e-15)
    return float(2 * stdtr(df, -np.sqrt(df * squared / (1 - squared))))


def difference_in_shares(groups: Index, event: Mask) -> float:
    """Return the p-value of Pearson's test that the event is as common in each group, numbered from 0 with no gap.

    If any cell is small, the statistic is compared with those of random tables that have the same margins (Hope 1968).
    Their seed is fixed and the groups are sorted by size, so that the order of the rows and levels has no say.
    """
    sizes = np.bincount(groups)
    order = np.argsort(sizes)
    sizes = sizes[order]
    share = event.mean()
    observed = _pearson(np.bincount(groups, event)[order], sizes, share)
    if sizes[0] * min(share, 1 - share) >= LEAST_EXPECTED:
        return float(chdtrc(len(sizes) - 1, observed))
    return _permutation_p(tuple(sizes.tolist()), int(event.sum()), float(observed))


def _pearson(events: Array | Index, sizes: Index, share: float) -> Array:
    return np.asarray(((events - share * sizes) ** 2 / sizes).sum(axis=-1) / (share * (1 - share)))


@lru_cache(maxsize=32)  # a study's shared files repeat the tests of its own
def _permutation_p(sizes: tuple[int, ...], events: int, observed: float) -> float:
    """Return the share of random tables that are as extreme, and stop once it is clear (Besag and Clifford 1991)."""
    rng = np.random.default_rng(0)
    drawn = 0
    extreme = 0
    while drawn < PERMUTATIONS and extreme < ENOUGH:
        count = min(STAGE_CELLS // len(sizes) + 1, PERMUTATIONS - drawn)
        tables = rng.multivariate_hypergeometric(sizes, events, count)
        statistics = _pearson(tables, np.array(sizes), events / sum(sizes))
        extreme += int(np.count_nonzero(statistics >= observed * (1 - 1e-9)))
        drawn += count
    return (1 + extreme) / (1 + drawn)
