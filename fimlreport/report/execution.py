"""Run a notebook template through papermill."""

import json
import logging
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from fimlreport.errors import InputError, RunError
from fimlreport.progress import Progress
from fimlreport.report.notebook import PRIVATE, tagged
from fimlreport.spec import Spec


def execute(
    template: NotebookNode,
    spec: Spec,
    frame: Path | None,
    tables: Path,
    kernel: AsyncKernelManager,
    progress: Progress,
    running: dict[str, Any],
) -> NotebookNode:
    """Run the template, and have its `study` write the tables. `frame` is a pickled table that stands for `data`.

    `running` says where a screen runs. It belongs to this machine, so it is not kept with the notebook.
    """

    def private(source: str) -> NotebookNode:
        return new_code_cell(source, metadata={"tags": [PRIVATE]})  # type: ignore[no-any-return]

    cells = template.cells
    at = next(place for place, cell in enumerate(cells) if tagged(cell, "parameters"))
    if running:
        cells.insert(at + 1, private(f"running = {running!r}"))
    if frame:
        cells.insert(at + 1, private(f"import pandas\ndata = pandas.read_pickle({str(frame)!r})"))
    cells.append(
        private(f"from fimlreport.report.scratch import hand_over\nhand_over(study.table_files(), {str(tables)!r})")
    )
    section = "Reading the data"

    def on_cell_start(cell: NotebookNode, cell_index: int) -> None:
        nonlocal section
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            section = cell.source.splitlines()[0].removeprefix("## ")
        progress(section, cell_index / (len(cells) + 2))

    def on_cell_executed(cell: NotebookNode, **_: Any) -> None:
        """An error raised while a result is displayed leaves its cell's status as ok, so look at the outputs."""
        for output in cell.outputs:
            if output.output_type == "error" and not tagged(cell, "raises-exception"):
                raise _failure(output.ename, output.evalue, cell, section)

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        options = {"km": kernel, "on_cell_start": on_cell_start, "on_cell_executed": on_cell_executed}
        parameters = {"study_json": json.dumps(spec.keys())}
        return papermill.execute_notebook(template, None, parameters, progress_bar=False, **options)  # type: ignore[no-any-return]
    except RunError:
        raise
    except RuntimeError as error:  # nbclient's for a kernel that died, jupyter_client's for one that never answered
        if run_sync(kernel.is_alive)():
            raise RunError(f"The notebook's kernel does not answer: {error}.") from None
        raise RunError(
            f"The notebook's kernel died in '{section}', perhaps for want of memory. Earlier results are as they were."
        ) from None


def _failure(kind: str, message: str, cell: NotebookNode, section: str) -> Exception:
    if kind in (InputError.__name__, *(each.__name__ for each in InputError.__subclasses__())):
        return InputError(message)
    if kind == RunError.__name__:
        return RunError(message)
    if tagged(cell, PRIVATE) and kind in ("NameError", "AttributeError"):
        return InputError("The template must leave a fimlreport.Study in the variable 'study'.")
    return RunError(
        f"The notebook failed in '{section}', at the cell that starts '{cell.source.splitlines()[0]:.60}': {kind}:"
        f" {message}"
    )
