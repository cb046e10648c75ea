"""A screen's correlations and paths are those of each feature as a study of its own, which lavaan checks."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

from fimlreport import InputError, Screen
from tests.screens import keys, screen_table

PATHS = {"protein": ["rna"]}
TABLE = screen_table(12, 60).drop(columns="protein.G11")


@pytest.mark.parametrize("further", [{}, {"likelihood": "ml", "degrees_of_freedom": "normal"}])
def test_a_features_rows_are_those_of_its_own_study(further):
    screen = Screen(TABLE, **keys(paths=PATHS, **further))
    study = screen.feature("G1", methods=["fiml"])
    expected = pd.concat([study.correlations().estimates, study.paths().estimates])
    found = screen.relations[screen.relations.feature == "G1"]
    assert list(found.term) == ["correlation[rna]", "slope[rna]", "arm[drug] direct", "arm[drug] indirect"]
    columns = ["estimate", "se", "ci_low", "ci_high", "p_value", "n_observed"]
    assert found[columns].to_numpy(float) == pytest.approx(expected[columns].to_numpy(float), rel=2e-3)


def test_q_values_are_within_each_term_over_the_linked_features():
    screen = Screen(TABLE, **keys(paths=PATHS))
    assert "G11" not in set(screen.relations.feature)
    for _, rows in screen.relations.groupby("term"):
        assert rows.q_value.to_numpy() == pytest.approx(false_discovery_control(rows.p_value))
    assert "relations.csv" in screen.table_files()
    assert "The clearest indirect effects" in repr(screen.layer_relations())
    assert not screen.feature("G11").spec.paths


def test_an_effect_on_the_mediator_alone_makes_no_indirect_effect():
    rng = np.random.default_rng(0)
    drug = np.arange(30) % 2
    rna = pd.DataFrame(rng.normal(size=(30, 1500)) + 3 * drug[:, None]).add_prefix("rna.G")
    protein = pd.DataFrame(rng.normal(size=(30, 1500))).add_prefix("protein.G").mask(rng.random((30, 1500)) < 0.2)
    table = pd.concat([rna, protein], axis=1).assign(id=range(30), arm=np.where(drug, "drug", "control"))
    rows = Screen(table, **keys(paths=PATHS, predictors=["arm"], methods=["fiml"])).relations
    for term in ("correlation[rna]", "arm[drug] indirect"):
        assert (rows[rows.term == term].p_value < 0.05).mean() == pytest.approx(0.05, abs=0.018), term


@pytest.mark.parametrize(
    "further", [{"covariance": "diagonal"}, {"detection_limit": {"protein.G0": 19}}, {"methods": ["available_case"]}]
)
def test_without_a_joint_model_of_the_measured_values_there_are_none(further):
    with pytest.raises(InputError, match="'paths'"):
        Screen(TABLE, **keys(paths=PATHS, **further))
    screen = Screen(TABLE, **keys(**further))
    assert screen.relations.empty
    assert "is left out" in repr(screen.layer_relations())


def test_a_path_must_join_layers():
    with pytest.raises(InputError, match=r"'rna\.G0', which is no layer"):
        Screen(TABLE, **keys(paths={"protein": ["rna.G0"]}))
