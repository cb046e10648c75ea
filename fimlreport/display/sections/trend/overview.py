"""The parts of the first screen and the main body that a study with `trend` has in a form of its own."""

from collections.abc import Iterator
from dataclasses import replace

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Paragraph
from fimlreport.display.sections.overview.first_screen import first_screen as overview_screen
from fimlreport.display.sections.overview.methods import methods as overview_methods
from fimlreport.display.sections.trend.follow_up import stopping_evidence
from fimlreport.display.sections.trend.summary import trajectory_figure
from fimlreport.display.wording import TrendWording
from fimlreport.notes import counted
from fimlreport.record.findings import Finding
from fimlreport.record.study import Record


def first_screen(analysis: Analysis) -> Iterator[Block]:
    """Yield the first screen, with the mean trajectories as its picture."""
    return overview_screen(analysis, _picture)


def _picture(analysis: Analysis, headline: Finding) -> Figure | None:
    from fimlreport.display.figures.canvas import NARROW

    figure = trajectory_figure(analysis, headline.lead.outcome, NARROW)
    caption = (
        f"Lines are the means had everyone kept coming, with {words.level_text(analysis.panel)} bands; any points are"
        " the means of those who came."
    )
    return figure and replace(figure, caption=caption)


def missing(analysis: Analysis) -> Iterator[Block]:
    """Yield how many stopped coming and what goes with that, with one figure."""
    from fimlreport.display.figures.canvas import NARROW
    from fimlreport.display.figures.trend import retention

    wording = TrendWording(analysis.panel)
    if not (stopped := int(wording.series.stopped.sum())):
        yield Paragraph(f"Everyone was followed {wording.followed}.")
        return
    who = counted(stopped, "participant was", "participants were")
    yield Paragraph(f"{who} not followed {wording.followed}. {stopping_evidence(analysis.follow_up)}")
    if len(rows := analysis.follow_up.retention):
        canvas = retention(rows, f"{analysis.panel.spec.time} since entry", NARROW)
        alt = "Line chart of the share who still come."
        yield Figure(canvas, "Participants still followed", "A steeper line loses them faster.", alt, rows)


def methods(analysis: Analysis) -> Iterator[Block]:
    """Yield the mixed model and what it assumes, in a few sentences."""
    return overview_methods(analysis, _source_sentence)


def _source_sentence(record: Record) -> str:
    panel = record.panel
    adjusted = words.adjusted_text([*panel.adjusted_for, *TrendWording(panel).series.changing])
    how = "a linear mixed model, which uses every value at the time when it was taken"
    text = f"The estimate {adjusted}comes from {how}."
    if panel.beyond_limits:
        text += " It allows for the values that are only known to be beyond the assay's limits."
    return text
