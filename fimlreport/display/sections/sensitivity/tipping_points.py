"""Which curves a report leads with, and its answer to how wrong the assumptions would have to be."""

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.effects import effect_text, label_of
from fimlreport.display.sections.headline import excludes_zero, headline_rows
from fimlreport.display.sections.sensitivity.shift_text import FAR, amount, group_text, whose
from fimlreport.models.rows import MEAN
from fimlreport.results.estimates import KEYS
from fimlreport.results.sensitivity import Curve, Curves

ASSUMED = "The model predicts missing values from similar participants; the data cannot show whether it is right."
ALIKE = "That shifts every group alike, so much of it cancels; a shift in one group alone may tip it far sooner."
RULER = "A residual SD is the usual spread among similar participants."


def headline_curves(analysis: Analysis) -> Curves:
    """Return the focus curves; with ordered visits, each effect's at the last visit that a shift reaches."""
    curves = analysis.sensitivity.delta.focus_curves
    panel = analysis.panel
    if not (panel.visits and panel.ordered and len(curves)):
        return curves
    return curves.take(curves.table["time"] == curves.table.groupby(["outcome", "term"])["time"].transform("last"))


def leading_curves(analysis: Analysis) -> list[Curve]:
    """Return one effect under each of its shifts, the nearest tipping point first.

    It is the effect that is most easily overturned among those whose intervals exclude zero, or else among all.
    """
    if not len(curves := headline_curves(analysis)):
        return []
    points = curves.tipping_points
    distance = points["delta_in_sd"].abs().fillna(np.inf).to_numpy()
    if (points["term"] == MEAN).all():
        order = np.argsort(-(curves.table["slope"] * curves.table["ruler"] / curves.table["se"]).abs(), kind="stable")
    else:
        order = np.lexsort([distance, ~points["excludes_zero"].to_numpy(bool)])
    keys = points[KEYS].to_numpy()[order]
    return [curves[place] for place in np.asarray(order)[(keys == keys[0]).all(axis=1)]]


def how_wrong(analysis: Analysis) -> str:
    """Answer how wrong the assumptions would have to be; say nothing if `delta` did not run or no value is missing."""
    panel = analysis.panel
    if "delta" not in analysis.results or not panel.unmeasured.any():
        return ""
    if not (leading := leading_curves(analysis)):
        reached = "No missing value that the study shifts bears on an estimable effect."
        return reached if analysis.gains["estimate"].notna().any() else ""
    if leading[0].row.term == MEAN:
        return f"{ASSUMED} {_moved_mean(leading[0])} {RULER}"
    near = abs(leading[0].tipping.delta_in_sd) <= FAR
    alike = bool(panel.focus and panel.focus.levels) and not any(each.shift.variables for each in leading)
    tipping = tipping_text(leading[: 1 if near else 2])
    parts = [ASSUMED, tipping, ALIKE if alike else "", _among_others(analysis, leading[0]), RULER if near else ""]
    return " ".join(filter(None, parts))


def _moved_mean(curve: Curve) -> str:
    panel = curve.panel
    row = curve.row
    lower = next(curve.at(-row.ruler).itertuples())
    return (
        f"If {whose(panel, curve.shift)} were {amount(panel, curve.shift, -row.ruler, 1)} than the model predicts,"
        f" the {effect_text(panel, label_of(row))} would be {words.estimate_text(lower, row.se)} in place of"
        f" {words.number(row.estimate, row.se)}."
    )


def tipping_text(curves: list[Curve]) -> str:
    """Return a sentence on one effect's tipping points under these shifts."""
    panel = curves[0].panel
    first = curves[0].tipping
    interval = f"{words.level_text(panel)} interval for the {effect_text(panel, label_of(first))}"
    change = "include" if first.excludes_zero else "exclude"
    near = [curve for curve in curves if abs(curve.tipping.delta_in_sd) <= FAR]
    if not near:
        size = "" if all(np.isnan(curve.tipping.delta) for curve in curves) else f" of up to {FAR} residual SDs"
        values = " or in ".join(dict.fromkeys(whose(panel, curve.shift) for curve in curves))
        return f"There is no tipping point: no shift{size} in {values} makes the {interval} {change} zero."
    sizes = [amount(panel, each.shift, each.tipping.delta, each.tipping.delta_in_sd) for each in near]
    text = (
        f"The {interval} would {change} zero if {whose(panel, near[0].shift)} were {sizes[0]} than the model predicts"
    )
    for curve, size in zip(near[1:], sizes[1:], strict=True):
        text += f", or {f'those where {group_text(curve.shift)}' if curve.shift.where else 'all'} were {size}"
    return f"{text}."


def _among_others(analysis: Analysis, curve: Curve) -> str:
    points: pd.DataFrame = headline_curves(analysis).tipping_points.drop_duplicates(KEYS)
    clear = int(points["excludes_zero"].sum())
    rows = headline_rows(analysis)
    if np.isnan(curve.tipping.delta):
        return ""
    if clear > 1:
        return f"Of the {clear} effects that exclude zero and have missing values, that is the most easily overturned."
    if not clear and (safe := int(excludes_zero(rows).sum())):
        return (
            f"The {'effect that excludes zero has' if safe == 1 else 'effects that exclude zero have'} no value to"
            " shift."
        )
    return ""
