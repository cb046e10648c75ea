"""Carry results over to a study that differs in a few keys. A key that is named nowhere here touches everything."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.assembly import assemble
from fimlreport.data.spelling import label_names, study_names
from fimlreport.spec import Spec

# Each set holds the keys that come after a stage, and so leave it as it was.
AFTER_IMPUTING = frozenset(
    {"title", "scenarios", "methods", "primary", "sensitivity", "weighting", "simulation", "measure_next"}
)
AFTER_ESTIMATING = AFTER_IMPUTING | {"imputation", "seed"}
AFTER_FITTING = AFTER_ESTIMATING | {"confidence", "degrees_of_freedom"}
AFTER_ASSEMBLING = AFTER_FITTING | {"covariance", "factors", "likelihood"}
AFTER_READING = AFTER_ASSEMBLING | {"standard_errors"}  # they decide whether incomplete predictors are modelled
METHOD_IGNORES = {
    **dict.fromkeys(("complete_case", "available_case", "fiml", "fiml_auxiliary"), AFTER_ESTIMATING),
    "mi": AFTER_IMPUTING,
}
RESULT_IGNORES = {
    "missingness": AFTER_ASSEMBLING - {"confidence"},
    "checks": AFTER_ESTIMATING - {"seed"},  # residuals beyond a limit are drawn
    "structures": AFTER_ESTIMATING,
}


def changed_keys(before: Spec, after: Spec) -> set[str]:
    return {key for key in Spec.model_fields if getattr(before, key) != getattr(after, key)}


def derived(earlier: Analysis, spec: Spec) -> Analysis | None:
    """The analysis of `spec`, with what `earlier` has that still holds. None if the tables must be read again."""
    before = earlier.panel.spec
    changed = changed_keys(before, spec)
    if not changed <= AFTER_READING or any(names(before) != names(spec) for names in (study_names, label_names)):
        return None
    analysis = Analysis(assemble(replace(earlier.panel.dataset, spec=spec)))
    pairs = (earlier.panel.y, analysis.panel.y), (earlier.design.x, analysis.design.x)
    if all(np.array_equal(old, new, equal_nan=True) for old, new in pairs):
        _carry(earlier, analysis, changed)
    return analysis


@contextmanager
def postponing(analysis: Analysis, method: str) -> Iterator[Analysis]:
    """The same analysis as though `method` did not apply. What is worked out on it is kept in `analysis`."""
    if "results" in vars(analysis):
        yield analysis
        return
    part = copy(analysis)  # it shares the fit and the methods' results
    for bound in ("sensitivity", "shown"):
        vars(part).pop(bound, None)
    vars(part)["methods"] = tuple(name for name in analysis.methods if name != method)
    yield part
    vars(analysis).update({name: vars(part)[name] for name in (*RESULT_IGNORES, "fullest", "mi") if name in vars(part)})


def _carry(earlier: Analysis, analysis: Analysis, changed: set[str]) -> None:
    """A cached_property keeps its value in vars(). Nothing that is carried may lead back to the earlier Spec."""
    if changed <= AFTER_FITTING and "model" in vars(earlier.fiml):
        vars(analysis.fiml)["model"] = replace(earlier.fiml.model, design=analysis.design)
    for name, ignored in RESULT_IGNORES.items():
        if changed <= ignored and name in vars(earlier):
            vars(analysis)[name] = vars(earlier)[name]
    for method, ignored in METHOD_IGNORES.items():
        if changed <= ignored and method in earlier._results:
            analysis._results[method] = earlier._results[method]
