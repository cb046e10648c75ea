"""The table of a screen's features. Its strongest rows are written out, and a report's script shows all."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from fimlreport.disclosure.screen import complete_cases_withheld
from fimlreport.display import words
from fimlreport.display.blocks import (
    MOST_ROWS,
    Block,
    Cells,
    Folded,
    Paragraph,
    Placement,
    TableBlock,
    keyed_table,
    table,
)
from fimlreport.display.sections.screen.every_feature import every_feature, kept_rows
from fimlreport.display.sections.screen.labels import (
    dimensions,
    family_name,
    feature_name,
    lead_names,
    scales,
    short_name,
    small,
)
from fimlreport.display.sections.screen.ranking import delta_text, effect_heading, effect_text, ranked
from fimlreport.display.sections.screen.wording import screen_wording
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening

TOP_ROWS = 20


def top_features(screening: Screening) -> Iterator[Block]:
    """Yield the table and the meaning of its words, and for the appendix each feature's joint test."""
    rows = ranked(screening)
    if rows.empty:
        return
    top = strongest(screening, TOP_ROWS)
    download = rows.head(MOST_ROWS).drop(columns=["comparison", "instead", "finding", "withheld"])
    scripted = {
        "caption": f"{_caption(screening)} A row, or a point of a volcano plot, opens its feature. ",
        "columns": list(table_columns(screening)),
    }
    yield replace(top, data=download, every_feature=scripted | every_feature(screening))
    if (kept := kept_rows(screening)["feature"].nunique()) < (total := rows["feature"].nunique()):
        yield Paragraph(f"The search holds the strongest {kept:,} of {total:,} features; estimates.csv has them all.")
    yield Folded("What the table's words mean", list(_meanings(screening)))
    yield from _joint_tests(screening)


def _meanings(screening: Screening) -> Iterator[Paragraph]:
    rows = ranked(screening)
    yield Paragraph(
        f"An effect with q < {screening.fits.fdr:g}. If the models hold, at most {words.percent(screening.fits.fdr)} of"
        " a comparison's hits are false, on average.",
        "Hit.",
    )
    if rows[["gained", "lost"]].any(axis=None):
        text = f"Analysing {screen_wording(screening).simpler_analysis} finds the lost hits, and not the gained ones."
        yield Paragraph(f"{text} That the two differ does not show which is right.", "Gained and lost.")
    if rows["delta"].notna().any():
        yield Paragraph(
            "The smallest shift of one group's missing values, in the effect's units and from where the model puts"
            " them, that would take a hit off the list. It is assumed, not estimated. A hit is fragile if it is under"
            " one residual SD. A dash means that no shift does, as when nothing is missing.",
            "Delta to overturn.",
        )
    if complete_cases_withheld(screening).any():
        yield Paragraph(
            f"Their estimates are withheld where they leave out only one or two {screening.spec.unit}s, whose values"
            " the difference would describe. estimates.csv has them.",
            "Complete cases.",
        )


def table_columns(screening: Screening) -> dict[str, tuple[str, Callable[[Any], str]]]:
    """Return each column's heading and cell, under the name by which features.js knows it."""
    rows = ranked(screening)
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {"feature": ("Feature", short_name)}
    if len(screening.hit_counts) > 1:
        columns["comparison"] = ("In", partial(family_name, screening))
    columns["effect"] = (effect_heading(screening.panel), effect_text)
    columns["q"] = ("q", lambda row: small(row.q_value))
    if (rows["finding"] != "").any():
        columns["finding"] = ("Finding", attrgetter("finding"))
    if rows["delta"].notna().any():
        columns["delta"] = ("Delta to overturn", partial(delta_text, screening.panel))
    return columns


def _caption(screening: Screening) -> str:
    scale = scales(screening)
    return f"Effects by {lead_names(screening.hit_counts)}{f', after transforming by {scale}' if scale else ''}."


def strongest(screening: Screening, count: int) -> TableBlock:
    """Tabulate the first of the `ranked` effects, and say that they are the first."""
    rows = ranked(screening)
    columns = table_columns(screening)
    caption = _caption(screening)
    if len(rows) > count:
        caption += f" These are the top {count} of {counted(len(rows), 'row')}."
    return table(caption, rows.head(count), dict(columns.values()), 1 + ("comparison" in columns))


def _joint_tests(screening: Screening) -> Iterator[Block]:
    joint = screening.statuses
    if "q_value" not in joint or not dimensions(screening):
        return
    joint = joint[joint["p_value"].notna()].nsmallest(MOST_ROWS // 2, "p_value")
    cells: Cells = {"Feature": feature_name}
    for title, column in (("Layers", "layers"), ("Model", "status"), ("Test", "joint_test")):
        if joint[column].nunique() > 1:
            cells[title] = attrgetter(column)
    what = "effect" if screening.panel.focus else "change"
    where = listed(dimensions(screening), joiner="or")
    caption = f"One test that a feature has no {what} in any {where}. These are the top; features.csv has all."
    tests: Cells = {"p": lambda row: small(row.p_value), "q": lambda row: small(row.q_value)}
    yield Placement("appendix", "Joint tests")
    yield replace(keyed_table(caption, joint, cells, tests), searchable=True)
