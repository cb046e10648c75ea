"""Delta curves against the text's example, hand calculations, and real imputations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

from fimlreport import Study
from tests.reference import bell_mccaffrey
from tests.studies import layers_table, row
from tests.trials import trial_table

LAYERS = {"outcomes": "y*", "predictors": ["arm", "age"], "methods": "delta"}
TRIAL = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "age"], "methods": "delta"}
NUMBERS = ["estimate", "se", "df", "ci_low", "ci_high", "p_value", "n", "n_observed"]


def test_the_pattern_mixture_example():
    """Six values sum to 66, and their regression predicts a mean of 10 for the other four."""
    table = pd.DataFrame(
        {
            "baseline": [8, 9, 10, 12, 13, 14, 9, 9.5, 10.5, 11],
            "assay": [8.1, 8.9, 10, 12, 12.9, 14.1, *[np.nan] * 4],
        }
    )
    rows = Study(table, outcomes="assay", predictors="baseline", sensitivity={"delta": [0, -1, -2]}).sensitivity()
    means = rows.estimates.query("term == 'mean' and method == 'delta'")
    assert list(means.shifted) == ["all"] * 3
    assert list(means.estimate) == pytest.approx([10.6, 10.2, 9.8])


def with_columns(table):
    number = table.id.str[1:].astype(int)
    noise = np.random.default_rng(0).normal(size=number.max() + 1)[number]
    return table.assign(site=number % 9, crp=noise, until=np.where(number % 10 == 3, 3, 4), dose=noise.round(1))


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"auxiliary": "crp"},
        {"cluster": "site"},
        {"covariance_by": "arm"},
        {"standard_errors": "kenward_roger"},
        {"standard_errors": "sandwich"},
        {"covariance": "ar1", "likelihood": "ml"},
        {"baseline": 1},
        {"eligible_until": "until"},
        {"transform": {"y": "log2"}},
        {"predictors": None, "formula": "arm * visit + age"},
        {"predictors": None, "formula": "arm + visit"},
        {"predictors": None},
    ],
    ids=str,
)
def test_zero_is_the_primary_result_and_a_tipping_point_is_a_root(keys):
    table = with_columns(trial_table())
    table = table[table.visit <= table.until] if "eligible_until" in keys else table
    study = Study(table, **TRIAL | keys, sensitivity={"delta": [0, 1]})
    zero = study.sensitivity().estimates.query("delta == 0")
    primary = zero[["outcome", "time", "term"]].merge(study.compare().estimates)
    assert set(primary.method) == {"fiml_auxiliary" if "auxiliary" in keys else "fiml"}
    assert np.array_equal(zero[NUMBERS], primary[NUMBERS])
    curves = [curve for curve in study.replace(sensitivity=None).sensitivity().curves if curve.tipping.delta > -np.inf]
    assert curves
    for curve in curves:
        assert curve.at(curve.tipping.delta).p_value[0] == pytest.approx(0.05, rel=1e-8)
        assert curve.at(curve.tipping.sign_delta).estimate[0] == pytest.approx(0, abs=1e-9)
        nearer = curve.at(abs(curve.tipping.delta) * np.linspace(-0.999, 0.999, 41))
        assert ((nearer.p_value < 0.05) == curve.tipping.excludes_zero).all()


def rubin(study, shift, deltas, outcome="y3", m=600):
    """The arm effect's estimate and standard error at each delta, by least squares and HC2 on completed data sets."""
    results = []
    for frame in study.impute(m=m).datasets():
        x = np.column_stack([np.ones(len(frame)), frame.arm == "drug", frame.age])
        y = frame[outcome].to_numpy()[:, None] + np.outer(shift, deltas)
        weights = np.linalg.pinv(x)
        squares = (y - x @ weights @ y) ** 2 / (1 - np.diag(x @ weights))[:, None]
        results.append([weights[1] @ y, weights[1] ** 2 @ squares])
    estimates, variances = np.moveaxis(results, 1, 0)
    return estimates.mean(axis=0), np.sqrt(variances.mean(axis=0) + (1 + 1 / m) * estimates.var(axis=0, ddof=1))


@pytest.mark.parametrize("age_missing", [0, 0.3])
def test_the_closed_form_agrees_with_many_real_imputations(age_missing):
    table, deltas = layers_table(n=240, missing=0.35), [-4, -1, 0, 2, 6]
    table["age"] += 12 * (table.arm == "drug")
    table.loc[np.random.default_rng(1).random(240) < age_missing, "age"] = np.nan
    study = Study(table, id="id", **LAYERS, sensitivity={"delta": deltas, "where": {"arm": "drug"}})
    estimate, se = rubin(study, table.y3.isna() & (table.arm == "drug"), deltas)
    ours = study.sensitivity().estimates.query("outcome == 'y3' and term == 'arm[drug]'")
    assert se[-1] > 1.5 * se[2]
    assert np.abs((ours.estimate - estimate) / se).max() < 0.08
    assert list(ours.se) == pytest.approx(se, rel=0.03)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [0, 3, 3, 3]),
        ({"kind": "gap"}, [0, 2, 1, 0]),
        ({"kind": "dropout"}, [0, 1, 2, 3]),
        ({"kind": "dropout", "growth": "per_visit"}, [0, 1, 2 + 1, 3 + 2 + 1]),
        ({"growth": "per_visit"}, [0, 3, 4, 6]),
        ({"where": {"batch": "b"}}, [0, 1, 2, 1]),
        ({"where": {"batch": ["a", "b"], "visit": 3}}, [0, 0, 3, 0]),
        ({"by": "dose"}, [0, 0 + 3 + 4, 0 + 1 + 5, 0 + 1 + 2]),
    ],
    ids=str,
)
def test_which_values_are_shifted(keys, expected):
    """The mean of 30 gains a thirtieth for each delta that is added. Participant i has dose i."""
    y = np.random.default_rng(0).normal(size=(30, 4))
    for who, visits in enumerate([[1, 2, 3], [2, 3], [3], [1], [1], [2]]):
        y[who, visits] = np.nan
    who, when = np.divmod(np.arange(120), 4)
    table = pd.DataFrame(
        {"id": who, "visit": when + 1, "y": y.ravel(), "dose": who, "batch": np.array([*"ab"])[who % 2]}
    )
    study = Study(table.dropna(), **TRIAL | {"predictors": None}, sensitivity={"delta": [0, 30]} | keys)
    by_delta = study.sensitivity().estimates.pivot(index="time", columns="delta", values="estimate").loc[[*"1234"]]
    assert list(by_delta[30] - by_delta[0]) == pytest.approx(expected)


def test_a_value_that_was_not_due_is_not_shifted():
    table = trial_table()
    last = table.groupby("id").visit.transform("max")
    table["until"] = np.where(table.arm == "drug", last, 4)
    study = Study(table, **TRIAL, eligible_until="until", sensitivity={"delta": [0, 9], "by": "arm", "kind": "dropout"})
    rows = study.sensitivity().estimates.query("time == '4' and term == 'arm[drug]'").set_index(["shifted", "delta"])
    assert rows.estimate["arm[drug]", 9] == rows.estimate["arm[drug]", 0]
    lost = 1 - (table.query("arm == 'control'").groupby("id").visit.max() == 4).mean()
    assert rows.estimate["arm[control]", 9] - rows.estimate["arm[control]", 0] == pytest.approx(-9 * lost, rel=0.1)


def test_only_the_named_outcomes_are_shifted():
    rows = Study(layers_table(), **LAYERS, sensitivity={"delta": [0, 5], "outcomes": "y2"}).sensitivity().estimates
    moved = rows.query("term == 'mean'").groupby("outcome").estimate.agg(np.ptp)
    assert moved.to_dict() == pytest.approx({"y1": 0, "y2": 5 * layers_table().y2.isna().mean(), "y3": 0})


@pytest.mark.parametrize("keys", [{}, {"cluster": "site"}], ids=str)
def test_a_huge_delta_leaves_the_regression_of_the_indicator(keys):
    table = with_columns(layers_table(n=150))
    table["d"] = table.y2.isna() * table.dose
    x = smf.ols("d ~ arm + age", table).exog
    estimate, variance, _ = bell_mccaffrey(x, table.d, np.array([0, 0, 1]), table.site if keys else None)
    study = Study(table, **LAYERS, **keys, sensitivity={"delta": 1e8, "by": "dose"})
    ours = row(study.sensitivity().estimates, "y2", "age")
    assert (ours.estimate / 1e8, ours.se / 1e8) == pytest.approx((estimate, np.sqrt(variance)), rel=1e-5)


def test_the_map_is_least_squares_on_values_with_both_shifts():
    """With one outcome, completed values lie on the fitted line, and a shift adds its own residuals' variance."""
    table = layers_table(n=90)[["arm", "age", "y2"]]
    view = Study(table, **LAYERS, covariance="unstructured").sensitivity()
    fitted, grid = smf.ols("y2 ~ arm + age", table).fit(), view.map()
    assert len(grid) == 41 * 41
    for point in grid.iloc[[0, 40, 333, 840, 1680]].to_dict("records"):
        delta = np.where(table.arm == "drug", point["arm[drug]"], point["arm[control]"])
        added = smf.ols("d ~ arm + age", table.assign(d=table.y2.isna() * delta)).fit()
        assert point["estimate"] == pytest.approx(fitted.params.iloc[1] + added.params.iloc[1])
        assert point["se"] == pytest.approx(np.hypot(fitted.bse.iloc[1], added.bse.iloc[1]), rel=1e-5)


def test_the_default_shifts_each_level_and_takes_in_the_tipping_point():
    view = Study(layers_table(n=2000, missing=0.05), **LAYERS).sensitivity()
    points = view.tipping_points
    assert list(zip(points.outcome, points.shifted, strict=True)) == [
        (outcome, f"arm[{level}]") for outcome in ("y2", "y3") for level in ("drug", "control")
    ]
    assert points.delta_in_sd.abs().min() > 4
    for point in points.itertuples():
        rows = view.estimates.query("outcome == @point.outcome and shifted == @point.shifted and term == @point.term")
        assert rows.delta.is_unique
        assert rows.delta.min() < min(point.delta, -2 * point.residual_sd / 1.001)
        assert rows.delta.max() > max(point.delta, 2 * point.residual_sd / 1.001)


def test_a_numeric_focus_is_shifted_alike_and_in_proportion():
    table = layers_table().assign(genotype=np.arange(80) % 3)
    for focus, values, label in (
        ("genotype", table.genotype, "all by genotype"),
        ("age", table.age - table.age.mean(), "all by centred age"),
    ):
        view = Study(table, **LAYERS | {"predictors": focus}).sensitivity()
        for shifted, d in (("all", 1.0), (label, values)):
            ends = view.curve("y2", shifted=shifted).at([0, 1]).estimate
            assert ends[1] - ends[0] == pytest.approx(np.polyfit(values, table.y2.isna() * d, 1)[0])


def test_with_several_levels_an_effect_has_the_two_that_it_compares():
    table = layers_table(n=120, outcomes=2).assign(arm=np.array([*"abc"])[np.arange(120) % 3])
    points = Study(table, **LAYERS, contrasts={"c_b": {"c": 1, "b": -1}}).sensitivity().tipping_points
    assert points.groupby("term").shifted.agg(set).to_dict() == {
        "arm[b]": {"arm[a]", "arm[b]"},
        "arm[c]": {"arm[a]", "arm[c]"},
        "c_b": {"arm[b]", "arm[c]"},
    }


def test_an_effect_that_is_not_estimable_stays_empty():
    table = layers_table()
    table.loc[table.arm == "drug", "y3"] = np.nan
    view = Study(table, **LAYERS, sensitivity={"delta": 2}).sensitivity()
    assert row(view.estimates, "y3", "arm[drug]")[["estimate", "se", "p_value"]].isna().all()
    assert set(view.tipping_points.outcome) == {"y2"}


@given(seed=st.integers(0, 1000), scale=st.sampled_from([1e-6, 0.3, 1e5]), origin=st.sampled_from([0, -40, 1e3]))
def test_tipping_points_follow_the_units_and_not_the_order_of_rows(seed, scale, origin):
    table = layers_table(n=50, outcomes=2, seed=seed)
    other = table.assign(y2=scale * (table.y2 + origin)).sample(frac=1, random_state=seed)
    first, second = (Study(each, **LAYERS).sensitivity().tipping_points for each in (table, other))
    for name, factor in (("delta", scale), ("sign_delta", scale), ("delta_in_sd", 1)):
        assert list(second[name]) == pytest.approx(list(factor * first[name]), rel=1e-4, abs=0, nan_ok=True)


def planned_visits(table):
    """A row for every visit, with d = 1 where the drug arm misses it."""
    people = table[["id", "arm", "age"]].drop_duplicates()
    full = people.merge(pd.DataFrame({"visit": [1, 2, 3, 4]}), how="cross").merge(table, how="left")
    return full.assign(months=2.0 * full.visit, d=1.0 * (full.y.isna() & (full.arm == "drug")))


@pytest.mark.parametrize(
    ("keys", "time", "term", "formula", "name"),
    [
        ({"formula": "arm * months + age"}, "", "arm[drug]:months", "arm * months + age", "arm[T.drug]:months"),
        ({"formula": "months + arm"}, "4", "months", "months + arm", "months"),
        ({"predictors": ["arm", "age"]}, "(average)", "arm[drug]", "arm + age", "arm[T.drug]"),
        ({"predictors": ["arm", "age"]}, "(average)", "mean", "1", "Intercept"),
        ({"predictors": "arm"}, "4 - 1", "arm[drug]", "arm * C(visit)", "arm[T.drug]:C(visit)[T.4]"),
    ],
    ids=str,
)
def test_a_row_that_spans_visits_moves_as_least_squares_over_them(keys, time, term, formula, name):
    full = planned_visits(trial_table())
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": full.id.factorize()[0], "use_correction": False}}
    expected = smf.ols(f"d ~ {formula}", full).fit(**robust)
    study = Study(full, **TRIAL | {"predictors": None} | keys, sensitivity={"delta": 1e8, "where": {"arm": "drug"}})
    rows, variance = study.sensitivity().estimates, expected.cov_params()[name][name]
    assert len(rows) == len(study.fit().estimates)
    assert row(rows, "y", term, time).estimate / 1e8 == pytest.approx(expected.params[name], rel=1e-5)
    assert row(rows, "y", term, time).se / 1e8 == pytest.approx(np.sqrt(variance * 80 / 79), rel=1e-5)
