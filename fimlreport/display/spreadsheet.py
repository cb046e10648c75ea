"""Tables as CSV in which users' text stays text."""

import codecs
import io
import re
from typing import Any

import pandas as pd

FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+(?: - -?[\d.]+)?$)")
LONG = 2000  # rows; from here on Arrow, which writes ten times as fast, pays for its import


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run because it starts with = + - or @."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame, digits: int | None = None) -> bytes:
    """Return the table as UTF-8 CSV, with the byte-order mark that Excel needs if a name is not ASCII."""
    header = [str(_as_text(name)) for name in table.columns]
    if digits is None and len(table) >= LONG:
        content = _written_by_arrow(table, header)
        return content if content.isascii() else codecs.BOM_UTF8 + content
    safe = table.set_axis(range(table.shape[1]), axis=1)
    for place in safe.select_dtypes(exclude=["number", "bool"]):
        cells = safe[place].astype(object)
        if changes := {cell: text for cell in cells.unique() if (text := _as_text(cell)) is not cell}:
            safe[place] = cells.replace(changes)
    text = safe.to_csv(
        index=False, header=header, lineterminator="\n", float_format=(digits and f"%.{digits}g") or None
    )
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _written_by_arrow(table: pd.DataFrame, header: list[str]) -> bytes:
    import pyarrow as pa
    from pyarrow import csv

    def as_texts(cells: "pd.Series[Any]") -> Any:
        places, distinct = pd.factorize(cells)
        texts = pa.array([str(_as_text(cell)) for cell in distinct.tolist()], pa.string())
        return texts.take(pa.array(places, mask=places < 0))

    columns = [pa.array(cells) if cells.dtype.kind in "iuf" else as_texts(cells) for _, cells in table.items()]
    written = io.BytesIO(pd.DataFrame(columns=header).to_csv(index=False, lineterminator="\n").encode())
    written.seek(0, io.SEEK_END)
    csv.write_csv(pa.table(columns, names=header), written, csv.WriteOptions(include_header=False))
    return written.getvalue()
