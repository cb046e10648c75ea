"""A file goes to the reader of its format, which its name tells."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from fimlreport.errors import InputError
from fimlreport.io.containers import read_container
from fimlreport.io.delimited import read_delimited
from fimlreport.io.frames import read_parquet, table_in_memory
from fimlreport.io.stacked import read_adat
from fimlreport.io.statistical import READERS, read_statistical
from fimlreport.io.table import SMALLER_FILE, Expected, RawTable, check_size
from fimlreport.io.workbook import read_workbook
from fimlreport.spec.source import IN_MEMORY, Source

BY_SUFFIX: dict[str, Callable[[Source, Expected], RawTable]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys(READERS, read_statistical),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".h5ad", ".h5mu"), read_container),
    ".adat": read_adat,
}
WORKBOOK_STARTS = (b"\xd0\xcf", b"PK")
TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".tab",
    ".gz",
    *BY_SUFFIX,
)  # to look for in a folder; any other is read as text


def read_table(source: Source, expected: Expected) -> RawTable:
    """Read a file as its name's ending says, or the table in memory that stands for one."""
    if source.in_memory:
        return table_in_memory(source, expected).not_empty()
    path = source.file
    if path.name == IN_MEMORY:
        raise InputError("The study used a table in memory, which no file keeps. Give it again, as in layers={...}.")
    suffix = source.file.suffix.lower()
    if source.thousands and source.thousands == source.decimal:
        raise InputError(f"{path.name}: 'decimal' and 'thousands' cannot be the same mark.")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot read {path}: it is not a file.")
        check_size(path.name, path.stat().st_size, "bytes")
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        try:
            # Spectronaut gives the ending .xls to text, which a workbook's first bytes never are.
            is_text = suffix == ".xls" and file.peek(1)[:2] not in WORKBOOK_STARTS
            table = (read_delimited if is_text else BY_SUFFIX.get(suffix, read_delimited))(source, expected)
        except InputError:
            raise
        except MemoryError:
            cause = "It is too large for this machine, or damaged so that it claims to be."
            raise InputError(f"There is not enough memory to read {path.name}. {cause} {SMALLER_FILE}") from None
        except Exception as error:  # each library has its own errors for a damaged file, with no common base
            raise InputError(
                f"Cannot read {path.name} as a {suffix or 'text'} file: {str(error).rstrip('.'):.200}. It may be "
                "damaged, or of another format than its name says."
            ) from error
        return replace(
            table.not_empty(), sha256=hashlib.file_digest(file, "sha256").hexdigest(), thousands=source.thousands or ""
        )
