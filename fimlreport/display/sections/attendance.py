"""Gaps and dropout, and what goes with them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Heading, Paragraph, Table, folded_if_long
from fimlreport.notes import counted
from fimlreport.results.missingness import SMALLEST_CELL, Attendance

PATTERN_NAMES = {
    "complete": "Every visit",
    "gap": "Gap",
    "dropout": "Dropout",
    "gap_and_dropout": "Gap and dropout",
    "none_observed": "Never seen",
}
MOST_OUTCOMES = 3  # that get figures of their own


def gaps_and_dropout(panel: Panel, attendance: Attendance) -> Iterator[Block]:
    from fimlreport.display.figures.visits import by_visit, group_styles

    classes, retention = attendance.classes, attendance.retention
    yield Heading("Gaps and dropout")
    rows = [
        [
            PATTERN_NAMES[str(name)],
            *(f"{n:,} ({words.percent(n / max(total, 1))})" for n, total in zip(row, classes.sum(), strict=True)),
        ]
        for name, row in classes.iterrows()
    ]
    caption = (
        "Participants by attendance. A gap is a missed visit before the last one attended; dropout is a missed last"
        " visit."
    )
    yield Table(caption, ["Pattern", "All", *classes.columns[1:]], rows, classes.reset_index(allow_duplicates=True))
    if len(panel.visits) > 1 and (retention["attended"] < retention["eligible"]).any():
        points = retention.assign(series=retention["group"], low=np.nan, high=np.nan)
        kinds = {"Attended the visit": "attended", "Not yet dropped out": "still_in"}
        parts = [
            points.assign(panel=title, value=points[column] / points["eligible"]) for title, column in kinds.items()
        ]
        styles, labels = (
            group_styles(list(retention["group"].unique())),
            (panel.spec.time or "", "Share of participants"),
        )
        yield Figure(
            by_visit(pd.concat(parts), panel.visits, styles, labels, shares=True),
            "Retention",
            "The two panels differ by those who missed a visit and came back. Lines that part show that groups are lost"
            " at different rates.",
            f"Retention curves over {counted(len(panel.visits), 'visit')} for {counted(len(styles), 'group')}.",
            retention,
        )


def by_pattern(panel: Panel, attendance: Attendance) -> Iterator[Block]:
    from fimlreport.display.figures.visits import by_visit, group_styles, last_value_chart

    if attendance.baseline.shape[1] > 1:
        yield Heading("Earlier values, by later attendance")
        baseline = attendance.baseline
        rows = [[str(name), *map(words.number, row)] for name, row in baseline.iterrows()]
        caption = (
            f"Means at the start, by later attendance. A category's mean is its share; groups under {SMALLEST_CELL} are"
            " not shown."
        )
        header = ["", *(PATTERN_NAMES[name] for name in baseline.columns)]
        yield folded_if_long("Means at the start", Table(caption, header, rows, baseline.reset_index()))
    for outcome in panel.outcomes[:MOST_OUTCOMES]:
        means, name = attendance.by_class[attendance.by_class["outcome"] == outcome], words.outcome_text(panel, outcome)
        if means["pattern"].nunique() > 1:
            points = means.assign(panel="", series=means["pattern"].map(PATTERN_NAMES), value=means["mean"])
            points = points.assign(low=means["mean"] - means["se"], high=means["mean"] + means["se"])
            yield Figure(
                by_visit(
                    points, panel.visits, group_styles(list(points["series"].unique())), (panel.spec.time or "", name)
                ),
                f"Trajectories of {name} by attendance",
                "Observed means, give or take one standard error. If those who leave were already different, complete"
                " cases are a selected group.",
                f"Line chart of mean {name} at each visit for {means['pattern'].nunique()} patterns of attendance.",
                means,
            )
    for row in attendance.last_value_odds.head(MOST_OUTCOMES).to_dict("records"):
        name = words.outcome_text(panel, row["outcome"])
        bins = attendance.by_last_value[attendance.by_last_value["outcome"] == row["outcome"]]
        interval = f"{words.level_text(panel)} CI {words.span(row['ci_low'], row['ci_high'])}"
        odds = f"{words.number(row['odds_ratio'])} ({interval}; {words.p_phrase(row['p_value'])})"
        yield Paragraph(
            f"For each standard deviation more in the last {name} seen, the odds of missing the next visit are"
            f" multiplied by {odds}."
        )
        if len(bins) > 1:
            yield Figure(
                last_value_chart(bins, f"Last {name} seen"),
                "Missing a visit, against the last value seen",
                "Shares in bins of the last value, give or take one standard error. FIML allows for a slope here;"
                " complete and available cases do not.",
                f"Line chart of the share who missed the next visit, from {words.percent(bins['share_missed'].min())}"
                f" to {words.percent(bins['share_missed'].max())}.",
                bins,
            )
    if len(panel.outcomes) > MOST_OUTCOMES:
        yield Paragraph(f"These figures show the first {MOST_OUTCOMES} of the {len(panel.outcomes)} outcomes.")
