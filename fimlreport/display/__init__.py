"""Results as tables, figures and sentences. No statistics and no files."""

from typing import Literal

Place = Literal["first_screen", "body", "appendix"]  # in a report; the appendix is folded, and printed on request
PLACEMENT = "fimlreport_placement"  # the key, in an output's metadata, of a place other than that of its section
OUTLINE = "fimlreport_outline"  # the key, in a heading's metadata, of its name and of those that it links to

# An executed notebook opens untrusted, and JupyterLab then strips images from HTML. So a figure is shown as a PNG,
# and this further type carries its HTML to the report.
REPORT_HTML = "application/vnd.fimlreport+json"
