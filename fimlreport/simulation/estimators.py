"""Each method as a function from simulated studies (B, n, q) to its tests (B, c) of the same rows."""

from functools import partial

import numpy as np

from fimlreport.data.design import Design
from fimlreport.methods.batch_forms import Estimator
from fimlreport.methods.registry import METHODS
from fimlreport.models.registry import unsupported
from fimlreport.models.rows import Rows
from fimlreport.simulation.population import Limits
from fimlreport.simulation.studies import one_by_one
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
        return partial(one_by_one, method, design, rows, spec)
    test = batch(design, rows, spec)
    if not design.panel.censored:
        return test
    limits = Limits.of(design)
    return lambda y: test(np.where(limits.under(y), np.nan, y))
