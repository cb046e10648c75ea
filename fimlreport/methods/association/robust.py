"""Variances of an association's coefficients that hold with unequal spreads, or where clusters are not independent."""

import numpy as np
from scipy.special import expit

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.regression.cox import cox_residuals
from fimlreport.engine.regression.least_squares import Regressors
from fimlreport.engine.regression.robust import influence_variance, robust_variance


def linear_variances(x: Array, y: Array, contrasts: Array, cluster: Index | None) -> tuple[Array, Array]:
    """Return the HC2 or CR2 variances and df, each (c,), of contrasts (c, p) of least squares on x (n, p)."""
    variance = robust_variance(*_basis_and_weights(x, contrasts), cluster)
    return variance.covariance(y, y), variance.df


def logistic_variances(x: Array, y: Array, beta: Array, contrasts: Array, cluster: Index) -> tuple[Array, Array]:
    """Return CR2 and its df for the weighted least squares that the fit solves, with Pearson's residuals."""
    chances = expit(x @ beta)
    spread = np.sqrt(np.maximum(chances * (1 - chances), 1e-12))
    pearson = (y - chances) / spread
    variance = robust_variance(*_basis_and_weights(x * spread[:, None], contrasts), cluster)
    return variance.of_residuals(pearson, pearson), variance.df


def cox_variances(
    x: Array, time: Array, event: Array, beta: Array, covariance: Array, contrasts: Array, cluster: Index
) -> tuple[Array, Array]:
    """Return Lin and Wei's (1989) sandwich and its df, with each cluster's score enlarged for its leverage."""
    residuals, rows = cox_residuals(x, time, event, beta)
    return influence_variance(contrasts @ covariance @ residuals.T, *_basis_and_weights(rows, contrasts), cluster)


def _basis_and_weights(x: Array, contrasts: Array) -> tuple[Array, Array]:
    regressors = Regressors.of(x, contrasts)
    return regressors.x, regressors.weights
