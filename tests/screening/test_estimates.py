"""A screen's numbers against limma, SciPy, statsmodels and single studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.multivariate.manova import MANOVA

from fimlreport.api.study import Screen
from fimlreport.engine.features.moderation import fit_prior
from fimlreport.screening import joint
from tests.screens import EFFECT, by_visit, keys, screen_table
from tests.studies import row

PEERS = Path(__file__).parents[1] / "peers"
LABEL, NUMBERS = ["method", "outcome", "time", "term"], ["estimate", "se", "df", "p_value", "n", "n_observed"]


@pytest.mark.parametrize("method", ["available_case", "fiml"])
def test_one_layer_is_limma(method):
    estimates = Screen(PEERS / "screen.csv", outcomes=["G*"], predictors=["group"]).estimates
    ours = estimates[(estimates.method == method) & (estimates.term == "group")].set_index("feature")
    limma = pd.read_csv(PEERS / "limma.csv", index_col=0)
    limma.loc[limma.estimate.isna(), "df"] = np.nan
    np.testing.assert_allclose(ours.loc[limma.index, limma.columns], limma, rtol=1e-6)


def assert_matches_its_study(screen, name):
    single = screen.feature(name).compare().estimates
    both = screen.estimates[screen.estimates.feature == name].merge(single, on=LABEL, suffixes=("", "_single"))
    both = both[(both.method == "fiml") | ~both.term.str.endswith("averaged")]  # a screen averages over everyone
    assert set(both.method) == {"complete_case", "available_case", "fiml"}
    for column in (*NUMBERS, "fraction_missing_information"):
        np.testing.assert_allclose(both[column], both[f"{column}_single"], rtol=2e-3, atol=2e-4, err_msg=column)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"likelihood": "ml", "degrees_of_freedom": "normal"},
        {"standard_errors": "kenward_roger"},
        {"covariance": "diagonal", "standard_errors": "expected"},
        {"predictors": None, "formula": "arm*age", "subset": {"id": [f"P{i:04}" for i in range(4, 38)]}},
    ],
)
@pytest.mark.parametrize("layers", [("rna",), ("rna", "protein")])
def test_each_unmoderated_feature_is_its_own_study(layers, changes):
    screen = Screen(screen_table(4, layers=layers), **keys(layers, moderate=False) | changes)
    assert_matches_its_study(screen, "G1")


@pytest.mark.parametrize("model", [{"predictors": ["arm"], "covariance": "ar1"}, {"formula": "arm*visit + age"}])
def test_across_visits_each_feature_is_its_own_study(model):
    screen = Screen(by_visit(4), id="id", time="visit", outcomes=["G*"], moderate=False, **model)
    assert_matches_its_study(screen, "G2")
    assert "V3 - V1" in set(screen.estimates.time)


def test_with_visits_and_no_predictor_the_hits_are_paired_changes():
    table = by_visit(6).fillna(20.0)
    hits = Screen(table, id="id", time="visit", outcomes=["G*"], moderate=False).hits
    first, second = (table[table.visit == visit][hits.feature[0]] for visit in hits.time[0].split(" - "))
    assert np.log(hits.p_value[0]) == pytest.approx(np.log(stats.ttest_rel(first, second).pvalue), rel=1e-4)


def test_with_nothing_missing_each_layer_is_moderated_as_if_alone():
    table = screen_table(missing=0)
    together, alone = (Screen(table, **keys(layers)).estimates for layers in (("rna", "protein"), ("protein",)))
    ours, theirs = (each.query("method == 'fiml' and layer == 'protein'") for each in (together, alone))
    np.testing.assert_allclose(ours[["se", "df", "q_value"]], theirs[["se", "df", "q_value"]], rtol=1e-3)


def test_the_joint_test_is_hotellings_with_nothing_missing():
    table = screen_table(12, missing=0)
    found = Screen(table, **keys()).features.set_index("feature").loc["G7"]
    own = table.assign(a=table["rna.G7"], b=table["protein.G7"])
    manova = MANOVA.from_formula("a + b ~ arm + age", own).mv_test()["arm"]["stat"].loc["Hotelling-Lawley trace"]
    assert found.joint_test == "F"
    assert [found.statistic, found.p_value] == pytest.approx([manova["F Value"], manova["Pr > F"]], rel=1e-4)


def test_with_few_people_the_joint_test_is_simes():
    screen = Screen(screen_table(12, n=12, missing=0), **keys())
    low, high = sorted(
        row(screen.estimates, f"{layer}.G0", EFFECT, method="fiml").p_value for layer in ("rna", "protein")
    )
    assert screen.features.p_value[0] == pytest.approx(min(2 * low, high))


def test_q_values_are_by_method_layer_and_term():
    estimates = Screen(screen_table().drop(columns=["protein.G3"]), **keys()).estimates
    for _, family in estimates.groupby(["method", "layer", "term"]):
        np.testing.assert_allclose(family.q_value, stats.false_discovery_control(family.p_value))


def test_awkward_features_get_a_status_and_leave_the_others_alone():
    table = screen_table(12)
    awkward = table.drop(columns="protein.G5").assign(
        **{
            "rna.G0": np.nan,
            "protein.G0": np.nan,
            "rna.G1": 3.0,
            "protein.G2": table["protein.G2"].where(table.arm == "drug"),
            "protein.G3": 2 * table["rna.G3"],
        }
    )
    clean, screen = (Screen(each, **keys(moderate=False)) for each in (table, awkward))
    statuses = screen.features.set_index("feature")
    assert statuses.status[:5].tolist() == [
        "not estimable",
        "partly estimable",
        "partly estimable",
        "partly estimable",
        "ok",
    ]
    assert (statuses.layers["G5"], statuses.status["G5"]) == ("rna", "ok")
    assert "protein.G5" not in set(screen.estimates.outcome)
    assert np.isnan(row(screen.estimates, "protein.G2", EFFECT, method="fiml").estimate)
    before, after = (row(each.estimates, "protein.G9", EFFECT, method="fiml")[NUMBERS] for each in (clean, screen))
    assert after.tolist() == pytest.approx(before.tolist(), rel=1e-4)
    assert_matches_its_study(screen, "G5")


def test_an_error_in_one_feature_costs_no_other(monkeypatch):
    table, fit = screen_table(12), joint.fit
    table.loc[0, "rna.G4"] = marker = 21.2345

    def fragile(y, *arguments, **options):
        if (y == marker).any():
            raise np.linalg.LinAlgError
        return fit(y, *arguments, **options)

    monkeypatch.setattr(joint, "fit", fragile)
    screen = Screen(table, **keys())
    assert screen.features.status.tolist() == ["ok"] * 4 + ["not converged"] + ["ok"] * 7
    assert any(note.level == "warning" and "G4" in note.message for note in screen.notes)


@settings(max_examples=5)
@given(st.integers(0, 99), st.floats(0.01, 100), st.floats(-1e3, 1e3))
def test_tests_do_not_depend_on_units_origin_or_order(seed, unit, origin):
    table = screen_table(15, seed=seed)
    changed = table.sample(frac=1, random_state=seed).iloc[:, ::-1].copy()
    changed[changed.filter(like="protein.").columns] = changed.filter(like="protein.") * unit + origin
    before, after = (
        Screen(each, **keys()).estimates.query("term != 'Intercept'").sort_values(LABEL) for each in (table, changed)
    )
    np.testing.assert_allclose(after.q_value, before.q_value, rtol=2e-3)


def test_p_values_are_calibrated_with_six_a_group():
    table = screen_table(1500, n=12, changed=0, seed=1)
    p = Screen(table, **keys(predictors=["arm"])).estimates.query(f"method == 'fiml' and term == '{EFFECT}'").p_value
    assert 0.035 < (p < 0.05).mean() < 0.065
    assert (p < 0.002).mean() < 0.005


def test_the_overturning_delta_is_where_imputed_data_lose_the_hit():
    """Impute by the normal regression's proper draws, shift, and pool by Rubin's rules."""
    table, rng = screen_table(20, n=300, layers=("rna",), missing=0.3, effect=0.6), np.random.default_rng(0)
    screen = Screen(table, **keys(("rna",), moderate=False))
    hit, y = screen.hits.iloc[0], table[screen.hits.outcome[0]].to_numpy()
    x, seen = np.column_stack([np.ones(300), table.arm == "drug", table.age]), ~np.isnan(y)
    beta, (squares,), *_ = np.linalg.lstsq(x[seen], y[seen])
    sd = np.sqrt(squares / rng.chisquare(seen.sum() - 3, 4000))
    draws = beta[:, None] + sd * np.linalg.cholesky(np.linalg.inv(x[seen].T @ x[seen])).dot(rng.normal(size=(3, 4000)))
    shift = hit.delta * ("arm[" + table.arm + "]" == hit.shifted).to_numpy()
    imputed = np.where(seen[:, None], y[:, None], x @ draws + sd * rng.normal(size=(300, 4000)) + shift[:, None])
    betas, squares, *_ = np.linalg.lstsq(x, imputed)
    t = betas[1].mean() / np.sqrt(squares.mean() / 297 * np.linalg.inv(x.T @ x)[1, 1] + betas[1].var())
    assert t == pytest.approx(stats.t.isf(0.05 * len(screen.hits) / 20 / 2, hit.df), rel=0.03)


def test_hits_say_which_methods_miss_them():
    table = screen_table(missing=0, effect=2)
    table.loc[4:, "protein.G0"] = np.nan  # so G0 has four complete cases
    table["rna.G0"] -= 1.2 * (table.arm == "drug")
    hits = Screen(table, **keys(moderate=False)).hits.set_index("outcome")
    assert (hits.not_found_by["rna.G0"], hits.methods_agree["rna.G0"]) == ("complete_case", False)
    assert hits.methods_agree["rna.G1"]
    assert np.isnan(hits.delta["rna.G1"])  # nothing is missing


def test_a_variance_on_almost_no_df_does_not_decide_the_prior():
    rng = np.random.default_rng(0)
    variances = 0.3 * 5 / rng.chisquare(5, 4000) * rng.chisquare(8, 4000) / 8
    prior = fit_prior(variances, np.r_[1e-8, np.full(3999, 8)])
    assert [prior.df, prior.variance] == pytest.approx([5, 0.3], rel=0.1)


def test_a_layer_that_the_others_determine_has_no_estimate_in_either():
    layers = ("y1", "y2", "y3")
    table = screen_table(4, layers=layers)
    table["y3.G1"] = table["y1.G1"] + table["y2.G1"]
    screen = Screen(table, **keys(layers, moderate=False))
    rows = screen.estimates.query(f"method == 'fiml' and term == '{EFFECT}'")
    assert rows.loc[rows.estimate.isna(), ["feature", "outcome"]].to_numpy().tolist() == [["G1", "y3.G1"]]
    assert_matches_its_study(screen, "G1")
    assert_matches_its_study(screen, "G2")


def test_a_count_that_is_only_ever_0_or_1_keeps_its_transform_as_a_study():
    table = screen_table(4, layers=("rna",))
    table["rna.G1"] = (table["rna.G1"] > 20.5).astype(float)
    assert_matches_its_study(Screen(table, **keys(("rna",), moderate=False, transform={"rna.*": "log1p"})), "G1")
