"""Try a proposed study, and add the keys that only its values can settle: codes, scales and reference levels."""

import re
from dataclasses import replace

import numpy as np

from fimlreport.data.assembly import assemble
from fimlreport.data.dataset import Dataset
from fimlreport.data.loading import load
from fimlreport.data.panel import Panel
from fimlreport.data.screen.panel import assemble_features
from fimlreport.data.screen.scales import PANEL, are_counts
from fimlreport.data.validation.labels import name_words
from fimlreport.data.validation.values import check_assay, check_zeros
from fimlreport.engine.arrays import Array
from fimlreport.errors import ActualTimesError, MissingCodeError
from fimlreport.spec import Keys, Spec

CONTROL = re.compile(
    r"(.* )?(placebo|pbo|plac|controls?|ctrl|ctl|healthy|hc|normal|wild ?type|wt|vehicle|untreated|unexposed|sham|mock"
    r"|dmso|saline|usual care|standard( of)? care|soc|reference)( .*)?|none|no|false|negative"
)
RAW_SHARE = 0.2  # where this share of a screen's features look raw, all are


def tried(keys: Keys, frame: object = None) -> tuple[Spec, Panel]:
    """Run the study's checks, and add each key that settles one. Any other refusal is the user's to see."""
    keys = {key: value for key, value in keys.items() if value}
    dataset = load(Spec.parse(keys), frame)
    while True:
        spec = Spec.parse(keys)
        try:
            panel, transform = _trial(load(spec, frame) if spec.missing else replace(dataset, spec=spec))
        except MissingCodeError as refusal:
            codes = keys.setdefault("missing", {}).setdefault(refusal.name, [])
            if refusal.code in codes:
                raise
            codes.append(refusal.code)
        except ActualTimesError as refusal:
            if not refusal.windows:
                raise
            keys["windows"] = refusal.windows
        else:
            settled = {"transform": transform, "categorical": dict(spec.categorical) | _levels(panel)}
            return Spec.parse(keys | settled), panel


def _trial(dataset: Dataset) -> tuple[Panel, dict[str, str]]:
    """Raise what a run would refuse, and find the transform for each outcome or layer that wants one."""
    spec = dataset.spec
    if spec.screen:
        features = assemble_features(dataset)
        panel = features.panel
        values = {
            layer: features.values[features.present[:, at]][:, features.slot_layer == at]
            for at, layer in enumerate(features.layers)
        }
        for layer in features.layers:  # a screen takes its own logs of counts
            if len(own := features.values[features.cells(layer)]) >= PANEL and own.size and are_counts(own):
                del values[layer]
        for layer in (layer for layer in values if layer in dataset.layers):
            if _is_raw(values[layer]) and check_zeros(
                layer, values[layer], "", ""
            ):  # an instrument's, that saw nothing
                raise MissingCodeError(f"In '{layer}', 0 means not detected.", layer, "0")
        if values and not spec.layers and not dataset.layers:
            return panel, _one_scale(dict(zip(features.columns.index, features.values, strict=True)), spec.outcomes)
    else:
        panel = assemble(dataset)
        values = dict(zip(panel.outcomes, np.split(panel.y, len(panel.outcomes), axis=1), strict=True))
    return panel, {name: _log(own) for name, own in values.items() if _is_raw(own)}


def _is_raw(values: Array) -> bool:
    try:
        return any(note.code == "wants_log" for note in check_assay("", values, "", ""))
    except MissingCodeError:
        return True


def _log(values: Array) -> str:
    return "log2" if np.nanmin(values) > 0 else "log1p"


def _one_scale(features: dict[str, Array], entries: tuple[str, ...]) -> dict[str, str]:
    """Choose transforms for a screen, whose features share a variance prior and so are all logged or none."""
    features = {name: own for name, own in features.items() if not np.isnan(own).all()}
    if any(np.nanmin(own) < 0 for own in features.values()):
        return {name: _log(own) for name, own in features.items() if _is_raw(own)}
    if np.mean([_is_raw(own) for own in list(features.values())[:: len(features) // 200 + 1]]) < RAW_SHARE:
        return {}
    zeros = {name: "log1p" for name, own in features.items() if _log(own) == "log1p"}
    if len(zeros) > RAW_SHARE * len(features):
        return dict.fromkeys(entries, "log1p")
    return dict.fromkeys(entries, "log2") | zeros


def controls(levels: tuple[str, ...]) -> list[str]:
    """List the levels whose names say that they are the comparator."""
    return [level for level in levels if CONTROL.fullmatch(name_words(level))]


def _levels(panel: Panel) -> dict[str, list[str]]:
    """List the focus's levels, to show the reference, and those of any predictor that has a control."""
    found = {}
    for name in panel.predictors:
        levels = panel.variables[name].levels or ()
        first = controls(levels)[:1]
        if levels and (name == panel.predictors[0] or (first and first[0] != levels[0])):
            found[name] = [*first, *(level for level in levels if level not in first)]
    return found
