import numpy as np
import pytest
from scipy import stats

from fimlreport.engine.draws.parameters import CovariancePrior, Features, parameter_draws
from fimlreport.engine.regression.cox import RiskSets, nelson_aalen


def gibbs(x, y, group, steps=12, size=4000):
    rng, groups, q = np.random.default_rng(1), group.max() + 1, y.shape[1]
    prior = CovariancePrior(np.zeros(groups), np.zeros((groups, q)))
    mean, covariance = np.zeros((size, x.shape[1], q)), np.tile(np.eye(q), (size, groups, 1, 1))
    features = Features(x[None], group[None], groups)
    for _ in range(steps):
        mean, covariance = parameter_draws(features, np.tile(y, (size, 1, 1)), mean, covariance, prior, rng)
    return mean, covariance


def test_groups_with_their_own_means_have_the_posteriors_of_separate_samples():
    group = np.repeat([0, 1, 2], [8, 20, 12])
    y = np.random.default_rng(2).normal(size=(40, 2)) * (1 + group[:, None])
    mean, _ = gibbs(np.column_stack([np.ones(40), group == 1, group == 2]), y, group)
    own = y[:8, 0]
    exact = stats.t(6, own.mean(), np.sqrt(own.var() / 6))  # on n - q df, under Jeffreys's prior
    assert stats.kstest(mean[:, 0, 0], exact.cdf).pvalue > 0.01


def test_a_slope_that_groups_share_is_weighted_by_their_precisions():
    rng, group = np.random.default_rng(3), np.arange(900) % 3
    x = np.column_stack([np.ones(900), rng.normal(size=900) + group])
    y = (x[:, 1] + rng.normal(size=900) * 3.0**group)[:, None]
    mean, covariance = gibbs(x, y, group, size=1000)
    weights = 1 / covariance.mean(axis=0)[group, 0, 0]
    variance = np.linalg.inv(x.T * weights @ x)
    assert mean[:, 1, 0].mean() == pytest.approx(
        (variance @ (x.T * weights) @ y)[1, 0], abs=0.15 * variance[1, 1] ** 0.5
    )
    assert mean[:, 1, 0].var() == pytest.approx(variance[1, 1], rel=0.15)


def test_draws_of_the_cumulative_hazard_average_to_nelson_and_aalens():
    rng = np.random.default_rng(4)
    time, event = rng.exponential(size=30), rng.integers(2, size=30) * 1.0
    draws = RiskSets(time, event).cumulative_hazard_draws(np.ones((20000, 30)), rng)
    assert draws.mean(axis=0) == pytest.approx(nelson_aalen(time, event), rel=0.03)
