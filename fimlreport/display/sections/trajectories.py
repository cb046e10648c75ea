"""Means and effects from visit to visit, by each method."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Paragraph
from fimlreport.display.effects import subject
from fimlreport.display.sections.attendance import MOST_OUTCOMES
from fimlreport.models.rows import MEAN, focus_terms

MOST_PANELS = 4
MOST_GROUPS = 8
MOST_POINTS = 30  # in a panel, past which the further methods are left to the table


def _points(rows: pd.DataFrame, panel: "pd.Series[str]", series: "pd.Series[str]") -> pd.DataFrame:
    return rows.assign(panel=panel, series=series, value=rows["estimate"], low=rows["ci_low"], high=rows["ci_high"])


def trajectories(analysis: Analysis) -> Iterator[Block]:
    """Yield the first outcome's figures, and the next few folded."""
    outcomes = analysis.panel.outcomes
    yield from _figures(analysis, outcomes[0])
    for outcome in outcomes[1:MOST_OUTCOMES]:
        if figures := list(_figures(analysis, outcome)):
            yield Folded(f"The same for {outcome}", figures)
    if len(outcomes) > MOST_OUTCOMES:
        yield Paragraph(
            f"The figures show the first {MOST_OUTCOMES} of the {len(outcomes)} outcomes; the table has all."
        )


def _figures(analysis: Analysis, outcome: str) -> Iterator[Figure]:
    from fimlreport.display.figures.canvas import METHOD_STYLES
    from fimlreport.display.figures.visits import by_visit, group_styles

    panel = analysis.panel
    time = panel.spec.time or ""
    level = words.level_text(panel)
    rows = analysis.side_by_side[analysis.side_by_side["time"].isin(panel.visits)].dropna(subset="estimate")
    levels = (panel.focus and panel.focus.levels) or ()
    groups = (
        {term.label: term.factors[0].level for term in panel.adjusted_means} if 1 < len(levels) <= MOST_GROUPS else {}
    )
    own = rows[rows["outcome"] == outcome]
    name = words.outcome_text(panel, outcome)
    mean = words.mean_text(panel, outcome)
    means_are = "proportions" if outcome in panel.events else "means"
    affected = f"the {name}" if outcome in panel.events else name
    chief = own[own["method"].isin(["complete_case", "available_case", analysis.primary])]
    if len(panel.visits) * own["method"].nunique() > MOST_POINTS:
        own = chief
    styles = {words.method_name(method): METHOD_STYLES[method] for method in own["method"].unique()}
    if len(means := chief[chief["term"].isin(groups)]):
        points = _points(means, means["method"].map(words.method_name), means["term"].map(groups))
        caption = (
            f"{f'Adjusted {means_are}' if len(panel.predictors) > 1 else means_are.capitalize()} with {level}"
            " intervals. Where the panels differ, the result depends on who is counted."
        )
        chart = by_visit(points, panel.visits, group_styles(levels), (time, name))
        alt = f"Line charts of {mean} by group, one for each method."
        yield Figure(chart, f"{words.capitalised(mean)} by group and visit", caption, alt, means)
    elif len(means := own[own["term"] == MEAN]):
        points = _points(means, means["time"].str[:0], means["method"].map(words.method_name))
        caption = (
            f"{means_are.capitalize()} with {level} intervals. Complete and available cases describe themselves; the"
            " other methods describe everyone."
        )
        chart = by_visit(points, panel.visits, styles, (time, name))
        yield Figure(chart, f"{words.capitalised(mean)} by visit", caption, f"Line chart of {mean} by method.", means)
    terms = [term for term in focus_terms(panel) if term != MEAN][:MOST_PANELS]
    if len(effects := own[own["term"].isin(terms)]):
        points = _points(
            effects,
            effects["term"].map(lambda term: words.term_text(panel, term)),
            effects["method"].map(words.method_name),
        )
        caption = (
            f"Estimates with {level} intervals. An interval that crosses the line at zero is compatible with no"
            " effect at that visit."
        )
        axis_label = "Difference in proportions" if outcome in panel.events else f"Effect on {name}"
        chart = by_visit(points, panel.visits, styles, (time, axis_label), zero=True)
        alt = f"Line chart of the effect on {affected} at each visit, by method."
        yield Figure(chart, f"{subject(panel, outcome)} at each visit", caption, alt, effects)
