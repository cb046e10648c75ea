"""The first screen: the number of people, the finding as a picture, the conclusions, and the warnings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Conclusions, Figure, Folded, Notes, Paragraph, Placement, table
from fimlreport.display.effects import forest_figure, scale_remark, subject
from fimlreport.display.sections.association import MEASURES, association_figure, response_text
from fimlreport.display.sections.headline import interval_text
from fimlreport.display.sections.overview.conclusions import change_word, conclusions, firmness
from fimlreport.display.sections.overview.further_conclusions import (
    correlation_conclusions,
    correlation_name,
    further_conclusions,
)
from fimlreport.display.wording import wording_of
from fimlreport.models.rows import focus_terms
from fimlreport.notes import Note, counted
from fimlreport.record.findings import Estimate, Finding
from fimlreport.record.relations import CorrelationFinding
from fimlreport.record.study import Record, record_of
from fimlreport.results.estimates import KEYS

IN_FULL = "The answers in full"
MOST_DRAWN = 5  # effects or visits
MOST_LISTED = 9  # rows of the table of effects, past which the rest is folded
FEWEST_LISTED = 4
ROW_WORDS = 15  # of further conclusions and warnings, which take the room of one such row
WARNING_WORDS = 90  # past which further warnings stand with the full answers


def effects_picture(analysis: Analysis, headline: Finding) -> Figure | None:
    """Draw the leading effects, or the only one at each visit, beside the estimates that they are compared to."""
    from fimlreport.display.figures.canvas import NARROW

    record = record_of(analysis)
    panel = record.panel
    drawn = record.findings[: 1 if headline.kind == "mean" else MOST_DRAWN]
    if record.is_about_association and panel.clinical:
        figure = association_figure(panel, as_rows([e for each in drawn for e in (each.comparison, each.lead)]), NARROW)
        return figure and replace(figure, title=f"Association with {response_text(panel.clinical)}")
    labels = pd.DataFrame([each.lead.label for each in drawn], columns=KEYS)
    if len(drawn) == 1:
        own = analysis.gains.merge(labels[["outcome", "term"]])
        labels = own.dropna(subset="estimate")[KEYS].tail(MOST_DRAWN) if panel.ordered else labels
    methods = [each.method for each in (headline.comparison, headline.lead) if each]
    rows = pd.concat(labels.merge(analysis.result(name).estimates) for name in methods)
    rows = rows[analysis.estimates.columns.intersection(rows.columns)]
    title = subject(panel, headline.lead.outcome if len(drawn) == 1 else "")
    if 1 < len(drawn) < len(record.findings):
        title += f": the first {len(drawn)} of {len(record.findings):,}"
    return forest_figure(panel, rows, title, width=NARROW)


def first_screen(
    analysis: Analysis, picture: Callable[[Analysis, Finding], Figure | None] = effects_picture
) -> Iterator[Block]:
    """Yield what a reader sees first, and then open the part of the appendix that has the full answers."""
    record = record_of(analysis)
    yield Paragraph(people_text(record))
    if correlation := record.relations.correlation:
        yield _correlation_picture(record.panel, correlation)
        yield Conclusions(correlation_conclusions(record, correlation))
    elif finding := record.headline:
        yield from filter(None, [picture(analysis, finding)])
        yield Conclusions(conclusions(record, finding))
    else:
        yield Conclusions([("What is the result?", "There is no estimate to show. The warnings below say why.")])
    if further := list(further_conclusions(record)):
        yield Conclusions(further)
    first, rest = _by_room([note for note in analysis.notes if note.level == "warning"])
    yield Notes(first)
    if rest:
        yield Paragraph(f"See '{IN_FULL}'.", f"{counted(len(rest), 'more warning')}.")
    if len(record.findings) > 1 and not correlation:
        said = " ".join([*chain(*further), *(note.message for note in first)])
        yield from _every_effect(record, max(MOST_LISTED - len(said.split()) // ROW_WORDS, FEWEST_LISTED))
    yield Placement("appendix", IN_FULL)
    yield Notes(rest)


def people_text(record: Record) -> str:
    """Say how many were analysed, and how many of them are complete."""
    counts = record.counts
    analysed, complete = record.behind_headline
    who = words.some_of(analysed, counts.read)
    whole = {analysed: "all have", 1: "1 has", 0: "none has"}.get(complete, f"{complete:,} have")
    if record.is_about_association:
        return f"{who} analysed in the association; {whole} complete data for it."
    more = f" Auxiliaries bring in {counts.kept_by_auxiliaries:,} more." if counts.kept_by_auxiliaries else ""
    return f"{who} analysed; {whole} {wording_of(record.panel).every_value_in_brief}.{more}"


def _by_room(warnings: Sequence[Note]) -> tuple[Sequence[Note], Sequence[Note]]:
    """Split the warnings into those that the first screen has room for, at least one, and the rest."""
    lengths = np.cumsum([len(note.message.split()) for note in warnings])
    count = max(int(np.count_nonzero(lengths <= WARNING_WORDS)), 1)
    return warnings[:count], warnings[count:]


def as_rows(estimates: Sequence[Estimate | None]) -> pd.DataFrame:
    """Return these estimates as a table, without the columns that none of them has."""
    return pd.DataFrame([asdict(each) for each in estimates if each]).dropna(axis=1, how="all")


def _correlation_picture(panel: Panel, finding: CorrelationFinding) -> Figure:
    from fimlreport.display.figures.forest import by_method

    rows = as_rows([finding.lead, finding.comparison])
    title = f"Correlation of {correlation_name(panel, finding)}"
    caption = f"Points are estimates, and lines their {words.level_text(panel)} intervals."
    return Figure(by_method(rows, "Correlation"), title, caption, f"Forest plot: {title}, by method.", rows)


def effect_labels(record: Record) -> list[str]:
    """Name each finding by what sets it apart from the others."""
    panel = record.panel
    leads = [each.lead for each in record.findings]
    if record.is_about_association:
        return [each.term for each in leads]
    parts = [[each.outcome for each in leads], [words.visit_text(panel, each.time) for each in leads]]
    parts = [part for part in parts if len(set(part)) > 1]
    if len(focus_terms(panel)) > 1:
        parts.append([words.term_text(panel, each.term) for each in leads])
    return [", ".join(texts) for texts in zip(*parts, strict=True)]


def _every_effect(record: Record, room: int) -> Iterator[Block]:
    """Yield a table with a row for each finding: its estimate, what the missing data changed, and how firm it is."""
    panel = record.panel
    findings = record.findings
    data = as_rows([each.lead for each in findings]).assign(
        effect=effect_labels(record),
        shown=pd.Series([interval_text(each, each.lead) for each in findings], dtype=object),
        changed=[change_word(record.counts, each) for each in findings],
    )
    measure = MEASURES[panel.clinical.family] if record.is_about_association and panel.clinical else "Estimate"
    cells: Cells = {
        "": lambda row: row.effect,
        words.interval_heading(panel, measure): lambda row: row.shown,
        "Changed by missing data?": lambda row: row.changed,
    }
    caption = _table_title(record)
    if findings[0].has_null:
        data["firmness"] = [firmness(record, each) for each in findings]
        cells["How firm?"] = lambda row: row.firmness
        if any(text.startswith("Tips") for text in data["firmness"]):
            caption += " 'Tips at 1 SD': it would be unclear if missing values were off by the usual spread."
    whole = replace(table(caption, data, cells), data=data.drop(columns="shown"))
    if len(findings) <= room + 1:
        yield whole
        return
    caption += f" The first {room} of {len(findings):,}."
    yield replace(whole, caption=caption, rows=whole.rows[:room], data=whole.data[:room])
    yield Folded(f"All {len(findings):,} rows", [whole])


def _table_title(record: Record) -> str:
    panel = record.panel
    if record.is_about_association:
        return "Each term of the association."
    title = wording_of(panel).subject
    times = {each.lead.time for each in record.findings}
    if len(times) == 1 and times <= set(panel.visits):
        title += f" at {words.visit_text(panel, times.pop())}"
    return f"{title}.{scale_remark(panel)}"
