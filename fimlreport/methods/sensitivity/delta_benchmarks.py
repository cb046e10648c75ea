"""Differences that the data do show, for a reader to set a delta against."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.methods.sensitivity.delta import DeltaAdjustment
from fimlreport.models.fiml import as_joint
from fimlreport.models.registry import unsupported


@dataclass(frozen=True)
class SeenDifference:
    """How those who lack a value differ, at another slot, from those who have it."""

    slot: int
    in_sd: float  # those who lack the value less those who have it, given the predictors
    lacking: int  # how many of the former have this slot


def seen_difference(delta: DeltaAdjustment, slot: int) -> SeenDifference | None:
    """Compare those who lack a slot with those who have it, in the slot most like it that enough of both have."""
    if unsupported(delta.panel, "refitting"):  # this too reads the joint fit of independent participants
        return None
    model = as_joint(delta.fiml).model
    q = len(delta.panel.slots)
    seen = model.used
    lacking = delta.steps[:, slot] > 0
    having = seen[:, slot]
    counts = np.count_nonzero(seen[lacking], axis=0)
    enough = (counts >= np.maximum(SMALLEST_CELL, lacking.sum() / 4)) & (seen[having].sum(axis=0) >= SMALLEST_CELL)
    if not (model.converged and enough.any()):
        return None
    covariance = model.covariances.mean(axis=0)
    other = int(np.where(enough, covariance[slot] ** 2 / covariance[range(q), range(q)], -1).argmax())
    residuals = delta.panel.y[:, other] - model.design.x @ model.mean_matrix[:, other]
    gap = residuals[lacking & seen[:, other]].mean() - residuals[having & seen[:, other]].mean()
    return SeenDifference(other, float(gap / np.sqrt(covariance[other, other])), int(counts[other]))
