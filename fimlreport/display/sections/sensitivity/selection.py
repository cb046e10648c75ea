"""The selection model's curves and tipping points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Heading, Notes, Paragraph, TableBlock, table
from fimlreport.display.effects import effect_text, key_cells, label_of, subject
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.rows import MEAN
from fimlreport.results.estimates import KEYS
from fimlreport.results.sensitivity import CurveResult

CURVE = [*KEYS, "shifted"]
MOST_DRAWN = 2


def selection_model(analysis: Analysis) -> Iterator[Block]:
    """Yield the selection model's estimates over the assumed log odds, if it ran."""
    result = analysis.results.get("selection")
    panel = analysis.panel
    if not isinstance(result, CurveResult) or not (len(result.estimates) or result.notes):
        return
    loss = "dropping out at a visit" if panel.visits else "a value being missing"
    yield Heading("If the chance of losing a value depends on that value")
    text = (
        f"A selection model lets the odds of {loss} depend on the unseen value, as well as on what was measured. How"
        " strongly is assumed, not learned, and the answer leans on normal outcomes."
    )
    if panel.visits:
        text += " Gaps stay missing at random."
    if len(panel.outcomes) > 1:
        text += " One outcome is taken at a time."
    yield Paragraph(text)
    yield Notes(result.notes)
    if not len(points := result.tipping_points):
        return
    rows = focus_rows(panel, result.estimates)
    leading = _leading(panel, points)
    if len(fitted := rows.merge(leading[CURVE].head(1)).dropna(subset="estimate")):
        yield Paragraph(_range_text(panel, next(leading.itertuples()), fitted))
    figures = [_figure(panel, rows, leading.head(MOST_DRAWN))] if rows["delta"].nunique() > 1 else []
    yield Folded("The selection model's estimates", [*figures, _ranges(panel, rows, points)])


def _leading(panel: Panel, points: pd.DataFrame) -> pd.DataFrame:
    """Return each effect at its last visit, the most easily overturned first."""
    last = points.drop_duplicates(["outcome", "term", "shifted"], keep="last") if panel.visits else points
    return last.iloc[
        np.lexsort([-last["values_shifted"], last["delta_in_sd"].abs().fillna(np.inf), ~last["excludes_zero"]])
    ]


def _times(log_odds: float) -> str:
    return words.ratio_number(np.exp(min(log_odds, 500)))


def _range_text(panel: Panel, point: Any, rows: pd.DataFrame) -> str:
    if rows["delta"].nunique() == 1:
        only = next(rows.itertuples())
        return (
            f"With log odds of {only.delta:g}, the {effect_text(panel, label_of(point))} is"
            f" {words.estimate_text(only)}."
        )
    moved = words.span(rows["estimate"].min(), rows["estimate"].max(), rows["se"].median())
    among = f" (for {point.shifted} only)" if point.shifted != "all" else ""
    low, high = (_times(end * point.residual_sd) for end in (rows["delta"].min(), rows["delta"].max()))
    text = (
        f"If a value that is {words.number(point.residual_sd)} higher (about a residual SD) has from {low} to {high}"
        f" times the odds of being lost{among}, the {effect_text(panel, label_of(point))} runs from {moved}."
    )
    if point.term == MEAN:
        return text
    interval = f"Its {words.level_text(panel)} interval"
    if np.isnan(point.delta):
        return f"{text} {interval} {'excludes' if point.excludes_zero else 'includes'} zero throughout."
    return (
        f"{text} {interval} would {'include' if point.excludes_zero else 'exclude'} zero"
        f" {'above' if point.delta > 0 else 'below'} {_times(point.delta * point.residual_sd)} times the odds."
    )


def _figure(panel: Panel, rows: pd.DataFrame, drawn: pd.DataFrame) -> Figure:
    from fimlreport.display.figures.sensitivity import Trace, delta_curves

    traces = []
    is_mean = bool((drawn["term"] == MEAN).all())
    drawn = drawn.head(1) if is_mean or drawn["residual_sd"].max() > 5 * drawn["residual_sd"].min() else drawn
    point: Any
    for place, point in enumerate(drawn.itertuples()):
        title = words.place_text(panel, point.outcome, point.time)
        if drawn["term"].nunique() > 1:
            title += f", {words.term_text(panel, point.term)}"
        if point.shifted != "all":
            title += f", {point.shifted}"
        own = rows.merge(drawn[CURVE].iloc[[place]]).sort_values("delta")
        traces.append(Trace(title, "Log odds for each unit", own, point.delta))
    caption = (
        f"The line joins the estimates, and the band their {words.level_text(panel)} intervals. Right of zero, high"
        " values are the ones that tend to be lost. The dotted line is FIML"
    )
    caption += "; a diamond marks where the interval meets zero." if drawn["delta"].notna().any() else "."
    canvas = delta_curves(traces, "Mean" if is_mean else "Effect", "selection", zero=not is_mean)
    alt = "Estimates and intervals against the assumed log odds of being lost."
    return Figure(canvas, f"{subject(panel)} under the selection model", caption, alt, rows)


def _ranges(panel: Panel, rows: pd.DataFrame, points: pd.DataFrame) -> TableBlock:
    ranges = rows.groupby(CURVE, sort=False).agg(
        first=("delta", "min"),
        last=("delta", "max"),
        low=("estimate", "min"),
        high=("estimate", "max"),
        se=("se", "median"),
    )
    data = points[[*CURVE, "delta"]].join(ranges, on=CURVE)
    cells = key_cells(panel, data)
    if data["shifted"].nunique() > 1:
        cells["For"] = lambda row: row.shifted
    count = len(cells)
    cells["Log odds tried"] = lambda row: words.span(row.first, row.last)
    cells["Estimates"] = lambda row: words.span(row.low, row.high, row.se)
    if (data["term"] != MEAN).any():
        cells["Tipping point"] = lambda row: "none in range" if np.isnan(row.delta) else words.number(row.delta)
    return table("Each effect under the selection model. Log odds are for one unit of the outcome.", data, cells, count)
