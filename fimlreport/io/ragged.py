"""Rows with more or fewer cells than the header: harmless where only empty cells differ, else values have shifted."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from fimlreport.errors import InputError
from fimlreport.io import sizes
from fimlreport.notes import counted
from fimlreport.spec.source import Source
from fimlreport.spec.text import MISSING_WORDS


def records(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def evened(body: bytes, separator: str, header: tuple[str, ...], first: int, source: Source) -> tuple[bytes, str]:
    """`body`, whose first row is number `first`, with every row as wide as the header; and a phrase that says so."""
    name = source.file.name
    width = len(header)
    named = max(place for place, title in enumerate(header) if title or place == 0) + 1
    sizes.check_shape(name, body.count(b"\n"), width)
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(out, delimiter=separator)
    counts = Counter[int]()
    first_with = dict[int, int]()
    writes_gaps = False
    for line, cells in _rows(body, separator, width, first, source):
        if any(map(str.strip, cells[width:])):
            raise _uneven(name, line, len(cells), width)
        if any(map(str.strip, cells[1:])):
            counts[len(cells)] += 1
            first_with.setdefault(len(cells), line)
            writes_gaps |= len(cells) <= named and cells[-1].strip().casefold() in MISSING_WORDS
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
    short = sum(count for length, count in counts.items() if length < named)
    usual = max(counts, key=counts.__getitem__, default=width)
    # Some programs leave out the empty cells that end a row. Then many rows are short, and none ends in a gap.
    doubtful = [
        length for length in counts if length > max(width, usual) or (length < named and (writes_gaps or short < 3))
    ]
    if doubtful and not source.uneven_rows:
        advice = " If only empty cells at the ends of rows differ, give the file 'uneven_rows: true'."
        raise _uneven(name, first_with[doubtful[0]], doubtful[0], width, advice)
    out.flush()
    out.buffer.seek(0)
    return out.buffer.read(), f"{counted(short, 'short row')} taken to end in empty cells" * bool(short)


def _rows(body: bytes, separator: str, width: int, first: int, source: Source) -> Iterator[tuple[int, list[str]]]:
    line = first
    reader = records(io.TextIOWrapper(io.BytesIO(body), "utf-8", newline=""), separator)
    try:
        before = 0
        for cells in reader:
            if reader.line_num > before + 1 and any(_holds_rows(cell, separator, width) for cell in cells):
                raise csv.Error
            if line > (source.last_row or line):
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells
            line = line + 1
            before = reader.line_num
    except csv.Error:
        raise InputError(
            f'{source.file.name}, row {line}: a quotation mark (") opens a cell that runs on over later rows. Close or '
            "remove it."
        ) from None


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return separator != " " and any(part.count(separator) >= width - 1 for part in cell.splitlines()[1:])


def _uneven(name: str, line: int, cells: int, width: int, advice: str = "") -> InputError:
    cause = "a cell left out" if cells < width else "a separator, such as a decimal comma, in a cell without quotes"
    return InputError(
        f"{name}, row {line}: {counted(cells, 'cell')} under a header of {width}, so values may be in the wrong "
        f"columns. Look for {cause}.{advice}"
    )
