"""An analysis as its pages show it: without the estimates that are one participant's value."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.disclosure.single_participants import withheld_rows
from fimlreport.models.fiml import Fiml
from fimlreport.models.rows import described
from fimlreport.notes import Note, distinct, listed, warning
from fimlreport.results.estimates import KEYS, MethodResult
from fimlreport.results.sensitivity import CurveResult

if TYPE_CHECKING:
    from fimlreport.analysis.study import Analysis


def shown(analysis: "Analysis") -> "Analysis":
    """A copy that shares the fits and the imputations. Its panel blanks any table that is made from them later."""
    panel = analysis.panel
    if panel.spec.include_participants or panel.withheld or not (rows := withheld_rows(panel)):
        return analysis
    other = type(analysis)(replace(panel, withheld=rows))
    other.notes = distinct([*analysis.notes, *_notes(other.panel)])
    for name in ("fiml", "fullest"):
        _share_fits(getattr(analysis, name), getattr(other, name))
    if "mi" in vars(analysis):  # a cached_property keeps its value in vars()
        vars(other.mi).update({name: kept for name, kept in vars(analysis.mi).items() if name in ("model", "_stages")})
    for method, result in analysis.results.items():
        if method != "delta":  # its grid shows the tipping points, and it is only arithmetic on the fit
            other._results[method] = _blanked(other.panel, method, result)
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


def _share_fits(fitted: Fiml, other: Fiml) -> None:
    """Each model is given the other's panel, so that nothing leads back to the one that withholds nothing."""
    made = {name: vars(fitted)[name] for name in ("model", "joint") if name in vars(fitted)}
    moved = {id(model): replace(model, design=replace(model.design, panel=other.panel)) for model in made.values()}
    vars(other).update({name: moved[id(model)] for name, model in made.items()})


def _blanked(panel: Panel, method: str, result: MethodResult) -> MethodResult:
    """Estimates keep their rows, without numbers. A curve that is withheld has no rows."""

    def hidden(table: pd.DataFrame) -> "pd.Series[bool]":
        return pd.Series(panel.hides(method, list(table[KEYS].itertuples(index=False, name=None))), table.index, bool)

    if isinstance(result, CurveResult):
        rows = result.estimates
        points = result.tipping_points
        return replace(result, estimates=rows[~hidden(rows)], tipping_points=points[~hidden(points)])
    table = result.estimates.copy()
    table.loc[hidden(table), table.select_dtypes(float).columns] = np.nan
    return replace(result, estimates=table)
