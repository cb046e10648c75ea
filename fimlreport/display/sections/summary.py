"""The answers in full: what the effect is, whether the missing data changed it, and what would overturn it."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cards, Notes, Paragraph
from fimlreport.display.effects import chosen_rows, intervals_caption, side_by_side
from fimlreport.display.sections.association import association_table
from fimlreport.display.sections.further_answers import association_answer, other_findings, requested_answer
from fimlreport.display.sections.headline import what_changed, what_effect
from fimlreport.display.sections.limits import what_limits_change
from fimlreport.display.sections.relations.sentences import correlation_answer, paths_answer, subgroups_answer
from fimlreport.display.sections.sensitivity.tipping_points import how_wrong
from fimlreport.methods.comparison import focus_rows
from fimlreport.notes import listed
from fimlreport.record.counts import Counts
from fimlreport.record.findings import Finding
from fimlreport.record.outcomes import headline_rows
from fimlreport.record.study import Record, record_of
from fimlreport.results.estimates import KEYS

MOST_EFFECTS = 10
ALWAYS_SHOWN = ("nothing_to_borrow", "separate_covariances", "many_outcomes")  # notes that bear on the headline
ASSOCIATION = "What goes with the clinical outcome?"


def summary(analysis: Analysis) -> Iterator[Block]:
    """Yield the answers, the key figures, the notes that bear on them, and the headline estimates."""
    record = record_of(analysis)
    yield from answers(record)
    yield Cards(list(_cards(record)))
    yield Notes([note for note in analysis.notes if note.level != "warning" and note.code in ALWAYS_SHOWN])
    if record.is_about_association and (shown := association_table(analysis)):
        yield shown
    else:
        yield from _estimates(analysis, record)


def answers(record: Record) -> list[Paragraph]:
    """Return the questions that apply, with their answers. Those that say 'it' are about `record.headline`."""
    if record.is_about_association:
        found = {ASSOCIATION: association_answer(record)}
    else:
        found = {"What is the effect?" if record.panel.focus else "What is the mean?": what_effect(record)}
    found = {"How are the outcomes related?": correlation_answer(record.panel, record.relations.correlation)} | found
    if finding := record.headline:
        others = {"effect": "effects", "mean": "means", "association": "terms"}[finding.kind]
        found |= {
            "Did the missing data change it?": what_changed(record, finding),
            "Did the assay's limits change it?": what_limits_change(record, finding),
            "How wrong would the assumptions have to be?": how_wrong(record, finding),
            "What do the other analyses give?": requested_answer(record, finding),
            "Does it differ between subgroups?": subgroups_answer(record),
            f"And the other {others}?": other_findings(record),
        }
    found["What goes through other outcomes?" if record.panel.focus else "What are the slopes?"] = paths_answer(record)
    found.setdefault(ASSOCIATION, association_answer(record))
    return [Paragraph(answer, question) for question, answer in found.items() if answer]


def _estimates(analysis: Analysis, record: Record) -> Iterator[Block]:
    """Yield a table of the headline and its fellows, by the lead method and the one it is compared to."""
    panel = record.panel
    lead = record.procedures.lead
    headline = record.headline
    rows = headline_rows(analysis)
    if len(rows) == 1:  # there is room for its other visits
        rows = analysis.gains
        if headline and len(rows) > MOST_EFFECTS:
            rows = rows[rows["estimate"].notna()]
        rows = rows.tail(MOST_EFFECTS)
        remark = ""
    else:
        rows, remark = chosen_rows(rows, MOST_EFFECTS, headline.lead.label if headline else None)
    beside = [headline.comparison.method] if headline and headline.comparison else []
    shown = pd.concat(rows[KEYS].merge(analysis.result(name).estimates) for name in (*beside, lead))
    shown = shown[analysis.estimates.columns.intersection(shown.columns)]
    yield side_by_side(panel, shown, intervals_caption(panel) + remark, lead=lead)


def _cards(record: Record) -> Iterator[tuple[str, str]]:
    counts = record.counts
    whole = {counts.analysed: "all are", 1: "1 is", 0: "none is"}.get(counts.complete, f"{counts.complete:,} are")
    further = counts.kept_by_auxiliaries
    more = f", and {further:,} more count by their auxiliaries" if further else ""
    yield f"{counts.analysed:,} of {counts.read:,}", f"participants analysed; {whole} complete{more}"
    if counts.missing_values or not (counts.lacking or counts.set_aside_lacking):
        yield words.percent(counts.share_missing), _missing_values_text(counts)
    lacking = [*counts.lacking, *(part.subject for part in counts.set_aside_lacking)]
    if people := counts.lacking_any + sum(part.participants for part in counts.set_aside_lacking):
        yield f"{people:,}", f"{'lacks' if people == 1 else 'lack'} {listed(lacking, 3, joiner='or')}"
    if record.headline and counts.has_gaps:
        yield from _precision(record.headline, len(record.outcomes) + len(record.association) > 1)


def _missing_values_text(counts: Counts) -> str:
    text = f"of planned outcome values are {words.lost_text(counts.has_values_set_aside)}"
    if counts.included < counts.read:
        text += f", among the {counts.included:,} not set aside"
    if counts.never_measured:
        text += ", not counting those that nobody has"
    discarded = counts.measured_values - counts.values_of_complete_cases
    if 0 < discarded < counts.measured_values:
        had = "assayed" if counts.under_limit or counts.over_limit else "measured"
        text += f"; complete cases discard {discarded:,} of the {counts.measured_values:,} {had}"
    return text


def _precision(finding: Finding, has_fellows: bool) -> Iterator[tuple[str, str]]:
    """Compare widths, not standard errors: a few complete cases can have a small error with next to no df."""
    other = finding.comparison
    if other is None or other.method != "complete_case" or not other.width > 0:
        return
    which = ", for the leading estimate" if has_fellows else ""
    change = finding.lead.width / other.width - 1
    if abs(change) < 0.005:
        yield "No gain", f"in precision over complete cases{which}"
    else:
        figure = f"{words.percent(abs(change))} {'narrower' if change < 0 else 'wider'}"
        yield figure, f"interval than complete cases give{which}"


def short_summary(analysis: Analysis) -> Iterator[Block]:
    """Yield the summary for a terminal, with every method's estimates in place of the figures."""
    record = record_of(analysis)
    panel = record.panel
    counts = record.counts
    yield Paragraph(
        f"{counts.read:,} participants: {counts.analysed:,} analysed, {counts.complete:,} complete. The primary method"
        f" is {words.method_name(record.procedures.lead, True)}."
    )
    yield side_by_side(panel, focus_rows(panel, analysis.estimates), intervals_caption(panel))
    if clinical := association_table(analysis):
        yield clinical
    yield from answers(record)
    yield Notes(analysis.notes)
