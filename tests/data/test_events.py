"""The event of a binary response is the level whose name says so."""

import json

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Study
from fimlreport.data.roles.binary import event_place
from tests.studies import row


@pytest.mark.parametrize(
    "names",
    [
        *("control/case", "Healthy/Disease", "healthy control/AD", "non-responder/responder", "NonResponder/Responder"),
        *("nonresponder/responder", "no/yes", "N/Y", "F/T", "NR/R", "-/+", "0:LIVING/1:DECEASED", "alive/not alive"),
        *("unaffected/affected", "disease-free/recurred", "no relapse/relapse", "censored/uncensored", "normal/tumor"),
        *("non-smoker/smoker", "survivor/non-survivor", "no event/event", "negative/positive", "other/case"),
        "HIV-/HIV+",
    ],
)
def test_the_names_say_which_is_the_event_in_either_order(names):
    levels = tuple(names.split("/"))
    assert (event_place(levels), event_place(levels[::-1])) == (1, 0)


@pytest.mark.parametrize("names", ["A/B", "F/M", "1/2", "high/low", "responder/progressor", "control/healthy", "N/T"])
def test_names_that_do_not_say(names):
    assert event_place(tuple(names.split("/"))) is None


def cases_and_controls(case="case", control="control", n=200):
    rng = np.random.default_rng(0)
    is_case = np.arange(n) % 2 == 0
    table = pd.DataFrame({"status": np.where(is_case, case, control), "protein": rng.normal(size=n) + 1.5 * is_case})
    return table.assign(rna=table.protein + rng.normal(size=n), protein=table.protein.mask(rng.random(n) < 0.2))


KEYS = {"outcomes": ["rna", "protein"], "association": {"formula": "status ~ protein"}}


def test_the_odds_are_of_being_a_case_and_everything_says_so():
    study = Study(cases_and_controls(), **KEYS)
    assert row(study.headline().estimates, "status", "protein").ci_low > 0
    for view in (study.summary(), study.imputation(), study.methods(), study.sensitivity()):
        assert "status being case" in " ".join(repr(view).split())
    assert json.loads(study.table_files()["results.json"])["association"]["event"] == "case"


@pytest.mark.parametrize("role", ["predictors", "auxiliary"])
def test_a_response_that_is_imputed_in_another_role_keeps_its_event(role):
    table = cases_and_controls()
    table.loc[table.index % 5 < 2, "status"] = None
    rows = Study(table, **KEYS, **{role: ["status"]}).compare().estimates
    complete, mi = (row(rows, "status", "protein", method=method) for method in ("complete_case", "mi"))
    assert complete.estimate > 1
    assert mi.estimate == pytest.approx(complete.estimate, abs=complete.se)


def test_categorical_decides_and_is_asked_for_where_the_names_do_not_say():
    with pytest.raises(InputError, match=r"whether 'A' or 'B' is the event.*'categorical: {status"):
        Study(cases_and_controls("A", "B"), **KEYS)
    study = Study(cases_and_controls(), **KEYS, categorical={"status": ["case", "control"]})
    assert row(study.headline().estimates, "status", "protein").ci_high < 0
