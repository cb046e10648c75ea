"""Files and data frames become Tables."""

from fimlreport.io.files import read_table
from fimlreport.io.frames import table_from_frame
from fimlreport.io.table import Table, Wanted

__all__ = ["Table", "Wanted", "read_table", "table_from_frame"]
