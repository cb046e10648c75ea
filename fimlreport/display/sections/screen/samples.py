"""A screen's samples: who is analysed, and their checks by group and batch. A shared page names no sample."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.binning import FEWEST
from fimlreport.display import words
from fimlreport.display.blocks import (
    TO_APPENDIX,
    Block,
    Cells,
    Figure,
    Folded,
    Notes,
    Paragraph,
    folded_if_long,
    keyed_table,
    table,
)
from fimlreport.display.sections.participants import account, columns_used
from fimlreport.display.sections.screen.labels import (
    LEADING_NOTES,
    counter,
    layer_cells,
    layer_name,
)
from fimlreport.notes import counted
from fimlreport.screening.analysis import Screening

MOST_LEVELS = 12
IN_BODY = 2  # maps
MOST_PANELS = 6  # in the appendix
SAID_ELSEWHERE = (*LEADING_NOTES, "nothing_to_borrow", "subset")


def sample_checks(screening: Screening) -> Iterator[Block]:
    yield Notes([note for note in screening.notes if note.code == "normalised"])
    checks = screening.samples
    if checks.empty:
        return
    private = screening.spec.include_participants
    text = "Each sample was checked for its level, its share of the features, and its distance from the others."
    if flagged := int((checks["finding"] != "").sum()):
        where = "They are listed below." if private else "The terminal names them; this report names no sample."
        yield Paragraph(f"{text} {counted(flagged, 'sample')} stood out. {where} None was left out.")
    else:
        yield Paragraph(f"{text} None stood out.")
    points = _by_level(screening, checks)
    if not private:
        small = points.groupby(["layer", "column", "group"])["participant"].transform("nunique") < FEWEST
        # The levels' means add up to the whole's, so a column may not leave out only one or two participants.
        left_out = points["participant"].where(small).groupby([points["layer"], points["column"]]).transform("nunique")
        points = points[~small & ~left_out.between(1, FEWEST - 1)]
    if points.empty:
        return
    grouped = points.groupby(["layer", "column", "group"], sort=False)
    groups = grouped.agg(
        samples=("level", "size"),
        level=("level", "mean"),
        level_sd=("level", "std"),
        detected=("detected", "mean"),
        **{name: (name, "mean") for name in ("pc1", "pc2", "pc1_share", "pc2_share")},
        **{f"{name}_sd": (name, "std") for name in ("pc1", "pc2")},
    ).reset_index()
    cells = layer_cells(screening) | {"Column": lambda row: row.column, "Level": lambda row: row.group}
    numbers: Cells = {
        "Samples": counter("samples"),
        "Median deviation (SD)": lambda row: f"{words.fixed(row.level)} ({row.level_sd:.2f})",
        "Features detected": lambda row: words.percent(row.detected),
    }
    caption = "The samples' median deviations from the features' means, before any normalising, averaged by level."

    yield from _maps(screening, groups, points, slice(IN_BODY))
    yield TO_APPENDIX
    yield from _maps(screening, groups, points, slice(IN_BODY, IN_BODY + MOST_PANELS))
    yield folded_if_long("Samples by group", keyed_table(caption, groups, cells, numbers), 24)
    if private:
        listing: Cells = {
            "Sample": lambda row: row.sample,
            **layer_cells(screening),
            "Finding": lambda row: row.finding,
        }
        own: Cells = {"Median deviation": lambda row: f"{row.level:.2f}", "Detected": numbers["Features detected"]}
        ordered = checks.sort_values("finding", ascending=False, kind="stable")
        yield Folded("Each sample", [table("For private use.", ordered, listing | own, len(listing))])


def _maps(screening: Screening, groups: pd.DataFrame, points: pd.DataFrame, chosen: slice) -> Iterator[Figure]:
    """Yield a figure of these among the maps, of which there is one for each layer and column."""
    from fimlreport.display.figures.screen import sample_maps

    def panels(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        parts = list(rows.groupby(["layer", "column"], sort=False))[chosen]
        return {f"{layer_name(screening, str(layer))}, by {column}": own for (layer, column), own in parts}

    if shown := panels(groups):
        yield Figure(
            sample_maps(shown, panels(points) if screening.spec.include_participants else {}),
            "Further maps of the samples" if chosen.start else "Map of the samples",
            "The first two principal components, after any normalising. Each level has its mean, with one SD each way."
            " Batches that lie apart belong in the model.",
            "Groups of samples on the first two principal components.",
            pd.concat(shown.values()),
        )


def _by_level(screening: Screening, checks: pd.DataFrame) -> pd.DataFrame:
    """Repeat the checks for each column with a few levels, with the `column` and each sample's `group` in it."""
    panel = screening.detection.panel  # a shared page has its small groups merged
    parts = []
    for name, variable in panel.variables.items():
        if 1 < len(variable.levels or variable.distinct) <= MOST_LEVELS:
            codes = np.broadcast_to(variable.values, (len(panel.y), len(panel.times)))
            own = checks.assign(code=codes[checks["participant"], checks["visit"]]).dropna(subset="code")
            own = own.sort_values("code", kind="stable")
            levels = [variable.levels[int(code)] if variable.levels else f"{code:g}" for code in own["code"]]
            parts.append(own.assign(column=name, group=levels))
    if len(panel.visits) > 1:
        parts.append(checks.assign(column=screening.spec.time, group=np.array(panel.visits)[checks["visit"]]))
    return pd.concat(parts, ignore_index=True) if parts else checks.assign(column="nothing", group="all")


def who_is_analysed(screening: Screening) -> Iterator[Block]:
    panel = screening.panel
    statuses = screening.statuses
    yield account(panel)
    if screening.detection.layers["not_detected"].any():
        yield Paragraph(
            "That table counts samples that were run. A feature's own complete cases are those who also have all of its"
            " values."
        )
    if "status" in statuses and len(statuses.drop_duplicates(["layers", "status"])) > 1:
        counts = statuses.groupby(["layers", "status"]).size().rename("features").reset_index()
        cells: Cells = {"Layers": lambda row: row.layers} if len(screening.features.layers) > 1 else {}
        cells["FIML's fit"] = lambda row: row.status
        yield table("Every feature, accounted for.", counts, cells | {"Features": counter("features")}, len(cells))
    yield Notes([note for note in screening.notes if note.level == "info" and note.code not in SAID_ELSEWHERE])
    readings = [Paragraph("; ".join(each.readings), f"{each.name}:") for each in panel.dataset.tables if each.readings]
    yield Folded("How the tables and columns were read", [*readings, columns_used(panel)])
