"""What goes with being missing."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import (
    Block,
    Cells,
    Figure,
    Folded,
    Heading,
    Notes,
    Paragraph,
    TableBlock,
    folded_if_long,
    table,
)
from fimlreport.display.sections.attendance import by_pattern
from fimlreport.notes import listed
from fimlreport.results.diagnostics import LittleTest, Missingness
from fimlreport.results.thresholds import standing_out, suggested_auxiliaries

MOST_DIFFERENCES = 15
MOST_COLUMNS = 8
UNSEEN = "Nothing here can show whether being missing depends on the missing value itself."


def what_goes_with_missing(analysis: Analysis) -> Iterator[Block]:
    """Yield how incomplete participants differ from complete ones."""
    from fimlreport.display.figures.missing import difference_chart

    panel = analysis.panel
    found = analysis.missingness.associations
    if panel.complete.all():
        return
    yield Paragraph(f"{evidence(analysis.missingness)} {UNSEEN}")
    yield Notes(found.notes)
    if len(differences := found.differences):
        largest = differences.loc[
            differences["standardised_difference"].abs().nlargest(MOST_DIFFERENCES).index.sort_values()
        ]
        caption = (
            "Differences in means, among those who have each value. The further a point is from zero, the less the"
            " complete cases are like the rest."
        )
        if len(largest) < len(differences):
            caption += f" The {len(largest)} largest of {len(differences)} are drawn."
        most = words.fixed(largest["standardised_difference"].abs().max())
        alt = f"Dot plot of {len(largest)} standardised differences, the largest {most} in size."
        chart = difference_chart(
            largest.assign(variable=largest["variable"].map(lambda name: words.column_text(panel, name)))
        )
        yield Figure(chart, "Incomplete against complete participants", caption, alt, differences)
    if len(found.by_group):
        yield folded_if_long("Share missing by group", _by_group(panel, found.by_group), 10)
    if len(found.observation_model):
        cells = {
            "Term": lambda row: words.column_text(panel, row.term),
            f"Odds ratio ({words.level_text(panel)} CI)": lambda row: words.ratio_text(
                row.odds_ratio, row.ci_low, row.ci_high
            ),
            "p": lambda row: words.p_value(row.p_value),
        }
        caption = (
            "Odds of being incomplete, from one logistic model of all these terms. Above 1, incomplete records are"
            " likelier."
        )
        yield Folded("Odds of being incomplete", [table(caption, found.observation_model, cells)])
    if found.little_test:
        yield Paragraph(_little(found.little_test, len(panel.y)), "Little's test.")
    if attendance := analysis.missingness.attendance:
        yield from by_pattern(panel, attendance)


def evidence(missingness: Missingness) -> str:
    """Say what the observation model and the last values seen show, in a sentence or two."""
    model = missingness.associations.observation_model
    said = []
    if missingness.attendance and len(linked := standing_out(missingness.attendance.last_value_odds)):
        after = (
            f"{'high' if row['odds_ratio'] > 1 else 'low'} value of {row['outcome']}"
            for row in linked.to_dict("records")
        )
        said.append(f"A visit is more often missed after a {listed(after, joiner='or')}")
    if len(telling := standing_out(model)["column"].unique()):
        said.append(f"{'being' if said else 'Being'} incomplete goes with {listed(telling)}")
    if said:
        return f"{', and '.join(said)}, so the complete cases may not represent everyone."
    if not len(model):
        return "The data are too few to model who is incomplete."
    return f"Being incomplete shows no clear link with {listed(model['column'].unique(), joiner='or')}."


def _by_group(panel: Panel, by_group: pd.DataFrame) -> TableBlock:
    incomplete = [place for place in range(4, by_group.shape[1]) if by_group.iloc[:, place].any()]
    if by_group.shape[1] <= 5 or len(incomplete) > MOST_COLUMNS:  # one would repeat the total, and many would not fit
        incomplete = []
    shown = by_group.iloc[:, [0, 1, 2, 3, *incomplete]]
    rows = [
        [f"{column}: {level}", words.count(people), *map(words.percent, shares)]
        for column, level, people, *shares in shown.itertuples(index=False)
    ]
    by = f"group and {'visit' if panel.visits else 'outcome'}" if incomplete else "group"
    caption = f"Share of values missing, by {by}."
    if any(panel.variables[name].scope == "row" for name in by_group["column"].unique()):
        caption += " A column that changes between visits counts as it was last recorded."
    places = [words.visit_text(panel, name) if panel.visits else name for name in shown.columns[4:]]
    return TableBlock(caption, ["Group", "n", "Missing", *places], rows, by_group)


def _little(test: LittleTest, participants: int) -> str:
    numbers = f"χ² = {words.fixed(test.statistic, 1)} on {test.df:,} df, {words.p_phrase(test.p_value)}"
    if test.p_value < 0.05:
        return (
            f"The outcomes' means differ between patterns ({numbers}), which speaks against values missing completely"
            " at random."
        )
    said = (
        f"The outcomes' means do not clearly differ between patterns ({numbers}). That is no proof that they are alike."
    )
    return f"{said} With so many patterns the test has little power." if test.df > participants else said


def candidate_auxiliaries(analysis: Analysis) -> Iterator[Block]:
    """Yield the table's other columns, ranked as auxiliaries."""
    if not len(rows := analysis.candidates):
        return
    if good := suggested_auxiliaries(rows, len(analysis.panel.y)):
        yield Heading("Other columns that could help")
        yield Paragraph(
            f"The model leaves out {listed(good)}, which {'goes' if len(good) == 1 else 'go'} with both an outcome and"
            " its being missing. Named as 'auxiliary' in the study file, such a column can correct a bias without"
            " changing what the effects mean."
        )
    cells: Cells = {
        "Column": lambda row: row.column,
        "Best for": lambda row: row.slot,
        "With the value": lambda row: words.fixed(row.with_value),
        "With its absence": lambda row: words.fixed(row.with_absence),
        "Recorded when it is missing": lambda row: words.percent(row.recorded_when_missing),
    }
    caption = (
        "Candidate auxiliaries, best first, by the size of their correlations beyond what the predictors explain. One"
        " that goes with the value alone can still add precision."
    )
    yield Folded("The table's other columns, as predictors of missing values", [table(caption, rows, cells, 2)])
