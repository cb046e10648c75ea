"""Each method as a function from simulated studies (B, n, q) to its tests (B, c) of the same rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fimlreport.analysis.batch import BatchFit
from fimlreport.analysis.rows import Rows, slot_values
from fimlreport.analysis.targets import padded
from fimlreport.data.design import Design, visit_design
from fimlreport.data.spec import Spec
from fimlreport.data.widened import Widened
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference import Tested
from fimlreport.engine.regressions import Regressions, Regressors
from fimlreport.results.estimates import KEYS

Estimator = Callable[[Array], Tested]
BATCHED = ("complete_case", "available_case", "fiml", "fiml_auxiliary")


def is_batched(method: str, spec: Spec) -> bool:
    """Sandwiches are worked out one fit at a time, and a known covariance changes least squares."""
    return method in BATCHED and not (spec.standard_errors == "sandwich" or spec.cluster or spec.known_covariance)


def estimator(method: str, design: Design, rows: Rows, spec: Spec | None = None) -> Estimator:
    """`spec` may differ from the design's own in the likelihood, standard errors and degrees of freedom."""
    spec, q = spec or design.panel.spec, len(design.panel.slots)
    if not is_batched(method, spec):
        return partial(_one_by_one, method, design, rows, spec)
    if method == "fiml_auxiliary" and isinstance(design, Widened):
        return BatchFit(design, padded(design, rows), spec).test
    design = design.narrow if isinstance(design, Widened) else design
    joint = method.startswith("fiml") or (method == "complete_case" and design.ties_visits)
    test = BatchFit(design, rows, spec).test if joint else _least_squares(design, rows)
    return lambda y: test(_complete_cases(y[..., :q]) if method == "complete_case" else y[..., :q])


def _complete_cases(y: Array) -> Array:
    missing = np.isnan(y)
    return np.where((missing & ~missing.all(axis=1, keepdims=True)).any(axis=2, keepdims=True), np.nan, y)


def _least_squares(design: Design, rows: Rows) -> Estimator:
    own = visit_design(design)
    values = slot_values(own)
    slots = [design.panel.slots.index(label[:2]) for label in rows.labels]
    regressors = [
        Regressors.of(own.matrix(slot), values[term][[slot]])
        for slot, (_, _, term) in zip(slots, rows.labels, strict=True)
    ]

    def test(y: Array) -> Tested:
        fits = [Regressions(each, y[..., slot]) for each, slot in zip(regressors, slots, strict=True)]
        estimate = np.hstack([each.estimates for each in fits])
        variance = np.hstack([each.unscaled * each.variance[:, None] for each in fits])
        return Tested.where(~np.isnan(estimate), estimate, variance, np.column_stack([each.df for each in fits]))

    return test


def _one_by_one(method: str, design: Design, rows: Rows, spec: Spec, y: Array) -> Tested:
    """The method just as a study runs it. Each study has a seed of its own, which its values set."""
    from fimlreport.analysis.session import Analysis

    panel, found = design.panel, np.full((3, len(y), len(rows.labels)), np.nan)
    for place, values in enumerate(y):
        seed = int(np.nansum(values).view(np.uint64))
        dataset = replace(panel.dataset, spec=spec.model_copy(update={"seed": seed, "methods": (method,)}))
        analysis = Analysis(replace(panel, y=values[:, : len(panel.slots)], dataset=dataset))
        if result := analysis.attempted(method):
            table = result.estimates
            places = {label: at for at, label in enumerate(zip(*(table[key] for key in KEYS), strict=True))}
            chosen = [places[label] for label in rows.labels]
            found[:, place] = [table[name].to_numpy()[chosen] for name in ("estimate", "se", "df")]
    return Tested(found[0], found[1] ** 2, found[2])
