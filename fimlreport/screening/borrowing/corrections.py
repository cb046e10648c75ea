"""What the lenders add to each feature of a chunk, beyond what the feature's own layers and visits gave it.

A missing value whose sample has the feature elsewhere has been borrowed for already, so only what the lenders say
beyond those linked values counts. For the other missing values, all that they say counts. The two steps add up.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.borrowing.correction import correct
from fimlreport.engine.borrowing.kernel import Kernel
from fimlreport.engine.borrowing.working_model import WorkingModel
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.models.batch import Arrays
from fimlreport.screening.responses import Responses
from fimlreport.screening.slot_models import SlotModel

FEW_LEFT = 0.05  # if a smaller share of the missing values has no link, they go along with the first step


@dataclass(frozen=True)
class SlotKernel:
    kernel: Kernel
    reach: Mask  # (n,) the samples that have a lender
    weights: tuple[float, ...]  # of the lenders


def corrections(
    kernels: Mapping[int, SlotKernel],
    models: Mapping[int, SlotModel],
    responses: Responses,
    joint: tuple[Array, Array] | None,
    completed: Mapping[int, Array],
) -> Arrays:
    """Return the fields of `Correction`, each (B, slots, terms), with zeros where nothing is borrowed.

    With them come the working model's variances `before`, from the measured values, and `after`, from everyone's.
    `joint` has the joint model's residuals (B, q, n) and covariances (B, q, q), if it was fitted. `completed` has the
    residuals (B, n) of each slot with a detection curve or limits, with their expectations in the undetected cells.
    """
    size, q, _ = responses.y.shape
    shape = (size, q, len(models[0].regressors.contrasts))
    results = {name: np.zeros(shape) for name in ("shift", "explained", "doubt", "before", "after")}
    expected = None if joint is None else _expected_residuals(*joint)
    for slot, kernel in kernels.items():
        y = completed.get(slot, responses.y[:, slot])
        if not len(members := np.flatnonzero(has_enough(y, models[slot]))):
            continue
        own = responses if len(members) == size else responses.take(members)
        if expected is None or slot in completed:
            linked = other_residuals(models, own, slot)
        else:
            linked = expected[members, slot, None]
        for name, values in _two_steps(kernel, models[slot], own, slot, y[members], linked).items():
            results[name][members, slot] = values
    return results


def has_enough(y: Array, model: SlotModel, links: int = 0) -> Mask:
    """Mark the features (B,) whose values vary, and leave half a handful of df."""
    spare = np.count_nonzero(~np.isnan(y), axis=1) - np.count_nonzero(model.regressors.x.any(axis=0)) - links
    return np.asarray((spare >= HANDFUL / 2) & (np.fmin.reduce(y, axis=1) < np.fmax.reduce(y, axis=1)))


def working_model(model: SlotModel, responses: Responses, slot: int) -> WorkingModel:
    """Return the slot's regression among everyone, with the features' baselines, precision weights and blocks."""
    weights = responses.kept.astype(float)
    if responses.weights is not None:
        own = responses.weights[:, slot]
        weights *= np.nan_to_num(own / np.nanmean(own, axis=1, keepdims=True), nan=1)
    ratio = None
    if model.block is not None:
        with np.errstate(all="ignore"):
            ratio = np.nan_to_num(model.test_seen(model.seen(responses))[0])
    return WorkingModel(model.regressors.x, responses.standard_own.mT, weights, model.block, ratio)


def with_links(model: WorkingModel, linked: Array) -> WorkingModel:
    """Add the `linked` values (B, m, n) to the features' own predictors, with zero for NaN."""
    covariates = np.where(np.isnan(linked), 0, linked)
    covariates /= np.linalg.norm(covariates, axis=2, keepdims=True).clip(1e-300)
    return replace(model, own=np.hstack([model.own, covariates]))


def _two_steps(
    kernel: SlotKernel, model: SlotModel, responses: Responses, slot: int, y: Array, linked: Array
) -> Arrays:
    """Correct for the samples that have `linked` values (B, m, n), which are NaN elsewhere, and then for the rest."""
    working = working_model(model, responses, slot)
    contrasts = model.regressors.contrasts
    seen = ~np.isnan(y)
    wanted = seen | kernel.reach
    has_link = np.asarray(~np.isnan(linked).all(axis=1))
    taught = np.where(has_link, y, np.nan)
    by_link = (has_link & wanted & ~seen).any(axis=1) & has_enough(taught, model, linked.shape[1])
    middle = seen | (has_link & wanted & by_link[:, None])
    few_left = np.count_nonzero(wanted & ~middle, axis=1) < FEW_LEFT * np.count_nonzero(wanted & ~seen, axis=1)
    middle[few_left] = wanted[few_left]

    shape = (len(y), len(contrasts))
    total = {name: np.zeros(shape) for name in ("shift", "explained", "doubt")}
    doubts = np.zeros((2, *shape))
    unseen = np.zeros(shape)
    loadings = np.zeros((2, *shape, kernel.kernel.z.shape[1]))
    for step, (regression, values, start, end) in enumerate(
        [(with_links(working, linked), taught, seen, middle), (working, y, middle, wanted)]
    ):
        if len(some := np.flatnonzero((end & ~start).any(axis=1))):
            found, loadings[step, some] = correct(
                kernel.kernel, regression.take(some), values[some], contrasts, start[some], end[some]
            )
            doubts[step, some] = found.doubt
            unseen[some] = found.unseen  # the last step's, which reaches everyone
            total["shift"][some] += found.shift
            total["explained"][some] += found.explained
    alignment = np.vecdot(*loadings) / np.linalg.norm(loadings, axis=3).prod(axis=0).clip(1e-300)
    total["doubt"] = doubts.sum(axis=0) + 2 * alignment * np.sqrt(doubts.clip(0).prod(axis=0)) + unseen
    alone = working.among(~np.isnan(responses.y[:, slot]))
    variance = alone.variance(np.where(alone.weights > 0, responses.y[:, slot], 0))[:, None]
    return total | {"before": variance * alone.unscaled(contrasts), "after": variance * working.unscaled(contrasts)}


def _expected_residuals(residuals: Array, covariance: Array) -> Array:
    """Return (B, q, n) what the joint model expects of each slot from the feature's other slots; NaN with none."""
    seen = ~np.isnan(residuals)
    expected = np.zeros(residuals.shape)
    if len(linked := np.flatnonzero(seen.any(axis=2).sum(axis=1) > 1)):
        expected[linked] = Conditional(residuals[linked].mT, covariance[linked]).held_out.mT
    return np.where(seen.sum(axis=1, keepdims=True) > seen, expected, np.nan)


def other_residuals(models: Mapping[int, SlotModel], responses: Responses, slot: int) -> Array:
    """Return (B, m, n) the residuals of the feature's other slots, as a factored likelihood takes them."""
    size, q, n = responses.y.shape
    residuals = []
    for other in (other for other in range(q) if other != slot and not np.isnan(responses.y[:, other]).all()):
        regressors = models[other].regressors
        residuals.append(responses.y[:, other] - responses.regress(regressors, other).coefficients @ regressors.x.T)
    return np.stack(residuals, axis=1) if residuals else np.zeros((size, 0, n))
