"""Auxiliaries and incomplete predictors, against factored likelihoods, which least squares solves."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fimlreport import InputError, Study
from fimlreport.engine.covariance import Autoregressive
from fimlreport.engine.covariance.augmented import AugmentedCovariance
from tests.reference import slopes
from tests.studies import layers_table, row, visits_table

VISITS = {"id": "id", "time": "visit", "outcomes": "y"}


def ols(formula, table):
    return smf.ols(formula, table).fit()


def test_a_complete_auxiliary_gives_the_factored_estimate():
    table = layers_table(120, 2, 0.4)
    estimates = (
        Study(table, outcomes="y2", predictors="age", auxiliary="y1", covariance="unstructured").compare().estimates
    )
    first, second = ols("y1 ~ age", table).params, ols("y2 ~ age + y1", table).params
    expected = second.age + second.y1 * first.age
    assert row(estimates, "y2", "age", method="fiml_auxiliary").estimate == pytest.approx(expected, rel=1e-5)


def test_an_incomplete_predictor_gives_the_factored_estimate():
    table = layers_table(120, 2, 0.4)
    fit = Study(table, outcomes="y1", predictors="y2", likelihood="ml").fit()
    backward, spread = ols("y2 ~ y1", table), table.y1.var(ddof=0)
    slope = backward.params.y1 * spread / (backward.ssr / backward.nobs + backward.params.y1**2 * spread)
    assert row(fit.estimates, "y1", "y2")[["estimate", "n"]].tolist() == pytest.approx([slope, 120], rel=1e-5)
    assert row(fit.estimates, "y1", "mean").estimate == pytest.approx(table.y1.mean())
    assert fit.covariance.iloc[0, 0] == pytest.approx(spread - slope * backward.params.y1 * spread, rel=1e-5)


@pytest.mark.parametrize(
    "keys",
    [
        {"predictors": ["arm", "age"]},
        {"predictors": ["arm", "age"], "covariance": "ar1"},
        {"predictors": ["arm", "age"], "covariance": "diagonal"},
        {"formula": "arm*visit + age*visit"},
    ],
    ids=str,
)
def test_someone_with_no_data_changes_no_effect_of_a_modelled_predictor(keys):
    table, keys = visits_table(), VISITS | {"covariance": "unstructured", "likelihood": "ml"} | keys
    more = pd.concat([table, pd.DataFrame({"id": ["new"], "arm": "drug", "visit": "V1"})])
    plain, modelled = (Study(each, **keys).fit() for each in (table, more))
    assert "modelled_predictor" in [note.code for note in modelled.notes]
    effects = ~plain.estimates.term.str.startswith("mean")
    ours, theirs = modelled.estimates[effects], plain.estimates[effects]
    np.testing.assert_allclose(ours[["estimate", "se"]], theirs[["estimate", "se"]], rtol=1e-4)
    kept = (1 - theirs.fraction_missing_information) * 60 / 61  # the newcomer's information is all missing
    np.testing.assert_allclose(1 - ours.fraction_missing_information, kept, atol=0.002)
    assert modelled.loglik == pytest.approx(plain.loglik)
    assert modelled.tests.statistic.tolist() == pytest.approx(plain.tests.statistic.tolist(), rel=0.02)


def test_a_missing_baseline_loses_nobody():
    table = visits_table(80)
    change = row(Study(table, **VISITS, predictors="arm", baseline="V2").fit().estimates, "y", "baseline", "V4")
    start = table.id.map(table[table.visit == "V2"].set_index("id").y)
    later = (
        table.assign(start=start).query("visit > 'V2' or visit == 'V1'").assign(y=lambda t: t.y.mask(t.visit == "V1"))
    )
    level = row(Study(later, **VISITS, predictors=["arm", "start"]).fit().estimates, "y", "start", "V4")
    assert (change.estimate, change.se) == pytest.approx((level.estimate - 1, level.se), rel=1e-4)
    assert change.n == table[table.visit > "V2"].id.nunique()


def test_where_fiml_cannot_keep_them_it_counts_them_and_imputation_does():
    table = visits_table().assign(age=lambda t: t.age.mask(t.id < "P0009"))
    keys = VISITS | {"formula": "arm*visit + arm*age"}
    kept, dropped = Study(table, **keys).compare(), Study(table, **keys, incomplete_predictors="drop").compare()
    fiml, expected = (row(each.estimates, "y", "arm[drug]", "V4", "fiml") for each in (kept, dropped))
    assert (fiml.estimate, fiml.se, fiml.n) == pytest.approx((expected.estimate, expected.se, 51), rel=1e-5)
    assert row(kept.estimates, "y", "arm[drug]", "V4", "mi").n == 60
    assert any("9 participants whose age is missing" in note.message for note in kept.notes)


def test_a_time_varying_auxiliary_is_worth_a_second_outcome():
    table = visits_table(100, missing=0)
    table["z"] = table.y + np.random.default_rng(4).normal(size=len(table))
    table.loc[(table.z > 7) & (table.visit != "V1"), "y"] = np.nan
    helped = Study(table, **VISITS, predictors="arm", auxiliary="z").compare().estimates
    both = Study(table, **VISITS | {"outcomes": ["y", "z"]}, predictors="arm").fit().estimates
    ours, theirs = row(helped, "y", "mean", "V4", "fiml_auxiliary"), row(both, "y", "mean", "V4")
    assert (ours.estimate, ours.se) == pytest.approx((theirs.estimate, theirs.se))


def test_useless_auxiliaries_cost_nothing_and_are_named():
    table = layers_table().assign(flat=1.0, twin=lambda t: 2 * t.y2, rare=[1.0, 2.5, 7] + [np.nan] * 77)
    compared = Study(table, outcomes="y*", predictors="arm", auxiliary=["flat", "twin", "rare"]).compare()
    plain, helped = (row(compared.estimates, "y2", "arm[drug]", method=name) for name in ("fiml", "fiml_auxiliary"))
    assert (helped.estimate, helped.se) == pytest.approx((plain.estimate, plain.se), rel=1e-4)
    assert any("flat, twin and rare" in note.message for note in compared.notes)
    with pytest.raises(InputError, match="another role"):
        Study(table, outcomes="y*", predictors="arm", auxiliary="arm")


def test_the_column_that_drives_missingness_ranks_first():
    table = layers_table(400, 2, 0.5).assign(noise=np.random.default_rng(3).normal(size=400), site=list("abcd") * 100)
    assert Study(table, id="id", outcomes="y2", predictors="arm").missingness().candidates.column[0] == "y1"


@pytest.mark.parametrize("given", [0, 2])
def test_an_augmented_structures_derivatives(given):
    rng, structure = np.random.default_rng(0), AugmentedCovariance(Autoregressive(3, False), 3, given)
    theta, weights = structure.start(np.cov(rng.normal(size=(6, 30)))[None]), np.cov(rng.normal(size=(6, 4)))
    np.testing.assert_allclose(
        structure.jacobian(theta)[0], slopes(lambda t: structure.matrix(t[None])[0], theta[0]), atol=1e-6
    )
    numeric = slopes(lambda t: (structure.jacobian(t[None])[0] * weights).sum(axis=(1, 2)), theta[0])
    np.testing.assert_allclose(structure.curvature(theta, weights[None])[0], numeric, atol=1e-5)


def test_one_missing_predictor_barely_moves_an_adjusted_means_standard_error():
    """An adjusted mean holds the predictors' average fixed, so with nothing missing it is least squares."""
    table = layers_table(outcomes=1).assign(y1=lambda t: t.y1 + 0.2 * t.age)
    keys = {"outcomes": "y1", "predictors": ["arm", "age"], "covariance": "unstructured"}
    whole = Study(table, **keys, methods="available_case").compare().estimates
    lacking = Study(table.assign(age=table.age.mask(table.index == 0)), **keys).fit().estimates
    for term in ("mean[drug]", "mean"):
        assert row(lacking, "y1", term).se == pytest.approx(row(whole, "y1", term).se, rel=0.03)
