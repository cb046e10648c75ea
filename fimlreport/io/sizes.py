"""The sizes past which a file is refused before it is read. docs/data-files.md states them."""

from fimlreport.errors import InputError

BYTES = 1_000_000_000
CELLS = 200_000_000
COLUMNS = 200_000
WORKBOOK_BYTES = 500_000_000  # unpacked
SHEET_CELLS = 20_000_000
ADVICE = "Save the samples and features that the study needs as a smaller file."


def check(name: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise InputError(f"{name} is over the limit of {most:,} {unit}. {ADVICE}")


def check_shape(name: str, rows: int, columns: int) -> None:
    check(name, columns, COLUMNS, "columns")
    check(name, rows * columns, CELLS, "cells")
