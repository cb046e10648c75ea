"""Estimate the detection curve that the features share. `detection` describes the model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit, log_ndtr, logit

from fimlreport.engine.arrays import Array, Mask, quadratic
from fimlreport.engine.features.detection import DetectionCurve, DetectionFit, missing_chance

ROUNDS = 12
SETTLED = 0.01  # in units of the features' spread
SAMPLE_SPREAD = 0.25  # the prior SD of the samples' midpoints, in the same units
FLOORS = (1e-4, 0.5)


def fit_curve(
    y: Array, lost: Mask, fit: Callable[[DetectionCurve, Array], DetectionFit]
) -> tuple[DetectionCurve, Array]:
    """Return the curve and the samples' midpoints (n,), by EM over the means of features y (B, n).

    Each feature has a value, and `lost` marks its undetected cells. `fit` fits them under a curve and its midpoints.
    """
    means = np.nanmean(y, axis=1)
    spread = float(np.nanstd(y))
    midpoints = np.full(y.shape[1], np.quantile(means, lost.sum() / (lost | ~np.isnan(y)).sum()))
    curve = DetectionCurve(float(means.mean()), spread, spread / 2, 0.01)
    for _ in range(ROUNDS):
        updated, moved = _update(fit(curve, midpoints), midpoints)
        change = max(np.abs(moved - midpoints).mean(), abs(updated.width - curve.width))
        curve, midpoints = updated, moved
        if change < SETTLED * spread:
            break
    return curve, midpoints


def _update(fit: DetectionFit, midpoints: Array) -> tuple[DetectionCurve, Array]:
    """Maximise the expected log chance of each cell's fate. Each mean stands at its mode plus and minus one SD."""
    from scipy.optimize import minimize  # slow to import, and only some screens need it

    posterior = fit.posterior
    curve = posterior.curve
    y = fit.seen.y
    n = y.shape[1]
    unit = curve.spread
    found, lost = (np.nonzero(fit.usable[:, None] & cells) for cells in (~np.isnan(y), posterior.side > 0))
    values = y[found] / unit
    variance = fit.variance[lost[0]] * posterior.inflation[lost] / unit**2
    doubt = np.sqrt(quadratic(posterior.x, fit.mode.covariance)[lost])
    means = (fit.means[lost] + np.outer([-1, 1], doubt)) / unit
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
        log_posterior = log_found.sum() + len(u) * np.log1p(-floor) + np.log(chance).sum() / 2 - apart @ apart / 2
        by_midpoint = np.bincount(lost[1], slope.mean(axis=0) / scale, n) - np.bincount(found[1], rise, n) / width
        by_width = -rise @ u - (slope * z).mean(axis=0) @ (width / scale) ** 2
        by_floor = floor * ((1 / chance - 1).sum() / 2 - len(u))
        gradient = np.array([*(by_midpoint - apart / SAMPLE_SPREAD) * stretch, by_width, by_floor])
        return -log_posterior / y.size, -gradient / y.size

    start = np.array([*midpoints / unit / stretch, np.log(curve.width / unit), logit(curve.floor)])
    bounds = [(-np.inf, np.inf)] * n + [(np.log(0.02), np.log(20)), (logit(FLOORS[0]), logit(FLOORS[1]))]
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 25, "ftol": 1e-8}).x
    width = float(np.exp(best[n]) * unit)
    return replace(curve, width=width, floor=float(expit(best[n + 1]))), best[:n] * stretch * unit
