"""Every analysis of one panel, each worked out when it is first asked for."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from fimlreport.analysis.lead import lead_method, lead_notes, lead_participants
from fimlreport.analysis.simulations import Simulations
from fimlreport.analysis.unused_keys import unused_notes
from fimlreport.caching import cached
from fimlreport.data.panel import Panel
from fimlreport.data.subgroups import subgroup_panel
from fimlreport.diagnostics.amounts import amounts
from fimlreport.diagnostics.attendance import attendance
from fimlreport.diagnostics.auxiliary_candidates import candidates
from fimlreport.diagnostics.covariance import compare_structures, pooling_notes
from fimlreport.diagnostics.follow_up import FollowUp, follow_up
from fimlreport.diagnostics.model_checks import checks
from fimlreport.diagnostics.trend_checks import TrendChecks, trend_checks
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.methods.association.estimates import by_complete_cases
from fimlreport.methods.comparison import gains
from fimlreport.methods.fits import Fits
from fimlreport.methods.imputation.multiple_imputation import MultipleImputation
from fimlreport.methods.multiplicity import adjusted_last, with_adjusted
from fimlreport.methods.observation import associations
from fimlreport.methods.registry import METHODS, Standalone, chosen_methods
from fimlreport.methods.sensitivity.analyses import Lead, SensitivityAnalyses, stacked
from fimlreport.models.blocked.model import Blocked
from fimlreport.models.fiml import as_joint
from fimlreport.models.registry import require, unsupported
from fimlreport.models.trend.model import Trajectories, as_trend
from fimlreport.notes import Note, distinct
from fimlreport.relations.study import Relations, no_relations
from fimlreport.relations.subgroups import SubgroupAnalysis
from fimlreport.results.diagnostics import Checks, Missingness
from fimlreport.results.estimates import MethodResult
from fimlreport.results.sensitivity import CurveResult, no_curves

T = TypeVar("T")
CURVES = ("delta", "selection")  # methods that give a curve, and no rows of the estimates


class Analysis(Fits):
    """A study's methods, diagnostics and tables. `cache` keeps the properties, and `finished` the methods' results."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.finished: dict[str, MethodResult] = {}
        self._failed: set[str] = set()  # the methods that could not be worked out

    @cached
    def methods(self) -> tuple[str, ...]:
        return chosen_methods(self.panel)

    def imputing(self, m: int | None) -> "Analysis":
        """Return an analysis that runs `mi`, with `m` imputations if that is given. It shares the likelihood fits."""
        require(self.panel, "imputation", "Imputation")
        if m is None and "mi" in self.methods:
            return self
        other = Analysis(self.panel)
        other.fiml = self.fiml
        other.fullest = self.fullest
        imputation = self.imputation if m is None else replace(self.imputation, asked=m)
        other.cache.update({"methods": ("mi",), "imputation": imputation})
        return other

    @property
    def imputed(self) -> bool:
        """Whether `mi` ran at planned visits, and had a model to draw from."""
        is_joint = "mi" in self.methods and isinstance(self.imputation, MultipleImputation)
        return is_joint and self.attempted_estimates("mi") is not None and self.mi.model.start.converged

    @property
    def weighted(self) -> bool:
        """Whether inverse-probability weighting ran."""
        return self.ipw.method in self.results

    @cached
    def association(self) -> MethodResult | None:
        """The clinical outcome's rows: by complete cases and, if it runs, by imputation."""
        if (complete := self.attempt("The association", lambda: by_complete_cases(self.panel))) is None:
            return None
        imputed = self.mi.association if self.imputed else None
        parts = [complete, imputed] if imputed else [complete]
        table = pd.concat([part.estimates for part in parts], ignore_index=True)
        return MethodResult(table, tuple(note for part in parts for note in part.notes))

    @cached
    def sensitivity(self) -> SensitivityAnalyses:
        return SensitivityAnalyses(self, self.methods, self._lead, self.attempted)

    def _lead(self) -> Lead:
        name = self.primary
        return Lead(name, self.estimates_of(name), METHODS[name].needs_predictors)

    @cached
    def relations(self) -> Relations:
        return Relations(self, self.methods, lambda: self.primary, self.attempted_estimates)

    @cached
    def subgroups(self) -> dict[str, SubgroupAnalysis]:
        """For each column of `subgroups`, the study's methods on the model that has it."""
        methods = tuple(name for name in self.methods if name not in CURVES)
        analyses = {name: Analysis(subgroup_panel(self.panel, name)) for name in self.panel.subgroups}
        for each in analyses.values():
            each.cache["methods"] = methods
            each.failures = self.failures
        effects = self.panel.effects_and_contrasts
        return {
            name: SubgroupAnalysis(own, methods, effects, own.attempted_estimates) for name, own in analyses.items()
        }

    @property
    def subgroup_table(self) -> pd.DataFrame:
        """The rows of subgroups.csv."""
        return stacked([each.table for each in self.subgroups.values()] or [no_relations()])

    @cached
    def simulations(self) -> Simulations:
        return Simulations(self.fullest, self.methods, lambda: self.primary, lambda: self.checks)

    def result(self, name: str) -> MethodResult:
        """Run a method, unless it has been run, and return its result."""
        if name not in self.finished:
            method = METHODS[name]
            self.finished[name] = (
                method.result(self) if isinstance(method, Standalone) else method.run(self.sensitivity)
            )
        return self.finished[name]

    def estimates_of(self, name: str) -> pd.DataFrame:
        """Return a method's rows, without the work that only its notes need."""
        method = METHODS[name]
        if isinstance(method, Standalone) and method.rows and name not in self.finished:
            return method.rows(self)
        return self.result(name).estimates

    def attempted(self, name: str) -> MethodResult | None:
        """Return a method's result, or None if it fails."""
        return self._unless_failed(name, self.result)

    def attempted_estimates(self, name: str) -> pd.DataFrame | None:
        """Return a method's rows, or None if it fails."""
        return self._unless_failed(name, self.estimates_of)

    def _unless_failed(self, name: str, compute: Callable[[str], T]) -> T | None:
        found = None if name in self._failed else self.attempt(name, lambda: compute(name))
        if found is None:
            self._failed.add(name)
        return found

    @cached
    def results(self) -> dict[str, MethodResult]:
        """The result of each of `methods` that could be worked out."""
        found = {name: self.attempted(name) for name in self.methods}
        if not any(found.values()):
            raise InputError(" ".join(note.message for note in self.failures))
        return {name: result for name, result in found.items() if result}

    @property
    def primary(self) -> str:
        """The method that the summary leads with."""
        return lead_method(self, self.methods, self.attempted_estimates)

    @property
    def analysed(self) -> Mask:
        """The participants (n,) who have an outcome and whom the lead method analyses."""
        lead = self.primary
        return lead_participants(self.panel, lead, self.estimates_of(lead))

    @cached
    def lead_association(self) -> pd.DataFrame | None:
        """The association by imputation where that runs, unless the lead method imputes nothing by choice."""
        if self.panel.clinical is None:
            return None
        if self.panel.spec.primary not in ("complete_case", "available_case") and self.imputed:
            imputed = self.attempt("The association", lambda: self.mi.association)
            if imputed is not None:
                return imputed.estimates
        complete = self.attempt("The association", lambda: by_complete_cases(self.panel))
        return None if complete is None else complete.estimates

    @cached
    def lead_estimates(self) -> pd.DataFrame:
        """The lead method's rows, with their adjusted p-values."""
        return with_adjusted(self, self.primary, self.estimates_of(self.primary))

    @cached
    def headline(self) -> pd.DataFrame:
        """The lead method's rows, then its rows of the association. No other method is run for them."""
        rows = self.lead_estimates
        if "mi" in self.methods and "monte_carlo_se" not in rows:
            rows = rows.assign(monte_carlo_se=np.nan)  # estimates.csv has this column wherever imputation runs
        association = self.lead_association
        return adjusted_last(rows if association is None else pd.concat([rows, association], ignore_index=True))

    @cached
    def estimates(self) -> pd.DataFrame:
        own = {name: result.estimates for name, result in self.results.items() if not isinstance(result, CurveResult)}
        return adjusted_last(stacked([with_adjusted(self, name, rows) for name, rows in own.items()]))

    @property
    def _curves(self) -> list[CurveResult]:
        return [result for result in self.results.values() if isinstance(result, CurveResult)] or [no_curves()]

    @cached
    def sensitivity_table(self) -> pd.DataFrame:
        """The rows of sensitivity.csv, from every method that returns a `CurveResult`."""
        return stacked([result.estimates for result in self._curves])

    @cached
    def tipping_points(self) -> pd.DataFrame:
        """The tipping points of those methods, with a row even for a curve that does not cross zero."""
        return stacked([result.tipping_points for result in self._curves])

    @cached
    def table(self) -> pd.DataFrame:
        """The rows of estimates.csv: the methods' estimates, then the association's."""
        if self.association is None:
            return self.estimates
        return adjusted_last(pd.concat([self.estimates, self.association.estimates], ignore_index=True))

    @cached
    def side_by_side(self) -> pd.DataFrame:
        """The estimates with complete and available cases, which a report compares with whatever `methods` says."""
        beside = [
            self.result(name).estimates for name in ("complete_case", "available_case") if name not in self.results
        ]
        lead = self.primary
        own = [result.estimates for name, result in self.results.items() if not METHODS[name].departs or name == lead]
        return pd.concat([*beside, *own], ignore_index=True)

    @cached
    def gains(self) -> pd.DataFrame:
        """The lead method's `focus` rows beside those of complete and of available cases."""
        beside = (self.result(name).estimates for name in ("complete_case", "available_case"))
        return gains(self.panel, self.lead_estimates, *beside)

    @property
    def described(self) -> Panel:
        """The panel for anything that is counted or averaged by group. A shared analysis merges its small groups."""
        return self.panel

    @cached
    def missingness(self) -> Missingness:
        require(self.panel, "patterns", "A table of what is missing")
        panel = self.described
        return Missingness(amounts(panel.as_recorded), associations(panel), attendance(panel.as_recorded))

    @cached
    def candidates(self) -> pd.DataFrame:
        require(self.panel, "patterns", "A ranking of auxiliaries")
        return candidates(self.design)

    @cached
    def checks(self) -> Checks:
        require(self.panel, "checks", "A table of residuals")
        model = self.fiml
        return checks(model.within_blocks if isinstance(model, Blocked) else as_joint(model))

    @cached
    def structures(self) -> pd.DataFrame:
        require(self.panel, "refitting", "A comparison of covariance structures")
        return compare_structures(as_joint(self.fiml).model)

    @cached
    def follow_up(self) -> FollowUp:
        return follow_up(as_trend(self.fiml).completed, self.described)

    @cached
    def trend_checks(self) -> TrendChecks:
        return trend_checks(as_trend(self.fiml).completed)

    @cached
    def notes(self) -> tuple[Note, ...]:
        """Everything that a reader should know, warnings first."""
        notes = [*self.data_notes, *(note for result in self.results.values() for note in result.notes)]
        notes += self.attempt("The joint model", lambda: self.fiml.notes) or ()
        if not unsupported(self.panel, "checks"):
            notes += self.attempt("The model checks", lambda: self.checks.notes) or ()
        if not unsupported(self.panel, "refitting"):
            notes += self.attempt("Separate covariances", lambda: tuple(pooling_notes(as_joint(self.fullest)))) or ()
        if isinstance(self.fiml, Trajectories):
            notes += self.attempt("The model checks", lambda: self.trend_checks.notes) or ()
            notes += self.attempt("The diagnostics of follow-up", lambda: self.follow_up.notes) or ()
        if not unsupported(self.panel, "patterns"):
            notes += self.attempt("The missingness diagnostics", lambda: self.missingness.associations.notes) or ()
        notes += self.association.notes if self.association else ()
        notes += unused_notes(self.panel, self.methods)
        if "fiml_auxiliary" in self.results:  # the auxiliaries are what there is to borrow from
            notes = [note for note in notes if note.code != "nothing_to_borrow"]
        return distinct([*lead_notes(self.primary, notes), *self.failures])
