"""Files and data frames become Tables."""

from fimlreport.data.reading.delimited import read_table
from fimlreport.data.reading.table import Table, Wanted, table_from_frame

__all__ = ["Table", "Wanted", "read_table", "table_from_frame"]
