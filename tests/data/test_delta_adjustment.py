"""A `sensitivity` key that cannot be honoured is refused or remarked on."""

import numpy as np
import pytest

from fimlreport import InputError, Study
from tests.studies import layers_table
from tests.trials import trial_table

TRIAL = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "age"]}


@pytest.mark.parametrize(
    ("sensitivity", "keys", "words"),
    [
        ({"detla": 1}, {}, "Unknown key 'sensitivity: detla'.*delta"),
        ({"delta": [1, "nan"]}, {}, "sensitivity: delta"),
        ({"where": {"arm": "durg"}}, {}, "nobody who is analysed has arm 'durg'.*control and drug"),
        ({"where": {"arm": []}}, {}, "no value of arm"),
        ({"where": {"ram": "drug"}}, {}, "ram"),
        ({"where": {"id": "P0001"}}, {}, "reports name no one"),
        ({"outcomes": "z"}, {}, "'z', which is no outcome"),
        ({"kind": "gap", "growth": "per_visit"}, {}, "shifts none"),
        ({"reference": "placebo"}, {}, "has arm 'placebo'"),
        ({"reference": "control"}, {"focus": "age"}, "'focus' must be a categorical"),
        ({"reference": "control"}, {"cluster": "site"}, "reference_variance: jackknife"),
        ({"reference_variance": "jackknife"}, {}, "needs 'reference'"),
        ({"reference": "control", "reference_variance": "jackknife"}, {"predictors": ["arm", "bmi"]}, "missing bmi"),
        ({"kind": "dropout"}, {"time": "organ"}, "needs the visits' order"),
        (None, {"methods": "copy_reference"}, "needs an arm to copy"),
    ],
    ids=str,
)
def test_refusals(sensitivity, keys, words):
    table = trial_table()
    table = table.assign(site=table.id.str[-1], bmi=table.age.mask(table.id == "P0003") ** 2)
    table["organ"] = np.array(["liver", "gut", "skin", "lung"])[table.visit - 1]
    with pytest.raises(InputError, match=words):
        Study(table, **TRIAL | keys, sensitivity=sensitivity).sensitivity()


@pytest.mark.parametrize("sensitivity", [{"kind": "dropout"}, {"growth": "per_visit"}, {"reference": "control"}])
def test_dropout_needs_visits(sensitivity):
    with pytest.raises(InputError, match="needs 'time'"):
        Study(layers_table(), outcomes="y*", predictors="arm", sensitivity=sensitivity)


def notes(table, **keys):
    return {note.code: note for note in Study(table, **TRIAL | keys).compare().notes}


def test_a_column_that_is_unknown_at_missed_visits_is_a_warning():
    table = trial_table()
    table["plate"] = np.where(np.arange(len(table)) % 3, "p1", "p2")
    found = notes(table, methods="delta", sensitivity={"where": {"plate": "p1"}})
    assert found["nothing_shifted"].level == "warning"
    assert f"{4 * 80 - len(table)} missing values whose plate" in found["unknown_shift"].message


def test_a_key_that_methods_leaves_unused_is_noted():
    assert "leaves out delta" in notes(trial_table(), methods="fiml", sensitivity={"delta": 1})["unused_key"].message
    assert "reference" in notes(trial_table(), methods="delta", sensitivity={"reference": "drug"})["unused_key"].message
