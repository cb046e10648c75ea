"""Each method as a function from simulated studies (B, n, q) to its tests (B, c) of the same rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign, outcome_design, slots_by_name
from fimlreport.data.design import Design
from fimlreport.data.roles.censored import Censored
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.batch_forms import Estimator, each_slot
from fimlreport.methods.fits import Fits
from fimlreport.methods.imputation.factorisation import Chains
from fimlreport.methods.imputation.normal import JointNormal
from fimlreport.methods.imputation.pooling import pool_estimable
from fimlreport.methods.imputation.regressors import Regressor
from fimlreport.methods.imputation.sampler import Sampler
from fimlreport.methods.registry import METHODS, Standalone
from fimlreport.models.batch import BatchFit
from fimlreport.models.registry import unsupported
from fimlreport.models.rows import Rows, slot_rows
from fimlreport.results.estimates import KEYS
from fimlreport.simulation.population import Limits
from fimlreport.spec import Spec


def is_batched(method: str, design: Design, spec: Spec) -> bool:
    """Whether the method's batch form serves. It does not with a known covariance, or a likelihood's sandwich."""
    form = METHODS[method].simulated
    if form.batch is None or unsupported(design.panel, "batches") or spec.known_covariance:
        return False
    return not (spec.standard_errors == "sandwich" and form.fits_likelihood(design))


def estimator(method: str, design: Design, rows: Rows, spec: Spec | None = None) -> Estimator:
    """Return the method as a function of simulated studies.

    `spec` may differ from the design's own in the likelihood, errors, df and imputations, and in being pooled.
    """
    spec = spec or design.panel.spec
    batch = METHODS[method].simulated.batch
    if batch is None or not is_batched(method, design, spec):
        return partial(_one_by_one, method, design, rows, spec)
    test = batch(design, rows, spec)
    if not design.panel.censored:
        return test
    limits = Limits.of(design)
    return lambda y: test(np.where(limits.under(y), np.nan, y))


def as_fits(design: Design, spec: Spec, values: Array) -> Fits:
    """Make a study of simulated values (n, q). It holds those with every predictor, and no clinical outcome."""
    panel = design.panel
    known = panel.known
    q = len(panel.slots)
    added = zip(design.added if isinstance(design, AugmentedDesign) else (), values[known, q:].T, strict=True)
    under = Limits.of(design).under(values)[known, :q] if panel.censored else None
    simulated = replace(
        panel,
        dataset=replace(panel.dataset, spec=spec),
        y=values[known, :q],
        variables={name: variable.take(known) for name, variable in panel.variables.items()},
        origin=panel.origin[known],
        auxiliary={name: Variable(name, column[:, None]) for name, column in added},
        clinical=None,
        unmodelled=(),
        by_visit=(),
        recorded=None,
        censored=None if under is None else Censored(under, np.zeros_like(under)),
    )
    return Fits(simulated)


def _one_by_one(method: str, design: Design, rows: Rows, spec: Spec, y: Array) -> Tested:
    """Run the method on each of y (B, n, q) just as a study does, seeded by its place and its missing values."""
    declared = METHODS[method]
    assert isinstance(declared, Standalone)
    found = np.full((3, len(y), len(rows.labels)), np.nan)
    for place, values in enumerate(y):
        seed = spec.seed + place + len(y) * int(np.isnan(values).sum())
        own = spec.model_copy(update={"seed": seed, "methods": (method,), "primary": None})
        fits = as_fits(design, own, values)
        if (table := fits.attempt(method, partial(declared.estimates, fits))) is not None:
            places = {label: at for at, label in enumerate(zip(*(table[key] for key in KEYS), strict=True))}
            chosen = [places[label] for label in rows.labels]
            found[:, place] = [table[name].to_numpy()[chosen] for name in ("estimate", "se", "df")]
    return Tested(found[0], found[1] ** 2, found[2])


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
            mean = start["mean"][fitted]
            sigma = start["covariance"][fitted]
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
