"""The interval for a product, the sparse delta method, and adjusted p-values, each against a slower derivation."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import ndtr
from scipy.stats import multivariate_normal

from fimlreport.engine.covariance import by_group, unstructured
from fimlreport.engine.gaussian.solution import fit
from fimlreport.engine.inference.multiplicity import holm, max_t
from fimlreport.engine.inference.satterthwaite import delta_variance
from fimlreport.engine.relations.correlations import from_covariance, pairs_of
from fimlreport.engine.relations.derivatives import SparseDeltaMethod, as_gradients
from fimlreport.engine.relations.products import Product


def product(factors, covariance):
    a, b = np.split(factors, 2, axis=-1)
    return Product.of(np.vecdot(a, b), factors, covariance)


@pytest.mark.parametrize("seed", range(12))
def test_a_products_interval_is_its_range_within_the_critical_distance(seed):
    rng = np.random.default_rng(seed)
    count = 2 * (1 + seed % 3)
    root = rng.normal(size=(count, count)) / 3 + np.eye(count)
    factors = rng.normal(size=count) * [0, 1, 3, 10][seed % 4]

    def extreme(sign, start):
        def value(direction):
            a, b = np.split(factors + 2 * root @ direction / np.linalg.norm(direction), 2)
            return sign * a @ b

        return sign * minimize(value, start).fun

    starts = rng.normal(size=(6, count))
    expected = min(extreme(1, start) for start in starts), max(extreme(-1, start) for start in starts)
    assert product(factors, root @ root.T).interval(np.array(2.0)) == pytest.approx(expected, rel=1e-5)


def test_a_products_interval_ends_at_zero_at_its_own_statistic():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(200, 4, 4)) / 3 + np.eye(4)
    found = product(2 * rng.normal(size=(200, 4)), root @ root.mT)
    low, high = found.interval(found.statistic)
    assert np.where(found.estimate > 0, low, high) == pytest.approx(0, abs=1e-6)


def test_one_mediators_test_is_that_of_the_weaker_factor():
    factors = np.random.default_rng(0).normal(size=(100, 2)) * 3
    found = product(factors * [1e-4, 50], np.tile(np.diag([1e-8, 2500]), (100, 1, 1)))
    assert found.statistic == pytest.approx(np.abs(factors).min(axis=1), rel=1e-5)


@pytest.mark.parametrize("truth", [(0, 0), (0, 3), (1, 1), (2, 2), (1, 4), (8, 8)])
def test_a_products_interval_covers_near_zero_and_far_from_it(truth):
    factors = truth + np.random.default_rng(1).normal(size=(20_000, 2))
    low, high = product(factors, np.tile(np.eye(2), (20_000, 1, 1))).interval(np.full(20_000, 1.96))
    assert np.mean((low <= np.prod(truth)) & (np.prod(truth) <= high)) > 0.94


@pytest.mark.parametrize("slots", [3, 30])  # the larger keeps its Hessian as blocks
def test_the_sparse_delta_method_is_the_dense_one(slots):
    rng = np.random.default_rng(0)
    n = 300
    y = (rng.normal(size=(n, slots)) + rng.normal(size=(n, 1))) * rng.uniform(1, 9, slots)
    y[rng.random(y.shape) < 0.1] = np.nan
    x = np.column_stack([np.ones(n), np.arange(n) % 2])
    solution = fit(y[None], x[None], by_group(unstructured(slots), 2), group=np.arange(n)[None] % 2, reml=False)
    weights = np.array([0.3, 0.7])
    _, gradients = from_covariance(np.tensordot(weights, solution.covariance, 1)[None], *pairs_of(slots))
    by_entry = gradients.by_entry(solution, weights)
    contrasts = rng.normal(size=(1, by_entry.shape[0], 2 * slots)) / 10
    expected = delta_variance(solution, as_gradients(solution, by_entry, contrasts))[0]
    assert SparseDeltaMethod(solution).variances(by_entry, contrasts[0]) == pytest.approx(expected)


def test_max_t_is_the_chance_that_the_largest_remaining_score_is_as_large():
    correlation = np.array([[1, 0.8, 0.5], [0.8, 1, -0.1], [0.5, -0.1, 1]])
    scores = np.array([1.9, 2.3, 1.0])

    def beyond(score, among):
        limits = np.full(len(among), score)
        return 1 - multivariate_normal.cdf(limits, cov=correlation[np.ix_(among, among)], lower_limit=-limits)

    expected = [beyond(1.9, [0, 2]), beyond(2.3, [0, 1, 2]), 2 * ndtr(-1.0)]
    found = max_t(2 * ndtr(-scores), correlation, np.random.default_rng(0))
    assert found == pytest.approx(expected, abs=0.005)
    assert (found <= holm(2 * ndtr(-scores))).all()


def test_max_t_charges_nothing_for_copies_and_falls_back_on_holm_in_the_far_tail():
    rng = np.random.default_rng(0)
    assert max_t(np.full(5, 0.04), np.ones((5, 5)), rng) == pytest.approx(0.04, abs=0.003)
    assert max_t(np.array([1e-9, 0.5]), np.eye(2), rng)[0] == pytest.approx(2e-9)
