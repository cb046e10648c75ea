"""What goes with being missing."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.data.panel import Panel
from fimlreport.diagnostics.auxiliary_candidates import MOST_RANKED, unranked_columns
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
from fimlreport.methods.observation import MOST_LEVELS
from fimlreport.notes import counted, listed
from fimlreport.results.diagnostics import Associations, LittleTest, Missingness
from fimlreport.results.thresholds import SIGNIFICANCE, standing_out, suggested_auxiliaries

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
    yield Paragraph(f"{evidence(analysis)} {UNSEEN}")
    yield Notes(found.notes)
    if len(differences := found.differences):
        largest = differences.loc[
            differences["standardised_difference"].abs().nlargest(MOST_DIFFERENCES).index.sort_values()
        ]
        first, second = ("Those who lack most", "the rest") if found.lacking_most else ("Incomplete", "complete")
        who = "those who lack most" if found.lacking_most else "the complete cases"
        caption = (
            "Differences in means, among those who have each value. The further a point is from zero, the less"
            f" {who} are like the rest. A column is drawn if {SMALLEST_CELL} or more on each side have it,"
            f" and it has at most {MOST_LEVELS} levels."
        )
        if len(largest) < len(differences):
            caption += f" The {len(largest)} largest of {len(differences)} are drawn."
        most = words.fixed(largest["standardised_difference"].abs().max())
        alt = f"Dot plot of {len(largest)} standardised differences, the largest {most} in size."
        chart = difference_chart(
            largest.assign(variable=largest["variable"].map(lambda name: words.column_text(panel, name))),
            f"{first} minus {second}",
        )
        yield Figure(
            chart, f"{first} against {second}{'' if found.lacking_most else ' participants'}", caption, alt, differences
        )
    if len(found.by_group):
        yield folded_if_long("Share missing by group", _by_group(panel, found.by_group), 10)
    if found.tests["p_value"].notna().any():
        yield Folded(f"Each column's link with {found.state}", list(_tests_and_odds(panel, found)))
    if found.little_test:
        yield Paragraph(_little(found.little_test, len(panel.y)), "Little's test.")
    elif panel.many_outcomes:
        yield Paragraph("It is left out, as it needs the covariance of all the outcomes together.", "Little's test.")
    if attendance := analysis.missingness.attendance:
        yield from by_pattern(panel, attendance)


def _tests_and_odds(panel: Panel, found: Associations) -> Iterator[TableBlock]:
    cells: Cells = {
        "Column": lambda row: row.column,
        "n": lambda row: words.count(row.participants),
        "p": lambda row: "not tested" if row.untested_because else words.p_value(row.p_value),
        "Corrected p": lambda row: words.p_value(row.p_adjusted),
    }
    caption = (
        "Each column is tested on its own, among those who have it: a number by Student's t, a category by Pearson's"
        " chi-square, and a number with few values both ways. The correction is Bonferroni's."
    )
    if panel.visits:
        caption += " A predictor that changes between visits counts as it was at the first."
    yield table(caption, found.tests, cells)
    cells = {
        "Term": lambda row: words.column_text(panel, row.term),
        words.interval_heading(panel, "Odds ratio"): lambda row: words.ratio_text(
            row.odds_ratio, row.ci_low, row.ci_high
        ),
    }
    caption = (
        f"Odds of {found.state}, by each column on its own. Above 1, that is likelier. A weak prior"
        " keeps each ratio finite. The intervals are approximate, and make no allowance for their number."
    )
    if len(found.observation_model):
        yield table(caption, found.observation_model, cells)


def evidence(analysis: Analysis) -> str:
    """Say what goes with missing a visit or being incomplete, by which rule, and what could not be tested."""
    missingness = analysis.missingness
    tests = missingness.associations.tests
    said = [*_after_last_value(missingness), *_with_columns(missingness.associations)]
    for reason, columns in tests[tests["p_value"].isna()].groupby("untested_because")["column"]:
        said.append(f"Not tested, having {reason}: {listed(columns)}.")
    tested = set(tests.dropna(subset="p_value")["column"])
    described = analysis.described.variables
    merged = {name for name, each in analysis.panel.variables.items() if each is not described[name]}
    if names := sorted(merged & tested):
        said.append(f"Small groups of {listed(names)} were merged first, which can hide a link.")
    return " ".join(said)


def _after_last_value(missingness: Missingness) -> Iterator[str]:
    if missingness.attendance is None:
        return
    odds = missingness.attendance.last_value_odds.sort_values("outcome")
    if len(linked := standing_out(odds)):
        after = (
            f"{'high' if row['odds_ratio'] > 1 else 'low'} value of {row['outcome']}"
            for row in linked.to_dict("records")
        )
        yield f"A visit is more often missed after a {listed(after, joiner='or')} ({_rule(len(odds), 'outcome')})."


def _with_columns(found: Associations) -> Iterator[str]:
    if found.lacking_most:
        who = counted(found.lacking_most, "participant")
        yield f"Too few are complete to compare, so the {who} with most values lacking are set against the rest."
    if not len(tests := found.tests.dropna(subset="p_value")):
        return
    state = found.state.capitalize()
    rule = _rule(len(tests), "column")
    if len(linked := standing_out(tests)):
        yield (
            f"{state} goes with {listed(linked['column'])} ({rule}), so the complete cases may not represent everyone."
        )
    else:
        names = listed(sorted(tests["column"]), joiner="or")
        yield f"{state} shows no clear link with {names} (a clear link is one with {rule})."
    if len(near := tests[tests["p_value"] < SIGNIFICANCE].drop(linked.index)):
        each = (f"{row['column']} ({words.p_phrase(row['p_value'])})" for row in near.to_dict("records"))
        yield f"Without that correction, {listed(each)} would count{' too' if len(linked) else ''}."


def _rule(tests: int, noun: str) -> str:
    """State the rule by which one of so many tests stands out."""
    correction = f" after Bonferroni's correction for {counted(tests, noun)}" if tests > 1 else ""
    return f"p < {SIGNIFICANCE}{correction}"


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
    caption = f"Share of outcome values missing, by {by}."
    named = dict.fromkeys((*panel.predictors, *panel.spec.explain_by))
    if many := [name for name in named if len(panel.variables[name].levels or ()) > MOST_LEVELS]:
        caption += f" There are too many levels of {listed(many)} to list."
    if any(panel.variables[name].scope == "row" for name in by_group["column"].unique()):
        caption += " A column that changes between visits counts as it was last recorded."
    places = [words.visit_text(panel, name) if panel.visits else name for name in shown.columns[4:]]
    return TableBlock(caption, ["Group", "n", "Missing", *places], rows, by_group)


def _little(test: LittleTest, participants: int) -> str:
    numbers = f"χ² = {words.fixed(test.statistic, 1)} on {test.df:,} df, {words.p_phrase(test.p_value)}"
    if test.p_value < SIGNIFICANCE:
        return (
            f"The outcomes' means differ between patterns ({numbers}), which speaks against values missing completely"
            " at random."
        )
    said = (
        f"The outcomes' means do not clearly differ between patterns ({numbers}). That is no proof that they are alike."
    )
    return f"{said} With so many patterns the test has little power." if test.df > participants else said


def candidate_auxiliaries(analysis: Analysis) -> Iterator[Block]:
    """Yield the table's other columns, ranked as auxiliaries, and any layer that could be one."""
    for note in (note for note in analysis.notes if note.code == "unused_layers"):
        yield Paragraph(note.message, "Another layer could help.")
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
    if unranked := unranked_columns(analysis.panel, rows):
        caption += (
            f" Not ranked: {listed(unranked)}. Such a column has too many levels or too few values, restates an"
            f" outcome, or is past the first {MOST_RANKED} by name."
        )
    yield Folded("The table's other columns, as predictors of missing values", [table(caption, rows, cells, 2)])
