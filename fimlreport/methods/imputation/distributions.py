"""Observed against imputed values, and the chains' paths, as summaries that show no one participant."""

import numpy as np
import pandas as pd

from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.methods.imputation.completed import Imputations

MOST_SLOTS = 8
QUANTILES = {"p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9}


def _shown(imputations: Imputations) -> list[int]:
    """The slots with the most imputed values, of those with enough of both kinds."""
    model = imputations.model
    panel = imputations.model.panel
    drawn = (panel.due & (model.missing & ~model.unidentified)[:, : len(panel.slots)]).sum(axis=0)
    enough = (drawn >= SMALLEST_CELL) & ((panel.seen & (panel.under == 0)).sum(axis=0) >= 2 * SMALLEST_CELL)
    return sorted(int(slot) for slot in np.argsort(-drawn, kind="stable")[:MOST_SLOTS] if enough[slot])


def distributions(imputations: Imputations) -> pd.DataFrame:
    """Quantiles of each kind of value, in the observed values' SDs from their mean."""
    panel = imputations.model.panel
    y = next(imputations.batches()).y
    found = []
    for slot in _shown(imputations):
        drawn = imputations.model.missing[:, slot]
        observed = panel.y[~drawn, slot]
        for kind, values in (("Observed", observed), ("Imputed", y[:, drawn, slot])):
            quantiles = np.nanquantile((values - observed.mean()) / observed.std(), list(QUANTILES.values()))
            found.append((panel.slot_names[slot], kind, *quantiles.round(2)))
    return pd.DataFrame(found, columns=["slot", "values", *QUANTILES])


def paths(imputations: Imputations) -> pd.DataFrame:
    """By step, the mean of each slot's imputed values over all chains, from its last value, in SDs between chains."""
    slots = _shown(imputations)
    trace = imputations.trace
    moved = (trace - trace[:, -1:]).mean(axis=0)[:, slots] / trace[:, -1, slots].std(axis=0, ddof=1)
    return pd.DataFrame(moved, columns=[imputations.model.panel.slot_names[slot] for slot in slots])
