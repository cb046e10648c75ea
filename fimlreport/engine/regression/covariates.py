"""Least squares for many responses that share a design matrix, and each have a few covariates of their own."""

import numpy as np

from fimlreport.engine.arrays import Array, diagonal, quadratic
from fimlreport.engine.linalg.batched import generalised_inverse
from fimlreport.engine.linalg.collinearity import COLLINEAR, EXACT
from fimlreport.engine.regression.least_squares import Regressions, Regressors


class Adjusted(Regressions):
    """Of y (B, n) on the regressors X and on `own` covariates Z (B, k, n), which have no NaN. Z's slopes are not kept.

    With G = inv(X'X) X'Z and S = Z'Z - Z'X G, those slopes are g = inv(S) Z'e for the residuals e of y on X alone.
    X's coefficients then lose G g, and their unscaled covariance gains G inv(S) G' (Frisch and Waugh's partition).
    """

    def __init__(self, regressors: Regressors, y: Array, own: Array) -> None:
        super().__init__(regressors, y)
        identified = ~np.isnan(self.unscaled)
        seen = ~np.isnan(y)
        z = own * seen[:, None]
        along = z @ regressors.x @ self.inverse  # G', (B, k, p)
        rest = (z - along @ regressors.x.T) * seen[:, None]
        length = np.sqrt(np.maximum(diagonal(z @ z.mT), 1e-300))
        scale = length[:, :, None] * length[:, None]
        inverse, kept = generalised_inverse(rest @ rest.mT / scale, COLLINEAR)
        inverse = inverse / scale
        cross = rest @ np.nan_to_num(y)[..., None]
        slopes = inverse @ cross
        squares = self.squares - (slopes * cross).sum(axis=(1, 2))
        self.coefficients = self.coefficients - (slopes * along).sum(axis=1)
        self.inverse = self.inverse + along.mT @ inverse @ along
        self.unscaled = np.where(identified, quadratic(regressors.contrasts, self.inverse), np.nan)
        self.df = self.df - kept.sum(axis=1)
        self.squares = np.where((squares > EXACT * self.squares) & (self.df > 0), squares, 0)
        self.variance = self.squares / np.maximum(self.df, 1)
