"""A simulated study as the analyses take it, for the methods that run on one study at a time."""

from dataclasses import replace
from functools import partial

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design
from fimlreport.data.roles.censored import Censored
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.fits import Fits
from fimlreport.methods.registry import METHODS, Standalone
from fimlreport.models.rows import Rows
from fimlreport.results.estimates import KEYS
from fimlreport.simulation.population import Limits
from fimlreport.spec import Spec


def as_fits(design: Design, spec: Spec, values: Array) -> Fits:
    """Make a study of simulated values (n, q). It holds those with every predictor, and no clinical outcome."""
    panel = design.panel
    known = design.panel.known
    q = len(design.panel.slots)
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


def one_by_one(method: str, design: Design, rows: Rows, spec: Spec, y: Array) -> Tested:
    """The method just as a study runs it, on y (B, n, q). A study's place and its holes set its seed."""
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
