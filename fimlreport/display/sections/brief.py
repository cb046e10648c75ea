"""The numbers alone, with no figures: for a terminal, and for a fit shown in a notebook."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Notes, Paragraph
from fimlreport.display.effects import estimates_table, intervals_caption, side_by_side
from fimlreport.display.sections.association import association_table
from fimlreport.display.sections.limits import LIMITS_QUESTION, what_limits_change
from fimlreport.display.sections.sensitivity.tipping_points import QUESTION, how_wrong
from fimlreport.methods.comparison import focus_rows


def comparison(analysis: Analysis) -> Iterator[Block]:
    panel = analysis.panel
    yield Paragraph(
        f"{panel.participants_read:,} participants: {analysis.analysed.sum():,} analysed, {panel.complete.sum():,}"
        f" complete. The primary method is {words.method_name(analysis.primary, True)}."
    )
    caption = intervals_caption(panel)
    yield side_by_side(panel, focus_rows(panel, analysis.estimates), caption)
    if clinical := association_table(analysis):
        yield clinical
    if answer := what_limits_change(analysis):
        yield Paragraph(answer, LIMITS_QUESTION)
    if answer := how_wrong(analysis):
        yield Paragraph(answer, QUESTION)
    yield Notes(analysis.notes)


def joint_fit(analysis: Analysis) -> Iterator[Block]:
    fiml = analysis.fiml
    loglik = words.fixed(fiml.facts["loglik"])
    caption = (
        f"{words.method_name(fiml.method)} with {words.structure_text(fiml.facts['covariance'])} covariance;"
        f" {analysis.panel.spec.likelihood.upper()} log-likelihood {loglik}."
    )
    yield estimates_table(analysis.panel, fiml.estimates, caption)
    yield Notes([*analysis.data_notes, *fiml.notes])
