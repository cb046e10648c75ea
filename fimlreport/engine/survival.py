"""Cox's partial likelihood with Efron's ties, batched over designs; and the Nelson-Aalen hazard."""

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.ascent import Derivatives


def nelson_aalen(time: Array, event: Array) -> Array:
    """(n,): the cumulative hazard at each participant's own time; NaN where the time or the event is missing."""
    known, hazard = ~np.isnan(time + event), np.full(len(time), np.nan)
    _, place, counts = np.unique(time[known], return_inverse=True, return_counts=True)
    hazard[known] = np.cumsum(np.bincount(place, event[known]) / np.cumsum(counts[::-1])[::-1])[place]
    return hazard


def cox(x: Array, time: Array, event: Array) -> Derivatives:
    """For centred x (B, n, p), with one `time` and `event` (n,) for the whole batch.

    The l-th of d tied events, from l = 0, has a risk set that keeps 1 - l / d of each of them (Efron 1977).
    """
    order = np.lexsort((event, -time))  # latest first, and at one time the events last: risk sets are prefixes
    x, backward, deaths = x[:, order], -time[order], np.flatnonzero(event[order])
    ones_and_x = np.concatenate([np.ones((*x.shape[:2], 1)), x], axis=2)
    _, first, tie, counts = np.unique(backward[deaths], return_index=True, return_inverse=True, return_counts=True)
    gone = (np.arange(len(deaths)) - first[tie]) / counts[tie]
    ends, later = deaths[first + counts - 1][tie], np.searchsorted(backward[deaths], backward)

    def derivatives(beta: Array) -> tuple[Array, Array]:
        linear = (x @ beta[..., None])[..., 0]
        risk = np.exp(np.maximum(linear - linear.max(axis=1, keepdims=True), -600))
        weighted = risk[..., None] * ones_and_x
        tied = np.add.reduceat(weighted[:, deaths], first, axis=1)[:, tie]
        sums = np.cumsum(weighted, axis=1)[:, ends] - gone[:, None] * tied
        hazard, means = 1 / sums[..., 0], sums[..., 1:] / sums[..., :1]
        exposure = np.pad(np.cumsum(hazard[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))[:, later]
        exposure[:, deaths] -= np.add.reduceat(gone * hazard, first, axis=1)[:, tie]
        information = (x * (risk * exposure)[..., None]).mT @ x - means.mT @ means
        return (x[:, deaths] - means).sum(axis=1), information

    return derivatives
