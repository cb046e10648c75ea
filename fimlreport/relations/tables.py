"""The rows of relations.csv, which has the columns of estimates.csv and intervals that need not be symmetric."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from fimlreport.data.panel import Panel
from fimlreport.data.terms import Factor, ReportedTerm
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.relations.correlations import CorrelationDifference, FisherZ, pairs_of
from fimlreport.engine.relations.paths import PathCoefficients
from fimlreport.results.estimates import Label, estimates_table


def correlation_table(
    panel: Panel,
    method: str,
    time: str,
    found: FisherZ | CorrelationDifference,
    *,
    n: Index | int,
    together: Index,
    within: Factor | None = None,
    against: Factor | None = None,
    **further: Array,
) -> pd.DataFrame:
    """Return a row for each pair of outcomes: among everyone, `within` a level, or for a level `against` the first."""
    factors = (against,) if against else ()
    terms = [ReportedTerm("correlation", factors, name=name, within=within).label for name in panel.outcomes]
    later, earlier = pairs_of(len(panel.outcomes))
    labels = [(panel.outcomes[a], time, terms[b]) for a, b in zip(later.tolist(), earlier.tolist(), strict=True)]
    low, high = found.interval(panel.spec.confidence)
    table = estimates_table(
        panel,
        method,
        labels,
        estimate=found.r,
        variance=found.variance_of_r,
        df=found.test_df,
        n=n,
        n_observed=together,
        tested=(low, high, found.p_value),
        **further,
    )
    return table.drop(columns=["ratio", "ratio_ci_low", "ratio_ci_high"], errors="ignore")  # it is on no log scale


@dataclass(frozen=True)
class PathRows:
    """What is reported of a path, each (B, J + 2 t): its slopes, then its direct and its indirect effects."""

    estimate: Array
    variance: Array
    df: Array
    statistic: Array  # signed, and referred to t
    coefficients: PathCoefficients

    @classmethod
    def of(cls, found: PathCoefficients) -> Self:
        own = slice(found.mediators + found.indirect.shape[1])
        products = found.products
        estimate = np.hstack([found.values[:, own], products.estimate])
        variance = np.hstack([found.variances[:, own], products.variance])
        df = np.maximum(np.hstack([found.df[:, own], found.indirect_df]), 1)
        with np.errstate(all="ignore"):
            statistic = estimate / np.sqrt(variance)
        statistic[:, own.stop :] = np.sign(products.estimate) * products.statistic
        usable = np.isfinite(statistic) & np.isfinite(variance) & ~np.isnan(df)
        estimate, variance, df, statistic = (
            np.where(usable, each, np.nan) for each in (estimate, variance, df, statistic)
        )
        return cls(estimate, variance, df, statistic, found)

    def critical(self, confidence: float) -> Array:
        return np.asarray(stdtrit(self.df, (1 + confidence) / 2))

    def tested(self, confidence: float) -> tuple[Array, Array, Array]:
        """Return the intervals' ends and the p-values. An indirect effect's are those of `Product`."""
        critical = self.critical(confidence)
        half = critical * np.sqrt(self.variance)
        low = self.estimate - half
        high = self.estimate + half
        indirect = slice(low.shape[1] - self.coefficients.indirect.shape[1], None)
        low[:, indirect], high[:, indirect] = self.coefficients.products.interval(critical[:, indirect])
        return low, high, 2 * stdtr(self.df, -np.abs(self.statistic))


def path_table(
    panel: Panel, method: str, labels: Sequence[Label], rows: PathRows, n: int, together: int, **further: Array
) -> pd.DataFrame:
    """Return a row for each of the `labels` in each member of the batch."""
    low, high, p_value = (each.ravel() for each in rows.tested(panel.spec.confidence))
    return estimates_table(
        panel,
        method,
        [*labels] * len(rows.estimate),
        estimate=rows.estimate.ravel(),
        variance=rows.variance.ravel(),
        df=rows.df.ravel(),
        n=n,
        n_observed=np.full(rows.estimate.size, together),
        tested=(low, high, p_value),
        **further,
    )
