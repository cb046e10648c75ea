"""Files and data frames become raw tables."""

from fimlreport.io.files import read_table
from fimlreport.io.frames import table_from_frame
from fimlreport.io.table import Expected, RawTable

__all__ = ["Expected", "RawTable", "read_table", "table_from_frame"]
