"""The method `mi` under `trend`: the visits missed by those who stopped are drawn from the mixed model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import ClassVar

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.inference.rubin import PILOT, Pooled, imputations_for_estimates
from fimlreport.engine.mixed.draws import with_missing_drawn
from fimlreport.engine.mixed.fit import fit_mixed
from fimlreport.engine.mixed.reduction import LongDesign
from fimlreport.errors import InputError
from fimlreport.methods.imputation.frames import cells_of
from fimlreport.methods.imputation.multiple_imputation import NO_MODEL
from fimlreport.models.trend.attempts import TrendFit, seconds_per_fit
from fimlreport.models.trend.design import TrendDesign
from fimlreport.models.trend.model import Trajectories
from fimlreport.models.trend.pooled import PooledFits
from fimlreport.notes import warning
from fimlreport.results.estimates import MethodResult, estimates_table

SECONDS = 1.0  # that the imputations of a study which does not ask for them may take, as `seconds_per_fit` counts


def imputes_unasked(panel: Panel) -> bool:
    """Say whether default `methods` holds `mi`. Under `trend` it only repeats the fit, so it must be quick."""
    if panel.series is None:
        return True
    has_gaps = panel.series.stopped.any() or np.isnan(panel.series.y).any()
    return bool(panel.spec.imputation or (has_gaps and PILOT * seconds_per_fit(panel.series) <= SECONDS))


@dataclass(frozen=True)
class TrendImputation:
    """A trend's completed data sets, each analysed by the study's own mixed model."""

    model: Trajectories
    asked: int | None = None  # the number of imputations, if the study gives one
    association: ClassVar[None] = None  # a study with `trend` has none

    @cached_property
    def _extended(self) -> tuple[TrendDesign, LongDesign, Index]:
        """The design with rows for the missed visits, in its two forms, and the places of the study's own rows."""
        model = self.model
        series, own = model.series.with_missed_visits()
        design = replace(model.attempt.design, design=replace(model.design, panel=replace(model.panel, series=series)))
        return design, design.long(model.attempt.structure), own

    def batches(self) -> Iterator[Array]:
        """Yield any number of batches of completed values (B, K, rows), the same ones each time."""
        if not self.model.converged:
            raise InputError(NO_MODEL)
        design, long, own = self._extended
        is_fitted = self.model.attempt.fit.problem.counts[0, :, None] > 0
        rng = np.random.default_rng([self.model.panel.spec.seed, 1])
        for parameters, values in self.model.posterior(rng):
            y = np.full((len(values), *design.series.y.shape), np.nan)
            y[..., own] = values
            yield np.where(is_fitted, with_missing_drawn(long, parameters, y, design.canonical_order, rng), y)

    @cached_property
    def _analysed(self) -> tuple[Pooled, int]:
        """Fit batches until they are as many as were asked for, or as the Monte Carlo error calls for."""
        model = self.model
        design, long, _ = self._extended
        affordable = max(PILOT, int(SECONDS / seconds_per_fit(design.series)))
        wanted = self.asked or PILOT
        coefficients = []
        count = 0
        for y in self.batches():
            fit = fit_mixed(long, y[: wanted - count] if self.asked else y, model.attempt.fit.point.reml)
            coefficients.append(fit.coefficients[fit.converged])
            count += len(fit.converged)
            if count < wanted:
                continue
            fits = PooledFits(np.concatenate(coefficients), TrendFit(design, model.attempt.structure, fit))
            pooled = fits.test(model.rows)
            needed = imputations_for_estimates(float(np.fmax.reduce([0, *pooled.share_missing])), count)
            if self.asked or (wanted := min(needed, affordable)) <= count:
                break
        return pooled, count

    @property
    def m(self) -> int:
        return self._analysed[1]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The pooled rows. What the mixed model cannot estimate stays empty, lest it be made up."""
        model = self.model
        if not model.converged:
            return model.estimates.assign(method="mi", monte_carlo_se=np.nan)
        pooled = self._analysed[0]
        blank = 0 * model.estimates["estimate"].to_numpy()
        return estimates_table(
            model.panel,
            "mi",
            model.rows.labels,
            estimate=pooled.estimate + blank,
            variance=pooled.total + blank,
            df=pooled.df + blank,
            n=model.estimates["n"].to_numpy(),
            n_observed=model.estimates["n_observed"].to_numpy(),
            fraction_missing_information=pooled.fraction_missing_information + blank,
            monte_carlo_se=pooled.monte_carlo_se + blank,
        )

    @property
    def result(self) -> MethodResult:
        if not self.model.converged:
            return MethodResult(self.estimates, (warning("no_imputation", NO_MODEL),))
        return MethodResult(self.estimates, (), {"m": self.m, "model": "mixed"})

    def _frame(self, y: Array) -> pd.DataFrame:
        """Return the values (K, rows) in long form, with a row for each visit that was made or missed."""
        panel = self.model.panel
        design, _, own = self._extended
        series = design.series
        who = series.participant
        source = np.searchsorted(own, np.arange(len(who)), side="right") - 1
        columns = {panel.spec.id or "id": np.array(panel.participant_ids(), object)[who], panel.spec.time: series.time}
        for name in dict.fromkeys(filter(None, (*panel.predictors, panel.spec.block, panel.spec.covariance_by))):
            columns[name] = cells_of(panel.variables[name], panel.variables[name].values[who, 0])
        columns |= {name: cells_of(each, each.values[source, 0]) for name, each in self.model.series.changing.items()}
        return pd.DataFrame(columns | dict(zip(panel.outcomes, y, strict=True)))

    def datasets(self, wide: bool) -> Iterator[pd.DataFrame]:
        """Yield each completed data set, in long form."""
        if wide:
            raise InputError("With 'trend' everyone has their own times, so a data set has no wide form.")
        return map(self._frame, islice(chain.from_iterable(self.batches()), self.m))

    def observed_and_completed(self) -> list[pd.DataFrame]:
        """Return the data before imputation, where a value beyond a limit is missing, and each completed data set."""
        design, _, own = self._extended
        y = np.full(design.series.y.shape, np.nan)
        y[:, own] = self.model.series.measured
        return [self._frame(y), *self.datasets(wide=False)]
