"""Run a notebook template through papermill, and make the result fit to keep."""

import ast
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from fimlreport.data.spec import Spec
from fimlreport.errors import InputError, RunError

PRIVATE = "fimlreport-private"  # the tag of cells that run but are not kept
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def _tagged(cell: NotebookNode, *tags: str) -> bool:
    return bool(set(tags).intersection(cell.metadata.get("tags", ())))


def read_template(path: Path) -> NotebookNode:
    try:
        template: NotebookNode = nbformat.read(path, as_version=4)
    except OSError as error:
        raise InputError(f"Cannot read the template {path}: {error.strerror}.") from None
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"The template {path} is not a notebook.") from None
    if not any(_tagged(cell, "parameters") and "study_json" in cell.source for cell in template.cells):
        raise InputError(
            f"The template {path} needs a cell tagged 'parameters' that sets study_json. Start from a copy of a"
            " report.ipynb."
        )
    template.cells = [cell for cell in template.cells if not _tagged(cell, "injected-parameters")]
    template.metadata = nbformat.from_dict({"kernelspec": KERNELSPEC})
    return nbformat.v4.upgrade(template)  # type: ignore[no-any-return]


def execute(
    template: NotebookNode,
    spec: Spec,
    frame: Path | None,
    tables: Path,
    kernel: AsyncKernelManager,
    progress: Callable[[str, float], None],
    running: dict[str, Any],
) -> NotebookNode:
    """Run the template, and have its `study` write the tables. `frame` is a pickled table that stands for `data`.

    `running` says where a screen runs. It belongs to this machine, so it is not kept with the notebook.
    """

    def private(source: str) -> NotebookNode:
        return new_code_cell(source, metadata={"tags": [PRIVATE]})  # type: ignore[no-any-return]

    cells = template.cells
    at = next(place for place, cell in enumerate(cells) if _tagged(cell, "parameters"))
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
            if output.output_type == "error" and not _tagged(cell, "raises-exception"):
                raise _failure(output.ename, output.evalue, cell, section)

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        options = {"km": kernel, "on_cell_start": on_cell_start, "on_cell_executed": on_cell_executed}
        parameters = {"study_json": json.dumps(spec.keys())}
        return papermill.execute_notebook(template, None, parameters, progress_bar=False, **options)  # type: ignore[no-any-return]
    except RunError:
        raise
    except (
        RuntimeError
    ) as error:  # as nbclient tells of a kernel that died, and jupyter_client of one that never answered
        if run_sync(kernel.is_alive)():
            raise RunError(f"The notebook's kernel does not answer: {error}.") from None
        raise RunError(
            f"The notebook's kernel died in '{section}', perhaps for want of memory. Earlier results are as they were."
        ) from None


def _failure(kind: str, message: str, cell: NotebookNode, section: str) -> Exception:
    if kind == InputError.__name__:
        return InputError(message)
    if kind == RunError.__name__:
        return RunError(message)
    if _tagged(cell, PRIVATE) and kind in ("NameError", "AttributeError"):
        return InputError("The template must leave a fimlreport.Study in the variable 'study'.")
    return RunError(
        f"The notebook failed in '{section}', at the cell that starts '{cell.source.splitlines()[0]:.60}': {kind}:"
        f" {message}"
    )


def for_keeping(notebook: NotebookNode, spec: Spec) -> NotebookNode:
    """Without this machine's paths, and with `spec`, whose paths are relative, where the user can edit it."""
    notebook.cells = [cell for cell in notebook.cells if not _tagged(cell, PRIVATE, "injected-parameters")]
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict(
            {key: value for key, value in cell.metadata.items() if key not in ("papermill", "execution")}
        )
    cell = next(cell for cell in notebook.cells if _tagged(cell, "parameters"))
    cell.source = _with_study(cell.source, spec)
    return notebook


def _with_study(source: str, spec: Spec) -> str:
    """The parameters cell with its assignment to study_json replaced; a template's other parameters stay."""
    entries = (f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in spec.keys().items())
    text = ",\n".join(entries).replace("'", "\\u0027")  # so that no user's text can close the quotes
    lines, assignment = source.split("\n"), f"study_json = r'''{{\n{text}\n}}'''"
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "study_json":
            lines[statement.lineno - 1 : statement.end_lineno] = [assignment]
            return "\n".join(lines)
    return f"{source}\n{assignment}"
