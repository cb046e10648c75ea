"""Screens, trends and studies with blocks say whom and what they leave out."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from tests.disclosure.shared_text import shared_text

N = 90
UNUSED = "No method uses the 4 participants whose age is missing."


def people(rng):
    place = np.arange(N)
    age = np.where(place < 4, np.nan, rng.normal(50, 10, N))
    return pd.DataFrame({"id": place, "arm": np.where(place % 2, "drug", "control"), "age": age})


def text_of(data, **keys):
    return " ".join(shared_text(Study(data, id="id", predictors=["arm", "age"], **keys)).split())


def test_a_screen_counts_missing_predictors_as_missing_data():
    rng = np.random.default_rng(0)
    data = people(rng).join(pd.DataFrame(rng.normal(20, 1, (N, 12))).add_prefix("m"))
    text = text_of(data, outcomes="m*", screen=True)
    assert "That is not known. No method uses the 4 samples whose age is missing." in text
    assert "We left out 4 samples whose age was missing." in text
    assert "No value is missing" not in text
    assert "Nothing: every sample" not in text


def test_a_trend_names_the_people_the_columns_and_the_rule():
    rng = np.random.default_rng(0)
    data = people(rng).assign(batch=[f"b{k // 9}" for k in range(N)]).merge(pd.Series(range(4), name="year"), "cross")
    data[["y", "z"]] = rng.normal(size=(N, 2))[data["id"]] + rng.normal(size=(len(data), 2))
    data = data[(data["year"] < 2) | ~data["batch"].isin(["b3", "b4"])]
    text = text_of(data, outcomes=["y", "z"], time="year", trend="linear", explain_by="batch")
    assert UNUSED in text
    assert "Stopping was not examined by batch." in text
    assert "last values seen (a clear link has p < 0.05 divided by 2 tests)" in text


@pytest.mark.parametrize("key", ["block", "cluster"])
def test_those_with_no_site_are_set_aside_and_not_made_a_site_of_their_own(key):
    rng = np.random.default_rng(0)
    data = people(rng).assign(site=[f"s{k // 9}" for k in range(N)], y=rng.normal(size=N))
    data.loc[::15, "site"] = None
    keys = {"id": "id", "outcomes": "y", "predictors": "arm", key: "site", "simulation": {"replicates": 0}}
    study = Study(data, **keys)
    assert "We left out 6 participants whose site was missing." in " ".join(shared_text(study).split())
    pd.testing.assert_frame_equal(study.analysis.table, Study(data.dropna(subset="site"), **keys).analysis.table)
