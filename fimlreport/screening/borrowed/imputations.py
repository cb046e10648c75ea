"""A layer with its missing values drawn many times, from the model by which it borrows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr, ndtri_exp

from fimlreport.engine.arrays import Array
from fimlreport.engine.borrowing.links import Links
from fimlreport.engine.borrowing.prediction import drawn_values, fitted_variances
from fimlreport.engine.borrowing.working_model import WorkingModel
from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed
from fimlreport.screening.borrowing.corrections import has_enough, own_residuals, with_link, working_model
from fimlreport.screening.chunks import split
from fimlreport.screening.fits import NEEDS, ScreenFits
from fimlreport.screening.keys import BORROWED
from fimlreport.screening.responses import Responses
from fimlreport.screening.slot_models import DetectionModel


def borrowing_layers(fits: ScreenFits) -> list[str]:
    """List the layers that borrow, and refuse a screen that has none."""
    if not fits.kernels:
        raise InputError(f"This takes a screen with the method {BORROWED}, which needs {NEEDS[BORROWED]}.")
    return list(dict.fromkeys(fits.panel.slots[slot][0] for slot in fits.kernels))


def completed_layers(fits: ScreenFits, layer: str, m: int) -> Iterator[pd.DataFrame]:
    """Return m tables of the layer's samples by its features, on the scale that was analysed, made as they are read."""
    layers = borrowing_layers(fits)
    if layer not in layers:
        hint = nearest(layer, layers)
        raise InputError(f"'{layer}' is no layer that borrows from others, as {listed(layers)} can.{hint}")
    if fits.spec.baseline:
        raise InputError("Imputations are of values, not of changes. Leave out 'baseline' to draw them.")
    if m < 1:
        raise InputError(f"The number of imputations cannot be {m}.")
    return (_completed_layer(fits, layer, number) for number in range(m))


def _completed_layer(fits: ScreenFits, layer: str, number: int) -> pd.DataFrame:
    features = fits.features
    panel = fits.panel
    present = features.present[:, features.layers.index(layer)]
    parts = []
    for slot, (_, time) in ((slot, place) for slot, place in enumerate(panel.slots) if place[0] == layer):
        values = features.values[:, slot].copy()
        for place, part in enumerate(split(features.values) if slot in fits.kernels else ()):
            seeds = [fits.spec.seed, number, slot]
            values[part] = _completed(fits, slot, Responses.of(features, part), seeds, place)
        keys = {fits.spec.id or "id": panel.participant_ids()} | ({fits.spec.time: time} if fits.spec.time else {})
        names = [name.removeprefix(f"{layer}.") for name in features.columns[layer][present]]
        table = pd.concat([pd.DataFrame(keys), pd.DataFrame(values[present].T, columns=names)], axis=1)
        parts.append(table if panel.eligible is None else table[panel.eligible[:, panel.times.index(time)]])
    return pd.concat(parts, ignore_index=True)


def _completed(fits: ScreenFits, slot: int, responses: Responses, seeds: list[int], chunk: int) -> Array:
    """Return one draw (B, n) of some features. One with too few values keeps its empty cells."""
    model = fits.models[slot]
    kernel = fits.kernels[slot].kernel
    result = responses.y[:, slot].copy()
    if not len(members := np.flatnonzero(has_enough(result, model))):
        return result
    rng = np.random.default_rng([*seeds, chunk + 1])
    responses = responses.take(members)
    y = _with_undetected(model, responses, rng) if isinstance(model, DetectionModel) else result[members]
    plain = working_model(model, responses, slot)

    def drawn(regression: WorkingModel, values: Array) -> Array:
        # Every chunk takes the same donors, so that features go together in the draws as they do in the data.
        noise = _donated_noise(fits, slot, regression, values, np.random.default_rng([*seeds, 0]), rng)
        return drawn_values(kernel, regression, values, fits.kernels[slot].partial, noise, rng)

    draws = drawn(plain, y)
    link = Links(own_residuals(fits.models, responses)).to(slot)
    taught = np.where(link.strength > 0, y, np.nan)
    if len(some := np.flatnonzero(has_enough(taught, model, links=1))):
        # The two draws share their noise. A sample whose links are weaker than the measured ones' lies between them.
        share = (link.strength[some] / link.mean_strength(~np.isnan(y))[some]).clip(0, 1)
        draws[some] += share * (drawn(with_link(plain, link).take(some), taught[some]) - draws[some])
    result[members] = np.where(np.isnan(y), draws, y)
    return result


def _donated_noise(
    fits: ScreenFits, slot: int, everyone: WorkingModel, y: Array, shared: np.random.Generator, own: np.random.Generator
) -> Array:
    """Return noise for `drawn_values`: the standardised residuals of donors among the samples, with random signs."""
    kernel = fits.kernels[slot].kernel
    n, k = kernel.z.shape
    model = everyone.among(~np.isnan(y))
    y = np.nan_to_num(y)
    residuals = model.whiten(model.residuals(y[:, None]))[:, 0]
    along = residuals @ kernel.basis
    kept = 1 / np.sqrt(1 + kernel.eigenvalues / fitted_variances(kernel, model, y).penalty[:, 0])
    unexplained = (residuals - (along * (1 - kept)) @ kernel.basis.T) * (model.weights > 0)

    def donated(pool: Array, count: int) -> Array:
        donors = shared.choice(np.flatnonzero(fits.panel.seen[:, slot]), count)
        scale = np.sqrt(np.vecdot(pool, pool) / np.count_nonzero(model.weights, axis=1)).clip(1e-300)
        values = pool[:, donors] / scale[:, None] * shared.choice([-1, 1], count)
        return np.asarray(np.where(model.weights[:, donors] > 0, values, own.standard_normal(values.shape)))

    return np.hstack([donated(unexplained, 2 * n), donated(residuals - unexplained, k)])


def _with_undetected(model: DetectionModel, responses: Responses, rng: np.random.Generator) -> Array:
    """Return the values (B, n), with each undetected one drawn given that it was, under drawn coefficients."""
    with np.errstate(all="ignore"):
        fit = model.fit(responses)
    eigenvalues, vectors = np.linalg.eigh(np.nan_to_num(fit.covariance))
    errors = np.sqrt(eigenvalues.clip(0)) * rng.standard_normal(eigenvalues.shape)
    seen = model.seen(responses)
    mean = seen.predict(fit.coefficients + np.vecdot(vectors, errors[:, None]))
    side, limit = model.undetected(responses)
    variance = fit.variance[:, None]
    # A value is undetected if, with a blur of the curve's width added, it is beyond the limit; or else by chance.
    spread = np.sqrt(variance + model.curve.width**2)
    z = side * (limit - mean) / spread
    floor = model.curve.floor
    z = np.where(rng.random(z.shape) * (floor + (1 - floor) * ndtr(z)) < floor, np.inf, z)
    blurred = side * ndtri_exp(log_ndtr(z) - rng.standard_exponential(z.shape))
    draws = mean + (variance * blurred + np.sqrt(variance) * model.curve.width * rng.standard_normal(z.shape)) / spread
    return np.where(side != 0, draws, seen.y)
