import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fimlreport import InputError, Study
from tests.studies import layers_table, row, visits_table

POOLED = {"covariance": "unstructured"}
LAYERS = {"outcomes": "y*", "predictors": ["arm", "age"], "methods": ["complete_case", "available_case", "fiml"]}
NUMBERS = ["estimate", "se", "df"]


def design(table):
    return np.column_stack([np.ones(len(table)), table.arm == "drug", table.age])


def ordinary(table, outcome):
    """The arm's effect, standard error and df by least squares."""
    table = table.dropna(subset=outcome)
    x = design(table)
    beta, squares = np.linalg.lstsq(x, table[outcome])[:2]
    return [beta[1], np.sqrt(squares[0] / (len(x) - 3) * np.linalg.inv(x.T @ x)[1, 1]), len(x) - 3]


@given(st.integers(0, 1000), st.integers(9, 200))
def test_with_nothing_missing_every_method_is_least_squares(seed, n):
    table = layers_table(n, missing=0, seed=seed)
    estimates = Study(table, **LAYERS, **POOLED).compare().estimates
    for method in LAYERS["methods"]:
        assert row(estimates, "y2", "arm[drug]", method=method)[NUMBERS].tolist() == pytest.approx(
            ordinary(table, "y2")
        )
        mean = row(estimates, "y2", "mean", method=method)
        assert [mean.estimate, mean.se] == pytest.approx([table.y2.mean(), table.y2.sem()])
    assert (estimates.query("method == 'fiml'").fraction_missing_information == 0).all()


def test_complete_and_available_cases_use_their_own_rows():
    table = layers_table()
    estimates = Study(table, **LAYERS).compare().estimates
    for method, rows in {"complete_case": table.dropna(), "available_case": table.dropna(subset="y2")}.items():
        found = row(estimates, "y2", "arm[drug]", method=method)
        assert found[NUMBERS].tolist() == pytest.approx(ordinary(rows, "y2"))
        assert found.n == len(rows)


@given(st.integers(0, 1000), st.sampled_from([1e-9, 1e-3, 1e9]), st.sampled_from([0, -3e3, 1e7]))
def test_units_origin_and_order_change_nothing(seed, unit, origin):
    table = layers_table(seed=seed)
    moved = table.assign(y2=(table.y2 + origin) * unit, age=table.age * 3600 + 2e9).sample(frac=1, random_state=seed)
    before = row(Study(table, **LAYERS).fit().estimates, "y2", "arm[drug]")
    after = row(
        Study(moved, outcomes=["y3", "y2", "y1"], predictors=["age", "arm"], focus="arm").fit().estimates,
        "y2",
        "arm[drug]",
    )
    assert [after.estimate / unit, after.se / unit, after.df] == pytest.approx(
        before[NUMBERS].tolist(), rel=1e-4, abs=1e-5
    )


def test_missing_information_of_an_unrelated_outcome_is_its_share_missing():
    table = pd.DataFrame({"a": np.arange(40.0), "b": np.where(np.arange(40) < 30, np.cos(np.arange(40)), np.nan)})
    estimates = Study(table, outcomes=["a", "b"], covariance="diagonal").fit().estimates
    assert estimates.fraction_missing_information.tolist() == pytest.approx([0, 0.25])


def test_the_joint_test_is_hotellings_when_nothing_is_missing():
    table = layers_table(16, 4, missing=0)
    drug, control = (table[table.arm == arm].filter(like="y") for arm in ("drug", "control"))
    gap = drug.mean() - control.mean()
    f = 4 * gap @ np.linalg.solve((drug.cov() + control.cov()) / 2, gap) * 11 / (14 * 4)
    found = Study(table, outcomes="y*", predictors="arm", **POOLED).fit().tests.iloc[0]
    assert [found.statistic, found.denominator_df, found.p_value] == pytest.approx([f, 11, stats.f.sf(f, 4, 11)])


def test_cluster_errors_are_bell_and_mccaffreys():
    table = layers_table(48, 1).assign(family=np.repeat(range(8), [2, 3, 4, 5, 7, 8, 9, 10]))
    x = design(table)
    rest = np.eye(48) - x @ np.linalg.pinv(x)
    columns = []
    for rows in table.groupby("family").indices.values():
        values, vectors = np.linalg.eigh(rest[np.ix_(rows, rows)])
        columns.append(rest[:, rows] @ (vectors / np.sqrt(values)) @ vectors.T @ np.linalg.pinv(x)[1, rows])
    spectrum = np.linalg.eigvalsh(np.array(columns) @ np.array(columns).T)
    expected = [np.linalg.norm(np.array(columns) @ table.y1), spectrum.sum() ** 2 / (spectrum**2).sum()]
    estimates = Study(table, cluster="family", **LAYERS).compare().estimates
    for method in LAYERS["methods"]:
        assert row(estimates, "y1", "arm[drug]", method=method)[["se", "df"]].tolist() == pytest.approx(expected)


def test_adjusted_means_and_contrasts_are_predictions_of_the_regression():
    table = layers_table(60, 1).assign(dose=np.tile(["low", "mid", "high"], 20))
    keys = {"categorical": {"dose": ["low", "mid", "high"]}, "contrasts": {"top": {"high": 1, "mid": -1}}}
    estimates = Study(table, outcomes="y1", predictors=["dose", "age"], **keys).fit().estimates
    beta = np.linalg.lstsq(np.column_stack([pd.get_dummies(table.dose), table.age]).astype(float), table.y1)[0]
    assert row(estimates, "y1", "mean[high]").estimate == pytest.approx(beta[0] + beta[3] * table.age.mean())
    assert row(estimates, "y1", "top").estimate == pytest.approx(beta[0] - beta[2])


def test_change_and_average_over_complete_visits_are_tests_of_those_summaries():
    table = visits_table(30, 3, missing=0)
    wide = table.pivot(index=["id", "arm", "age"], columns="visit", values="y").reset_index()
    wide = wide.assign(change=wide.V3 - wide.V1, average=wide[["V1", "V2", "V3"]].mean(axis=1))
    fit = Study(table, id="id", time="visit", outcomes="y", predictors=["arm", "age"], **POOLED).fit()
    asked = fit.contrast({("y", "V3", "arm[drug]"): 1, ("y", "V1", "arm[drug]"): -1}).iloc[0]
    assert asked[NUMBERS].tolist() == pytest.approx(ordinary(wide, "change"))
    assert row(fit.estimates, "y", "arm[drug]", "V3 - V1")[NUMBERS].tolist() == pytest.approx(ordinary(wide, "change"))
    assert row(fit.estimates, "y", "arm[drug]", "(average)")[NUMBERS].tolist() == pytest.approx(
        ordinary(wide, "average")
    )
    with pytest.raises(InputError, match="no row of the estimates"):
        fit.contrast({("y", "V9", "arm[drug]"): 1})


def test_eligible_until_describes_survivors():
    table = visits_table(60, 3, missing=0)
    died = table.id.isin(table.query("visit == 'V1' and y > 7").id)
    table = table.assign(last=np.where(died, "V2", None))[~died | (table.visit != "V3")]
    study = Study(table, id="id", time="visit", eligible_until="last", **LAYERS | {"covariance": "unstructured"})
    for method in LAYERS["methods"]:
        found = row(study.compare().estimates, "y", "arm[drug]", "V3", method)
        assert found[NUMBERS].tolist() == pytest.approx(ordinary(table.query("visit == 'V3'"), "y"))
    assert study.missingness().attendance.classes.loc["complete", "all"] == 60


def test_with_everyone_eligible_the_completed_analysis_is_fiml():
    study = Study(visits_table(400, 3, 0.3).assign(last="V3"), id="id", time="visit", **LAYERS)
    plain, completed = (
        row(s.fit().estimates, "y", "arm[drug]", "V3") for s in (study, study.replace(eligible_until="last"))
    )
    assert completed.estimate == pytest.approx(plain.estimate, abs=1e-5)
    assert completed.se == pytest.approx(plain.se, rel=5e-3)


def test_observed_errors_cover_under_strong_selection():
    """Where the expected information, mixed-model software's default, covers too little."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        arm, first = np.arange(100) % 2, rng.normal(size=100)
        second = np.where(first + 1.5 * arm < 0.6, 0.6 * first + 0.8 * rng.normal(size=100), np.nan)
        table = pd.DataFrame({"arm": arm, "y1": first + 1.5 * arm, "y2": second})
        study = Study(table, outcomes="y*", predictors="arm", **POOLED)
        both = (study, study.replace(standard_errors="expected"))
        covered.append([row(each.fit().estimates, "y2", "arm").p_value > 0.05 for each in both])
    observed, expected = np.mean(covered, axis=0)
    assert 0.92 <= observed <= 0.98
    assert expected < observed - 0.02


@pytest.mark.parametrize("contextual", [-1, 2])
def test_the_clustered_mean_of_complete_data_has_the_error_of_the_clusters_means(contextual):
    rng = np.random.default_rng(0)
    family = np.repeat(range(200), 5)
    shared = rng.normal(size=200)[family]
    age = shared + rng.normal(size=1000)
    table = pd.DataFrame({"family": family, "age": age, "y": age + contextual * shared + rng.normal(size=1000)})
    estimates = Study(table, outcomes="y", predictors=["age"], cluster="family").fit().estimates
    assert row(estimates, "y", "mean").se == pytest.approx(table.groupby("family").y.mean().sem(), rel=0.02)


def test_own_slopes_leave_the_clustered_error_of_nearly_complete_data_as_it_was():
    rng = np.random.default_rng(0)
    family = np.repeat(range(200), 10)
    shared = rng.normal(size=200)[family]
    table = pd.DataFrame({"family": family, "arm": np.where(family % 2, "drug", "control")})
    table = table.assign(age=shared + rng.normal(size=2000), y1=rng.normal(size=2000))
    table["y2"] = np.where(family % 2, 1, -1) * (table.age + 1.5 * shared) + table.y1 + rng.normal(size=2000)
    keys = {"outcomes": ["y1", "y2"], "predictors": ["arm", "age"], "cluster": "family"}
    complete, nearly = (Study(each, **keys).fit() for each in (table, table.assign(y2=table.y2[1:])))
    effect = row(nearly.estimates, "y2", "arm[drug]")
    assert effect.se == pytest.approx(row(complete.estimates, "y2", "arm[drug]").se, rel=0.02)
    assert nearly.joint_test([{("y2", "", "arm[drug]"): 1}]).statistic == pytest.approx(
        (effect.estimate / effect.se) ** 2
    )
