"""Even rows of delimited text become an Arrow table."""

from contextlib import suppress
from typing import Any

import numpy as np

from fimlreport.engine.arrays import Mask
from fimlreport.io.numerals import number

NULLS = ("", "NA", "N/A", "#N/A", "n/a", "NaN", "nan", ".")  # the commonest, for speed; `cells` knows the others


def parse_rows(
    body: memoryview, separator: str, width: int, text: list[int], first: list[list[str]], decimal: str
) -> Any:
    """None if the rows are uneven. The columns in `text` stay as typed.

    The `first` rows suggest the other columns' types. While Arrow has any type to work out for itself it holds on to
    all that it has parsed, so it is left to do so only if later rows contradict them.
    """
    import pyarrow as pa
    import pyarrow.csv

    stated = dict.fromkeys(map(str, text), pa.string())
    suggested = {}
    for place in range(width):
        if cell := next((row[place] for row in first if place < len(row) and row[place] not in NULLS), None):
            suggested[str(place)] = pa.string() if number(cell, decimal) is None else pa.float64()
    block = max(1 << 20, min(2000 * width, 1 << 27), 4 * max((sum(map(len, row)) + width for row in first), default=0))
    for types in (suggested | stated, stated):
        with suppress(pa.ArrowInvalid):
            return pa.csv.read_csv(
                pa.BufferReader(pa.py_buffer(body or b"\n")),
                pa.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=block),
                pa.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
                pa.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    null_values=NULLS,
                    true_values=[],
                    false_values=[],
                    decimal_point=decimal,
                ),
            )
    return None


def empty_rows(parsed: Any) -> Mask:
    import pyarrow as pa
    import pyarrow.compute as pc

    empty = np.ones(parsed.num_rows, bool)
    for column in parsed.itercolumns():
        blank = pc.equal(pc.utf8_trim_whitespace(column), "") if column.type == pa.string() else column.is_null()
        empty &= blank.to_numpy()
        if not empty.any():
            break
    return empty
