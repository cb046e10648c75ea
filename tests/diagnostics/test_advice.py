"""What the notes and the ranking of auxiliaries tell a reader to do."""

import re

import numpy as np
import pandas as pd
import yaml

from fimlreport import Study
from tests.studies import layers_table, visits_table


def messages(study, *codes):
    return [note.message for note in study.analysis.notes if note.code in codes]


def test_raw_intensities_get_one_warning_whose_advice_mends_them_all():
    table = pd.DataFrame(np.exp(np.random.default_rng(0).normal(8, 1.5, (200, 4))), columns=list("abcd"))
    study = Study(table, outcomes="*", methods="fiml")
    (message,) = messages(study, "wants_log", "skew")
    advice = yaml.safe_load(re.search("'(transform.*?)'", message)[1])
    assert advice == {"transform": dict.fromkeys("abcd", "log2")}
    assert not messages(study.replace(**advice), "wants_log", "skew")


def test_a_column_that_is_lost_with_the_outcome_does_not_pass_for_a_sign_of_loss():
    table = visits_table(n=300, missing=0.3)
    noise = np.random.default_rng(1).normal(size=len(table))
    table = table.assign(twin=2 * table.y + 1, day=30 * table.visit.str[1].astype(int) + noise)
    found = Study(table, id="id", time="visit", outcomes="y", predictors="arm").missingness().candidates
    assert "twin" not in set(found.column)
    assert found.set_index("column").with_absence["day"] < 3 / np.sqrt(300)


def test_complete_cases_name_the_predictor_that_they_cannot_estimate():
    table = layers_table()
    table.loc[table.arm == "drug", "y3"] = np.nan
    (message,) = messages(Study(table, outcomes="y*", predictors="arm", methods="complete_case"), "few_complete_cases")
    assert message.endswith("cannot estimate the effects of arm.")


def test_eligibility_among_three_participants_raises_no_warning():
    table = visits_table(3, 3, 0.3).assign(last="V3")
    study = Study(table, id="id", time="visit", outcomes="y", predictors=["arm", "age"], eligible_until="last")
    assert study.fit().estimates.se.isna().all()
    assert not messages(study, "failed")
