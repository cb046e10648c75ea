"""Against lavaan and base R on simulated data. peers/relations.R made the data and the expected values."""

import io
from pathlib import Path

import pandas as pd
import pytest

from fimlreport import Study
from tests.studies import row

PEERS = Path(__file__).parents[1] / "peers"
DATA = pd.read_csv(PEERS / "relations.csv")
EXPECTED = pd.read_csv(PEERS / "relations_expected.csv")
STUDY = {
    "outcomes": ["rna", "mirna", "protein"],
    "predictors": ["group", "age"],
    "categorical": {"group": ["control", "case"]},
}
AS_LAVAAN = {"covariance": "unstructured", "likelihood": "ml", "degrees_of_freedom": "normal", "methods": ["fiml"]}
NORMAL_THEORY = {"outcomes": ["rna", "protein"], "covariance": "unstructured"}  # although protein is skewed
TWO_MEDIATORS = {"paths": {"protein": ["rna", "mirna"]}}


def assert_matches(case, table, time="", method=None, tolerance=2e-4):
    expected = EXPECTED[EXPECTED.case == case]
    assert len(expected)
    for wanted in expected.to_dict("records"):
        found = row(table, wanted["outcome"], wanted["term"], time, method)
        for column in ("estimate", "se", "ci_low", "ci_high", "p_value"):
            if pd.notna(wanted[column]):
                assert found[column] == pytest.approx(wanted[column], rel=tolerance), (wanted["term"], column)


def relations(study):
    return pd.read_csv(io.BytesIO(study.table_files()["relations.csv"])).fillna({"time": ""})


@pytest.mark.parametrize(
    ("case", "keys"),
    [
        ("plain", {}),
        ("incomplete_predictor", {"predictors": ["group", "age", "bmi"]}),
        ("auxiliary", {"auxiliary": ["crp"], "methods": ["fiml_auxiliary"]}),
        ("sandwich", {"standard_errors": "sandwich"}),
    ],
)
def test_correlations_and_paths_are_lavaans(case, keys):
    assert_matches(case, relations(Study(DATA, **STUDY | AS_LAVAAN | TWO_MEDIATORS | keys)))


@pytest.mark.parametrize("covariance_by", [None, "group"])
def test_groups_with_their_own_covariances_are_lavaans_two_groups(covariance_by):
    keys = {"outcomes": ["rna", "protein"], "predictors": ["group"], "paths": {"protein": ["rna"]}}
    study = Study(DATA, **STUDY | AS_LAVAAN | keys | {"covariance": None, "covariance_by": covariance_by})
    assert_matches("by_group", relations(study))


def test_the_correlation_of_changes_is_lavaans():
    wide = DATA.rename(columns={"rna": "first_rna", "protein": "first_protein"})
    columns = {name: [f"first_{name}", f"later_{name}"] for name in ("rna", "protein")}
    keys = {"outcomes": ["rna", "protein"], "time": "week", "visits": [0, 6], "visit_columns": columns}
    assert_matches("change", Study(wide, **STUDY | AS_LAVAAN | keys).correlations().estimates, "6 - 0")


@pytest.mark.parametrize("method", ["available_case", "complete_case"])
def test_least_squares_gives_rs_correlation_test(method):
    study = Study(DATA, **NORMAL_THEORY, methods=[method])
    assert_matches("cor.test", study.correlations().estimates, tolerance=1e-8)


def test_with_nothing_missing_fiml_gives_rs_correlation_test():
    study = Study(DATA.dropna(subset="protein"), **NORMAL_THEORY, methods=["fiml"])
    assert_matches("cor.test", study.correlations().estimates)


def test_a_path_by_least_squares_is_rs_regression():
    study = Study(DATA, **STUDY | TWO_MEDIATORS, methods=["available_case"])
    assert_matches("lm_path", study.paths().estimates, tolerance=1e-8)


def test_with_nothing_missing_a_path_by_fiml_is_rs_regression():
    complete = DATA.dropna(subset=STUDY["outcomes"])
    study = Study(complete, **STUDY | TWO_MEDIATORS, covariance="unstructured", methods=["fiml"])
    assert_matches("lm_path", study.paths().estimates)


def test_subgroups_by_least_squares_are_rs_regression():
    study = Study(DATA, **STUDY, subgroups=["site"], methods=["available_case"])
    assert_matches("lm_subgroups", study.subgroups().estimates, tolerance=1e-8)


def test_the_test_of_three_subgroups_is_rs_f_test():
    keys = {"outcomes": ["protein"], "covariance": "unstructured", "methods": ["available_case", "fiml"]}
    tests = Study(DATA, **STUDY | keys, subgroups=["site"]).subgroups().tests.rename(columns={"statistic": "estimate"})
    assert_matches("anova", tests, method="fiml")
    assert_matches("anova", tests, method="available_case", tolerance=0.05)  # Cochran's Q is approximate


def test_holms_adjustment_is_rs_and_is_the_default():
    study = Study(DATA, **STUDY | {"outcomes": [*STUDY["outcomes"], "crp"]}, methods=["available_case"])
    rows = study.multiplicity().estimates
    assert_matches("holm", rows.assign(estimate=rows.p_adjusted), tolerance=1e-8)
