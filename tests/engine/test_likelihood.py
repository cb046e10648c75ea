import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimlreport.engine import covariance as structures
from fimlreport.engine.gaussian import likelihood
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.engine.gaussian.solution import Unusable, fit
from fimlreport.engine.inference.satterthwaite import observed_covariance, satterthwaite
from tests import reference


def fitted(y, x, **options):
    return fit(y[None], x[None], structures.unstructured(y.shape[1]), **options)


def raw_covariance(solution):
    to_raw = solution.problem.to_raw[0]
    return to_raw @ observed_covariance(solution)[0] @ to_raw.T


@given(st.integers(0, 1000), st.sampled_from([8, 40, 300]), st.integers(1, 5), st.booleans())
def test_likelihood_is_the_product_of_marginal_densities(seed, n, slots, reml):
    y, x = reference.draw(seed, n, slots, 0.15)
    sigma = np.cov(np.random.default_rng(seed).normal(size=(slots, 12))).reshape(slots, slots)
    problem = standardise(y[None], x[None])
    point = likelihood.profile(problem, structures.unstructured(slots).pairs, sigma[None], reml)
    expected = reference.profiled_loglik(y, reference.saturated(x, slots), sigma, reml)
    assert point.loglik + likelihood.constants(problem, reml) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("tied", [False, True])
def test_maximum_variance_and_df_follow_their_definitions(reml, tied):
    y, x = reference.draw(1, 25)
    ties = np.random.default_rng(0).normal(size=(2, 3, 4)) if tied else None
    z = np.einsum("np,pqc->nqc", x, ties) if tied else reference.saturated(x, 3)
    solution = fitted(y, x, reml=reml, ties=ties)
    at = solution.covariance[0][np.tril_indices(3)]

    def loglik(entries):
        return reference.profiled_loglik(y, z, reference.symmetric(entries, 3), reml)

    def least_squares(entries):
        return reference.generalised_least_squares(y, z, reference.symmetric(entries, 3))

    beta, phi = least_squares(at)
    spread = np.linalg.inv(-reference.slopes(lambda point: reference.slopes(loglik, point, 1e-3), at, 1e-3))
    beta_jacobian = reference.slopes(lambda entries: least_squares(entries)[0], at)
    variance_slopes = reference.slopes(lambda entries: np.diag(least_squares(entries)[1]), at)
    assert solution.converged[0]
    assert reference.slopes(loglik, at) == pytest.approx(0, abs=1e-3)
    assert solution.loglik[0] == pytest.approx(loglik(at))
    assert solution.coefficients[0] == pytest.approx(beta)
    assert raw_covariance(solution) == pytest.approx(phi + beta_jacobian.T @ spread @ beta_jacobian, abs=1e-5)
    df = 2 * np.diag(phi) ** 2 / np.diag(variance_slopes.T @ spread @ variance_slopes)
    assert satterthwaite(solution, solution.problem.to_raw)[0] == pytest.approx(df, rel=1e-3)


@pytest.mark.parametrize(("n", "missing"), [(800, 0.3), (150, 0.1)])
def test_standing_in_for_the_costly_reml_term_changes_little(monkeypatch, n, missing):
    """docs/methods.md quotes these bounds."""
    y, x = reference.draw(2, n, 12, missing, 4)
    results = []
    for exact in (True, False):
        monkeypatch.setattr(likelihood, "_work_at", lambda point, exact=exact: int(exact))
        solution = fitted(y, x)
        results.append((np.sqrt(np.diag(raw_covariance(solution))), satterthwaite(solution, solution.problem.to_raw)))
    assert results[1][0] == pytest.approx(results[0][0], rel=1e-4)
    assert results[1][1] == pytest.approx(results[0][1], rel=5e-3)
    assert not np.array_equal(results[0][1], results[1][1])


def test_a_batch_equals_its_members_and_survives_bad_ones():
    x = reference.draw(0, 60)[1]
    members = [reference.draw(seed, 60, missing=0.1 * (seed % 4))[0] for seed in range(8)]
    members[2][:, 1] = members[2][:, 0]
    members[4][:] = np.nan
    members[6][:, 2] = 7.0
    batch = fit(np.stack(members), x[None], structures.unstructured(3))
    assert batch.converged.tolist() == [True, True, False, True, False, True, True, True]
    assert batch.unusable[6, 0].tolist() == [0, 0, Unusable.CONSTANT]
    for member in np.flatnonzero(batch.converged):
        alone = fitted(members[member], x)
        assert batch.coefficients[member] == pytest.approx(alone.coefficients[0], abs=1e-5)
        assert batch.loglik[member] == pytest.approx(alone.loglik[0])


def test_a_saddle_is_left_for_a_maximum():
    """Murray (1977): EM stops at zero correlation, and the maxima are at plus and minus a half."""
    pairs = [(a, b) for a in (-1, 1) for b in (-1, 1)]
    y = np.array(pairs + [(a, np.nan) for a in (-2, -2, 2, 2)] + [(np.nan, b) for b in (-2, -2, 2, 2)])
    sigma = fitted(y, np.ones((12, 1)), reml=False).covariance[0]
    assert np.abs(sigma) == pytest.approx(np.array([[8, 4], [4, 8]]) / 3, abs=1e-4)


@pytest.mark.parametrize("noise", [1e-1, 1e-2, 2e-3])
def test_monotone_data_give_andersons_closed_form(noise):
    """Even at 90% missing and a correlation of 0.999998."""
    rng = np.random.default_rng(0)
    first = rng.normal(size=300)
    seen = first > np.quantile(first, 0.9)
    second = np.where(seen, first + noise * rng.normal(size=300), np.nan)
    line = np.polyfit(first[seen], second[seen], 1)
    solution = fitted(np.column_stack([first, second]), np.ones((300, 1)), reml=False)
    assert solution.converged[0]
    assert solution.coefficients[0, 1] == pytest.approx(np.polyval(line, first.mean()), abs=noise / 1000)
