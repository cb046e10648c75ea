"""Every analysis of one panel, each worked out when it is first asked for."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from fimlreport.analysis.lead import headline_table, lead_method, lead_notes, lead_participants
from fimlreport.analysis.simulations import Simulations
from fimlreport.analysis.unused_keys import unused_keys
from fimlreport.data.collinearity import drop_redundant
from fimlreport.data.design import Design, model_design
from fimlreport.data.panel import Panel
from fimlreport.diagnostics.amounts import amounts
from fimlreport.diagnostics.attendance import attendance
from fimlreport.diagnostics.auxiliary_candidates import candidates
from fimlreport.diagnostics.covariance import compare_structures, pooling_notes
from fimlreport.diagnostics.model_checks import checks
from fimlreport.disclosure import study as withholding
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.methods.association.estimates import by_complete_cases
from fimlreport.methods.censored import measured_only
from fimlreport.methods.comparison import gains
from fimlreport.methods.imputation.multiple_imputation import MultipleImputation
from fimlreport.methods.observation import associations
from fimlreport.methods.registry import METHODS
from fimlreport.methods.sensitivity.analyses import SensitivityAnalyses, stacked
from fimlreport.methods.sensitivity.selection_scope import size_notes
from fimlreport.methods.weighting.ipw import Ipw
from fimlreport.models.fiml import Fiml
from fimlreport.notes import Note, distinct, warning
from fimlreport.results.diagnostics import Checks, Missingness
from fimlreport.results.estimates import MethodResult
from fimlreport.results.sensitivity import CurveResult, no_curves

T = TypeVar("T")
NUMERICAL = (np.linalg.LinAlgError, ArithmeticError, MemoryError)


class Analysis:
    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        design, design_notes = drop_redundant(model_design(panel))
        self.design: Design = design
        self.data_notes = (*panel.notes, *design_notes)
        # With limits this is the censored fit, of which there is one: with the auxiliaries, if there are any.
        self.fiml: Fiml = Fiml(self.design, auxiliary=bool(panel.censored and panel.auxiliary))
        self._results: dict[str, MethodResult] = {}
        self._failed: set[str] = set()  # the methods whose estimates could not be worked out
        self.failures: list[Note] = []

    @cached_property
    def shown(self) -> "Analysis":
        """The analysis that pages show: this one, without any estimate that is one participant's value."""
        return withholding.shown(self)

    @cached_property
    def methods(self) -> tuple[str, ...]:
        """Those that the study asks for, or all that apply. A departure from a likelihood fit brings that fit."""
        asked: tuple[str, ...] = self.panel.spec.methods
        panel = self.panel
        primary = self.panel.spec.primary
        if primary and (obstacle := METHODS[primary].obstacle(panel)):
            raise InputError(f"'primary' is {primary}, which needs {obstacle}.")
        if asked and primary:
            asked += (primary,)
        for name, method in METHODS.items():
            key = "" if asked else method.key(panel)
            if (name in asked or key) and (obstacle := method.obstacle(panel)):
                asking = f"'{key}' asks for" if key else "'methods' has"
                raise InputError(f"{asking} {name}, which needs {obstacle}.")
        anchors = ("censored",) if panel.censored else ("fiml", "fiml_auxiliary")
        if any(METHODS[name].departs for name in asked) and set(anchors).isdisjoint(asked):
            asked += (anchors[-1 if panel.auxiliary else 0],)
        return tuple(
            name
            for name, method in METHODS.items()
            if name in (*asked, primary) or (not asked and method.unasked(panel) and not method.obstacle(panel))
        )

    @cached_property
    def measured(self) -> Design:
        """The design for methods that take a value beyond a limit as missing."""
        return measured_only(self.design)

    @cached_property
    def ipw(self) -> Ipw:
        return Ipw(self.design)

    @cached_property
    def fullest(self) -> Fiml:
        """FIML with the auxiliaries, if the study has any."""
        return Fiml(self.design, auxiliary=True) if self.panel.auxiliary and not self.fiml.auxiliary else self.fiml

    @cached_property
    def mi(self) -> MultipleImputation:
        options = self.panel.spec.imputation
        return MultipleImputation(self.fullest, options.m if options else None)

    def imputing(self, m: int | None) -> "Analysis":
        """An analysis that runs `mi`, with `m` imputations if that is given. It shares this one's likelihood fits."""
        if m is None and "mi" in self.methods:
            return self
        other = Analysis(self.panel)
        other.fiml = self.fiml
        other.fullest = self.fullest
        other.methods = ("mi",)
        other.mi = self.mi if m is None else MultipleImputation(self.fullest, m)
        return other

    @property
    def imputed(self) -> bool:
        """Whether `mi` ran, and had a model to draw from."""
        return "mi" in self.methods and self.attempted_estimates("mi") is not None and self.mi.model.start.converged

    @cached_property
    def association(self) -> MethodResult | None:
        """The clinical outcome's rows: by complete cases and, if it runs, by imputation."""
        if (complete := self.attempt("The association", lambda: by_complete_cases(self.panel))) is None:
            return None
        imputed = self.mi.analysed.association if self.imputed else None
        parts = [complete, imputed.result] if imputed else [complete]
        table = pd.concat([part.estimates for part in parts], ignore_index=True)
        return MethodResult(table, tuple(note for part in parts for note in part.notes))

    @cached_property
    def sensitivity(self) -> SensitivityAnalyses:
        return SensitivityAnalyses(self)

    @cached_property
    def simulations(self) -> Simulations:
        return Simulations(self)

    def result(self, method: str) -> MethodResult:
        if method not in self._results:
            self._results[method] = METHODS[method].run(self)
        return self._results[method]

    def attempt(self, what: str, compute: Callable[[], T]) -> T | None:
        """A numerical failure costs this result alone, and leaves a note."""
        try:
            return compute()
        except NUMERICAL as error:
            why = str(error) or type(error).__name__
            self.failures.append(warning("failed", f"{what} could not be worked out: {why}."))
            return None

    def attempted(self, method: str) -> MethodResult | None:
        result = None if method in self._failed else self.attempt(method, lambda: self.result(method))
        if result is None:
            self._failed.add(method)
        return result

    def estimates_of(self, method: str) -> pd.DataFrame:
        """A method's rows, without the work that only its notes need."""
        alone = METHODS[method].estimates
        return self.result(method).estimates if alone is None or method in self._results else alone(self)

    def attempted_estimates(self, method: str) -> pd.DataFrame | None:
        estimates = None if method in self._failed else self.attempt(method, lambda: self.estimates_of(method))
        if estimates is None:
            self._failed.add(method)
        return estimates

    @cached_property
    def results(self) -> dict[str, MethodResult]:
        found = {name: self.attempted(name) for name in self.methods}
        if not any(found.values()):
            raise InputError(" ".join(note.message for note in self.failures))
        return {name: result for name, result in found.items() if result}

    @property
    def primary(self) -> str:
        """The method that the summary leads with."""
        return lead_method(self)

    @property
    def analysed(self) -> Mask:
        """(n,): those with an outcome whom the lead method analyses."""
        return lead_participants(self)

    @cached_property
    def headline(self) -> pd.DataFrame:
        """The lead method's rows, then its rows of the association. No other method is run for them."""
        return headline_table(self)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return stacked([result.estimates for result in self.results.values() if not isinstance(result, CurveResult)])

    @property
    def _curves(self) -> list[CurveResult]:
        return [result for result in self.results.values() if isinstance(result, CurveResult)] or [no_curves()]

    @cached_property
    def sensitivity_table(self) -> pd.DataFrame:
        """sensitivity.csv: the rows of every method that returns a `CurveResult`."""
        return stacked([result.estimates for result in self._curves])

    @cached_property
    def tipping_points(self) -> pd.DataFrame:
        """Of the same methods, in their order; also where there is no crossing."""
        return stacked([result.tipping_points for result in self._curves])

    @cached_property
    def table(self) -> pd.DataFrame:
        """estimates.csv: the estimates, then the association's."""
        if self.association is None:
            return self.estimates
        return pd.concat([self.estimates, self.association.estimates], ignore_index=True)

    @cached_property
    def ladder(self) -> pd.DataFrame:
        """The estimates with complete and available cases, which a report compares with whatever `methods` says."""
        beside = [
            self.result(name).estimates for name in ("complete_case", "available_case") if name not in self.results
        ]
        lead = self.primary
        own = [result.estimates for name, result in self.results.items() if not METHODS[name].departs or name == lead]
        return pd.concat([*beside, *own], ignore_index=True)

    @cached_property
    def gains(self) -> pd.DataFrame:
        return gains(
            self.panel, *(self.result(name).estimates for name in (self.primary, "complete_case", "available_case"))
        )

    @cached_property
    def missingness(self) -> Missingness:
        return Missingness(amounts(self.panel), associations(self.panel), attendance(self.panel))

    @cached_property
    def candidates(self) -> pd.DataFrame:
        return candidates(self.design)

    @cached_property
    def checks(self) -> Checks:
        return checks(self.fiml)

    @cached_property
    def structures(self) -> pd.DataFrame:
        return compare_structures(self.fiml.model)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """Everything that a reader should know, warnings first."""
        notes = [*self.data_notes, *(note for result in self.results.values() for note in result.notes)]
        notes += self.attempt("The joint model", lambda: self.fiml.notes) or ()
        notes += self.attempt("The model checks", lambda: self.checks.notes) or ()
        notes += self.attempt("Separate covariances", lambda: tuple(pooling_notes(self.fullest))) or ()
        notes += self.attempt("The missingness diagnostics", lambda: self.missingness.associations.notes) or ()
        notes += self.association.notes if self.association else ()
        notes += [*unused_keys(self), *self._left_out()]
        if "fiml_auxiliary" in self.results:  # the auxiliaries are what there is to borrow from
            notes = [note for note in notes if note.code != "nothing_to_borrow"]
        return distinct([*lead_notes(self, notes), *self.failures])

    def _left_out(self) -> Iterator[Note]:
        panel = self.panel
        methods = self.methods
        if not panel.spec.methods and "selection" not in methods:
            yield from size_notes(panel)
        if panel.beyond_limits and not {"censored", "mi"} & {*methods}:
            message = "Some values are beyond a limit, and no method here allows for that. Add censored to 'methods'."
            yield warning("limits_ignored", message)
