"""Which method a report leads with, and whom it analyses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.fits import Fits
from fimlreport.methods.imputation.model import clinical_columns
from fimlreport.methods.registry import LIKELIHOODS, METHODS, REFERENCE_BASED
from fimlreport.models.augmentation import as_numbers
from fimlreport.models.registry import unsupported
from fimlreport.notes import Note

BY_CHANCE = 0.01  # the share of studies in which an association seems to explain a loss that it has no part in
ROUNDING = 1e-8  # a sum of squares of indicators that is under this is zero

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

    A likelihood fit comes first, unless imputation keeps people or columns that it needs, or has sounder errors.
    """
    panel = fits.panel
    order = sorted(methods, key=lambda name: METHODS[name].lead_order)
    if order[0] in LIKELIHOODS and "mi" in order:
        falls_short = unsupported(panel, "leading") or leaves_people_out(panel, order[0], estimates_of)
        if (falls_short or association_explains_loss(fits.design)) and _imputation_can_lead(fits, estimates_of("mi")):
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


def association_explains_loss(design: Design) -> bool:
    """Say whether who lacks an assay goes with columns of the association, which imputation holds and FIML does not.

    That is so where all cases are assayed and only some controls. Each incomplete slot's absence has an F test of those
    columns, given the predictors and the complete outcomes. A study that names its covariance has chosen its model.
    """
    panel = design.panel
    outside = as_numbers(each for name, each in clinical_columns(panel).items() if name not in panel.auxiliary)
    if not (outside and panel.spec.groups_may_differ):
        return False
    held = np.column_stack([design.x, panel.y[:, panel.seen.all(axis=0)]])
    whole = np.column_stack([held, mean_filled(np.column_stack([*outside.values()]))])
    whole = whole @ standardiser(whole)
    incomplete = np.flatnonzero(panel.unmeasured.any(axis=0))
    for slot in incomplete:
        due = panel.due[:, slot]
        if _f_test(whole[due], held.shape[1], panel.unmeasured[due, slot].astype(float)) < BY_CHANCE / len(incomplete):
            return True
    return False


def _f_test(x: Array, first: int, y: Array) -> float:
    """Return the p-value of the columns of x (n, p) from `first` on, in the linear regression of y (n,)."""
    fits = [LeastSquares(columns) for columns in (x[:, :first], x)]
    without, given = (((y[:, None] - fit.x @ fit.solve(y[:, None])) ** 2).sum() for fit in fits)
    tested = fits[1].kept.sum() - fits[0].kept.sum()
    df = len(y) - fits[1].kept.sum()
    if min(tested, df) < 1 or without < ROUNDING:
        return 1.0
    return float(fdtrc(tested, df, max(without - given, 0) / tested / (max(given, ROUNDING) / df)))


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
