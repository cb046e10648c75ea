"""The answers in full, for a study with `trend`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cards, Figure, Notes, Paragraph, TableBlock
from fimlreport.display.effects import side_by_side
from fimlreport.display.sections.headline import as_ratio, interval_text
from fimlreport.display.sections.trend.sensitivity import how_wrong
from fimlreport.display.wording import TrendWording
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.rows import MEAN
from fimlreport.models.trend.model import as_trend
from fimlreport.notes import counted
from fimlreport.record.findings import Estimate, Finding, rows_at
from fimlreport.record.procedures import multiplicity_of
from fimlreport.record.study import Record, record_of

ALWAYS_SHOWN = ("boundary", "not_linear")  # notes that bear on the headline
DRAWN_TIMES = 13
MOST_LINES = 8


def summary(analysis: Analysis) -> Iterator[Block]:
    """Yield the answers, the key figures and notes, the trajectories and the headline estimates."""
    panel = analysis.panel
    wording = TrendWording(panel)
    series = wording.series
    analysed = int(panel.analysed.sum())
    yield from answers(analysis)
    visits = f"values, at a median of {np.median(series.visits[panel.analysed]):g} visits each"
    yield Cards(
        [
            (f"{analysed:,} of {panel.participants_read:,}", "participants analysed"),
            (f"{np.count_nonzero(~np.isnan(series.y)):,}", visits),
            (words.percent(series.stopped.sum() / analysed), f"were not followed {wording.followed}"),
        ]
    )
    yield Notes([note for note in analysis.notes if note.level != "warning" and note.code in ALWAYS_SHOWN])
    if len(panel.outcomes) > 1:  # the first screen draws the leading one
        yield from filter(None, [trajectory_figure(analysis)])
    yield _headline_table(analysis)


def short_summary(analysis: Analysis) -> Iterator[Block]:
    """Yield the summary without its figure, for a terminal."""
    panel = analysis.panel
    yield Paragraph(
        f"{panel.participants_read:,} participants: {panel.analysed.sum():,} analysed, of whom"
        f" {panel.complete.sum():,} are completers. The primary method is a linear mixed model."
    )
    yield _headline_table(analysis)
    yield from answers(analysis)
    yield Notes(analysis.notes)


def _headline_table(analysis: Analysis) -> TableBlock:
    panel = analysis.panel
    wording = TrendWording(panel)
    return side_by_side(panel, focus_rows(panel, analysis.estimates), wording.caption, wording.method_name)


def answers(analysis: Analysis) -> Iterator[Paragraph]:
    """Yield what the effect is, whether dropout changed it, and what would overturn it. All are about one effect."""
    record = record_of(analysis)
    panel = record.panel
    question = "What is the effect?" if panel.focus else "What is the trend?"
    if (finding := record.headline) is None:
        yield Paragraph("There is no estimate to show. The warnings below say why.", question)
        return
    yield Paragraph(_what_effect(analysis, finding), question)
    changed = f"{_what_changed(record, finding)} {words.unused_sentence(panel)}"
    yield Paragraph(changed.rstrip(), "Did dropout change it?")
    if record.counts.stopped:
        yield Paragraph(how_wrong(analysis, finding), "How wrong would the assumptions have to be?")


def _what_effect(analysis: Analysis, finding: Finding) -> str:
    panel = analysis.panel
    wording = TrendWording(panel)
    ranked = [each.lead for each in record_of(analysis).findings]
    lead = finding.lead
    text = f"The {wording.effect_name(lead.label)} is {words.quoted(panel, lead, unit=wording.unit, test=True)}"
    if ratio := as_ratio(panel, finding):
        text += ratio + wording.unit
    said = [f"{text}." if lead.excludes_zero else f"{text}, so its direction is uncertain."]
    if lead.term != MEAN:
        said += _each_group(analysis, lead)
    if len(ranked) > 1:
        clear = sum(each.excludes_zero for each in ranked)
        left = sum(each.p_adjusted < 1 - panel.spec.confidence for each in ranked)
        allowance = ", and no allowance is made for their number"
        if multiplicity_of(analysis):
            allowance = f"; {left or 'none'} {'stay' if left > 1 else 'stays'} clear of zero allowing for their number"
        said.append(
            f"Of the {len(ranked)} estimates in the table below, {clear or 'none'} {'have' if clear > 1 else 'has'} an"
            f" interval that excludes zero{allowance if clear else ''}."
        )
    others = [name for name in panel.predictors if panel.focus is None or name != panel.focus.name]
    adjusted = words.adjusted_text([*others, *wording.series.changing], "are")
    said.append(f"Estimates {adjusted}come from a mixed model, which uses every value at the time when it was taken.")
    return " ".join(said)


def _each_group(analysis: Analysis, lead: Estimate) -> Iterator[str]:
    """Yield a sentence with the slopes or changes of the two groups that an effect compares."""
    panel = analysis.panel
    focus = panel.focus
    if focus is None or focus.levels is None or (level := panel.focus_level(lead.term)) is None:
        return
    parts = []
    for name in (level, focus.levels[0]):
        term = panel.adjusted_means[focus.levels.index(name)].label
        for row in Estimate.all_in(rows_at(analysis.estimates_of(analysis.primary), (lead.outcome, lead.time, term))):
            parts.append(f"{words.signed(row.estimate, lead.se)} where {focus.name} is {name}")
    if len(parts) == 2:
        quantity = panel.time_named(lead.time).kind
        yield f"The {quantity} is {parts[0]}, and {parts[1]}."


def _what_changed(record: Record, finding: Finding) -> str:
    followed = TrendWording(record.panel).followed
    if not record.counts.stopped:
        return f"No: everyone was followed {followed}."
    who = f"the {counted(record.counts.complete, 'participant')} who were followed {followed} (the completers)"
    other = finding.comparison
    if other is None or other.method != "complete_case":
        return f"There is nothing to compare it with, because {who} give no estimate that can be shown."
    flips = other.excludes_zero != finding.lead.excludes_zero
    return (
        f"{words.change_answer(finding.gap, flips)} On their own, {who} give {interval_text(finding, other)}. That"
        f" interval {'excludes' if other.excludes_zero else 'includes'} zero, {'unlike' if flips else 'like'} the mixed"
        " model's."
    )


def trajectory_figure(analysis: Analysis, only: str = "", width: float = 0) -> Figure | None:
    """Return the fitted means over the period, beside the plain means of those who came. It may be of `only` one."""
    from fimlreport.display.figures.canvas import WIDTH
    from fimlreport.display.figures.trend import trajectories

    model = as_trend(analysis.fiml)
    panel = analysis.panel
    focus = panel.focus
    by_level = bool(focus and focus.levels and len(focus.levels) <= MOST_LINES)
    names = {term.label: str(term.factors[0].level) for term in panel.adjusted_means} if by_level else {MEAN: "All"}
    fitted = model.means_at(np.linspace(*model.series.period, DRAWN_TIMES), names).dropna(subset="estimate")
    fitted = fitted[fitted["outcome"] == only] if only else fitted
    if not len(fitted):
        return None
    labels = {outcome: words.outcome_text(panel, outcome) for outcome in panel.outcomes}
    fitted = fitted.assign(group=fitted["term"].map(names), label=fitted["outcome"].map(labels))
    observed = analysis.follow_up.observed.merge(fitted[["outcome", "group", "label"]].drop_duplicates())
    caption = (
        f"A line is the model's mean had everyone kept coming, and its band the {words.level_text(panel)} interval."
    )
    if len(observed):
        caption += (
            f" A point is the plain mean of those who did come near that time, if they are {SMALLEST_CELL} or more."
            " Points leave the line where those who stay differ from those who stop, or where the shape is wrong."
        )
    title = f"Mean trajectories by {focus.name}" if focus and by_level else "Mean trajectory"
    alt = f"Line chart of the mean of {only or words.outcomes_text(panel)} against {panel.spec.time}."
    data = fitted[["outcome", "group", "time", "estimate", "ci_low", "ci_high"]]
    if len(observed):
        data = pd.concat([data, observed.drop(columns="label")])
    return Figure(trajectories(fitted, observed, panel.spec.time or "", width or WIDTH), title, caption, alt, data)
