"""CSV and TSV files, plain or gzipped. The first rows tell the dialect and the header, and Arrow parses the rest."""

import csv
import gzip
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from fimlreport.errors import InputError
from fimlreport.io.layout import HEADER_WITHIN, find_header, trimmed
from fimlreport.io.numerals import decimal_mark, number
from fimlreport.io.table import LIMITS, Expected, RawTable, check_shape, check_size
from fimlreport.notes import counted
from fimlreport.spec.source import Source
from fimlreport.spec.text import MISSING_WORDS, decode, fold, tidy

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
NULLS = ("", "NA", "N/A", "#N/A", "n/a", "NaN", "nan", ".")  # the commonest, for speed; `Column` knows the others
HEAD_CHARACTERS = 200_000


@dataclass(frozen=True)
class Head:
    """The first rows of a file, as one separator splits them."""

    separator: str
    row: int  # the header's, from 0
    header: tuple[str, ...]
    below: list[list[str]]  # the first rows of data
    lines: list[str]  # of the file, down to the header's last
    has_row_names: bool
    score: tuple[bool, int, float]  # a known format's header, the study's names in it, the rows of the usual width


def read_delimited(source: Source, expected: Expected) -> RawTable:
    name = source.file.name
    content, encoding = _utf8(source)
    head = _head(content, source, expected)
    header = ("", *head.header) if head.has_row_names else head.header
    body = content[sum(len(line.encode()) for line in head.lines) :]
    del content
    check_shape(name, body.count(b"\n"), len(header))
    if head.separator == " ":  # columns may be aligned by runs of spaces
        body = re.sub(rb'("[^"]*")|(?<![^ \r\n]) +', rb"\1", body)
    elif f'{head.separator} "' in head.lines[-1]:
        body = body.replace(f'{head.separator} "'.encode(), f'{head.separator}"'.encode())
    decimal = decimal_mark(head.below, source, head.separator == ";")
    kept = set(map(fold, expected.text))
    types = {str(place): "string" for place, title in enumerate(header) if fold(title) in kept}
    if expected.layer or not header[0] or not types:
        types["0"] = "string"
    # Arrow is twice as fast when it is told the types, so it works them out only if later rows contradict the first.
    first = (
        next((cell for cell in cells if cell not in NULLS), "") for cells in zip_longest(*head.below, fillvalue="")
    )
    likely = {str(at): "string" if number(cell, decimal) is None else "double" for at, cell in enumerate(first) if cell}
    try:
        parsed, uneven = _parse(body, head, len(header), likely | types, decimal)
    except ValueError:
        parsed, uneven = _parse(body, head, len(header), types, decimal)
    lines = np.delete(np.arange(parsed.num_rows + len(uneven)), [row.number - 1 for row in uneven]) + head.row + 2
    if b'"' in body:
        _refuse_open_quote(name, parsed, lines, uneven, head)
    readings = [
        f"{encoding} text separated by {SEPARATORS.get(head.separator, repr(head.separator))}",
        f"header in row {head.row + 1}{', with no name over the first column' if head.has_row_names else ''}",
        f"decimal {'comma' if decimal == ',' else 'point'}",
    ]
    if uneven:  # those that may be read are parsed again at the header's width, and put back in their places
        evened, short = _evened(uneven, parsed, header, head, source)
        parsed = _parse(evened + body, head, len(header), types, decimal)[0]
        lines = np.r_[[row.number + head.row + 1 for row in uneven], lines]
        parsed = parsed.take(np.argsort(lines))
        lines.sort()
        readings.append(f"{counted(short, 'short row')} taken to end in empty cells" if short else "")
    del body
    frame = parsed.to_pandas(use_threads=False, split_blocks=len(header) < 100, self_destruct=True)
    return trimmed(RawTable(name, header, frame, lines, decimal).with_readings(*readings), source)


def _utf8(source: Source) -> tuple[bytes, str]:
    """Return the file's text as UTF-8, and the name of its own encoding."""
    name = source.file.name
    if source.file.suffix.lower() == ".gz":
        with gzip.open(source.file) as file:
            # Seeking unpacks as far as the limit, and keeps nothing.
            check_size(name, file.seek(LIMITS["bytes"] + 1), "bytes", " when unpacked")
        content = gzip.decompress(source.file.read_bytes())
    else:
        content = source.file.read_bytes()
    if len(content) > LIMITS["cells"]:  # it is refused before decoding takes as much memory again
        mark = max((mark.encode() for mark in source.separator or SEPARATORS), key=content[:HEAD_CHARACTERS].count)
        check_size(name, content.count(mark), "cells")
    try:
        text, encoding = (content.decode(source.encoding), source.encoding) if source.encoding else decode(content)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read with 'encoding: {source.encoding}': {error}.") from None
    if not text or text.isspace() or any(mark in text[:4096] for mark in "\1\2\3\4"):
        raise InputError(
            f"{name} is empty, or is not a text file. If it has another format, give it that format's extension; if "
            "it has an unusual encoding, name that as the file's 'encoding'."
        )
    content = content if encoding == "UTF-8" else text.encode()
    return content.removeprefix("\ufeff".encode()).replace(b"\0", b""), encoding


def _head(content: bytes, source: Source, expected: Expected) -> Head:
    """Choose the separator whose header holds the most of the study's names or else gives the evenest rows."""
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    lines = stream.readlines(HEAD_CHARACTERS)[: 2 * HEADER_WITHIN + (source.header_row or 0)]
    lines += filter(None, (stream.readline() for _ in range((source.header_row or 0) + 10 - len(lines))))
    check_size(source.file.name, max(map(len, lines), default=0), "characters in one line")
    present = [mark for mark in SEPARATORS if mark == "," or any(mark in line for line in lines)]
    heads = [_split(lines, separator, source, expected) for separator in source.separator or present]
    if not any(heads):
        raise InputError(f"{source.file.name} has no header in row {source.header_row or 1}.")
    return max(filter(None, heads), key=lambda head: head.score)


def _split(lines: list[str], separator: str, source: Source, expected: Expected) -> Head | None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    ends = []
    with suppress(csv.Error):  # with the wrong separator, a long line is one cell over the module's limit
        for cells in reader:
            rows.append([cell.strip() for cell in cells])
            ends.append(reader.line_num)
    row, hits, is_known = find_header(rows[: source.header_row or HEADER_WITHIN], expected, source.header_row)
    if row >= len(rows) or not any(rows[row]):
        return None
    width, count = Counter(len(cells) for cells in rows[row:] if any(cells)).most_common(1)[0]
    evenness = count / len(rows) if width > 1 else 0
    if separator == " ":  # spaces part words as well as cells, so they must do clearly better
        is_even = width == len(rows[row]) or width == len(rows[row]) + 1
        hits = hits if hits > 1 and is_even and "\t" not in lines[ends[row] - 1] else 0
        evenness = evenness / 2 if count >= len(rows) - 1 else 0
    # R's write.table gives its row names no heading. Between commas, only quotes tell that from a decimal comma.
    below = [cells for cells in rows[row + 1 :] if any(cells)]
    has_row_names = (
        all(len(cells) == len(rows[row]) + 1 for cells in below)
        and any(cells[-1] for cells in below)
        and len({cells[0] for cells in below}) == len(below)
        and (separator != "," or all(line.startswith('"') for line in lines[ends[row] - 1 : ends[row] + 1]))
    )
    score = is_known and (separator != " " or evenness > 0), hits, evenness
    return Head(separator, row, tuple(map(tidy, rows[row])), below, lines[: ends[row]], has_row_names, score)


def _parse(body: bytes, head: Head, width: int, types: dict[str, str], decimal: str) -> tuple[Any, list[Any]]:
    """Return an Arrow table of the rows that have `width` cells, and the other rows."""
    import pyarrow as pa
    import pyarrow.csv

    uneven = []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    longest = max((sum(map(len, row)) + width for row in head.below), default=0)
    block = max(1 << 20, min(2000 * width, 1 << 27), 4 * longest)  # a row must fit in a block
    dialect = {"delimiter": head.separator, "newlines_in_values": True, "ignore_empty_lines": False}
    cells = {"null_values": NULLS, "true_values": [], "false_values": [], "decimal_point": decimal}
    return pa.csv.read_csv(
        pa.BufferReader(body or b"\n"),
        pa.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=block),
        pa.csv.ParseOptions(invalid_row_handler=set_aside, **dialect),
        pa.csv.ConvertOptions(check_utf8=False, column_types=types, **cells),
    ), uneven


def _refuse_open_quote(name: str, parsed: Any, lines: Any, uneven: list[Any], head: Head) -> None:
    """Refuse a cell that holds whole rows, which is what a quotation mark that is never closed makes of them."""
    import pyarrow.compute as pc

    mark = re.escape(head.separator)
    holds_rows = rf"[\r\n]([^\r\n{mark}]*{mark}){{{min(parsed.num_columns - 1, 100)}}}"
    found = [row.number + head.row + 1 for row in uneven if re.search(holds_rows, row.text)]
    for column in (column for column in parsed.itercolumns() if column.type == "string"):
        found += lines[pc.match_substring_regex(column, holds_rows).to_numpy()].tolist()
    if found and head.separator != " ":
        raise InputError(
            f'{name}, row {min(found)}: a quotation mark (") opens a cell that runs on over later rows. Close or '
            "remove it."
        )


def _evened(uneven: list[Any], even: Any, header: tuple[str, ...], head: Head, source: Source) -> tuple[bytes, int]:
    """Return the uneven rows at the header's width, and how many were short. Refuse one whose values may have shifted.

    Some programs leave out the empty cells that end a row. Then many rows are short, and none ends in a gap.
    """
    width = len(header)
    named = max(place for place, title in enumerate(header) if title or place == 0) + 1
    rows = {row.number + head.row + 1: next(csv.reader([row.text], delimiter=head.separator), []) for row in uneven}
    data = {
        line: cells for line, cells in rows.items() if line <= (source.last_row or line) and tidy("".join(cells[1:]))
    }
    short = [cells for cells in data.values() if len(cells) < named]
    ends = [cells[-1] for cells in short]
    if named == width:
        ends += [cells[-1] for cells in head.below if len(cells) == width and any(cells[1:])]
    may_be_short = len(short) >= 3 and not any(cell.strip().casefold() in MISSING_WORDS for cell in ends)
    usual = (Counter(map(len, data.values())) + Counter({width: even.num_rows})).most_common(1)
    for line, cells in data.items():
        spills = any(map(str.strip, cells[width:]))
        doubtful = len(cells) > max(width, usual[0][0]) or (len(cells) < named and not may_be_short)
        if spills or (doubtful and not source.uneven_rows):
            cause = "a separator, such as a decimal comma, in a cell without quotes"
            advice = " If only empty cells at the ends of rows differ, give the file 'uneven_rows: true'."
            raise InputError(
                f"{source.file.name}, row {line}: {counted(len(cells), 'cell')} under a header of {width}, so values "
                f"may be in the wrong columns. Look for {cause if len(cells) > width else 'a cell left out'}."
                f"{'' if spills else advice}"
            )
    out = io.StringIO()
    csv.writer(out, delimiter=head.separator).writerows((cells + [""] * width)[:width] for cells in rows.values())
    return out.getvalue().encode(), len(short)
