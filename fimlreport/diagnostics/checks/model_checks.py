"""All of the checks on one fit."""

import numpy as np

from fimlreport.diagnostics.checks.influence import influence_notes, largest_shifts
from fimlreport.diagnostics.checks.ranges import predictor_ranges, range_notes
from fimlreport.diagnostics.checks.residuals import residual_summaries, shape_notes, standardised
from fimlreport.methods.fiml import Fiml
from fimlreport.models.support import thin_pairs
from fimlreport.results.checks import Checks


def checks(fiml: Fiml) -> Checks:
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
