"""The table's other columns, as candidate auxiliaries."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Folded, Heading, Paragraph, table
from fimlreport.notes import listed
from fimlreport.results.thresholds import suggested_auxiliaries


def candidate_auxiliaries(analysis: Analysis) -> Iterator[Block]:
    if not len(rows := analysis.candidates):
        return
    if good := suggested_auxiliaries(rows, len(analysis.panel.y)):
        yield Heading("Other columns that could help")
        yield Paragraph(
            f"The model leaves out {listed(good)}, which {'goes' if len(good) == 1 else 'go'} with both an outcome and"
            " its being missing. Named as 'auxiliary' in the study file, such a column can correct a bias without"
            " changing what the effects mean."
        )
    cells: Cells = {
        "Column": lambda row: row.column,
        "Best for": lambda row: row.slot,
        "With the value": lambda row: words.fixed(row.with_value),
        "With its absence": lambda row: words.fixed(row.with_absence),
        "Recorded when it is missing": lambda row: words.percent(row.recorded_when_missing),
    }
    caption = (
        "Candidate auxiliaries, best first, by the size of their correlations beyond what the predictors explain. One"
        " that goes with the value alone can still add precision."
    )
    yield Folded("The table's other columns, as predictors of missing values", [table(caption, rows, cells, 2)])
