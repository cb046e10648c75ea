"""Every method's fit to one chunk of features, before anything that needs all of them.

A method gives either `unscaled` and `scaled`, whose product is a variance that is yet to be moderated, or a final
`variance`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from fimlreport.engine.arrays import Array, Mask, quadratic
from fimlreport.engine.inference import f_tests
from fimlreport.engine.inference.satterthwaite import Tested, as_fraction
from fimlreport.engine.mixed.random_intercept import RandomIntercept
from fimlreport.engine.regression.least_squares import Regressions
from fimlreport.models.batch import Arrays
from fimlreport.screening.borrowing.corrections import corrections
from fimlreport.screening.chunk_settings import ChunkSettings
from fimlreport.screening.joint import joint_models
from fimlreport.screening.keys import BORROWED, CENSORED, CURVE
from fimlreport.screening.responses import Responses
from fimlreport.screening.slot_models import DetectionModel, SlotFit, SlotModel, fit_borrowing

Models = Mapping[int, SlotModel]  # by their place among the settings' regressions


def fit_chunk(settings: ChunkSettings, models: Models, responses: Responses) -> Arrays:
    """Fit some features by every method, and return arrays whose keys are 'method.name'."""
    seen = ~np.isnan(responses.y)
    counts = _counts(settings, seen)
    available = _available_cases(settings, models, responses)
    results = {"available_case": available | counts, "complete_case": available | counts}
    if not settings.single_slot:
        results["complete_case"] = _complete_cases(settings, models, responses, seen)
    if "fiml" in settings.methods:
        results["fiml"] = _fiml(settings, models, responses, available) | counts
    completed: dict[int, Array] = {}
    for method in (CURVE, CENSORED):
        if targets := places_of(method, models):
            fits = fit_borrowing(models, targets, responses)
            results[method] = _final(fit.tested for fit in fits.values())
            completed |= {place: _completed(models[place], responses, fit) for place, fit in fits.items()}
    if settings.kernels:
        joint = _joint_residuals(settings, responses, results["fiml"])
        results[BORROWED] = corrections(settings.kernels, models, responses, joint, completed)
    return {f"{method}.{name}": array for method, arrays in results.items() for name, array in arrays.items()}


def _completed(model: SlotModel, responses: Responses, fit: SlotFit) -> Array:
    """Return the residuals (B, n) of the measured values, and the expected ones of the undetected."""
    assert isinstance(model, DetectionModel)
    sought = ~np.isnan(model.rows_of(responses.y)) | (model.undetected(responses).side != 0)
    return np.where(sought, fit.residuals, np.nan)


def _joint_residuals(settings: ChunkSettings, responses: Responses, fiml: Arrays) -> Array | None:
    """Return the joint model's residuals (B, q, n), if it was fitted."""
    if "covariance" not in fiml:
        return None
    return responses.y - (responses.designs(settings.joint.x) @ fiml["mean"]).mT


def places_of(method: str, models: Models) -> list[int]:
    """List the regressions that `detection_curve` fits, or those that `censored` does."""
    known = {place: model.midpoints is None for place, model in models.items() if isinstance(model, DetectionModel)}
    return [place for place, limited in known.items() if method == (CENSORED if limited else CURVE)]


def measured_only(models: Models) -> dict[int, SlotModel]:
    """Return the models without their curves and limits."""
    return {place: SlotModel(m.slots, m.regressors, m.block, m.block_prior) for place, m in models.items()}


def _final(tests: Iterable[Tested]) -> Arrays:
    listed = list(tests)
    return {name: np.hstack([getattr(each, name) for each in listed]) for name in ("estimate", "variance", "df")}


def _available_cases(settings: ChunkSettings, models: Models, responses: Responses) -> Arrays:
    """Fit each slot on its own, and each change or crossover within the participants who have two visits."""
    if settings.blocked:
        with np.errstate(all="ignore"):
            fits = [model.fit(responses) for model in measured_only(models).values()]
        terms = len(settings.slots[0].contrasts)
        scaled = np.column_stack([fit.variance for fit in fits]).repeat(terms, axis=1)
        return _final(fit.tested for fit in fits) | {"scaled": scaled}
    further = settings.regressions[len(settings.slots) :]
    changes = () if settings.crossover else further
    extended = responses.with_changes([each.slots for each in changes])
    parts = [
        _least_squares(SlotModel((place,), settings.slots[each.slots[-1]]), extended)
        for place, each in enumerate((*settings.regressions[: len(settings.slots)], *changes))
    ]
    if settings.crossover:
        parts += [_within_participants(model, responses) for model in further]
    results = {name: np.hstack([part[name] for part in parts]) for name in ("estimate", "unscaled", "scaled", "df")}
    results["count"] = np.hstack([part["count"] for part in parts])
    return results | {"inverse": parts[0]["inverse"]} if settings.single_slot else results


def _least_squares(model: SlotModel, responses: Responses) -> Arrays:
    if responses.weights is None:
        fit = responses.regress(model.regressors, model.slots[0])
        return _by_row(fit, fit.squares, estimate=fit.estimates, unscaled=fit.unscaled, inverse=fit.inverse)
    seen = model.seen(responses)
    return _weighted_least_squares(seen, model.contrasts(seen))


def _within_participants(model: SlotModel, responses: Responses) -> Arrays:
    """Regress a layer's periods with an intercept for each participant, by taking out each one's weighted means."""
    y = responses.y[:, list(model.slots)]
    seen = ~np.isnan(y)
    seen &= seen.sum(axis=1, keepdims=True) > 1
    weights = seen * (1.0 if responses.weights is None else responses.weights[:, list(model.slots)])
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    y = np.where(seen, y - (shares * np.nan_to_num(y)).sum(axis=1, keepdims=True), np.nan)
    shared = model.regressors.x.reshape(*y.shape[1:], -1)
    x = shared - np.einsum("bvn,vnp->bnp", shares, shared)[:, None]
    x[..., 0] = shared[..., 0]
    fit = RandomIntercept(x.reshape(len(y), -1, x.shape[3]), y.reshape(len(y), -1), None, weights.reshape(len(y), -1))
    fit.count = np.count_nonzero(seen.any(axis=1), axis=1)
    fit.df = fit.df - np.maximum(fit.count - 1, 0)
    return _weighted_least_squares(fit, model.regressors.contrasts)


def _weighted_least_squares(seen: RandomIntercept, contrasts: Array) -> Arrays:
    weighted = seen.at(np.zeros(len(seen.df)))
    estimate = np.where(seen.estimable(contrasts), weighted.coefficients @ contrasts.T, np.nan)
    unscaled = np.where(seen.identifies(contrasts), quadratic(contrasts, weighted.inverse), np.nan)
    return _by_row(seen, weighted.squares, estimate=estimate, unscaled=unscaled, inverse=weighted.inverse)


def _by_row(fit: Regressions | RandomIntercept, squares: Array, **arrays: Array) -> Arrays:
    """Add to the `arrays` each feature's residual variance, df and number of values, repeated for each of its rows."""
    by_feature = {"scaled": squares / np.maximum(fit.df, 1), "df": fit.df, "count": fit.count.astype(float)}
    rows = arrays["estimate"].shape[1]
    return arrays | {name: values[:, None].repeat(rows, axis=1) for name, values in by_feature.items()}


def _counts(settings: ChunkSettings, seen: Mask) -> Arrays:
    """Count the participants who have each slot, each layer, and anything."""
    by_layer = np.asarray(seen.reshape(len(seen), settings.layers, -1, seen.shape[2]).any(axis=2))
    masks = {"by_slot": seen, "by_layer": by_layer, "n": by_layer.any(axis=1)}
    return {name: np.count_nonzero(mask, axis=-1).astype(float) for name, mask in masks.items()}


def _complete_cases(settings: ChunkSettings, models: Models, responses: Responses, seen: Mask) -> Arrays:
    """Fit the participants who have every slot that anyone has for the feature."""
    complete = (seen | ~seen.any(axis=2, keepdims=True)).all(axis=1, keepdims=True)
    kept = replace(responses, y=responses.y + np.where(complete, 0, np.nan))
    results = joint_models(settings.joint, kept) if settings.shared_means else _available_cases(settings, models, kept)
    return results | _counts(settings, seen & complete)


def _fiml(settings: ChunkSettings, models: Models, responses: Responses, available: Arrays) -> Arrays:
    if settings.blocked:
        attempt = np.where(np.isnan(responses.y).all(axis=(1, 2)), np.nan, 0)
        if settings.single_slot:
            return available | {"attempt": attempt}
        fits = fit_borrowing(measured_only(models), list(models), responses)
        return _final(fit.tested for fit in fits.values()) | {"attempt": attempt}
    if settings.single_slot:
        return _single_slot(settings, responses, available)
    results = joint_models(settings.joint, responses)
    return results if responses.weights is None else _weighted(settings, responses, results, available)


def _weighted(settings: ChunkSettings, responses: Responses, joint: Arrays, available: Arrays) -> Arrays:
    """Allow for precision weights in the joint model's rows, which were fitted without them.

    A row of counts with nothing to borrow is its weighted regression's. Any other keeps its estimate, and the prior on
    its variance follows its mean weight, as in limma-trend.
    """
    assert responses.weights is not None
    concerns = settings.joint.concerns
    shares = concerns / np.maximum(concerns.sum(axis=1, keepdims=True), 1)
    trend = np.where(concerns.any(axis=1), (1 / responses.weights).mean(axis=2) @ shares.T, 1)
    results = joint | {"scaled": joint["scaled"] / trend, "unscaled": joint["unscaled"] * trend}
    missing = np.isnan(responses.y)
    lacking = (missing & ~missing.all(axis=1, keepdims=True)).any(axis=2)
    own = (trend != 1) & ~(lacking @ concerns.T) & (settings.twins >= 0) & settings.joint.reml
    for name in ("estimate", "unscaled", "scaled", "df"):
        results[name] = np.where(own, available[name][:, settings.twins], results[name])
    return results


def _single_slot(settings: ChunkSettings, responses: Responses, available: Arrays) -> Arrays:
    """With one slot the likelihood's maximum is least squares, and only ML's divisor differs."""
    results = {name: available[name] for name in ("estimate", "unscaled", "scaled", "df")}
    regressors = settings.slots[0]
    contrasts = regressors.contrasts
    tested = settings.joint.tested
    if not settings.joint.reml:
        results["df"] = np.where(available["df"] > 0, available["count"], 0.0)
        results["scaled"] = available["scaled"] * available["df"] / np.maximum(results["df"], 1)
    precision: Array | float = 1 if responses.weights is None else responses.weights[:, 0].mean(axis=1, keepdims=True)
    fraction = 1 - quadratic(contrasts, np.eye(contrasts.shape[1])) / (results["unscaled"] * precision)
    covariance = contrasts[tested] @ available["inverse"] @ contrasts[tested].T
    wald, kept = f_tests.wald(results["estimate"][:, tested], covariance)
    scaled = results["scaled"][:, 0]
    complete = available["count"] == len(regressors.x)
    return results | {
        "fraction": as_fraction(np.where(complete, 0, fraction)),
        "attempt": np.where(available["count"][:, 0] > 0, 0, np.nan),
        "wald": wald / np.where(scaled > 0, scaled, np.nan),
        "tested": kept.sum(axis=1, dtype=float),
    }
