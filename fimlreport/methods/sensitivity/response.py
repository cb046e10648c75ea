"""How least squares at each slot responds when delta times d is added to the completed values y.

With weights w, the estimate gains delta w'd, and its variance 2 delta c(y, d) + delta^2 c(d, d), where c is the
covariance of the estimates from two responses. So one pass over the data gives every delta.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fimlreport.data.delta_adjustment import Shift, at_slot
from fimlreport.data.design import Design
from fimlreport.data.schedule import baseline_slots
from fimlreport.engine.arrays import Array, concatenated
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.imputation.pooling import with_regressions
from fimlreport.models.by_outcome.model import ByOutcome
from fimlreport.models.protocol import FittedModel
from fimlreport.models.regression import Regression

DRAWN_CELLS = 200_000
MOST_PAIRS = 20


@dataclass(frozen=True)
class DeltaResponses:
    """How the c estimates of each of B completed data sets, and their variances, respond to K shifts."""

    estimate: Array  # (B, c)
    slope: Array  # (B, K, c) w'd
    cross: Array  # (B, K, c) c(y, d)
    slope_variance: Array  # (B, K, c) c(d, d)

    def take(self, chosen: slice) -> "DeltaResponses":
        return DeltaResponses(
            self.estimate[chosen], self.slope[chosen], self.cross[chosen], self.slope_variance[chosen]
        )

    def pooled(self, within: float, between: float) -> Array:
        """Return the slope, cross and slope_variance (3, K, c) of the pooled estimate.

        Its variance is `within` times the data sets' mean variance, plus `between` times their estimates' sum of
        squares.
        """
        estimate, slope = (each - each.mean(axis=0) for each in (self.estimate, self.slope))
        cross = within * self.cross.mean(axis=0) + between * (estimate[:, None] * slope).sum(axis=0)
        slope_variance = within * self.slope_variance.mean(axis=0) + between * (slope**2).sum(axis=0)
        return np.stack([self.slope.mean(axis=0), cross, slope_variance])

    def by_rubins_rules(self) -> Array:
        """Pool the responses of imputations."""
        m = len(self.estimate)
        return self.pooled(1, (1 + 1 / m) / (m - 1))


def respond(
    design: Design, batches: Iterable[Batch], shifts: Sequence[Shift], steps: Array, sandwich: bool = False
) -> DeltaResponses:
    """Return every data set's responses to `shifts` of `steps` (n, q). With `sandwich`, variances are robust."""
    parts = [
        respond_once(fits, batch.y, [shift.factor(batch.predictors) for shift in shifts], steps, sandwich)
        for fits, batch in with_regressions(design, batches)
    ]
    return concatenated(parts)


def respond_once(
    fits: Sequence[Regression], y: Array, factors: Sequence[Array], steps: Array, sandwich: bool = False
) -> DeltaResponses:
    """Return the responses of data sets y (B, n, q) that share their regressions, to each `Shift.factor`."""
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


@dataclass(frozen=True)
class CompletedData:
    """The data sets over which a curve's terms are averaged."""

    batches: Callable[[], Iterator[Batch]]
    drawn: tuple[str, ...]  # the incomplete predictors that they fill in
    imputed: bool = False  # they are proper imputations, and not a fit's expectations
    by_baseline: tuple["CompletedData | None", ...] = ()  # each outcome's, to use where each has its own baseline

    def terms(self, responses: DeltaResponses) -> Array:
        """Pool the responses: by Rubin's rules for imputations, and otherwise as for infinitely many of them."""
        return responses.by_rubins_rules() if self.imputed else responses.pooled(1, 1 / len(responses.estimate))


def as_expected(fiml: FittedModel, with_predictors: bool = False) -> CompletedData | None:
    """Complete those whom the fit keeps, or `with_predictors` those who lack none. Return None for a failed fit."""
    if not fiml.converged:
        return None
    if isinstance(fiml, ByOutcome) and fiml.panel.baselines:
        own = tuple(as_expected(part, with_predictors) for part in fiml.parts.values())
        return replace(next(filter(None, own)), by_baseline=own)
    if not with_predictors:
        return CompletedData(lambda: expected_data(fiml), fiml.description.modelled)

    def batches() -> Iterator[Batch]:
        for batch in expected_data(fiml):
            yield replace(batch, y=np.where(fiml.panel.known[:, None], batch.y, np.nan), columns={})

    return CompletedData(batches, ())


def expected_data(fiml: FittedModel) -> Iterator[Batch]:
    """Yield the completed data sets over which a curve's terms are averaged, at the fitted parameters.

    The terms are linear in the outcomes, so conditional means are exact. They are not linear in a predictor, so
    one that is modelled is drawn, in pairs either side of its conditional mean.
    """
    modelled = fiml.description.modelled
    panel = fiml.panel
    q = len(panel.slots)
    kept = panel.due & panel.having(name for name in panel.lacking if name not in modelled)[:, None]

    def as_batch(wide: Array) -> Batch:
        columns = {name: wide[..., q + place] for place, name in enumerate(modelled)}
        y = wide[..., :q]
        if columns:
            y = y - wide[..., q : q + len(columns)] @ baseline_slots(panel, modelled)
        return Batch(panel, np.where(kept, y, np.nan), columns)

    means = fiml.conditional_means[None]
    if not modelled:
        yield as_batch(means)
        return
    draws = fiml.conditional_draws(np.random.default_rng(panel.spec.seed))
    for drawn in islice(draws, int(np.clip(DRAWN_CELLS // means.size, 1, MOST_PAIRS))):
        yield as_batch(np.concatenate([drawn[None], 2 * means - drawn]))
