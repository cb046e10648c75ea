"""Censored and selection fits against likelihoods written out row by row."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, log_expit

from fimlreport.engine.censored.censoring import fit_censored
from fimlreport.engine.censored.selection import LossOccasion, Selection
from fimlreport.engine.censored.truncated import higher_cumulants, truncated
from fimlreport.engine.covariance import unstructured
from fimlreport.engine.draws.truncated import BeyondLimits
from fimlreport.engine.gaussian.solution import fit
from fimlreport.engine.inference.satterthwaite import observed_covariance


def slopes_and_curvature(function, point, step=2e-3):
    eye = np.eye(len(point)) * step
    slopes = np.array([function(point + e / 20) - function(point - e / 20) for e in eye]) / (step / 10)
    curvature = np.zeros((len(point), len(point)))
    for i, j in zip(*np.tril_indices(len(point)), strict=True):
        corners = [s * t * function(point + s * eye[i] + t * eye[j]) for s in (1, -1) for t in (1, -1)]
        curvature[i, j] = curvature[j, i] = sum(corners) / (4 * step**2)
    return slopes, curvature


def errors(solution):
    raw = solution.problem.to_raw
    return np.sqrt((raw @ observed_covariance(solution) @ raw.mT)[0].diagonal())


def two_outcomes(n, seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), rng.normal(size=n)])
    return rng, x, x @ [[1, 0], [0.5, -0.3]] + rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 2]], n)


def split(parameters, x):
    (first, across, second), mean = parameters[4:7], x @ parameters[:4].reshape(2, 2)
    return mean, np.sqrt([first, second]), across / np.sqrt(first * second)


@pytest.mark.parametrize(("k", "tolerance"), [(1, 1e-14), (2, 1e-12), (3, 1e-5), (5, 1e-4), (8, 5e-3)])
def test_orthant_with_correlations_of_one_half(k, tolerance):
    """Its mass is 1 / (k + 1): the chance that one of k + 1 exchangeable values is the largest."""
    root = np.linalg.cholesky((np.eye(k) + 1) / 2)[None]
    assert truncated(root, np.zeros((1, k))).log_mass[0] == pytest.approx(-np.log(k + 1), abs=tolerance)


@pytest.mark.parametrize("bound", [-8, -1.5, 0, 2])
def test_one_cell_has_the_truncated_normal_cumulants(bound):
    mean, variance, skew, kurtosis = stats.truncnorm(-np.inf, bound).stats("mvsk")
    root, bounds = np.ones((1, 1, 1)), np.full((1, 1), float(bound))
    found, (third, fourth) = truncated(root, bounds), higher_cumulants(root, bounds)
    expected = [mean, variance, skew * variance**1.5, kurtosis * variance**2]
    assert [found.mean.item(), found.variance.item(), third.item(), fourth.item()] == pytest.approx(expected, rel=1e-5)


def test_censored_fit_is_the_maximum_with_its_curvature():
    """One outcome has a lower limit, the other an upper one, and some cells are not measured."""
    _, x, y = two_outcomes(70, 1)
    under = np.column_stack([y[:, 0] <= 1, -1.0 * (y[:, 1] >= 0)])
    y = np.where(under != 0, [1, 0], y)
    y[:8, 0] = y[8:15, 1] = np.nan
    under[np.isnan(y)] = 0
    nodes, weights = np.polynomial.legendre.leggauss(30)

    def loglik(parameters):
        mean, sd, rho = split(parameters, x)
        z, total = (y - mean) / sd, 0.0

        def one(value, side, unit):
            return np.where(side == 0, stats.norm.logpdf(value) - np.log(unit), stats.norm.logcdf(side * value))

        for own, other in ((0, 1), (1, 0)):
            alone = np.isnan(z[:, other])
            lead = (under[:, own] == 0) & ~np.isnan(z).any(axis=1) & ((under[:, other] != 0) | (own == 0))
            left = np.sqrt(1 - rho**2)
            total += one(z[:, own], under[:, own], sd[own])[alone | lead].sum()
            total += one((z[:, other] - rho * z[:, own]) / left, under[:, other], sd[other] * left)[lead].sum()
        a, b = (z * under)[(under != 0).all(axis=1)].T[..., None]
        r = -rho * (nodes + 1) / 2  # Plackett: the derivative of the probability by the correlation is the density
        density = np.exp(-(a * a - 2 * r * a * b + b * b) / (2 * (1 - r * r))) / (2 * np.pi * np.sqrt(1 - r * r))
        return total + np.log(stats.norm.cdf(a[:, 0]) * stats.norm.cdf(b[:, 0]) - rho / 2 * density @ weights).sum()

    solution = fit_censored(y, under, x, unstructured(2), ties=None, reml=False)
    point = np.concatenate([solution.coefficients[0], solution.covariance[0][np.tril_indices(2)]])
    slopes, curvature = slopes_and_curvature(loglik, point)
    assert (under != 0).all(axis=1).sum() > 3
    assert solution.loglik[0] == pytest.approx(loglik(point), abs=1e-7)
    assert slopes @ np.linalg.solve(-curvature, slopes) < 1e-7
    assert errors(solution) == pytest.approx(np.sqrt(np.linalg.inv(-curvature).diagonal()[:4]), rel=2e-4)


@pytest.mark.parametrize("log_odds", [-1.5, 0.7])
def test_selection_fit_is_the_maximum_with_its_curvature(log_odds):
    """The second outcome is lost by a hazard on the predictor, the first outcome and itself."""
    rng, x, y = two_outcomes(120, 2)
    features = np.column_stack([x, y[:, 0]])
    lost = rng.random(len(y)) < expit(-1 + 0.5 * y[:, 0])
    y[lost, 1] = np.nan
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)

    def loglik(parameters):
        (mean, sd, rho), linear = split(parameters, x), features @ parameters[7:]
        centre, spread = mean[:, 1] + rho * sd[1] / sd[0] * (y[:, 0] - mean[:, 0]), sd[1] * np.sqrt(1 - rho**2)
        seen = stats.norm.logpdf(y[:, 1], centre, spread) + log_expit(-linear - log_odds * np.nan_to_num(y[:, 1]))
        unseen = expit(linear[:, None] + log_odds * (centre[:, None] + spread * nodes)) @ weights / weights.sum()
        return (stats.norm.logpdf(y[:, 0], mean[:, 0], sd[0]) + np.where(lost, np.log(unseen), seen)).sum()

    hazard = LossOccasion(np.arange(len(y)), np.ones(len(y), int), lost, features)
    start = fit(y[None], x[None], unstructured(2), reml=False)
    solution = Selection.of(start, 0, [hazard], np.ones(len(y))).fit(log_odds)
    alpha = solution.point.alpha.copy()
    alpha[0] -= log_odds * np.where(lost, x @ start.mean_matrix[0][:, 1], y[:, 1]).mean()
    point = np.concatenate([solution.coefficients[0], solution.covariance[0][np.tril_indices(2)], alpha])
    slopes, curvature = slopes_and_curvature(loglik, point)
    assert slopes @ np.linalg.solve(-curvature, slopes) < 1e-6
    assert errors(solution) == pytest.approx(np.sqrt(np.linalg.inv(-curvature).diagonal()[:4]), rel=2e-4)


def test_draws_have_the_truncated_mean():
    """Two cells under zero with correlation 0.8, and a third not measured."""
    sigma, size = 0.8 + 0.2 * np.eye(3), 20_000
    y, under = np.array([[0, 0, np.nan]]), np.array([[1.0, 1, 0]])
    drawn = BeyondLimits(y, under, size).draw(
        np.zeros((size, 1, 3)), np.tile(sigma, (size, 1, 1)), np.random.default_rng(0)
    )
    moments = [
        integrate.quad(lambda u, power=power: u**power * stats.norm.pdf(u) * stats.norm.cdf(-0.8 * u / 0.6), -9, 0)[0]
        for power in (0, 1)
    ]
    assert (drawn[..., :2] <= 0).all()
    assert np.isnan(drawn[..., 2]).all()
    assert drawn[:, 0, :2].mean(axis=0) == pytest.approx(moments[1] / moments[0], abs=0.015)
