"""Baseline characteristics: by group, and of complete against incomplete participants."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel, slot_name
from fimlreport.diagnostics.baseline import Characteristic
from fimlreport.disclosure.baseline import BaselineTable, baseline_tables
from fimlreport.disclosure.boundary import StudyOrScreen
from fimlreport.display import words
from fimlreport.display.blocks import Block, TableBlock
from fimlreport.display.wording import wording_of


def baseline(analysis: StudyOrScreen) -> Iterator[Block]:
    """Yield the two tables, for everyone who was not set aside."""
    panel = analysis.panel
    by_group, by_completeness = baseline_tables(analysis)
    if by_group.rows:
        by = f" by {panel.focus.name}" if panel.focus and len(by_group.groups) > 1 else ""
        yield _table(panel, by_group, f"Baseline characteristics{by}.")
    if by_completeness and by_completeness.rows:
        title = f"Characteristics of complete and incomplete {panel.spec.unit}s."
        title += f" The complete have {wording_of(panel).every_value}."
        yield _table(panel, by_completeness, title)


def _table(panel: Panel, found: BaselineTable, title: str) -> TableBlock:
    rows = [[f"{panel.spec.unit.capitalize()}s", *map(words.count, found.sizes.tolist())]]
    for each in found.rows:
        rows += _lines(panel, each, found)
    caption = f"{title} A cell is a mean (SD) or a count (%), among those who have the value."
    if any(words.WITHHELD in row[1:] for row in rows):
        caption += f" One is withheld if it describes very few {panel.spec.unit}s, or would give such a cell away."
    header = ["Characteristic", *found.groups]
    return TableBlock(caption, header, rows, pd.DataFrame([list(map(str, row)) for row in rows], columns=header))


def _lines(panel: Panel, found: Characteristic, table: BaselineTable) -> Iterator[list[str]]:
    variable = found.variable
    name = slot_name(variable.column, variable.visit, panel.spec.time)
    for level, counts in zip(found.levels, found.cells, strict=False):
        cells = zip(counts, found.known, strict=True)
        yield [
            f"{name}: {level}",
            *(words.WITHHELD if np.isnan(n) else words.with_share(int(n), of) for n, of in cells),
        ]
    if not found.levels:
        like = np.nanstd(variable.values) / 3
        means = zip(found.cells[0], found.cells[1], found.known, strict=True)
        yield [words.scaled_name(name, variable.transform), *(_mean(*each, like) for each in means)]
    if (lacking := table.sizes - found.known).any():
        yield [f"{name}: not recorded", *map(words.count, lacking.tolist())]


def _mean(mean: float, sd: float, known: int, like: float) -> str:
    if np.isnan(mean):
        return words.WITHHELD if known else words.NOTHING
    return words.Bracketed(words.number(mean, like), words.number(sd, like))
