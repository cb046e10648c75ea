"""What goes with being missing."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.session import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Heading, Notes, Paragraph, Table, folded_if_long, table
from fimlreport.display.effects import visit_text
from fimlreport.display.sections.attendance import by_pattern
from fimlreport.notes import listed
from fimlreport.results.missingness import Associations, LittleTest

MOST_DIFFERENCES = 15
MOST_COLUMNS = 8


def what_goes_with_missing(analysis: Analysis) -> Iterator[Block]:
    from fimlreport.display.figures.missing import difference_chart

    panel, found = analysis.panel, analysis.missingness.associations
    if panel.complete.all():
        return
    yield Paragraph(evidence(found))
    if attendance := analysis.missingness.attendance:
        odds = attendance.last_value_odds
        if len(linked := odds.loc[odds["p_value"] < 0.05 / max(len(odds), 1), "outcome"]):
            yield Paragraph(f"Missing a visit goes with the last value seen of {listed(linked)}, as shown below.")
    yield Notes(found.notes)
    if len(differences := found.differences):
        largest = differences.loc[
            differences["standardised_difference"].abs().nlargest(MOST_DIFFERENCES).index.sort_values()
        ]
        yield Figure(
            difference_chart(largest),
            "Incomplete against complete participants",
            "Standardised differences, among those who have each value. Far from zero, the complete cases are not like"
            " the rest."
            + f" The {len(largest)} largest of {len(differences)} are drawn."
            * (len(largest) < len(differences)),
            f"Dot plot of {len(largest)} standardised differences, the largest"
            f" {words.fixed(largest['standardised_difference'].abs().max())} in size.",
            differences,
        )
    if len(found.by_group):
        yield folded_if_long("Share missing by group", _by_group(panel, found.by_group), 20)
    if len(found.observation_model):
        cells = {
            "": lambda row: row.term,
            f"Odds ratio ({words.level_text(panel)} CI)": lambda row: (
                f"{words.number(row.odds_ratio)} ({words.span(row.ci_low, row.ci_high)})"
            ),
            "p": lambda row: words.p_value(row.p_value),
        }
        caption = (
            "Odds of being incomplete, from one logistic model of all these terms. Above 1, incomplete records are"
            " likelier."
        )
        yield folded_if_long("Odds of being incomplete", table(caption, found.observation_model, cells))
    if attendance:
        yield from by_pattern(panel, attendance)
    if found.little_test:
        yield Heading("Little's test")
        yield Paragraph(_little(found.little_test, len(panel.y)))


def evidence(found: Associations) -> str:
    """What the observation model shows, in a sentence."""
    model = found.observation_model
    if not len(model):
        return (
            "There are too few complete or incomplete participants, or columns that everyone has, to model who is"
            " incomplete."
        )
    if len(telling := model.loc[model["p_value"] < 0.05 / len(model), "column"].unique()):
        return (
            f"Being incomplete goes with {listed(telling)} (in a logistic model, allowing for its number of terms), so"
            " the complete cases may not represent everyone."
        )
    names = listed(model["column"].unique(), joiner="or")
    return f"Being incomplete shows no clear link with {names}. It could still depend on the missing values themselves."


def _by_group(panel: Panel, by_group: pd.DataFrame) -> Table:
    incomplete = [place for place in range(4, by_group.shape[1]) if by_group.iloc[:, place].any()]
    shown = by_group.iloc[:, [0, 1, 2, 3, *incomplete * (by_group.shape[1] > 5 and len(incomplete) <= MOST_COLUMNS)]]
    rows = [
        [column, level, words.count(people), *map(words.percent, shares)]
        for column, level, people, *shares in shown.itertuples(index=False)
    ]
    caption = (
        "Share of values missing, by group"
        + f" and {'visit' if panel.visits else 'outcome'}" * (shown.shape[1] > 4)
        + "."
    )
    if any(panel.variables[name].scope == "row" for name in by_group["column"].unique()):
        caption += " A column that changes between visits counts as it was last recorded."
    return Table(
        caption,
        [
            "Column",
            "Group",
            "n",
            "All",
            *(visit_text(panel, name) if panel.visits else name for name in shown.columns[4:]),
        ],
        rows,
        by_group,
        2,
    )


def _little(test: LittleTest, participants: int) -> str:
    numbers = f"χ² = {words.fixed(test.statistic, 1)} on {test.df:,} df, {words.p_phrase(test.p_value)}"
    if test.p_value < 0.05:
        said = (
            f"The outcomes' means differ between patterns ({numbers}), which speaks against values missing completely"
            " at random."
        )
    else:
        said = (
            f"The outcomes' means do not clearly differ between patterns ({numbers}). That is no proof that they are"
            " alike."
        )
    said += " With so many patterns it has little power." * (test.df > participants and test.p_value >= 0.05)
    return (
        f"{said} The test sees observed values only: it cannot tell whether being missing depends on the missing value"
        " itself."
    )
