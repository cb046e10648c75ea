"""Independent chains, one for each imputation, run in batches.

A chain starts from a large-sample draw of the parameters. Under one unstructured covariance, steps of data
augmentation (Tanner and Wong 1987) then carry it to the exact posterior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.analysis.imputation.chained import Equation
from fimlreport.analysis.imputation.model import ImputationModel
from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.filling import Values
from fimlreport.engine.pooling import PILOT
from fimlreport.engine.posterior import conjugate_draws, large_sample_draws

BATCH_NUMBERS = 1_500_000  # in a batch's largest array
TOLERANCE = 0.02  # of the start's relative error that the steps may leave
FEW_STEPS, MOST_STEPS = 8, 60
SMALL_WORK = 40_000  # up to here a chain takes at least FEW_STEPS, needed or not, so that it can be checked


@dataclass(frozen=True)
class Draws:
    """One entry for each imputation along the first axis."""

    mean: Array  # (m, p, slots)
    covariance: Array  # (m, groups, slots, slots)
    cells: Array  # (m, missing cells) in the order of `model.missing`
    categories: Array  # (m, missing categories) through the participants of one category, then of the next
    trace: Array  # (m, steps + 1, slots) the mean of each slot's drawn values


@dataclass(frozen=True)
class Sampler:
    model: ImputationModel

    @cached_property
    def y(self) -> Array:
        """The values that the chains condition on."""
        return np.where(self.model.start.used, self.model.y, np.nan)

    @cached_property
    def work(self) -> float:
        """Of one step of one chain, in units of about 30 ns."""
        holes = np.isnan(self.y).sum(axis=1)
        patterns = self.model.start.solution.problem.data.missing.sum(axis=1)
        levels = sum(len(each.levels or "..") * (len(each.levels or "..") - 1) / 2 for each in self.model.categories)
        censored = np.count_nonzero(self.model.under) * (10 + self.y.shape[1])
        return float(censored + self.y.size * (1 + levels) + (holes**2).sum() / 8 + (patterns**3).sum() / 10)

    @cached_property
    def steps(self) -> int:
        """The start is off by about slots / values, and each step leaves the share that is missing of that."""
        model, start = self.model, self.model.start
        free = start.structure == "unstructured" and len(start.group_names) == 1
        if not (model.categories or (free and model.design.is_free)):
            return 0
        together = start.together[0][start.together[0] > 0]
        counts = [together.min(), *(np.count_nonzero(~np.isnan(each.values)) for each in model.categories)]
        rate = np.clip(1 - min(counts) / start.used.any(axis=1).sum(), 0.01, 0.99)
        error = 1 if model.categories else min((model.design.x.shape[1] + self.y.shape[1]) / together.min(), 1)
        least = FEW_STEPS if model.categories or self.work < SMALL_WORK else 0
        most = MOST_STEPS if self.work < 25 * SMALL_WORK else FEW_STEPS
        return int(np.clip(np.ceil(np.log(TOLERANCE / error) / np.log(rate)), least, most))

    @cached_property
    def prior(self) -> tuple[float, Array]:
        """Jeffreys's prior or, where a slot has too few values for that to be proper, a ridge worth one participant."""
        start, slots = self.model.start, self.y.shape[1]
        variances = diagonal(start.covariances)[0]
        fewest = start.together[0][start.together[0] > 0].min()
        if start.rejected or fewest < self.model.design.x.shape[1] + slots + 2:
            return slots - 1.0, variances
        return 0, 1e-9 * variances

    @cached_property
    def batch_size(self) -> int:
        holes = np.isnan(self.y).sum(axis=1)
        covariances = self.y.shape[1] ** 2 * (1 + self.model.under.any(axis=1).sum())
        largest = max(self.y.size + self.model.design.x.size, (holes**2).sum(), covariances)
        return max(1, int(BATCH_NUMBERS // largest))

    def run(self, first: int, last: int) -> list[Draws]:
        """Imputations `first` up to `last`. Each batch has its own stream, set by the seed and its place alone."""
        parts = []
        while first < last:
            size = min(self.batch_size, (min(PILOT, last) if first < PILOT else last) - first)
            parts.append(self._batch(size, np.random.default_rng([self.model.panel.spec.seed, first])))
            first += size
        return parts

    def _batch(self, size: int, rng: np.random.Generator) -> Draws:
        model = self.model
        mean, covariance = large_sample_draws(model.start.solution, size, rng)
        values, x = Values(self.y, model.under * model.start.used, model.start.group, size), model.design.x[None]
        equations = [Equation(model, variable, size, rng) for variable in model.categories]
        measured, trace = model.start.used.any(axis=1), []
        rows = slice(None) if measured.all() else measured
        weights = model.missing / np.maximum(model.missing.sum(axis=0), 1)
        for step in range(self.steps + 1):
            if equations and not step:
                x = model.design.features_with({each.name: each.values for each in equations})
            y = values.draw(x @ mean, covariance, rng)
            trace.append(np.einsum("bnq,nq->bq", y, weights))
            if step == self.steps:
                break
            for equation in equations:
                equation.draw(x, y, rng)
                x = model.design.features_with({each.name: each.values for each in equations})
            mean, sigma = conjugate_draws(x[:, rows], y[:, rows], *self.prior, rng)
            covariance = sigma[:, None]
        categories = np.concatenate(
            [np.empty((size, 0)), *(each.values[:, each.missing] for each in equations)], axis=1
        )
        return Draws(mean, covariance, y[:, model.missing], categories, np.stack(trace, axis=1))
