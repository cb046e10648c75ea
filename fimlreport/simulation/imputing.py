"""Imputation of many simulated studies at once, by data augmentation under unstructured covariances."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.augmented_design import slots_by_name
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array
from fimlreport.engine.draws.missing_cells import filled, index_missing
from fimlreport.engine.draws.parameters import parameter_draws
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.batch_forms import each_slot
from fimlreport.methods.imputation.each_slot import pool_estimable
from fimlreport.methods.imputation.groups import ImputationGroups, covariance_prior
from fimlreport.methods.imputation.sampler import Sampler
from fimlreport.models.batch import BatchFit
from fimlreport.models.rows import Rows


@dataclass(frozen=True)
class BatchImputation:
    """The chains of `sampler`, which is that of one such study, for `m` imputations of every study in a batch."""

    design: Design
    rows: Rows
    sampler: Sampler
    m: int

    def __call__(self, y: Array) -> Tested:
        """(B, c), of y (B, n, q)."""
        panel = self.design.panel
        rng = np.random.default_rng([panel.spec.seed, int(np.isnan(y).sum())])
        model = self.sampler.model
        y = y[:, panel.known]
        start = BatchFit(model.asked, self.rows, panel.spec, model.start.groups).parameters(y)
        shown = ~np.isnan(start["estimate"])
        found = np.full((3, *shown.shape), np.nan)
        fitted = shown.any(axis=1)
        if fitted.any():
            mean, sigma = start["mean"][fitted], start["covariance"][fitted]
            analyse = each_slot(self.design, self.rows)
            tested = [analyse(each) for each in self._completed(y[fitted], mean, sigma, rng)]
            estimates, variances = (
                np.array([vars(each)[name] for each in tested]) for name in ("estimate", "variance")
            )
            pooled = pool_estimable(estimates, variances, tested[0].df, panel)
            found[:, fitted] = pooled.estimate, pooled.total, pooled.df
        return Tested.where(shown & ~np.isnan(found[0]), *found)

    def _completed(self, y: Array, mean: Array, sigma: Array, rng: np.random.Generator) -> Array:
        """(m, B, n, q), NaN for those who lack a predictor. Each chain starts at its own study's estimates."""
        model = self.sampler.model
        known = self.design.panel.known
        size, _, q = y.shape
        groups = ImputationGroups.of(model)
        people = model.panel.canonical_order
        slots = slots_by_name(self.design)
        y = y[..., slots]
        mean = mean[..., slots]
        sigma = sigma[..., slots, :][..., slots]
        prior = covariance_prior(model, groups, slots)
        group = groups.fixed
        x = model.design.x[None]
        members = [people[group[people] == place] for place in range(groups.count)]
        holes = [index_missing(y[:, rows]) for rows in members]
        start = sigma[:, groups.family]
        completed = np.full((self.m, size, len(known), q), np.nan)
        for chain in completed:
            own_mean = mean
            covariance = start
            drawn = np.empty_like(y)
            for step in range(self.sampler.steps + 1):
                if step:
                    own_mean, covariance = parameter_draws(x, drawn, group[None], own_mean, covariance, prior, rng)
                for place, rows in enumerate(members):
                    drawn[:, rows] = filled(y[:, rows], holes[place], x[:, rows] @ own_mean, covariance[:, place], rng)
            chain[:, known] = drawn[..., np.argsort(slots)]
        return completed
