"""An example study as files, with its report."""

import csv
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fimlreport.atomic_files import write_temporary
from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed
from fimlreport.processes import Progress
from fimlreport.report.folder import REPORT, STUDY, OutputFolder, table_names
from fimlreport.report.kernel import private_kernel, scratch_folder
from fimlreport.report.run import report_files
from fimlreport.spec.study_file import load_spec, to_yaml

if TYPE_CHECKING:
    from fimlreport.simulation.examples import Example


def _csv(columns: dict[str, list[Any]]) -> bytes:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return table.getvalue().encode()


def write_example(example: "Example", folder: Path) -> dict[str, bytes]:
    """Write the tables and their study file into a scratch folder, and return them."""
    layers = {layer: f"{layer}.csv" for layer in example.layers}
    keys = {"data": "data.csv"} | ({"layers": layers} if layers else {}) | example.keys
    files = {"data.csv": _csv(example.columns)} | {layers[layer]: _csv(own) for layer, own in example.layers.items()}
    files[STUDY] = f"# The data are simulated.\n{to_yaml(keys)}".encode()
    write_temporary(files, folder)
    return files


def make_demo(name: str, out: Path, progress: Progress) -> list[str]:
    """Write an example and its report into `out`, all or nothing, and return remarks for the user."""
    with OutputFolder(out).reserved(REPORT) as folder:
        with scratch_folder() as scratch, private_kernel(scratch) as kernel:
            from fimlreport.simulation.examples import EXAMPLES  # It loads while the kernel starts.

            if name not in EXAMPLES:
                raise InputError(f"There is no demo '{name}'; there are {listed(EXAMPLES)}.{nearest(name, EXAMPLES)}")
            home = scratch / "example"
            inputs = write_example(EXAMPLES[name](), home)
            spec = load_spec(home / STUDY)
            folder.check((*inputs, *table_names(spec)))
            results = report_files(spec, home, kernel, scratch, progress)
        return folder.publish(inputs | results, standalone=inputs)
