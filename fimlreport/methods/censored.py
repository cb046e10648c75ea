"""The method `censored`, and what stands beside it: the same model with those cells missing, or at half their limit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.design import Design
from fimlreport.data.limits import assayed_cells, at_half_limit
from fimlreport.data.panel import Panel
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.protocol import FittedModel
from fimlreport.models.registry import model_of
from fimlreport.notes import Note, listed, warning
from fimlreport.results.estimates import KEYS, MethodResult

BESIDE = ("fiml", "half_limit")
MOSTLY = 0.8


def censored(model: FittedModel) -> MethodResult:
    """Return the censored model's result, with a warning about any slot whose values are mostly beyond a limit."""
    panel = model.panel
    notes = model.notes
    under, seen = assayed_cells(panel)
    shares = np.count_nonzero(under, axis=0) / np.maximum(seen.sum(axis=0), 1)
    if names := [name for name, share in zip(panel.slot_names, shares, strict=True) if MOSTLY < share < 1]:
        message = (
            f"Over {MOSTLY:.0%} of the values of {listed(names)} are beyond a limit."
            " Those estimates rest on the normal shape more than on measurements."
        )
        notes += (warning("mostly_censored", message),)
    return MethodResult(model.estimates, notes, model.facts)


def as_missing(model: FittedModel, study: Panel) -> MethodResult:
    """Return the result of a model that takes the study's values beyond a limit, if it has any, as missing."""
    if study.censored:  # the censored fit's notes say what is not estimable
        notes = _step_down_notes(model, study, "With values beyond a limit taken as missing", model.method)
    else:
        notes = model.notes
    return MethodResult(model.estimates, notes, model.facts)


def half_limit(design: Design) -> MethodResult:
    """Run FIML with half the limit for each value under it, and the limit itself for each value over it."""
    panel = design.panel
    model = model_of(replace(design, panel=at_half_limit(panel)))
    notes = _step_down_notes(model, panel, "With values put at half their limit", "half_limit")
    return MethodResult(model.estimates.assign(method="half_limit"), notes)


def _step_down_notes(model: FittedModel, study: Panel, setting: str, method: str) -> tuple[Note, ...]:
    """Tell where a fit to other values than the censored model's had to simplify its covariance."""
    notes = model.step_down_notes(f"The method {method}") if study.beyond_limits else []
    return tuple(warning(note.code, f"{setting}, {note.message[0].lower()}{note.message[1:]}") for note in notes)


def distortion(panel: Panel, censored: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Return the censored fit's focus rows, with the `other` estimate and its `shift` in their standard errors."""
    rows = focus_rows(panel, censored).join(other.set_index(KEYS)["estimate"].rename("other"), on=KEYS)
    return rows.assign(shift=(rows["other"] - rows["estimate"]) / rows["se"]).dropna(subset="shift")
