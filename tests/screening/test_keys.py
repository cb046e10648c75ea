"""Every key of the study file either changes a screen or is refused with a reason of its own."""

import pytest

from fimlreport import InputError, Screen
from fimlreport.screening.keys import REASONS, TAKEN
from fimlreport.spec import Spec
from tests.screens import by_visit

TABLE = by_visit(12).assign(site=lambda t: t.index % 40 % 3, until="V3")
KEYS = {"id": "id", "time": "visit", "outcomes": ["G*"], "predictors": ["arm", "age"]}
REFUSED = {
    "subgroups": ["site"],
    "multiplicity": "max_t",
    "primary": "fiml",
    "association": {"formula": "site ~ `G0@V1`"},
    "imputation": {"m": 5},
    "weighting": {"predictors": ["age"]},
    "cluster": "site",
    "covariance_by": "arm",
    "eligible_until": "until",
    "simulation": {"replicates": 200},
    "measure_next": {"outcome": "G0"},
    "sensitivity": {"delta": [1]},
    "scenarios": {"ML": {"likelihood": "ml"}},
}
CHANGING = {
    "subset": {"site": [0, 1]},
    "visits": ["V1", "V3"],
    "baseline": "V1",
    "transform": {"G*": "log2"},
    "missing": [TABLE.G0.max()],
    "categorical": {"arm": ["drug", "control"]},
    "focus": "age",
    "contrasts": {"back": {"control": 1, "drug": -1}},
    "covariance": "ar1",
    "likelihood": "ml",
    "standard_errors": "expected",
    "degrees_of_freedom": "normal",
    "confidence": 0.9,
    "methods": ["available_case"],
    "moderate": False,
    "block": "site",
    "normalise": {"values": "median"},
    "detection_limit": {"G0": TABLE.G0.quantile(0.2)},
    "upper_limit": {"G0": TABLE.G0.quantile(0.8)},
}


@pytest.fixture(scope="module")
def plain():
    return Screen(TABLE, **KEYS)


def test_every_key_is_taken_or_has_a_reason():
    assert Spec.model_fields.keys() - TAKEN == REASONS.keys() == REFUSED.keys()


@pytest.mark.parametrize("key", REFUSED)
def test_a_refusal_names_the_key(key):
    with pytest.raises(InputError, match=f"A screen does not take '{key}': "):
        Screen(TABLE, **KEYS, **{key: REFUSED[key]})


@pytest.mark.parametrize("key", CHANGING)
def test_a_key_that_is_taken_changes_the_estimates(key, plain):
    assert not Screen(TABLE, **KEYS, **{key: CHANGING[key]}).estimates.equals(plain.estimates)


@pytest.mark.parametrize(("column", "warned"), [("site", False), ("until", True)])
def test_a_column_that_explains_nothing_is_pointed_out(column, warned):
    assert any(note.code == "not_grouped" for note in Screen(TABLE, **KEYS, explain_by=[column]).notes) == warned


def test_a_visit_at_which_a_feature_was_not_assayed_is_no_failure_to_detect():
    table = TABLE.fillna(20.0)
    table.loc[table.visit == "V2", ["G0", "G1"]] = None
    screen = Screen(table, **KEYS)
    assert screen.screening.detection.layers.not_detected[0] == 0
    assert "2 features had no value for anyone" in repr(screen.missingness())
