"""Find where a typed table begins and ends: its header, and the empty rows, units and totals that are not data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from fimlreport.engine.arrays import Index
from fimlreport.io.formats import instrument_header
from fimlreport.io.numerals import number
from fimlreport.io.stacked import LIMIT_ROW
from fimlreport.io.table import Expected, RawTable
from fimlreport.notes import counted
from fimlreport.spec.source import Source
from fimlreport.spec.text import MISSING_WORDS, fold, squeeze, tidy

SUMMARY = r"(grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|sd|st\.? ?dev|std|standard deviation"
FURTHER = r"n|count|min|max|minimum|maximum|se|sem|cv"  # these may be names, so they count only below another
HEADER_WITHIN = 100  # rows
FOOT = 12  # rows


class Header(NamedTuple):
    row: int  # from 0
    hits: int  # how many of the study's names it holds
    is_an_instruments: bool = False


def find_header(rows: Sequence[Sequence[str]], expected: Expected, stated: int | None) -> Header:
    """Find the header of a known format or, failing that, the row that holds the most of the study's names."""
    names = set(map(fold, expected.names))
    samples = {sample for sample in expected.samples if number(sample) is None}  # a row of counts may look like ids

    def hits(row: Sequence[str]) -> int:
        across = len(samples.intersection(row))
        # One call for the row is much faster than one for each cell.
        return len(names.intersection(fold("\0".join(row)).split("\0"))) + (across if across > 1 else 0)

    if stated:
        return Header(stated - 1, hits(rows[stated - 1]) if stated <= len(rows) else 0)
    if (place := instrument_header(rows)) is not None:
        return Header(place, hits(rows[place]), True)
    scores = [hits(row) for row in rows]
    first = _first_full(rows)
    if not any(scores):
        return Header(first, 0)
    best = scores.index(max(scores))
    # Below a full row, names that run down, or one beside numbers, are the features of a table with samples in columns.
    beside_numbers = any(number(cell) is not None for cell in rows[best][1:20])
    if best > first and scores[best] == 1 and (beside_numbers or scores.count(1) > 1):
        return Header(first, 1)
    return Header(best, scores[best])


def _first_full(rows: Sequence[Sequence[str]]) -> int:
    """Find the first row that is nearly as full as the fullest. A matrix's empty corner counts as filled."""
    filled = [sum(map(bool, row)) + (len(row) > 1 and not row[0] and bool(row[1])) for row in rows]
    enough = 0.7 * max(filled, default=0)
    return next((place for place, count in enumerate(filled) if count >= enough), 0)


def trimmed(table: RawTable, source: Source) -> RawTable:
    """Return the table without the rows that are not data, with a note for each kind that was set aside."""
    empty = np.arange(len(table.lines))
    for place in np.argsort(np.logical_not(table.numeric), kind="stable").tolist():  # numbers are the faster to check
        cells = table.series(place).iloc[empty]
        empty = empty[np.array(cells.isna() if table.numeric[place] else [not tidy(cell) for cell in cells], bool)]
        if not len(empty):
            break
    else:
        table = table.with_readings(f"{counted(len(empty), 'empty row')} passed over")
    filled = np.delete(np.arange(len(table.lines)), empty)
    kept = filled[
        (table.lines[filled] >= (source.first_row or 0)) & (table.lines[filled] <= (source.last_row or np.inf))
    ]
    outside = len(filled) - len(kept)
    foot = 0 if source.last_row else _foot(table.rows(kept[-3 * FOOT :])) or _ends_with_sums(table, kept)
    if limits := _limit_rows(table, filled[: len(filled) - foot]):
        table = replace(table, foot=table.frame.iloc[limits])
        foot = 0 if source.last_row else int((kept >= limits[0]).sum())
    aside = f"Set aside from {table.name}:"
    if not source.first_row and _starts_with_units(table, kept):
        advice = f"If it is data, give the file 'first_row: {table.lines[kept[0]]}'."
        table = table.with_note("units_row", f"{aside} a row of units or labels under the header. {advice}")
        kept = kept[1:]
    if outside:
        table = table.with_note(
            "rows_outside", f"{aside} {counted(outside, 'row')} outside 'first_row' and 'last_row'."
        )
    if foot:
        advice = f"If they are data, give the file 'last_row: {table.lines[kept[-1]]}'."
        table = table.with_note(
            "foot_rows", f"{aside} {counted(foot, 'row')} of totals or remarks at its foot. {advice}"
        )
        kept = kept[:-foot]
    if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
        return table.rows(slice(kept[0], kept[-1] + 1))  # a slice copies nothing
    return table.rows(kept)


def _limit_rows(table: RawTable, filled: Index) -> list[int]:
    """List the last rows that give each assay's limits, with any others that an empty row parts from the samples."""
    places = {0, next((at for at, title in enumerate(table.header) if title), 0), *table.places("Panel", "Assay")}

    def gives_limits(row: int) -> bool:
        return any(LIMIT_ROW.fullmatch(squeeze(tidy(table.frame.iat[row, at]))) for at in places)

    rows = filled.tolist()
    start = len(rows)
    for place in range(len(rows) - 1, max(len(rows) // 2, len(rows) - FOOT), -1):
        if rows[place] > rows[place - 1] + 1 and gives_limits(rows[place]):
            start = place
    while start > 1 and gives_limits(rows[start - 1]):
        start -= 1
    return list(rows[start:])


def _starts_with_units(table: RawTable, kept: Index) -> bool:
    """Tell whether the first row has no name, and has text over columns of numbers and nothing else."""
    if len(kept) < 3 or tidy(table.frame.iloc[kept[0], 0]):
        return False
    filled = [
        [number(text, table.decimal) is not None for text in map(tidy, cells) if text.casefold() not in MISSING_WORDS]
        for cells in table.frame.iloc[kept[:10], :50].to_numpy(object).T
        if tidy(cells[0]).casefold() not in MISSING_WORDS
    ]
    return len(filled) > 1 and all(not numeric[0] and all(numeric[1:]) for numeric in filled)


def _foot(end: RawTable) -> int:
    """Count the last rows that are totals or remarks."""
    rows = [list(islice(filter(None, map(tidy, row)), 2)) for row in end.frame.to_numpy(object)]
    labels = [row[0].casefold().rstrip(":") if row else "" for row in rows]
    foot = 0
    all_single = True
    for place in range(len(rows) - 1, max(len(rows) - FOOT, 0), -1):
        label = labels[place]
        single = len(rows[place]) == 1 and len(end.header) > 1
        all_single = all_single and single
        wordy = label.count(" ") > max((other.count(" ") for other in labels[: max(place // 2, 1)]), default=0)
        if (re.fullmatch(SUMMARY, label) and labels.count(label) == 1) or (all_single and (wordy or label[0] in "#*`")):
            foot = len(rows) - place
        elif not (single or re.fullmatch(FURTHER, label)):
            break
    return foot


def _ends_with_sums(table: RawTable, kept: Index) -> int:
    """Return 1 if the last row has no label and each of its numbers is the sum of those above it, and 0 if not."""
    front = table.frame.iloc[:, :50]
    texts = filter(None, map(tidy, front.iloc[kept[-1:]].to_numpy(object).ravel()))
    if len(kept) < 5 or any(number(text, table.decimal) is None for text in texts):
        return 0
    matched = 0
    for _, column in front.select_dtypes("number").items():
        values = np.nan_to_num(column.to_numpy(float, na_value=np.nan)[kept])
        if values[-1] and not np.isclose(values[:-1].sum(), values[-1], rtol=1e-3):
            return 0
        matched += bool(values[-1])
    return int(matched > 1)
