"""Imputation of many simulated studies at once, by data augmentation under one unstructured covariance."""

from dataclasses import dataclass

import numpy as np

from fimlreport.analysis.imputation.each_slot import pool_estimable
from fimlreport.analysis.imputation.sampler import MOST_STEPS, TOLERANCE, Sampler
from fimlreport.analysis.model.batch import BatchFit
from fimlreport.analysis.model.rows import Rows
from fimlreport.analysis.simulation.estimators import each_slot
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array
from fimlreport.engine.filling import filled, holes_of
from fimlreport.engine.inference import Tested
from fimlreport.engine.posterior import conjugate_draws


@dataclass(frozen=True)
class BatchImputation:
    """The chains of `sampler`, which is that of one such study, for `m` imputations of every study in a batch."""

    design: Design
    rows: Rows
    sampler: Sampler
    m: int

    @property
    def steps(self) -> int:
        """A chain starts at its study's own estimates, with no spread. Each step leaves rate^2 of what that lacks."""
        together = self.sampler.model.start.together[0]
        rate = np.clip(1 - together[together > 0].min() / len(self.sampler.y), 0.01, 0.99)
        return int(np.clip(np.ceil(np.log(TOLERANCE) / np.log(rate**2)), self.sampler.steps, MOST_STEPS))

    def __call__(self, y: Array) -> Tested:
        """(B, c), of y (B, n, q)."""
        panel, rng = self.design.panel, np.random.default_rng(int(np.nansum(y).view(np.uint64)))
        start = BatchFit(self.design, self.rows, panel.spec).parameters(y)
        shown = ~np.isnan(start["estimate"])
        found, fitted = np.full((3, *shown.shape), np.nan), shown.any(axis=1)
        if fitted.any():
            mean, sigma = start["mean"][fitted], start["covariance"][fitted, 0]
            analyse = each_slot(self.design, self.rows)
            tested = [analyse(each) for each in self._completed(y[fitted][:, panel.known], mean, sigma, rng)]
            estimates, variances = (
                np.array([vars(each)[name] for each in tested]) for name in ("estimate", "variance")
            )
            pooled = pool_estimable(estimates, variances, tested[0].df, panel)
            found[:, fitted] = pooled.estimate, pooled.total, pooled.df
        return Tested.where(shown & ~np.isnan(found[0]), *found)

    def _completed(self, y: Array, mean: Array, sigma: Array, rng: np.random.Generator) -> Array:
        """(m, B, n, q), NaN for those who lack a predictor."""
        known, holes = self.design.panel.known, holes_of(y)
        x = self.design.x[None, known]
        completed, steps = np.full((self.m, len(y), len(known), y.shape[2]), np.nan), self.steps
        for chain in completed:
            own_mean, own = mean, sigma
            for step in range(steps + 1):
                free = filled(y, holes, x @ own_mean, own, rng)
                if step < steps:
                    own_mean, own = conjugate_draws(x, free, *self.sampler.prior, rng)
            chain[:, known] = free
        return completed
