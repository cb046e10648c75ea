"""Tests of whether each feature is detected equally often in groups of samples."""

import numpy as np
from scipy.special import chdtrc, gammaln

from fimlreport.engine.arrays import Array, Index


def _log_choose(n: int, k: Index) -> Array:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def fisher_exact(detected: Index, sizes: Index) -> Array:
    """Return two-sided p-values (F,) for detected (F, 2) of `sizes` (2,): the chance of a table no likelier."""
    totals = detected.sum(axis=1)
    p = np.empty(len(detected))
    for total in np.unique(totals):
        first = np.arange(max(0, total - sizes[1]), min(total, sizes[0]) + 1)
        logs = _log_choose(sizes[0], first) + _log_choose(sizes[1], total - first)
        chances = np.exp(logs - logs.max())
        ordered = np.sort(chances)
        tails = np.cumsum(ordered)[np.searchsorted(ordered, chances * (1 + 1e-7), side="right") - 1] / chances.sum()
        p[totals == total] = np.minimum(tails[detected[totals == total, 0] - first[0]], 1)
    return p


def equal_detection(detected: Index, sizes: Index) -> Array:
    """Return p-values (F,) for detected (F, G) of `sizes` (G,) or (F, G): Fisher's for two groups, else Pearson's.

    A feature that is detected in every sample, or in none, has nothing to test, and gets NaN.
    """
    kinds, kind = np.unique(np.atleast_2d(sizes), axis=0, return_inverse=True)
    p = np.empty(len(detected))
    for place, own in enumerate(kinds):
        members = np.broadcast_to(kind.ravel() == place, len(p))
        p[members] = _equal_detection(detected[members], own)
    return p


def _equal_detection(detected: Index, sizes: Index) -> Array:
    detected = detected[:, sizes > 0]
    sizes = sizes[sizes > 0]
    share = detected.sum(axis=1) / max(sizes.sum(), 1)
    p = np.full(len(detected), np.nan)
    varies = (share > 0) & (share < 1)
    if len(sizes) == 2:
        p[varies] = fisher_exact(detected[varies], sizes)
    elif len(sizes) > 2:
        expected = share[varies, None] * sizes
        statistic = ((detected[varies] - expected) ** 2 / expected).sum(axis=1) / (1 - share[varies])
        p[varies] = chdtrc(len(sizes) - 1, statistic)
    return p
