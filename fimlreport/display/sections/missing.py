"""What is missing."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.session import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Paragraph, table
from fimlreport.display.sections.attendance import gaps_and_dropout
from fimlreport.display.sections.limits import counts_table, limits_text
from fimlreport.notes import counted
from fimlreport.results.missingness import Amounts


def what_is_missing(analysis: Analysis) -> Iterator[Block]:
    from fimlreport.display.figures.missing import count_chart, overlap_chart, pattern_chart

    panel, amounts = analysis.panel, analysis.missingness.amounts
    by_outcome, people = amounts.by_outcome, len(panel.y)
    beyond = f" {limits_text(panel)} Those count as measured here." if panel.beyond_limits else ""
    if not by_outcome["not_measured"].any():
        yield Paragraph(f"Nothing is missing: all {panel.seen.sum():,} planned values were measured.{beyond}")
        return
    yield Paragraph(_overview(panel, amounts) + beyond)
    shown = amounts.patterns.index.to_numpy().sum()
    rest = (
        f" The {len(amounts.patterns)} commonest are drawn; the others hold {counted(people - shown, 'participant')}."
        * bool(shown < people)
    )
    yield Figure(
        pattern_chart(amounts.patterns, list(by_outcome["share_missing"])),
        "Patterns of missing values",
        "Each column is a pattern, with a cross for each value that it lacks, under the number of participants who"
        f" have it.{rest}"
        + " A value that was not due has a cross too, but does not count as missing."
        * (panel.eligible is not None),
        f"Chart of {counted(len(amounts.patterns), 'pattern')} of missing values; the commonest has"
        f" {amounts.patterns.index[0]:,} participants.",
        amounts.patterns.astype(int).reset_index(allow_duplicates=True),
    )
    cells = {
        "Outcome": lambda row: words.place_text(panel, row.outcome, row.time),
        "Measured": lambda row: words.count(row.measured),
        "Not measured": lambda row: words.count(row.not_measured),
        "Missing": lambda row: words.percent(row.share_missing),
    }
    yield Folded(
        "Counts by outcome" + " and visit" * bool(panel.visits),
        [counts_table(panel) if beyond else table("Values measured and not measured.", by_outcome, cells)],
    )
    if len(amounts.by_participant) > 3:
        alt = (
            "Bar chart of participants by the number of values that they lack, from"
            f" {words.count(amounts.by_participant['values_missing'].min())} to"
            f" {words.count(amounts.by_participant['values_missing'].max())}."
        )
        caption = "Complete-case analysis keeps only those at zero; FIML keeps everyone who has a value."
        yield Figure(
            count_chart(amounts.by_participant), "Missing values per participant", caption, alt, amounts.by_participant
        )
    if len(amounts.overlap) > 2:
        yield Figure(
            overlap_chart(amounts.overlap, people),
            "Participants who have both of a pair",
            "One value can inform another only through those who have both, so a pale cell is a weak link.",
            f"Heat map of pairwise overlap, from {amounts.overlap.min().min():,} to {amounts.overlap.max().max():,}"
            " participants.",
            amounts.overlap.rename_axis("with").reset_index(allow_duplicates=True),
        )
    if analysis.missingness.attendance:
        yield from gaps_and_dropout(panel, analysis.missingness.attendance)


def _overview(panel: Panel, amounts: Amounts) -> str:
    by_outcome = amounts.by_outcome
    lacking, shares = (
        int(by_outcome["not_measured"].sum()),
        pd.Series(by_outcome["share_missing"].to_numpy(), panel.slot_names),
    )
    incomplete = int(amounts.by_participant.query("values_missing > 0")["participants"].sum())
    text = (
        f"{lacking:,} of {panel.due.sum():,} planned values ({words.percent(lacking / panel.due.sum())}) are missing,"
        f" in {incomplete:,} of {len(panel.y):,} participants, who fall into"
        f" {counted(amounts.pattern_count, 'pattern')} in all."
    )
    if shares.nunique() > 1:
        text += (
            f" The share missing runs from {words.percent(shares.min())} ({shares.idxmin()}) to"
            f" {words.percent(shares.max())} ({shares.idxmax()})."
        )
    if panel.eligible is not None:
        text += (
            f" Not counted as missing: {counted(int((~panel.eligible).sum()), 'visit')} after a participant's"
            f" {panel.spec.eligible_until}."
        )
    if panel.visits and not panel.ordered:
        text += " The visits' names do not tell their order, so gaps are not told from dropout; 'visits' would give it."
    return text
