"""The `focus` effect within each subgroup."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.disclosure.relations import shown_subgroups
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Heading, Notes, Paragraph, folded_if_long, table
from fimlreport.display.effects import effect_text, key_cells
from fimlreport.display.sections.relations import tables
from fimlreport.display.sections.relations.sentences import subgroup_answer
from fimlreport.methods.sensitivity.analyses import stacked
from fimlreport.notes import counted
from fimlreport.record.outcomes import ranked_estimates
from fimlreport.record.relations import subgroup_finding
from fimlreport.relations.subgroups import SubgroupAnalysis
from fimlreport.results.estimates import Label


def subgroups(analysis: Analysis) -> Iterator[Block]:
    """Yield the leading effect in each subgroup with its forest plot, and each column's tables."""
    panel = analysis.panel
    if not (found := shown_subgroups(analysis)):
        return
    lead = analysis.primary
    for headline in ranked_estimates(analysis)[:1]:
        findings = [subgroup_finding(each, lead, headline.label, len(panel.y)) for each in found.values()]
        answers = " ".join(subgroup_answer(panel, finding) for finding in findings)
        yield Paragraph(f"This is for the {effect_text(panel, headline.label)}. {answers}")
        points = stacked([_points(each, headline.label) for each in found.values()])
        title = f"The {effect_text(panel, headline.label)}, in each subgroup"
        yield from tables.forest_of(
            panel, points, title, f"Difference in {words.outcome_text(panel, headline.outcome)}"
        )
    yield Paragraph(
        "Go by the test of the difference. An interval that excludes zero in one subgroup and not in another does not"
        " show that they differ, and a large p does not show that they are alike. No allowance is made for the number"
        " of tests."
    )
    for name, each in found.items():
        if len(found) > 1:
            yield Heading(f"By {name}")
        if lost := len(panel.y) - len(each.panel.y):
            yield Paragraph(f"This leaves out {counted(lost, 'participant')} whose {name} is missing.")
        yield Notes(each.warnings(lead, analysis.notes))
        yield from _tables(panel, each, lead)


def _points(subgroups: SubgroupAnalysis, label: Label) -> pd.DataFrame:
    """Return one effect's rows within each level, by every method, with their places in a forest plot."""
    own = (terms for terms in subgroups.terms if terms.effect.label == label[2])
    levels = {term.label: term.within.level for terms in own for term in terms.within if term.within}
    rows = subgroups.table
    rows = rows[(rows["outcome"] == label[0]) & (rows["time"] == label[1]) & rows["term"].isin(levels)]
    return rows.assign(group=subgroups.panel.subgroup, label=rows["term"].map(levels))


def _tables(panel: Panel, subgroups: SubgroupAnalysis, lead: str) -> Iterator[Block]:
    """Yield every effect within the subgroups, and the tests of their differences."""
    column = subgroups.panel.subgroup
    first, *others = levels = subgroups.panel.variables[column].levels or ()
    names: dict[str, str] = {}
    for terms in subgroups.terms:
        effect = f"{words.term_text(panel, terms.effect.label)}, " if len(subgroups.terms) > 1 else ""
        texts = [*levels, *(f"{level} less {first}" for level in others)]
        names |= {
            term.label: effect + text for term, text in zip((*terms.within, *terms.differences), texts, strict=True)
        }

    def row_text(row: Any) -> str:
        place = f"{words.axis_text(panel, row.outcome, row.time)}: " if len(panel.slots) > 1 else ""
        return place + names[row.term]

    rows = subgroups.table
    caption = (
        f"The effect of {panel.focus.name if panel.focus else ''} within each {column}, and its differences, with"
        f" {words.level_text(panel)} intervals.{tables.withheld_remark(rows, 'subgroups.csv')}"
    )
    yield folded_if_long(f"Every effect by {column}", tables.by_method(rows, lead, caption, {column: row_text}, {}), 9)
    tests = subgroups.tests
    p_values = tests.set_index(["method", "outcome", "time", "term"])["p_value"]
    lines = tests[tests["method"] == lead]
    cells: Cells = key_cells(panel, lines)
    count = len(cells)
    for method in dict.fromkeys([lead, *tests["method"]]):
        cells[words.method_name(method)] = lambda row, method=method: words.p_value(  # type: ignore[misc]
            p_values[method, row.outcome, row.time, row.term]
        )
    caption = f"The p-value of the test that the effect is the same for every {column} that has an estimate above."
    yield folded_if_long(f"Tests of a difference by {column}", table(caption, lines, cells, count), 9)
