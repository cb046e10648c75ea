"""Gaps and dropout, and what goes with them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Heading, Paragraph, TableBlock
from fimlreport.display.effects import scale_remark
from fimlreport.notes import counted
from fimlreport.results.diagnostics import Attendance

PATTERN_NAMES = {
    "complete": "Every visit",
    "gap": "Gap",
    "dropout": "Dropout",
    "gap_and_dropout": "Gap and dropout",
    "none_observed": "Never seen",
}
MOST_OUTCOMES = 3  # that get figures of their own


def gaps_and_dropout(panel: Panel, attendance: Attendance) -> Iterator[Block]:
    """Yield the table of attendance patterns and the retention curves."""
    from fimlreport.display.figures.visits import by_visit, group_styles

    classes = attendance.classes[attendance.classes.iloc[:, 0] > 0]
    retention = attendance.retention
    yield Heading("Gaps and dropout")
    rows = [[PATTERN_NAMES[str(name)], *map(words.with_share, row, classes.sum())] for name, row in classes.iterrows()]
    caption = (
        "Participants by attendance. A gap is a missed visit before the last one attended; dropout is a missed last"
        " visit."
    )
    yield TableBlock(
        caption, ["Pattern", "All", *classes.columns[1:]], rows, classes.reset_index(allow_duplicates=True)
    )
    if len(panel.visits) > 1 and (retention["attended"] < retention["eligible"]).any():
        points = retention.assign(series=retention["group"], low=np.nan, high=np.nan)
        returns = (retention["attended"] != retention["still_in"]).any()
        kinds = {"Attended the visit": "attended", "Not yet dropped out": "still_in"} if returns else {"": "attended"}
        parts = [
            points.assign(panel=title, value=points[column] / points["eligible"]) for title, column in kinds.items()
        ]
        styles = group_styles(list(retention["group"].unique()))
        labels = panel.spec.time or "", "Share of participants"
        caption = "The share still being measured at each visit."
        if returns:
            caption += " The two panels differ by those who missed a visit and came back."
        if len(styles) > 1:
            caption += " Where the lines part, groups are lost at different rates."
        alt = f"Retention curves over {counted(len(panel.visits), 'visit')} for {counted(len(styles), 'group')}."
        chart = by_visit(pd.concat(parts), panel.visits, styles, labels, shares=True)
        yield Figure(chart, "Retention", caption, alt, retention)


def by_pattern(panel: Panel, attendance: Attendance) -> Iterator[Block]:
    """Yield figures of earlier values by later attendance. Only the most telling outcome's are left unfolded."""
    ranked = attendance.last_value_odds.sort_values(["p_value", "outcome"])["outcome"]
    first, *others = list(dict.fromkeys([*ranked, *panel.outcomes]))[:MOST_OUTCOMES]
    if blocks := list(_earlier_values(panel, attendance, first)):
        yield Heading("Earlier values, by later attendance")
        yield from blocks
    for outcome in others:
        if blocks := list(_earlier_values(panel, attendance, outcome)):
            yield Folded(f"The same for {outcome}", blocks)
    if len(panel.outcomes) > MOST_OUTCOMES:
        yield Paragraph(
            f"Those are {MOST_OUTCOMES} of the {len(panel.outcomes)} outcomes, the most closely linked first."
        )
    if (baseline := attendance.baseline).shape[1] > 1:
        rows = [[words.column_text(panel, str(name)), *map(words.number, row)] for name, row in baseline.iterrows()]
        caption = f"A category's mean is its share; groups under {SMALLEST_CELL} are not shown.{scale_remark(panel)}"
        header = ["", *(PATTERN_NAMES[name] for name in baseline.columns)]
        yield Folded(
            "Means at the start, by later attendance",
            [TableBlock(f"Means at the start. {caption}", header, rows, baseline.reset_index())],
        )


def _earlier_values(panel: Panel, attendance: Attendance, outcome: str) -> Iterator[Block]:
    from fimlreport.display.figures.visits import by_visit, group_styles, last_value_chart

    means = attendance.by_class[attendance.by_class["outcome"] == outcome]
    name = words.outcome_text(panel, outcome)
    if means["pattern"].nunique() > 1:
        points = means.assign(panel="", series=means["pattern"].map(PATTERN_NAMES), value=means["mean"])
        points = points.assign(low=means["mean"] - means["se"], high=means["mean"] + means["se"])
        styles = group_styles(list(points["series"].unique()))
        yield Figure(
            by_visit(points, panel.visits, styles, (panel.spec.time or "", name)),
            f"Trajectories of {name} by attendance",
            "Observed means, give or take one standard error. If those who leave were already different, complete"
            " cases are a selected group.",
            f"Line chart of mean {name} at each visit for {means['pattern'].nunique()} patterns of attendance.",
            means,
        )
    name = outcome if outcome in panel.events else name  # one participant's value is no proportion
    odds = attendance.last_value_odds
    for row in odds[odds["outcome"] == outcome].to_dict("records"):
        ratio, low, high = words.ratios(row["odds_ratio"], row["ci_low"], row["ci_high"])
        yield Paragraph(
            f"For each standard deviation more in the last {name} seen, the odds of missing the next visit are"
            f" multiplied by {ratio} ({words.level_text(panel)} CI {low} to {high}; {words.p_phrase(row['p_value'])})."
        )
    if len(bins := attendance.by_last_value[attendance.by_last_value["outcome"] == outcome]) > 1:
        yield Figure(
            last_value_chart(bins, f"Last {name} seen"),
            "Missing a visit, against the last value seen",
            "Shares in bins of the last value, give or take one standard error. FIML allows for a slope here;"
            " complete and available cases do not.",
            f"Line chart of the share who missed the next visit, from {words.percent(bins['share_missed'].min())}"
            f" to {words.percent(bins['share_missed'].max())}.",
            bins,
        )
