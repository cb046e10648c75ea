"""The default's groups: their own covariances and slopes where they have values enough, and robust errors elsewhere."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from fimlreport import InputError, Study
from fimlreport.engine.gaussian import likelihood
from tests.studies import layers_table, row

KEYS = {"outcomes": ["rna", "protein"], "predictors": ["group"]}
NUMBERS = ["estimate", "se", "df"]


def unlike(sizes=(150, 150), slopes=(0.1, 0.9), spreads=(1, 1), seed=0):
    """No effect. Protein's slopes on RNA and on age differ by group, and it is lost where those are high."""
    rng, group = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    rna, age, own = rng.normal(size=(3, len(group)))
    protein = np.take(slopes, group) * (rna + age / 2) + 0.6 * np.take(spreads, group) * own
    protein[rng.random(len(group)) < expit(1.5 * rna + age - 0.5)] = np.nan
    return pd.DataFrame({"group": np.take([*"abcd"], group), "age": 50 + 10 * age, "rna": rna, "protein": protein})


def completed_in_each_group(table, right_side):
    """Anderson's (1957) factored estimate: each group's missing protein from that group's own regression."""
    predicted = pd.concat(
        smf.ols(f"protein ~ {right_side}", rows).fit().predict(rows) for _, rows in table.groupby("group")
    )
    return table.assign(protein=table.protein.fillna(predicted))


def facts(study):
    return study.analysis.fiml.facts


@given(st.integers(0, 1000))
def test_each_group_has_its_own_regression(seed):
    table = unlike(seed=seed)
    expected = smf.ols("protein ~ group", completed_in_each_group(table, "rna")).fit().params["group[T.b]"]
    assert row(Study(table, **KEYS).fit().estimates, "protein", "group[b]").estimate == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("origin", [0, 1e9])
def test_own_slopes_are_projected_on_the_studys_design(origin):
    table = unlike((120, 90, 100), (0.1, 0.9, -0.4), (1, 1, 1))
    expected = smf.ols("protein ~ group + age", completed_in_each_group(table, "rna + age")).fit().params
    study = Study(table.assign(age=table.age + origin), **KEYS | {"predictors": ["group", "age"]})
    found = [row(study.fit().estimates, "protein", term).estimate for term in ("group[b]", "group[c]", "age")]
    assert found == pytest.approx(expected.to_numpy()[1:], abs=1e-5)
    assert facts(study)["own_slopes"] == ["age"]


def test_the_sampling_of_a_predictor_with_unlike_slopes_counts():
    """With opposite slopes and next to no error, all of the variance is that of the two slopes' gap times mean age."""
    rng, group = np.random.default_rng(0), np.arange(2000) % 2
    age = rng.normal(size=2000)
    table = pd.DataFrame({"group": group, "age": age, "y": (2 * group - 1) * age + 1e-3 * rng.normal(size=2000)})
    table.loc[:9, "y"] = np.nan
    found = row(Study(table, outcomes="y", predictors=["group", "age"]).fit().estimates, "y", "group")
    assert found.se == pytest.approx(2 * age.std() / np.sqrt(2000), rel=0.01)


def test_an_incomplete_predictor_has_its_own_slope_in_each_group():
    """The reverse regressions complete the predictor, so the moments that least squares needs have a closed form."""
    table, moments = unlike((400, 300)), np.zeros((4, 4))
    for name, rows in table.groupby("group"):
        reverse = smf.ols("protein ~ rna", rows).fit()
        columns = np.column_stack(
            [np.ones(len(rows)), np.full(len(rows), name == "b"), reverse.predict(rows), rows.rna]
        )
        moments += columns.T @ columns
        moments[2, 2] += len(rows) * reverse.ssr / reverse.nobs
    fit = Study(table, outcomes="rna", predictors=["group", "protein"], likelihood="ml").fit()
    found = [row(fit.estimates, "rna", term).estimate for term in ("Intercept", "group[b]", "protein")]
    assert found == pytest.approx(np.linalg.solve(moments[:3, :3], moments[:3, 3]), abs=1e-4)


@given(st.integers(0, 1000), st.integers(3, 12))
def test_with_nothing_missing_two_groups_get_welchs_test(seed, few):
    """The wider group is the smaller, so Welch's df are under Bell and McCaffrey's."""
    rng = np.random.default_rng(seed)
    first, second = stats.zscore(rng.normal(size=30)), 1 + 3 * stats.zscore(rng.normal(size=few))
    table = pd.DataFrame({"group": np.repeat(["a", "b"], [30, few]), "y": [*first, *second]})
    found, welch = Study(table, outcomes="y", predictors="group").fit(), stats.ttest_ind(second, first, equal_var=False)
    found = row(found.estimates, "y", "group[b]")
    assert [found.estimate / found.se, found.df] == pytest.approx([welch.statistic, welch.df])


def test_with_nothing_missing_it_is_least_squares_with_hc2():
    table = layers_table(50, missing=0)
    peer = smf.ols("y2 ~ arm + age", table).fit(cov_type="HC2")
    estimates = Study(table, outcomes="y*", predictors=["arm", "age"]).fit().estimates
    found = [row(estimates, "y2", term)[["estimate", "se"]].tolist() for term in ("Intercept", "arm[drug]", "age")]
    np.testing.assert_allclose(found, np.column_stack([peer.params, peer.bse]), rtol=1e-6)


@pytest.mark.parametrize(
    ("sizes", "groups", "robust"),
    [((60, 60), ["a", "b"], False), ((60, 80, 4), ["a", "b and the smaller"], True), ((60, 4), [], True)],
)
def test_a_level_with_too_few_values_shares_and_gets_robust_errors(sizes, groups, robust):
    found = facts(Study(unlike(sizes, (0.5,) * 3, (1,) * 3), **KEYS))
    assert (found["covariance_groups"], found["robust_errors"]) == (groups, robust)


def test_a_rarely_measured_layer_does_not_make_the_groups_share_the_others():
    table = unlike((600, 600))
    rare = table.rna.where(table.dropna().index.to_series().reindex(table.index) % 100 == 0)
    table["rare"] = rare + np.random.default_rng(1).normal(size=1200)
    study = Study(table, **KEYS | {"outcomes": ["rna", "protein", "rare"]})
    alone, beside = (row(each.fit().estimates, "protein", "group[b]") for each in (Study(table, **KEYS), study))
    assert study.analysis.fiml.joint.groups.shared == (2,)
    assert beside.estimate == pytest.approx(alone.estimate, abs=1e-4)


def test_a_numeric_focus_is_binned_so_that_a_drifting_slope_makes_no_effect():
    rng = np.random.default_rng(0)
    dose, rna, own = rng.normal(size=(3, 4000))
    protein = np.where(rng.random(4000) < expit(1.5 * rna), np.nan, (0.4 + 0.3 * dose) * rna + 0.7 * own)
    study = Study(pd.DataFrame({"dose": dose, "rna": rna, "protein": protein}), **KEYS | {"predictors": "dose"})
    default, pooled = (
        row(each.fit().estimates, "protein", "dose") for each in (study, study.replace(covariance="unstructured"))
    )
    assert abs(default.estimate) < 2 * default.se
    assert abs(pooled.estimate) > 6 * pooled.se


@pytest.mark.parametrize("ages", [np.linspace(0, 1, 800), np.arange(800) % 4 / 3], ids=["binned", "four values"])
def test_a_curved_outcome_that_everyone_has_keeps_the_slope_of_least_squares(ages):
    """The spread grows with age, so a likelihood that held every age to one line would weight the young most."""
    rng = np.random.default_rng(0)
    rna = np.sin(5 * ages) + (0.05 + ages) * rng.normal(size=800)
    protein = np.where(rng.random(800) < expit(rna), np.nan, rna + rng.normal(size=800))
    fit = Study(pd.DataFrame({"age": ages, "rna": rna, "protein": protein}), **KEYS | {"predictors": "age"}).fit()
    assert len(fit.covariance_by_group) > 2
    assert row(fit.estimates, "rna", "age").estimate == pytest.approx(np.polyfit(ages, rna, 1)[0], rel=1e-6)


def test_groups_do_not_count_against_the_limit_on_values():
    table = layers_table(600, 45, missing=0.02).assign(site=lambda rows: rows.index % 3)
    fit = Study(table, outcomes="y*", predictors="arm", covariance_by="site").fit()
    assert fit.converged
    assert fit.covariance.shape == (135, 45)
    with pytest.raises(InputError, match="'covariance_by' has 300 groups"):
        Study(table.assign(site=table.index // 2), outcomes="y1", covariance_by="site").fit()


@pytest.mark.parametrize("keys", [{}, {"covariance_by": "arm", "covariance": "factor"}], ids=str)
def test_the_hessian_in_blocks_is_the_whole_one(monkeypatch, keys):
    def estimates():
        return Study(layers_table(200, 5), outcomes="y*", predictors=["arm", "age"], likelihood="ml", **keys).fit()

    whole = estimates().estimates[NUMBERS]
    monkeypatch.setattr(likelihood, "WHOLE_HESSIAN", 0)
    np.testing.assert_allclose(estimates().estimates[NUMBERS], whole, rtol=1e-5)


def test_the_covariance_is_the_groups_average():
    table = unlike((100, 300), spreads=(1, 3))
    fit = Study(table, **KEYS).fit()
    variances = table.groupby("group").rna.var()
    assert [fit.covariance_by_group.loc[(name, "rna"), "rna"] for name in "ab"] == pytest.approx(
        list(variances), rel=1e-4
    )
    assert fit.covariance.loc["rna", "rna"] == pytest.approx(variances @ [0.25, 0.75], rel=1e-4)


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (unlike((400, 400)), "would move group[b] for protein"),
        (unlike((400, 60), (0.5, 0.5), (1, 4)), "Separate covariances by group"),
        (unlike((400, 400), (0.5, 0.5)).dropna(), None),
    ],
    ids=["slopes", "spreads", "alike"],
)
def test_a_study_that_names_one_covariance_is_told_what_separate_ones_would_do(table, said):
    study = Study(table, **KEYS, covariance="unstructured", methods="fiml")
    summary = " ".join(repr(study.summary()).split())
    assert facts(study)["covariance_groups"] == []
    assert (said in summary) if said else ("as by default" not in summary)


def test_an_arm_in_which_all_who_stay_share_a_value_has_no_absurd_interval():
    """In that arm nothing shows the second visit's slope on the first, so its likelihood is flat."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(2, size=(2, 80)).astype(float)
    group = np.repeat(["a", "b"], 40)
    second[(group == "b") & (first == 1)] = np.nan
    table = pd.DataFrame({"group": group, "rna": first, "protein": second})
    found = row(Study(table, **KEYS).fit().estimates, "protein", "group[b]")
    assert -1 < found.ci_low < found.ci_high < 1


def test_covariance_by_a_measurement_is_refused():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=60), "age": rng.normal(50, 9, 60).round(1)})
    with pytest.raises(InputError, match=r"'covariance_by' needs groups, but age has \d+ values among 60"):
        Study(table, outcomes="y", covariance_by="age").fit()
