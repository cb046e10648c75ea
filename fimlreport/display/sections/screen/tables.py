"""The two tables that a screen shows both in its report and in the terminal."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from fimlreport.display import words
from fimlreport.display.blocks import Cells, TableBlock, table
from fimlreport.display.sections.screen.phrases import (
    counter,
    distinct_methods,
    family_name,
    feature_name,
    lead_names,
    scales,
    small,
)
from fimlreport.notes import counted
from fimlreport.screening.analysis import Screening

FEW_ROWS = 6  # a longer tally leaves out the comparisons with no hit


def _delta(row: Any) -> str:
    if not row.hit:
        return ""
    if math.isnan(row.delta):
        return words.NOTHING
    whose = row.shifted.partition("[")[2][:-1] or row.shifted
    return f"{words.signed(row.delta, abs(row.delta))} (in {whose})"


def strongest(screening: Screening, count: int) -> TableBlock:
    """The hits and then the other effects, by p-value, apart from those of features that a group lacks."""
    effects = screening.effects
    scale = scales(screening)
    leads = screening.tally["method"].unique()
    tested = effects[~effects["one_group_only"] & effects["p_value"].notna()]
    top = tested.sort_values(["hit", "p_value"], ascending=[False, True], kind="stable").head(count)
    cells: Cells = {"Feature": feature_name}
    if len(screening.tally) > 1:
        cells["In"] = lambda row: family_name(screening, row)
    texts = len(cells)
    cells[f"Effect ({words.level_text(screening.panel)} interval)"] = words.estimate_text
    cells["q"] = lambda row: small(row.q_value)
    if list(leads) != ["complete_case"] and "complete_case" in distinct_methods(screening):
        cells["q by complete cases"] = lambda row: small(row.complete_case_q_value)
    if top["delta"].notna().any():
        cells["Delta to overturn"] = _delta
    caption = f"The strongest effects by {lead_names(screening)}" + f", after transforming by {scale}" * bool(scale)
    return table(f"{caption}.", top, cells, texts)


def with_hits(screening: Screening) -> tuple[pd.DataFrame, str]:
    """The rows of the tally that are worth showing, and a sentence on the rest."""
    tally = screening.tally
    shown = tally if len(tally) <= FEW_ROWS else tally[(tally[list(screening.compared)] > 0).any(axis=1)]
    rest = len(tally) - len(shown)
    return shown, f" No method has a hit in the other {counted(rest, 'comparison')}." * bool(rest)


def tally_table(screening: Screening) -> Iterator[TableBlock]:
    """Nothing for a single comparison, whose counts the sentences give."""
    tally, rest = with_hits(screening)
    if len(screening.tally) == 1 or tally.empty:
        return
    cells: Cells = {"": lambda row: family_name(screening, row)}
    if screening.tally["method"].nunique() > 1:
        cells["Lead method"] = lambda row: words.method_name(row.method)
    texts = len(cells)
    changed = bool((tally["gained"] + tally["lost"]).any())
    cells |= {name.capitalize(): counter(name) for name in ("tested", "hits", "up", *("gained", "lost") * changed)}
    caption = "Hits in each comparison" + ", with those gained and lost against complete cases" * changed
    yield table(f"{caption}.{rest}", tally, cells, texts)
