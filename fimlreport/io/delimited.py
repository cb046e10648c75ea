"""CSV and TSV files, plain or gzipped."""

import codecs
import csv
import gzip
import io
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from fimlreport.errors import InputError
from fimlreport.io import sizes
from fimlreport.io.header import WITHIN, find_header
from fimlreport.io.numerals import decimal_mark
from fimlreport.io.parsing import empty_rows, parse_rows
from fimlreport.io.ragged import evened, records
from fimlreport.io.table import Expected, RawTable
from fimlreport.io.trimming import trimmed
from fimlreport.spec.source import Source
from fimlreport.spec.text import decode, fold, tidy

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
HEAD_CHARACTERS = 200_000
LONGEST_LINE = 30_000_000


@dataclass(frozen=True)
class Head:
    separator: str
    row: int  # the header's, from 0
    header: tuple[str, ...]
    below: list[list[str]]  # the first rows of data
    lines: list[str]  # of the file, down to the header's last
    next_line: str
    score: tuple[int, float]


def read_delimited(source: Source, expected: Expected) -> RawTable:
    name = source.file.name
    content, encoding = _utf8(source)
    head = _head(content, source, expected)
    row_names = _has_row_names(head)
    header = ("",) * row_names + head.header
    sizes.check(name, len(header), sizes.COLUMNS, "columns")
    decimal = decimal_mark(head.below, source, head.separator == ";")
    kept = set(map(fold, expected.text))
    first_is_text = bool(expected.layer) or not header[0] or not kept.intersection(map(fold, header))
    text = [place for place, title in enumerate(header) if fold(title) in kept or (place == 0 and first_is_text)]
    start = sum(len(line.encode()) for line in head.lines)
    parse = partial(
        parse_rows, separator=head.separator, width=len(header), text=text, first=head.below, decimal=decimal
    )

    # The fast parser takes even rows only, and lets an unclosed quote swallow the rows after it.
    spaced_quotes = f'{head.separator} "' in "".join(head.lines[-1:])
    remark = ""
    parsed = None if spaced_quotes else parse(memoryview(content)[start:])
    if parsed is None or (b'"' in content and parsed.num_rows != _line_count(content, start)):
        body, remark = evened(content[start:], head.separator, header, head.row + 2, source)
        parsed = parse(memoryview(body))
    if parsed is None:
        raise InputError(f"{name} has a row of over a million characters among much shorter ones. Remove that text.")
    del content
    empty = empty_rows(parsed)
    readings = (
        f"{encoding} text separated by {SEPARATORS.get(head.separator, repr(head.separator))}",
        f"header in row {head.row + 1}{', with no name over the first column' * row_names}",
        f"decimal {'comma' if decimal == ',' else 'point'}",
    )
    frame = parsed.to_pandas(use_threads=False, split_blocks=len(header) < 100, self_destruct=True)
    table = RawTable(name, header, frame, np.arange(len(frame)) + head.row + 2, decimal, readings)
    return trimmed(table.with_readings(remark), source, empty)


def _utf8(source: Source) -> tuple[bytes, str]:
    """The file's text as UTF-8, and its own encoding."""
    name = source.file.name
    if source.file.suffix.lower() == ".gz":
        with gzip.open(source.file) as file:
            size = file.seek(sizes.BYTES + 1)  # unpacks as far as that, and keeps nothing
            sizes.check(name, size, sizes.BYTES, "bytes when unpacked")
            file.seek(0)
            content = file.read(size)
    else:
        content = source.file.read_bytes()
    if len(content) > sizes.CELLS:
        mark = max((mark.encode() for mark in source.separator or SEPARATORS), key=content[:HEAD_CHARACTERS].count)
        sizes.check(name, _count(content, mark) + _count(content, b"\n"), sizes.CELLS, "cells")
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
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\0", b""), encoding


def _count(content: bytes, mark: bytes, start: int = 0) -> int:
    """Several times faster than bytes.count."""
    view = np.frombuffer(content, np.uint8)
    step = 1 << 20
    return sum(int(np.count_nonzero(view[at : at + step] == mark[0])) for at in range(start, len(view), step))


def _head(content: bytes, source: Source, expected: Expected) -> Head:
    """The separator and header that hold the most of the study's names; failing that, that give the evenest rows."""
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    lines = list[str]()
    size = 0
    least = (source.header_row or 0) + 10
    while (len(lines) < least or (len(lines) < 2 * WITHIN and size < HEAD_CHARACTERS)) and (
        line := stream.readline(LONGEST_LINE + 1)
    ):
        sizes.check(source.file.name, len(line), LONGEST_LINE, "characters in one line")
        lines.append(line)
        size += len(line)
    present = [mark for mark in SEPARATORS if mark == "," or any(mark in line for line in lines)]
    heads = [_split(lines, separator, source, expected) for separator in source.separator or present]
    if not any(heads):
        raise InputError(f"{source.file.name} has no header in row {source.header_row or 1}.")
    return max(filter(None, heads), key=lambda head: head.score)


def _split(lines: list[str], separator: str, source: Source, expected: Expected) -> Head | None:
    reader = records(lines, separator)
    rows = []
    ends = []
    with suppress(csv.Error):  # with the wrong separator, a long line is one cell over the module's limit
        for cells in reader:
            rows.append([cell.strip() for cell in cells])
            ends.append(reader.line_num)
    row, hits = find_header(rows[: source.header_row or WITHIN], expected, source.header_row)
    if row >= len(rows) or not any(rows[row]):
        return None
    width, count = Counter(len(cells) for cells in rows[row:] if any(cells)).most_common(1)[0]
    evenness = count / len(rows) * (width > 1)
    if separator == " ":  # spaces part words as well as cells, so they must do clearly better
        hits = hits * (hits > 1)
        evenness = evenness / 2 * (count == len(rows) - 1 or count == len(rows))
    next_line = "".join(lines[ends[row] : ends[row] + 1])
    header = tuple(map(tidy, rows[row]))
    return Head(separator, row, header, rows[row + 1 :], lines[: ends[row]], next_line, (hits, evenness))


def _has_row_names(head: Head) -> bool:
    """R's write.table gives its row names no heading. Between commas, only quotes tell that from a decimal comma."""
    rows = [cells for cells in head.below if any(cells)]
    return (
        all(len(cells) == len(head.header) + 1 for cells in rows)
        and any(cells[-1] for cells in rows)
        and len({cells[0] for cells in rows}) == len(rows)
        and (head.separator != "," or (head.next_line.startswith('"') and head.lines[-1].startswith('"')))
    )


def _line_count(content: bytes, start: int) -> int:
    return (_count(content, b"\n", start) or _count(content, b"\r", start)) + (content[-1:] not in b"\r\n")
