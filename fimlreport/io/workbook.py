"""Excel and OpenDocument workbooks."""

import re
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from fimlreport.errors import InputError, nearest
from fimlreport.io.layout import HEADER_WITHIN, find_header, trimmed
from fimlreport.io.numerals import decimal_mark
from fimlreport.io.optional import library
from fimlreport.io.table import Expected, RawTable, check_size
from fimlreport.notes import Note, counted, listed, warning
from fimlreport.spec.source import Source
from fimlreport.spec.text import fold, tidy

Cell = tuple[int, int]  # its row and its column, from 0
ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
SHEET_CELLS = "cells in a sheet, from A1 to its farthest"
FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(source: Source, expected: Expected) -> RawTable:
    name = source.file.name
    calamine = library("python_calamine", name)
    _check_size(source.file)
    with calamine.CalamineWorkbook.from_path(source.file) as book:
        visible = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
        shown = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == visible]
        titles = _candidates(book.sheet_names, shown, source, expected)
        title, sheet, row, notes = _choose(book, titles, source, expected)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    if row >= len(rows):
        raise InputError(f"{name} has no header in row {row + 1} of sheet '{title}'.")
    left = sheet.start[1]
    ranges = _spans(source.file, title) if source.file.suffix.lower() == ".ods" else sheet.merged_cell_ranges
    merged = _fill_merged(name, rows, (row, left), ranges, expected)
    body = [[cell.value if type(cell) is calamine.CellError else cell for cell in cells[left:]] for cells in rows[row:]]
    header = tuple(map(tidy, body[0]))
    frame = pd.DataFrame(body[1:], columns=range(len(body[0])))
    decimal = decimal_mark(
        [[cell for cell in cells if isinstance(cell, str)] for cells in body[1:HEADER_WITHIN]], source
    )
    readings = (f"sheet '{title}'", f"header in row {row + 1}", "decimal comma in text" if decimal == "," else "")
    table = RawTable(name, header, frame, np.arange(len(frame)) + row + 2, decimal, notes=notes)
    spread = f"the value of {counted(merged, 'merged range')} given to each of its cells" if merged else ""
    return trimmed(table.with_readings(*readings, spread), source)


def _fill_merged(
    name: str, rows: list[list[Any]], corner: Cell, ranges: list[tuple[Cell, Cell]], expected: Expected
) -> int:
    """Give each cell of a merged range its value, and count the ranges. Titles and footnotes are left as they are."""
    header, first = corner
    filled = 0
    for (top, left), (bottom, right) in ranges:
        is_heading = top < header == bottom and left == right
        is_data = top > header and (left == right or left > first)
        if not (is_heading or is_data) or top >= len(rows) or left >= len(rows[top]) or rows[top][left] is None:
            continue
        title = tidy(rows[header][left])
        is_measured = any(fnmatchcase(fold(title), fold(pattern)) for pattern in expected.numbers)
        if is_data and is_measured and not isinstance(rows[top][left], str):
            raise InputError(
                f"{name}, row {top + 1}, column '{title}': one measurement stands in merged cells, and would count"
                " several times. Unmerge them, and keep the value where it was measured."
            )
        for cells in rows[top : bottom + 1]:
            cells[left : right + 1] = [rows[top][left]] * len(cells[left : right + 1])
        filled += is_data
    return filled


def _spans(path: Path, title: str) -> list[tuple[Cell, Cell]]:
    """List the merged ranges of an OpenDocument sheet, which the library does not report."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned" not in content:
        return []

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{ODF_TABLE}number-{what}", 1))

    sheets = ElementTree.fromstring(content).iter(f"{ODF_TABLE}table")
    sheet = next(sheet for sheet in sheets if sheet.get(f"{ODF_TABLE}name") == title)
    ranges = []
    top = 0
    for row in sheet.iter(f"{ODF_TABLE}table-row"):
        left = 0
        for cell in row:
            end = top + count(cell, "rows-spanned") - 1, left + count(cell, "columns-spanned") - 1
            if end != (top, left):
                ranges.append(((top, left), end))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return ranges


def _candidates(titles: list[str], shown: list[str], source: Source, expected: Expected) -> list[str]:
    """List the sheet that the study names or that has the layer's name, or else all that are not hidden."""
    named = [title for title in titles if fold(title) == fold(source.sheet or expected.layer)]
    if named or not source.sheet:
        return named or shown
    if source.sheet.isdecimal() and 1 <= int(source.sheet) <= len(titles):
        return [titles[int(source.sheet) - 1]]
    raise InputError(
        f"{source.file.name} has no sheet '{source.sheet}'; it has {listed(titles, 12)}.{nearest(source.sheet, titles)}"
    )


def _choose(book: Any, titles: list[str], source: Source, expected: Expected) -> tuple[str, Any, int, tuple[Note, ...]]:
    """Return the first sheet with the most of the study's names, or else the largest, with its header's row."""
    found = []
    for title in titles:
        sheet = book.get_sheet_by_name(title, load_merged_cells=source.file.suffix.lower() != ".ods")
        if sheet.start is not None:
            check_size(source.file.name, (sheet.end[0] + 1) * (sheet.end[1] + 1), SHEET_CELLS)
            first = sheet.to_python(skip_empty_area=False, nrows=source.header_row or HEADER_WITHIN)
            rows = [[tidy(cell) for cell in cells[sheet.start[1] :]] for cells in first]
            row, hits, is_known = find_header(rows, expected, source.header_row)
            score = is_known and bool(expected.layer), hits, 0 if hits else sheet.height * sheet.width
            found.append((score, title, sheet, row))
    if not found:
        raise InputError(f"{source.file.name} is empty{f' on sheet {titles[0]!r}' if len(titles) == 1 else ''}.")
    best = max(found, key=lambda each: each[0])
    rivals = [each[1] for each in found if each[0] == best[0] and each is not best]
    if rivals and expected.layer:
        raise InputError(
            f"Layer '{expected.layer}' could be on sheet {listed([best[1], *rivals], joiner='or')} of "
            f"{source.file.name}. Name one as the layer's 'sheet'."
        )
    message = (
        f"Sheet '{best[1]}' of {source.file.name} was read, but the study's columns are also on {listed(rivals)}. "
        "Name the right one as the file's 'sheet'."
    )
    return *best[1:], (warning("several_sheets", message),) if rivals else ()


def _check_size(path: Path) -> None:
    """Refuse a sheet with one far cell, for the library sets memory aside for the whole rectangle round its cells."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_size(path.name, sum(each.file_size for each in archive.infolist()), "bytes when unpacked, for a workbook")
        for member in filter(re.compile(r"xl/worksheets/.*\.xml").fullmatch, archive.namelist()):
            with archive.open(member) as xml:
                columns = 0
                while chunk := xml.read(1 << 22):
                    if cells := FILLED_CELL.findall(chunk):
                        letters = max({letters for letters, _ in cells}, key=lambda each: (len(each), each))
                        columns = max(columns, sum((code - 64) * 26**at for at, code in enumerate(letters[::-1])))
                        check_size(path.name, int(cells[-1][1]) * columns, SHEET_CELLS)
