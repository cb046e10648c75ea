"""The main job: a study in, a folder with its report and tables out."""

import pickle
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fimlreport.data.spec import Spec
from fimlreport.data.study_file import relative_to
from fimlreport.report import checkpoints
from fimlreport.report.catalog import template_for, title_of
from fimlreport.report.folder import REPORT, OutputFolder, table_names
from fimlreport.report.kernel import private_kernel


def make_report(
    spec: Spec,
    out: Path,
    *,
    frame: object = None,
    template: Path | None = None,
    source: Path | None = None,
    progress: Callable[[str, float], None] = lambda step, done: None,
    **running: Any,
) -> list[str]:
    """Write the report into `out`, and return remarks for the user. `source` is the study file, if there is one.

    `running` says where a screen runs: `jobs`, `scheduler` and `checkpoints`.
    """
    folder = OutputFolder(out)
    folder.check((*table_names(spec), *REPORT))
    chunks = Path(running.get("checkpoints") or out / checkpoints.FOLDER).resolve()
    running = running | {"checkpoints": str(chunks)} if spec.screen else {}
    with TemporaryDirectory(prefix="fimlreport-") as name, private_kernel(Path(name)) as kernel:
        # These imports take about as long as the kernel's own, which are under way.
        import nbformat

        from fimlreport.report.notebook import execute, for_keeping, read_template
        from fimlreport.report.page import to_page

        tables, table_file = Path(name, "tables"), None if frame is None else Path(name, "table.pickle")
        tables.mkdir()
        if table_file:
            table_file.write_bytes(pickle.dumps(frame))
        notebook = read_template(template or template_for(spec))
        with checkpoints.watching(chunks, progress):
            notebook = execute(notebook, spec, table_file, tables, kernel, progress, running)
        files = {file.name: file.read_bytes() for file in sorted(tables.iterdir())}
    progress("Writing the report", 0.97)
    notebook = for_keeping(notebook, relative_to(spec, out))
    files["report.html"] = to_page(notebook, title_of(spec), spec.include_participants).encode()
    files["report.ipynb"] = nbformat.writes(notebook).encode()
    remarks = folder.publish(files | folder.resolved_study(spec, source))
    if spec.screen:
        checkpoints.clear(out)
    return remarks
