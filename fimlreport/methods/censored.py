"""The method `censored`, and what stands beside it: the same model with those cells missing, or at half their limit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.fiml import Fiml
from fimlreport.models.joint import fallback_notes
from fimlreport.notes import Note, listed, warning
from fimlreport.results.estimates import KEYS, MethodResult

BESIDE = ("fiml", "half_limit")
MOSTLY = 0.8


def censored(fiml: Fiml) -> MethodResult:
    """`fiml` is of a panel with limits."""
    panel = fiml.panel
    result = fiml.result
    shares = np.count_nonzero(panel.under, axis=0) / np.maximum(panel.seen.sum(axis=0), 1)
    if not len(most := np.flatnonzero((shares > MOSTLY) & (shares < 1))):
        return result
    message = (
        f"Over {MOSTLY:.0%} of the values of {listed(panel.slot_names[slot] for slot in most)} are beyond a limit."
    )
    note = warning("mostly_censored", f"{message} Those estimates rest on the normal shape more than on measurements.")
    return replace(result, notes=(*result.notes, note))


def measured_only(design: Design) -> Design:
    """The design with every censored cell missing."""
    panel = design.panel
    if panel.censored is None:
        return design
    return replace(design, panel=replace(panel, y=np.where(panel.under != 0, np.nan, panel.y), censored=None))


def as_missing(design: Design, auxiliary: bool) -> MethodResult:
    """What is not estimable is for that fit's notes to say."""
    fiml = Fiml(measured_only(design), auxiliary)
    notes = _own_covariance(fiml, "With values beyond a limit taken as missing", fiml.method)
    return replace(fiml.result, notes=notes if design.panel.beyond_limits else ())


def _own_covariance(fiml: Fiml, setting: str, method: str) -> tuple[Note, ...]:
    """Such a fit has other values than the censored one, so it may have to step down where that one does not."""
    notes = fallback_notes(replace(fiml.narrowed, dependent=()), f"The method {method}")
    return tuple(warning(note.code, f"{setting}, {note.message[0].lower()}{note.message[1:]}") for note in notes)


def half_limit(design: Design) -> MethodResult:
    """FIML with half the limit for each value under it, and the limit itself for each value over it."""
    panel = design.panel
    assert panel.censored is not None
    filled = Fiml(replace(design, panel=replace(panel, y=panel.y + panel.censored.to_half, censored=None)))
    notes = _own_covariance(filled, "With values put at half their limit", "half_limit")
    return MethodResult(filled.estimates.assign(method="half_limit"), notes if panel.beyond_limits else ())


def limit_counts(panel: Panel) -> pd.DataFrame:
    """For each slot, the values that were measured, under a limit, over one, and not measured."""
    under, over = (panel.under > 0).sum(axis=0), (panel.under < 0).sum(axis=0)
    return pd.DataFrame(panel.slots, columns=["outcome", "time"]).assign(
        measured=panel.seen.sum(axis=0) - under - over,
        under=under,
        over=over,
        not_measured=panel.unmeasured.sum(axis=0),
        planned=panel.due.sum(axis=0),
    )


def distortion(panel: Panel, censored: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """The censored fit's focus rows, with the `other` method's estimate and its `shift` in their standard errors."""
    rows = focus_rows(panel, censored).join(other.set_index(KEYS)["estimate"].rename("other"), on=KEYS)
    return rows.assign(shift=(rows["other"] - rows["estimate"]) / rows["se"]).dropna(subset="shift")
