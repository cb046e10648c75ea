"""What the sections on relations share: a table and a forest plot of labelled rows, method beside method."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import MOST_ROWS, Block, Cells, Figure, Paragraph, TableBlock, table
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.notes import listed
from fimlreport.relations.study import LEAST_SQUARES, RELATING, Relations
from fimlreport.results.estimates import KEYS


def compared_methods(relations: Relations) -> list[str]:
    """List least squares, with which a report always compares, and then the study's own methods."""
    return list(dict.fromkeys([*LEAST_SQUARES, *relations.methods]))


def by_method(
    rows: pd.DataFrame, lead: str, caption: str, before: Cells, after: Cells, like: float | None = None
) -> TableBlock:
    """Return a table with a line for each of the `lead` method's rows, and a column for each method.

    The cells `before` and `after` those columns are made from the lead's row.
    """
    lines = rows[rows["method"] == lead]
    wanted = rows.merge(lines[KEYS].head(MOST_ROWS))
    found: dict[Any, Any] = {(row.method, row.outcome, row.time, row.term): row for row in wanted.itertuples()}

    def cell(method: str, line: Any) -> str:
        row = found.get((method, line.outcome, line.time, line.term))
        return words.NOTHING if row is None else words.estimate_text(row, like or (line.se if line.se > 0 else None))

    cells = dict(before)
    for method in dict.fromkeys([lead, *rows["method"]]):
        cells[words.method_name(method)] = lambda line, method=method: cell(method, line)  # type: ignore[misc]
    return replace(table(caption, lines, cells | after, len(before)), data=rows)


def forest_of(panel: Panel, points: pd.DataFrame, title: str, axis_label: str, remark: str = "") -> Iterator[Figure]:
    """Yield a forest plot of the rows that have an estimate, if any has. They have a `group` and a `label`."""
    from fimlreport.display.figures.forest import forest

    points = points.dropna(subset="estimate")
    if len(points):
        methods = list(points["method"].unique())
        caption = f"A point is an estimate and its line the {words.level_text(panel)} interval.{remark}"
        alt = f"Forest plot: {title}, by {listed(words.method_name(method, True) for method in methods)}."
        yield Figure(forest(points, methods, axis_label), title, caption, alt, points.drop(columns=["group", "label"]))


def model_remarks(relations: Relations) -> Iterator[Block]:
    """Say which of the study's methods give no relations, and what the lead method's covariance imposes on them."""
    reasons: dict[str, list[str]] = {}
    for method in relations.asked:
        if (method in RELATING or method == relations.primary()) and (reason := relations.obstacle(method)):
            reasons.setdefault(reason, []).append(words.method_name(method, True))
    said = [f"These are not given by {listed(names, joiner='or')}: {why}." for why, names in reasons.items()]
    if relations.lead in LIKELIHOODS:
        model = relations.likelihood(relations.lead).joint
        if model.ridge:
            said.append("The fit needed a ridge prior, which draws them toward zero.")
        elif model.structure != "unstructured":
            said.append(
                f"They follow from the {words.structure_text(model.structure)} covariance, and hold only if it does."
            )
    if said:
        yield Paragraph(" ".join(said))


def withheld_remark(rows: pd.DataFrame, file: str) -> str:
    """Return a sentence, with a leading space, if some rows are withheld."""
    if "withheld" not in rows or not rows["withheld"].eq(True).any():
        return ""
    return f" Some rest on too few participants to be shown here; {file} has them."
