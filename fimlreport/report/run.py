"""The main job: a study goes in, and a folder with its report and tables comes out."""

import json
import pickle
from pathlib import Path
from typing import Any

from jupyter_client.manager import AsyncKernelManager

from fimlreport.atomic_files import write_temporary
from fimlreport.processes import Progress, no_progress
from fimlreport.report import checkpoints
from fimlreport.report.catalog import title_of
from fimlreport.report.folder import OutputFolder, report_names
from fimlreport.report.kernel import REMARKS, WITHHELD, private_kernel, scratch_folder
from fimlreport.report.private_keys import parted
from fimlreport.report.relay import relayed
from fimlreport.spec import Spec
from fimlreport.spec.source import TablesInMemory
from fimlreport.spec.study_file import relative_to


def make_report(
    spec: Spec, out: Path, *, source: Path | None = None, progress: Progress = no_progress, **options: Any
) -> list[str]:
    """Write the report into `out`, and return remarks for the user.

    `source` is the study file, if there is one. The other options are those of `report_files`.
    """
    with OutputFolder(out).reserved(report_names(spec)) as folder:
        with scratch_folder() as scratch, private_kernel(scratch) as kernel:
            files = report_files(spec, out, kernel, scratch, progress, **options)
            named = private_remarks(scratch)
        remarks = folder.publish(files | folder.resolved_study(spec, source))
        if spec.screen:
            checkpoints.clear(out)
    return [*named, *remarks]


def private_remarks(scratch: Path) -> list[str]:
    """Return the lines that a screen's notebook left for the user alone, which name samples."""
    file = scratch / REMARKS
    return file.read_text(encoding="utf-8").splitlines() if file.exists() else []


def report_files(
    spec: Spec,
    home: Path,
    kernel: AsyncKernelManager,
    scratch: Path,
    progress: Progress,
    frame: object = None,
    template: Path | None = None,
    **running: Any,
) -> dict[str, bytes]:
    """Run the template in `kernel`, and return the report and its tables by file name.

    The notebook's paths are relative to `home`, and `frame` stands in for the study's `data`. `running` says where a
    screen runs (`jobs`, `scheduler` and `checkpoints`). That belongs to this machine, so the notebook does not keep it.
    """
    # These imports take about as long as the kernel's own, which are under way.
    from fimlreport.report.notebook import execute, read_template, standard_template, to_ipynb
    from fimlreport.report.page import to_page

    setup = []
    if frame is not None or spec.layers_in_memory:
        tables = TablesInMemory(frame, spec.layers_in_memory) if spec.layers_in_memory else frame
        write_temporary({"table.pickle": pickle.dumps(tables)}, scratch)
        setup.append(f"import pandas\ndata = pandas.read_pickle({str(scratch / 'table.pickle')!r})")
    chunks = Path(running.get("checkpoints") or home / checkpoints.FOLDER).resolve()
    if spec.screen:
        setup.append(f"running = {running | {'checkpoints': str(chunks)}!r}")
    notebook = read_template(template) if template else standard_template(spec)
    with relayed(scratch, progress):
        notebook = execute(notebook, spec, setup, scratch / "tables", kernel, progress)
    progress("Writing the report", 0.97)
    files = {file.name: file.read_bytes() for file in sorted((scratch / "tables").iterdir())}
    withheld = json.loads((scratch / WITHHELD).read_bytes())
    shared, private = parted(relative_to(spec, home).keys(), withheld)
    files["report.html"] = to_page(notebook, title_of(spec, withheld), spec.include_participants).encode()
    files["report.ipynb"] = to_ipynb(notebook, shared).encode()
    return files | private
