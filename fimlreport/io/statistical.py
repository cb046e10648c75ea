"""SPSS, Stata and SAS files, with their value labels and their declared codes for missing."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.errors import InputError
from fimlreport.io.optional import library
from fimlreport.io.table import Expected, RawTable, check_shape
from fimlreport.notes import listed
from fimlreport.spec.source import Source
from fimlreport.spec.text import fold, tidy

READERS = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".xpt": ("SAS transport", "read_xport"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
}
NOT_A_VALUE = re.compile(
    r"missing|refused|unknown|don.?t know|no (answer|sample|response)|not (done|measured|available|applicable)|n/?a",
    re.IGNORECASE,
)


def read_statistical(source: Source, expected: Expected) -> RawTable:
    name = source.file.name
    program, function = READERS[source.file.suffix.lower()]
    readstat = library("pyreadstat", name)
    read = getattr(readstat, function)
    options = {"encoding": source.encoding} if source.encoding else {}
    _, about = read(source.file, metadataonly=True, **options)
    check_shape(name, about.number_rows or 0, about.number_columns)
    try:
        frame, about = read(source.file, **options)  # declared and extended missing values arrive as NaN
    except UnicodeError:
        raise InputError(f"{name} has text that is not UTF-8. Give the file an 'encoding', such as cp1252.") from None
    labels = about.variable_value_labels
    if program.startswith("SAS") and (catalog := _catalog(source)):
        formats = readstat.read_sas7bcat(catalog, **options)[1].value_labels
        formats = {_format_name(form): names for form, names in formats.items()}
        used = {column: _format_name(form) for column, form in about.variable_to_label.items()}
        labels = {column: formats[form] for column, form in used.items() if form in formats}
    for column, kind in about.readstat_variable_types.items():
        if kind == "float" and frame[column].dtype == float and column not in labels:
            frame[column] = frame[column].astype(np.float32)  # as stored, so that 0.3 is read as it was typed
    levelled = []
    blanked = []
    for column, names in labels.items() if source.value_labels else ():
        codes = frame[column].dropna().unique()
        measured = any(fnmatchcase(fold(column), fold(pattern)) for pattern in expected.numbers)
        gaps = [code for code in codes if NOT_A_VALUE.fullmatch(names.get(code, "").strip())]
        if not measured and 2 * sum(code in names for code in codes) > len(codes):
            frame[column] = _levels(frame[column], names, sorted(codes))
            levelled.append(column)
        elif gaps:
            frame[column] = frame[column].mask(frame[column].isin(gaps))
            blanked.append(column)
    return RawTable(name, tuple(map(tidy, frame.columns)), frame, np.arange(1, len(frame) + 1)).with_readings(
        f"{program} file",
        f"value labels as the levels of {listed(levelled)}" if levelled else "",
        f"codes labelled as missing left out of {listed(blanked)}" if blanked else "",
    )


def _catalog(source: Source) -> Path | None:
    """Find the SAS catalog that the study names, or one called 'formats' or as the file, or the only one there."""
    folder = source.file.parent
    if source.catalog:
        return folder / source.catalog
    found = {path.stem.casefold(): path for path in folder.iterdir() if path.suffix.lower() == ".sas7bcat"}
    only = next(iter(found.values())) if len(found) == 1 else None
    return found.get("formats") or found.get(source.file.stem.casefold()) or only


def _format_name(form: str) -> str:
    """Return a SAS format's name without its width, or the dot that some versions of the library leave on it."""
    return re.sub(r"[\d.]*$", "", form).upper()


def _levels(series: "pd.Series[Any]", names: dict[Any, str], codes: list[Any]) -> pd.Categorical:
    """Replace codes by their labels, in the order of the codes. A code with no label is its own."""
    levels = {code: tidy(names.get(code) or code) for code in codes}
    return pd.Categorical(series.map(levels), list(dict.fromkeys(levels.values())))
