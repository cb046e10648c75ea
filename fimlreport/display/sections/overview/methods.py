"""The lead analysis and what it assumes, in brief."""

from collections.abc import Callable, Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.display.sections.association import MODELS, response_text
from fimlreport.display.sections.headline import source_sentence
from fimlreport.methods.registry import METHODS
from fimlreport.notes import counted
from fimlreport.record.study import Record, record_of
from fimlreport.version import __version__


def methods(analysis: Analysis, source: Callable[[Record], str] = source_sentence) -> Iterator[Block]:
    """Yield the lead analysis and what it assumes, in a few sentences. `source` says what gives the estimate."""
    record = record_of(analysis)
    panel = record.panel
    what = (
        response_text(panel.clinical) if record.is_about_association and panel.clinical else words.outcomes_text(panel)
    )
    said = [f"We analysed {what} in {counted(record.behind_headline[0], 'participant')}."]
    said += _lead_analysis(record, source)
    if any(each.tipping_points for each in record.findings):
        said.append("In a sensitivity analysis, we shifted the missing values by assumed amounts.")
    yield Paragraph(" ".join([*said, f"Analyses used fimlreport {__version__}."]))


def _lead_analysis(record: Record, source: Callable[[Record], str]) -> Iterator[str]:
    panel = record.panel
    if (finding := record.headline) is None:
        return
    lead = finding.lead.method
    if record.is_about_association and panel.clinical:
        yield f"The estimate comes from {MODELS[panel.clinical.family]}, by {words.method_name(lead, True)}."
    else:
        yield source(record)
    if panel.spec.related_by:
        yield f"It allows for participants who share a level of {panel.spec.related_by}."
    if panel.complete.all() and finding.measured == finding.due:
        return
    if lead in ("complete_case", "available_case"):
        yield "It assumes that those it leaves out are like those it keeps, given the predictors."
    elif not METHODS[lead].departs and (record.counts.has_gaps or finding.measured < finding.due):
        yield (
            "It assumes that values are missing at random: among participants who look alike, a missing value is like"
            " a measured one. No data can confirm that."
        )
