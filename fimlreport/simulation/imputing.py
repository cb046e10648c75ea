"""Imputation of many simulated studies at once: the imputation model's chains, with the studies as their batch."""

from dataclasses import dataclass, replace

import numpy as np

from fimlreport.data.augmented_design import outcome_design, slots_by_name
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.batch_forms import each_slot
from fimlreport.methods.imputation.chain import Chains
from fimlreport.methods.imputation.each_slot import pool_estimable
from fimlreport.methods.imputation.normal import JointNormal
from fimlreport.methods.imputation.regressors import Regressor
from fimlreport.methods.imputation.sampler import Sampler
from fimlreport.models.batch import BatchFit
from fimlreport.models.rows import Rows, slot_rows


@dataclass(frozen=True)
class BatchImputation:
    """An estimator that imputes each study `m` times, under the model of `sampler`, which is one such study's."""

    design: Design
    rows: Rows
    sampler: Sampler
    m: int

    def __call__(self, y: Array) -> Tested:
        """Return the pooled tests (B, c) of the studies y (B, n, q)."""
        panel = self.design.panel
        rng = np.random.default_rng([panel.spec.seed, int(np.isnan(y).sum())])
        model = self.sampler.model
        y = y[:, panel.known]
        start = BatchFit(model.asked, self._imputation_rows(), panel.spec, model.start.groups).parameters(y)
        shown = ~np.isnan(start["estimate"])
        found = np.full((3, *shown.shape), np.nan)
        fitted = shown.any(axis=1)
        if fitted.any():
            mean, sigma = start["mean"][fitted], start["covariance"][fitted]
            analyse = each_slot(self.design, self.rows)
            tested = [analyse(each) for each in self._completed(y[fitted], mean, sigma, rng)]
            estimates = np.array([each.estimate for each in tested])
            variances = np.array([each.variance for each in tested])
            pooled = pool_estimable(estimates, variances, tested[0].df, panel)
            found[:, fitted] = pooled.estimate, pooled.total, pooled.df
        return Tested.where(shown & ~np.isnan(found[0]), *found)

    def _imputation_rows(self) -> Rows:
        """Return `rows` as contrasts of the imputation model, which frees the means that a formula ties."""
        own = slot_rows(outcome_design(self.sampler.model.asked))
        return own.take(np.array([label in self.rows.labels for label in own.labels]))

    def _completed(self, y: Array, mean: Array, sigma: Array, rng: np.random.Generator) -> Array:
        """Return imputations (m, B, n, q), NaN for those who lack a predictor. A chain starts at its study's fit."""
        factorisation = self.sampler.factorisation
        people = factorisation.order.rows
        slots = slots_by_name(self.design)
        formula = replace(
            factorisation.normal_formula(slots),
            y=y[:, people[:, None], slots],
            features=tuple(map(Regressor, self.sampler.model.design.x[people].T)),
            fitted=np.ones(len(people), bool),
        )
        start = mean[..., slots], sigma[:, formula.groups.family][..., slots[:, None], slots]
        normal = JointNormal(formula, *start)
        chains = Chains((normal,), {})
        known = self.design.panel.known
        completed = np.full((self.m, len(y), len(known), len(slots)), np.nan)
        for imputation in completed:
            normal.mean, normal.covariance = start
            normal.draw_values({}, (), rng)
            for _ in range(self.sampler.steps):
                chains.step(rng)
            imputation[:, np.flatnonzero(known)[people, None], slots] = normal.y
        return completed
