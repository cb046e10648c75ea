"""Correlations and paths by least squares: of the complete cases, of those who have each pair, and of imputations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask, concatenated
from fimlreport.engine.regression.least_squares import contrast_weights
from fimlreport.engine.relations.correlations import FEWEST_DF, FisherZ, SampleErrors, joined, sample_correlations
from fimlreport.engine.relations.paths import PathCoefficients, PathSample
from fimlreport.methods.imputation.completed import Batch, Imputations
from fimlreport.methods.imputation.pooling import pool_estimable
from fimlreport.models.regression import spreads_may_differ
from fimlreport.models.rows import slot_values
from fimlreport.relations.likelihood import is_distribution_free
from fimlreport.relations.occasions import Occasion, compared_levels


@dataclass(frozen=True)
class Samples:
    """Data sets for least squares, in batches that share their design. A value that is not to be used is NaN."""

    panel: Panel
    batches: Callable[[], Iterator[tuple[Design, Batch]]]
    spreads_differ: bool = False  # the standard errors let them differ between the groups
    are_imputed: bool = False

    @classmethod
    def observed(cls, design: Design, among: Mask, spreads_differ: bool = False) -> Self:
        """Return the one data set of the values of those `among` (n,)."""
        panel = design.panel
        batch = Batch(panel, np.where(among[:, None], panel.y, np.nan)[None], {})
        by_visit = visit_design(design)
        return cls(panel, lambda: iter([(by_visit, batch)]), spreads_differ)

    @classmethod
    def imputed(cls, imputations: Imputations) -> Self:
        design = visit_design(imputations.model.analysed)
        panel = imputations.model.panel
        analysable = imputations.model.analysable[: len(panel.slots)]

        def batches() -> Iterator[tuple[Design, Batch]]:
            for batch in imputations.large_batches():
                batch = replace(batch, y=np.where(batch.usable & analysable, batch.y, np.nan))
                if not batch.predictors:
                    yield design, batch
                    continue
                for place, own in enumerate(batch.designs(design)):
                    yield own, batch.take(slice(place, place + 1))

        return cls(panel, batches, spreads_may_differ(panel.spec), are_imputed=True)

    def correlations(self, occasion: Occasion, among: Mask | None = None) -> FisherZ:
        """Return each data set's correlations (B, pairs), among everyone or in one group (n,)."""
        panel = self.panel
        levels = compared_levels(panel) if self.spreads_differ and among is None else None
        strata = None if levels is None else np.maximum(levels.index, 0)
        errors = SampleErrors(strata, panel.cluster, is_distribution_free(panel))
        parts = []
        for design, batch in self.batches():
            y = occasion.values(batch.y, panel)
            rows = ~np.isnan(y[0]).all(axis=1) & (True if among is None else among)
            x = np.hstack([design.matrix(visit)[rows] for visit in occasion.visits])
            parts.append(sample_correlations(y[:, rows], x, errors.take(rows)))
        return joined(parts, axis=0)

    def of_path(self, occasion: Occasion, columns: Index, terms: tuple[str, ...]) -> Iterator["PathData"]:
        """Yield the data of those who have all the outcomes at `columns`, unless they are too few."""
        panel = self.panel
        (visit,) = occasion.visits
        errors = SampleErrors(None, panel.cluster, self.spreads_differ or panel.asks_for_sandwich)
        for design, batch in self.batches():
            y = occasion.values(batch.y, panel)[..., columns]
            rows = np.asarray(~np.isnan(y[0]).any(axis=1))
            values = slot_values(design, np.broadcast_to(rows[:, None], batch.y.shape[1:]))
            contrasts = np.reshape([values[term][visit] for term in terms], (len(terms), len(values["mean"][visit])))
            weights, basis = contrast_weights(design.matrix(visit)[rows], contrasts)
            if len(basis) - basis.shape[1] - len(columns) + 2 >= FEWEST_DF:
                sample = PathSample(basis, weights, errors.take(rows), self.are_imputed)
                yield PathData(sample, y[:, rows], rows, batch.predictors)

    def path(self, occasion: Occasion, columns: Index, terms: tuple[str, ...]) -> PathCoefficients | None:
        """Return each data set's coefficients, or None if too few have all the outcomes at `columns`."""
        parts = [data.sample.fit(data.y) for data in self.of_path(occasion, columns, terms)]
        return concatenated(parts) if parts else None


@dataclass(frozen=True)
class PathData:
    """Data sets of one path that share their predictors."""

    sample: PathSample
    y: Array  # (B, rows, J + 1)
    rows: Mask  # (n,)
    predictors: dict[str, Array]  # (B, n) those that are imputed


def pooled_correlations(each: FisherZ, panel: Panel) -> tuple[FisherZ, Array, Array]:
    """Pool imputations (m, pairs) on Fisher's scale. Return also the missing information and the Monte Carlo error."""
    pooled = pool_estimable(each.z, each.variance, each.test_df.mean(axis=0), panel)
    found = FisherZ(pooled.estimate, pooled.total, pooled.df)
    return found, pooled.fraction_missing_information, pooled.monte_carlo_se * (1 - found.r**2)


def pooled_path(each: PathCoefficients, panel: Panel) -> PathCoefficients:
    """Pool the coefficients of m imputations by Rubin's rules, into a batch of one."""
    m = len(each.values)
    pooled = pool_estimable(each.values, each.variances, each.df.mean(axis=0), panel)
    deviations = each.values - pooled.estimate
    covariance = each.covariance.mean(axis=0) + (1 + 1 / m) * deviations.T @ deviations / (m - 1)
    return PathCoefficients(pooled.estimate[None], covariance[None], pooled.df[None], each.indirect.mean(axis=0)[None])
