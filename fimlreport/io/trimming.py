"""The rows of a typed table that are not data: empty ones, and totals or remarks at its foot."""

import re
from itertools import islice

import numpy as np

from fimlreport.engine.arrays import Index, Mask
from fimlreport.io.numerals import number
from fimlreport.io.table import RawTable
from fimlreport.notes import counted, info
from fimlreport.spec.source import Source
from fimlreport.spec.text import MISSING_WORDS, tidy

SUMMARY = r"(grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|sd|st\.? ?dev|std|standard deviation"
FURTHER = r"n|count|min|max|minimum|maximum|se|sem|cv"  # these may be names, so they count only below another
FOOT = 12  # rows


def trimmed(table: RawTable, source: Source, empty: Mask) -> RawTable:
    outside = (table.lines < (source.first_row or 0)) | (table.lines > (source.last_row or np.inf))
    kept = np.flatnonzero(~empty & ~outside)
    foot = 0 if source.last_row else _foot(table.rows(kept[-3 * FOOT :])) or _ends_with_sums(table, kept)
    notes = []
    if not source.first_row and _starts_with_units(table, kept):
        message = (
            f"Set aside from {table.name}: a row of units or labels under the header. If it is data, give the file "
            f"'first_row: {table.lines[kept[0]]}'."
        )
        notes.append(info("units_row", message))
        kept = kept[1:]
    if stated := int((outside & ~empty).sum()):
        message = f"Set aside from {table.name}: {counted(stated, 'row')} outside 'first_row' and 'last_row'."
        notes.append(info("rows_outside", message))
    if foot:
        message = (
            f"Set aside from {table.name}: {counted(foot, 'row')} of totals or remarks at its foot. If they are data, "
            f"give the file 'last_row: {table.lines[kept[-1]]}'."
        )
        notes.append(info("foot_rows", message))
    kept = kept[: len(kept) - foot]
    table = table.with_readings(
        f"{counted(int(empty.sum()), 'empty row')} passed over" * bool(empty.any()), notes=tuple(notes)
    )
    if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
        return table.rows(slice(kept[0], kept[-1] + 1))  # a slice copies nothing
    return table.rows(kept)


def _starts_with_units(table: RawTable, kept: Index) -> bool:
    """A first row with no name, and with text over columns of numbers and nothing else."""
    if len(kept) < 3 or tidy(table.frame.iloc[kept[0], 0]):
        return False
    filled = [
        [number(text, table.decimal) is not None for text in map(tidy, cells) if text.casefold() not in MISSING_WORDS]
        for cells in table.frame.iloc[kept[:10], :50].to_numpy(object).T
        if tidy(cells[0]).casefold() not in MISSING_WORDS
    ]
    return len(filled) > 1 and all(not numeric[0] and all(numeric[1:]) for numeric in filled)


def _foot(end: RawTable) -> int:
    """How many of the last rows are totals or remarks."""
    rows = [list(islice(filter(None, map(tidy, row)), 2)) for row in end.frame.to_numpy(object)]
    labels = [row[0].casefold().rstrip(":") if row else "" for row in rows]
    foot = 0
    lone = True
    for place in range(len(rows) - 1, max(len(rows) - FOOT, 0), -1):
        label = labels[place]
        single = len(rows[place]) == 1 and len(end.header) > 1
        lone = lone and single
        wordy = label.count(" ") > max((other.count(" ") for other in labels[: max(place // 2, 1)]), default=0)
        if (re.fullmatch(SUMMARY, label) and labels.count(label) == 1) or (lone and (wordy or label[0] in "#*`")):
            foot = len(rows) - place
        elif not (single or re.fullmatch(FURTHER, label)):
            break
    return foot


def _ends_with_sums(table: RawTable, kept: Index) -> int:
    """1 if the last row has no label, and each of its numbers is the sum of those above it; else 0."""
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
