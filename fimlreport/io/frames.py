"""Data frames, in memory or saved as Parquet."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.errors import InputError
from fimlreport.io.containers import table_from_container
from fimlreport.io.instruments import needed_columns
from fimlreport.io.table import Expected, RawTable, check_shape
from fimlreport.spec.source import Source
from fimlreport.spec.text import fold, tidy


def table_from_frame(frame: object, expected: Expected) -> RawTable:
    """Read a pandas, polars or Arrow table, an AnnData or a MuData."""
    if isinstance(frame, pd.DataFrame):
        return _from_pandas(frame, expected)
    if hasattr(frame, "obs_names"):
        return table_from_container(frame, Source(file=Path()), expected, "the table")
    if hasattr(frame, "columns") and (hasattr(frame, "to_arrow") or hasattr(frame, "__arrow_c_stream__")):
        return _from_arrow(_polars_as_arrow(frame) if hasattr(frame, "to_arrow") else frame, expected)
    raise InputError(
        "The data must be a DataFrame (pandas or polars), an AnnData, a MuData or a file's path, not "
        f"{type(frame).__name__}."
    )


def table_in_memory(source: Source, expected: Expected) -> RawTable:
    """Read a layer that was given as a DataFrame or an AnnData."""
    given = getattr(source.in_memory, "table", None)
    name = f"the table of {expected.layer}" if expected.layer else "the table"
    is_container = hasattr(given, "obs_names")
    table = table_from_container(given, source, expected, name) if is_container else table_from_frame(given, expected)
    digest = hashlib.sha256("\0".join(table.header).encode())
    digest.update(table.numbers(np.flatnonzero(table.numeric).tolist()).tobytes())
    digest.update(table.frame.iloc[:, np.logical_not(table.numeric)].to_csv(index=False).encode())
    return replace(table, name=name, sha256=digest.hexdigest())


def read_parquet(source: Source, expected: Expected) -> RawTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(source.file, pre_buffer=False) as file:
        names = file.schema_arrow.names
        columns = needed_columns(names, source, expected)
        check_shape(source.file.name, file.metadata.num_rows, len(columns or names))
        table = _from_arrow(file.read(columns, use_threads=False, use_pandas_metadata=True), expected)
    return replace(table, name=source.file.name, readings=("Parquet file",))


def _polars_as_arrow(frame: Any) -> Any:
    """Convert to Arrow, keeping the order of an Enum's levels, which polars 1 does not pass on."""
    import pyarrow as pa

    arrow = frame.to_arrow()
    for place, kind in enumerate(getattr(frame, "dtypes", ())):
        if type(kind).__name__ == "Enum":
            levels = pd.Categorical(arrow.column(place).to_pylist(), list(kind.categories), ordered=True)
            arrow = arrow.set_column(place, arrow.column_names[place], pa.array(levels))
    return arrow


def _from_arrow(arrow: Any, expected: Expected) -> RawTable:
    import pyarrow as pa

    # Only pandas and R give unordered categories an order on purpose; polars lists them as it met them.
    if not {b"pandas", b"r"}.intersection(arrow.schema.metadata or ()):
        for place, field in enumerate(arrow.schema):
            if pa.types.is_dictionary(field.type) and not field.type.ordered:
                arrow = arrow.set_column(place, field.name, arrow.column(place).cast(field.type.value_type))
    return _from_pandas(arrow.to_pandas(use_threads=False, integer_object_nulls=True), expected)


def _from_pandas(frame: pd.DataFrame, expected: Expected) -> RawTable:
    """Read a DataFrame. Its index becomes columns if it may hold names."""
    header = tuple(
        "_".join(filter(None, map(tidy, name))) if isinstance(name, tuple) else tidy(name) for name in frame.columns
    )
    index = frame.index
    names_a_layer = bool(expected.layer) and not index.equals(pd.RangeIndex(len(index)))
    if any(index.names) or index.dtype.kind not in "iu" or "index" in expected.text or names_a_layer:
        titles = [tidy(name) for name in index.names]
        shown = set(map(fold, header))
        levels = [level for level, title in enumerate(titles) if not title or fold(title) not in shown]
        # An index that the study does not name stays nameless, so that no glob takes it for an outcome.
        asked = set(map(fold, expected.names))
        names = [
            titles[level] if expected.layer or not asked or fold(titles[level]) in asked else "" for level in levels
        ]
        parts = [index.to_frame(index=False).iloc[:, levels], frame.reset_index(drop=True)]
        frame = pd.concat(parts, axis=1, ignore_index=True)
        header = (*names, *header)
    elif frame.columns.nlevels > 1:
        frame = frame.set_axis(range(len(header)), axis=1)
    return RawTable("the table", header, frame, np.arange(1, len(frame) + 1))
