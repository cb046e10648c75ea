"""The batched random-intercept fit, against lmerTest and against its matrices written out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fimlreport.engine.mixed.random_intercept import RandomIntercept
from fimlreport.engine.regression.least_squares import Regressors

PEERS = Path(__file__).parents[1] / "peers"
PEOPLE = pd.read_csv(PEERS / "blocks.csv")
BLOCK = PEOPLE.block.to_numpy() - 1
Y = PEOPLE.filter(like="F").to_numpy().T
REGRESSORS = Regressors.of(np.column_stack([np.ones(24), PEOPLE.arm == "b", PEOPLE.site]), np.eye(3)[1:])


@pytest.mark.parametrize("peer", ["lmer", "weighted"])
def test_reml_is_lmertests(peer):
    expected = pd.read_csv(PEERS / "blocks_expected.csv").query("peer == @peer")
    weights = np.tile(PEOPLE.weight, (4, 1)) if peer == "weighted" else None
    found = RandomIntercept(REGRESSORS.x, Y, BLOCK, weights).reml(REGRESSORS.contrasts)[1]
    np.testing.assert_allclose(found.estimate.ravel(), expected.estimate, atol=1e-4)
    np.testing.assert_allclose(np.sqrt(found.variance.ravel()), expected.se, rtol=1e-4)
    np.testing.assert_allclose(found.df.ravel(), expected.df, rtol=2e-3)


def test_a_missing_value_has_the_conditional_normal_distribution():
    x, offset, added = RandomIntercept(REGRESSORS.x, Y, BLOCK).conditional(np.full(4, 1.7))
    covariance = np.eye(24) + 1.7 * (BLOCK[:, None] == BLOCK)
    b = np.array([50.0, 1, -2])
    mean = REGRESSORS.x @ b
    seen = ~np.isnan(Y[2])
    slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, ~seen]).T
    np.testing.assert_allclose((x[2] @ b + offset[2])[~seen], mean[~seen] + slopes @ (Y[2] - mean)[seen])
    np.testing.assert_allclose(1 + added[2, ~seen], 2.7 - (slopes * covariance[~seen][:, seen]).sum(axis=1))
