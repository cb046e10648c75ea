"""Make a report from inside Jupyter, and have the JupyterLab extension open it."""

import os
import sys
from pathlib import Path

from comm import create_comm

from fimlreport.processes import Progress
from fimlreport.report.run import make_report
from fimlreport.spec import Spec
from fimlreport.spec.study_file import load_spec

TARGET = "fimlreport"  # as in labextension/src/report.ts


def notebook_path(path: Path) -> str:
    """Return a path as seen from the notebook, or in full if it is on another drive."""
    # Jupyter's server tells a kernel its notebook's path, which outlasts a change of working folder.
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    folder = notebook.parent if notebook.is_absolute() else Path.cwd()
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:
        return str(path)


def report_folder(study_file: Path) -> Path:
    return study_file.with_name(f"{study_file.stem}-report")


def make_and_open(
    spec: Spec, out: Path, progress: Progress, frame: object = None, source: Path | None = None
) -> list[str]:
    """Make the report, and return remarks for the user. It opens only where the extension listens."""
    remarks = make_report(spec, out, frame=frame, source=source, progress=progress)
    create_comm(target_name=TARGET, data={"report": notebook_path(out / "report.html")}).close()
    return remarks


def report_for_lab(name: str) -> None:
    """Serve the extension's "Run FIML report", which shows standard output as progress and errors as remarks."""
    file = Path(name)
    for remark in make_and_open(load_spec(file), report_folder(file), lambda step, _: print(step), source=file):
        print(remark, file=sys.stderr)
