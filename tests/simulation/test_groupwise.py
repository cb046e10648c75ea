"""The study's own simulation draws from a richer model than the fitted one, and so can say no."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from fimlreport import Study
from fimlreport.simulation.fitted import groupwise_simulator

KEYS = {"outcomes": ["rna", "protein"], "predictors": "group", "methods": "fiml"}
POOLED = KEYS | {"covariance": "unstructured"}


def two_layers(seed, sizes=(150, 150), correlations=(0.5, 0.5), spread=1.0, slopes=(1.5, 1.5), errors=stats.norm):
    """There is no effect. Protein is lost by RNA, with each group's own slope."""
    rng, group = np.random.default_rng(seed), np.repeat([0, 1], sizes)
    rho, rna = np.take(correlations, group), rng.normal(size=len(group))
    noise = errors.rvs(size=len(group), random_state=rng) - errors.mean()
    protein = (rho * rna + np.sqrt(1 - rho**2) * noise) * spread**group
    protein[rng.random(len(group)) < expit(-0.5 + np.take(slopes, group) * rna)] = np.nan
    return pd.DataFrame({"group": np.take(["a", "b"], group), "rna": rna, "protein": protein})


def conclusion(table, **keys):
    return re.search(r"Do the intervals hold\? (\w+)", " ".join(str(Study(table, **keys).own_patterns()).split()))[1]


def simulator_of(table, **keys):
    return groupwise_simulator(Study(table, **keys).analysis.fiml.joint)


@pytest.mark.parametrize(
    ("design", "keys", "expected"),
    [
        ({"correlations": (0.1, 0.7)}, POOLED, range(8, 11)),
        ({"sizes": (150, 50), "spread": 2}, POOLED, range(9, 11)),
        ({"sizes": (100, 9), "spread": 3, "slopes": (0, 0)}, POOLED, range(7, 11)),
        ({}, POOLED, range(2)),
        ({"correlations": (0.1, 0.7)}, KEYS, range(2)),
    ],
    ids=str,
)
def test_it_says_no_where_one_covariance_is_wrong_and_seldom_elsewhere(design, keys, expected):
    assert [conclusion(two_layers(seed, **design), **keys) for seed in range(10)].count("No") in expected


def test_drawn_studies_have_each_groups_correlation_skew_and_way_of_losing_values():
    table = two_layers(0, (3000, 3000), (0.1, 0.7), slopes=(1.5, -1.5), errors=stats.expon)
    simulator = simulator_of(table, **POOLED)
    whole, holed = simulator.population.draw(5, np.random.default_rng(0)), next(simulator.batches(5, 0))
    for rows, rho, sign in ((slice(3000), 0.1, 1), (slice(3000, None), 0.7, -1)):
        rna, protein = whole[:, rows].reshape(-1, 2).T
        assert np.corrcoef(rna, protein)[0, 1] == pytest.approx(rho, abs=0.06)
        assert stats.skew(protein - rho * rna) == pytest.approx(2, abs=0.4)
        assert sign * np.corrcoef(holed[:, rows, 0].ravel(), np.isnan(holed[:, rows, 1]).ravel())[0, 1] > 0.4


def test_a_slope_that_differs_by_group_is_drawn_so():
    table = two_layers(0, (500, 500)).assign(age=np.random.default_rng(1).normal(size=1000))
    table["protein"] += np.where(table.group == "a", 1, -1) * table.age
    means = simulator_of(table, **POOLED | {"predictors": ["group", "age"]}).population.means[:, 1]
    slopes = [np.polyfit(table.age[rows], means[rows], 1)[0] for rows in (slice(500), slice(500, None))]
    assert slopes == pytest.approx([1, -1], abs=0.15)


@pytest.mark.parametrize("keys", [{}, {"baseline": 0}], ids=str)
def test_binary_values_stay_binary_and_the_truth_is_their_mean_effect(keys):
    rng, n = np.random.default_rng(0), 200
    age = rng.normal(size=n)
    cured = 1.0 * (rng.logistic(size=(n, 3)) + (2 * age + np.arange(n) % 2)[:, None] > 2)
    cured[rng.random(n) < 0.3, 2] = np.nan
    table = pd.DataFrame({"id": np.repeat(range(n), 3), "visit": np.tile(range(3), n), "cured": cured.ravel()})
    table = table.assign(arm=np.take(["a", "b"], table.id % 2), age=age[table.id])
    simulator = simulator_of(table, id="id", time="visit", outcomes="cured", predictors=["arm", "age"], **keys)
    drawn = simulator.population.draw(4000, rng)
    assert set(np.unique(drawn + (cured[:, :1] if keys else 0))) == {0, 1}
    assert simulator.effects_of(drawn.mean(axis=0)) == pytest.approx(simulator.truth, abs=0.003)


def test_the_conclusion_is_about_the_lead_method():
    table, keys = two_layers(0, slopes=(2, -2)), KEYS | {"methods": None}
    assert conclusion(table, **keys, primary="complete_case") == "No"
    assert conclusion(table, **keys, primary="mi", simulation={"methods": "fiml"}) == "There"
    assert conclusion(table, **keys) == "Yes"
