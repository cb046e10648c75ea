"""A degenerate study gets every answer that the data can give, no number for the rest, and a note."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fimlreport import InputError, Study
from tests.studies import layers_table, row, visits_table

LAYERS = {"outcomes": "y*", "predictors": ["arm", "age"]}
VISITS = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "age"]}


def said(fit, code):
    return next(note.message for note in fit.notes if note.code == code and note.level == "warning")


@pytest.mark.parametrize(
    ("extra", "code"),
    [
        (lambda t: np.nan, "unusable"),
        (lambda t: 0.1, "unusable"),
        (lambda t: 2 * t.age, "unusable"),
        (lambda t: t.y1.where(t.index < 3), "unusable"),
        (lambda t: t.y2, "dependent_outcome"),
        (lambda t: 3 * t.y1 - t.y3 + t.age, "dependent_outcome"),
        (lambda t: (t.y2 * 18.016).round(3), "dependent_outcome"),
    ],
)
def test_a_useless_outcome_is_set_aside_and_harms_nothing(extra, code):
    table = layers_table()
    plain, fit = Study(table, **LAYERS).fit(), Study(table.assign(y4=extra), **LAYERS).fit()
    assert "y4" in said(fit, code)
    assert fit.estimates.query("outcome == 'y4'").estimate.isna().all()
    others = fit.estimates.query("outcome != 'y4'")[["estimate", "se", "df"]]
    assert others.to_numpy() == pytest.approx(plain.estimates[["estimate", "se", "df"]].to_numpy(), rel=1e-4)


def test_a_pair_never_seen_together_has_no_covariance():
    table = layers_table(missing=0)
    table.loc[:39, "y2"] = table.loc[40:, "y3"] = np.nan
    fit = Study(table, **LAYERS).fit()
    assert "y2 with y3" in said(fit, "never_together")
    assert fit.covariance.isna().to_numpy().tolist() == [[False] * 3, [False, False, True], [False, True, False]]
    pair = Study(table, outcomes=["y1", "y2"], predictors=["arm", "age"], likelihood="ml").fit()
    whole = Study(table, likelihood="ml", **LAYERS).fit()
    assert row(whole.estimates, "y2", "age").se == pytest.approx(row(pair.estimates, "y2", "age").se, rel=1e-4)


@pytest.mark.parametrize(
    ("absent", "lost"), [("c", {"group[c]", "mean[c]"}), ("a", {"Intercept", "group[b]", "group[c]", "mean[a]"})]
)
def test_a_level_with_no_value_loses_its_effects_only(absent, lost):
    table = layers_table(90).assign(group=np.tile(list("abc"), 30))
    table.loc[table.group == absent, "y2"] = np.nan
    fit = Study(table, outcomes="y*", predictors=["group", "age"]).fit()
    empty = fit.estimates[fit.estimates.estimate.isna()]
    assert set(zip(empty.outcome, empty.term, strict=True)) == {("y2", term) for term in {*lost, "mean"}}
    assert f"group is {absent}" in said(fit, "empty_level")


def test_of_collinear_predictors_the_later_is_not_estimable():
    table = layers_table().assign(months=lambda t: 12 * t.age + 3)
    fit = Study(table, outcomes="y*", predictors=["arm", "age", "months"]).fit()
    assert "months is collinear with age" in said(fit, "collinear")
    assert set(fit.estimates[fit.estimates.estimate.isna()].term) == {"months"}
    assert fit.loglik == pytest.approx(Study(table, **LAYERS).fit().loglik)


def test_batches_nested_in_arms_leave_no_arm_effect():
    table = layers_table().assign(batch=lambda t: t.arm + (t.index // 40).astype(str))
    fit = Study(table, outcomes="y*", predictors=["arm", "batch"]).fit()
    assert np.isnan(row(fit.estimates, "y1", "arm[drug]").estimate)
    assert "arm" in said(fit, "collinear")


def test_an_unbounded_likelihood_gives_no_tiny_errors():
    study = Study(layers_table(12, 20, 0.1), outcomes="y*", predictors="arm", methods=["available_case", "fiml"])
    assert "ridge" in said(study.fit(), "ridge")
    assert study.compare().gains.se_ratio_available.min() > 0.7


def test_visits_step_down_to_a_structure_that_fits():
    fit = Study(visits_table(9, 10, 0.1), **VISITS).fit()
    assert fit.converged
    assert fit.structure in said(fit, "stepped_down")
    listed = Study(visits_table(9, 10, 0.1), covariance=["unstructured", "compound_symmetry"], **VISITS).fit()
    assert listed.structure == "compound_symmetry"


def test_a_visit_that_nobody_attended_still_counts_as_a_lag():
    table = visits_table().query("visit != 'V3'")
    lags = Study(table, visits=["V1", "V2", "V3", "V4"], covariance="ar1", **VISITS).fit()
    assert np.isnan(row(lags.estimates, "y", "arm[drug]", "V3").estimate)
    assert lags.loglik == pytest.approx(Study(table, covariance="spatial_exponential", **VISITS).fit().loglik)


OPTIONS = {
    "covariance": st.sampled_from(
        ["unstructured", "diagonal", "factor", "toeplitz", "random_slopes", "ante_dependence"]
    ),
    "likelihood": st.just("ml"),
    "standard_errors": st.sampled_from(["expected", "sandwich", "kenward_roger"]),
    "covariance_by": st.just("arm"),
    "cluster": st.just("site"),
    "baseline": st.just("V1"),
    "formula": st.sampled_from(["arm*visit + dose", "arm", "arm*age + visit", "1"]),
    "outcomes": st.just(["y", "z"]),
}


@settings(max_examples=40)
@example(0, 12, 2, {"formula": "arm*visit + dose"})
@given(
    st.integers(0, 1000),
    st.sampled_from([2, 5, 12, 40]),
    st.integers(1, 4),
    st.fixed_dictionaries({}, optional=OPTIONS),
)
def test_any_small_study_is_refused_or_answered_soundly(seed, n, visits, options):
    table, rng = visits_table(n, visits, 0.35, seed), np.random.default_rng(seed)
    table = table.assign(
        dose=rng.normal(size=len(table)), z=rng.normal(size=len(table)), site=pd.factorize(table.id)[0] // 3
    )
    try:
        study = Study(table, **VISITS | options | ({"predictors": None} if "formula" in options else {}))
        estimates, notes = study.compare().estimates, study.compare().notes
    except InputError:
        return
    given_rows = estimates.dropna(subset="estimate")
    assert (given_rows.se > 1e-6).all()
    assert given_rows.p_value.between(0, 1).all()
    assert not [note for note in notes if note.code == "failed"]
    lost = estimates[(estimates.method == "fiml") & estimates.estimate.isna()]
    if any(note.code == "mean_needs_predictors" for note in notes):  # a missed visit has no dose: nothing is amiss
        lost = lost[lost.term != "mean"]
    if len(lost):
        assert any(note.level == "warning" for note in notes)


@pytest.mark.parametrize(
    "covariance", ["unstructured", "ar1_heterogeneous", "toeplitz_heterogeneous", "ante_dependence"]
)
def test_a_last_visit_that_nobody_attended_changes_no_adjusted_error(covariance):
    study = Study(visits_table(), covariance=covariance, standard_errors="kenward_roger", **VISITS)
    longer = study.replace(visits=["V1", "V2", "V3", "V4", "V5"])
    before, after = (row(each.fit().estimates, "y", "arm[drug]", "V4").se for each in (study, longer))
    assert after == pytest.approx(before, rel=1e-4)


def test_a_trend_is_not_read_as_zero_at_a_visit_that_nobody_attended():
    table = visits_table().query("visit != 'V3'").assign(month=lambda t: t.visit.str[1].astype(int))
    keys = VISITS | {"predictors": None, "formula": "arm*month", "visits": ["V1", "V2", "V3", "V4"]}
    effects = Study(table, **keys).fit().estimates.query("term == 'arm[drug]'").set_index("time").estimate
    assert effects[["V1", "V2", "V3", "V4"]].isna().tolist() == [False, False, True, False]


def test_everyones_mean_is_not_made_from_attenders_predictors():
    table = visits_table().assign(dose=lambda t: np.cos(t.index))
    fit = Study(table, **VISITS | {"predictors": ["arm", "dose"]}).fit()
    assert row(fit.estimates, "y", "mean", "V1").estimate == pytest.approx(
        table.query("visit == 'V1'").y.mean(), abs=0.05
    )
    assert np.isnan(row(fit.estimates, "y", "mean", "V2").estimate)


def test_an_effect_of_one_cluster_against_another_has_no_error():
    table = layers_table().assign(plate=lambda t: t.arm)
    estimates = Study(table, cluster="plate", **LAYERS).compare().estimates
    assert estimates.query("term == 'arm[drug]'").se.isna().all()
