"""A table as it was read, before any column is given a meaning."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fimlreport.data.options import as_text
from fimlreport.engine.arrays import Index
from fimlreport.errors import InputError

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", ".", "null", "<na>", "#na"})


@dataclass(frozen=True)
class Wanted:
    """What the study says of a table, which tells the reader its header and its columns of text."""

    names: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Table:
    name: str  # for messages: the file's name without its folder
    header: tuple[str, ...]  # may repeat a name
    frame: pd.DataFrame  # columns in the header's order
    lines: Index  # each row's number, as the user would look it up
    decimal: str = "."
    readings: tuple[str, ...] = ()  # what the reader worked out, as phrases
    sha256: str = ""  # of the file


def table_from_frame(frame: object, wanted: Wanted) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The data must be a DataFrame or a file's path, not {type(frame).__name__}.")
    if any(name in wanted.names and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return Table("the table", tuple(map(as_text, frame.columns)), frame, np.arange(1, len(frame) + 1))
