"""An example study as files, with its report."""

import csv
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed
from fimlreport.progress import Progress
from fimlreport.report.folder import REPORT, STUDY, OutputFolder, table_names
from fimlreport.report.run import reporter
from fimlreport.report.scratch import hand_over
from fimlreport.spec.study_file import load_spec, to_yaml

if TYPE_CHECKING:
    from fimlreport.simulation.examples import Example


def _csv(columns: dict[str, list[Any]]) -> bytes:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return table.getvalue().encode()


def _example(name: str) -> "Example":
    from fimlreport.simulation.examples import EXAMPLES

    if name not in EXAMPLES:
        raise InputError(f"There is no demo '{name}'; there are {listed(EXAMPLES)}.{nearest(name, EXAMPLES)}")
    return EXAMPLES[name]()


def write_example(example: "Example", folder: Path) -> dict[str, bytes]:
    """Write the tables and their study file into a scratch folder, and return them."""
    layers = {layer: f"{layer}.csv" for layer in example.layers}
    keys = {"data": "data.csv"} | ({"layers": layers} if layers else {}) | example.keys
    files = {"data.csv": _csv(example.columns)} | {layers[layer]: _csv(own) for layer, own in example.layers.items()}
    files[STUDY] = f"# The data are simulated.\n{to_yaml(keys)}".encode()
    hand_over(files, folder)
    return files


def make_demo(name: str, out: Path, progress: Progress) -> list[str]:
    """Return remarks for the user. The data reach `out` with their report, so a failure changes nothing."""
    with OutputFolder(out).reserved(REPORT) as folder:
        with reporter(progress) as making:
            home = making.scratch / "example"
            files = write_example(_example(name), home)
            spec = load_spec(home / STUDY)
            folder.check((*files, *table_names(spec)))
            files |= making.files(spec, home)
        return folder.publish(files)
