"""Carry results over to a study that differs in a few keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.assembly import assemble
from fimlreport.data.panel import Panel
from fimlreport.data.spelling import label_names, study_names
from fimlreport.methods.registry import METHODS
from fimlreport.spec import Spec
from fimlreport.spec.stages import AFTER_ASSEMBLING, AFTER_ESTIMATING, AFTER_FITTING, AFTER_READING

# The keys that leave each of these cached results as it was.
RESULT_IGNORES = {
    "missingness": AFTER_ASSEMBLING - {"confidence"},
    "checks": AFTER_ESTIMATING - {"seed"},  # residuals beyond a limit are drawn
    "structures": AFTER_ESTIMATING,
}


def derived(earlier: Analysis, spec: Spec) -> Analysis | None:
    """Return the analysis of `spec`, with what `earlier` has that still holds; or None if the tables must be reread."""
    before = earlier.panel.spec
    changed = {key for key in Spec.model_fields if getattr(before, key) != getattr(spec, key)}
    if not changed <= AFTER_READING or any(names(before) != names(spec) for names in (study_names, label_names)):
        return None
    if _unquoted(before) == _unquoted(spec):
        changed -= {"sensitivity"}
    analysis = Analysis(assemble(replace(earlier.panel.dataset, spec=spec)))
    pairs = [(earlier.panel.y, analysis.panel.y), (earlier.design.x, analysis.design.x)]
    is_same_model = earlier.panel.many_outcomes == analysis.panel.many_outcomes
    is_same_model &= _derived(earlier.panel) == _derived(analysis.panel)
    if earlier.panel.baselines and analysis.panel.baselines:
        pairs.append((earlier.panel.baselines.values, analysis.panel.baselines.values))
    if is_same_model and all(np.array_equal(old, new, equal_nan=True) for old, new in pairs):
        _carry(earlier, analysis, changed)
    return analysis


def _derived(panel: Panel) -> list[str]:
    """Name the auxiliaries that the study did not give, and that any of several keys may take away."""
    return [name for name, each in panel.auxiliary.items() if each.is_derived]


def _unquoted(spec: Spec) -> dict[str, object]:
    """Return the keys of `sensitivity` that bear on any method. The slider's place only says what to quote."""
    return spec.sensitivity.model_dump(exclude_defaults=True, exclude={"at", "curve"}) if spec.sensitivity else {}


def _carry(earlier: Analysis, analysis: Analysis, changed: set[str]) -> None:
    """Hand on what the `changed` keys leave alone. Nothing that is handed on may lead back to the earlier Spec."""
    # Where outcomes are far from normal, the degrees of freedom also decide whether the fit has robust errors.
    regroups = "degrees_of_freedom" in changed and analysis.panel.is_far_from_normal
    if changed <= AFTER_FITTING and not regroups:
        analysis.fiml.adopt_fits(earlier.fiml)
    for name, ignored in RESULT_IGNORES.items():
        if changed <= ignored and name in earlier.cache:
            analysis.cache[name] = earlier.cache[name]
    for method, result in earlier.finished.items():
        if changed <= METHODS[method].ignores:
            analysis.finished[method] = result


@contextmanager
def postponing(analysis: Analysis, method: str) -> Iterator[Analysis]:
    """Yield the same analysis as though `method` did not apply. What is worked out on it is kept in `analysis`."""
    if "results" in analysis.cache:
        yield analysis
        return
    part = copy(analysis)  # it shares the fits and the finished methods
    part.cache = {
        name: value
        for name, value in analysis.cache.items()
        if name not in ("sensitivity", "relations", "subgroups", "shown", "shown_subgroups")
    }
    part.cache["methods"] = tuple(name for name in analysis.methods if name != method)
    yield part
    analysis.cache.update({name: part.cache[name] for name in (*RESULT_IGNORES, "imputation") if name in part.cache})
