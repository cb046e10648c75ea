"""The clinical outcome on the assays, by complete cases and by imputation."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.data.roles.clinical import Clinical
from fimlreport.disclosure.single_participants import single_participant_terms
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Heading, Notes, Paragraph, TableBlock, table
from fimlreport.methods.association.estimates import landmark_text
from fimlreport.notes import counted, listed
from fimlreport.spec.formula import names_in

MODELS = {"gaussian": "linear regression", "binomial": "logistic regression", "cox": "Cox regression"}
MEASURES = {"gaussian": "Coefficient", "binomial": "Odds ratio", "cox": "Hazard ratio"}


def _ratio(row: Any) -> str:
    return words.ratio_text(row.ratio, row.ratio_ci_low, row.ratio_ci_high)


def response_text(clinical: Clinical) -> str:
    """Return the clinical outcome in words: 'score', 'status being case', 'the time to event (days, died being 1)'."""
    event = f" being {clinical.event}" if clinical.event else ""
    if clinical.family == "cox":
        return f"the time to event ({', '.join(clinical.response)}{event})"
    return clinical.label + event


def _shown_rows(panel: Panel, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["term"].isin(["Intercept", *single_participant_terms(panel, rows["term"])])]


def association_answer(analysis: Analysis) -> str:
    """Return the summary's answer on the association: the clearest assay's term, by each method."""
    panel = analysis.panel
    clinical = panel.clinical
    result = analysis.association
    if clinical is None or result is None:
        return ""
    rows = _shown_rows(panel, result.estimates)
    assays = [name for name, each in clinical.variables.items() if each.column in panel.outcomes]
    among = "assays" if (is_assay := rows["term"].isin(assays)).any() else "terms"
    rows = rows[is_assay] if is_assay.any() else rows
    if not len(known := rows.dropna(subset="estimate")):
        return f"The data give no estimate of the association with {response_text(clinical)}. The warnings say why."
    leading = analysis.lead_association
    fullest = known[known["method"].isin([] if leading is None else leading["method"])]
    fullest = fullest if len(fullest) else known
    lead: Any = next(fullest.nsmallest(1, "p_value").itertuples())
    text = words.estimate_text if clinical.family == "gaussian" else _ratio
    variable = clinical.variables.get(lead.term)
    term = f"one unit of {words.scaled_name(lead.term, variable.transform)}" if variable else lead.term
    others = [name for name in names_in(clinical.terms) if name not in clinical.reported_terms[lead.term].predictors]
    adjusted = f", adjusted for {listed(others, 4)}" if others else ""
    answer = (
        f"By {words.method_name(lead.method, True)}, the {MEASURES[clinical.family].lower()} for {term}, in the"
        f" model of {response_text(clinical)}{adjusted}, is {text(lead)}, with {words.p_phrase(lead.p_value)}."
    )
    for other in known[(known["term"] == lead.term) & (known["method"] != lead.method)].itertuples():
        if other.method == "mi":
            answer += f" Multiple imputation gives {text(other)}."
        else:
            answer += f" The {counted(cast(int, other.n), 'complete case')} give {text(other)}."
    if len(fullest) > 1:
        answer += f" Of {len(fullest)} {among}, that one is the clearest."
    return f"{answer} {landmark_text(clinical)}" if clinical.left_out else answer


def association_table(analysis: Analysis) -> TableBlock | None:
    panel = analysis.panel
    clinical = panel.clinical
    result = analysis.association
    if clinical is None or result is None:
        return None
    rows = _shown_rows(panel, result.estimates)
    rows = rows.iloc[np.argsort(rows["term"].factorize()[0], kind="stable")]
    measure = MEASURES[clinical.family]
    cells: Cells = {
        "Term": lambda row: row.term,
        "Method": lambda row: words.method_name(row.method),
        f"{measure} ({words.level_text(panel)} CI)": words.estimate_text if clinical.family == "gaussian" else _ratio,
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
    if withheld := single_participant_terms(analysis.panel, result.estimates["term"]):
        yield Paragraph(
            f"Not shown, because a level has only one participant, whose response it would reveal: {listed(withheld)}."
            " estimates.csv has every term."
        )
    yield shown
    if len(rows := shown.data.dropna(subset="estimate")):
        from fimlreport.display.figures.forest import forest

        # Terms have different units, so each is drawn per SD of its column, or per level.
        spreads = {name: np.nanstd(each.values) for name, each in clinical.variables.items() if not each.levels}
        per = rows["term"].map(spreads).fillna(1)
        points = rows.assign(group="", label=rows["term"] + np.where(rows["term"].isin(spreads), ", per SD", ""))
        points[["estimate", "ci_low", "ci_high"]] = points[["estimate", "ci_low", "ci_high"]].mul(per, axis=0)
        scale = "Coefficient"
        if clinical.family != "gaussian":
            scale = f"Log {MEASURES[clinical.family].lower()} of {clinical.event_text}"
        caption = (
            f"A point is an estimate and its line the {words.level_text(analysis.panel)} interval. Zero is no"
            " association."
        )
        alt = f"Forest plot of each term's association with {response_text(clinical)}, by method."
        yield Figure(
            forest(points, list(rows["method"].unique()), scale), "Each term, by each method", caption, alt, rows
        )
