"""The three ways in which a method estimates relations: from a likelihood fit, by least squares, and by imputation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.paths import OutcomePath
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.relations.correlations import FEWEST_DF, CorrelationDifference, FisherZ, pairs_of
from fimlreport.engine.relations.paths import PathCoefficients
from fimlreport.methods.imputation.completed import Imputations
from fimlreport.relations.likelihood import FittedCovariance
from fimlreport.relations.occasions import Levels, Occasion
from fimlreport.relations.samples import Samples, pooled_correlations, pooled_path
from fimlreport.relations.tables import correlation_table


@dataclass(frozen=True)
class Counted:
    """The values that a method has, from which it counts those who have two outcomes or a whole path."""

    panel: Panel
    seen: Mask  # (n, q)
    n: int | None = None  # the participants whom it analyses, unless those are just the ones that it counts

    def having(self, occasion: Occasion) -> Mask:
        """Mark the outcomes (n, k) that each participant has at the occasion."""
        return np.asarray(self.seen[:, occasion.slots(self.panel)].all(axis=2))

    def together(self, occasion: Occasion, among: Mask | None = None) -> Index:
        """Count the participants who have each pair of outcomes."""
        having = self.having(occasion)[slice(None) if among is None else among].astype(float)
        return np.asarray((having.T @ having)[pairs_of(having.shape[1])], np.intp)

    def with_path(self, occasion: Occasion, path: OutcomePath) -> int:
        return int(self.having(occasion)[:, path.columns].all(axis=1).sum())


class Estimator(Protocol):
    """What the table of relations asks of a method."""

    @property
    def counted(self) -> Counted: ...

    def correlations(self, occasion: Occasion) -> tuple[FisherZ, dict[str, Array]]:
        """Return each pair's correlation, and any further columns of its row."""

    def by_level(self, occasion: Occasion, levels: Levels) -> list[FisherZ | None]:
        """Return the correlations within each level, or None for a level that has none of its own."""

    def path(self, occasion: Occasion, path: OutcomePath) -> PathCoefficients | None:
        """Return the path's coefficients as a batch of one, or None if the data do not show them."""


@dataclass(frozen=True)
class ByLikelihood:
    """Relations as functions of the joint fit."""

    fitted: FittedCovariance
    counted: Counted

    def correlations(self, occasion: Occasion) -> tuple[FisherZ, dict[str, Array]]:
        found, fraction = self.fitted.correlations(occasion)
        return found, {"fraction_missing_information": np.where(np.isnan(found.z), np.nan, fraction)}

    def by_level(self, occasion: Occasion, levels: Levels) -> list[FisherZ | None]:
        return [own.correlations(occasion)[0] if own else None for own in self.fitted.of_levels(levels)]

    def path(self, occasion: Occasion, path: OutcomePath) -> PathCoefficients | None:
        return self.fitted.path(occasion, path.columns, path.effect_labels)


@dataclass(frozen=True)
class ByLeastSquares:
    """Relations among the participants who have the values that each needs."""

    samples: Samples
    counted: Counted
    compares_levels: bool = True

    def _one(self, occasion: Occasion, among: Mask | None = None) -> FisherZ:
        found = self.samples.correlations(occasion, among)
        return FisherZ(found.z[0], found.variance[0], None if found.df is None else found.df[0])

    def correlations(self, occasion: Occasion) -> tuple[FisherZ, dict[str, Array]]:
        return self._one(occasion), {}

    def by_level(self, occasion: Occasion, levels: Levels) -> list[FisherZ | None]:
        places = range(len(levels.factors) if self.compares_levels else 0)
        return [self._one(occasion, levels.index == place) for place in places]

    def path(self, occasion: Occasion, path: OutcomePath) -> PathCoefficients | None:
        return self.samples.path(occasion, path.columns, path.effect_labels)


@dataclass(frozen=True)
class ByImputations:
    """Relations in each imputed data set, pooled. Those that no observed values speak to are not made up."""

    imputations: Imputations
    counted: Counted

    @cached_property
    def samples(self) -> Samples:
        return Samples.imputed(self.imputations)

    def _residual_df(self, occasion: Occasion) -> Array:
        """Return the df (k, k) that the predictors leave those who were measured on two outcomes."""
        having = self.counted.having(occasion).astype(float)
        design = next(self.samples.batches())[0]
        return np.asarray(having.T @ having - len(design.columns))

    def correlations(self, occasion: Occasion) -> tuple[FisherZ, dict[str, Array]]:
        panel = self.samples.panel
        found, fraction, error = pooled_correlations(self.samples.correlations(occasion), panel)
        found = found.where(self._residual_df(occasion)[pairs_of(len(panel.outcomes))] >= FEWEST_DF)
        further = {"fraction_missing_information": fraction, "monte_carlo_se": error}
        return found, {name: np.where(np.isnan(found.z), np.nan, values) for name, values in further.items()}

    def by_level(self, occasion: Occasion, levels: Levels) -> list[FisherZ | None]:
        return []  # the imputation model need not have kept the levels apart

    def path(self, occasion: Occasion, path: OutcomePath) -> PathCoefficients | None:
        if self._residual_df(occasion)[np.ix_(path.columns, path.columns)].min() - len(path.mediators) < FEWEST_DF - 1:
            return None
        each = self.samples.path(occasion, path.columns, path.effect_labels)
        return None if each is None else pooled_path(each, self.samples.panel)


def pooled_rows(method: str, estimator: Estimator, occasion: Occasion) -> pd.DataFrame:
    """Return the rows of the correlations among everyone."""
    counted = estimator.counted
    found, further = estimator.correlations(occasion)
    together = counted.together(occasion)
    n = together if counted.n is None else counted.n
    time = occasion.time.label
    return correlation_table(
        counted.panel, method, time, found, n=n, together=together, within=None, against=None, **further
    )


def level_rows(method: str, estimator: Estimator, occasion: Occasion, levels: Levels) -> Iterator[pd.DataFrame]:
    """Yield the rows of the correlations within each level, and of their differences from the first level's.

    Clusters may hold members of two levels, whose correlations are then not independent, and are not compared.
    """
    counted = estimator.counted
    panel = counted.panel
    time = occasion.time.label
    found = estimator.by_level(occasion, levels)

    def counts(*places: int) -> tuple[Index | int, Index]:
        among = np.isin(levels.index, places)
        together = counted.together(occasion, among)
        return together if counted.n is None else int(counted.seen[among].any(axis=1).sum()), together

    for place, own in enumerate(found):
        if own is not None:
            n, together = counts(place)
            yield correlation_table(panel, method, time, own, n=n, together=together, within=levels.factors[place])
    if not found or found[0] is None or levels.share_clusters(panel):
        return
    for place, own in enumerate(found[1:], 1):
        if own is not None:
            n, together = counts(0, place)
            difference = CorrelationDifference(own, found[0])
            yield correlation_table(
                panel, method, time, difference, n=n, together=together, against=levels.factors[place]
            )
