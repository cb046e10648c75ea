"""The correlations between outcomes: among everyone, by each method, and within groups."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.disclosure.relations import ShownRelations
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Folded, Paragraph, folded_if_long, left_out, table
from fimlreport.display.sections.relations import tables
from fimlreport.display.sections.relations.sentences import HUNDREDTHS, correlation_answer, time_text
from fimlreport.methods.sensitivity.analyses import stacked
from fimlreport.record.relations import at_last_visit, correlation_finding
from fimlreport.relations.study import Relations

MOST_IN_FOREST = 6  # pairs; more are drawn as a matrix


def correlations(analysis: Analysis) -> Iterator[Block]:
    """Yield the strongest correlation, a figure, and tables by method and by group."""
    panel = analysis.panel
    relations = analysis.relations
    if len(panel.outcomes) < 2:
        return
    if not relations.methods:
        yield from left_out("The correlation between outcomes", relations.obstacle("available_case"))
        return
    shown = ShownRelations.of(analysis)
    rows = stacked([shown.correlations(method) for method in tables.compared_methods(relations)])
    answer = correlation_answer(panel, correlation_finding(shown))
    yield Paragraph(answer or "No pair of outcomes has a correlation to show: too few participants have both.")
    yield from tables.model_remarks(relations)
    if panel.predictors or panel.clinical:  # otherwise the summary has it
        yield from correlation_figure(shown)
    if len(panel.outcomes) > 4:
        rows = rows.sort_values("estimate", key=np.abs, ascending=False, kind="stable")
    given = " given the predictors" if panel.predictors else ""
    caption = (
        f"Correlations{given}, with {words.level_text(panel)} intervals. Available cases take each pair from those who"
        f" have both. A pair that hardly anyone has is not estimable.{tables.withheld_remark(rows, 'relations.csv')}"
    )
    together: Cells = {"Have both": lambda row: words.count(row.n_observed)}
    pairs: Cells = {"Pair": lambda row: _pair_text(relations, row)}
    yield folded_if_long("Every pair", tables.by_method(rows, relations.lead, caption, pairs, together, HUNDREDTHS), 10)
    yield from _by_group(shown)


def _pair_text(relations: Relations, row: Any) -> str:
    return f"{relations.terms[row.term].name} and {row.outcome}{time_text(relations.panel, row.time)}"


def correlation_figure(shown: ShownRelations) -> Iterator[Figure]:
    """Yield the last visit's correlations: a forest plot by method if they are few, and else the lead's matrix."""
    relations = shown.relations
    panel = shown.panel
    lead = at_last_visit(panel, shown.correlations(relations.lead))
    if not len(lead):
        return
    time = lead["time"].iloc[0]
    title = f"Correlations between outcomes{time_text(panel, time)}"
    if len(lead) <= MOST_IN_FOREST:
        rows = stacked([shown.correlations(method) for method in tables.compared_methods(relations)])
        rows = rows[rows["time"] == time]
        names = [f"{relations.terms[term].name}, {outcome}" for outcome, term in rows[["outcome", "term"]].to_numpy()]
        axis = "Correlation, given the predictors" if panel.predictors else "Correlation"
        yield from tables.forest_of(panel, rows.assign(group="", label=names), title, axis)
        return
    from fimlreport.display.figures.correlations import correlation_chart

    caption = (
        f"By {words.method_name(relations.lead, True)}. Blue is positive and orange negative, and a deeper colour is"
        " stronger. A grey cell has no estimate to show."
    )
    alt = f"Colour matrix of the correlations among {len(panel.outcomes)} outcomes."
    yield Figure(correlation_chart(relations.as_matrix(lead)), title, caption, alt, lead)


def _by_group(shown: ShownRelations) -> Iterator[Block]:
    """Yield each group's correlations by the lead method or, if it has none of its own, by available cases."""
    relations = shown.relations
    panel = shown.panel
    if relations.levels is None:
        return
    tried = (shown.by_group(method) for method in (relations.lead, *relations.methods[::-1], "available_case"))
    rows = next((each for each in tried if each["estimate"].notna().any()), None)
    if rows is None:
        return
    first = relations.levels.factors[0]
    method = rows["method"].iloc[0]
    terms = [relations.terms[label] for label in rows["term"]]
    rows = rows.assign(
        pair=[_pair_text(relations, row) for row in rows.itertuples()],
        group=[
            f"{term.within.level}" if term.within else f"{term.factors[0].level} less {first.level}" for term in terms
        ],
        is_difference=[term.within is None for term in terms],
    )
    caption = f"Correlations within each {first.predictor}, by {words.method_name(method, True)}."
    if method != relations.lead and relations.lead != "mi":
        caption += f" {words.method_name(relations.lead)} gives none, as its groups share a covariance."
    if relations.levels.share_clusters(panel):
        caption += f" The groups are not compared, because some {panel.spec.cluster} has members in two."
    else:
        caption += " A difference is tested on Fisher's scale, with no allowance for the number of tests."
    cells: Cells = {
        "Pair": lambda row: row.pair,
        first.predictor: lambda row: row.group,
        words.interval_heading(panel, "Correlation"): lambda row: words.estimate_text(row, HUNDREDTHS),
        "p of the difference": lambda row: words.p_value(row.p_value) if row.is_difference else "",
        "Have both": lambda row: "" if row.is_difference else words.count(row.n_observed),
    }
    block = table(caption + tables.withheld_remark(rows, "relations.csv"), _pair_by_pair(rows), cells, 2)
    block = replace(block, data=rows.drop(columns=["pair", "group", "is_difference"]))
    yield block if len(rows) <= 5 else Folded(f"Within each {first.predictor} ({len(rows):,} rows)", [block])


def _pair_by_pair(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep each pair's rows together. If they are many, the pair whose groups differ most clearly comes first."""
    order = pd.Series(rows["pair"].factorize()[0], rows.index)
    if rows["pair"].nunique() > 10:
        clearest = rows["p_value"].where(rows["is_difference"]).groupby(order).transform("min")
        return rows.iloc[np.lexsort([order, clearest])]
    return rows.iloc[np.argsort(order, kind="stable")]
