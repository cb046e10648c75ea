"""The methods paragraph and the assumptions say what was fitted."""

import pytest

from fimlreport import Study
from tests.studies import layers_table

KEYS = {"outcomes": "y*", "predictors": ["arm", "age"], "methods": ["fiml", "mi"]}


def said(view):
    return " ".join(repr(view).split())


@pytest.mark.parametrize(
    ("keys", "present", "absent"),
    [
        ({}, ["covariance for each level of arm", "slopes on age could differ with arm"], ["primary analysis"]),
        ({"covariance": "unstructured"}, ["an unstructured covariance, by"], ["each level", "slopes on", "HC2"]),
        ({"focus": "age"}, ["ranges of age", "Standard errors were robust to unequal variances"], ["each level"]),
        ({"methods": "mi"}, ["primary analysis was by multiple imputation"], ["FIML"]),
        ({"cluster": "site"}, ["robust to clustering by site", "allowed for clustering by site"], ["HC2"]),
    ],
    ids=str,
)
def test_the_methods_paragraph_follows_the_fit(keys, present, absent):
    text = said(Study(layers_table(300).assign(site=lambda t: t.index // 10), **KEYS | keys).methods())
    assert [phrase for phrase in present if phrase not in text] == []
    assert [phrase for phrase in absent if phrase in text] == []


def test_the_lead_method_is_described_first():
    table = layers_table(120).assign(smoker=lambda t: [("no", "yes", "no", None)[i // 2 % 4] for i in t.index])
    text = said(Study(table, **KEYS | {"predictors": ["arm", "smoker"]}).methods())
    assert "in 120 participants" in text
    assert text.index("kept 30 participants with missing smoker") < text.index("We drew") < text.index("FIML")


def test_the_assumptions_say_who_shares_a_covariance():
    study = Study(layers_table(300), **KEYS)
    assert "one covariance for each level of arm" in said(study.assumptions())
    assert "one covariance for everyone." in said(study.replace(covariance="unstructured").assumptions())


def test_the_summary_tells_of_a_named_covariance_that_narrows_the_interval():
    table = layers_table(300)[["arm", "y1"]].iloc[[*range(0, 300, 2), *range(1, 60, 2)]]
    small = table.arm == table.arm.iloc[-1]
    study = Study(table.assign(y1=table.y1 * (1 + 2 * small)), outcomes="y1", predictors="arm", covariance="diagonal")
    assert {note.level for note in study.compare().notes if note.code == "separate_covariances"} == {"info"}
    assert "The study names 'covariance'" in said(study.summary())
