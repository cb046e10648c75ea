"""The default models of being observed, on simulated studies whose true mean is zero."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fimlreport import InputError, Study
from tests.studies import row


def two_layers(n, seed):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n)
    y = np.where(rng.random(n) < expit(a), np.nan, 0.8 * a + 0.6 * rng.normal(size=n))
    return pd.DataFrame({"a": np.where(rng.random(n) < 0.03, np.nan, a), "y": y})


def test_a_few_gaps_do_not_take_an_outcome_out_of_the_model():
    mean = row(Study(two_layers(4000, 0), outcomes=["a", "y"], methods="ipw").compare().estimates, "y", "mean")
    assert abs(mean.estimate) < 3 * mean.se


def test_visits_that_are_only_ever_skipped():
    rng, n = np.random.default_rng(0), 40_000
    y = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 3))
    last = y[:, 0]
    for visit in (1, 2):
        y[rng.random(n) > expit(0.5 - last), visit] = np.nan
        last = np.where(np.isnan(y[:, visit]), last, y[:, visit])
    table = pd.DataFrame({"id": np.repeat(range(n), 3), "visit": np.tile(range(3), n), "y": y.ravel()})
    means = Study(table, id="id", time="visit", outcomes="y", methods="ipw").compare().estimates
    assert (means.estimate.abs() < 3 * means.se).all()


@pytest.mark.parametrize("seed", range(3))
def test_selection_reaches_its_maximum_beside_another_incomplete_outcome(seed):
    curve = Study(two_layers(200, seed), outcomes=["a", "y"], methods="selection").sensitivity().estimates
    assert curve.estimate.notna().all()


def test_an_outcome_cannot_weight_itself():
    with pytest.raises(InputError, match="log_odds"):
        Study(two_layers(100, 0), outcomes="y", weighting={"predictors": "y"}).compare()
