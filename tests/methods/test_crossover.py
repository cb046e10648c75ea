"""A treatment that changes within participants is compared within them, by every method."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from fimlreport import InputError, Screen, Study

KEYS = {"id": "id", "time": "period", "outcomes": ["y"], "predictors": ["treatment"]}
COMPARED = ("complete_case", "available_case", "fiml", "mi", "ipw")


def crossover(sequences=("AB", "BA"), n=40, seed=0, missed=0.0):
    rng = np.random.default_rng(seed)
    periods = len(sequences[0])
    who = np.repeat(np.arange(n), periods)
    period = np.tile(np.arange(1, periods + 1), n)
    treatment = np.array([sequences[i % len(sequences)][p - 1] for i, p in zip(who, period, strict=True)])
    y = 3 * rng.normal(size=n)[who] + 0.5 * period + (treatment == "B") + rng.normal(size=len(who))
    y[(period == periods) & (rng.random(len(who)) < missed)] = np.nan
    age = rng.normal(50, 9, n)[who]
    return pd.DataFrame({"id": who, "period": period, "treatment": treatment, "age": age, "y": y})


def effects(study, time="(average)"):
    return study.compare().estimates.query("term == 'treatment[B]' and time == @time").set_index("method")


def half_differences(table):
    wide = table.pivot(index="id", columns="period", values="y").dropna()
    halves = (wide[2] - wide[1]) / 2
    return halves[wide.index % 2 == 0], halves[wide.index % 2 == 1]


@pytest.mark.parametrize("missed", [0, 0.2])
def test_every_method_agrees_with_the_t_test_of_period_differences(missed):
    table = crossover(missed=missed)
    first, second = half_differences(table)
    welch = stats.ttest_ind(first, second, equal_var=False)
    estimate = first.mean() - second.mean()
    se = estimate / welch.statistic
    study = Study(table, **KEYS)
    for time in ("(average)", "2"):
        found = effects(study, time).loc[list(COMPARED if missed else COMPARED[:-1])]
        np.testing.assert_allclose(found.loc["available_case", ["estimate", "se"]].tolist(), [estimate, se])
        np.testing.assert_allclose(found.estimate, estimate, atol=0.6 * se)
        np.testing.assert_allclose(found.se, se, rtol=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_crossover_has_no_narrower_an_interval_than_the_exact_one(seed):
    """With two whole periods, the estimate is that of the half differences adjusted for the sums, whose t is exact."""
    table = crossover(n=12, seed=seed)
    wide = table.pivot(index="id", columns="period", values="y")
    x = np.column_stack([np.ones(12), wide.index % 2 == 0, wide[1] + wide[2]])
    exact = sm.OLS((wide[2] - wide[1]) / 2, x).fit()
    study = Study(table, **KEYS)
    screen = Screen(table.assign(z=table.y[::-1].to_numpy()), **KEYS | {"outcomes": ["y", "z"]}, moderate=False)
    for estimates in (study.fit().estimates, screen.estimates):
        ours = estimates.query("method == 'fiml' and outcome == 'y' and term == 'treatment[B]'").iloc[-1]
        assert ours.estimate == pytest.approx(exact.params.iloc[1], rel=1e-4)
        assert 1 <= (ours.ci_high - ours.ci_low) / np.ptp(exact.conf_int().iloc[1]) < 1.06
    assert "adjustment for small samples added" in " ".join(str(study.methods()).split())


def test_three_periods_match_a_regression_with_an_intercept_for_each_participant():
    table = crossover(("ABC", "BCA", "CAB"), n=30, missed=0.3).dropna()
    x = pd.get_dummies(table[["id", "period", "treatment"]].astype(str)).astype(float)
    x = x.join(x.filter(like="period").mul(table.age, axis=0).add_prefix("age:"))
    beta = pd.Series(np.linalg.lstsq(x, table.y, rcond=None)[0], x.columns)
    found = effects(Study(table, **KEYS | {"predictors": ["treatment", "age"]}))
    assert found.estimate["available_case"] == pytest.approx(beta["treatment_B"] - beta["treatment_A"])
    assert found.se[list(COMPARED)].max() < 0.6  # between participants it is 1.4


def test_the_summary_leads_with_it_and_delta_moves_it_as_shifted_values_would():
    table = crossover(missed=0.3)
    study = Study(table.dropna(), **KEYS, sensitivity={"delta": [0, 1], "where": {"treatment": "B"}})
    assert "in y within participants is" in str(study.summary())
    curve = study.analysis.sensitivity_table.query("method == 'delta' and term == 'treatment[B]'")
    moved = curve.groupby("time").estimate.agg(np.ptp)
    np.testing.assert_allclose(moved, table.y[table.treatment == "B"].isna().mean())


@pytest.mark.parametrize(
    ("sequences", "keys"),
    [(("AAA", "ABB"), {}), (("AAB", "BBB"), {}), (("AB", "BA"), {"predictors": [], "formula": "treatment*period"})],
)
def test_parallel_trials_and_a_stated_interaction_keep_an_effect_at_each_visit(sequences, keys):
    assert not Study(crossover(sequences), **KEYS | keys).panel.crossover


def test_eligibility_is_refused():
    with pytest.raises(InputError, match="as in a crossover"):
        Study(crossover().assign(last=2), **KEYS, eligible_until="last")


def test_a_screen_finds_its_hits_within_participants():
    table = crossover()
    table = table.assign(**{f"g{j}": crossover(seed=j).y for j in range(12)})
    hits = Screen(table, **KEYS | {"outcomes": ["g*"]}).hits
    assert len(hits) >= 10
    assert set(hits["time"]) == {"(average)"}
