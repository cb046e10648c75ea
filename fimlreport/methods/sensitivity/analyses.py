"""A study's sensitivity analyses, each worked out when it is first asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import slot_name
from fimlreport.methods.sensitivity.association import ShiftedAssociation, shifted_associations
from fimlreport.methods.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.methods.sensitivity.curves import anchored
from fimlreport.methods.sensitivity.delta import DeltaAdjustment, chosen, on_study_grid
from fimlreport.methods.sensitivity.expected import CompletedData, as_expected
from fimlreport.methods.sensitivity.jackknife import ByJackknife
from fimlreport.methods.sensitivity.reference import ByImputation
from fimlreport.models.fiml import Fiml
from fimlreport.models.rows import focus_terms
from fimlreport.notes import Note, info, listed
from fimlreport.results.estimates import KEYS, MethodResult
from fimlreport.results.sensitivity import CurveResult, Curves

if TYPE_CHECKING:
    from fimlreport.analysis.study import Analysis

ON_TOP = "_delta"  # ends the name of a reference-based method with a delta laid on top
NEED_PREDICTORS = ("complete_case", "available_case", "ipw")  # they leave out those who lack one
COUNTS = ["method", *KEYS, "n", "n_observed"]


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One under the other. An empty one would turn the numbers into objects."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


@dataclass(frozen=True)
class SensitivityAnalyses:
    analysis: "Analysis"

    @cached_property
    def likelihood(self) -> Fiml:
        """The fullest likelihood fit that the study reports."""
        return self.analysis.fullest if "fiml_auxiliary" in self.analysis.methods else self.analysis.fiml

    @cached_property
    def delta(self) -> DeltaAdjustment:
        """The curves pass through the lead method's estimates, and shift the missing values of the same people."""
        analysis = self.analysis
        lead = analysis.primary
        lacking = tuple(analysis.panel.lacking)
        anchor = analysis.estimates_of(lead)
        fiml = analysis.fiml if lead == "fiml" else self.likelihood
        if lead == "mi" and analysis.imputed:
            data = CompletedData(analysis.mi.imputations.batches, lacking, imputed=True)
            return DeltaAdjustment(fiml, anchor, data, each_visit=True)
        if lead in ASSUMPTIONS and isinstance(self.reference, ByImputation):
            data = CompletedData(partial(self.reference.batches, lead), lacking, imputed=True)
            return DeltaAdjustment(fiml, anchor, data, each_visit=True)
        return DeltaAdjustment(fiml, anchor, as_expected(fiml, with_predictors=lead in NEED_PREDICTORS))

    @cached_property
    def association(self) -> list[ShiftedAssociation]:
        analysis = self.analysis
        if analysis.panel.clinical is None or not analysis.mi.model.start.converged:
            return []
        imputed = analysis.mi.analysed.association
        assert imputed is not None
        return list(shifted_associations(analysis.mi.imputations, imputed.result.estimates, self.delta.sds))

    @property
    def reference_methods(self) -> tuple[str, ...]:
        return tuple(name for name in self.analysis.methods if name in ASSUMPTIONS)

    @cached_property
    def reference(self) -> ByImputation | ByJackknife:
        if options_of(self.analysis.panel).reference_variance == "jackknife":
            return ByJackknife(self.likelihood, self.reference_methods)
        return ByImputation(self.analysis.mi)

    def reference_result(self, method: str) -> MethodResult:
        """What the likelihood cannot estimate stays empty: borrowing from the reference arm must not make it up."""
        if not self.reference.leavers.model.converged:
            raise ArithmeticError("the data cannot support a model to impute from")
        table = self.reference.estimates(method)
        anchor = self.likelihood.estimates
        lost = pd.MultiIndex.from_frame(table[KEYS]).isin(
            pd.MultiIndex.from_frame(anchor.loc[anchor["estimate"].isna(), KEYS])
        )
        unknown = self._without_reference(method)
        lost |= pd.MultiIndex.from_frame(table[KEYS[:2]]).isin(unknown) if unknown else False
        table.loc[lost, table.columns.difference(COUNTS)] = np.nan
        return MethodResult(table, tuple(self._reference_notes(method)), self.reference.facts)

    def _without_reference(self, method: str) -> list[tuple[str, str]]:
        """The slots at which someone would copy a mean of the reference arm that the data do not identify."""
        panel = self.analysis.panel
        leavers = self.reference.leavers
        anchor = self.likelihood.estimates
        doubtful = set(anchor.loc[anchor["estimate"].isna(), KEYS[:2]].itertuples(index=False, name=None))
        unknown = ~panel.seen[leavers.in_reference].any(axis=0) & panel.seen.any(axis=0)
        unknown = (unknown & np.array([slot in doubtful for slot in panel.slots])).reshape(len(panel.outcomes), -1)
        if method != "jump_to_reference":  # the others measure a leaver against that arm at earlier visits too
            unknown[:, 1:] |= np.logical_or.accumulate(unknown.any(axis=0))[:-1]
        return list(compress(panel.slots, (unknown & ~panel.still_in[leavers.rows].all(axis=0)).ravel()))

    def _reference_notes(self, method: str) -> Iterator[Note]:
        if not len(self.reference.leavers.rows):
            selected = " whom 'where' selects" if self.reference.leavers.dropped_out.any() else ""
            why = f"Nobody outside the reference arm{selected} drops out"
            yield info("no_leavers", f"{why}, so the reference-based methods assume no more than missing at random.")
        if slots := self._without_reference(method):
            where = listed(slot_name(*slot, self.analysis.panel.spec.time) for slot in slots)
            why = "needs a mean of the reference arm that the data do not show"
            yield info("no_reference_mean", f"{method} gives no estimate for {where}: it {why}.")
        if self.analysis.panel.clinical:
            yield info("reference_association", "The reference-based methods are not applied to the association.")

    @cached_property
    def on_top(self) -> dict[str, Curves]:
        """For each reference-based method, the study's own `delta` laid on top of it."""
        delta = self.delta
        found = {}
        for method in self.reference_methods if options_of(delta.panel).delta else ():
            if result := self.analysis.attempted(method):
                terms = self.reference.delta_terms(method)
                found[method] = anchored(
                    delta.design, result.estimates, method + ON_TOP, delta.shifts, terms, delta.steps, delta.sds
                )
        return found

    def delta_result(self) -> CurveResult:
        delta = self.delta
        terms = focus_terms(self.analysis.panel)
        parts = [(delta.estimates, delta.focus_curves.tipping_points)]

        def in_association() -> list[tuple[pd.DataFrame, pd.DataFrame]]:
            return [(each.estimates, each.tipping_points) for each in self.association]

        parts += self.analysis.attempt("Delta in the association", in_association) or []
        parts += [(on_study_grid(each), chosen(each, terms).tipping_points) for each in self.on_top.values()]
        rows, points = (stacked(list(tables)) for tables in zip(*parts, strict=True))
        return CurveResult(rows, tuple(delta.notes()), tipping_points=points)
