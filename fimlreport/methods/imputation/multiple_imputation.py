"""The method `mi`: impute, analyse, pool; with as many imputations as the Monte Carlo error calls for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fimlreport.caching import cached
from fimlreport.data.design import visit_design
from fimlreport.data.panel import Panel, slot_name
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.rubin import PILOT, imputations_for_estimates, imputations_needed, pool
from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.imputation.association import PooledAssociation, by_imputation
from fimlreport.methods.imputation.completed import Imputations
from fimlreport.methods.imputation.diagnostics import chain_drift, model_notes
from fimlreport.methods.imputation.frames import as_observed, frames
from fimlreport.methods.imputation.model import ImputationModel
from fimlreport.methods.imputation.pooling import (
    PooledRows,
    pool_each_slot,
    pool_within_participants,
    with_rows_across_visits,
)
from fimlreport.methods.imputation.roles import imputation_model
from fimlreport.methods.imputation.sampler import Sampler
from fimlreport.models.fiml import Fiml
from fimlreport.models.rows import focus_terms, slot_rows
from fimlreport.models.within_participants import with_treatment_rows
from fimlreport.notes import Note, info, listed, warning
from fimlreport.results.estimates import KEYS, MethodResult

NO_MODEL = "The data cannot support an imputation model, so nothing is imputed."
WORK = 4e7  # of `Sampler.work`, past which a default m is cut short
MOST_WORK = 10 * WORK  # and past which it is, even if the estimates then move by a tenth of their standard errors
FALSE_ALARMS = 0.001  # the chance that Monte Carlo error alone sets off a note, in one study


def impute_and_pool(model: ImputationModel, asked: int | None) -> "PooledAnalyses":
    """Draw the imputations that were `asked` for, or else choose their number in stages (von Hippel 2020).

    A pilot estimates the fractions of missing information, and those say how many more imputations to draw.
    """
    if not model.start.converged:
        raise InputError(NO_MODEL)
    wanted = asked or PILOT
    analysed = PooledAnalyses(Imputations(Sampler(model)).extended(wanted), wanted)
    while not asked:
        imputations = analysed.imputations
        for_errors = analysed.needed_for_errors
        for_estimates = analysed.needed_for_estimates
        analysed.wanted = max(analysed.wanted, for_errors, for_estimates)
        m = max(min(for_errors, imputations.affordable(WORK)), min(for_estimates, imputations.affordable(MOST_WORK)))
        if m <= imputations.m:
            break
        analysed = PooledAnalyses(imputations.extended(m), analysed.wanted)
        if analysed.is_precise:
            break
    return analysed


@dataclass
class PooledAnalyses:
    """The study's analyses of some imputations, pooled by Rubin's rules."""

    imputations: Imputations
    wanted: int  # the imputations that the Monte Carlo error has called for so far

    @cached_property
    def rows(self) -> PooledRows:
        return pool_each_slot(self.imputations.model, self.imputations.large_batches())

    @cached_property
    def effects(self) -> PooledRows:
        """Rows that hold the `focus` effects: those at each slot or, in a crossover, those within participants."""
        return pool_within_participants(self.imputations) if self.imputations.model.panel.crossover else self.rows

    @cached_property
    def association(self) -> PooledAssociation | None:
        return by_imputation(self.imputations.model.panel, self.imputations.batches())

    def _largest_share(self, shares: Array) -> float:
        """Return the largest share of variance from missing values, among `shares` and the association's."""
        more = self.association.rows.pooled.share_missing if self.association else np.empty(0)
        return float(np.fmax.reduce([0, *shares, *more]))

    @property
    def needed_for_errors(self) -> int:
        """The imputations that the standard errors of the `focus` effects and of the association call for."""
        terms = focus_terms(self.imputations.model.panel)
        shares = self.effects.pooled.share_missing[[term in terms for _, _, term in self.effects.labels]]
        return imputations_needed(self._largest_share(shares), self.imputations.m)

    @property
    def needed_for_estimates(self) -> int:
        """The imputations that keep every estimate's Monte Carlo error small."""
        return imputations_for_estimates(self._largest_share(self.rows.pooled.share_missing), self.imputations.m)

    @property
    def is_precise(self) -> bool:
        """Whether every estimate's Monte Carlo error is under a tenth of its standard error."""
        return self._largest_share(self.rows.pooled.share_missing) < 0.01 * self.imputations.m


@dataclass(frozen=True)
class MultipleImputation:
    """A study's imputation model, imputations and pooled estimates, each worked out when it is first needed."""

    fiml: Fiml  # the fullest likelihood fit: with the auxiliaries, if there are any
    asked: int | None = None  # the number of imputations, if the study gives one
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)  # the model and draws

    @property
    def panel(self) -> Panel:
        return self.fiml.panel

    @cached
    def model(self) -> ImputationModel:
        return imputation_model(self.fiml)

    @cached
    def analysed(self) -> PooledAnalyses:
        return impute_and_pool(self.model, self.asked)

    @property
    def imputations(self) -> Imputations:
        return self.analysed.imputations

    @property
    def m(self) -> int:
        return self.imputations.m

    @property
    def association(self) -> MethodResult | None:
        """The clinical association by imputation, if the study has one."""
        pooled = self.analysed.association
        return pooled.result if pooled else None

    def datasets(self, wide: bool) -> Iterator[pd.DataFrame]:
        """Yield each completed data set. With visits it is long or, if `wide`, has a row for each participant."""
        return (frame for batch in self.imputations.batches() for frame in frames(batch, wide))

    def observed_and_completed(self) -> list[pd.DataFrame]:
        """Return the data before imputation and then each completed data set, all with the same rows."""
        return [*frames(as_observed(self.panel), wide=True), *self.datasets(wide=True)]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        if self.model.start.converged:
            table = with_rows_across_visits(self.panel, self.imputations, self.analysed.rows)
            if self.panel.crossover:
                return with_treatment_rows(table, self.analysed.effects.table(self.panel, "mi"))
            return table
        rows = slot_rows(visit_design(self.model.analysed))
        nothing = np.full((2, len(rows.labels)), np.nan)
        counts = rows.observed(self.panel, self.panel.seen)
        return PooledRows(rows.labels, pool(nothing, nothing), len(self.panel.y), counts).table(self.panel, "mi")

    @property
    def result(self) -> MethodResult:
        if not self.model.start.converged:
            return MethodResult(self.estimates, (warning("no_imputation", NO_MODEL),))
        _ = self.analysed.association  # a failure there is this method's
        facts = {"m": self.imputations.m, "model": self.model.kind, "steps": self.imputations.sampler.steps}
        notes = (*model_notes(self.model), *self._run_notes(), *self._disagreement())
        return MethodResult(self.estimates, notes, facts)

    @property
    def like_fiml(self) -> bool:
        """Whether FIML and imputation estimate the same thing under the same model."""
        panel = self.panel
        model = self.model
        q = len(panel.slots)
        fills_predictors = not model.unidentified[:, q : q + len(model.normal_predictors)].any()
        same_people = self.fiml.modelled == tuple(panel.lacking) and fills_predictors and not panel.by_visit
        holds_more = model.goes_beyond_normal or panel.beyond_limits or panel.clinical
        same_groups = not self.imputations.sampler.factorisation.groups.are_pooled
        return same_people and same_groups and model.analysed.is_free and not holds_more

    @cached_property
    def against_fiml(self) -> pd.DataFrame:
        """The focus rows, with `gap` from FIML's estimate, and whether that is `beyond` Monte Carlo error."""
        other = self.fiml.estimates.set_index(KEYS)["estimate"].rename("fiml")
        rows = focus_rows(self.panel, self.estimates).join(other, on=KEYS).dropna(subset=["estimate", "fiml"])
        gap = rows["estimate"] - rows["fiml"]
        return rows.assign(gap=gap, beyond=self._beyond(gap, rows["monte_carlo_se"]) & (gap.abs() > 0.02 * rows["se"]))

    def _beyond(self, values: "pd.Series[float]", errors: "pd.Series[float]") -> "pd.Series[bool]":
        """Say which values are further from zero than their Monte Carlo `errors` explain, by Bonferroni's bound."""
        tail = FALSE_ALARMS / (2 * max(len(values), 1))
        return values.abs() > errors * float(stdtrit(self.imputations.m - 1, 1 - tail))

    def _disagreement(self) -> Iterator[Note]:
        if self.like_fiml and self.against_fiml["beyond"].any():
            rows = self.against_fiml[self.against_fiml["beyond"]]
            size = (rows["gap"].abs() / rows["se"]).max()
            where = dict.fromkeys(slot_name(o, t, self.panel.spec.time) for o, t in rows[KEYS[:2]].to_numpy())
            level = warning if size > 0.5 else info
            yield level(
                "mi_differs",
                "Under the same model, FIML and multiple imputation differ by more than Monte Carlo error for "
                f"{listed(where)} (by up to {size:.2f} standard errors). That happens where the data say little "
                "about the covariance.",
            )

    def _run_notes(self) -> Iterator[Note]:
        m = self.imputations.m
        wanted = self.analysed.wanted
        if m < wanted:
            yield info(
                "few_imputations",
                f"To save time in a study this large, there are {m} imputations where the Monte Carlo error calls for "
                f"{wanted}. 'imputation: {{m: {wanted}}}' draws them all.",
            )
        drift = chain_drift(self.imputations)
        moving = drift[self._beyond(drift["drift"], drift["monte_carlo_se"]) & (drift["drift"].abs() > 0.5)]
        if len(moving):
            yield warning("mi_unsettled", f"The imputation chains had not settled for {listed(moving['slot'])}.")
