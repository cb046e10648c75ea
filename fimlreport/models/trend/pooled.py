"""The mixed model's fits to many completed data sets, combined by Rubin's rules."""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.inference import rubin
from fimlreport.engine.inference.f_tests import JointTest, wald
from fimlreport.models.rows import Rows
from fimlreport.models.trend.attempts import TrendFit


@dataclass(frozen=True)
class PooledFits:
    """Every fit gives its coefficients. Their own variances differ little, so the last batch gives those."""

    coefficients: Array  # (m, K, p) of the fits that have a maximum
    last: TrendFit

    def _estimates(self, contrasts: Array) -> Array:
        return np.tensordot(self.coefficients, contrasts, ((1, 2), (1, 2)))

    @property
    def converged(self) -> bool:
        return len(self.coefficients) > 1 and bool(self.last.fit.converged.mean() >= 0.5)

    def test(self, rows: Rows) -> rubin.Pooled:
        if not self.converged:
            return rubin.pool(*np.full((2, 2, len(rows.labels)), np.nan))
        tested = self.last.test(rows)
        within, df = (each[self.last.fit.converged].mean(axis=0) for each in (tested.variance, tested.df))
        estimates = np.where(np.isnan(within), np.nan, self._estimates(self.last.by_outcome(rows)))
        return rubin.pool(estimates, within[None], df)

    def joint_test(self, contrasts: Array, complete_df: float) -> JointTest | None:
        """Test that all of these estimable contrasts (c, K, p) are zero."""
        within = self.last.inference.covariance(contrasts)[self.last.fit.converged].mean(axis=0, keepdims=True)
        estimates = self._estimates(contrasts)
        kept = wald(estimates[:1], within)[1][0]
        return rubin.joint_test(estimates[:, kept], within[:, kept][..., kept], complete_df) if kept.any() else None
