"""Results as tables, figures and sentences. No statistics and no files."""

# An executed notebook opens untrusted, and JupyterLab then strips images from HTML. So a figure is shown as a PNG,
# and this further type carries its HTML to the report.
REPORT_HTML = "application/vnd.fimlreport+json"
