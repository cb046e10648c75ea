"""The leading finding by every method."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, table
from fimlreport.display.sections.association import MEASURES
from fimlreport.display.sections.headline import finding_name, interval_text, is_ratio
from fimlreport.display.sections.overview.first_screen import as_rows
from fimlreport.display.wording import wording_of
from fimlreport.record.findings import Estimate, Finding, rows_at
from fimlreport.record.study import record_of


def every_method(analysis: Analysis) -> Iterator[Block]:
    """Yield the leading finding by each method, as a forest plot and a table."""
    from fimlreport.display.figures.forest import by_method

    record = record_of(analysis)
    panel = record.panel
    if (finding := record.headline) is None or len(estimates := _by_each_method(analysis, finding)) < 2:
        return
    wording = wording_of(panel)
    name = wording.method_name
    rows = as_rows(estimates)
    title = f"The {finding_name(panel, finding)}"
    measure = MEASURES[panel.clinical.family] if is_ratio(finding) and panel.clinical else f"Estimate{wording.unit}"
    axis = f"Log {measure.lower()}" if is_ratio(finding) else measure
    caption = "Methods that differ need not be biased, and those that agree can be wrong alike."
    canvas = by_method(rows, axis, finding.has_null, name)
    yield Figure(canvas, title, caption, f"Forest plot of the estimate by {len(rows)} methods, with intervals.", rows)
    texts = {each.method: interval_text(finding, each) for each in estimates}
    cells: Cells = {
        "Method": lambda row: name(row.method),
        words.interval_heading(panel, measure): lambda row: texts[row.method],
    }
    if finding.has_null and "p_value" in rows:
        cells["p"] = lambda row: words.p_value(row.p_value)
    yield table("Each method's numbers. The first leads.", rows, cells)


def _by_each_method(analysis: Analysis, finding: Finding) -> list[Estimate]:
    """Return the finding's estimate by each method that gives just one, with the lead method first."""
    found = [finding.lead, *filter(None, [finding.comparison])]
    if finding.kind != "association":
        rows = analysis.estimates if finding.over_time else analysis.side_by_side
        found += [*Estimate.all_in(rows_at(rows, finding.lead.label)), *finding.shortcuts]
        found += [each.estimates[0] for each in finding.requested if each.estimates and not each.shift]
    return list({each.method: each for each in found}.values())
