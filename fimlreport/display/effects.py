"""The `focus` effects as tables and forest plots, for any set of methods."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Cells, Figure, TableBlock, keyed_table, table
from fimlreport.methods.registry import LEAD_ORDER
from fimlreport.models.rows import AVERAGE, MEAN, focus_terms
from fimlreport.notes import listed
from fimlreport.results.estimates import KEYS, Label

UNMOVED = 1e-4  # standard errors, under which two estimates are the same
SAME_SCALE = 5  # outcomes whose SDs differ by more are drawn in SDs


def key_cells(panel: Panel, rows: pd.DataFrame, spoken: bool = True) -> Cells:
    """Return the columns that say which row is which, without any that is the same throughout."""
    cells: Cells = {}
    by_visit = bool(panel.visits) and set(rows["time"]) != {AVERAGE}
    if len(panel.outcomes) > 1 or not by_visit:
        cells["Outcome"] = lambda row: str(row.outcome)
    if by_visit:
        cells["Visit"] = lambda row: words.visit_text(panel, row.time)
    elif rows["time"].nunique() > 1:
        cells["Time"] = lambda row: str(row.time)
    if rows["term"].nunique() > 1:
        cells["Effect" if spoken else "Term"] = lambda row: (
            words.term_text(panel, row.term) if spoken else str(row.term)
        )
    return cells


def about_means(panel: Panel) -> bool:
    """Return whether the study estimates means, and no effect."""
    return focus_terms(panel) == (MEAN,)


def subject(panel: Panel, outcome: str = "") -> str:
    """Say what the focus rows are: 'Effect of arm (drug vs placebo)', 'Mean'. It names `outcome`, or the only one."""
    terms = focus_terms(panel)
    if not outcome and len(panel.outcomes) == 1:
        outcome = panel.outcomes[0]
    name = outcome and words.outcome_text(panel, outcome)
    if panel.focus is None or about_means(panel):
        return words.capitalised(words.mean_text(panel, outcome)) if outcome else "Mean"
    if outcome in panel.events:
        name = f"the {name}"
    if panel.focus.levels is None:
        what = f"Effect {words.term_text(panel, terms[0])}"
    else:
        what = f"Effect of {panel.focus.name}"
        if len(terms) == 1:
            what += f" ({words.term_text(panel, terms[0])})"
    return f"{what} on {name}" if name else what


def label_of(row: Any) -> Label:
    return row.outcome, row.time, row.term


def row_of_largest(rows: pd.DataFrame, values: "pd.Series[Any]") -> Any:
    """Return the row with the largest of `values`, as a named tuple. `values` has some or all of the rows' index."""
    return next(rows.loc[[values.idxmax()]].itertuples())


def chosen_rows(rows: pd.DataFrame, most: int, kept: Label | None = None) -> tuple[pd.DataFrame, str]:
    """Return at most `most` of these rows of `Analysis.gains`, and a sentence on which, with a leading space.

    The row labelled `kept` is among them.
    """
    if len(known := rows.dropna(subset="estimate")) <= most:
        return (rows if len(rows) <= most else known), ""
    rank = known["p_value"]
    which = "with the smallest p"
    for other in ("available", "complete"):
        moves = (known["estimate"] - known[f"{other}_estimate"]).abs() / known["se"]
        if moves.max() > UNMOVED:
            rank = -moves
            which = f"where {other} cases differ most"
    remark = f" These are the {most} of {len(known)} {which}."
    if kept:
        rank = rank.mask((known[KEYS] == list(kept)).all(axis=1), -np.inf)
        remark = f" Of {len(known)}, these are the one that leads the summary, and the {most - 1} others {which}."
    return known.loc[rank.sort_values().index[:most].sort_values()], remark


def effect_text(panel: Panel, label: Label) -> str:
    """Return one `focus` row in words: 'difference (drug vs placebo) in protein at month 6', 'mean of protein'."""
    outcome, time, term = label
    place = words.place_text(panel, words.outcome_text(panel, outcome), time)
    if term == MEAN or panel.focus is None:
        return place if outcome in panel.events else f"mean of {place}"
    if outcome in panel.events:
        place = f"the {place}"
    if panel.focus.levels is None:
        return f"difference in {place} {words.term_text(panel, term)}"
    return f"difference ({words.term_text(panel, term)}) in {place}"


def scale_remark(panel: Panel) -> str:
    """Return sentences on transformed and binary outcomes, each with a leading space; or nothing."""
    return _transforms_remark(panel) + _binary_remark(panel)


def _binary_remark(panel: Panel) -> str:
    if not panel.events:
        return ""
    means = "changes in proportions" if panel.spec.baseline else "proportions"
    effects = ", and effects are differences in proportions" if panel.focus else ""
    verb = "is" if len(panel.events) == 1 else "are"
    return f" Since {listed(panel.events, 3)} {verb} binary, means are {means}{effects}."


def _transforms_remark(panel: Panel) -> str:
    scales = dict.fromkeys(filter(None, panel.transforms))
    if len(set(panel.transforms)) == 1:
        return "".join(f" Outcomes are on the {scale} scale." for scale in scales)
    named = (
        listed((o for o, t in zip(panel.outcomes, panel.transforms, strict=True) if t == scale), 3) for scale in scales
    )
    return "".join(f" On the {scale} scale: {names}." for scale, names in zip(scales, named, strict=True))


def intervals_caption(panel: Panel, title: str = "") -> str:
    """Return the caption of a table of intervals, with a remark on the outcomes' scales."""
    return f"{title or subject(panel)}, with {words.level_text(panel)} intervals.{scale_remark(panel)}"


def side_by_side(
    panel: Panel, rows: pd.DataFrame, caption: str, name: Callable[[str], str] = words.method_name, lead: str = ""
) -> TableBlock:
    """Return a table with a line for each effect and a column for each method. A page sets the `lead` first."""
    methods = list(dict.fromkeys(rows["method"]))
    wide = rows[KEYS].drop_duplicates()
    # Numbers share their decimals across outcomes of one scale, but a far more precise one keeps its own.
    own = rows.groupby("outcome")["se"].transform("median")
    overall = rows["se"].dropna().median()
    like = np.fmin(own.mask(own.between(overall / 2, overall * 2), overall), 10 * rows["se"])
    texts = {
        (row.method, *label_of(row)): words.estimate_text(row, se)
        for row, se in zip(rows.itertuples(), like, strict=True)
    }
    keys = key_cells(panel, wide)
    cells: Cells = {", ".join(keys).capitalize(): lambda row: ", ".join(cell(row) for cell in keys.values())}
    for method in methods:
        cells[name(method)] = lambda row, method=method: texts.get((method, *row), words.NOTHING)  # type: ignore[misc]
    lead = next((method for method in (lead, *LEAD_ORDER) if method in methods), "")
    return replace(table(caption, wide, cells), data=rows, lead_column=1 + methods.index(lead) if lead else 0)


def estimates_table(
    panel: Panel, rows: pd.DataFrame, caption: str, spoken: bool = False, name: Callable[[str], str] = words.method_name
) -> TableBlock:
    """Return a table of these estimates, with their standard errors, df, p-values and counts."""
    keys = key_cells(panel, rows, spoken)
    if rows["method"].nunique() > 1:
        keys["Method"] = lambda row: name(row.method)
    cells: Cells = {
        words.interval_heading(panel): words.estimate_text,
        "SE": lambda row: words.number(row.se),
        "df": lambda row: words.count(row.df),
        "p": lambda row: words.p_value(row.p_value),
        "n": lambda row: words.count(row.n),
    }
    if "ratio" in rows and rows["ratio"].notna().any():
        cells["Back-transformed"] = words.back_transformed
    return keyed_table(caption, rows, keys, cells)


def _axis_label(panel: Panel, rows: pd.DataFrame) -> str:
    if len(panel.events) < len(panel.outcomes) or about_means(panel):
        return subject(panel, rows["outcome"].iloc[0] if rows["outcome"].nunique() == 1 else "")
    terms = focus_terms(panel)
    return "Difference in proportions" + (f" ({words.term_text(panel, terms[0])})" if len(terms) == 1 else "")


def forest_figure(panel: Panel, rows: pd.DataFrame, title: str, remark: str = "", width: float = 0) -> Figure | None:
    """Return a forest plot of these `focus` rows of the estimates, or None if none has a number."""
    from fimlreport.display.figures.canvas import WIDTH
    from fimlreport.display.figures.forest import forest

    if rows["estimate"].isna().all():
        return None
    methods = list(dict.fromkeys(rows.dropna(subset="estimate")["method"]))
    several = rows["term"].nunique() > 1 or len(focus_terms(panel)) > 1
    order = {term: place for place, term in enumerate(focus_terms(panel))}
    if width:  # on the first screen, where the leading effect comes first
        order = {term: place for place, term in enumerate(rows["term"].unique())}
    rows = rows.sort_values("term", key=lambda terms: terms.map(order), kind="stable")
    points = rows.assign(
        group=[words.term_text(panel, term) if several else "" for term in rows["term"]],
        label=[words.axis_text(panel, *slot) for slot in zip(rows["outcome"], rows["time"], strict=True)],
    )
    label = _axis_label(panel, rows)
    is_mean = about_means(panel)
    spreads = rows["outcome"].map(_spreads(panel))
    far_apart = is_mean and rows["outcome"].nunique() > 1 and np.ptp(rows["estimate"].dropna()) > 3 * spreads.max()
    unlike = spreads.max() > SAME_SCALE * spreads.min()
    if (unlike or far_apart) and len(panel.events) < len(panel.outcomes):
        chief = next((method for method in LEAD_ORDER if method in methods), methods[-1])
        centres = points[points["method"] == chief].set_index(KEYS)["estimate"].rename("origin")
        origin = points.join(centres, on=KEYS)["origin"] if is_mean else 0
        points[["estimate", "ci_low", "ci_high"]] = (
            points[["estimate", "ci_low", "ci_high"]].sub(origin, axis=0).div(spreads, axis=0)
        )
        label = f"SDs from the mean by {words.method_name(chief, True)}" if is_mean else f"{label}, in SDs"
        remark += " Each outcome is drawn in its own standard deviations."
    names = listed(words.method_name(method, True) for method in methods)
    caption = f"Points are estimates, and lines their {words.level_text(panel)} intervals."
    alt = f"Forest plot of {len(points) // len(methods)} estimates with their intervals, by {names}."
    return Figure(
        forest(points, methods, label, zero=not is_mean, width=width or WIDTH), title, caption + remark, alt, rows
    )


def _spreads(panel: Panel) -> dict[str, float]:
    """Return each outcome's standard deviation, by which its axis may be scaled."""
    blocks = (block[~np.isnan(block)] for block in np.split(panel.y, len(panel.outcomes), axis=1))
    return {
        name: (block.std() if len(block) else 0) or np.nan for name, block in zip(panel.outcomes, blocks, strict=True)
    }
