"""The samples to send for a layer that they lack, in the order that most narrows a typical feature's interval."""

import numpy as np
import pandas as pd

from fimlreport.engine.borrowing.kernel import SHARES
from fimlreport.engine.borrowing.prediction import best_samples
from fimlreport.errors import InputError
from fimlreport.models.rows import focus_terms
from fimlreport.screening.fits import ScreenFits


def next_samples(fits: ScreenFits) -> pd.DataFrame:
    """Rank the samples that lack each layer and visit. It names them.

    `se_ratio` is the standard error of the `focus` effects once a sample and those before it are measured, over
    today's, for a feature whose lenders explain the layer's mean share of variance. Blocks are not allowed for.
    """
    panel = fits.panel
    slots = [slot for slot, run in enumerate(panel.seen.T) if run.any() and not run.all()]
    if not slots:
        raise InputError("Every sample has every layer, so there is none to send.")
    return pd.concat([_ranked(fits, slot) for slot in slots], ignore_index=True)


def _ranked(fits: ScreenFits, slot: int) -> pd.DataFrame:
    panel = fits.panel
    regressors = fits.settings.slots[slot]
    terms = [term for _, _, term in fits.slot_labels[: len(regressors.contrasts)]]
    targets = regressors.weights[np.isin(terms, focus_terms(panel))]
    z = np.zeros((len(panel.y), 0))
    ratio = 0.0
    if slot in fits.kernels:
        kernel = fits.kernels[slot].kernel
        share = float(kernel.prior @ SHARES)
        ratio = share / (1 - share)
        z = kernel.z * np.sqrt(ratio)
    penalty = np.append(np.full(regressors.x.shape[1], 1e-8), np.ones(z.shape[1]))
    order, added = best_samples(np.hstack([regressors.x, z]), penalty, targets, panel.seen[:, slot])
    variances = (1 + ratio) * (targets**2).sum() + added
    layer, time = panel.slots[slot]
    table = {"rank": np.arange(len(order)) + 1, "id": np.array(panel.participant_ids(), object)[order], "assay": layer}
    when = {"time": time} if panel.visits else {}
    return pd.DataFrame(table | when | {"se_ratio": np.sqrt(variances[1:] / variances[0])})
