"""An example study as files."""

import csv
import io
from pathlib import Path
from typing import Any

from fimlreport.analysis.examples import Example
from fimlreport.data.spec import Spec
from fimlreport.data.study_file import to_yaml
from fimlreport.report.folder import REPORT, STUDY, OutputFolder, table_names


def _csv(columns: dict[str, list[Any]]) -> bytes:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return table.getvalue().encode()


def write_example(example: Example, out: Path) -> tuple[Path, list[str]]:
    """Write the tables and their study file. Return the latter's path, and remarks for the user."""
    folder, layers = OutputFolder(out), {layer: f"{layer}.csv" for layer in example.layers}
    keys = {"data": "data.csv"} | ({"layers": layers} if layers else {}) | example.keys
    folder.check((*table_names(Spec.parse(keys)), *REPORT))
    files = {"data.csv": _csv(example.columns)} | {layers[name]: _csv(own) for name, own in example.layers.items()}
    return out / STUDY, folder.publish(files | {STUDY: f"# The data are simulated.\n{to_yaml(keys)}".encode()})
