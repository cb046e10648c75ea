"""A study's analysis as its shared files see it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.caching import cached
from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.data.panel import Panel
from fimlreport.disclosure.panel import Disclosure
from fimlreport.methods.imputation.multiple_imputation import MultipleImputation
from fimlreport.models.blocked.model import without_blocks
from fimlreport.models.registry import unsupported
from fimlreport.notes import Note, distinct
from fimlreport.relations.study import Relations
from fimlreport.relations.subgroups import SubgroupAnalysis
from fimlreport.results.diagnostics import Checks
from fimlreport.results.estimates import KEYS, MethodResult
from fimlreport.results.sensitivity import CurveResult


def shown(analysis: Analysis) -> Analysis:
    """Return the analysis that shared files are made from. It is the study's own if that reveals nobody."""
    if isinstance(analysis, SharedAnalysis) or analysis.panel.spec.include_participants:
        return analysis
    if "shown" not in analysis.cache:
        disclosure = Disclosure(analysis.design, SMALLEST_CELL)
        source = _refitted(analysis, disclosure.anonymous) if disclosure.renames_results else analysis
        is_ordinary = disclosure.described is analysis.panel
        analysis.cache["shown"] = None if is_ordinary else SharedAnalysis(source, disclosure)
    found: Analysis | None = analysis.cache["shown"]
    return found or analysis


def _refitted(analysis: Analysis, panel: Panel) -> Analysis:
    """Return the same analysis of the anonymous panel. Its numbers are the same, and no text of it can hold an id."""
    other = Analysis(panel)
    other.cache["methods"] = analysis.methods
    if "imputation" in analysis.cache:
        other.cache["imputation"] = replace(other.imputation, asked=analysis.imputation.asked)
    return other


class SharedAnalysis(Analysis):
    """It takes the fits and results of `source`, less what is withheld, and describes only groups that are not small.

    Whatever else is asked of it is worked out from its own panel, which blanks the withheld rows of any table.
    """

    def __init__(self, source: Analysis, disclosure: Disclosure) -> None:
        super().__init__(disclosure.panel)
        self._source = source
        self.disclosure = disclosure
        self._own_notes = tuple(disclosure.notes(disclosure.suppression.rows))
        self.data_notes = (*self.data_notes, *self._own_notes)
        self.cache["methods"] = source.methods
        source.attempted_estimates(source.fullest.method)
        self.fiml.adopt_fits(source.fiml)
        self.fullest.adopt_fits(source.fullest)

    @cached
    def mi(self) -> MultipleImputation:
        """The source's imputations. They hold the association's rows too, so are drawn again if any is withheld."""
        source = self._source
        own = replace(source.mi, fiml=without_blocks(self.fullest))
        clinical = self.panel.clinical
        if "mi" in self.methods and not any(
            clinical and each.outcome == clinical.label for each in self.panel.withheld
        ):
            source.attempted_estimates("mi")
            own.cache.update(source.mi.cache)
        return own

    def result(self, name: str) -> MethodResult:
        if (
            name not in self.finished and name != "delta"
        ):  # its grid shows the tipping points, and it is only arithmetic
            self.finished[name] = self._blanked_result(self._source.result(name), name)
        return super().result(name)

    def estimates_of(self, name: str) -> pd.DataFrame:
        return self.result(name).estimates if name == "delta" else self._blanked(self._source.estimates_of(name), name)

    def attempted(self, name: str) -> MethodResult | None:
        return None if self._source.attempted(name) is None else super().attempted(name)

    def attempted_estimates(self, name: str) -> pd.DataFrame | None:
        return None if self._source.attempted_estimates(name) is None else super().attempted_estimates(name)

    @property
    def primary(self) -> str:
        return self._source.primary

    @cached
    def association(self) -> MethodResult | None:
        result = self._source.association
        return result and self._blanked_result(result, "")

    @cached
    def lead_association(self) -> pd.DataFrame | None:
        rows = self._source.lead_association
        return None if rows is None else self._blanked(rows, "")

    @cached
    def relations(self) -> Relations:
        """The source's. They rest on other participants than its estimates do, so pass `disclosure.relations`."""
        return self._source.relations

    @cached
    def subgroups(self) -> dict[str, SubgroupAnalysis]:
        """The source's, which pass `disclosure.relations` likewise."""
        return self._source.subgroups

    @property
    def described(self) -> Panel:
        return self.disclosure.described

    @cached
    def checks(self) -> Checks:
        """The checks, without the mean fitted values by bin of an outcome whose means are not all shown."""
        checks = self._source.checks
        affected = {outcome for outcome, _, _ in self.disclosure.suppression.rows}
        return replace(checks, residuals=checks.residuals[~checks.residuals["outcome"].isin(affected)])

    @cached
    def notes(self) -> tuple[Note, ...]:
        """The source's notes, with those on what is missing made from the merged groups."""
        source = self._source
        notes = list(source.notes)
        theirs = None
        if not unsupported(self.panel, "patterns"):
            theirs = source.attempt("The missingness diagnostics", lambda: source.missingness.associations.notes)
        if theirs is not None:
            notes = [*(note for note in notes if note not in theirs), *self.missingness.associations.notes]
        return distinct([*notes, *self._own_notes])

    def _hidden(self, table: pd.DataFrame, method: str) -> "pd.Series[bool]":
        labels = list(table[KEYS].itertuples(index=False, name=None))
        return pd.Series(self.panel.hides(method, labels), table.index, bool)

    def _blanked(self, table: pd.DataFrame, method: str) -> pd.DataFrame:
        """Return a table whose withheld estimates keep their rows, without numbers."""
        if not self.panel.withheld:
            return table
        hidden = self._hidden(table, method)
        table = table.assign(withheld=hidden & table["estimate"].notna())
        table.loc[hidden, table.select_dtypes(float).columns] = np.nan
        return table

    def _blanked_result(self, result: MethodResult, method: str) -> MethodResult:
        """Return a result whose withheld estimates are blank, and whose withheld curves are gone."""
        if not isinstance(result, CurveResult):
            return replace(result, estimates=self._blanked(result.estimates, method))
        rows = result.estimates
        points = result.tipping_points
        return replace(
            result, estimates=rows[~self._hidden(rows, method)], tipping_points=points[~self._hidden(points, method)]
        )
