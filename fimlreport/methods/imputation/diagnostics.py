"""Checks on the imputation model and its chains, as summaries that show no one participant."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.methods.imputation.completed import Imputations
from fimlreport.methods.imputation.model import ImputationModel
from fimlreport.notes import Note, counted, info, listed

MOST_SLOTS = 8
QUANTILES = {"p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9}


def _shown(imputations: Imputations) -> list[int]:
    """Return the slots with the most imputed values, of those with enough observed and enough imputed."""
    model = imputations.model
    panel = imputations.model.panel
    drawn = (panel.due & (model.missing & ~model.unidentified)[:, : len(panel.slots)]).sum(axis=0)
    enough = (drawn >= SMALLEST_CELL) & (panel.within_limits.sum(axis=0) >= 2 * SMALLEST_CELL)
    return sorted(int(slot) for slot in np.argsort(-drawn, kind="stable")[:MOST_SLOTS] if enough[slot])


def distributions(imputations: Imputations) -> pd.DataFrame:
    """Return quantiles of each slot's observed and imputed values, in observed SDs from the observed mean."""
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
    """Return each step's mean imputed value at each slot, less the last step's, in SDs between chains."""
    slots = _shown(imputations)
    trace = imputations.trace
    moved = (trace - trace[:, -1:]).mean(axis=0)[:, slots] / trace[:, -1, slots].std(axis=0, ddof=1)
    return pd.DataFrame(moved, columns=[imputations.model.panel.slot_names[slot] for slot in slots])


def chain_drift(imputations: Imputations) -> pd.DataFrame:
    """Return how far the mean of each slot's imputed values moved in the chains' second half, in SDs between chains."""
    model = imputations.model
    trace = imputations.trace
    filled = np.asarray(model.missing.any(axis=0) & ~model.unidentified.any(axis=0))[: len(model.panel.slots)]
    slots = np.flatnonzero(filled & (imputations.sampler.steps > 1))
    moves = (trace[:, -1] - trace[:, trace.shape[1] // 2])[:, slots]
    spread = trace[:, -1, slots].std(axis=0, ddof=1)
    error = moves.std(axis=0, ddof=1) / np.sqrt(len(trace))
    names = [model.panel.slot_names[slot] for slot in slots]
    return pd.DataFrame({"slot": names, "drift": moves.mean(axis=0) / spread, "monte_carlo_se": error / spread})


def model_notes(model: ImputationModel) -> Iterator[Note]:
    """Say where the imputation model departs from what the study asked for, and what it leaves unfilled."""
    panel = model.panel
    spec = panel.spec
    binary = (outcome for (outcome, _), own in zip(panel.slots, model.binary, strict=False) if own)
    drawn = [*(each.name for each in model.drawn), *dict.fromkeys(binary)]
    if drawn and spec.imputation and spec.imputation.model == "normal":
        yield info("mi_chained", f"A normal model cannot draw {listed(drawn)}, so imputation is chained.")
    if not drawn and spec.imputation and spec.imputation.model == "chained":
        yield info("unused_key", "'imputation: model' is chained, but with no incomplete category that is normal.")
    if model.design.panel.spec.structures != spec.structures:
        yield info("mi_covariance", "Here imputation uses an unstructured covariance, whatever 'covariance' says.")
    if model.analysed.ties_visits and not panel.crossover:
        yield info(
            "mi_each_visit",
            "The formula shares effects between visits, but imputed data are analysed at each visit on its own. "
            "So multiple imputation is a different analysis from FIML here.",
        )
    if (empty := model.unidentified[:, : len(panel.slots)] & panel.due).any():
        where = listed(panel.slot_names[slot] for slot in np.flatnonzero(empty.any(axis=0)))
        message = f"Not imputed: {counted(int(empty.sum()), 'value')} of {where}, which the data cannot predict."
        yield info("not_imputed", f"{message} Estimates that need them are not estimable.")
