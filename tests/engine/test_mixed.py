"""The reduced mixed model against the textbook one, which holds a matrix for all rows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

from fimlreport.engine.mixed.fit import fit_mixed
from fimlreport.engine.mixed.inference import MixedInference
from fimlreport.engine.mixed.reduction import LongDesign


def problem(seed, outcomes=2, size=1, n=50):
    """Two groups of unequal size and spread, with 1 to 7 rows each and some cells missing."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n), rng.integers(1, 8, n))
    group = (np.arange(n) % 3 == 0).astype(np.intp)
    z = np.column_stack([np.ones(len(who)), rng.uniform(0, 4, len(who))])
    x = np.column_stack([z, group[who], rng.normal(size=len(who))])
    effects = rng.normal(size=(size, outcomes, n, 2)) + 0.5 * rng.normal(size=(size, 1, n, 2))
    y = (effects[:, :, who] * z).sum(axis=-1) + (1 + group[who]) * rng.normal(size=(size, outcomes, len(who)))
    return LongDesign(x, z, who, group), np.where(rng.random(y.shape) < 0.15, np.nan, y)


def dense(design, y, random, errors):
    """Return X, the values and their covariance V, and the loadings on all participants' random effects."""
    outcome, rows = np.nonzero(~np.isnan(y))
    who = design.participant[rows]
    own = np.eye(len(y))[outcome]
    x = (own[:, :, None] * design.x[rows, None]).reshape(len(rows), -1)
    z = (own[:, :, None] * design.z[rows, None]).reshape(len(rows), -1)
    z = (np.eye(len(design.group))[who][:, :, None] * z[:, None]).reshape(len(rows), -1)
    v = z @ block_diag(*random[design.group]) @ z.T + np.diag(errors[design.group[who], outcome])
    return x, y[outcome, rows], v, z


def loglik(x, y, v, reml, beta=None):
    w = np.linalg.inv(v)
    information = x.T @ w @ x
    residuals = y - x @ (np.linalg.solve(information, x.T @ w @ y) if beta is None else beta)
    deviance = np.linalg.slogdet(2 * np.pi * v)[1] + residuals @ w @ residuals
    return -(deviance + (np.linalg.slogdet(information / (2 * np.pi))[1] if reml else 0)) / 2


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_fit_is_a_maximum_of_the_textbook_likelihood(seed, reml):
    design, y = problem(seed)
    fit = fit_mixed(design, y, reml)
    random, errors = fit.random_covariance[0], fit.error_variance[0]
    x, values, v, z = dense(design, y[0], random, errors)
    assert fit.loglik[0] == pytest.approx(loglik(x, values, v, reml), abs=1e-8)
    rng = np.random.default_rng(seed)
    for _ in range(10):
        turn = np.eye(4) + 0.003 * rng.normal(size=random.shape)
        moved = dense(design, y[0], turn @ random @ turn.mT, errors * rng.uniform(0.997, 1.003, errors.shape))
        assert loglik(*moved[:3], reml) < fit.loglik[0]
    pull = block_diag(*random[design.group]) @ z.T @ np.linalg.inv(v)
    means, covariances = fit.random_effects
    np.testing.assert_allclose(means.ravel(), pull @ (values - x @ fit.coefficients.ravel()), atol=1e-8)
    prior = block_diag(*random[design.group])
    np.testing.assert_allclose(block_diag(*covariances[0]), prior - pull @ z @ prior, atol=1e-8)


def test_blocks_that_cross_the_groups_give_the_textbook_likelihood_and_its_curvature():
    design, y = problem(2, outcomes=1)
    design = replace(design, block=np.arange(50) % 7)
    block = design.block[design.participant]
    y = y + np.cos(block) * 2
    fit = fit_mixed(design, y, True)
    same = np.equal.outer(*[block[~np.isnan(y[0, 0])]] * 2)

    def height(change):
        """The log-likelihood with the blocks' variance, and the second group's errors', changed in standard units."""
        change = change * fit.problem.scale.item() ** 2
        x, values, v, _ = dense(design, y[0], fit.random_covariance[0], fit.error_variance[0] + [[0], [change[0]]])
        return loglik(x, values, v + (fit.block_variance[0] + change[1]) * same, True)

    assert fit.loglik[0] == pytest.approx(height(np.zeros(2)), abs=1e-8)
    for step in 1e-4 * np.array([[1, 0], [0, 1], [1, 1]]):
        assert height(step) - height(-step) == pytest.approx(0, abs=1e-7)
        curvature = 2 * fit.loglik[0] - height(step) - height(-step)
        assert curvature == pytest.approx(step @ fit.slopes.observed[0, -2:, -2:] @ step, rel=1e-3)


def test_innovations_are_the_residuals_whitened_in_order():
    design, y = problem(1, outcomes=1)
    fit = fit_mixed(design, y, True)
    x, values, v, _ = dense(design, y[0], fit.random_covariance[0], fit.error_variance[0])
    expected = np.linalg.solve(np.linalg.cholesky(v), values - x @ fit.coefficients.ravel())
    ours = fit.innovations(y - fit.coefficients @ design.x.T)
    np.testing.assert_allclose(ours[~np.isnan(y)], expected, atol=1e-8)


def test_observed_errors_invert_the_whole_hessian_and_influences_match_leaving_one_out():
    design, y = problem(4, outcomes=1, n=90)
    design = LongDesign(design.x, design.z, design.participant, 0 * design.group)
    fit = fit_mixed(design, y, reml=False)
    random = fit.random_covariance[0, 0]
    at = np.array([*fit.coefficients.ravel(), random[0, 0], random[0, 1], random[1, 1], fit.error_variance.item()])

    def height(p):
        x, values, v, _ = dense(design, y[0], p[[4, 5, 5, 6]].reshape(1, 2, 2), p[7:][None])
        return loglik(x, values, v, False, p[:4])

    steps = 1e-3 * np.eye(8)
    hessian = np.zeros((8, 8))
    for i, j in zip(*np.triu_indices(8), strict=True):
        a, b = steps[i], steps[j]
        corners = height(at + a + b) - height(at + a - b) - height(at - a + b) + height(at - a - b)
        hessian[i, j] = hessian[j, i] = corners / 4e-6
    inference = MixedInference(fit, "observed")
    contrasts = np.eye(4)[:, None]
    np.testing.assert_allclose(inference.test(contrasts).variance[0], np.linalg.inv(-hessian).diagonal()[:4], rtol=1e-4)

    without = np.where(design.participant == np.arange(90)[:, None, None], np.nan, y)
    moved = fit.coefficients[0] - fit_mixed(design, without, reml=False).coefficients[:, 0]
    influence = inference.moves(contrasts)[0]
    assert (np.linalg.norm(influence - moved, axis=0) < 0.15 * np.linalg.norm(moved, axis=0)).all()


@pytest.mark.parametrize("errors", ["observed", "expected", "kenward_roger", "sandwich"])
def test_members_of_a_batch_are_fitted_as_alone_and_a_bad_one_harms_no_other(errors):
    design, y = problem(7, size=5)
    y[1] = np.nan
    y[2, 0] = 3.0
    y[3, 0] = design.participant * design.z[:, 1]  # no error about each participant's line
    contrasts = np.eye(8).reshape(8, 2, 4)
    together = MixedInference(fit_mixed(design, y, True), errors).test(contrasts)
    assert np.isnan(together.estimate).sum(axis=1).tolist() == [0, 8, 4, 8, 0]
    for member, outcomes, wanted in ((0, [0, 1], contrasts), (4, [0, 1], contrasts), (2, [1], contrasts[4:, 1:])):
        alone = MixedInference(fit_mixed(design, y[member, outcomes][None], True), errors).test(wanted)
        for name in ("estimate", "variance", "df"):
            np.testing.assert_allclose(getattr(together, name)[member, -len(wanted) :], getattr(alone, name)[0], 1e-3)
