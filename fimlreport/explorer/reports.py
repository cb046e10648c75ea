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


def notebook_folder() -> Path:
    """Jupyter's server tells a kernel its notebook's path, which outlasts a change of working folder."""
    session = Path(os.environ.get("JPY_SESSION_NAME", ""))
    return session.parent if session.is_absolute() else Path.cwd()


def nearby(path: Path) -> str:
    """The path as seen from the notebook; in full where there is none, as on another drive."""
    try:
        return Path(os.path.relpath(path.resolve(), notebook_folder().resolve())).as_posix()
    except ValueError:
        return str(path)


def report_folder(study_file: Path) -> Path:
    return study_file.with_name(f"{study_file.stem}-report")


def make_and_open(
    spec: Spec, out: Path, progress: Progress, frame: object = None, source: Path | None = None
) -> list[str]:
    """Returns remarks for the user. Without the extension, nothing listens and nothing opens."""
    remarks = make_report(spec, out, frame=frame, source=source, progress=progress)
    create_comm(target_name=TARGET, data={"report": nearby(out / "report.html")}).close()
    return remarks


def report_for_lab(name: str) -> None:
    """The extension's "Run FIML report". It shows standard output as progress, and standard error as remarks."""
    file = Path(name)
    for remark in make_and_open(load_spec(file), report_folder(file), lambda step, _: print(step), source=file):
        print(remark, file=sys.stderr)
