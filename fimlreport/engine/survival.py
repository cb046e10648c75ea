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
    backward, deaths = -time[order], np.flatnonzero(event[order])
    ones_and_x = np.concatenate([np.ones((len(x), 1, len(order))), x.mT.take(order, axis=2)], axis=1)
    x = ones_and_x[:, 1:]  # participants last, where sums over them are fast
    _, first, tie, counts = np.unique(backward[deaths], return_index=True, return_inverse=True, return_counts=True)
    gone = (np.arange(len(deaths)) - first[tie]) / counts[tie]
    ends, later = deaths[first + counts - 1], np.searchsorted(backward[deaths[first]], backward)
    of_deaths = x.take(deaths, axis=2).sum(axis=2)

    def derivatives(beta: Array) -> tuple[Array, Array]:
        linear = beta[:, None] @ x
        weighted = np.exp(np.maximum(linear - linear.max(axis=2, keepdims=True), -600)) * ones_and_x
        tied = np.add.reduceat(weighted.take(deaths, axis=2), first, axis=2)
        at_risk = np.add.reduceat(weighted[..., : ends[-1] + 1], np.append(0, ends[:-1] + 1), axis=2).cumsum(axis=2)
        sums = at_risk.repeat(counts, axis=2) - gone * tied.repeat(counts, axis=2)
        hazard = 1 / sums[:, 0]
        means, by_time = sums[:, 1:] * hazard[:, None], np.add.reduceat(hazard, first, axis=1)
        exposure = np.pad(np.cumsum(by_time[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1))).take(later, axis=1)
        exposure[:, deaths] -= np.add.reduceat(gone * hazard, first, axis=1).repeat(counts, axis=1)
        information = (weighted[:, 1:] * exposure[:, None]) @ x.mT - means @ means.mT
        return of_deaths - means.sum(axis=2), information

    return derivatives
