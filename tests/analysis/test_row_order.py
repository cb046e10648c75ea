"""Shuffling a table's rows and columns changes no number, also in what is drawn at random."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from tests.studies import layers_table
from tests.trials import trial_table

LAYERS = {"id": "id", "outcomes": "y*", "predictors": ["arm", "age"]}
TRIAL = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "age"]}
JACKKNIFE = {"reference": "control", "reference_variance": "jackknife"}
NOT_IMPUTING = ["complete_case", "available_case", "fiml", "ipw", "delta"]


def layers(n=90):
    table = layers_table(n)
    return table.assign(site=table.index // 3, crp=table.y1 + np.cos(table.index))


STUDIES = {
    "layers": (layers, LAYERS | {"methods": [*NOT_IMPUTING, "selection"]}),
    "default methods": (layers, LAYERS | {"imputation": {"m": 5}}),
    "auxiliary": (layers, LAYERS | {"auxiliary": "crp", "methods": ["fiml_auxiliary", "delta"]}),
    "clusters": (layers, LAYERS | {"cluster": "site", "methods": NOT_IMPUTING}),
    "limits": (layers, LAYERS | {"detection_limit": {"y1": 5.5, "y2": 5.5}, "methods": ["censored", "delta"]}),
    "incomplete predictor": (
        lambda: layers().assign(age=lambda table: table.age.mask(table.index % 7 == 0)),
        LAYERS | {"methods": NOT_IMPUTING},
    ),
    "binary": (
        lambda: trial_table().assign(y=lambda table: (table.y > 10.5).astype(int)),
        TRIAL | {"methods": NOT_IMPUTING},
    ),
    "jackknife in groups": (
        lambda: trial_table(n=520).query("visit > 2"),
        TRIAL | {"methods": ["jump_to_reference"], "sensitivity": JACKKNIFE},
    ),
}


def output_tables(table, keys):
    analysis = Study(table, **keys, simulation={"replicates": 6, "bootstrap": 30}).analysis
    simulations, checks = analysis.simulations, analysis.checks
    tables = {
        "estimates": analysis.table,
        "sensitivity": analysis.sensitivity_table,
        "tipping points": analysis.tipping_points,
        "shape": checks.shape,
        "quantiles": checks.quantiles,
        "own patterns": simulations.own_patterns.table,
        "bootstrap": getattr(simulations.bootstrap, "table", None),
        "next assays": getattr(simulations.next_assays, "curve", None),
    }
    return {name: by_labels(each) for name, each in tables.items() if each is not None and len(each)}


def by_labels(table):
    """Rows and columns in one order, since outcomes that a glob matches follow the table's."""
    labels = sorted(table.select_dtypes(exclude=["number", "bool"]))
    return table.sort_values(labels, kind="stable", ignore_index=True).sort_index(axis=1)


@pytest.mark.parametrize("name", STUDIES)
def test_any_order_of_rows_and_columns_gives_the_same_tables(name):
    make, keys = STUDIES[name]
    table = make()
    expected = output_tables(table, keys)
    for seed, columns in enumerate([table.columns, table.columns[::-1]]):
        found = output_tables(table.sample(frac=1, random_state=seed)[columns].reset_index(drop=True), keys)
        assert found.keys() == expected.keys()
        for part, each in found.items():
            pd.testing.assert_frame_equal(each, expected[part], rtol=1e-3, atol=1e-5, obj=f"{part}, order {seed}")
