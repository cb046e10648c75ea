"""Designs with many columns take other routes through the same arithmetic."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import solve_triangular

from fimlreport.engine.arrays import shared_product, weighted_grams
from fimlreport.engine.covariance import by_group, unstructured
from fimlreport.engine.gaussian import likelihood
from fimlreport.engine.gaussian.solution import fit
from fimlreport.engine.inference.independence import difference_in_shares
from fimlreport.engine.linalg.batched import generalised_inverse, invert, orthonormalise, solve_lower


@pytest.mark.parametrize(("p", "k"), [(3, 5), (30, 4), (20, 40)])
def test_weighted_grams_are_their_definition(p, k):
    rng = np.random.default_rng(p)
    x, weights = rng.normal(size=(2, 700, p)), rng.normal(size=(2, 700, k))
    np.testing.assert_allclose(weighted_grams(x, weights), np.einsum("bni,bnk,bnj->bkij", x, weights, x), atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 50, 30), (1, 50, 3), (7, 50, 30)])
def test_a_shared_product_is_the_matrix_product(shape):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=shape), rng.normal(size=(7, shape[2], 4))
    np.testing.assert_allclose(shared_product(left, right), left @ right, atol=1e-12)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("members", "order"), [(3, 5), (80, 5), (200, 12), (2, 60)])
def test_triangular_solves_and_inverses_agree_with_scipy(members, order, transposed):
    rng = np.random.default_rng(order)
    half = rng.normal(size=(members, order, 2 * order))
    factors = np.linalg.cholesky(half @ half.mT)
    right = rng.normal(size=(members, order, 3))
    expected = [solve_triangular(*pair, lower=True, trans=int(transposed)) for pair in zip(factors, right, strict=True)]
    np.testing.assert_allclose(solve_lower(factors, right, transposed), expected, atol=1e-12)
    np.testing.assert_allclose(invert(half @ half.mT)[0], np.linalg.inv(half @ half.mT), atol=1e-11)


@pytest.mark.parametrize("with_both", [10, 14, 17])
def test_many_small_groups_get_the_exact_p_value_within_its_monte_carlo_error(with_both):
    """Among 100 pairs with 60 events, Pearson's statistic rises with the number of pairs that have two."""
    event = np.zeros((100, 2), bool)
    event[:with_both] = True
    event[with_both : 60 - with_both, 0] = True
    pairs = np.arange(31)
    ways = stats.multinomial.pmf(np.column_stack([pairs, 60 - 2 * pairs, 40 + pairs]), 100, [0.25, 0.5, 0.25])
    exact = ways[with_both:].sum() / ways.sum()
    found = difference_in_shares(np.arange(200) // 2, event.ravel())
    assert found == pytest.approx(exact, rel=0.2, abs=3e-4)


@pytest.mark.parametrize("order", [3, 9, 60])
def test_inverses_agree_with_numpy_and_a_bad_member_is_flagged(order):
    half = np.random.default_rng(order).normal(size=(3, order, 2 * order))
    matrices = half @ half.mT
    matrices[1] *= -1
    inverses, _, positive = invert(matrices)
    assert positive.tolist() == [True, False, True]
    np.testing.assert_allclose(inverses[positive], np.linalg.inv(matrices[positive]), atol=1e-12)


def test_a_wide_basis_is_orthonormal_despite_dependent_and_nearly_dependent_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 70))
    x[:, 40] = x[:, 3] - x[:, 30]
    x[:, 55] = x[:, 2] + x[:, 50] + 1e-8 * rng.normal(size=200)
    basis, triangle = orthonormalise(x)
    np.testing.assert_allclose(basis.T @ basis, np.diag(np.arange(70) != 40), atol=1e-13)
    np.testing.assert_allclose(basis @ triangle, x, atol=1e-12)


def test_rough_steps_end_at_the_maximum_and_the_hessian_of_exact_ones(monkeypatch):
    rng = np.random.default_rng(1)
    x = np.concatenate([np.ones((1, 150, 1)), rng.normal(size=(1, 150, 11))], axis=2)
    y = rng.normal(size=(3, 150, 1)) + rng.standard_t(5, size=(3, 150, 4))
    y[rng.random(y.shape) < 0.2] = np.nan
    structure = by_group(unstructured(4), 2)
    rough = fit(y, x, structure, group=np.arange(150)[None] % 2)
    assert likelihood.steps_roughly(rough.point)
    monkeypatch.setattr(likelihood, "ROUGH_FROM", np.inf)
    exact = fit(y, x, structure, group=np.arange(150)[None] % 2)
    assert rough.converged.all()
    np.testing.assert_allclose(rough.coefficients, exact.coefficients, atol=1e-5)
    np.testing.assert_allclose(rough.local.root.factors, exact.local.root.factors, atol=1e-2)


@pytest.mark.parametrize("order", [12, 70])
def test_a_generalised_inverse_is_that_of_each_members_independent_columns(order):
    x = np.random.default_rng(order).normal(size=(2, 3, 200, order))
    x[0, 1, :, 7] = x[0, 1, :, 2] - x[0, 1, :, 5]
    x[1, 0, :, 0] = 0
    x[1, 2, :, 9] = x[1, 2, :, 4] + 1e-3 * x[1, 2, :, 9]  # independent, but under this member's floor
    grams = x.mT @ x
    inverses, kept = generalised_inverse(grams, np.array([[1e-8], [0.1]]))
    assert np.argwhere(~kept).tolist() == [[0, 1, 7], [1, 0, 0], [1, 2, 9]]
    for member in np.ndindex(2, 3):
        independent = np.ix_(kept[member], kept[member])
        expected = np.zeros((order, order))
        expected[independent] = np.linalg.inv(grams[member][independent])
        np.testing.assert_allclose(inverses[member], expected, atol=1e-13)
