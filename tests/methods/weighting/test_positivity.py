"""Where nobody in a range or a level is measured, weighting gives no estimate; under ordinary loss it gives one."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fimlreport import Study
from tests.studies import row

KEYS = {"outcomes": ["rna", "protein"], "predictors": ["age", "site"], "methods": "ipw"}


def cohort(chance, n=500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.normal(size=n), "rna": rng.normal(size=n)})
    table["site"] = rng.choice(["A", "B", "C"], n, p=[0.035, 0.465, 0.5])
    protein = table.age + table.rna + rng.normal(size=n)
    return table.assign(protein=protein.where(rng.random(n) < chance(table)))


@pytest.mark.parametrize(
    ("absent", "said"),
    [
        ("age < -0.8", "with the lowest age"),
        ("rna > 1", "with the highest rna"),
        ("-0.3 < age < 0.2", "in a middle range of age"),
        ("site == 'A'", "with site[A]"),
    ],
)
@pytest.mark.parametrize("weighting", [None, {"doubly_robust": True}, {"predictors": ["site"]}], ids=str)
def test_a_range_or_level_with_nobody_measured_leaves_no_estimate(absent, said, weighting):
    table = cohort(lambda table: 0.7 * ~table.eval(absent))
    found = Study(table, **KEYS, weighting=weighting).compare()
    assert found.estimates.estimate.isna().tolist() == (found.estimates.outcome == "protein").tolist()
    assert any(said in note.message for note in found.notes if note.code == "positivity")


def test_if_all_with_a_high_value_leave_no_later_visit_has_an_estimate():
    rng, n = np.random.default_rng(0), 400
    y = rng.normal(size=(n, 1)) + rng.normal(size=(n, 4))
    y[(y[:, 1] > 1.3) | (rng.random(n) < 0.4), 2:] = np.nan
    table = pd.DataFrame({"id": np.repeat(range(n), 4), "visit": np.tile(range(4), n), "y": y.ravel()})
    found = Study(table, id="id", time="visit", outcomes="y", methods="ipw").compare()
    assert [np.isnan(row(found.estimates, "y", "mean", time).estimate) for time in "0123"] == [False, False, True, True]
    assert any("highest previous y" in note.message for note in found.notes)


def test_ordinary_loss_at_random_seldom_raises_an_alarm():
    tables = (cohort(lambda table: expit(0.5 + table.rna), seed=seed) for seed in range(40))
    lacking = [Study(table, **KEYS).compare().estimates.estimate.isna().any() for table in tables]
    assert sum(lacking) <= 1


@pytest.mark.parametrize(("absent", "said"), [("age < -0.3", "with the lowest age"), ("site == 'B'", "with site[B]")])
def test_those_measured_in_one_arm_do_not_stand_for_the_other(absent, said):
    table = cohort(lambda table: 0.8).assign(arm=np.tile(["drug", "placebo"], 250))
    table["protein"] = table.protein.mask(table.eval(f"arm == 'drug' and {absent}"))
    found = Study(table, **KEYS | {"predictors": ["arm", "age", "site"]}).compare()
    assert np.isnan(row(found.estimates, "protein", "arm[placebo]").estimate)
    assert any(f"in arm[drug] {said}" in note.message for note in found.notes)
