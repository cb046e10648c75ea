"""CSV and TSV files."""

import csv
import hashlib
import io
from itertools import islice

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from fimlreport.data.reading.table import Table, Wanted
from fimlreport.data.source import Source
from fimlreport.errors import InputError

MAX_BYTES = 1_000_000_000
SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons"}
HEADER_WITHIN = 50


def read_table(source: Source, wanted: Wanted) -> Table:
    name = source.file.name
    try:
        if source.file.stat().st_size > MAX_BYTES:
            raise InputError(f"{name} is over {MAX_BYTES // 10**9} GB, the limit for one file.")
        content = source.file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {source.file}: {error.strerror}.") from None
    text = str(from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    if not text.strip():
        raise InputError(f"{name} is empty, or is not a text file.")
    separator, row, header = _find_header(text, source, wanted)
    decimal = source.decimal or ("," if separator == ";" else ".")
    try:
        frame = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            decimal=decimal,
            skiprows=row + 1,
            names=range(len(header)),
            index_col=False,
            dtype={place: str for place, title in enumerate(header) if place == 0 or title in wanted.text},
            keep_default_na=False,
            na_values=["", "NA"],
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{name} is not a regular table: {str(error).split('error: ')[-1].strip()}.") from None
    frame = frame.dropna(how="all")
    readings = (f"separated by {SEPARATORS.get(separator, repr(separator))}", f"header in row {row + 1}")
    lines = np.asarray(frame.index) + row + 2
    return Table(name, header, frame, lines, decimal, readings, hashlib.sha256(content).hexdigest())


def _find_header(text: str, source: Source, wanted: Wanted) -> tuple[str, int, tuple[str, ...]]:
    """The separator and row that hold the most of the study's names; failing that, the first widest row."""
    best = (-1, 0), ",", 0, tuple[str, ...]()
    for separator in [source.separator] if source.separator else SEPARATORS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        for row, cells in enumerate(islice(rows, source.header_row or HEADER_WITHIN)):
            header = tuple(cell.strip() for cell in cells)
            score = len(wanted.names.intersection(header)), len(header)
            if score > best[0] and source.header_row in (None, row + 1):
                best = score, separator, row, header
    return best[1:]
