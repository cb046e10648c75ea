"""Cox's partial likelihood with Efron's ties, batched over designs; its score residuals; and the cumulative hazard."""

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.regression.ascent import Derivatives


def nelson_aalen(time: Array, event: Array) -> Array:
    """Return Nelson and Aalen's cumulative hazard (n,) at each one's time, or NaN if that or the event is missing."""
    known = ~np.isnan(time + event)
    hazard = np.full(len(time), np.nan)
    _, place, counts = np.unique(time[known], return_inverse=True, return_counts=True)
    hazard[known] = np.cumsum(np.bincount(place, event[known]) / np.cumsum(counts[::-1])[::-1])[place]
    return hazard


class RiskSets:
    """Who is at risk at each event, for `time` and `event` (n,). Arrays have the participants last, in `order`.

    The l-th of d tied events, from l = 0, has a risk set that keeps 1 - l / d of each of them (Efron 1977).
    """

    def __init__(self, time: Array, event: Array) -> None:
        self.order = np.lexsort((event, -time))  # latest first, and at one time the events last: risk sets are prefixes
        self.deaths = np.flatnonzero(event[self.order])
        backward = -time[self.order]
        _, self._first, tie, self._counts = np.unique(
            backward[self.deaths], return_index=True, return_inverse=True, return_counts=True
        )
        self._gone = (np.arange(len(self.deaths)) - self._first[tie]) / self._counts[tie]
        self._ends = self.deaths[self._first + self._counts - 1]
        self._later = np.searchsorted(backward[self.deaths[self._first]], backward)

    def sums(self, values: Array) -> Array:
        """Sum `values` (..., n) over each event's risk set, to give (..., events)."""
        if len(self._first) == len(self.deaths):
            return values.cumsum(axis=-1).take(self.deaths, axis=-1)
        tied = np.add.reduceat(values.take(self.deaths, axis=-1), self._first, axis=-1)
        between = np.add.reduceat(values[..., : self._ends[-1] + 1], np.append(0, self._ends[:-1] + 1), axis=-1)
        at_risk = between.cumsum(axis=-1)
        return np.asarray(at_risk.repeat(self._counts, axis=-1) - self._gone * tied.repeat(self._counts, axis=-1))

    def tie_means(self, values: Array) -> Array:
        """Replace each of `values` (..., events) by the mean over the events at the same time."""
        means = np.add.reduceat(values, self._first, axis=-1) / self._counts
        return np.asarray(means.repeat(self._counts, axis=-1))

    def exposure(self, hazard: Array) -> Array:
        """Sum the steps of the `hazard` (B, events) that each participant was at risk of, to give (B, n)."""
        has_ties = len(self._first) < len(self.deaths)
        by_time = np.add.reduceat(hazard, self._first, axis=1) if has_ties else hazard
        cumulative = np.zeros((len(hazard), by_time.shape[1] + 1))
        cumulative[:, :-1] = np.cumsum(by_time[:, ::-1], axis=1)[:, ::-1]
        exposure = cumulative.take(self._later, axis=1)
        if has_ties:
            spared = np.add.reduceat(self._gone * hazard, self._first, axis=1)
            exposure[:, self.deaths] -= spared.repeat(self._counts, axis=1)
        return exposure

    def cumulative_hazard_draws(self, relative_hazard: Array, rng: np.random.Generator) -> Array:
        """Draw the baseline's cumulative hazard at each participant's time. Both arrays (B, n) are in the data's order.

        Each step's posterior is exponential, with Breslow's estimate as its mean.
        """
        at_risk = self.sums(relative_hazard.take(self.order, axis=1))
        return self.exposure(rng.standard_exponential(at_risk.shape) / at_risk).take(np.argsort(self.order), axis=1)


def cox(x: Array, risk_sets: RiskSets) -> Derivatives:
    """Return the partial likelihood's derivatives for centred x (B, n, p), with the same risk sets for all."""
    ones_and_x = np.concatenate([np.ones((len(x), 1, x.shape[1])), x.mT.take(risk_sets.order, axis=2)], axis=1)
    x = ones_and_x[:, 1:]  # participants last, where sums over them are fast
    of_deaths = x.take(risk_sets.deaths, axis=2).sum(axis=2)

    def derivatives(beta: Array) -> tuple[Array, Array]:
        linear = beta[:, None] @ x
        weighted = np.exp(np.maximum(linear - linear.max(axis=2, keepdims=True), -600)) * ones_and_x
        sums = risk_sets.sums(weighted)
        hazard = 1 / sums[:, 0]
        means = sums[:, 1:] * hazard[:, None]
        information = (weighted[:, 1:] * risk_sets.exposure(hazard)[:, None]) @ x.mT - means @ means.mT
        return of_deaths - means.sum(axis=2), information

    return derivatives


def cox_residuals(x: Array, time: Array, event: Array, beta: Array) -> tuple[Array, Array]:
    """Return the score residuals (Lin and Wei 1989), and rows whose squares approximate the information.

    Both are (n, p), for centred x (n, p) at the estimate `beta`. A participant's row is their distance from the risk
    sets' means, averaged over their time at risk, times the root of their expected number of events.
    """
    risk_sets = RiskSets(time, event)
    ones_and_x = np.vstack([np.ones(len(x)), x[risk_sets.order].T])
    linear = beta @ ones_and_x[1:]
    risk = np.exp(linear - linear.max())
    sums = risk_sets.sums(risk * ones_and_x)
    means = sums / sums[0]
    exposure = risk * risk_sets.exposure(means / sums[0])  # the expected events, and those times the means of x
    compensator = exposure[0] * ones_and_x[1:] - exposure[1:]
    residuals = -compensator
    residuals[:, risk_sets.deaths] += ones_and_x[1:, risk_sets.deaths] - risk_sets.tie_means(means[1:])
    rows = compensator / np.sqrt(np.maximum(exposure[0], 1e-300))
    back = np.argsort(risk_sets.order)
    return residuals.T[back], rows.T[back]
