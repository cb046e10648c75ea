"""Who stops coming, and whether visits grow closer as values change."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.diagnostics.follow_up import CLEAR, FEWEST_EVENTS, MOST_GROUPS, FollowUp
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Paragraph, TableBlock, table
from fimlreport.display.wording import TrendWording
from fimlreport.notes import counted, listed

TIMING = "Do visits follow the values?"


def who_stops(analysis: Analysis) -> Iterator[Block]:
    """Yield how many stop coming, and when."""
    from fimlreport.display.figures.trend import retention

    panel = analysis.panel
    wording = TrendWording(panel)
    series = wording.series
    found = analysis.follow_up
    followed = wording.followed
    chosen = (
        "" if series.trend.over else " A quarter or more were followed that far; 'trend: over' sets another period."
    )
    if not (stopped := int(series.stopped.sum())):
        yield Paragraph(f"Everyone was followed {followed}.{chosen}")
        return
    text = f"{stopped:,} of {counted(int(panel.analysed.sum()), 'participant')} stopped coming: they were not followed"
    text += f" {followed}, give or take the usual time between visits.{chosen}"
    if not panel.spec.eligible_until:
        text += (
            " That counts anyone who died or whose next visit was not yet due, as the study has no 'eligible_until'."
        )
    yield Paragraph(text)
    cells = {
        "Group": lambda row: row.group,
        "Participants": lambda row: words.count(row.participants),
        "Stopped coming": lambda row: words.with_share(row.stopped, row.participants),
        "Median visits": lambda row: f"{row.median_visits:g}",
    }
    yield table("Follow-up.", found.groups, cells)
    if len(found.retention):
        caption = "The share of those still eligible at each time who had not yet stopped coming."
        canvas = retention(found.retention, f"{panel.spec.time} since entry")
        yield Figure(canvas, "Who still comes", caption, "Line chart of the share who still come.", found.retention)


def what_goes_with_stopping(analysis: Analysis) -> Iterator[Block]:
    """Yield the odds of stopping, by the last values seen and by the predictors."""
    panel = analysis.panel
    found = analysis.follow_up
    if not found.groups["stopped"].any():
        return
    rows = found.ratios[found.ratios["question"].isin(["stopping", "stopping_predictor"])]
    if not len(rows):
        yield Paragraph(f"What goes with stopping is not examined, as that takes {FEWEST_EVENTS} who stop.")
        return
    yield Paragraph(stopping_evidence(found), "What goes with stopping?")
    caption = (
        "Odds that a visit is a participant's last, each from its own logistic regression that allows for the time. An"
        " outcome is measured from the mean of similar participants at that time."
    )
    yield _ratio_table(panel, rows, caption, "Odds ratio")
    if found.unexamined:
        yield Paragraph(
            f"Stopping was not examined by {listed(found.unexamined, joiner='or')}. That takes a number or 2 to"
            f" {MOST_GROUPS} groups that can be described, and {FEWEST_EVENTS} who stop among those who have it."
        )


def _rule(found: FollowUp, *questions: str) -> str:
    """Say which p-values count as a clear link, where each of these questions has several tests."""
    tests = int(max((found.ratios["question"] == question).sum() for question in questions))
    return f" (a clear link has p < {CLEAR:g} divided by {tests} tests)" if tests > 1 else ""


def stopping_evidence(found: FollowUp) -> str:
    """Say whether stopping goes with the outcomes' values so far, and what follows from that."""
    if not (found.ratios["question"] == "stopping").any():
        return "Too few stopped to show whether that goes with their values."
    clear = found.clear("stopping")
    if not len(clear):
        return (
            f"Stopping shows no clear link to the last values seen{_rule(found, 'stopping')}. That says nothing of the"
            " values that were not seen."
        )
    parts = (f"{'higher' if ratio > 1 else 'lower'} {name}" for name, ratio in clear[["name", "ratio"]].to_numpy())
    return (
        f"Participants were likelier to stop after a {listed(parts, joiner='or')}. The mixed model allows for that, and"
        " an analysis of completers does not."
    )


def visit_timing(analysis: Analysis) -> Iterator[Block]:
    """Yield whether the time between visits goes with the value before it, or with the value after it."""
    found = analysis.follow_up
    rows = found.ratios[found.ratios["question"].isin(["gap_after", "gap_before"])].dropna(subset="ratio")
    if not len(rows):
        yield Paragraph("That is not examined: they keep to one schedule, or too few participants have two.", TIMING)
        return
    after = found.clear("gap_after")
    before = found.clear("gap_before")
    said = []
    if len(after):
        said.append(f"The next visit came sooner after a {_sooner(after)}. The mixed model allows for that.")
    if len(before):
        said.append(
            f"Visits that came sooner found a {_sooner(before)} than the earlier values foretold. The mixed model does"
            " not allow for visits that a change prompts, and leans towards them."
        )
    if not said:
        rule = _rule(found, "gap_after", "gap_before")
        said.append(f"The time between visits shows no clear link to the values before or after it{rule}.")
    yield Paragraph(" ".join(said), TIMING)
    caption = (
        "Time between two visits, as a ratio, for a value that is one SD higher. Under 1, the visits are closer. Each"
        " allows for the time since entry. The later value is measured from what the earlier ones foretold."
    )
    yield _ratio_table(analysis.panel, rows, caption, "Ratio")


def _sooner(rows: pd.DataFrame) -> str:
    parts = (f"{'higher' if ratio < 1 else 'lower'} {name}" for name, ratio in rows[["name", "ratio"]].to_numpy())
    return listed(parts, joiner="or")


def _ratio_table(panel: Panel, rows: pd.DataFrame, caption: str, heading: str) -> TableBlock:
    def name(row: Any) -> str:
        if row.question == "stopping_predictor":
            return (
                row.name + ", per SD"
                if panel.factor_named(row.name).level is None
                else words.column_text(panel, row.name)
            )
        when = {"stopping": "at that visit", "gap_after": "at the earlier visit", "gap_before": "at the later visit"}
        return f"{row.name} {when[row.question]}, per SD"

    cells = {
        "": name,
        words.interval_heading(panel, heading): lambda row: words.ratio_text(row.ratio, row.ci_low, row.ci_high),
        "p": lambda row: words.p_value(row.p_value),
    }
    return table(caption, rows, cells)
