import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fimlreport import Study
from tests.studies import layers_table, row, visits_table

LAYERS = {"id": "id", "outcomes": "y*", "predictors": ["arm", "age"]}
VISITS = {"id": "id", "outcomes": "y", "time": "visit", "predictors": ["arm", "age"]}
LIMIT = {"detection_limit": {"y*": 5.6}}
ML = {"likelihood": "ml", "degrees_of_freedom": "normal"}
NUMBERS = ["estimate", "se", "df"]


@pytest.mark.parametrize(
    ("errors", "expected"), [("observed", [0.145572085, 0.212109543]), ("sandwich", [0.145777712, 0.211003594])]
)
def test_both_limits_against_survreg(errors, expected):
    """From tests/peers/survreg.R, with survival 3.8."""
    i = np.arange(1, 61)
    table = pd.DataFrame({"x": np.cos(i), "y": np.round(1 + 0.8 * np.cos(i) + stats.norm.ppf(i * 37 % 61 / 61), 3)})
    limits = {"detection_limit": {"y": 0.5}, "upper_limit": {"y": 2.2}}
    fit = Study(
        table, outcomes="y", predictors="x", covariance="unstructured", standard_errors=errors, **limits, **ML
    ).fit()
    assert list(fit.estimates.estimate[:2]) == pytest.approx([0.991053070, 0.788827345], rel=1e-5)
    assert list(fit.estimates.se[:2]) == pytest.approx(expected, rel=1e-4)
    assert fit.loglik == pytest.approx(-68.263259147, abs=1e-6)


def with_columns(table):
    number = table.id.str[1:].astype(int)
    noise = np.random.default_rng(0).normal(size=number.max() + 1)[number]
    table = table.assign(site=number % 15, crp=noise, until=np.where(number % 7 == 3, "V3", "V4"))
    return table.assign(dose=np.where(number % 9 == 0, np.nan, noise))[table.visit <= table.until]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"covariance": "ar1_heterogeneous"},
        {"covariance": "random_slopes", "covariance_by": "arm"},
        {"covariance": (0.6 + 0.4 * np.eye(4)).tolist()},
        {"predictors": None, "formula": "arm*visit + age", "covariance": "compound_symmetry"},
        {"cluster": "site"},
        {"auxiliary": "crp"},
        {"predictors": ["arm", "dose"]},
        {"eligible_until": "until"},
        {"baseline": "V1"},
    ],
)
def test_a_limit_that_is_certain_to_hold_says_nothing(keys):
    """'Under 1000' is as good as not measured, so the censored fit must be FIML, whatever else the study has."""
    table, keys = with_columns(visits_table(150)), keys | {"degrees_of_freedom": "normal"}  # no small-sample rules
    chosen = (np.arange(len(table)) % 6 == 0) & (table.visit != "V1")
    censored = Study(table.assign(y=table.y.astype(object).mask(chosen, "<30")), **VISITS | keys)
    missing = Study(table.assign(y=table.y.mask(chosen)), **VISITS | keys).analysis.fullest
    ours, theirs = censored.fit().estimates, missing.estimates
    assert set(ours.method) == {"censored"}
    np.testing.assert_allclose((ours.estimate - theirs.estimate) / theirs.se, 0, atol=2e-3)
    np.testing.assert_allclose(ours.se, theirs.se, rtol=2e-3)
    assert censored.fit().loglik == pytest.approx(missing.facts["loglik"], abs=2e-3)


def test_order_units_and_sign_change_nothing():
    table = layers_table(120, 4)
    plain = Study(table, **LAYERS, **LIMIT).fit()
    names = ["y3", "y1", "y4", "y2"]
    turned = table.assign(**{name: 7 - 1000 * table[name] for name in names}).iloc[::-1]
    other = Study(turned, **LAYERS | {"outcomes": names}, upper_limit={"y*": 7 - 5600}).fit()
    for name in names:
        ours, theirs = (row(fit.estimates, name, "arm[drug]") for fit in (plain, other))
        assert list(theirs[NUMBERS]) == pytest.approx(list(ours[NUMBERS] * [-1000, 1000, 1]), rel=1e-4)


def test_the_censored_fit_leads_and_the_shortcuts_stand_beside_it():
    table = layers_table(100)
    study, y = Study(table, **LAYERS, **LIMIT, imputation={"m": 3}), table.filter(regex="^y")
    record, estimates = json.loads(study.table_files()["results.json"]), study.compare().estimates
    assert record["primary"] == "censored"
    assert record["participants"]["complete"] == (y > 5.6).all(axis=1).sum()
    assert not [note for note in record["notes"] if note["level"] == "warning"]
    for method, stand_in in (("fiml", np.nan), ("available_case", np.nan), ("half_limit", 2.8)):
        plain = Study(table.assign(**y.mask(y <= 5.6, stand_in)), **LAYERS).analysis.result(
            method.replace("half_limit", "fiml")
        )
        np.testing.assert_allclose(estimates[estimates.method == method][NUMBERS], plain.estimates[NUMBERS])
    at_zero = study.sensitivity().estimates.query("delta == 0 and term == 'arm[drug]' and outcome == 'y2'")
    assert list(at_zero.estimate) == [row(estimates, "y2", "arm[drug]", method="censored").estimate] * 2
    assert "limits_ignored" in [note.code for note in study.replace(methods="fiml").compare().notes]


@pytest.mark.parametrize("covariance", ["unstructured", "compound_symmetry"])
def test_imputation_draws_under_the_limit_and_agrees_with_the_likelihood(covariance):
    study = Study(layers_table(200), **LAYERS, **LIMIT, covariance=covariance, imputation={"m": 200})
    drawn = np.concatenate([batch.y for batch in study.analysis.mi.imputations.batches()])
    assert (drawn[:, study.panel.under > 0] < 5.6).all()
    if covariance == "unstructured":
        ours, theirs = (row(study.analysis.result(m).estimates, "y2", "mean") for m in ("mi", "censored"))
        assert ours.estimate == pytest.approx(theirs.estimate, abs=0.15 * theirs.se)
        assert ours.se == pytest.approx(theirs.se, rel=0.06)


def test_everyone_eligible_gives_the_likelihoods_own_answer():
    """Least squares on conditional means is then the maximum, and its delta-method variance the observed one."""
    table = visits_table(400, 3).assign(until="V3")
    plain = Study(table, **VISITS, **ML, detection_limit={"y": 6.3})
    for time in ("V1", "V3"):
        ours, theirs = (
            row(s.fit().estimates, "y", "mean", time) for s in (plain.replace(eligible_until="until"), plain)
        )
        assert ours.estimate == pytest.approx(theirs.estimate, abs=1e-4)
        assert ours.se == pytest.approx(theirs.se, rel=0.004)


def test_a_group_that_is_censored_throughout_has_no_effect_to_report():
    table = layers_table(100)
    table["y2"] = table.y2.mask(table.arm == "control", 0)
    study = Study(table.assign(y3=0), **LAYERS, detection_limit={"y*": 1}, imputation={"m": 3})
    estimates = study.compare().estimates.query("method in ('censored', 'mi')")
    assert estimates.query("term == 'arm[drug]'").estimate.notna().tolist() == [True, False, False] * 2
    assert row(estimates, "y2", "mean[drug]", method="censored").se > 0
    assert "y2 and y3" in next(note.message for note in study.compare().notes if note.code == "all_censored")


def test_a_censored_baseline_is_set_aside_and_later_limits_become_changes():
    table = visits_table(80)
    study = Study(table, **VISITS, baseline="V1", detection_limit={"y": 5.2})
    first = table[table.visit == "V1"].set_index("id").y
    assert [part.participants for part in study.panel.set_aside] == [(first <= 5.2).sum()]
    later = study.panel.y + study.panel.variables["baseline"].values
    assert study.panel.under.any()
    np.testing.assert_allclose(later[study.panel.under > 0], 5.2)


def test_an_outcome_that_is_mostly_censored_is_fitted_with_a_warning():
    table = layers_table(400)
    study = Study(table, **LAYERS, detection_limit={"y1": table.y1.quantile(0.9)}, methods="censored")
    found = row(study.fit().estimates, "y1", "mean")
    assert abs(found.estimate - table.y1.mean()) < 2.5 * found.se
    assert [note.code for note in study.compare().notes if note.level == "warning"] == ["mostly_censored"]


def test_a_fit_beside_the_censored_one_says_that_it_stepped_down():
    """Four measured values cannot show a mean, three slopes and a variance at the last visit."""
    table = visits_table(60)
    last = table.y[table.visit == "V4"]
    table["flag"] = ((table.visit == "V4") & (table.y < last.nlargest(4).min())).astype(int)
    methods = ["fiml", "censored"]
    study = Study(table, id="id", outcomes="y", time="visit", detection_limit={"y": {"flag": "flag"}}, methods=methods)
    used = study.analysis.result("fiml").facts["covariance"]
    assert used != "unstructured"
    assert [note.level for note in study.compare().notes if f"fiml uses {used}" in note.message] == ["warning"]
