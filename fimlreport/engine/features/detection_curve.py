"""Estimate the detection curve that the features share. `detection` describes the model."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, log_ndtr, logit

from fimlreport.engine.arrays import Array, quadratic
from fimlreport.engine.features.detection import Curve, DetectionFit, missing_chance
from fimlreport.engine.features.moderation import Prior
from fimlreport.engine.regression.least_squares import Regressors

ROUNDS, SETTLED = 12, 0.01  # in units of the features' spread
SAMPLE_SPREAD = 0.25  # the prior SD of the samples' midpoints, in the same units
FLOORS = (1e-4, 0.5)


def fit_curve(regressors: Regressors, y: Array, prior: Prior) -> Curve:
    """From features y (B, n) with at least one value each, by EM over their means."""
    means = np.nanmean(y, axis=1)
    centre = float(means.mean())
    spread = float(np.nanstd(y))
    midpoint = np.quantile(means, np.isnan(y).mean())
    curve = Curve(np.full(y.shape[1], midpoint), spread / 2, 0.01, centre, spread)
    for _ in range(ROUNDS):
        before = curve
        curve = _update(curve, y, DetectionFit(regressors, y, curve, prior))
        if max(np.abs(curve.midpoints - before.midpoints).mean(), abs(curve.width - before.width)) < SETTLED * spread:
            break
    return curve


def _update(curve: Curve, y: Array, fit: DetectionFit) -> Curve:
    """Maximise the expected log chance of each cell's fate. Each mean stands at its mode plus and minus one SD."""
    from scipy.optimize import minimize  # slow to import, and only some screens need it

    x = fit.posterior.regressors.x
    n = y.shape[1]
    unit = curve.spread
    theta = fit.shape.theta
    found, lost = (np.nonzero(fit.usable[:, None] & cells) for cells in (~np.isnan(y), np.isnan(y)))
    values = y[found] / unit
    variance = np.exp(theta[lost[0], -1]) / unit**2
    doubt = np.sqrt(quadratic(x, fit.shape.covariance)[lost])
    means = ((theta[:, :-1] @ x.T)[lost] + np.outer([-1, 1], doubt)) / unit
    stretch = np.sqrt(n)  # one midpoint has an nth of the data, so it moves on a longer scale

    def cost(parameters: Array) -> tuple[float, Array]:
        midpoints = parameters[:n] * stretch
        width = np.exp(parameters[n])
        floor = expit(parameters[n + 1])
        u = (values - midpoints[found[1]]) / width
        log_found = log_ndtr(u)
        rise = np.exp(-u * u / 2 - log_found) / np.sqrt(2 * np.pi)
        scale = np.sqrt(width**2 + variance)
        z = (midpoints[lost[1]] - means) / scale
        chance, slope = missing_chance(z, floor)
        apart = (midpoints - midpoints.mean()) / SAMPLE_SPREAD
        height = log_found.sum() + len(u) * np.log1p(-floor) + np.log(chance).sum() / 2 - apart @ apart / 2
        by_midpoint = np.bincount(lost[1], slope.mean(axis=0) / scale, n) - np.bincount(found[1], rise, n) / width
        by_width = -rise @ u - (slope * z).mean(axis=0) @ (width / scale) ** 2
        by_floor = floor * ((1 / chance - 1).sum() / 2 - len(u))
        gradient = np.array([*(by_midpoint - apart / SAMPLE_SPREAD) * stretch, by_width, by_floor])
        return -height / y.size, -gradient / y.size

    start = np.array([*curve.midpoints / unit / stretch, np.log(curve.width / unit), logit(curve.floor)])
    bounds = [(-np.inf, np.inf)] * n + [(np.log(0.02), np.log(20)), (logit(FLOORS[0]), logit(FLOORS[1]))]
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 25, "ftol": 1e-8}).x
    width = float(np.exp(best[n]) * unit)
    floor = float(expit(best[n + 1]))
    return replace(curve, midpoints=best[:n] * stretch * unit, width=width, floor=floor)
