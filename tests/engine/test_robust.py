"""Robust variances of least squares, against their definitions written out in full."""

import numpy as np
import pytest

from fimlreport.engine.regression import robust
from fimlreport.engine.regression.robust import influence_variance, robust_variance, usual_variance
from tests.reference import bell_mccaffrey


def regression(seed, n=40):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), np.arange(n) < 8, rng.exponential(size=n)])
    return x, rng.normal(size=n) * (1 + x[:, 2]), rng.integers(9, size=n)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("clustered", [False, True])
def test_the_variance_and_df_are_bell_and_mccaffreys(seed, clustered):
    x, y, cluster = regression(seed)
    cluster = cluster if clustered else None
    found = robust_variance(np.linalg.qr(x)[0], np.linalg.pinv(x), cluster)
    _, variance, df = np.transpose([bell_mccaffrey(x, y, unit, cluster) for unit in np.eye(3)])
    assert found.covariance(y, y) == pytest.approx(variance)
    assert found.df == pytest.approx(df)
    assert (found.scores(y, 1, np.ones(len(y), bool)) ** 2).sum() == pytest.approx(variance[1])


@pytest.mark.parametrize("kind", ["usual", "by value", "by cluster"])
def test_the_expected_variance_sums_over_independent_errors(kind):
    x, y, cluster = regression(0)
    parts = np.linalg.qr(x)[0], np.linalg.pinv(x)
    found = (
        usual_variance(*parts) if kind == "usual" else robust_variance(*parts, cluster if "cluster" in kind else None)
    )
    errors = np.diag(y)
    assert found.expected(y**2) == pytest.approx(found.covariance(errors, errors).sum(axis=0))


def test_a_large_study_gets_a_close_lower_bound_on_the_df(monkeypatch):
    x, _, _ = regression(0, n=400)
    parts = np.linalg.qr(x)[0], np.linalg.pinv(x)
    exact = robust_variance(*parts).df
    monkeypatch.setattr(robust, "EXACT_DF_WORK", 0)
    ratio = robust_variance(*parts).df / exact
    assert ((ratio > 0.85) & (ratio <= 1)).all()


def test_a_level_of_one_takes_the_others_variance_but_a_lone_cluster_has_none():
    y, x = np.random.default_rng(0).normal(size=12), np.column_stack([np.ones(12), np.arange(12) == 0])
    parts = np.linalg.qr(x)[0], np.linalg.pinv(x)[1:]
    found = robust_variance(*parts)
    assert (found.covariance(y, y)[0], found.df[0]) == pytest.approx((y[1:].var(ddof=1) * (1 + 1 / 11), 10))
    assert np.isnan(robust_variance(*parts, np.arange(12) // 2).covariance(y, y)).all()


def test_influences_give_cr2_where_whole_clusters_are_compared():
    cluster = np.arange(40) // 4
    x, y = np.column_stack([np.ones(40), cluster < 3]), np.random.default_rng(0).normal(size=40)
    weights = np.linalg.pinv(x)
    found = influence_variance(weights * (y - x @ weights @ y), np.linalg.qr(x)[0], weights, cluster)
    assert np.array(found)[:, 1] == pytest.approx(bell_mccaffrey(x, y, np.array([0, 1]), cluster)[1:])
