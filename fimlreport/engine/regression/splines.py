"""Natural cubic splines."""

import numpy as np

from fimlreport.engine.arrays import Array


def quantile_knots(values: Array, df: int) -> Array:
    """Return the df + 1 knots that R's `ns` places: the extremes of `values`, and even quantiles between them."""
    return np.asarray(np.quantile(values, np.linspace(0, 1, df + 1)))


def natural_spline(values: Array, knots: Array) -> Array:
    """Return a basis (n, knots - 1) of the cubic splines that are linear beyond the outer `knots`, less the constant.

    The first column is `values` itself, and the others bend (Hastie, Tibshirani and Friedman 2009, section 5.2.1).
    """
    width = knots[-1] - knots[0]
    cubes = (np.maximum(values[:, None] - knots, 0) / width) ** 3
    divided = (cubes[:, :-1] - cubes[:, -1:]) * width**2 / (knots[-1] - knots[:-1])
    return np.column_stack([values, divided[:, :-1] - divided[:, -1:]])
