"""Files and data frames become Tables."""

from fimlreport.data.reading.files import read_table
from fimlreport.data.reading.frames import table_from_frame
from fimlreport.data.reading.table import Table, Wanted

__all__ = ["Table", "Wanted", "read_table", "table_from_frame"]
