"""An analysis as its pages show it: without the estimates that are one participant's value."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.disclosure.single_participants import withheld_rows
from fimlreport.models.rows import described
from fimlreport.notes import Note, distinct, listed, warning
from fimlreport.results.estimates import KEYS, MethodResult
from fimlreport.results.sensitivity import CurveResult


def shown(analysis: Analysis) -> Analysis:
    """Return the analysis that pages show, which lacks any estimate that is one participant's value."""
    if "shown" not in analysis.cache:
        analysis.cache["shown"] = _withholding(analysis)
    found: Analysis = analysis.cache["shown"]
    return found


def _withholding(analysis: Analysis) -> Analysis:
    """Return a copy that shares the fits and the imputations. Its panel blanks any table that is made from them."""
    panel = analysis.panel
    if panel.spec.include_participants or panel.withheld or not (rows := withheld_rows(panel)):
        return analysis
    other = Analysis(replace(panel, withheld=rows))
    other.cache["notes"] = distinct([*analysis.notes, *_notes(other.panel)])
    other.fiml.adopt_fits(analysis.fiml)
    other.fullest.adopt_fits(analysis.fullest)
    if "mi" in analysis.cache:
        other.mi.cache.update(analysis.mi.cache)
    for method, result in analysis.results.items():
        if method != "delta":  # its grid shows the tipping points, and it is only arithmetic on the fit
            other.finished[method] = _blanked(other.panel, method, result)
    return other


def _notes(panel: Panel) -> list[Note]:
    if not (rows := [row for row in panel.withheld if row.method is None]):
        return []
    outcomes = listed(name for name in panel.outcomes if any(row.outcome == name for row in rows))
    terms = described(panel, sorted(row.term.label for row in rows))
    message = (
        f"Some estimates for {outcomes} are not shown, because a level has only one participant's value, which "
        f"{terms} would reveal. estimates.csv has them, and so does a "
        "report with 'include_participants: true'."
    )
    return [warning("withheld", message)]


def _blanked(panel: Panel, method: str, result: MethodResult) -> MethodResult:
    """Return a result whose withheld estimates keep their rows without numbers, and whose withheld curves are gone."""

    def hidden(table: pd.DataFrame) -> "pd.Series[bool]":
        return pd.Series(panel.hides(method, list(table[KEYS].itertuples(index=False, name=None))), table.index, bool)

    if isinstance(result, CurveResult):
        rows = result.estimates
        points = result.tipping_points
        return replace(result, estimates=rows[~hidden(rows)], tipping_points=points[~hidden(points)])
    table = result.estimates.copy()
    table.loc[hidden(table), table.select_dtypes(float).columns] = np.nan
    return replace(result, estimates=table)
