"""How least squares at each slot responds when delta times d is added to the completed values y.

With weights w, the estimate gains delta w'd, and its variance 2 delta c(y, d) + delta^2 c(d, d), where c is the
covariance of the estimates from two responses. So one pass over the data gives every delta.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee

import numpy as np

from fimlreport.data.delta_adjustment import Shift, at_slot
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, concatenated
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.imputation.each_slot import with_regressions
from fimlreport.models.regression import Regression


@dataclass(frozen=True)
class DeltaResponses:
    """Of B completed data sets and K shifts, for the c rows of `slot_rows`."""

    estimate: Array  # (B, c)
    slope: Array  # (B, K, c)
    cross: Array
    bend: Array

    def pooled(self, within: float, between: float) -> Array:
        """(3, K, c): the slope, cross and bend of a variance that weighs the data sets' mean variance by `within`,
        and the sum of squares of their estimates about the mean by `between`."""
        estimate, slope = (each - each.mean(axis=0) for each in (self.estimate, self.slope))
        cross = within * self.cross.mean(axis=0) + between * (estimate[:, None] * slope).sum(axis=0)
        bend = within * self.bend.mean(axis=0) + between * (slope**2).sum(axis=0)
        return np.stack([self.slope.mean(axis=0), cross, bend])


def respond(
    design: Design, batches: Iterable[Batch], shifts: Sequence[Shift], steps: Array, sandwich: bool = False
) -> DeltaResponses:
    """`steps` (n, q) are those of `data.shifts`. With `sandwich`, variances are robust whatever the covariance."""
    ours, theirs = tee(_sharing_regressions(batches))
    parts = [
        respond_once(fits, y, [shift.factor(batch.predictors) for shift in shifts], steps, sandwich)
        for batch, (fits, y) in zip(ours, with_regressions(design, theirs), strict=True)
    ]
    return concatenated(parts)


def _sharing_regressions(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Data sets with an imputed predictor go one at a time."""
    for batch in batches:
        if not batch.predictors:
            yield batch
            continue
        for place in range(len(batch.y)):
            yield Batch(batch.panel, batch.y[[place]], {name: each[[place]] for name, each in batch.columns.items()})


def respond_once(
    fits: Sequence[Regression], y: Array, factors: Sequence[Array], steps: Array, sandwich: bool = False
) -> DeltaResponses:
    """For data sets y (B, n, q) that share their regressions, and each shift's `Shift.factor`."""
    estimate = np.full((len(y), len(fits), len(fits[0].weights)), np.nan)
    parts = np.zeros((3, len(y), len(factors), *estimate.shape[1:]))
    for slot, usual in enumerate(fits):
        if not usual.rows.any():
            continue
        fit = replace(usual, robust=True) if sandwich else usual
        values = np.compress(fit.rows, y[..., slot], axis=1)
        estimate[:, slot] = values @ fit.weights.T
        for place, factor in enumerate(factors):
            if (d := at_slot(factor, steps, slot)[0, fit.rows]).any():
                for part, value in zip(parts, _terms(fit, values, d), strict=True):
                    part[:, place, slot] = value
    return DeltaResponses(estimate.reshape(len(y), -1), *parts.reshape(3, len(y), len(factors), estimate[0].size))


def _terms(fit: Regression, y: Array, d: Array) -> tuple[Array, Array, Array]:
    slope = fit.weights @ d
    # What rounding leaves of a slope that is zero would put a change of sign at 1e16.
    slope[slope**2 < 1e-22 * np.vecdot(fit.weights, fit.weights) * (d @ d)] = 0
    return slope, fit.covariance(y, d), fit.covariance(d, d)
