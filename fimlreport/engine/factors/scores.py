"""Factor scores of many outcomes, with any one outcome left out of them.

A row is one participant at one visit. Its standardised residuals are z = L f + e, for factors f ~ N(0, I) and
independent errors e with variances u. The scores only summarise the other outcomes for a likelihood that is fitted
afterwards, so L comes from principal components (Tipping and Bishop 1999), and no interval takes it to be right.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from fimlreport.engine.arrays import Array, Index, Mask, outer

MOST_FACTORS = 10
LEAST_UNIQUE = 0.05  # of an outcome's variance, so that no one outcome is taken for a factor itself
VAGUE = 0.25  # of a score's variance: a row that knows so much less of it than most rows do counts as lacking it
LOST_TOGETHER = 0.3  # the correlation of two outcomes' absences, from which they belong to one layer
BY_CHANCE = 0.01  # that an outcome seems to be lost together with some other
SMALLEST_LAYER = 3
MOST_LAYERS = 8


def layers_of(absent: Mask) -> list[Index]:
    """Split the outcomes into sets that go missing together, given who lacks which (rows, outcomes), and the rest.

    A score from all outcomes would pass for measured in someone who lacks a whole layer, and overstate what is known.
    """
    lacking = absent.astype(float)
    together = lacking.T @ lacking
    counts = together.diagonal()
    centred = together - np.outer(counts, counts) / len(absent)
    spread = np.sqrt(np.maximum(centred.diagonal(), 1e-9))
    linked = centred > LOST_TOGETHER * np.outer(spread, spread)
    # Rare absences are often correlated by chance, so the overlap must also be improbable, as in Fisher's test.
    first, second = (counts[each] for each in np.nonzero(linked))
    ways = _log_choose(first, together[linked]) + _log_choose(len(absent) - first, second - together[linked])
    linked[np.nonzero(linked)] = ways - _log_choose(len(absent), second) < np.log(BY_CHANCE / len(counts))
    from scipy.sparse.csgraph import connected_components  # slow to import, and only many outcomes need it

    label = connected_components(linked, directed=False)[1]
    sizes = np.bincount(label)
    # Layers of one size stay or go together, so that the order of the columns has no say.
    smallest = max(SMALLEST_LAYER, np.sort(sizes)[-MOST_LAYERS - 1] + 1 if len(sizes) > MOST_LAYERS else 0)
    label = np.where(sizes[label] >= smallest, label, -1)
    return [np.flatnonzero(label == each) for each in np.unique(label)]


def _log_choose(total: Array | int, chosen: Array) -> Array:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))


@dataclass(frozen=True)
class FactorScores:
    """The distribution of r factors in each of N rows, given the row's values."""

    mean: Array  # (N, r)
    covariance: Array  # (N, r, r)

    def along(self, directions: Array) -> Array:
        """Return the means (N, k) of the factors' combinations (r, k), with NaN where a row says too little of one."""
        lengths = np.maximum(np.vecdot(directions.T, directions.T), 1e-300)
        unknown = self.covariance.reshape(len(self.mean), -1) @ outer(directions.T, directions.T).T / lengths
        says_nothing = unknown > 1 - 1e-6
        informed = ~says_nothing.all(axis=1)
        usual = np.median(unknown[informed], axis=0) if informed.any() else 0
        return np.where(says_nothing | (unknown > usual + VAGUE), np.nan, self.mean @ directions)


class Factors:
    """The factors of z (N, k), which is zero where it is not `seen`. The rows are those of so many `participants`.

    Unless their `count` is given, it is that of the eigenvalues above the largest that noise would have (Marchenko
    and Pastur 1967), and at least one.
    """

    def __init__(self, z: Array, seen: Mask, participants: int, count: int | None = None) -> None:
        self.z = z
        self.seen = seen.astype(float)
        k = z.shape[1]
        together = self.seen.T @ self.seen
        values, vectors = np.linalg.eigh(z.T @ z / np.maximum(together, 1))
        # A correlation is only as precise as its pair's rows allow.
        informed = participants * max(together.mean(), 1) / len(z)
        count = count or int(np.count_nonzero(values > (1 + np.sqrt(k / informed)) ** 2))
        self.count = min(max(count, 1), MOST_FACTORS, max(k - 1, 1))
        noise = values[: -self.count].mean() if k > self.count else 0
        self.loadings: Array = vectors[:, -self.count :] * np.sqrt(np.maximum(values[-self.count :] - noise, 1e-6))
        self.unique: Array = np.maximum(1 - np.vecdot(self.loadings, self.loadings), LEAST_UNIQUE)
        weights = self.loadings / self.unique[:, None]
        information = (self.seen @ outer(weights, self.loadings)).reshape(len(z), self.count, self.count)
        covariance = np.asarray(np.linalg.inv(information + np.eye(self.count)), float)
        self.scores = FactorScores(np.vecdot(covariance, (z @ weights)[:, None]), covariance)

    def without(self, outcome: int) -> FactorScores:
        """Return the scores had this outcome not been measured, by Sherman and Morrison's formula."""
        loadings = self.loadings[outcome]
        gain = self.scores.covariance @ loadings * self.seen[:, outcome, None]
        step = gain / (self.unique[outcome] - gain @ loadings)[:, None]
        surprise = self.z[:, outcome] - self.scores.mean @ loadings
        covariance = self.scores.covariance + step[:, :, None] * gain[:, None]
        return FactorScores(self.scores.mean - step * surprise[:, None], covariance)
