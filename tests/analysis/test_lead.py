"""Which method leads, and that everything which follows the lead does so."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from fimlreport import InputError, Study
from tests.studies import row

KEYS = {"outcomes": ["rna", "protein"], "predictors": ["group", "age"], "categorical": {"group": ["control", "case"]}}
SMOKER = {"predictors": ["group", "smoker"]}


def cohort(n=200, seed=0):
    """Smoking and BMI are unrecorded where RNA is high, and some protein is lost by chance."""
    rng = np.random.default_rng(seed)
    case, smoker = rng.random(n) < 0.5, rng.random(n) < 0.4
    y = (0.5 * case + 0.3 * smoker)[:, None] + rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n)
    lost = rng.random(n) < expit(-1.8 + 1.5 * y[:, 0])
    table = pd.DataFrame({"group": np.where(case, "case", "control"), "rna": y[:, 0], "protein": y[:, 1]})
    table["smoker"] = pd.Series(np.where(smoker, "yes", "no")).mask(lost)
    table["bmi"] = pd.Series(rng.normal(25, 3, n)).mask(lost)
    table["age"] = rng.normal(50, 8, n)
    table["response"] = (rng.random(n) < expit(y[:, 1])).astype(int)
    table.loc[rng.random(n) < 0.15, "protein"] = np.nan
    return table


@pytest.mark.parametrize(
    ("keys", "method"),
    [
        ({}, "fiml"),
        ({"predictors": ["group", "bmi"]}, "fiml"),
        (SMOKER, "mi"),
        ({"predictors": ["smoker"]}, "mi"),
        ({"predictors": None, "formula": "group*bmi"}, "mi"),
        (SMOKER | {"methods": ["complete_case", "fiml"]}, "fiml"),
        (SMOKER | {"primary": "fiml"}, "fiml"),
        ({"primary": "ipw", "methods": ["fiml"]}, "ipw"),
    ],
)
def test_the_headline_is_the_lead_methods_part_of_the_table(keys, method):
    study = Study(cohort(), **KEYS | keys)
    headline, table = study.headline().estimates, study.compare().estimates
    pd.testing.assert_frame_equal(headline, table[table.method == method].reset_index(drop=True))
    assert json.loads(study.table_files()["results.json"])["primary"] == method


@pytest.mark.parametrize(("primary", "method"), [(None, "mi"), ("complete_case", "complete_case")])
def test_the_association_follows_the_lead_methods_rows(primary, method):
    study = Study(cohort(), **KEYS, primary=primary, association={"formula": "response ~ protein"})
    headline = study.headline().estimates
    assert list(headline.columns) == list(study.compare().estimates.columns)
    assert list(headline.outcome[-2:]) == ["response"] * 2
    assert set(headline.method[headline.outcome == "response"]) == {method}


def test_the_headline_runs_no_other_method():
    study = Study(cohort(), **KEYS)
    assert len(study.headline().estimates)
    assert not study.analysis.finished
    assert {"mi", "ipw", "checks", "missingness", "notes"}.isdisjoint(study.analysis.cache)


@pytest.mark.parametrize("method", ["censored", "fiml_auxiliary", "jump_to_reference"])
def test_a_primary_that_cannot_run_is_refused(method):
    with pytest.raises(InputError, match=f"'primary' is {method}, which needs"):
        Study(cohort(), **KEYS, primary=method).headline()


@pytest.mark.parametrize("keys", [SMOKER, {"primary": "mi"}, {"primary": "complete_case"}, {"primary": "ipw"}], ids=str)
def test_delta_curves_pass_through_the_lead_estimate(keys):
    study = Study(cohort(), **KEYS | keys)
    lead, view = row(study.headline().estimates, "protein", "group[case]"), study.sensitivity()
    curve = view.curve("protein", "", "group[case]", "group[case]")
    assert curve.at(0.0).loc[0, ["estimate", "se", "n"]].tolist() == pytest.approx([lead.estimate, lead.se, lead.n])
    assert curve.at(curve.tipping.delta).p_value[0] == pytest.approx(0.05)


def test_a_delta_shifts_everyone_whom_imputation_keeps():
    table = cohort()
    table.loc[table.smoker.isna() & (table.index % 2 == 0), "protein"] = np.nan
    rows = Study(table, **KEYS | SMOKER, sensitivity={"delta": [0, 1]}).sensitivity().estimates
    means = rows.query("method == 'delta' and outcome == 'protein' and term == 'mean'").estimate
    assert np.ptp(means) == pytest.approx(table.protein.isna().mean())


def test_the_report_speaks_of_imputation_and_of_everyone_where_that_leads():
    table = cohort()
    study = Study(table, **KEYS | SMOKER)
    summary, lead = " ".join(repr(study.summary()).split()), row(study.headline().estimates, "rna", "group[case]")
    assert f"multiple imputation, which keeps {table.smoker.isna().sum()} participants whose smoker" in summary
    assert f"{lead.estimate:.2f}" in summary
    assert "200 of 200 participants analysed" in summary
    assert "FIML" not in summary
    assert set(study.compare().gains.method) == {"mi"}
    assert json.loads(study.table_files()["results.json"])["participants"]["analysed"] == 200
    assert "Warning: FIML leaves out" in repr(study.replace(primary="fiml").summary())


def case_cohort(lost, n=1500):
    """Protein has a mean of zero, and raises the risk. `lost` gives each participant's chance of lacking it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"group": rng.choice(["case", "control"], n), "age": rng.normal(size=n)})
    table["protein"] = rng.normal(size=n)
    table["rna"] = 0.4 * table.protein + rng.normal(size=n)
    table["days"] = np.minimum(rng.exponential(size=n) / np.exp(table.protein - 1.5), 1) * 365
    table["died"] = (table.days < 365).astype(int)
    table["early"] = (table.days < 200).astype(int)
    return table.assign(protein=table.protein.mask(rng.random(n) < lost(table)))


@pytest.mark.parametrize("response", ["early", "Surv(days, died)"])
def test_imputation_leads_where_the_response_decides_who_is_assayed(response):
    keys = KEYS | {"association": {"formula": f"{response} ~ protein"}, "imputation": {"m": 10}}
    table = case_cohort(lambda table: 0.8 * (1 - table.early))
    study = Study(table, **keys)
    mean = row(study.headline().estimates, "protein", "mean")
    assert mean.method == "mi"
    assert mean.ci_low < 0 < mean.ci_high
    assert row(study.fit().estimates, "protein", "mean").ci_low > 0
    assert "columns of the association" in " ".join(str(study.summary()).split())
    assert Study(table, **keys, covariance="unstructured").analysis.primary == "fiml"


def test_fiml_leads_where_the_response_adds_nothing_about_who_is_assayed():
    table = case_cohort(lambda table: expit(table.rna))
    assert Study(table, **KEYS, association={"formula": "died ~ protein"}).analysis.primary == "fiml"


def responders(lost, n=6000):
    """A response follows a probit curve on RNA, which is higher in cases. `lost` gives the chance of lacking it."""
    rng = np.random.default_rng(0)
    case = rng.random(n) < 0.5
    table = pd.DataFrame({"group": np.where(case, "case", "control"), "rna": case + rng.normal(size=n)})
    response = pd.Series(1.5 * table.rna + rng.normal(size=n) > 0.5, dtype=float)
    return table.assign(response=response.mask(rng.random(n) < lost(table)))


@pytest.mark.parametrize(
    "roles",
    [
        {"outcomes": ["rna", "response"]},
        {"outcomes": ["response"], "auxiliary": ["rna"]},
    ],
    ids=str,
)
def test_imputation_leads_where_a_number_decides_who_lacks_a_binary_outcome(roles):
    keys = KEYS | {"predictors": ["group"], "imputation": {"m": 10}} | roles
    table = responders(lambda table: expit(-1.5 + 1.5 * table.rna))
    truth = np.diff(ndtr(np.array([-0.5, 1]) / np.hypot(1.5, 1)))[0]
    study = Study(table, **keys)
    effect = row(study.headline().estimates, "response", "group[case]")
    assert effect.method == "mi"
    assert effect.ci_low < truth < effect.ci_high
    likelihood = Study(table, **keys, primary="fiml_auxiliary" if "auxiliary" in keys else "fiml")
    assert row(likelihood.headline().estimates, "response", "group[case]").ci_low > truth
    assert "who lacks response goes with other values" in " ".join(str(study.summary()).split())
    assert Study(table, **keys, covariance="unstructured").analysis.primary != "mi"


def test_imputation_leads_where_an_outcome_decides_who_lacks_a_predictor_of_zeros_and_ones():
    table = responders(lambda table: expit(-1.5 + 1.5 * table.rna), n=400)
    assert Study(table, outcomes=["rna"], predictors=["group", "response"]).analysis.primary == "mi"


def test_fiml_leads_where_only_the_group_decides_who_lacks_a_binary_outcome():
    table = responders(lambda table: np.where(table.group == "case", 0.5, 0.1))
    assert Study(table, outcomes=["rna", "response"], predictors=["group"]).analysis.primary == "fiml"


@pytest.mark.parametrize("tie", ["eligibility", "limit"])
def test_the_order_of_rows_does_not_matter_among_those_whose_values_tie(tie):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(150), 3), "visit": np.tile(range(3), 150)})
    table["score"] = pd.Series(rng.integers(0, 4, 450)).mask(rng.random(450) < 0.3)
    keys = {"id": "id", "time": "visit", "outcomes": "score", "primary": "mi", "imputation": {"m": 3}}
    if tie == "limit":
        table["score"] = table.score.astype(object).mask((table.score == 0) & (rng.random(450) < 0.5), "<0")
    else:
        table = table.assign(until=rng.choice([1, 2], 150)[table.id]).query("visit <= until")
        keys["eligible_until"] = "until"
    first, second = (Study(rows, **keys).headline().estimates for rows in (table, table[::-1]))
    assert first.estimate.tolist() == pytest.approx(second.estimate.tolist(), abs=1e-6)
