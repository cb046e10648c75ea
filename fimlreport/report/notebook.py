"""A notebook as a file: read as a template, and made fit to keep once it has run."""

import ast
import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from fimlreport.display.contents import sections_of
from fimlreport.errors import InputError
from fimlreport.report.catalog import templates
from fimlreport.spec import Spec

PRIVATE = "fimlreport-private"  # the tag of cells that run but are not kept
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
            notebook.cells.append(new_markdown_cell(f"## {heading}", id=f"{section.name}-heading"))
        notebook.cells.append(new_code_cell(f"study.{section.name}()", id=section.name))
    return notebook


def for_keeping(notebook: NotebookNode, spec: Spec) -> NotebookNode:
    """Without this machine's paths, and with `spec`, whose paths are relative, where the user can edit it."""
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, PRIVATE, "injected-parameters")]
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict(
            {key: value for key, value in cell.metadata.items() if key not in ("papermill", "execution")}
        )
    cell = next(cell for cell in notebook.cells if tagged(cell, "parameters"))
    cell.source = _with_study(cell.source, spec)
    return notebook


def _with_study(source: str, spec: Spec) -> str:
    """The parameters cell with its assignment to study_json replaced; a template's other parameters stay."""
    entries = (f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in spec.keys().items())
    text = ",\n".join(entries).replace("'", "\\u0027")  # so that no user's text can close the quotes
    lines = source.split("\n")
    assignment = f"study_json = r'''{{\n{text}\n}}'''"
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "study_json":
            lines[statement.lineno - 1 : statement.end_lineno] = [assignment]
            return "\n".join(lines)
    return f"{source}\n{assignment}"
