"""Where an estimate that is linear in delta, with a variance that is quadratic in it, meets its critical value."""

import numpy as np
from numpy.typing import NDArray

from fimlreport.engine.arrays import Array


def nearest_crossing(
    estimate: Array, variance: Array, slope: Array, cross: Array, slope_variance: Array, critical: NDArray[np.floating]
) -> Array:
    """Solve (estimate + slope d)^2 = critical^2 (variance + 2 cross d + slope_variance d^2) for the d nearest zero.

    NaN if there is none. The root is taken in the form that loses no digits when the quadratic term vanishes.
    """
    a = slope**2 - critical**2 * slope_variance
    b = estimate * slope - critical**2 * cross
    c = estimate**2 - critical**2 * variance
    with np.errstate(all="ignore"):
        delta = -c / (b + np.copysign(np.sqrt(b * b - a * c), b))
    return np.where(np.isfinite(delta), delta, np.nan)
