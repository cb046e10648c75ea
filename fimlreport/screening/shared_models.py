"""What the features of each slot share, learned from a sample of them: priors, and a detection curve."""

from dataclasses import replace

import numpy as np

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.features.blocks import fit_block_prior
from fimlreport.engine.features.detection import DetectionCurve, DetectionFit
from fimlreport.engine.features.detection_curve import fit_curve
from fimlreport.engine.features.moderation import VariancePrior, VarianceTrend, fit_trend
from fimlreport.screening.chunk_settings import ChunkSettings
from fimlreport.screening.chunks import split
from fimlreport.screening.keys import CENSORED, CURVE
from fimlreport.screening.missingness import FEWEST_FEATURES, Detection
from fimlreport.screening.responses import Responses
from fimlreport.screening.slot_models import DetectionModel, SlotModel, scarcity

CELLS = 60_000  # about this many values make the sample
FEWEST = 300  # and at least this many features
LIGHTLY_CENSORED = 0.1  # the share up to which the measured values show a feature's variance


def shared_models(detection: Detection, settings: ChunkSettings) -> dict[int, SlotModel]:
    """Return the model of each of the settings' regressions, by its place, with what its features share."""
    features = detection.features
    models = {}
    for place, model in enumerate(settings.regressions):
        layer = features.slot_layer[model.slots[0]]
        known = np.flatnonzero(detection.count[:, list(model.slots)].any(axis=1))
        if features.layers[layer] in features.limited:
            method = CENSORED if len(known) else ""
        else:
            rises = detection.layers["rises"].iloc[layer] and len(known) >= FEWEST_FEATURES
            method = CURVE if rises and not features.spec.baseline else ""
        uses_blocks = settings.blocked or (model.block is not None and method in settings.methods)
        if uses_blocks and len(known) and features.spec.moderate:
            sample = Responses.of(features, _sample(detection, model, known))
            model = replace(model, block_prior=fit_block_prior(model.seen(sample)))
        if method in settings.methods:
            with np.errstate(all="ignore"):
                model = _detection_model(detection, model, known, method == CENSORED)
        models[place] = model
    return models


def _sample(detection: Detection, model: SlotModel, known: Index) -> Index:
    """Choose features evenly through the order of abundance, so that nothing depends on the features' own order."""
    slot = model.slots[0]
    abundance = detection.abundance[known, detection.features.slot_layer[slot]]
    ordered = known[np.lexsort((detection.count[known, slot], abundance))]
    size = max(CELLS // max(detection.run[list(model.slots)].sum(), 1), FEWEST)
    return ordered[np.unique(np.linspace(0, len(known) - 1, size).astype(np.intp))]


def _detection_model(detection: Detection, plain: SlotModel, known: Index, limited: bool) -> DetectionModel:
    features = detection.features
    sample = Responses.of(features, _sample(detection, plain, known))
    seen = plain.seen(sample)
    model = DetectionModel(
        plain.slots,
        plain.regressors,
        plain.block,
        plain.block_prior,
        curve=DetectionCurve(float(np.nanmean(seen.y, axis=1).mean()), float(np.nanstd(seen.y)) or 1),
        midpoints=None if limited else np.where(detection.run[list(plain.slots)].ravel(), 0, np.nan),
        trend=VarianceTrend(VariancePrior()),
        reml=features.spec.likelihood == "reml" or not limited,
    )
    if features.spec.moderate:
        model = replace(model, trend=_variance_trend(detection, model, known))
    if limited:
        return model
    ratio = model.test_seen(seen)[0]
    undetected = model.undetected(sample)
    prior = model.trend.at(scarcity(seen.y, undetected))

    def fit(curve: DetectionCurve, midpoints: Array) -> DetectionFit:
        return DetectionFit(seen, ratio, model.with_curve(curve, midpoints).undetected(sample), curve, prior)

    return model.with_curve(*fit_curve(seen.y, undetected.side > 0, fit))


def _variance_trend(detection: Detection, model: DetectionModel, known: Index) -> VarianceTrend:
    """Fit the prior to the features' measured values, leaving out those whose variance a sharp limit cuts."""
    parts = []
    for part in split(detection.features.values):
        if len(members := known[(known >= part.start) & (known < part.stop)]):
            responses = Responses.of(detection.features, members)
            seen = model.seen(responses)
            variance = seen.at(model.test_seen(seen)[0]).squares / np.maximum(seen.df, 1)
            parts.append(np.column_stack([variance, seen.df, scarcity(seen.y, model.undetected(responses))]))
    table = np.concatenate(parts)
    if model.midpoints is None:
        table = table[table[:, 2] <= max(LIGHTLY_CENSORED, np.median(table[:, 2]))]
    return fit_trend(table[:, 0], table[:, 1], table[:, 2:])
