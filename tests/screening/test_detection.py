"""Values that go missing because they are low."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_hess

from fimlreport import InputError
from fimlreport.api.study import Screen
from fimlreport.engine.features.detection import DetectionCurve, DetectionFit, Undetected
from fimlreport.engine.features.moderation import VariancePrior
from fimlreport.engine.features.presence import equal_detection
from fimlreport.engine.mixed.random_intercept import RandomIntercept
from fimlreport.engine.regression.least_squares import Regressors
from tests.screens import EFFECT, keys, lose_low_values, screen_table
from tests.studies import row


@pytest.fixture(scope="module")
def table():
    table = lose_low_values(screen_table(400, missing=0, changed=200))
    table["protein.G399"] = np.where(table.arm == "drug", np.nan, np.linspace(23, 24, 40))
    table.loc[:3, table.filter(like="protein.").columns] = np.nan
    return table


@pytest.fixture(scope="module")
def screen(table):
    return Screen(table, **keys())


def test_the_fit_is_the_mode_of_the_posterior_written_out():
    rng, x = np.random.default_rng(1), np.column_stack([np.ones(30), np.arange(30) % 2])
    y = x @ [0, 1] + rng.normal(size=30)
    y[y < rng.normal(0, 0.5, 30)] = np.nan
    seen = ~np.isnan(y)

    def cost(theta):
        mean, variance = x @ theta[:2], np.exp(theta[2])
        lost = 0.001 + 0.999 * stats.norm.cdf(-mean[~seen] / np.sqrt(0.25 + variance))
        likelihood = stats.norm.logpdf(y[seen], mean[seen], np.sqrt(variance)).sum() + np.log(lost).sum()
        of_variance = stats.invgamma.logpdf(variance, 2, scale=2 * 0.8) + theta[2]
        return -likelihood - theta[2] - of_variance - stats.norm.logpdf(mean[:2], 2, 3).sum()

    best = optimize.minimize(cost, [0, 0, 0]).x
    curve = DetectionCurve(centre=2, spread=3, width=0.5, floor=0.001)
    regressors = Regressors.of(x, np.eye(2))
    undetected = Undetected(1.0 * ~seen[None], np.zeros((1, 30)))
    fit = DetectionFit(RandomIntercept(regressors.x, y[None]), np.zeros(1), undetected, curve, VariancePrior(4, 0.8))
    found = fit.test(regressors.contrasts)
    np.testing.assert_allclose(found.estimate[0], best[:2], atol=1e-3)
    np.testing.assert_allclose(found.variance[0], np.linalg.inv(approx_hess(best, cost)).diagonal()[:2], rtol=0.01)


def test_the_curve_is_recovered(screen):
    (model,) = screen.screening.fits.curves.values()
    assert np.nanmean(model.midpoints) == pytest.approx(19, abs=0.25)
    assert model.curve.width == pytest.approx(0.8, abs=0.15)


def test_it_leads_only_where_low_values_go_missing(screen):
    own_values = screen.replace(methods=["fiml", "detection_curve"])
    assert "detection_curve" in screen.screening.fits.methods
    assert own_values.hits.groupby("layer").method.agg(set).to_dict() == {
        "protein": {"detection_curve"},
        "rna": {"fiml"},
    }
    assert "detection_curve" not in Screen(screen_table(200), **keys()).screening.fits.methods
    with pytest.raises(InputError, match="detection rises with abundance"):
        list(Screen(screen_table(200), **keys(methods=["detection_curve"])).summary().blocks())


def test_it_undoes_the_shrinkage_of_effects(screen):
    rows = screen.estimates.query("layer == 'protein' and term == @EFFECT and 8 <= n_observed <= 28")
    means = rows[rows.feature.str[1:].astype(int) < 200].groupby("method").estimate.mean()
    assert means["available_case"] < 0.87
    assert means["detection_curve"] == pytest.approx(1, abs=0.08)


def test_with_nothing_missing_it_is_the_moderated_t_test(table):
    rows = Screen(table, **keys(["protein"])).estimates.query(
        "layer == 'protein' and term == @EFFECT and n_observed == 36"
    )
    curve, plain = (rows[rows.method == name] for name in ("detection_curve", "available_case"))
    assert len(curve) > 50
    assert np.median(curve.se.to_numpy() / plain.se.to_numpy()) == pytest.approx(1, abs=0.005)


def test_a_layer_not_run_is_not_taken_for_low_values(screen, table):
    assert screen.screening.detection.layers.set_index("layer").not_run.to_dict() == {"rna": 0, "protein": 4}
    whole, without = (Screen(rows, **keys(["protein"])) for rows in (table, table[4:]))
    ours, theirs = (
        each.estimates.query("method == 'detection_curve' and term == @EFFECT") for each in (whole, without)
    )
    np.testing.assert_allclose(ours.estimate, theirs.estimate, atol=0.01)


def test_a_feature_in_one_group_is_listed_apart(screen):
    found = screen.presence.set_index("outcome").loc["protein.G399"]
    assert found.only_in == "control"
    assert found.p_value == pytest.approx(stats.fisher_exact([[0, 18], [18, 0]]).pvalue)
    assert np.isnan(row(screen.estimates, "protein.G399", EFFECT, method="fiml").estimate)
    hit = screen.hits.set_index("outcome").loc["protein.G399"]
    assert hit.one_group_only
    assert hit.estimate < 0
    assert "G399" in repr(screen.one_group_only())
    assert next(screen.top_features().blocks()).data.query("outcome == 'protein.G399'").estimate.isna().all()


def test_a_batch_that_loses_features_is_named():
    table = screen_table(40).assign(plate=np.repeat(["A", "B"], 20))
    table.loc[table.plate == "B", [f"protein.G{place}" for place in range(10)]] = np.nan
    screen = Screen(table, **keys(explain_by=["plate"]))
    counts = screen.screening.detection.by_group.set_index(["column", "layer"])
    assert counts.absent_from_a_level["plate"].to_dict() == {"rna": 0, "protein": 10}
    assert [note.code for note in screen.notes if "plate" in note.message] == ["missing_by_batch"]


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=2, max_size=4))
def test_presence_tests_are_scipys(groups):
    table = np.array(groups)
    expected = stats.fisher_exact(table) if len(table) == 2 else stats.chi2_contingency(table)
    assert equal_detection(table[None, :, 0], table.sum(axis=1))[0] == pytest.approx(expected.pvalue)
