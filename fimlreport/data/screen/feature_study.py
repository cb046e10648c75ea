"""One feature of a screen, as the keys of an ordinary study."""

import numpy as np
import pandas as pd

from fimlreport.data.blocks import has_block_robust_errors
from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.data.screen.search import search_names
from fimlreport.data.spelling import study_names
from fimlreport.data.variables import LOG_BASES
from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed
from fimlreport.spec import Keys


def feature_keys(features: FeaturePanel, name: str) -> Keys:
    """Return the keys of a study of the feature that has this name or label, or a column of this name.

    If the screen normalised any of its layers, `data` is a table that holds the values as the screen fitted them.
    """
    columns = features.columns
    spec = features.spec
    found = columns.loc[[name]] if name in columns.index else columns[(columns == name).any(axis=1) & bool(name)]
    if found.empty and len(found := columns[features.labels == name]) > 1:
        raise InputError(f"'{name}' is the label of {listed(found.index)}. Ask for one of those.")
    if found.empty:
        found = columns.loc[[_feature_called(name, features)]]
    feature = str(found.index[0])
    own = {str(layer): str(column) for layer, column in found.iloc[0].items() if column}
    if not own:
        raise InputError(f"'{name}' had too few reads to test.")
    for_screens = {"detection_curve"} if spec.auxiliary else {"detection_curve", "fiml_auxiliary"}
    keys = spec.keys() | features.keys.for_study(own.values())
    keys |= {
        "covariance": list(spec.structures),
        "as_is": (*keys["as_is"], *features.two_valued(feature)),
        "title": feature,
        "paths": {
            own[outcome]: [own[layer] for layer in mediators]
            for outcome, mediators in spec.paths.items()
            if {outcome, *mediators} <= own.keys()
        },
        "methods": [method for method in spec.methods if method not in for_screens],
        **dict.fromkeys(("screen", "moderate", "feature_map", "normalise")),
    }
    if has_block_robust_errors(features.panel):  # which naming the covariance would turn off
        keys["standard_errors"] = "sandwich"
    keys["transform"] |= {
        column: features.transforms[column] for column in own.values() if column in features.transforms
    }
    if (focus := features.panel.focus) and focus.levels and spec.categorical.get(focus.name):
        keys["categorical"] |= {focus.name: focus.levels}
    if features.normalisation.keys() & own.keys():
        keys |= _normalised_table(features, feature, own, keys)
    return keys


def _feature_called(name: str, features: FeaturePanel) -> str:
    """Return the one feature that has this among its other names, such as a member of a protein group, in any case."""
    having = [each for each, names in search_names(features).items() if name.lower() in map(str.lower, names)]
    if len(having) > 1:
        raise InputError(f"'{name}' is a name of {listed(having)}. Ask for one of those.")
    if not having:
        # An accession that is one digit off is another protein, and no slip of the pen.
        hint = "" if any(map(str.isdigit, name)) else nearest(name, features.columns.index)
        raise InputError(f"The screen has no feature '{name}'.{hint}")
    return having[0]


def _normalised_table(features: FeaturePanel, feature: str, own: dict[str, str], keys: Keys) -> Keys:
    """Return the keys that put one long table, with the feature's normalised values, in place of the study's files."""
    assert features.recorded is not None
    dataset = features.keys.long
    spec = features.spec
    by_visit = {column for columns in features.keys.visit_columns.values() for column in columns}
    in_layers = tuple(f"{layer}." for layer in dataset.layers)
    named = {*study_names(spec), *own.values()} - (features.keys.features - set(own.values()))
    table = {}
    for name in dataset.columns:
        if name in named or not (name in features.keys.features or name in by_visit or name.startswith(in_layers)):
            column = dataset.column(name, "outcomes") if name in own.values() else dataset.columns[name]()
            is_text = column.cells.dtype == object and (name in own.values() or column.decimal == ",")
            is_number = is_text and column.share_of_numbers() == 1
            table[name] = column.numbers() if is_number else column.cells
    transform = dict(keys["transform"])
    values = np.split(features.recorded[features.columns.index.get_loc(feature)], len(features.layers))
    for layer, rows, cells in zip(features.layers, np.split(features.rows, len(values)), values, strict=True):
        if layer in features.normalisation and layer in own:
            if transform.get(own[layer]) in LOG_BASES:  # undone, so that the study gives ratios too
                cells = LOG_BASES[transform[own[layer]]] ** cells
            else:
                transform.pop(own[layer], None)
            table[own[layer]] = np.full(dataset.size, np.nan)
            table[own[layer]][rows[rows >= 0]] = cells[rows >= 0]
    changes: Keys = dict.fromkeys(("layers", "sample", "visit_columns"))
    if spec.visit_columns and not spec.id:
        table["participant"] = np.arange(dataset.size) % features.keys.dataset.size + 1
        changes["id"] = "participant"
    changes["auxiliary"] = [name for name in spec.auxiliary if name in table]  # a whole layer stays behind
    if isinstance(keys["missing"], dict):
        changes["missing"] = {name: codes for name, codes in keys["missing"].items() if name in table}
    levels = {name: each.levels for name, each in features.panel.variables.items() if each.levels}
    categorical = keys.get("categorical", {}) | {
        name: levels[name] for name in features.panel.predictors if name in levels
    }
    return changes | {"data": pd.DataFrame(table), "transform": transform, "categorical": categorical}
