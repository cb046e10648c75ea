"""The report's notebook: read as a template, run through papermill, and written as report.ipynb."""

import ast
import json
import logging
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from fimlreport.display import OUTLINE
from fimlreport.display.contents import sections_of
from fimlreport.errors import InputError, RunError
from fimlreport.processes import Progress
from fimlreport.report.catalog import templates
from fimlreport.report.folder import WORD
from fimlreport.report.kernel import REMARKS, WITHHELD
from fimlreport.spec import Keys, Spec

PRIVATE = "fimlreport-private"  # Cells with this tag run, but are not kept.
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def tagged(cell: NotebookNode, *tags: str) -> bool:
    return bool(set(tags).intersection(cell.metadata.get("tags", ())))


def read_template(path: Path) -> NotebookNode:
    try:
        template: NotebookNode = nbformat.read(path, as_version=4)
    except OSError as error:
        raise InputError(f"Cannot read the template {path}: {error.strerror}.") from None
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"The template {path} is not a notebook.") from None
    if not any(tagged(cell, "parameters") and "study_json" in cell.source for cell in template.cells):
        raise InputError(
            f"The template {path} needs a cell tagged 'parameters' that sets study_json. Start from a copy of a"
            " report.ipynb."
        )
    template.cells = [cell for cell in template.cells if not tagged(cell, "injected-parameters")]
    template.metadata = nbformat.from_dict({"kernelspec": KERNELSPEC})
    return nbformat.v4.upgrade(template)  # type: ignore[no-any-return]


def standard_template(spec: Spec) -> NotebookNode:
    """Return the notebook of a report: the cells that make the study, then a heading and a call for each section."""
    notebook = read_template(templates() / ("screen.ipynb" if spec.screen else "study.ipynb"))
    for section in sections_of(spec):
        if heading := section.heading_for(spec):
            metadata = {"tags": [section.place], OUTLINE: {"name": section.name, "details": list(section.details)}}
            notebook.cells.append(new_markdown_cell(f"## {heading}", id=f"{section.name}-heading", metadata=metadata))
        notebook.cells.append(new_code_cell(f"study.{section.name}()", id=section.name))
    return notebook


def execute(
    template: NotebookNode, spec: Spec, setup: list[str], tables: Path, kernel: AsyncKernelManager, progress: Progress
) -> NotebookNode:
    """Run the template, have its `study` write its tables into `tables`, and return the executed notebook.

    The `setup` code runs after the parameters. The result lacks it, and every other cell that holds our paths.
    """

    def private(source: str) -> Any:
        return new_code_cell(source, metadata={"tags": [PRIVATE]})

    cells = template.cells
    after = 1 + next(place for place, cell in enumerate(cells) if tagged(cell, "parameters"))
    cells[after:after] = map(private, setup)
    saving = f"fimlreport.atomic_files.write_temporary(study.table_files(), {str(tables)!r})"
    cells.append(private(f"import fimlreport.atomic_files\n{saving}"))
    if spec.word:
        word_file = f"{{{WORD!r}: study.word_file()}}"
        cells.append(private(f"fimlreport.atomic_files.write_temporary({word_file}, {str(tables)!r})"))
    study_json = json.dumps(spec.keys())
    withheld = f"{{{WITHHELD!r}: json.dumps(study.withheld_keys({study_json!r})).encode()}}"
    cells.append(private(f"import json\nfimlreport.atomic_files.write_temporary({withheld}, {str(tables.parent)!r})"))
    if spec.screen:
        remarks = f"{{{REMARKS!r}: '\\n'.join(getattr(study, 'private_remarks', list)()).encode()}}"
        cells.append(private(f"fimlreport.atomic_files.write_temporary({remarks}, {str(tables.parent)!r})"))
    section = "Reading the data"

    def on_cell_start(cell: NotebookNode, cell_index: int) -> None:
        nonlocal section
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            section = cell.source.splitlines()[0].removeprefix("## ")
        progress(section, cell_index / (len(cells) + 2))

    def on_cell_executed(cell: NotebookNode, **_: Any) -> None:
        """Raise any error in the outputs: one raised while a result is displayed leaves the cell's status as ok."""
        for output in cell.outputs:
            if output.output_type == "error" and not tagged(cell, "raises-exception"):
                raise _failure(output.ename, output.evalue, cell, section)

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        options = {"km": kernel, "on_cell_start": on_cell_start, "on_cell_executed": on_cell_executed}
        parameters = {"study_json": study_json}
        notebook: NotebookNode = papermill.execute_notebook(template, None, parameters, progress_bar=False, **options)
    except RunError:
        raise
    except RuntimeError as error:  # nbclient raises it for a dead kernel, and jupyter_client for a silent one.
        if run_sync(kernel.is_alive)():
            raise RunError(f"The notebook's kernel does not answer: {error}.") from None
        raise RunError(
            f"The notebook's kernel died in '{section}', perhaps for want of memory or of room in the temporary folder."
            " Earlier results are as they were."
        ) from None
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, PRIVATE, "injected-parameters")]
    return notebook


def _failure(kind: str, message: str, cell: NotebookNode, section: str) -> Exception:
    """Return the exception to raise here for one that the kernel reported by name."""
    if kind in (InputError.__name__, *(each.__name__ for each in InputError.__subclasses__())):
        return InputError(message)
    if kind == RunError.__name__:
        return RunError(message)
    if tagged(cell, PRIVATE) and message.endswith(("name 'study' is not defined", "no attribute 'table_files'")):
        return InputError("The template must leave a fimlreport.Study in the variable 'study'.")
    return RunError(
        f"The notebook failed in '{section}', at the cell that starts '{cell.source.splitlines()[0]:.60}': {kind}:"
        f" {message}"
    )


def to_ipynb(notebook: NotebookNode, keys: Keys) -> str:
    """Return the notebook's JSON, with `keys` in its parameters cell and without papermill's paths and timings."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
    cell = next(cell for cell in notebook.cells if tagged(cell, "parameters"))
    cell.source = _with_study(cell.source, keys)
    return str(nbformat.writes(notebook))


def _with_study(source: str, keys: Keys) -> str:
    """Replace the assignment to study_json in a parameters cell, and leave its other parameters."""
    entries = (f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    text = ",\n".join(entries).replace("'", "\\u0027")  # No user's text may close the quotes.
    lines = source.split("\n")
    assignment = f"study_json = r'''{{\n{text}\n}}'''"
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "study_json":
            lines[statement.lineno - 1 : statement.end_lineno] = [assignment]
            return "\n".join(lines)
    return f"{source}\n{assignment}"
