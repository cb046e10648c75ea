import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fimlreport import InputError, Simulator, Study
from fimlreport.simulation.own_patterns import OwnPatterns
from tests.studies import example, layers_table, row, visits_table

LAYERS = {"participants": 400, "outcomes": ["rna", "protein"], "correlation": 0.6}


@pytest.mark.parametrize(("errors", "skewness"), [("normal", 0), ("skewed", 2)])
def test_values_have_the_given_moments(errors, skewness):
    y = Simulator(**LAYERS, effect=[1, 3], sd=[1, 2], sd_ratio=2, errors=errors).draw(500)
    control, treated = (y[:, arm::2].reshape(-1, 2) for arm in (0, 1))
    np.testing.assert_allclose(treated.mean(axis=0) - control.mean(axis=0), [1, 3], atol=0.05)
    np.testing.assert_allclose(np.cov(control.T), [[1, 1.2], [1.2, 4]], rtol=0.05)
    np.testing.assert_allclose(np.cov(treated.T), [[4, 4.8], [4.8, 16]], rtol=0.05)
    assert stats.skew(control[:, 0]) == pytest.approx(skewness, abs=0.1)


def test_heavy_tails_are_a_t_on_four_df():
    y = Simulator(participants=400, effect=0, errors="heavy_tailed").draw(100).ravel()
    assert stats.kstest(y * np.sqrt(2), stats.t(4).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("loss", "slopes"),
    [
        ({"kind": "completely_at_random"}, [0, 0, 0]),
        ({"kind": "at_random", "given": "age"}, [1, 0, 0]),
        ({"kind": "at_random"}, [0, 1, 0]),
        ({"kind": "not_at_random"}, [0, 0, 1]),
    ],
)
def test_each_mechanism_depends_on_what_it_says(loss, slopes):
    from statsmodels.api import Logit

    model = LAYERS | {"participants": 20_000, "effect": 0, "age_effect": 0}
    whole, table = Simulator(**model).table(), Simulator(**model, missing=[loss | {"share": 0.3}]).table()
    assert table.protein.isna().mean() == pytest.approx(0.3, abs=0.015)
    fitted = Logit(table.protein.isna(), whole[["age", "rna", "protein"]].assign(one=1)).fit(disp=0)
    np.testing.assert_allclose(fitted.params[:3], slopes, atol=0.08)


def test_dropout_is_for_good_and_a_limit_takes_the_lowest():
    lost = np.isnan(Simulator(visits=4, missing=[{"kind": "dropout", "share": 0.4}]).draw(100))
    assert lost[..., -1].mean() == pytest.approx(0.4, abs=0.015)
    assert (lost[..., 1:] >= lost[..., :-1]).all()
    y = Simulator(effect=0, missing=[{"kind": "below_limit", "share": 0.25}]).draw(100)
    assert np.nanmin(y) == pytest.approx(stats.norm.ppf(0.25), abs=0.03)


def test_with_nothing_missing_performance_is_the_t_tests():
    found = Simulator(participants=20, effect=1).performance(4000, "fiml").iloc[0]
    power = stats.nct.sf(stats.t.ppf(0.975, 18), 18, np.sqrt(5))
    assert found.power == pytest.approx(power, abs=3 * found.power_mcse)
    assert found.coverage == pytest.approx(0.95, abs=0.011)
    assert found.bias_mcse == pytest.approx(np.sqrt(0.2 / 4000), rel=0.05)


def test_slower_methods_run_study_by_study():
    simulator = Simulator(**LAYERS, missing=[{"kind": "at_random", "share": 0.3}], analysis={"imputation": {"m": 20}})
    found = simulator.performance(4, ["fiml", "mi", "ipw"]).query("outcome == 'protein'").set_index("method")
    assert (found.estimable == 4).all()
    assert 0 < abs(found.bias["mi"] - found.bias["fiml"]) < 0.02


@given(st.integers(0, 10**6), st.integers(1, 6), st.floats(0.05, 0.7))
def test_own_patterns_are_only_the_studys(seed, slots, missing):
    rng = np.random.default_rng(seed)
    x, y = np.column_stack([np.ones(60), rng.normal(size=60)]), rng.normal(size=(21, 60, slots))
    y[0][rng.random((60, slots)) < missing] = np.nan
    lost = OwnPatterns.of(x, y[0])(y[1:], rng)
    assert set(map(tuple, lost.reshape(-1, slots))) <= set(map(tuple, np.isnan(y[0])))
    np.testing.assert_allclose(lost.mean(axis=(0, 1)), np.isnan(y[0]).mean(axis=0), atol=0.08)


def test_own_patterns_recover_the_mechanism_behind_a_study():
    source = Simulator(**LAYERS | {"participants": 3000}, missing=[{"kind": "at_random", "share": 0.4, "strength": 2}])
    gaps = []
    for simulator in (source, Simulator.like(source.study())):
        y = simulator.draw(20).reshape(-1, 2)
        gaps.append(y[np.isnan(y[:, 1]), 0].mean() - y[~np.isnan(y[:, 1]), 0].mean())
    assert gaps[0] > 1
    assert gaps[1] == pytest.approx(gaps[0], rel=0.07)


def test_a_study_like_a_fitted_one_has_its_effect():
    table, keys = example("longitudinal")
    study = Study(table, **keys | {"predictors": None, "formula": "arm*visit + age", "baseline": "Baseline"})
    like, fitted = Simulator.like(study), row(study.fit().estimates, "marker", "arm[drug]", "Week 24")
    assert like.truth.truth.item() == pytest.approx(fitted.estimate)
    again = row(like.study().fit().estimates, "marker", "arm[drug]", "Week 24")
    assert again.se == pytest.approx(fitted.se, rel=0.2)


@pytest.mark.parametrize("arm", ["drug", "control"])
def test_the_departure_moves_the_truth_by_the_share_that_is_missing(arm):
    table = layers_table(200, 2, 0.4)
    table["y2"] = table.y2.where(table.arm == arm, layers_table(200, 2, 0).y2)
    study = Study(table, outcomes=["y1", "y2"], predictors="arm", methods="fiml", simulation={"departure": 1})
    found = study.own_patterns().performance.query("outcome == 'y2' and method == 'fiml'").set_index("assumption")
    moved = table[table.arm == arm].y2.isna().mean() * np.sqrt(study.fit().covariance.loc["y2", "y2"])
    assert found.truth["at_random"] - found.truth["departure"] == pytest.approx(moved, rel=0.05)
    assert found.shifted["departure"] == f"where arm is {arm}"
    assert found.coverage["at_random"] > 0.91 > 0.6 > found.coverage["departure"]
    pd.testing.assert_frame_equal(study.own_patterns().performance, study.replace().own_patterns().performance)


def test_the_section_says_when_an_interval_is_too_narrow():
    simulator = Simulator(**LAYERS | {"participants": 16}, missing=[{"kind": "at_random", "share": 0.4}])
    narrow = simulator.study(
        likelihood="ml", degrees_of_freedom="normal", simulation={"replicates": 1000, "methods": "fiml"}
    )
    assert "too narrow" in " ".join(repr(narrow.own_patterns()).split())
    assert "Do the intervals hold? Yes" in repr(simulator.study(methods="fiml").own_patterns())


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"auxiliary": "extra"}, "FIML with auxiliaries"),
        ({"covariance_by": "arm"}, "Do the intervals hold?"),
        ({"predictors": ["age", "arm"]}, "its mean are 0.5 residual SD"),
        ({"predictors": None}, "The true mean of y"),
        ({"predictors": ["arm", "gappy"]}, "leaves out those who lack a predictor"),
        ({"standard_errors": "sandwich", "simulation": {"replicates": 3}}, "These are 3 studies"),
        ({"cluster": "site"}, "left out: it takes participants as independent"),
        ({"cluster": "site"}, "Two people in one cluster have a correlation of"),
        ({"detection_limit": {"y1": 5.5}}, "Simulated values are censored"),
        ({"detection_limit": {"y1": 5.5}}, "left out: it takes every value as measured or missing"),
    ],
)
def test_other_keys_work_or_are_left_out_with_a_reason(keys, said):
    table = layers_table().assign(site=lambda t: t.index // 8, extra=lambda t: t.y1 + np.cos(t.index))
    table["gappy"] = table.age.where(table.index % 9 > 0)
    base = {"outcomes": ["y1", "y2", "y3"], "predictors": "arm", "simulation": {"replicates": 10, "bootstrap": 30}}
    study = Study(table, **base | keys, measure_next={})
    text = " ".join(f"{study.own_patterns()} {study.measure_next()} {study.bootstrap()}".split())
    assert said in text
    assert "could not be finished" not in text


def test_nothing_is_simulated_when_nothing_is_missing():
    study = Study(visits_table(missing=0), id="id", time="visit", outcomes="y", predictors="arm")
    assert not [*study.own_patterns().blocks(), *study.measure_next().blocks()]
    assert "does not apply" in repr(study.own_patterns())


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ({"participant": 10}, "participants"),
        ({"effect": [1, 2]}, "one for each of the 1"),
        ({"outcomes": ["a", "b", "c"], "correlation": -0.9}, "positive definite"),
        ({"missing": [{"kind": "dropout", "share": 0.2}]}, "two or more 'visits'"),
        ({"missing": [{"kind": "at_random", "share": 0.2}]}, "given itself"),
        ({"missing": [{"kind": "subset", "share": 0.2, "outcomes": "z"}]}, "'z'"),
        ({"missing": [{"kind": "completely_at_random", "share": 0.2, "given": "arm"}]}, "'given' has no effect"),
        ({"analysis": {"subset": {"arm": "control"}}}, "analysed as it is drawn"),
    ],
)
def test_a_bad_model_is_refused(model, said):
    with pytest.raises(InputError, match=said):
        Simulator(**model)
