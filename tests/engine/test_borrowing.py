"""The operators of borrowing, against the dense mixed model written out."""

import numpy as np
import pytest
from scipy import stats

from fimlreport.engine.borrowing import correction, scores
from fimlreport.engine.borrowing.kernel import Kernel
from fimlreport.engine.borrowing.links import Links
from fimlreport.engine.borrowing.prediction import best_samples, fitted_variances, held_out_predictions
from fimlreport.engine.borrowing.working_model import WorkingModel
from fimlreport.engine.gaussian.conditional import Conditional

N = 50


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    x = np.linalg.qr(np.column_stack([np.ones(N), np.arange(N) % 2]))[0]
    z = rng.normal(size=(N, 6)) * [3, 2, 1, 1, 1, 1]
    z -= x @ (x.T @ z)
    return x, z, z @ rng.normal(0, 0.3, 6) + rng.normal(size=N), np.arange(N) < 32


@pytest.mark.parametrize("empty", [[], [3, 8, 20]])
def test_the_corrected_estimate_is_generalised_least_squares(study, empty, monkeypatch):
    monkeypatch.setattr(correction, "SETTLED", 1e-20)
    monkeypatch.setattr(correction, "STEPS", 8)
    x, z, y, run = study
    everyone = WorkingModel.plain(x, np.ones((1, N)))
    kernel = Kernel.of(z, everyone.among(run))
    seen = run & ~np.isin(np.arange(N), empty)
    values = np.where(seen, y, np.nan)[None]
    found = correction.correct(kernel, everyone, values, np.eye(2)[1:], seen[None], np.ones((1, N), bool))[0]
    fit = fitted_variances(kernel, everyone.among(seen), np.nan_to_num(values))
    precision = np.linalg.inv(fit.noise * np.eye(seen.sum()) + fit.signal * kernel.z[seen] @ kernel.z[seen].T)
    covariance = np.linalg.inv(x[seen].T @ precision @ x[seen])
    plain = np.linalg.lstsq(x[seen], y[seen])[0][1]
    assert plain + found.shift[0, 0] == pytest.approx((covariance @ x[seen].T @ precision @ y[seen])[1])
    variance = fit.total * np.linalg.inv(x[seen].T @ x[seen])[1, 1] - found.explained[0] + found.doubt[0]
    assert variance == pytest.approx(covariance[1, 1] + fit.total - fit.noise)


def test_the_working_model_inverts_weights_and_blocks(study):
    x, _, y, _ = study
    block = np.arange(N) // 3
    weights = np.linspace(0.5, 2, N)
    model = WorkingModel.plain(x, weights[None], block, np.array([0.7]))
    precision = np.linalg.inv(np.diag(1 / weights) + 0.7 * (block[:, None] == block))
    np.testing.assert_allclose(model.precision(y[None, None])[0, 0], precision @ y)
    assert (model.whiten(y[None, None]) ** 2).sum() == pytest.approx(y @ precision @ y)


def test_a_held_out_prediction_is_that_of_a_fit_without_the_value(study):
    x, z, y, run = study
    everyone = WorkingModel.plain(x, np.ones((1, N)))
    kernel = Kernel.of(z, everyone.among(run))
    penalty = fitted_variances(kernel, everyone.among(run), (y * run)[None]).penalty.item()
    rest = run & (np.arange(N) != 4)
    columns = np.hstack([x, kernel.z])[rest]
    slopes = np.linalg.solve(columns.T @ columns + np.diag([0, 0, *[penalty] * 6]), columns.T @ y[rest])[2:]
    assert held_out_predictions(z, everyone, np.where(run, y, np.nan))[0][4] == pytest.approx(kernel.z[4] @ slopes)


def test_the_first_sample_to_send_is_the_best_of_all(study):
    x, z, _, run = study
    columns, penalty = np.hstack([x, z]), np.array([0, 0, *[5.0] * 6])

    def variance(has):
        return np.linalg.inv(columns[has].T @ columns[has] + np.diag(penalty))[1, 1] - 1

    order, left = best_samples(columns, penalty, x.T[1:], run)
    each = {sample: variance(run | (np.arange(N) == sample)) for sample in np.flatnonzero(~run)}
    assert order[0] == min(each, key=each.get)
    np.testing.assert_allclose(left[[0, 1, -1]], [variance(run), each[order[0]], 0], atol=1e-9)


def test_subspace_iteration_finds_the_leading_components(monkeypatch):
    monkeypatch.setattr(scores, "EXACT_UP_TO", 10)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 300)) + rng.normal(size=(200, 300))
    expected = np.linalg.svd(rows, compute_uv=False)[:3] ** 2
    np.testing.assert_allclose(scores.principal_components(rows, 3)[1], expected, rtol=1e-4)


def test_links_predict_as_the_normal_distribution_does():
    rng = np.random.default_rng(0)
    y = rng.normal(size=50_000)
    values = np.array([y, 5 * (y + 0.5 * rng.normal(size=len(y))), -0.1 * (y + 2 * rng.normal(size=len(y)))])
    residuals = np.where(rng.random(values.shape) < 0.3, np.nan, values)[None]
    given = Conditional(np.where(np.arange(3) == 0, np.nan, residuals.mT), np.cov(values)[None])
    link = Links(residuals).to(0)
    np.testing.assert_allclose(link.prediction, given.completed[..., 0], atol=0.06)
    np.testing.assert_allclose(link.strength, 1 - given.covariance_with(0)[..., 0], atol=0.02)


def test_a_lenders_level_and_effects_leave_its_scores_alone_where_it_lacks_samples(study):
    x, z, _, run = study
    rng = np.random.default_rng(1)
    layer = np.where(run, rng.normal(size=(30, 6)) @ z.T + rng.normal(size=(30, N)), np.nan)
    moved = 3 * layer + rng.normal(20, 50, (30, 2)) @ x.T
    first, second = (scores.layer_scores(each, x).values for each in (layer, moved))
    np.testing.assert_allclose(first @ first.T, second @ second.T, atol=1e-4)


def test_normal_scores_agree_with_scipys_ranks():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((20, 15)) < 0.2, np.nan, rng.poisson(1, (20, 15))).astype(np.float32)
    ranks = stats.rankdata(rows, axis=1, nan_policy="omit")
    expected = stats.norm.ppf((ranks - 0.5) / np.isfinite(rows).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(scores.normal_scores(rows), expected, atol=1e-6)


def test_the_variance_allows_for_samples_that_differ_more_than_the_measured_ones():
    rng = np.random.default_rng(0)
    n = 2000
    x = np.linalg.qr(np.column_stack([np.ones(n), np.arange(n) % 2]))[0]
    z = rng.normal(size=(n, 1))
    z -= x @ (x.T @ z)
    run = np.abs(z[:, 0]) < 1
    everyone = WorkingModel.plain(x, np.ones((1, n)))
    kernel = Kernel.of(z, everyone.among(run)).reaching(everyone)
    y = np.where(run, 2 * z[:, 0] + 0.5 * rng.normal(size=n), np.nan)[None]
    found = correction.correct(kernel, everyone, y, np.eye(2)[1:], run[None], np.ones((1, n), bool))[0]
    assert found.unseen.item() == pytest.approx(2**2 * (1 - stats.truncnorm.var(-1, 1)), rel=0.1)
