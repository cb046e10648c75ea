"""The delta that would overturn a hit: how far its missing values would have to lie from where the model puts them."""

import numpy as np
from scipy.special import stdtrit

from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.inference import Tested
from fimlreport.engine.regressions import Regressors
from fimlreport.engine.tipping import nearest_crossing


def overturning_delta(
    regressors: Regressors, contrast: Array, shifted: Mask, residuals: Array, hit: Tested, level: float
) -> Array:
    """(B,): the delta nearest zero at which a hit's p-value rises to `level`; NaN if there is none.

    Adding delta to the `shifted` (B, n) cells, whose expected `residuals` (B, n) the model gives, adds delta times
    their indicator's regression to the estimate, and a quadratic in delta to its variance.
    """
    x, indicator = regressors.x, shifted.astype(float)
    along = indicator @ x
    unit = contrast @ contrast / max(int(x.any(axis=1).sum() - x.any(axis=0).sum()), 1)
    slope, bend = along @ contrast, unit * (indicator.sum(axis=1) - (along**2).sum(axis=1))
    cross, critical = unit * (indicator * residuals).sum(axis=1), -stdtrit(hit.df, level / 2)
    return np.where(
        shifted.any(axis=1), nearest_crossing(hit.estimate, hit.variance, slope, cross, bend, critical), np.nan
    )
