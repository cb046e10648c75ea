"""What is missing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Paragraph, table
from fimlreport.display.sections.attendance import gaps_and_dropout
from fimlreport.display.sections.limits import counts_table
from fimlreport.display.wording import wording_of
from fimlreport.notes import counted, listed
from fimlreport.results.diagnostics import Amounts

MOST_ROWS = 20  # of the pattern chart, past which it keeps only those with a cross
MOST_DRAWN = 30  # of many outcomes' values


def what_is_missing(analysis: Analysis) -> Iterator[Block]:
    """Yield the amounts and patterns of missing values."""
    panel = analysis.panel.as_recorded
    amounts = analysis.missingness.amounts
    beyond = " A value beyond a limit counts as measured here." if panel.beyond_limits else ""
    if not amounts.by_outcome["not_measured"].any():
        yield Paragraph(f"All {panel.seen.sum():,} planned outcome values were measured.{beyond}")
        yield from _other_gaps(analysis.panel)
        return
    # A slot that nobody has was due from nobody; a warning names it.
    planned = np.flatnonzero(panel.due.any(axis=0))
    names = [words.axis_text(panel, *panel.slots[slot]) for slot in planned]
    by_outcome = amounts.by_outcome.iloc[planned]
    yield Paragraph(_overview(panel, amounts, pd.Series(by_outcome["share_missing"].to_numpy(), names)) + beyond)
    yield from _other_gaps(analysis.panel)
    shares = by_outcome["share_missing"]
    drawn = planned
    if panel.many_outcomes and len(planned) > MOST_DRAWN:
        places = np.sort(np.argsort(-shares.to_numpy(), kind="stable")[:MOST_DRAWN])
        drawn = planned[places]
        shares = shares.iloc[places]
        names = [names[place] for place in places]
        yield Paragraph(f"The figures here show the {MOST_DRAWN} most often missing of the {len(planned):,} values.")
    if len(drawn) > 1:
        yield _patterns(panel, amounts.patterns.iloc[:, drawn].set_axis(names, axis=1), shares)
    cells = {
        "Outcome": lambda row: words.place_text(panel, row.outcome, row.time),
        "Measured": lambda row: words.count(row.measured),
        "Not measured": lambda row: words.count(row.not_measured),
        "Missing": lambda row: words.percent(row.share_missing),
    }
    yield Folded(
        "Counts by outcome" + (" and visit" if panel.visits else ""),
        [counts_table(panel) if beyond else table("Values measured and not measured.", by_outcome, cells)],
    )
    if len(amounts.by_participant) > 3:
        yield Folded("Counts by participant", [_by_participant(amounts.by_participant)])
    if len(drawn) > 2:
        overlap = pd.DataFrame(amounts.overlap.to_numpy()[np.ix_(drawn, drawn)], names, names)
        yield Folded("Counts by pair of values", [_overlap(overlap, len(panel.y))])
    if analysis.missingness.attendance:
        yield from gaps_and_dropout(panel, analysis.missingness.attendance)


def _other_gaps(panel: Panel) -> Iterator[Paragraph]:
    """Yield a paragraph on what else is missing: predictors, the association's columns, and what nobody has."""
    said = [f"{name} is missing for {counted(int(gaps.sum()), 'participant')}" for name, gaps in panel.lacking.items()]
    for part in panel.set_aside:
        if part.lack_predictor and part.participants:
            said.append(
                f"{part.subject} is missing for {counted(part.participants, 'participant')}, set aside for that"
            )
        elif part.lack_predictor:
            said.append(f"{part.subject} is missing at the visits of {counted(part.values, 'measured value')}")
    for name, variable in panel.clinical.variables.items() if panel.clinical else ():
        is_counted = variable.column in panel.outcomes or name in panel.lacking
        if not is_counted and (lacking := int(np.isnan(variable.values).sum())):
            said.append(f"{name}, in the association, is missing for {counted(lacking, 'participant')}")
    sentences = [f"Of the other columns, {'; '.join(said)}."] if said else []
    if len(empty := np.flatnonzero(~panel.as_recorded.seen.any(axis=0))):
        sentences.append(
            f"Nobody has {listed(panel.slot_names[slot] for slot in empty)}; the counts here leave that out."
        )
    whole = int((panel.as_recorded.seen.any(axis=1) & ~panel.as_recorded.unmeasured.any(axis=1)).sum())
    if (complete := int(panel.complete.sum())) < whole:
        sentences.append(
            f"Of the {whole:,} who lack no outcome value, {complete:,} have {wording_of(panel).every_value}, and"
            " only they are complete cases."
        )
    if sentences:
        yield Paragraph(" ".join(sentences))


def _patterns(panel: Panel, patterns: pd.DataFrame, shares: "pd.Series[float]") -> Figure:
    from fimlreport.display.figures.missing import pattern_chart

    caption = "Each column is a pattern, with a cross for each value that it lacks, under its number of participants."
    if others := len(panel.y) - int(patterns.index.to_numpy().sum()):
        caption += f" The {len(patterns)} commonest are drawn; the others hold {counted(others, 'participant')}."
    if panel.eligible is not None:
        caption += " A value that was not due has a cross too, but does not count as missing."
    data = patterns.astype(int).reset_index(allow_duplicates=True)
    crossed = ~patterns.all().to_numpy()
    if len(crossed) > MOST_ROWS and crossed.any() and not crossed.all():
        caption += f" Rows with no cross are left out: {np.count_nonzero(~crossed)} of {len(crossed)}."
        patterns = patterns.loc[:, crossed]
        shares = shares[crossed]
    alt = (
        f"Chart of {counted(len(patterns), 'pattern')} of missing values; the commonest has"
        f" {patterns.index[0]:,} participants."
    )
    return Figure(pattern_chart(patterns, list(shares)), "Patterns of missing values", caption, alt, data)


def _by_participant(counts: pd.DataFrame) -> Figure:
    from fimlreport.display.figures.missing import count_chart

    alt = (
        "Bar chart of participants by the number of values that they lack, from"
        f" {words.count(counts['values_missing'].min())} to {words.count(counts['values_missing'].max())}."
    )
    caption = "The number of outcome values that each participant lacks. Anyone above zero is not a complete case."
    return Figure(count_chart(counts), "Missing values per participant", caption, alt, counts)


def _overlap(overlap: pd.DataFrame, participants: int) -> Figure:
    from fimlreport.display.figures.missing import overlap_chart

    return Figure(
        overlap_chart(overlap, participants),
        "Participants who have both of a pair",
        "One value can inform another only through those who have both, so a pale cell is a weak link.",
        f"Heat map of pairwise overlap, from {overlap.min().min():,} to {overlap.max().max():,} participants.",
        overlap.rename_axis("with").reset_index(allow_duplicates=True),
    )


def _overview(panel: Panel, amounts: Amounts, shares: "pd.Series[float]") -> str:
    lacking = int(amounts.by_outcome["not_measured"].sum())
    incomplete = int(amounts.by_participant.query("values_missing > 0")["participants"].sum())
    text = f"{lacking:,} of {panel.due.sum():,} planned outcome values ({words.percent(lacking / panel.due.sum())})"
    text += f" {'is' if lacking == 1 else 'are'} {words.lost_text(panel.has_values_set_aside)}"
    text += f", in {incomplete:,} of {len(panel.y):,} participants." if len(shares) > 1 else "."
    if amounts.pattern_count > 2:
        text += f" In all there are {amounts.pattern_count:,} patterns of measured and missing values."
    if shares.nunique() > 1:
        text += (
            f" The share missing runs from {words.percent(shares.min())} ({shares.idxmin()}) to"
            f" {words.percent(shares.max())} ({shares.idxmax()})."
        )
    if panel.eligible is not None:
        text += (
            f" Not counted as missing: {counted(int((~panel.eligible).sum()), 'visit')} after a participant's"
            f" {panel.spec.eligible_until or 'event'}."
        )
    if panel.visits and not panel.ordered:
        text += " The visits' names do not tell their order, so gaps are not told from dropout; 'visits' would give it."
    return text
