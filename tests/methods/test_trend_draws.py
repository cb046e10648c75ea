"""Limits, imputation, simulation and the bootstrap under `trend`."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from fimlreport import InputError, Study
from fimlreport.engine.draws.mirrored import Mirrored
from tests.cohorts import KEYS, cohort, row

PLAIN = KEYS | {"predictors": ["arm"]}


def tobit_by_quadrature(table, limit):
    """The ML difference in slopes with a random intercept and censoring, and its SE, by Gauss-Hermite quadrature."""
    drug = (table.arm == "drug").to_numpy(float)
    x = np.column_stack([np.ones(len(table)), drug, table.years, drug * table.years])
    y = table.y.to_numpy()[:, None]
    starts = np.flatnonzero(~table.id.duplicated())
    nodes, weights = special.roots_hermitenorm(60)

    def deviance(theta):
        mean = (x @ theta[:4])[:, None] + np.exp(theta[4]) * nodes
        z = (np.maximum(y, limit) - mean) / np.exp(theta[5])
        cells = np.where(y <= limit, special.log_ndtr(z), -(z**2) / 2 - theta[5])
        return -special.logsumexp(np.add.reduceat(cells, starts), b=weights, axis=1).sum()

    best = optimize.minimize(deviance, [1, 0, 0, 0.3, 0, -0.3]).x
    hessian = optimize.approx_fprime(best, lambda theta: optimize.approx_fprime(theta, deviance, 1e-4), 1e-4)
    return best[3], np.sqrt(np.linalg.inv(hessian)[3, 3])


@pytest.mark.parametrize("side", [1, -1])
def test_values_beyond_a_limit_give_the_censored_likelihoods_answer(side):
    table = cohort(150)
    estimate, se = tobit_by_quadrature(table, 1.5)
    limit = {"detection_limit" if side == 1 else "upper_limit": {"y": side * 1.5}}
    study = Study(table.assign(y=side * table.y), **PLAIN | limit, covariance="random_intercept", likelihood="ml")
    ours = row(study.headline().estimates)
    assert ours.method == "censored"
    assert side * ours.estimate == pytest.approx(estimate, abs=0.15 * se)
    assert ours.se == pytest.approx(se, rel=0.08)


def test_a_limit_leaves_the_slopes_where_the_shortcuts_flatten_them():
    table = cohort(600)
    whole = Study(table, **KEYS).fit()
    typed = table.assign(y=table.y.astype(str).mask(table.y < 1.5, "<1.5"))
    study = Study(typed, **KEYS, methods=["fiml", "half_limit"])
    truth = row(whole.estimates)
    ours, missing = (row(study.compare().estimates, method=method) for method in ("censored", "fiml"))
    assert abs(ours.estimate - truth.estimate) < 2.5 * np.sqrt(ours.se**2 - truth.se**2)
    assert abs(missing.estimate - truth.estimate) > 2 * truth.se
    assert np.diag(study.fit().covariance) == pytest.approx(np.diag(whole.covariance), rel=0.3)
    assert study.fit().tests.p_value.item() == pytest.approx(ours.p_value, abs=1e-6)


def test_draws_do_not_depend_on_the_order_of_rows():
    table = cohort(40)
    keys = KEYS | {"detection_limit": {"y": 0.5}, "methods": ["mi"], "imputation": {"m": 5}}
    first, second = (Study(each, **keys).compare().estimates for each in (table, table[::-1]))
    np.testing.assert_allclose(first[["estimate", "se"]], second[["estimate", "se"]], rtol=1e-3, atol=1e-5)


def test_another_seed_hardly_moves_a_censored_estimate():
    table = cohort(200)
    keys = PLAIN | {"detection_limit": {"y": table.y.median()}}
    found = pd.DataFrame([row(Study(table, **keys, seed=seed).fit().estimates) for seed in range(6)])
    assert 0 < found.estimate.std() < 0.04 * found.se.mean()


def test_mirrored_draws_have_opposite_quantiles():
    rng = Mirrored(np.random.PCG64(0))
    for quantiles in (
        stats.norm.cdf(rng.standard_normal((4, 500))),
        stats.expon.cdf(rng.standard_exponential((4, 500))),
    ):
        np.testing.assert_allclose(quantiles[:2] + quantiles[2:], 1)
        assert stats.kstest(quantiles[2:].ravel(), "uniform").pvalue > 0.01


def test_an_arm_with_no_measured_value_has_no_estimate():
    table = cohort(60)
    study = Study(table.assign(y=table.y - 50 * (table.arm == "drug")), **PLAIN, detection_limit={"y": -20})
    assert np.isnan(row(study.fit().estimates).estimate)
    assert "not_estimable" in [note.code for note in study.fit().notes]


@pytest.mark.parametrize("keys", [{}, {"trend": {"spline": 2}, "covariance": "random_slopes"}, {"block": "site"}])
def test_imputation_agrees_with_the_mixed_model(keys):
    table = cohort(200, leaving=0.3)
    table = table.assign(site=table.id.str[-2], y=table.y + table.id.str[-2].astype(int) % 3)
    study = Study(table, **KEYS | keys)
    time = study.panel.headline_times[0]
    fitted, imputed = (row(view.estimates, time=time) for view in (study.fit(), study.impute(200)))
    assert abs(imputed.estimate - fitted.estimate) < 3.5 * imputed.monte_carlo_se
    assert imputed.se == pytest.approx(fitted.se, rel=0.08)
    assert imputed.fraction_missing_information > 0.1


def test_completed_data_sets_keep_the_values_and_end_at_the_end_of_follow_up():
    table = cohort(60, leaving=0.3)
    table["died"] = np.where(table.id < "P0030", np.nan, table.groupby("id").years.transform("max") + 2)
    imputed = Study(table, **KEYS, eligible_until="died", detection_limit={"y": 0.5}).impute(3)
    sets = list(imputed.datasets())
    assert len(sets) == 3
    both = table.merge(sets[0], on=["id", "years"], suffixes=("", "_drawn"), validate="1:1")
    assert len(both) == len(table) < len(sets[0]) == sets[0].y.count()
    assert both.y_drawn.where(both.y > 0.5, both.y).tolist() == both.y.tolist()
    assert (both.y_drawn[both.y <= 0.5] < 0.5).all()
    last = sets[0].groupby("id").years.max()
    died = table.groupby("id").died.first()
    assert (last[died.isna()] > 4.5).all()
    assert not (last > died + 1e-9).any()
    assert imputed.long().groupby(".imp").y.count().tolist() == [(table.y > 0.5).sum(), *[len(sets[0])] * 3]


def test_simulated_studies_have_the_spread_of_the_real_thing_and_show_a_wrong_model():
    """With a random intercept alone, the intervals are too narrow; and completers are biased."""
    table = cohort(300, leaving=0.3)
    study = Study(table, **PLAIN, covariance="random_intercept", simulation={"replicates": 150})
    found = study.own_patterns().performance.query("assumption == 'at_random'").set_index("method")
    assert found.coverage["fiml"] < 0.85
    default = Study(table, **PLAIN, simulation={"replicates": 150, "methods": ["fiml"]})
    at_random, departed = default.own_patterns().performance.itertuples()
    fitted = row(default.fit().estimates)
    assert at_random.truth == fitted.estimate
    assert at_random.sd == pytest.approx(fitted.se, rel=0.2)
    assert abs(at_random.bias) < 3 * at_random.bias_mcse
    assert at_random.coverage > 0.9
    assert 0 < departed.truth < at_random.truth


def test_the_bootstrap_of_a_balanced_study_is_that_of_the_participants_slopes():
    table = cohort(100, leaving=0, jitter=0)
    slopes = table.groupby(["arm", "id"])[["years", "y"]].apply(lambda own: stats.linregress(own.years, own.y).slope)
    expected = np.sqrt((slopes.groupby("arm").var(ddof=0) / 50).sum())
    assert Study(table, **PLAIN).bootstrap(300).estimates.bootstrap_se.item() == pytest.approx(expected, rel=0.13)


def test_a_predictor_that_changes_is_taken_out_of_each_value():
    table = cohort(100)
    rng = np.random.default_rng(1)
    table = table.assign(plate=rng.choice(list("ABC"), len(table)), fasted=rng.normal(size=len(table)))
    keys = KEYS | {"predictors": ["arm", "plate", "fasted"]}
    shifted = table.assign(y=table.y + 3 * (table.plate == "B") - 2 * table.fasted)
    plain, moved = (row(Study(each, **keys).fit().estimates) for each in (table, shifted))
    assert (moved.estimate, moved.se) == pytest.approx((plain.estimate, plain.se), rel=1e-4)
    study = Study(table.assign(fasted=table.fasted.mask(table.index % 10 == 0)), **keys)
    assert sum(part.rows for part in study.panel.set_aside) == len(table) - len(study.panel.series.time) > 0
    assert "adjusted for plate and fasted" in " ".join(str(study.summary()).split())
    assert isinstance(next(study.impute(2).datasets()).plate.dtype, pd.CategoricalDtype)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"predictors": ["pulse", "arm"]}, "the 'focus' is a property of the participant"),
        ({"predictors": None, "formula": "arm*years + pulse*years"}, "only be a plain term"),
        ({"imputation": {"model": "chained"}}, "'imputation: model'"),
        ({"simulation": {"methods": ["mi"]}}, "'simulation' cannot try mi"),
        ({"detection_limit": {"y": 1}, "primary": "fiml"}, "censored, always leads"),
    ],
)
def test_refusals_name_the_cause(keys, message):
    table = cohort(40)
    with pytest.raises(InputError, match=message):
        repr(Study(table.assign(pulse=table.index % 7), **KEYS | keys).own_patterns())
