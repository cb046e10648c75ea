"""The checks on one fit: its residuals, the predictors' ranges, and the influence of single participants."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.data.panel import Panel
from fimlreport.diagnostics.residuals import residual_summaries, shape_notes, standardised
from fimlreport.engine.inference.sandwich import by_participant, influence
from fimlreport.models.fiml import Fiml
from fimlreport.models.registry import unsupported
from fimlreport.models.rows import focus_terms
from fimlreport.models.support import thin_pairs
from fimlreport.notes import Note, info, listed, warning
from fimlreport.results.diagnostics import Checks
from fimlreport.results.estimates import KEYS


def checks(fiml: Fiml) -> Checks:
    """Run every check on one fit."""
    model = fiml.model
    panel = fiml.panel
    fitted = model.means
    raw = np.where(model.used & model.converged, model.with_censored_drawn(panel.y) - fitted, np.nan)
    residuals = standardised(model, raw)
    shape, quantiles, binned = residual_summaries(panel, residuals, fitted)
    ranges = predictor_ranges(panel)
    moved = largest_shifts(fiml)
    notes = (*range_notes(ranges), *shape_notes(panel, shape), *influence_notes(moved))
    return Checks(thin_pairs(model), ranges, shape, quantiles, binned, moved, notes)


NARROW = 0.6  # of everyone's range, under which a predictor's range among those with an outcome is limited


def predictor_ranges(panel: Panel) -> pd.DataFrame:
    """Set the middle 90% of each numeric predictor among those with each incomplete slot beside everyone's."""
    found = []
    for variable in (panel.variables[name] for name in panel.predictors):
        if variable.levels is not None or variable.scope != "participant":
            continue
        values = variable.values[:, 0]
        low, high = np.nanquantile(values, [0.05, 0.95])
        for name, seen in zip(panel.slot_names, (panel.seen & ~np.isnan(variable.values)).T, strict=True):
            if high > low and 1 < seen.sum() < len(seen):
                own = np.quantile(values[seen], [0.05, 0.95])
                coverage = max(min(values[seen].max(), high) - max(values[seen].min(), low), 0) / (high - low)
                shown = own if seen.sum() >= 2 * SMALLEST_CELL else (np.nan, np.nan)
                everyone = (low, high) if len(seen) >= 2 * SMALLEST_CELL else (np.nan, np.nan)
                found.append((variable.name, name, seen.sum(), *shown, *everyone, coverage))
    columns = ["predictor", "slot", "n", "low", "high", "overall_low", "overall_high", "coverage"]
    return pd.DataFrame(found, columns=columns).sort_values("coverage", kind="stable", ignore_index=True)


def range_notes(ranges: pd.DataFrame) -> Iterator[Note]:
    for predictor, rows in ranges[ranges["coverage"] < NARROW].groupby("predictor", sort=False):
        span = f"{rows['coverage'].min():.0%}"
        if rows["coverage"].nunique() > 1:
            span = f"as little as {span}"
        message = (
            f"Those with {listed(rows['slot'], joiner='or')} span a limited range of {predictor} ({span} of"
            " everyone's)."
        )
        yield warning("limited_range", f"{message} Beyond it, the fitted line is an extrapolation.")


INFLUENTIAL = 1.0  # standard errors
INFLUENCE_CELLS = 3e7  # participants times coefficients; with more, no one participant matters


def largest_shifts(fiml: Fiml) -> pd.DataFrame:
    """Return, to first order, the most that leaving out one participant would move each `focus` effect."""
    panel = fiml.panel
    solution = fiml.model.solution
    columns = [*KEYS, "largest_shift", "participant"]
    if unsupported(panel, "refitting"):
        return pd.DataFrame(columns=columns)
    if not fiml.model.converged or len(panel.y) * fiml.model.design.size > INFLUENCE_CELLS:
        return pd.DataFrame(columns=columns)
    rows = fiml.rows.at_visits(panel, focus_terms(panel)).padded(fiml.model.design)
    standard = rows.contrasts @ solution.problem.to_raw
    direct, indirect = influence(solution, by_participant(solution), standard @ solution.local.beta_jacobian)
    errors = np.sqrt(fiml.inference.test(rows).variance)
    moves = np.abs(direct[0] @ (standard[0] @ solution.point.phi[0]).T + indirect[0])
    usable = np.flatnonzero(solution.problem.estimable(standard)[0] & (errors > 0))
    found = [(*rows.labels[row], moves[:, row].max() / errors[row], moves[:, row].argmax()) for row in usable]
    return pd.DataFrame(found, columns=columns).sort_values("largest_shift", ascending=False, ignore_index=True)


def influence_notes(moved: pd.DataFrame) -> Iterator[Note]:
    if len(large := moved[moved["largest_shift"] > INFLUENTIAL]):
        what = f"{listed(large['term'].unique())} for {listed(large['outcome'].unique())}"
        yield info(
            "influential",
            f"One participant alone moves {what} by up to {large['largest_shift'].max():.1f} standard errors.",
        )
