"""Put each layer on a log scale on which its samples can be compared, or refuse where the data cannot say how."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from fimlreport.data.design import model_design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.data.screen.links import MAIN
from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.data.screen.scales import (
    PANEL,
    are_counts,
    are_log_intensities,
    are_raw,
    could_be_log10_intensities,
    spread_through,
)
from fimlreport.data.validation.values import log_for, log_notes, wanted_log
from fimlreport.data.variables import TRANSFORMS
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.features import normalisation
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.errors import InputError, nearest
from fimlreport.notes import Note, counted, info

TO_LOG2 = {"log2": 1.0, "log": 1 / math.log(2), "log1p": 1 / math.log(2), "log10": math.log2(10)}
# The thresholds of that choice, in log2 units or as shares of the features.
ALIKE = 0.05  # replicates' offsets scatter less than this once they are normalised
EQUALISED = 0.01  # and their medians, or totals, less than this if that is how they were
LARGE_SHIFT = 0.75  # between groups; it is no accident of loading if it is also four standard errors
HUGE_SHIFT = 2  # and this is none in any case
ONE_WAY = 0.85  # of the features move the same way under a global shift
LOPSIDED = 0.2  # more of the features rise twofold than fall twofold in a pull-down
STAND_ALONE = 100  # zeros are no measurements if every other value is over this


def normalised(features: FeaturePanel) -> FeaturePanel:
    """Return the features with every layer logged and normalised as it needs. Their values are changed in place."""
    for layer in features.spec.normalise:
        if layer not in features.layers:
            hint = nearest(layer, features.layers) or f" The layers are {', '.join(features.layers)}."
            raise InputError(f"'normalise' names '{layer}', which is no layer of the screen.{hint}")
    for layer in features.layers:
        features = _normalised_layer(features, layer)
    return features


def _normalised_layer(features: FeaturePanel, layer: str) -> FeaturePanel:
    panel = features.panel
    asked = features.spec.normalise.get(layer)
    names = [name for name in features.columns[layer] if name]
    cells = features.cells(layer)
    transform = panel.transforms[features.layers.index(layer)]
    untransformed = features.transforms.keys().isdisjoint(names)
    as_is = features.is_as_is(layer)
    limited = features.under is not None and features.under[cells].any()
    if limited and asked not in (None, "none"):
        raise InputError(f"'normalise': {layer} has values beyond known limits, which hold on its own scale only.")
    y = features.values[cells]
    if not y.size or (as_is and asked in (None, "none")):
        return features
    if not asked and (len(names) < PANEL or limited or not (transform or untransformed)):
        return _noted(features, *log_notes({layer: wanted_log(y, transform) if untransformed else ""}))
    if asked == "counts" or (not asked and untransformed and are_counts(y)):
        return _from_counts(features, layer, y, untransformed)

    done = []
    if untransformed and are_raw(y):
        transform = _log_for(layer, y)
        y = TRANSFORMS[transform](y)
        features = features.with_transform(layer, transform)
        done.append(f"transformed by {transform}")
    method = asked or _default_method(panel, layer, y, transform, _sample_groups(features, layer))
    if method == "median":
        offsets = normalisation.median_offsets(y)
        y -= offsets
        features = features.with_normalisation(layer, method, offsets)
        done.append("centred on each sample's median deviation from the features' means")
    elif method == "quantile":
        features = features.with_normalisation(layer, method, normalisation.median_offsets(y))
        y = normalisation.quantile_normalised(y)
        done.append("quantile normalised")
    elif not asked and (transform in TO_LOG2 or are_log_intensities(y)):
        done.append("not normalised, since the samples are comparable already")
    if not done:
        return features
    features.values[cells] = y
    message = f"{_subject(layer)} {' and '.join(done)}."
    if not asked and method != "none":
        message += f" That assumes that most features do not change; 'normalise: {{{layer}: none}}' leaves it out."
    return _noted(features, info("normalised", message))


def _subject(layer: str) -> str:
    return "The values were" if layer == MAIN else f"The values of {layer} were"


def _noted(features: FeaturePanel, *notes: Note) -> FeaturePanel:
    return replace(features, panel=replace(features.panel, notes=features.panel.notes + notes))


def _log_for(layer: str, y: Array) -> str:
    least = y.min(where=y > 0, initial=np.inf)
    if least >= STAND_ALONE and (y == 0).any():
        raise InputError(
            f"'{layer}' has raw intensities with 0 in {counted(int((y == 0).sum()), 'cell')}, and no other value under"
            f" {least:.4g}. If 0 means not detected, add 'missing: {{{layer}: [0]}}'; if the zeros are real,"
            f" 'transform: {{{layer}: log1p}}'."
        )
    return log_for(y)


def _sample_groups(features: FeaturePanel, layer: str) -> Index:
    """Number the layer's samples (m,) by what is compared: their group of `focus` and their visit."""
    visit, participant = features.samples(layer)
    groups = features.focus_groups()[participant, visit] * len(features.panel.times) + visit
    return np.unique(groups, return_inverse=True)[1]


def _default_method(panel: Panel, layer: str, y: Array, transform: str, groups: Index) -> str:
    """Return `median` for log intensities (F, m) whose replicates differ in loading, and otherwise `none`.

    Groups that differ as wholes may do so by loading or by biology. Only the user knows which, so that is refused.
    """
    as_log10 = not transform and could_be_log10_intensities(y)
    if transform not in TO_LOG2 and not as_log10 and (transform or not are_log_intensities(y)):
        return "none"
    units = TO_LOG2.get("log10" if as_log10 else transform, 1)
    if _equalised(y[:, :: y.shape[1] // 50 + 1] * units):
        return "none"
    y = y[spread_through(*y.shape)] * units
    y = y[~np.isnan(y).all(axis=1)]
    if len(y) < 2:
        return "none"
    offsets = normalisation.median_offsets(y)
    sizes = np.bincount(groups)
    means = np.bincount(groups, offsets) / sizes
    df = len(groups) - len(sizes)
    scatter = np.sqrt(((offsets - means[groups]) ** 2).sum() / df) if df else offsets.std()
    noise = 2 * np.nanmedian(np.abs(y - offsets - np.nanmean(y - offsets, axis=1, keepdims=True))) / np.sqrt(len(y))
    alike = scatter < max(ALIKE, 3 * noise)
    if as_log10 and (alike or scatter < ALIKE * units):  # other scales lie there too, so the loading must be plain
        return "none"

    low, high = means.argmin(), means.argmax()
    shift = means[high] - means[low]
    seen = [~np.isnan(y[:, groups == group]) for group in (low, high)]
    both = y[seen[0].any(axis=1) & seen[1].any(axis=1)]
    rise = np.nanmean(both[:, groups == high], axis=1) - np.nanmean(both[:, groups == low], axis=1)
    if alike:
        doubtful = shift > 2 * ALIKE and np.count_nonzero(rise > 0) > ONE_WAY * len(rise)
    else:
        error = scatter * np.sqrt(1 / sizes[low] + 1 / sizes[high])
        lopsided = abs(np.count_nonzero(rise > shift + 1) - np.count_nonzero(rise < shift - 1)) > LOPSIDED * len(rise)
        sparse = seen[0].mean() < seen[1].mean() / 2
        doubtful = shift > min(max(LARGE_SHIFT, 4 * error), max(HUGE_SHIFT, 2 * error)) or lopsided or sparse
    if doubtful:
        raise InputError(
            f"In '{layer}', much of the layer differs one way between groups of"
            f" {panel.focus.name if panel.focus else panel.spec.time}: the typical feature by {2**shift:.1f}-fold. The"
            f" data cannot say whether that is loading or biology. If it is loading, add 'normalise: {{{layer}:"
            f" median}}'. If it is real, as in a pull-down or a global shift, add 'normalise: {{{layer}: none}}'."
        )
    return "none" if alike else "median"


def _equalised(y: Array) -> bool:
    """Say whether log2 values (F, m) have been given one median, or one total, in every sample."""
    if np.log2(np.nansum(2**y, axis=0)).std() < EQUALISED / 10:
        return True
    return bool(normalisation.sample_medians(y).std() < EQUALISED)


def _from_counts(features: FeaturePanel, layer: str, counts: Array, untransformed: bool) -> FeaturePanel:
    """Filter the layer's counts (F, m), and replace them by log2 counts per million with voom's weights."""
    if not untransformed:
        raise InputError(f"'normalise: {{{layer}: counts}}' takes its own logs. Leave {layer} out of 'transform'.")
    if not counts.min() >= 0:
        raise InputError(
            f"'normalise: {{{layer}: counts}}' needs a count of 0 or more for every feature in every sample that was"
            f" run, and {counted(int((~(counts >= 0)).sum()), 'cell is', 'cells are')} empty or negative."
        )
    visit, participant = features.samples(layer)
    design = visit_design(model_design(features.panel))
    by_visit = (design.matrix(each)[participant[visit == each]] for each in np.unique(visit))
    basis = block_diag(*(orthonormalise(x)[0] for x in by_visit))
    _refuse_empty_libraries(features, layer, counts)
    kept = normalisation.expressed(counts, basis)
    if kept.sum() < 2:
        raise InputError(f"'{layer}' has too few reads to analyse as counts. Add 'normalise: {{{layer}: none}}'.")
    _refuse_empty_libraries(features, layer, counts[kept])
    library = normalisation.effective_library_sizes(counts[kept])
    y, weights = normalisation.voom(counts[kept], library, basis)
    features.values[features.cells(layer)] = np.nan
    features = _without(features, layer, ~kept)
    all_weights = np.ones(features.values.shape) if features.weights is None else features.weights
    features.values[features.cells(layer)] = y
    all_weights[features.cells(layer)] = weights
    offsets = np.log2(library) - np.log2(library).mean()
    features = replace(features, weights=all_weights).with_transform(layer, "log2")
    message = (
        f"{_subject(layer)} taken as counts: log2 counts per million, with TMM library sizes and voom's precision"
        f" weights. {counted(int((~kept).sum()), 'feature')} of {len(kept):,} had too few reads to test."
    )
    return _noted(features.with_normalisation(layer, "counts", offsets), info("normalised", message))


def _refuse_empty_libraries(features: FeaturePanel, layer: str, counts: Array) -> None:
    if not (totals := counts.sum(axis=0)).all():
        name = features.sample_names(layer)[int(totals.argmin())]
        raise InputError(f"In '{layer}', sample '{name}' has no reads to speak of. Take it out of that table.")


def _without(features: FeaturePanel, layer: str, dropped: Mask) -> FeaturePanel:
    """Take the `dropped` ones of the layer's features out of that layer."""
    columns = features.columns.copy()
    place = features.layers.index(layer)
    columns.iloc[np.flatnonzero(features.present[:, place])[dropped], place] = ""
    return replace(features, columns=columns)
