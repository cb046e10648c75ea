"""The sections of a study with `trend` whose values are drawn: those beyond a limit, and those at missed visits."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Paragraph, keyed_table
from fimlreport.display.effects import key_cells, side_by_side
from fimlreport.display.sections.limits import counts_table, rows_by_treatment
from fimlreport.display.wording import TrendWording
from fimlreport.methods.comparison import focus_rows


def beyond_limits(analysis: Analysis) -> Iterator[Block]:
    """Yield the counts of censored values, and the estimates under each way of treating them."""
    panel = analysis.panel
    if panel.censored is None:
        return
    if not panel.beyond_limits:
        yield Paragraph("No value is beyond the study's limits.")
        return
    yield Paragraph(
        "A value beyond a limit is not missing: it is known to lie there. The mixed model draws each such value many"
        " times over, beyond its limit and about the participant's own line, and pools its fits. The plain means in the"
        " figures put it at its limit, and own slopes leave it out."
    )
    yield counts_table(panel)
    rows = rows_by_treatment(analysis)
    caption = (
        f"{TrendWording(panel).caption} Taking such values as missing, or as one number,"
        " flattens the slopes of those who pass the limit. Both are shown only for comparison."
    )
    yield side_by_side(panel, rows, caption, TrendWording(panel).method_name)


def imputation(analysis: Analysis) -> Iterator[Block]:
    """Yield how the missed visits were imputed, and how much information they would have held."""
    panel = analysis.panel
    if "mi" not in analysis.results or not (result := analysis.results["mi"]).facts:
        return
    wording = TrendWording(panel)
    yield Paragraph(
        f"Those who stopped were given further visits, at about the usual gap, as though followed"
        f" {wording.followed}. Each missing value was drawn {result.facts['m']:,} times from the"
        " mixed model, given the participant's others, and the same model was fitted to each completed data set. That"
        " assumes what the mixed model does, so their agreement checks the arithmetic and not the assumption."
    )
    rows = focus_rows(panel, result.estimates)
    keys = key_cells(panel, rows)
    cells: Cells = {
        words.interval_heading(panel): words.estimate_text,
        "Missing information": lambda row: words.percent(row.fraction_missing_information),
        "Monte Carlo error": lambda row: words.number(row.monte_carlo_se, row.se / 10),
    }
    caption = f"{wording.subject}. Monte Carlo error is about how far another seed would move it."
    yield keyed_table(caption, rows, keys, cells)
