"""The mixed model of a study with `trend` in which some values are only known to be beyond a limit.

Those values are drawn from the model, beyond their limits, many times over. Each completed data set is fitted as any
other is, so groups, blocks, splines and every kind of standard error carry over, and Rubin's rules combine the fits.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from fimlreport.caching import cached
from fimlreport.data.limits import with_series_values, without_censored
from fimlreport.engine.arrays import Array
from fimlreport.engine.draws.mirrored import Mirrored
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.mixed.draws import CensoredRows, Parameters
from fimlreport.engine.mixed.fit import MixedFit
from fimlreport.models.costs import BUDGET
from fimlreport.models.rows import Rows
from fimlreport.models.trend.attempts import TrendFit, seconds_per_fit
from fimlreport.models.trend.model import Trajectories
from fimlreport.models.trend.pooled import PooledFits
from fimlreport.notes import Note, warning

KEPT_FITS = (80, 200)  # as many as the budget allows; successive ones are correlated
MOST_ODDS = 5  # of being censored, that add to those fits
MOST_STEPS = 60  # in which the chains must stop drifting


class CensoredTrajectories(Trajectories):
    """The mixed model with limits. The measured values decide who shares a covariance, and what can be estimated."""

    method = "censored"

    @cached_property
    def measured(self) -> Trajectories:
        """The model that takes the values beyond a limit as missing."""
        return Trajectories(replace(self.design, panel=without_censored(self.panel)), among=self.among)

    @cached_property
    def _censored(self) -> CensoredRows:
        assert self.series.censored is not None
        attempt = self.measured.attempt
        under = self.series.censored.under * ~np.isnan(self.y)
        design = attempt.fit.problem.design
        return CensoredRows(design, self.y, under, attempt.design.canonical_order, attempt.fit.point.reml)

    @property
    def _fits_to_keep(self) -> float:
        """The number of fits to pool. It grows once most of an outcome is censored, as the chains then mix slowly."""
        censored = np.count_nonzero(self._censored.under, axis=1)
        odds = censored / np.maximum(np.count_nonzero(~np.isnan(self.y), axis=1) - censored, 1)
        fewest, most = KEPT_FITS
        return float(np.clip(BUDGET / seconds_per_fit(self.series), fewest, most * odds.max().clip(1, MOST_ODDS)))

    @cached
    def _chains(self) -> tuple[PooledFits, Array, bool]:
        """The pooled fits, the chains' last completed values (B, K, rows), and whether they had settled.

        They start at the limits, and drift away from them. They run for as long again as it takes for that to stop
        before any fit is kept. They go in mirrored pairs, whose noise mostly cancels from the estimates.
        """
        measured = self.measured.attempt
        design = replace(measured.design, design=self.design)
        if not (self.measured.converged and self._censored.under.any()):
            nothing = np.empty((0, *measured.fit.coefficients.shape[1:]))
            return PooledFits(nothing, replace(measured, design=design)), self.y[None], True
        start = np.repeat(self.y[None], self.batch_size // 2 * 2, axis=0)
        chains = self._censored.chains(start, Mirrored(np.random.PCG64(self.panel.spec.seed)))
        drifting = _steps_of_drift(chains, self.y)
        coefficients = []
        kept = max(drifting, int(np.ceil(self._fits_to_keep / len(start))))
        for fit, completed in islice(chains, drifting, drifting + kept):  # noqa: B007
            coefficients.append(fit.coefficients[fit.converged])
        last = TrendFit(design, measured.structure, fit)
        return PooledFits(np.concatenate(coefficients), last), completed, drifting < MOST_STEPS

    @property
    def pooled(self) -> PooledFits | None:
        """The pooled fits, or None if nothing was drawn."""
        return self._chains[0] if len(self._chains[0].coefficients) else None

    @cached
    def attempt(self) -> TrendFit:
        """The fit of each chain's last completed values."""
        return self._chains[0].last

    def adopt_fits(self, other: Self) -> None:
        self.measured.adopt_fits(other.measured)
        if "_chains" in other.cache and self.panel.spec.seed == other.panel.spec.seed:
            pooled, *rest = other._chains
            last = replace(pooled.last, design=replace(pooled.last.design, design=self.design))
            self.cache["_chains"] = replace(pooled, last=last), *rest

    def test(self, rows: Rows) -> Tested:
        measured = self.measured.test(rows)
        if self.pooled is None:
            return measured
        pooled = self.pooled.test(rows)
        df = pooled.df + np.inf if self.panel.spec.degrees_of_freedom == "normal" else pooled.df
        return Tested.where(~np.isnan(measured.estimate + pooled.estimate), pooled.estimate, pooled.total, df)

    def _joint_test(self, contrasts: Array) -> JointTest | None:
        inference = self.measured.attempt.inference
        if self.pooled is None:
            return inference.joint_test(contrasts)
        contrasts = contrasts[~np.isnan(inference.test(contrasts).estimate[0])]
        complete = self.attempt.inference.joint_test(contrasts) if len(contrasts) and self.converged else None
        return complete and self.pooled.joint_test(contrasts, complete.denominator_df)

    @cached_property
    def completed(self) -> Trajectories:
        """The model of one completed data set."""
        return Trajectories(replace(self.design, panel=with_series_values(self.panel, self._chains[1][0])))

    def posterior(self, rng: np.random.Generator) -> Iterator[tuple[Parameters, Array]]:
        if self.pooled is None:
            yield from self.measured.posterior(rng)
        for fit, completed in self._censored.chains(self._chains[1], rng):
            yield Parameters.drawn(fit, np.arange(len(completed)), rng), completed

    @property
    def facts(self) -> dict[str, Any]:
        """The facts of the fit. Where values are drawn, they have the number of draws and no likelihood."""
        if self.pooled is None:
            return super().facts
        return super().facts | dict.fromkeys(("loglik", "aic", "bic"), np.nan) | {"m": len(self.pooled.coefficients)}

    def step_down_notes(self, subject: str) -> list[Note]:
        if not self.measured.converged:
            return [warning("not_converged", f"{subject} has no maximum for the values within the limits.")]
        notes = super().step_down_notes(subject)
        if not self._chains[2]:
            message = "So many values are beyond a limit that their draws did not settle. Do not rely on the estimates."
            notes.append(warning("censored_unsettled", message))
        return notes


def _steps_of_drift(chains: Iterator[tuple[MixedFit, Array]], limits: Array) -> int:
    """Run the chains until each outcome's draws have once moved back towards their `limits`, and count the steps."""
    before = np.full(len(limits), -np.inf)
    turned = np.zeros(len(limits), bool)
    for step, (_, completed) in enumerate(islice(chains, MOST_STEPS)):
        distance = np.nansum(np.abs(completed - limits), axis=(0, 2))
        turned |= distance <= before
        before = distance
        if turned.all():
            return step
    return MOST_STEPS
