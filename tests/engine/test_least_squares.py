"""The one least-squares solver, against NumPy's, which works by the singular value decomposition."""

import numpy as np
import pytest

from fimlreport.engine.regression.least_squares import LeastSquares, contrast_weights


def problem(seed, size=4, n=30):
    rng = np.random.default_rng(seed)
    x = np.concatenate([np.ones((size, n, 1)), rng.normal(size=(size, n, 3))], axis=2)
    weights = rng.exponential(size=(size, n)) * (rng.random((size, n)) < 0.8)
    return x, rng.normal(size=(size, n, 2)), weights


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shared", [False, True])
def test_a_weighted_batch_gives_each_members_own_solution(seed, shared):
    x, y, weights = problem(seed)
    if shared:
        x[1:] = x[0]
    found = LeastSquares(x[0] if shared else x, weights).solve(y)
    for member, root in enumerate(np.sqrt(weights)[..., None]):
        assert found[member] == pytest.approx(np.linalg.lstsq(root * x[member], root * y[member])[0])


def test_a_dependent_column_is_dropped_and_only_contrasts_in_the_span_are_identified():
    (x,), (y,), _ = problem(0, size=1)
    x[:, 3] = x[:, 1] + x[:, 2]
    contrasts = np.array([[0, 1, 0, 0], [0, 1, 0, 1], [1, 0, 0, 0]], float)
    fit = LeastSquares(x)
    assert fit.kept.tolist() == [True, True, True, False]
    assert fit.identifies(contrasts).tolist() == [False, True, True]
    expected = contrasts[1:] @ np.linalg.lstsq(x, y)[0]
    assert contrasts[1:] @ fit.solve(y) == pytest.approx(expected)

    weights, basis = contrast_weights(x, contrasts)
    assert basis.shape == (30, 3)
    assert np.isnan(weights[0]).all()
    assert weights[1:] @ y == pytest.approx(expected)
