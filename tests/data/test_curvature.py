"""Where the truth bends and the same number tells who is missing, the default adds terms that follow the bend."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fimlreport import Study
from tests.studies import layers_table, row, visits_table

KEYS = {"outcomes": ["rna", "protein"], "predictors": ["group", "sex", "age"]}
SHAPES = {
    "a curve of rna": lambda t: 1.5 * np.tanh(t.rna),
    "a slope on rna for sex[M]": lambda t: 0.8 * (t.sex == "M") * t.rna,
    "a curve of age": lambda t: 0.3 * t.age**2,
}


def cohort(shape, lost_by="rna", n=6000, seed=0):
    """Return a table with every protein value, and one that lacks it where `lost_by` is high."""
    rng = np.random.default_rng(seed)
    treated = np.arange(n) % 2
    whole = pd.DataFrame({"group": np.where(treated, "b", "a"), "chance": rng.normal(size=n)})
    whole["sex"] = np.where(rng.random(n) < 0.25 + 0.5 * treated, "M", "F")
    whole["age"], whole["rna"] = rng.normal(size=(2, n)) + 0.7 * treated
    whole["protein"] = 0.4 * treated + shape(whole) + 0.6 * rng.normal(size=n)
    return whole, whole.assign(protein=whole.protein.mask(rng.random(n) < expit(-1 + 1.2 * whole[lost_by])))


def effect_with_nothing_missing(whole):
    x = np.column_stack([np.ones(len(whole)), whole.group == "b", whole.sex == "M", whole.age])
    return np.linalg.lstsq(x, whole.protein)[0][1]


def added(study):
    return list(study.analysis.panel.auxiliary)


@pytest.mark.parametrize("term", SHAPES)
def test_the_headline_is_what_the_whole_data_give_where_plain_fiml_is_not(term):
    whole, table = cohort(SHAPES[term], "age" if "age" in term else "rna", n=12_000)
    study = Study(table, **KEYS)
    assert {name.split(" (")[0] for name in added(study)} >= {term}
    lead = row(study.headline().estimates, "protein", "group[b]")
    plain = row(Study(table, **KEYS, methods=["fiml"]).headline().estimates, "protein", "group[b]")
    assert lead.method == "fiml_auxiliary"
    assert abs(lead.estimate - effect_with_nothing_missing(whole)) < 1.5 * lead.se
    assert abs(plain.estimate - effect_with_nothing_missing(whole)) > 2 * lead.se


def test_straight_lines_get_no_terms_though_the_groups_slopes_and_spreads_differ():
    def lines(t):
        return np.where(t.group == "b", 0.9 * t.rna + t.chance * np.abs(t.rna), 0.1 * t.rna)

    assert sum(bool(added(Study(cohort(lines, n=400, seed=seed)[1], **KEYS))) for seed in range(40)) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_holes_in_the_other_outcomes_make_no_bend_in_a_large_study(seed):
    assert not added(Study(layers_table(30_000, 4, 0.2, seed), outcomes="y*", predictors="arm"))
    assert not added(Study(visits_table(20_000, seed=seed), id="id", time="visit", outcomes="y", predictors="arm"))


def test_a_curve_gets_no_term_where_values_are_lost_by_chance():
    assert not added(Study(cohort(SHAPES["a curve of rna"], "chance")[1], **KEYS))


@pytest.mark.parametrize("keys", [{"covariance": "unstructured"}, {"methods": ["fiml", "mi"]}], ids=str)
def test_a_study_that_chooses_its_model_gets_no_terms(keys):
    study = Study(cohort(SHAPES["a curve of rna"], n=1000)[1], **KEYS)
    assert added(study)
    assert not added(study.replace(**keys))


def test_the_order_of_rows_and_columns_and_the_units_change_nothing():
    table = cohort(lambda t: SHAPES["a curve of rna"](t) + SHAPES["a slope on rna for sex[M]"](t), n=1000)[1]
    first = Study(table, **KEYS)
    second = Study(table.assign(rna=1e4 * table.rna + 1e6)[::-1], **KEYS | {"outcomes": ["protein", "rna"]})
    assert added(first) == added(second) != []
    estimates = [row(each.headline().estimates, "protein", "group[b]").estimate for each in (first, second)]
    assert estimates[0] == pytest.approx(estimates[1], abs=1e-6)


def test_the_terms_are_named_in_a_note_and_stay_out_of_the_imputed_tables():
    study = Study(cohort(SHAPES["a curve of rna"], n=1000)[1], **KEYS)
    assert any("a curve of rna" in note.message for note in study.analysis.notes)
    assert set(next(study.impute(m=2).datasets())) == {"group", "sex", "age", "rna", "protein"}


def test_in_a_trial_the_curve_is_of_the_value_and_not_of_its_change_from_baseline():
    rng = np.random.default_rng(0)
    baseline, first, noise = rng.normal(size=(3, 1000))
    last = np.where(rng.random(1000) < expit(first - 1), np.nan, first**2 + 0.1 * noise)
    table = pd.DataFrame({"id": np.repeat(range(1000), 3), "visit": np.tile(range(3), 1000)})
    table["y"] = np.column_stack([3 * baseline, first, last]).ravel()
    study = Study(table, id="id", time="visit", outcomes=["y"], baseline="0")
    mean = row(study.headline().estimates, "y", "mean", "2")
    assert mean.estimate == pytest.approx((first**2 - 3 * baseline).mean(), abs=0.03)
