"""P-values that hold the chance of any false claim among several tests to the level asked for."""

import numpy as np
from scipy.special import ndtri

from fimlreport.engine.arrays import Array, Index, chunks

DRAWS = 50_000  # which leave an adjusted p-value of 0.05 a standard error of 0.001


def holm(p_values: Array) -> Array:
    """Return Holm's (1979) step-down adjustment of `p_values` (c,), which holds however the tests are related."""
    order = np.argsort(p_values, kind="stable")
    return _stepped(p_values[order] * np.arange(len(order), 0, -1), order)


def max_t(p_values: Array, correlation: Array, rng: np.random.Generator) -> Array:
    """Return Westfall and Young's (1993) step-down adjustment, for estimates with this `correlation` (c, c).

    Each test's own df are in its p-value, which is compared as a normal score with the largest of those that remain.
    The result lies between the p-value and Holm's, which it equals where the draws are too few to tell.
    """
    order = np.argsort(p_values, kind="stable")
    ordered = p_values[order]
    scores = -ndtri(ordered / 2)
    variances, axes = np.linalg.eigh(correlation[np.ix_(order, order)])
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    beyond = np.ones(len(order))
    for chunk in chunks(DRAWS, len(order)):
        draws = np.abs(root @ rng.standard_normal((len(order), min(chunk.stop, DRAWS) - chunk.start)))
        beyond += np.count_nonzero(np.maximum.accumulate(draws[::-1])[::-1] >= scores[:, None], axis=1)
    return _stepped(np.clip(beyond / (DRAWS + 1), ordered, ordered * np.arange(len(order), 0, -1)), order)


def _stepped(adjusted: Array, order: Index) -> Array:
    """Keep values that are in the `order` of their p-values from falling, and put them back in their places."""
    return np.asarray(np.minimum(np.maximum.accumulate(adjusted), 1)[np.argsort(order)])
