"""Delta under `trend`: after their last visit, the slope of those who stopped coming changes by delta.

Their values then depart from the model's by delta times the time since that visit, up to the end of their follow-up.
The estimate moves as least squares would on everyone's whole, densely measured course. So it is linear in delta, and
its variance is quadratic, as at planned visits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import Shift, options_of, shifted_outcomes
from fimlreport.data.series import Series
from fimlreport.engine.arrays import Array
from fimlreport.methods.sensitivity.delta import DeltaAdjustment
from fimlreport.models.trend.model import Trajectories
from fimlreport.notes import Note, counted, info, warning
from fimlreport.results.estimates import KEYS
from fimlreport.results.sensitivity import Curves


def unseen_time(series: Series) -> Array:
    """Return the time (n,) from each participant's last visit to the end of their follow-up, if they stopped."""
    return np.where(series.stopped, series.end - np.maximum(series.last, series.entry), 0).clip(min=0)


def response_to_delta(series: Series) -> Array:
    """Return how far a delta of one moves each participant's slope, or their change over the period, (n,).

    Where a share u of follow-up comes after the last visit, the bent line's least-squares slope gains 3 u^2 - 2 u^3.
    """
    unseen = unseen_time(series)
    share = np.divide(unseen, series.end - series.entry, out=np.zeros_like(unseen), where=unseen > 0)
    return np.asarray(3 * share**2 - 2 * share**3 if series.is_linear else share * np.ptp(series.period))


@dataclass(frozen=True)
class SlopeDelta(DeltaAdjustment):
    """The delta curves of the mixed model's slopes or changes."""

    fiml: Trajectories

    can_shift = True  # it needs no completed data

    def curves_of(self, shifts: Sequence[Shift]) -> Curves:
        """Return the curves of every term's slope or change, under each of these shifts."""
        tables = [table for place in range(len(self.panel.outcomes)) for table in self._tables(place, shifts)]
        table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
        return Curves(self.panel, {shift.label: shift for shift in shifts}, table)

    def _tables(self, outcome: int, shifts: Sequence[Shift]) -> Iterator[pd.DataFrame]:
        """Yield one outcome's rows of `Curves.table` for each shift."""
        model = self.fiml
        series = model.series
        design = model.attempt.design
        terms, contrasts = design.slope_terms(outcome)
        labels = [(name, series.headline.label, term) for name, _, term in terms.labels]
        rows = model.rows.take(np.array([label in labels for label in model.rows.labels]))
        anchor = self.anchor[pd.MultiIndex.from_frame(self.anchor[KEYS]).isin(labels)]
        weights, basis = design.slope.weights(contrasts)
        # Each participant's influence, scaled to the reported error, gives the estimate's covariance with the shifts.
        moves = np.zeros_like(weights)
        moves[:, design.present] = model.attempt.inference.moves(model.attempt.by_outcome(rows))[0].T
        moves *= (anchor["se"].to_numpy() / np.maximum(np.linalg.norm(moves, axis=1), 1e-300))[:, None]
        unseen = unseen_time(series)
        for shift in shifts:
            factor = shift.factor()[0, :, 0] * shifted_outcomes(self.panel)[outcome] * (unseen > 0)
            response = factor * response_to_delta(series)
            residuals = np.where(
                terms.is_mean[:, None], response - response.mean(), response - basis @ (basis.T @ response)
            )
            # A value that is shifted lies, on average, half of the unseen time after the last visit.
            reach = np.abs(factor) @ unseen**2 / 2 / unseen[factor != 0].sum() if factor.any() else series.duration
            yield anchor.assign(
                method="delta",
                shifted=shift.label,
                slope=weights @ response,
                cross=np.vecdot(moves, weights * residuals),
                slope_variance=((weights * residuals) ** 2).sum(axis=1),
                values_shifted=np.count_nonzero(factor),
                residual_sd=self.sds[outcome],
                delta_per_sd=self.sds[outcome] / reach,
            )

    @cached_property
    def curves(self) -> Curves:
        return self._at_slots

    def notes(self) -> Iterator[Note]:
        """Say where a shift reaches nobody, or misses some for want of a column that it goes by."""
        stopped = self.fiml.series.stopped
        if stopped.any() and not self.curves.table["values_shifted"].any():
            yield warning(
                "nothing_shifted", "'sensitivity' selects nobody who stopped coming, so delta changes nothing."
            )
        for name in dict.fromkeys(options_of(self.panel).columns):
            if unknown := int((stopped & np.isnan(self.panel.variables[name].values[:, 0])).sum()):
                level = warning if unknown > 0.05 * stopped.sum() else info
                who = counted(unknown, "participant")
                yield level("unknown_shift", f"Delta does not apply to {who} who stopped, whose {name} is not known.")
