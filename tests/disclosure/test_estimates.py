"""No sum of the estimates that are shown is a sum of one or two participants' values."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from fimlreport.disclosure.study import shown
from fimlreport.disclosure.suppression import ColumnSpace, isolated_groups
from tests.studies import layers_table, visits_table


def numbers(table, keys, methods, private=False):
    analysis = Study(table, **keys).analysis
    analysis = analysis if private else shown(analysis)
    rows = pd.concat(analysis.estimates_of(method) for method in methods)
    return rows[rows.outcome == "y"].estimate.dropna().to_numpy()


def shown_span(table, keys, methods=("available_case",), private=False):
    """An orthonormal basis (values, r) of the sums that can be made from the estimates.

    The estimates are linear in the values, so moving each value in turn measures their weights.
    """
    cells = table.index[table.y.notna()]
    start = numbers(table, keys, methods, private)
    moved = (table.assign(y=table.y + (table.index == cell)) for cell in cells)
    weights = np.array([numbers(each, keys, methods, private) - start for each in moved])
    left, singular, _ = np.linalg.svd(weights, full_matrices=False)
    return left[:, singular > 1e-5]


def least_error(span, groups):
    """The least relative squared error with which the estimates give some sum of one group's values."""
    return min(1 - np.linalg.norm(span[list(group)], 2) ** 2 for group in groups)


def small_study(seed):
    rng = np.random.default_rng(seed)
    sites = rng.permutation([*"A" * 8, *"B" * 7, *"C" * int(rng.integers(1, 3))])
    n = len(sites)
    return pd.DataFrame(
        {"site": sites, "arm": np.resize(["a", "b"], n), "x": rng.normal(size=n), "y": rng.normal(size=n)}
    )


@pytest.mark.parametrize(
    ("seed", "formula"), list(enumerate(["site", "arm + site", "site + x", "arm * site", "x * site + arm"]))
)
def test_no_small_group_can_be_had_from_the_estimates_that_are_shown(seed, formula):
    keys = {"outcomes": "y", "formula": formula, "covariance": "unstructured"}
    table = small_study(seed)
    span = shown_span(table, keys)
    assert least_error(span, combinations(table.index, 2)) > 0.1
    assert least_error(span, combinations(table.index[table.site == "C"], 1)) > 0.5


def test_the_search_finds_a_small_group_in_the_whole_table():
    span = shown_span(small_study(0), {"outcomes": "y", "predictors": "site"}, private=True)
    assert least_error(span, combinations(range(len(span)), 2)) < 1e-6


def test_a_value_cannot_be_had_from_complete_and_available_cases_together():
    table = small_study(3).assign(other=lambda t: t.x.mask(t.index == 4))
    keys = {"outcomes": ["y", "other"], "predictors": "arm"}
    both = ("available_case", "complete_case")
    assert least_error(shown_span(table, keys, both, private=True), [[4]]) < 1e-6
    assert least_error(shown_span(table, keys, both), [[4]]) > 0.5


def test_an_average_over_visits_does_not_give_back_a_withheld_visit():
    table = visits_table(n=20, visits=3, missing=0)
    table = table[(table.arm == "control") | (table.visit != "V3") | (table.id == "P0001")]
    rows = shown(Study(table, id="id", time="visit", outcomes="y", predictors="arm").analysis).estimates_of("fiml")
    assert set(rows[rows.term == "mean[drug]"].dropna(subset="estimate").time) == {"V1", "V2", "V2 - V1"}
    assert rows[rows.term == "mean[control]"].estimate.notna().all()


@pytest.mark.parametrize("seed", range(8))
def test_isolated_groups_are_those_whose_removal_loses_rank(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(10), rng.random((10, 3)) < 0.25, rng.normal(size=10)])

    def loses_rank(rows):
        return np.linalg.matrix_rank(np.delete(x, rows, axis=0)) < np.linalg.matrix_rank(x)

    alone = {(row,) for row in range(10) if loses_rank([row])}
    pairs = {pair for pair in combinations(range(10), 2) if loses_rank(pair) and not {pair[:1], pair[1:]} & alone}
    assert set(map(tuple, isolated_groups(ColumnSpace.of(x).basis, np.ones(10, bool)))) == alone | pairs


def test_a_small_site_costs_the_treatment_effect_and_the_means_nothing():
    table = layers_table(missing=0).assign(site=lambda t: np.where(t.index, np.resize([*"ABC"], len(t)), "D"))
    rows = shown(Study(table, outcomes="y*", predictors=["arm", "site", "age"]).analysis).estimates_of("fiml")
    withheld = set(rows[rows.withheld].term)
    assert "site[D]" in withheld
    assert withheld.isdisjoint({"arm[drug]", "mean[drug]", "mean[control]", "mean"})


def test_a_paired_design_keeps_its_effect_and_means():
    table = layers_table(40).assign(patient=lambda t: "MRN" + (t.index // 2).astype(str))
    analysis = Study(table, outcomes="y*", predictors=["arm", "patient"]).analysis
    ours, whole = (each.estimates_of("fiml").dropna(subset="estimate") for each in (shown(analysis), analysis))
    assert set(ours.term) == {"arm[drug]", "mean[drug]", "mean[control]", "mean"}
    assert list(ours.estimate) == list(whole[whole.term.isin(ours.term)].estimate)


@pytest.mark.parametrize("groups", [2, 4, 6])
def test_an_experiment_in_triplicate_is_shown_whole(groups):
    table = layers_table(3 * groups, missing=0).assign(arm=lambda t: "dose" + (t.index // 3).astype(str))
    analysis = Study(table, id="id", outcomes="y*", predictors="arm").analysis
    assert shown(analysis) is analysis


def test_a_slope_is_withheld_where_one_participant_of_a_level_has_a_second_value():
    table = visits_table(n=30, visits=3, missing=0).assign(day=lambda t: 30 * t.visit.str[1].astype(int) + t.index % 7)
    table = table[(table.arm == "control") | (table.visit == "V1") | (table.id == "P0001")]
    analysis = Study(table, id="id", time="day", trend="linear", outcomes="y", predictors="arm").analysis
    ours, whole = (each.estimates_of("fiml").query("term == 'arm[drug]'") for each in (shown(analysis), analysis))
    assert whole.estimate.notna().all()
    assert ours.estimate.isna().all()
