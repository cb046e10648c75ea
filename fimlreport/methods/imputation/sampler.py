"""A chain for each imputation, run in batches, and how many steps each takes.

A chain starts at the likelihood's estimates, and steps of data augmentation (Tanner and Wong 1987) carry it to the
posterior. Where the imputation model holds more than the likelihood does, a few chains first settle, and the rest
branch off those. Under a covariance structure, a large-sample draw of the parameters takes the place of the steps.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import comb

import numpy as np

from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.draws.parameters import large_sample_draws
from fimlreport.engine.inference.rubin import PILOT
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.methods.imputation.factorisation import Chains, Factorisation
from fimlreport.methods.imputation.model import ImputationModel
from fimlreport.methods.imputation.normal import JointNormal
from fimlreport.methods.imputation.order import feature_order
from fimlreport.methods.imputation.regressors import PERSISTENCE
from fimlreport.models.joint import JointModel
from fimlreport.progress import long_work

BATCH_NUMBERS = 1_500_000  # in a batch's largest array
TOLERANCE = 0.02  # of the start's error, in standard errors, that the steps may leave
FEW_STEPS = 8
MOST_STEPS = 60
SMALL_WORK = 40_000  # up to here a chain takes at least FEW_STEPS, needed or not, so that it can be checked
LARGE_WORK = 1_000_000  # and from here it takes at most that many, unless it starts far from the posterior
SETTLING_CHAINS = 8
MOST_SETTLING_STEPS = 200
REJECTIONS_COST = 3  # times the steps, under a linear equation, whose likelihood may be sharp and reject most proposals


@dataclass(frozen=True)
class Draws:
    """What is kept of a batch of chains. Each array has one entry for each imputation along its first axis."""

    mean: Array  # (m, p, slots)
    covariance: Array  # (m, groups, slots, slots) for the likelihood's groups
    cells: Array  # (m, missing cells) in the order of `model.missing`
    variables: Array  # (m, missing values) through the participants of one of `model.drawn`, then of the next
    trace: Array  # (m, steps + 1, slots) the mean of each slot's drawn values

    def split(self, size: int) -> list["Draws"]:
        """Cut these imputations into batches of at most `size`."""
        parts = (slice(first, first + size) for first in range(0, len(self.cells), size))
        return [Draws(*(getattr(self, each.name)[part] for each in fields(self))) for part in parts]


def _least_share(is_known: Mask, y: Array) -> float:
    """Return the share of a variable that is known among the fifth who are likeliest to lack it, given y (n, q).

    A variable that is lost mostly where an outcome is high, or extreme, lacks far more information than values.
    """
    filled = mean_filled(y)
    x = np.column_stack([np.ones(len(y)), filled, (filled - filled.mean(axis=0)) ** 2])
    fit = LeastSquares(x @ standardiser(x))
    chance = (fit.x @ fit.solve(is_known[:, None].astype(float)))[:, 0]
    least_likely = chance <= np.quantile(chance, 0.2) + 1e-9
    return float(min(is_known.mean(), is_known[least_likely].mean()))


@dataclass(frozen=True)
class Sampler:
    """Runs the chains of an imputation model, and sizes them from the study's shape."""

    model: ImputationModel

    @cached_property
    def factorisation(self) -> Factorisation:
        return Factorisation(self.model)

    @property
    def _missing_pairs(self) -> int:
        return int((np.isnan(self.factorisation.y).sum(axis=1) ** 2).sum())

    @cached_property
    def work(self) -> float:
        """The cost of one step of one chain, in units of about 30 ns."""
        model = self.model
        y = self.factorisation.y
        patterns = model.start.solution.problem.data.missing.sum(axis=1)
        censored = np.count_nonzero(model.under) * (10 + y.shape[1])
        filling = censored + y.size + self._missing_pairs / 8 + (patterns**3).sum() / 10
        if self.factorisation.equation_slots or model.response is not None:
            filling *= len(PERSISTENCE)
        pairs = [comb(len(each.levels), 2) if each.levels else 1 for each in model.chained]
        equations = sum(pairs) + len(self.factorisation.equation_slots) + (model.response is not None)
        return float(filling + (y.size + model.design.x.size) * (equations + len(self.factorisation.clusters)))

    @cached_property
    def rate(self) -> float:
        """The share of a chain's error that a step leaves, which is the largest fraction of missing information.

        That is about the largest share of values that is missing. Censoring takes more, since it takes one tail: if a
        share s is measured, the worst combination of the mean and the SD keeps a little over s^2 of its information.
        """
        model = self.model
        start = model.start
        shares = []
        for group in np.unique(start.group[start.used.any(axis=1)]):
            members = (start.group == group) & start.used.any(axis=1)
            together = start.together[group]
            measured = (start.used & ~model.missing)[members].sum(axis=0)
            worth = measured**2 / np.maximum(diagonal(together), 1)
            fewest = min(together[together > 0].min(), worth[diagonal(together) > 0].min())
            shares.append(fewest / members.sum())
        outcomes = model.y if model.response is None else np.hstack([model.y, model.response.values])
        shares += [_least_share(~np.isnan(each.values[:, 0]), outcomes) for each in model.chained]
        rate = float(np.clip(1 - min(shares), 0.01, 0.99))
        return float(rate ** (1 / REJECTIONS_COST)) if model.has_linear_equation else rate

    @property
    def settles_first(self) -> bool:
        """Whether the chains' model or start differs from the likelihood's, and so may lie far from the posterior."""
        model = self.model
        return model.is_augmented and bool(
            model.goes_beyond_normal or self.factorisation.groups.are_pooled or model.thin.any()
        )

    @property
    def _saves_steps(self) -> bool:
        """Whether a large study's chains may be cut short.

        Those that draw a predictor may not: they start from a fit that lacks it, which may be biased by many SEs.
        """
        return self.work >= LARGE_WORK and not self.model.chained

    @cached_property
    def spreading_steps(self) -> float:
        """The steps that spread out chains which start together. Each leaves rate^2 of the variance lacking."""
        return float(np.ceil(np.log(TOLERANCE) / np.log(self.rate**2)))

    @cached_property
    def steps(self) -> int:
        """The steps that each chain takes; none where a large-sample draw of the parameters serves.

        The estimates are off the posterior's centre by about parameters / values, and a step leaves `rate` of that.
        """
        model = self.model
        together = model.start.together
        if not model.is_augmented:
            return 0
        error = min((model.design.x.shape[1] + model.y.shape[1]) / together[together > 0].min(), 1)
        is_small = self.work < SMALL_WORK
        if error < TOLERANCE and not (is_small or self.settles_first):
            return 0
        needed = max(self.spreading_steps, np.ceil(np.log(TOLERANCE / error) / np.log(self.rate)))
        least = FEW_STEPS if is_small or model.goes_beyond_normal else 1
        return int(np.clip(needed, least, FEW_STEPS if self._saves_steps else MOST_STEPS))

    @cached_property
    def _settled(self) -> Chains:
        """A few chains at the posterior. Their start may be off by sqrt(n) SEs, and rejections slow them down."""
        factorisation = self.factorisation
        rng = np.random.default_rng([self.model.panel.spec.seed])
        start = factorisation.estimates(factorisation.normal_slots, min(SETTLING_CHAINS, self.chains_at_once))
        chains = factorisation.start(*start, rng)
        needed = 2 * np.log(TOLERANCE / np.sqrt(len(factorisation.y))) / np.log(self.rate)
        least = (5 if factorisation.clusters else 2) * FEW_STEPS
        most = 5 * FEW_STEPS if self._saves_steps else MOST_SETTLING_STEPS
        for _ in range(int(np.clip(needed, least, most))):
            chains.step(rng)
        return chains

    @cached_property
    def batch_size(self) -> int:
        """The data sets that are analysed at a time, each of which may need a copy of the design."""
        return self._most_at_once(self.model.design.x.size)

    @cached_property
    def chains_at_once(self) -> int:
        """The chains that run as one batch. Those of a joint normal model share their design."""
        return self.batch_size if self.model.goes_beyond_normal else self._most_at_once(0)

    def _most_at_once(self, design_numbers: int) -> int:
        y = self.factorisation.y
        matrices = self.factorisation.groups.count + self.model.under.any(axis=1).sum()
        matrices += sum(label.max() + 1 for label in self.factorisation.clusters)
        largest = max(y.size + design_numbers, self._missing_pairs, y.shape[1] ** 2 * matrices)
        return max(1, int(BATCH_NUMBERS // largest))

    def run(self, first: int, last: int) -> list[Draws]:
        """Draw imputations `first` up to `last`. Each batch has its own stream, set by the seed and its place alone."""
        parts = []
        with long_work() as progress:
            while first < last:
                progress(f"Imputation {first + 1:,} of {last:,}", first / last)
                stage_end = min(PILOT, last) if first < PILOT else last
                size = min(self.chains_at_once, stage_end - first)
                rng = np.random.default_rng([self.model.panel.spec.seed, 1, first])
                parts += self._batch(first, size, rng).split(self.batch_size)
                first += size
        return parts

    @cached_property
    def _ordered_fit(self) -> JointModel:
        return self.factorisation.order.sorted_fit(self.model)

    def _first_state(self, first: int, size: int, rng: np.random.Generator) -> Chains:
        """Start `size` chains: off the settled ones, at the estimates, or at large-sample draws of the parameters."""
        factorisation = self.factorisation
        if self.settles_first:
            return self._settled.take((first + np.arange(size)) % min(SETTLING_CHAINS, self.chains_at_once))
        if self.steps >= self.spreading_steps:
            return factorisation.start(*factorisation.estimates(factorisation.normal_slots, size), rng)
        # The steps are too few to spread out chains that start together, so these start apart.
        fit = self._ordered_fit
        mean, covariance = large_sample_draws(fit.solution, size, rng)
        kept = np.flatnonzero(self.model.fitted[factorisation.order.slots])
        mean = mean[:, feature_order(fit.design)][..., kept]
        return factorisation.start(mean, covariance[:, factorisation.groups.family][..., kept, :][..., kept], rng)

    def _batch(self, first: int, size: int, rng: np.random.Generator) -> Draws:
        """Run `size` chains, and keep their last values in the model's order."""
        model = self.model
        factorisation = self.factorisation
        chains = self._first_state(first, size, rng)
        missing = model.missing[np.ix_(factorisation.order.rows, factorisation.fitted_slots)]
        weights = missing / np.maximum(missing.sum(axis=0), 1)
        trace = np.zeros((size, self.steps + 1, model.y.shape[1]))
        for step in range(self.steps + 1):
            if step:
                chains.step(rng)
            y = factorisation.completed(chains)
            trace[:, step, factorisation.fitted_slots] = np.einsum("bnq,nq->bq", y, weights)
        place = np.argsort(factorisation.order.rows)
        columns = np.zeros(model.y.shape[1], np.intp)  # an unfitted slot's cells are unidentified, so any value will do
        columns[factorisation.fitted_slots] = np.arange(len(factorisation.fitted_slots))
        rows, slots = np.nonzero(model.missing)
        variables = [chains.values[each.name][:, place[np.isnan(each.values[:, 0])]] for each in model.drawn]
        return Draws(
            *self._parameters(chains, y, rng),
            cells=y[:, place[rows], columns[slots]],
            variables=np.concatenate([np.empty((size, 0)), *variables], axis=1),
            trace=trace,
        )

    def _parameters(self, chains: Chains, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return each chain's mean and covariances of all the slots, which the reference-based methods need."""
        factorisation = self.factorisation
        start = self.model.start
        normal = chains.normal
        slots = factorisation.fitted_slots
        if normal is None or factorisation.equation_slots:
            formula = replace(factorisation.normal_formula(slots), fitted=np.ones(y.shape[1], bool), clusters=())
            normal = JointNormal(formula, *factorisation.estimates(slots, len(y)))
            normal.y = y
            normal.draw_parameters(chains.values, rng)
        mean = np.repeat(start.mean_matrix[None], len(y), axis=0)
        mean[:, factorisation.order.features[:, None], slots] = normal.mean
        total = normal.covariance + sum(each.covariance[:, None] for each in normal.random_effects)
        covariance = np.tile(diagonal(start.covariances)[..., None] * np.eye(mean.shape[2]), (len(y), 1, 1, 1))
        covariance[:, :, slots[:, None], slots] = factorisation.groups.by_family(total)
        return mean, covariance
