"""The clinical outcome on the assays, by complete cases and by imputation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.data.roles.clinical import Clinical
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Heading, Notes, Paragraph, TableBlock, table
from fimlreport.notes import counted
from fimlreport.record.association import shown_rows
from fimlreport.spec.formula import names_in

MODELS = {"gaussian": "linear regression", "binomial": "logistic regression", "cox": "Cox regression"}
MEASURES = {"gaussian": "Coefficient", "binomial": "Odds ratio", "cox": "Hazard ratio"}


def _ratio(row: Any) -> str:
    if np.isnan(row.estimate):
        return words.estimate_text(row)
    return words.ratio_text(row.ratio, row.ratio_ci_low, row.ratio_ci_high)


def response_text(clinical: Clinical) -> str:
    """Return the clinical outcome in words: 'score', 'status being case', 'the time to event (days, died being 1)'."""
    event = f" being {clinical.event}" if clinical.event else ""
    if clinical.family == "cox":
        return f"the time to event ({', '.join(clinical.response)}{event})"
    return clinical.label + event


def association_text(panel: Panel, term: str) -> str:
    """Name a term's estimate, as in 'odds ratio of status being case for one unit of protein'."""
    clinical = panel.clinical
    assert clinical is not None
    variable = clinical.variables.get(term)
    change = f"one unit of {words.scaled_name(term, variable.transform)}" if variable else term
    if clinical.family == "gaussian":
        return f"difference in {clinical.label} for {change}"
    return f"{MEASURES[clinical.family].lower()} of {clinical.event_text} for {change}"


def adjustment_text(clinical: Clinical, term: str) -> str:
    """Say what a term is adjusted for, as 'is adjusted for age, and '; nothing if it is the only one."""
    others = [name for name in names_in(clinical.terms) if name not in clinical.reported_terms[term].predictors]
    return words.adjusted_text(others)


def model_columns_text(count: int) -> str:
    """Name the association's complete cases, who need not be those of the outcomes."""
    return f"{counted(count, 'participant')} with every column of that model"


def association_table(analysis: Analysis) -> TableBlock | None:
    panel = analysis.panel
    clinical = panel.clinical
    result = analysis.association
    if clinical is None or result is None:
        return None
    rows = shown_rows(result.estimates)
    rows = rows.iloc[np.argsort(rows["term"].factorize()[0], kind="stable")]
    measure = MEASURES[clinical.family]
    cells: Cells = {
        "Term": lambda row: row.term,
        "Method": lambda row: words.method_name(row.method),
        words.interval_heading(panel, measure): words.estimate_text if clinical.family == "gaussian" else _ratio,
        "p": lambda row: words.p_value(row.p_value),
        "n": lambda row: words.count(row.n),
        "Missing information": lambda row: words.percent(row.fraction_missing_information),
    }
    scales = [words.scaled_name(name, each.transform) for name, each in clinical.variables.items() if each.transform]
    caption = (
        f"Association with {response_text(clinical)}, by {MODELS[clinical.family]}. Each {measure.lower()} is for one"
        " unit of a number, or for a level against the first, with the other terms held fixed."
    )
    if scales:
        caption += f" Analysed as {', '.join(scales)}."
    if clinical.left_out:
        caption += f" Among those still at risk at {clinical.landmark}."
    return table(caption, rows, cells, 2)


def association(analysis: Analysis) -> Iterator[Block]:
    """Yield the association's notes, table and forest plot, if the study has a clinical outcome."""
    clinical = analysis.panel.clinical
    result = analysis.association
    shown = association_table(analysis)
    if clinical is None or result is None or shown is None:
        return
    yield Heading(f"Association with {response_text(clinical)}")
    imputed = " Missing values are imputed under this same model, so they carry their relation to the outcome."
    yield Paragraph(
        f"Complete cases are those with every column of this model.{imputed if analysis.imputed else ''}"
        " An association does not show a cause."
    )
    yield Notes(result.notes)
    yield shown
    if figure := association_figure(analysis.panel, shown.data):
        yield figure


def association_figure(panel: Panel, rows: pd.DataFrame, width: float = 0) -> Figure | None:
    """Return a forest plot of the association's rows, or None if none has an estimate."""
    from fimlreport.display.figures.canvas import WIDTH
    from fimlreport.display.figures.forest import forest

    clinical = panel.clinical
    if clinical is None or not len(rows := rows.dropna(subset="estimate")):
        return None
    # Terms have different units, so each is drawn per SD of its column, or per level.
    spreads = {name: np.nanstd(each.values) for name, each in clinical.variables.items() if not each.levels}
    per = rows["term"].map(spreads).fillna(1)
    points = rows.assign(group="", label=rows["term"] + np.where(rows["term"].isin(spreads), ", per SD", ""))
    points[["estimate", "ci_low", "ci_high"]] = points[["estimate", "ci_low", "ci_high"]].mul(per, axis=0)
    scale = "Coefficient"
    if clinical.family != "gaussian":
        scale = f"Log {MEASURES[clinical.family].lower()} of {clinical.event_text}"
    caption = f"Points are estimates, and lines their {words.level_text(panel)} intervals. Zero is no association."
    alt = f"Forest plot of each term's association with {response_text(clinical)}, by method."
    canvas = forest(points, list(rows["method"].unique()), scale, width=width or WIDTH)
    return Figure(canvas, "Each term, by each method", caption, alt, rows)
