"""The detection curve of each slot whose low values go missing, learned from a sample of its features."""

import numpy as np

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.features.detection import fit_curve
from fimlreport.engine.features.moderation import VariancePrior, fit_prior
from fimlreport.engine.regression.least_squares import Regressions, Regressors
from fimlreport.screening.chunk_settings import slot_regressors
from fimlreport.screening.chunks import split
from fimlreport.screening.fitting import SlotCurve
from fimlreport.screening.missingness import FEWEST_FEATURES, Detection

CELLS = 60_000  # about this many values make the sample
FEWEST = 300  # and at least this many features


def slot_curves(detection: Detection, design: Design) -> dict[int, SlotCurve]:
    """Fit the curve of each slot that needs one, and return them by slot."""
    features = detection.features
    curves = {}
    for slot, layer in enumerate(features.slot_layer):
        known = np.flatnonzero(detection.count[:, slot])
        run = detection.run[slot]
        if not detection.layers["rises"].iloc[layer] or len(known) < FEWEST_FEATURES:
            continue
        regressors = slot_regressors(design, slot, run)
        abundance = detection.abundance[:, layer]
        prior = (
            _variance_prior(regressors, features.values[:, slot], run) if features.spec.moderate else VariancePrior()
        )
        # Evenly through the order of abundance, so that the curve does not depend on the order of the features.
        ordered = known[np.lexsort((detection.count[known, slot], abundance[known]))]
        chosen = ordered[np.unique(np.linspace(0, len(known) - 1, max(CELLS // run.sum(), FEWEST)).astype(np.intp))]
        with np.errstate(all="ignore"):
            y = features.values[chosen, slot][:, run]
            curve = fit_curve(regressors, y, prior)
        curves[slot] = SlotCurve(run, regressors, curve, prior)
    return curves


def _variance_prior(regressors: Regressors, y: Array, run: Mask) -> VariancePrior:
    """Fit the prior of available cases, so that a feature with nothing missing has the same test by both methods."""
    fits = [Regressions(regressors, y[part][:, run]) for part in split(y)]
    return fit_prior(np.concatenate([each.variance for each in fits]), np.concatenate([each.df for each in fits]))
