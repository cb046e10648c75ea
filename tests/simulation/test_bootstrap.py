import numpy as np
import pandas as pd
import pytest

from fimlreport import Simulator, Study
from tests.studies import layers_table, row


def test_the_bootstrap_of_a_mean_has_its_known_error():
    values = np.random.default_rng(0).exponential(size=100)
    found = Study(pd.DataFrame({"y": values}), outcomes="y").bootstrap(4000).estimates.iloc[0]
    assert found.bootstrap_se == pytest.approx(values.std() / 10, rel=0.04)


def test_it_agrees_with_the_sandwich_and_finds_too_narrow_an_interval():
    """The small arm has four times the SD, which one residual variance cannot show."""
    table = layers_table(600, 2).query("arm == 'control' or index < 150")
    table.loc[table.arm == "drug", ["y1", "y2"]] *= 4
    study = Study(table, outcomes=["y1", "y2"], predictors="arm", covariance="unstructured")
    view, robust = study.bootstrap(1000), study.replace(standard_errors="sandwich").fit().estimates
    assert view.estimates.bootstrap_se[1] == pytest.approx(row(robust, "y2", "arm[drug]").se, rel=0.08)
    assert view.estimates.disagrees.all()
    assert "may be too narrow" in " ".join(repr(view).split())
    assert not study.replace(covariance=None).bootstrap(1000).estimates.disagrees.any()


def test_a_report_runs_it_only_where_residuals_are_far_from_normal():
    model = {"outcomes": ["a", "b"], "missing": [{"kind": "at_random", "share": 0.3}]}
    assert "Bootstrap" not in repr(Simulator(**model).study().bootstrap())
    skewed = Simulator(**model, errors="skewed").study()
    assert "None is clearly wider" in " ".join(repr(skewed.bootstrap()).split())
    assert "Bootstrap" not in repr(skewed.replace(simulation={"bootstrap": 0}).bootstrap())


def test_clusters_are_resampled_whole():
    """Against the linearised error of a ratio, for clusters of unequal size."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(60), rng.integers(1, 9, 60))
    y = rng.normal(size=60)[site] + rng.normal(size=len(site))
    view = Study(pd.DataFrame({"y": y, "site": site}), outcomes="y", cluster="site").bootstrap(3000)
    expected = np.linalg.norm(np.bincount(site, y - y.mean())) / len(y)
    assert view.estimates.bootstrap_se[0] == pytest.approx(expected, rel=0.05)
    assert "whole clusters" in repr(view)


def test_resamples_without_an_estimate_are_counted():
    """Two of 40 people have the level, and a resample lacks both with chance (38 / 40)^40."""
    table = layers_table(40, 1).assign(arm=["drug"] * 2 + ["control"] * 38)
    view = Study(table, outcomes="y1", predictors="arm", include_participants=True).bootstrap(2000)
    assert view.estimates.estimable[0] / 2000 == pytest.approx(1 - 0.95**40, abs=0.025)
    assert "is a poor check" in " ".join(repr(view).split())
