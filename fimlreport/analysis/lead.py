"""Which method a report leads with, and whom it analyses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.analysis.explained_loss import association_explains_loss, binary_columns_lost_by_numbers
from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.fits import Fits
from fimlreport.methods.registry import LIKELIHOODS, METHODS, REFERENCE_BASED
from fimlreport.models.registry import unsupported
from fimlreport.notes import Note

EstimatesOf = Callable[[str], pd.DataFrame | None]  # a method's rows, or None if it fails


def lead_method(fits: Fits, methods: Sequence[str], estimates_of: EstimatesOf) -> str:
    """Return the method that `primary` names, or else the first in order of preference that can be worked out."""
    named = fits.panel.spec.primary
    for method in (named,) if named else _by_preference(fits, methods, estimates_of):
        if estimates_of(method) is not None:
            return method
    raise InputError(" ".join(note.message for note in fits.failures))


def _by_preference(fits: Fits, methods: Sequence[str], estimates_of: EstimatesOf) -> Iterator[str]:
    """Yield the methods in order of preference.

    A likelihood fit comes first, unless imputation keeps more people or columns, or models them more soundly.
    """
    panel = fits.panel
    order = sorted(methods, key=lambda name: METHODS[name].lead_order)
    if order[0] in LIKELIHOODS and "mi" in order:
        falls_short = (
            unsupported(panel, "leading")
            or leaves_people_out(panel, order[0], estimates_of)
            or association_explains_loss(fits.design)
            or binary_columns_lost_by_numbers(fits.design)
        )
        if falls_short and _imputation_can_lead(fits, estimates_of("mi")):
            yield "mi"
    yield from order


def _imputation_can_lead(fits: Fits, estimates: pd.DataFrame | None) -> bool:
    """Say whether imputation has an estimate of a `focus` effect."""
    if estimates is None or not fits.mi.model.start.converged:
        return False
    return bool(focus_rows(fits.panel, estimates)["estimate"].notna().any())


def leaves_people_out(panel: Panel, likelihood: str, estimates_of: EstimatesOf) -> bool:
    """Say whether a likelihood loses someone with an outcome, or some of their visits, for want of a predictor."""
    measured = panel.seen.any(axis=1)
    if panel.by_visit or (measured & ~panel.analysed).any():
        return True
    if panel.known[measured].all():
        return False
    # The fit tries to hold the other incomplete predictors, and gives them up where the data cannot support that.
    estimates = estimates_of(likelihood)
    return estimates is not None and bool(estimates["n"].max() < measured.sum())


def lead_participants(panel: Panel, lead: str, estimates: pd.DataFrame) -> Mask:
    """Mark the participants (n,) who have an outcome and whom the lead method, with these `estimates`, analyses."""
    measured = np.asarray(panel.seen.any(axis=1))
    if lead == "complete_case":
        return panel.complete
    if METHODS[lead].needs_predictors:
        return measured & panel.known
    if imputes(panel, lead):
        return np.asarray(panel.as_recorded.seen.any(axis=1))
    if panel.known[measured].all():
        return measured
    # A likelihood fit holds all the incomplete predictors that it can in principle, or else none.
    return panel.analysed if estimates["n"].max() >= panel.analysed.sum() else measured & panel.known


def imputes(panel: Panel, method: str) -> bool:
    """Say whether a method analyses imputed data sets."""
    return method == "mi" or (method in REFERENCE_BASED and options_of(panel).reference_variance == "rubin")


def lead_notes(lead: str, notes: list[Note]) -> list[Note]:
    """Return the notes, in which FIML's leaving people out is a warning only if it gives the headline."""
    if lead in LIKELIHOODS:
        return notes
    return [replace(note, level="info") if note.code == "unmodelled_predictor" else note for note in notes]
