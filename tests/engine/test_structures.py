import numpy as np
import pytest

from fimlreport.engine import covariance as s
from fimlreport.engine.gaussian.solution import fit
from tests import reference

TIMES = np.array([0.0, 1, 3, 7])
FAMILIES = (s.CompoundSymmetry, s.Autoregressive, s.Toeplitz, s.AnteDependence)
ALL = [
    *(family(4, heterogeneous) for family in FAMILIES for heterogeneous in (False, True)),
    s.SpatialExponential(TIMES),
    s.RandomSlopes(TIMES),
    s.FactorAnalytic(5, 2),
    s.diagonal_only(3),
    s.Crossed(2, s.Autoregressive(3, True)),
    s.by_group(s.Toeplitz(3), 2),
    s.by_group(s.unstructured(2), 3),
    s.SharedRegression(np.array([True, False, True, False]), 2),
]


@pytest.fixture(params=ALL, ids=lambda structure: f"{type(structure).__name__}{structure.parameters}")
def structure(request):
    return request.param


def test_derivatives_match_differences(structure):
    rng, slots = np.random.default_rng(0), structure.pairs.slots
    covariances = [np.cov(rng.normal(size=(slots, 30)) + rng.normal(size=30)) for _ in range(2 * structure.groups)]
    near, gradient = np.split(np.array(covariances), 2)
    theta = structure.start(near)[0]

    def matrix(at):
        return structure.matrix(at[None])

    assert np.linalg.eigvalsh(matrix(theta)).min() > 0
    assert structure.jacobian(theta[None]).ravel() == pytest.approx(reference.slopes(matrix, theta).ravel(), abs=1e-6)
    second = reference.slopes(lambda at: reference.slopes(lambda inner: (matrix(inner) * gradient).sum(), at), theta)
    assert structure.curvature(theta[None], gradient)[0] == pytest.approx(second, abs=1e-4)


def test_the_fit_is_a_maximum_of_the_reference_likelihood(structure):
    y, x = reference.draw(3, 50, structure.pairs.slots)
    group, z = np.arange(50) % structure.groups, reference.saturated(x, y.shape[1])
    solution = fit(y[None], x[None], structure, group=group[None])
    units = np.outer(solution.problem.scale[0], solution.problem.scale[0])

    def loglik(theta):
        return reference.profiled_loglik(y, z, (structure.matrix(theta[None]) * units)[group], True)

    assert solution.converged[0]
    assert solution.loglik[0] == pytest.approx(loglik(solution.local.theta[0]))
    assert reference.slopes(loglik, solution.local.theta[0]) == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("correlation", [0, 0.97])
def test_random_slopes_converge_when_a_variance_is_at_zero_or_the_model_is_wrong(correlation):
    sigma = correlation ** np.abs(TIMES[:, None] - TIMES)
    y = np.random.default_rng(0).multivariate_normal(np.zeros(4), sigma, (30, 100))
    solution = fit(y, np.ones((1, 100, 1)), s.RandomSlopes(TIMES))
    assert solution.converged.all()
    assert (solution.covariance_parameters == 4).all()
