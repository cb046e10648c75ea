"""The selection model's curves and tipping points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.comparison import focus_rows
from fimlreport.analysis.rows import MEAN
from fimlreport.analysis.session import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Heading, Notes, Paragraph, Table, folded_if_long, table
from fimlreport.display.effects import key_cells, subject
from fimlreport.display.sections.sensitivity.phrases import effect_text
from fimlreport.results.estimates import KEYS
from fimlreport.results.sensitivity import CurveResult

CURVE = [*KEYS, "shifted"]
MOST_DRAWN = 2


def selection_model(analysis: Analysis) -> Iterator[Block]:
    result, panel = analysis.results.get("selection"), analysis.panel
    if not isinstance(result, CurveResult) or not (len(result.estimates) or result.notes):
        return
    loss = "dropping out at a visit" if panel.visits else "a value being missing"
    known = "the previous values" if panel.visits else "the outcomes that everyone has"
    yield Heading("If the chance of losing a value depends on that value")
    yield Paragraph(
        f"A selection model lets the log odds of {loss} rise by a fixed amount for each unit of the unseen value,"
        f" beside estimated effects of the predictors and {known}. At zero it is FIML; above zero, high values are the"
        " ones that tend to be lost. The amount is assumed, not learned, and the model leans on normal outcomes."
        + " Gaps stay missing at random." * bool(panel.visits)
        + " One outcome is taken at a time." * (len(panel.outcomes) > 1)
    )
    yield Notes(result.notes)
    if not len(points := result.tipping_points):
        return
    rows, leading = focus_rows(panel, result.estimates), _leading(panel, points)
    if len(fitted := rows.merge(leading[CURVE].head(1)).dropna(subset="estimate")):
        yield Paragraph(_verdict(panel, next(leading.itertuples()), fitted))
    if rows["delta"].nunique() > 1:
        yield _figure(panel, rows, leading.head(MOST_DRAWN))
    yield folded_if_long("Selection model, by effect", _ranges(panel, rows, points), 8)


def _leading(panel: Panel, points: pd.DataFrame) -> pd.DataFrame:
    """Each effect at its last visit, the most easily overturned first."""
    last = points.drop_duplicates(["outcome", "term", "shifted"], keep="last") if panel.visits else points
    return last.iloc[
        np.lexsort([-last["values_shifted"], last["delta_in_sd"].abs().fillna(np.inf), ~last["excludes_zero"]])
    ]


def _verdict(panel: Panel, point: Any, rows: pd.DataFrame) -> str:
    ends = words.span(rows["delta"].min(), rows["delta"].max())
    if rows["delta"].nunique() == 1:
        only = next(rows.itertuples())
        return f"With log odds of {only.delta:g}, {effect_text(panel, point)} is {words.estimate_text(only)}."
    moved = words.span(rows["estimate"].min(), rows["estimate"].max(), rows["se"].median())
    among = f" (for {point.shifted} only)" * (point.shifted != "all")
    text = f"With log odds from {ends}{among}, {effect_text(panel, point)} runs from {moved}."
    if point.term == MEAN:
        return text
    interval = f"Its {words.level_text(panel)} interval"
    if np.isnan(point.delta):
        return f"{text} {interval} {'excludes' if point.excludes_zero else 'includes'} zero at each value tried."
    return (
        f"{text} {interval} would {'include' if point.excludes_zero else 'exclude'} zero beyond"
        f" {words.number(point.delta)}, where a value one residual SD {'higher' if point.delta > 0 else 'lower'} has"
        f" {words.number(np.exp(min(abs(point.delta_in_sd), 500)))} times the odds of being lost."
    )


def _figure(panel: Panel, rows: pd.DataFrame, drawn: pd.DataFrame) -> Figure:
    from fimlreport.display.figures.sensitivity import Trace, delta_curves

    traces, is_mean = [], bool((drawn["term"] == MEAN).all())
    drawn = drawn.head(1) if is_mean or drawn["residual_sd"].max() > 5 * drawn["residual_sd"].min() else drawn
    point: Any
    for place, point in enumerate(drawn.itertuples()):
        title = words.place_text(panel, point.outcome, point.time)
        title += f", {words.term_text(panel, point.term)}" * (drawn["term"].nunique() > 1)
        title += f", {point.shifted}" * (point.shifted != "all")
        own = rows.merge(drawn[CURVE].iloc[[place]]).sort_values("delta")
        traces.append(Trace(title, "Log odds for each unit", own, point.delta))
    caption = (
        f"The line joins the estimates, and the band their {words.level_text(panel)} intervals. The dotted line is FIML"
    )
    caption += "; a diamond marks where the interval meets zero." if drawn["delta"].notna().any() else "."
    canvas = delta_curves(traces, "Mean" if is_mean else "Effect", "selection", zero=not is_mean)
    alt = "Estimates and intervals against the assumed log odds of being lost."
    return Figure(canvas, f"{subject(panel)} under the selection model", caption, alt, rows)


def _ranges(panel: Panel, rows: pd.DataFrame, points: pd.DataFrame) -> Table:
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
