"""Each method as a function from simulated studies (B, n, q) to its tests (B, c) of the same rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design
from fimlreport.data.roles.censored import Censored
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.batch_forms import Estimator
from fimlreport.methods.fits import Fits
from fimlreport.methods.registry import METHODS, Standalone
from fimlreport.models.registry import unsupported
from fimlreport.models.rows import Rows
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
