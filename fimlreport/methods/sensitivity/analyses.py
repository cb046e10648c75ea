"""A study's sensitivity analyses, each worked out when it is first asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel, slot_name
from fimlreport.methods.fits import Fits
from fimlreport.methods.sensitivity.association import ShiftedAssociation, shifted_associations
from fimlreport.methods.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.methods.sensitivity.curves import anchored, shift_sizes
from fimlreport.methods.sensitivity.delta import DeltaAdjustment, chosen, on_study_grid
from fimlreport.methods.sensitivity.reference import ByImputation, ByJackknife
from fimlreport.methods.sensitivity.response import CompletedData, as_expected
from fimlreport.methods.sensitivity.slope_delta import SlopeDelta
from fimlreport.models.fiml import as_joint
from fimlreport.models.protocol import FittedModel
from fimlreport.models.rows import focus_terms
from fimlreport.models.trend.model import Trajectories
from fimlreport.notes import Note, info, listed
from fimlreport.progress import long_work
from fimlreport.results.estimates import KEYS, MethodResult
from fimlreport.results.sensitivity import CurveResult, Curves

ON_TOP = "_delta"  # ends the name of a reference-based method with a delta laid on top
COUNTS = ["method", *KEYS, "n", "n_observed"]


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Put tables one under the other, without the empty ones, which would turn the numbers into objects."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


@dataclass(frozen=True)
class Lead:
    """The method that a report leads with."""

    name: str
    estimates: pd.DataFrame
    needs_predictors: bool  # it leaves out those who lack one


@dataclass(frozen=True)
class SensitivityAnalyses:
    """The delta-adjusted and reference-based analyses, which build on the results of a study's other methods."""

    fits: Fits
    methods: tuple[str, ...]  # all that the study runs
    lead: Callable[[], Lead]  # it is asked for late, since a reference-based method may be the one that leads
    attempted: Callable[[str], MethodResult | None]  # a method's result, or None if it fails

    @property
    def panel(self) -> Panel:
        return self.fits.panel

    @property
    def likelihood(self) -> FittedModel:
        """The fullest likelihood fit that the study reports."""
        return self.fits.fullest if "fiml_auxiliary" in self.methods else self.fits.fiml

    @cached_property
    def delta(self) -> DeltaAdjustment:
        """The curves, which pass through the lead method's estimates and shift the same people's missing values."""
        lead = self.lead()
        if isinstance(self.fits.fiml, Trajectories):
            return SlopeDelta(self.fits.fiml, lead.estimates, None)
        model = self.fits.fiml if lead.name == "fiml" else self.likelihood
        if lead.name == "mi" and self.fits.mi.model.start.converged:
            batches = self.fits.mi.imputations.batches
        elif lead.name in ASSUMPTIONS and isinstance(self.reference, ByImputation):
            batches = partial(self.reference.batches, lead.name)
        else:
            return DeltaAdjustment(model, lead.estimates, as_expected(model, with_predictors=lead.needs_predictors))
        imputed = CompletedData(batches, tuple(self.panel.lacking), imputed=True)
        return DeltaAdjustment(model, lead.estimates, imputed, each_visit=True)

    @cached_property
    def association(self) -> list[ShiftedAssociation]:
        """The clinical association under each shift of the imputed assays."""
        if self.panel.clinical is None or not self.fits.mi.model.start.converged:
            return []
        mi = self.fits.mi
        imputed = mi.association
        assert imputed is not None
        return list(shifted_associations(mi.imputations, imputed.estimates, self.delta.sds))

    @property
    def reference_methods(self) -> tuple[str, ...]:
        return tuple(name for name in self.methods if name in ASSUMPTIONS)

    @cached_property
    def reference(self) -> ByImputation | ByJackknife:
        if options_of(self.panel).reference_variance == "jackknife":
            return ByJackknife(as_joint(self.likelihood), self.reference_methods)
        return ByImputation(self.fits.mi)

    def reference_result(self, method: str) -> MethodResult:
        """Run a reference-based method. What the likelihood cannot estimate stays empty, lest it be made up."""
        if not self.reference.leavers.model.converged:
            raise ArithmeticError("the data cannot support a model to impute from")
        table = self.reference.estimates(method)
        anchor = self.likelihood.estimates
        lost = pd.MultiIndex.from_frame(table[KEYS]).isin(
            pd.MultiIndex.from_frame(anchor.loc[anchor["estimate"].isna(), KEYS])
        )
        if unknown := self._without_reference(method):
            lost |= pd.MultiIndex.from_frame(table[KEYS[:2]]).isin(unknown)
        table.loc[lost, table.columns.difference(COUNTS)] = np.nan
        return MethodResult(table, tuple(self._reference_notes(method)), self.reference.facts)

    def _without_reference(self, method: str) -> list[tuple[str, str]]:
        """List the slots at which someone would copy a mean of the reference arm that the data do not identify."""
        panel = self.panel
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
            where = listed(slot_name(*slot, self.panel.spec.time) for slot in slots)
            why = "needs a mean of the reference arm that the data do not show"
            yield info("no_reference_mean", f"{method} gives no estimate for {where}: it {why}.")
        if self.panel.clinical:
            yield info("reference_association", "The reference-based methods are not applied to the association.")

    @cached_property
    def on_top(self) -> dict[str, Curves]:
        """The curves of each reference-based method with the study's own `delta` laid on top of it."""
        delta = self.delta
        found = {}
        for method in self.reference_methods if options_of(delta.panel).delta else ():
            if result := self.attempted(method):
                terms = self.reference.delta_terms(method)
                sized = shift_sizes(delta.shifts, delta.steps)
                found[method] = anchored(
                    delta.design, result.estimates, method + ON_TOP, delta.shifts, terms, sized, delta.sds
                )
        return found

    def delta_result(self) -> CurveResult:
        """Gather the curves and tipping points of the lead method, the association and the reference-based methods."""
        delta = self.delta
        terms = focus_terms(self.panel)
        parts = [(delta.estimates, delta.focus_curves.tipping_points)]

        def in_association() -> list[tuple[pd.DataFrame, pd.DataFrame]]:
            shifts = self.association
            found = []
            with long_work() as progress:
                for place, each in enumerate(shifts):
                    progress("The association's tipping points", place / len(shifts))
                    found.append((each.estimates, each.tipping_points))
            return found

        parts += self.fits.attempt("Delta in the association", in_association) or []
        parts += [(on_study_grid(each), chosen(each, terms).tipping_points) for each in self.on_top.values()]
        rows, points = (stacked(list(tables)) for tables in zip(*parts, strict=True))
        return CurveResult(rows, tuple(delta.notes()), tipping_points=points)
