"""The summary's answers are about one effect, and say what the table was built to hold."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from fimlreport.display import words
from fimlreport.display.blocks import Cards, Paragraph, TableBlock
from tests.studies import example, layers_table, visits_table

QUICK = {"methods": ["fiml", "delta"]}
VISITS = {"id": "id", "time": "visit", "outcomes": "y"}
CHANGED = "Did the missing data change it?"
WRONG = "How wrong would the assumptions have to be?"


def answers(study):
    return {
        block.label: block.text for block in study.summary().blocks() if isinstance(block, Paragraph) and block.label
    }


def methods(study):
    return next(study.methods().blocks()).text


def test_the_demos_three_answers_name_one_effect_whatever_the_order_of_outcomes():
    table, keys = example("layers")
    said = answers(Study(table, **keys | QUICK))
    for question in ("What is the effect?", CHANGED, WRONG):
        assert [name for name in keys["outcomes"] if f" in {name}" in said[question]] == ["protein"]
    assert answers(Study(table, **keys | QUICK | {"outcomes": keys["outcomes"][::-1]})) == said


def test_a_missing_predictor_is_missing_data():
    table = layers_table(missing=0)
    table = table.assign(age=table.age.mask(table.index < 8))
    kept = Study(table, outcomes="y1", predictors=["arm", "age"])
    dropped = kept.replace(incomplete_predictors="drop")
    for study in (kept, dropped):
        cards = next(block for block in study.summary().blocks() if isinstance(block, Cards))
        assert ("8", "lack age") in cards.items
        assert "age is missing for 8 participants" in " ".join(repr(study.missing_values()).split())
    assert "we lacked age for 8 participants" in methods(kept)
    assert answers(dropped)[CHANGED] == "That is not known. No method uses the 8 participants whose age is missing."
    assert "imputations" in methods(kept)
    assert "imputations" not in methods(dropped)


def test_complete_cases_are_counted_among_those_whom_the_estimate_describes():
    table = visits_table(120, missing=0).assign(number=lambda t: t.id.factorize()[0])
    table = table.assign(last=np.where(table.number < 40, "V2", "V4"))
    table = table[(table.visit <= table["last"]) & ~((table.number >= 110) & (table.visit == "V4"))]
    said = answers(Study(table, **VISITS, predictors="arm", eligible_until="last", **QUICK))
    assert "Of those 80 participants, 70 had y at V4 measured." in said["What is the effect?"]
    assert "The 70 participants who were still eligible then and had every value" in said[CHANGED]


def test_each_outcome_has_its_own_visits():
    table = visits_table().assign(z=lambda t: (5 * (t.arm == "drug") + np.sin(t.index)).mask(t.visit == "V4"))
    study = Study(table, **VISITS | {"outcomes": ["y", "z"]}, predictors="arm", **QUICK)
    assert "We analysed y at 4 visits and z at 3 visits" in methods(study)
    assert "in z at V3 is" in answers(study)["What is the effect?"]
    assert "No later visit has an estimate" in answers(study)["What is the effect?"]


def test_limits_that_bear_on_the_first_visit_do_not_answer_for_the_last():
    table = visits_table(150, missing=0)
    table["y"] += 10 * (table.visit > "V1")
    study = Study(table, **VISITS, detection_limit={"y": table.y[table.visit == "V1"].median()}, methods="censored")
    assert "at V4" in answers(study)["Did the assay's limits change it?"]
    assert "V1" not in " ".join(answers(study).values())
    assert "matters most for the mean of y at V1" in " ".join(repr(study.limits()).split())


def test_a_gap_that_the_limit_makes_is_not_put_down_to_missing_values():
    table = layers_table(200)
    said = answers(Study(table, outcomes="y2", predictors="arm", detection_limit={"y2": 6}, methods="censored"))
    assert said[CHANGED].startswith("That cannot be told apart from the limits")
    assert "keeps those who lack" not in said["What is the effect?"]


@pytest.mark.parametrize(
    ("keys", "method"),
    [
        ({"sensitivity": {"reference": "control"}}, "jump_to_reference"),
        ({"weighting": {"predictors": ["arm"]}}, "ipw"),
        ({"imputation": {"m": 5}}, "mi"),
    ],
)
def test_an_analysis_that_the_study_asks_for_is_in_the_summary(keys, method):
    study = Study(visits_table(), **VISITS, predictors="arm", **keys)
    rows = study.compare().estimates.query("time == 'V4' and term == 'arm[drug]'").set_index("method")
    expected = words.estimate_text(rows.loc[method], rows.se["fiml"])
    assert f"{words.method_name(method)} gives {expected}" in answers(study)["What do the other analyses give?"]


def test_a_study_with_no_focus_leads_with_its_association():
    table = layers_table(200)
    table["status"] = np.where(table.y1 + np.sin(table.index) > table.y1.median(), "case", "control")
    said = answers(Study(table, outcomes=["y1", "y2"], association={"formula": "status ~ y2"}, imputation={"m": 5}))
    assert list(said) == ["What goes with the clinical outcome?", CHANGED, WRONG]
    assert f"The {table.y2.count()} participants with every column of that model give" in said[CHANGED]
    assert "odds ratio of status being case for one unit of y2" in said[WRONG]
    assert "status is 0" not in said[WRONG]
    assert "status is 1" not in said[WRONG]


def test_a_shift_reaches_those_whose_group_is_imputed():
    table = layers_table(120, missing=0)
    unknown = table.index < 20
    table = table.assign(arm=table.arm.mask(table.index < 22), y1=table.y1.mask(unknown), y2=table.y2.mask(unknown))
    study = Study(table, outcomes=["y1", "y2"], predictors="arm", imputation={"m": 10})
    shifted = study.analysis.tipping_points.query("method == 'delta' and outcome == 'y1'").values_shifted
    assert shifted.sum() in (20, 21)  # each arm's count is rounded up
    assert "where arm is" in answers(study)[WRONG]


@pytest.mark.parametrize("lead", ["complete_case", "available_case", "ipw", "mi"])
def test_a_method_that_did_not_run_is_not_described(lead):
    table = visits_table()
    study = Study(table, **VISITS, predictors="arm", methods=lead)
    complete = (table.groupby("id").y.count() == 4).sum()
    analysed = complete if lead == "complete_case" else table.dropna().id.nunique()
    account = next(block for block in study.participants().blocks() if isinstance(block, TableBlock))
    assert pd.Series(*account.data[["participants", "who"]].T.to_numpy())["Analysed"] == analysed
    assert f"at 4 visits in {analysed} " in methods(study)
    assert "effects of arm for each visit" in methods(study)
    assert "FIML" not in methods(study) + repr(study.assumptions()) + " ".join(answers(study).values())
