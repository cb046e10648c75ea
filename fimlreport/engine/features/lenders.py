"""Borrowing by a factored likelihood (Anderson 1957), for regressions that have no joint form.

A feature's other slots, its lenders, are fitted first. Their residuals then enter the slot's regression as covariates,
with zero where a lender has no value. The predictors' coefficients keep their meaning, and their variance gains what
the lenders' own coefficients leave in doubt.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Mask


@dataclass(frozen=True)
class Lenders:
    covariates: Array  # (B, n, k) residuals, each of length one, or zeros
    known: Mask  # (B, n, k) the lender has a residual
    se: Array  # (B, c, k) of the lenders' own contrasts, in the covariates' units

    @classmethod
    def of(cls, residuals: Array, variances: Array) -> Self:
        """Take residuals (B, n, k), NaN where there is none, and the variances (B, c, k) of the lenders' contrasts."""
        known = ~np.isnan(residuals) & ~np.isnan(variances).all(axis=1, keepdims=True)
        covariates = np.where(known, residuals, 0)
        length = np.linalg.norm(covariates, axis=1, keepdims=True)
        scale = np.divide(1, length, out=np.zeros(length.shape), where=length > 0)
        return cls(covariates * scale, known & (length > 0), np.sqrt(np.nan_to_num(variances)) * scale)

    def added_variance(self, slopes: Array, slope_covariance: Array, fitted: Mask) -> Array:
        """Return (B, c) the variance of sum_k g_k f_k d_k, for the `slopes` g (B, k) and the lenders' errors d.

        f_k is the share of the `fitted` rows (B, n) that have lender k. The slopes' noise is taken out of g g'.
        """
        share = (self.known & fitted[..., None]).sum(axis=1) / np.maximum(fitted.sum(axis=1, keepdims=True), 1)
        products = slopes[:, :, None] * slopes[:, None] - slope_covariance
        moved = self.se * share[:, None]
        correlation = self.covariates.mT @ self.covariates
        return np.asarray(np.maximum(((moved @ (products * correlation)) * moved).sum(axis=2), 0))
