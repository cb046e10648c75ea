"""The main job: a study in, a folder with its report and tables out."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyter_client.manager import AsyncKernelManager

from fimlreport.progress import Progress, unwatched
from fimlreport.report import checkpoints
from fimlreport.report.catalog import title_of
from fimlreport.report.folder import REPORT, OutputFolder, table_names
from fimlreport.report.kernel import private_kernel
from fimlreport.report.scratch import hand_over, scratch_folder
from fimlreport.spec import Spec
from fimlreport.spec.study_file import relative_to


@dataclass(frozen=True)
class Reporter:
    """A kernel, good for one report, and the scratch folder that it shares with this process."""

    scratch: Path
    kernel: AsyncKernelManager
    progress: Progress

    def files(
        self, spec: Spec, home: Path, frame: object = None, template: Path | None = None, **running: Any
    ) -> dict[str, bytes]:
        """The report and its tables. The notebook's paths are relative to `home`."""
        # These imports take about as long as the kernel's own, which are under way.
        import nbformat

        from fimlreport.report.execution import execute
        from fimlreport.report.notebook import for_keeping, read_template, standard_template
        from fimlreport.report.page import to_page

        tables = self.scratch / "tables"
        table_file = None if frame is None else self.scratch / "table.pickle"
        if table_file:
            hand_over({table_file.name: pickle.dumps(frame)}, self.scratch)
        notebook = read_template(template) if template else standard_template(spec)
        chunks = Path(running.get("checkpoints") or home / checkpoints.FOLDER).resolve()
        running = running | {"checkpoints": str(chunks)} if spec.screen else {}
        with checkpoints.watching(chunks, self.progress):
            notebook = execute(notebook, spec, table_file, tables, self.kernel, self.progress, running)
        self.progress("Writing the report", 0.97)
        notebook = for_keeping(notebook, relative_to(spec, home))
        return {file.name: file.read_bytes() for file in sorted(tables.iterdir())} | {
            "report.html": to_page(notebook, title_of(spec), spec.include_participants).encode(),
            "report.ipynb": nbformat.writes(notebook).encode(),
        }


@contextmanager
def reporter(progress: Progress) -> Iterator[Reporter]:
    with scratch_folder() as scratch, private_kernel(scratch) as kernel:
        yield Reporter(scratch, kernel, progress)


def make_report(
    spec: Spec,
    out: Path,
    *,
    frame: object = None,
    template: Path | None = None,
    source: Path | None = None,
    progress: Progress = unwatched,
    **running: Any,
) -> list[str]:
    """Write the report into `out`, and return remarks for the user. `source` is the study file, if there is one.

    `running` says where a screen runs: `jobs`, `scheduler` and `checkpoints`.
    """
    with OutputFolder(out).reserved((*table_names(spec), *REPORT)) as folder:
        with reporter(progress) as making:
            files = making.files(spec, out, frame, template, **running)
        remarks = folder.publish(files | folder.resolved_study(spec, source))
        if spec.screen:
            checkpoints.clear(out)
    return remarks
