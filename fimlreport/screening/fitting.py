"""Every method's fit to one chunk of features, before anything that needs all of them."""

from dataclasses import dataclass, replace

import numpy as np

from fimlreport.engine.arrays import Array, Mask, quadratic
from fimlreport.engine.features.detection import DetectionCurve, DetectionFit
from fimlreport.engine.features.moderation import VariancePrior
from fimlreport.engine.inference import f_tests
from fimlreport.engine.inference.satterthwaite import as_fraction
from fimlreport.engine.regression.least_squares import Regressions, Regressors
from fimlreport.models.batch import Arrays
from fimlreport.screening.baselines import Responses
from fimlreport.screening.chunk_settings import ChunkSettings
from fimlreport.screening.joint import joint_models


@dataclass(frozen=True)
class SlotCurve:
    """What `detection_curve` needs at one slot."""

    run: Mask  # (n,)
    regressors: Regressors  # of those who were run
    curve: DetectionCurve
    prior: VariancePrior


def fit_chunk(settings: ChunkSettings, curves: dict[int, SlotCurve], values: Array, baselines: Array) -> Arrays:
    """Fit values (B, q, n) with their baselines (B, k, n), and return arrays whose keys are 'method.name'."""
    responses = Responses.of(values, baselines)
    seen = ~np.isnan(responses.y)
    regressions = _regress(settings, responses)
    results = {"available_case": _by_slot(regressions) | _counts(settings, seen)}
    results["complete_case"] = (
        results["available_case"] if settings.single_slot else _complete_cases(settings, responses, seen)
    )
    if "fiml" in settings.methods:
        joint = (
            _single_slot(settings, regressions[0]) if settings.single_slot else joint_models(settings.joint, responses)
        )
        results["fiml"] = joint | {name: results["available_case"][name] for name in ("n", "by_slot", "by_layer")}
    if curves:
        results["detection_curve"] = _detection(settings, curves, values)
    return {f"{method}.{name}": array for method, arrays in results.items() for name, array in arrays.items()}


def _regress(settings: ChunkSettings, responses: Responses) -> list[Regressions]:
    return [responses.regress(regressors, slot) for slot, regressors in enumerate(settings.slots)]


def _by_slot(regressions: list[Regressions]) -> Arrays:
    terms = len(regressions[0].regressors.contrasts)
    return {
        "estimate": np.hstack([each.estimates for each in regressions]),
        "unscaled": np.hstack([each.unscaled for each in regressions]),
        "scaled": np.column_stack([each.variance for each in regressions]).repeat(terms, axis=1),
        "df": np.column_stack([each.df for each in regressions]).repeat(terms, axis=1),
    }


def _counts(settings: ChunkSettings, seen: Mask) -> Arrays:
    """Count the participants who have each slot, each layer, and anything."""
    by_layer = np.asarray(seen.reshape(len(seen), settings.layers, -1, seen.shape[2]).any(axis=2))
    masks = {"by_slot": seen, "by_layer": by_layer, "n": by_layer.any(axis=1)}
    return {name: np.count_nonzero(mask, axis=-1).astype(float) for name, mask in masks.items()}


def _complete_cases(settings: ChunkSettings, responses: Responses, seen: Mask) -> Arrays:
    """Fit the participants who have every slot that anyone has for the feature."""
    complete = (seen | ~seen.any(axis=2, keepdims=True)).all(axis=1, keepdims=True)
    kept = replace(responses, y=responses.y + np.where(complete, 0, np.nan))
    results = joint_models(settings.joint, kept) if settings.shared_means else _by_slot(_regress(settings, kept))
    return results | _counts(settings, seen & complete)


def _single_slot(settings: ChunkSettings, regressions: Regressions) -> Arrays:
    """With one slot the likelihood's maximum is least squares, and only ML's divisor differs."""
    results = _by_slot([regressions])
    contrasts = settings.slots[0].contrasts
    tested = settings.joint.tested
    if not settings.joint.reml:
        results["df"] = np.where(results["df"] > 0, regressions.count[:, None], 0.0)
        results["scaled"] = regressions.squares[:, None] / np.maximum(results["df"], 1)
    fraction = 1 - quadratic(contrasts, np.eye(contrasts.shape[1])) / results["unscaled"]
    covariance = contrasts[tested] @ regressions.inverse @ contrasts[tested].T
    wald, kept = f_tests.wald(results["estimate"][:, tested], covariance)
    scaled = results["scaled"][:, 0]
    return results | {
        "fraction": as_fraction(fraction),
        "attempt": np.where(regressions.count > 0, 0, np.nan),
        "wald": wald / np.where(scaled > 0, scaled, np.nan),
        "tested": kept.sum(axis=1, dtype=float),
    }


def _detection(settings: ChunkSettings, curves: dict[int, SlotCurve], values: Array) -> Arrays:
    size, q, _ = values.shape
    terms, p = settings.slots[0].contrasts.shape
    results = {name: np.full((size, q, terms), np.nan) for name in ("estimate", "variance", "df")}
    theta = np.full((size, q, p + 1), np.nan)
    for slot, own in curves.items():
        y = values[:, slot, own.run]
        if len(members := np.flatnonzero(~np.isnan(y).all(axis=1))):
            with np.errstate(all="ignore"):
                fitted = DetectionFit(own.regressors, y[members], own.curve, own.prior)
                tested = fitted.test()
            for name, found in results.items():
                found[members, slot] = getattr(tested, name)
            theta[members, slot] = fitted.mode.theta
    return {name: found.reshape(size, -1) for name, found in results.items()} | {"theta": theta}
