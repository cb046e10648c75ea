"""An example study as files."""

import csv
import io
from pathlib import Path

from fimlreport.analysis.examples import Example
from fimlreport.data.study_file import to_yaml
from fimlreport.report.folder import REPORT, STUDY, TABLES, OutputFolder


def write_example(example: Example, out: Path) -> tuple[Path, list[str]]:
    """Write the table and its study file. Return the latter's path, and remarks for the user."""
    table, folder = io.StringIO(), OutputFolder(out)
    csv.writer(table, lineterminator="\n").writerows([example.columns, *zip(*example.columns.values(), strict=True)])
    study = "# The data are simulated.\n" + to_yaml({"data": "data.csv"} | example.keys)
    folder.check((*TABLES, *REPORT))
    return out / STUDY, folder.publish({"data.csv": table.getvalue().encode(), STUDY: study.encode()})
