"""A simulated study as the analyses take it, for the methods that run on one study at a time."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design
from fimlreport.data.roles.censored import Censored
from fimlreport.data.roles.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.models.rows import Rows
from fimlreport.results.estimates import KEYS
from fimlreport.simulation.population import Limits
from fimlreport.spec import Spec

if TYPE_CHECKING:
    from fimlreport.analysis.study import Analysis


def as_analysis(design: Design, spec: Spec, values: Array) -> "Analysis":
    """Of one study's values (n, q). It holds what is simulated: those with every predictor, and no clinical outcome."""
    from fimlreport.analysis.study import Analysis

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
    return Analysis(simulated)


def one_by_one(method: str, design: Design, rows: Rows, spec: Spec, y: Array) -> Tested:
    """The method just as a study runs it, on y (B, n, q). A study's place and its holes set its seed."""
    found = np.full((3, len(y), len(rows.labels)), np.nan)
    for place, values in enumerate(y):
        seed = spec.seed + place + len(y) * int(np.isnan(values).sum())
        own = spec.model_copy(update={"seed": seed, "methods": (method,), "primary": None})
        if (table := _estimates(as_analysis(design, own, values), method)) is not None:
            places = {label: at for at, label in enumerate(zip(*(table[key] for key in KEYS), strict=True))}
            chosen = [places[label] for label in rows.labels]
            found[:, place] = [table[name].to_numpy()[chosen] for name in ("estimate", "se", "df")]
    return Tested(found[0], found[1] ** 2, found[2])


def _estimates(analysis: "Analysis", method: str) -> pd.DataFrame | None:
    """Without the notes, where they would take as long as the numbers."""

    def estimates() -> pd.DataFrame:
        if method == "mi":
            return analysis.mi.estimates
        if method == "ipw":
            return analysis.ipw.estimates
        return (analysis.fullest if method == analysis.fullest.method else analysis.result(method)).estimates

    return analysis.attempt(method, estimates)
