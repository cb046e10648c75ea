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
from fimlreport.engine.borrowing.links import Link, Links
from fimlreport.engine.borrowing.working_model import WorkingModel
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.models.batch import Arrays
from fimlreport.screening.responses import Responses
from fimlreport.screening.slot_models import SlotModel

NEARLY_ALL = 0.9  # if the first step takes in this share of the missing values, the rest go along with them


@dataclass(frozen=True)
class SlotKernel:
    kernel: Kernel
    reach: Mask  # (n,) the samples that have a lender
    partial: Mask  # (n,) and those that lack one
    weights: tuple[float, ...]  # of the lenders


def corrections(
    kernels: Mapping[int, SlotKernel],
    models: Mapping[int, SlotModel],
    responses: Responses,
    joint: Array | None,
    completed: Mapping[int, Array],
) -> Arrays:
    """Return the fields of `Correction`, each (B, slots, terms), with zeros where nothing is borrowed.

    With them come the working model's variances `before`, from the measured values, and `after`, from everyone's.
    `joint` has the joint model's residuals (B, q, n), if it was fitted. `completed` has the residuals (B, n) of
    each slot with a detection curve or limits, with their expectations in the undetected cells.
    """
    size, q, _ = responses.y.shape
    shape = (size, q, len(models[0].regressors.contrasts))
    results = {name: np.zeros(shape) for name in ("shift", "explained", "doubt", "before", "after")}
    links = Links(own_residuals(models, responses) if joint is None else joint)
    for slot, kernel in kernels.items():
        y = completed.get(slot, responses.y[:, slot])
        if not len(members := np.flatnonzero(has_enough(y, models[slot]))):
            continue
        own = responses if len(members) == size else responses.take(members)
        link = links.to(slot).take(members)
        for name, values in _two_steps(kernel, models[slot], own, slot, y[members], link).items():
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


def with_link(model: WorkingModel, link: Link) -> WorkingModel:
    """Add what the links predict to the features' own predictors."""
    covariate = link.prediction / np.linalg.norm(link.prediction, axis=1, keepdims=True).clip(1e-300)
    return replace(model, own=np.hstack([model.own, covariate[:, None]]))


def _first_step(link: Link, seen: Mask, wanted: Mask, taught: Mask) -> Array:
    """Return how far (B, n) the first step takes each sample in, for features with enough links to be `taught` (B,).

    Its slopes are what the lenders add to the measured samples' links. If the missing samples have weaker ones, as when
    a strong link is lost along with the slot, they go only that part of the way, and the second step does the rest.
    """
    missing = wanted & ~seen
    share = (link.mean_strength(missing) / link.mean_strength(seen).clip(1e-300)).clip(0, 1) * taught[:, None]
    reached = share * (missing & (link.strength > 0))
    nearly_all = reached.sum(axis=1) > NEARLY_ALL * np.count_nonzero(missing, axis=1)
    return np.where(nearly_all[:, None], wanted, seen + reached)


def _two_steps(kernel: SlotKernel, model: SlotModel, responses: Responses, slot: int, y: Array, link: Link) -> Arrays:
    """Correct for the samples that have a link, and then for the rest."""
    working = working_model(model, responses, slot)
    contrasts = model.regressors.contrasts
    seen = ~np.isnan(y)
    wanted = seen | kernel.reach
    taught = np.where(link.strength > 0, y, np.nan)
    middle = _first_step(link, seen, wanted, has_enough(taught, model, links=1))

    shape = (len(y), len(contrasts))
    total = {name: np.zeros(shape) for name in ("shift", "explained", "doubt")}
    doubts = np.zeros((2, *shape))
    unseen = np.zeros(shape)
    loadings = np.zeros((2, *shape, kernel.kernel.z.shape[1]))
    steps = [(with_link(working, link), taught, seen.astype(float), middle), (working, y, middle, wanted.astype(float))]
    for step, (regression, values, start, end) in enumerate(steps):
        if len(some := np.flatnonzero((end > start).any(axis=1))):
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


def own_residuals(models: Mapping[int, SlotModel], responses: Responses) -> Array:
    """Return the residuals (B, q, n) of each slot's own regression."""
    residuals = responses.y.copy()
    for slot in np.flatnonzero(~np.isnan(residuals).all(axis=(0, 2))).tolist():
        regressors = models[slot].regressors
        residuals[:, slot] -= responses.regress(regressors, slot).coefficients @ regressors.x.T
    return residuals
