"""An executed notebook as one self-contained HTML page, with its code hidden."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup
from nbconvert.filters import markdown2html_mistune, strip_ansi
from nbformat import NotebookNode

from fimlreport.display import REPORT_HTML
from fimlreport.report.catalog import page_text, templates
from fimlreport.version import __version__


@dataclass
class PageSection:
    """A section holds what follows one second-level heading."""

    title: str = ""
    parts: list[Markup] = field(default_factory=list)
    has_code: bool = False
    has_output: bool = False


def to_page(notebook: NotebookNode, title: str, private: bool) -> str:
    """Render the notebook as HTML, without the sections whose code shows nothing."""
    sections = [PageSection()]
    for cell in notebook.cells:
        if "hide" in cell.metadata.get("tags", ()):
            continue
        if cell.cell_type == "markdown":
            source = cell.source
            if heading := re.match(r"## +(.*)", source):
                sections.append(PageSection(heading[1]))
                source = source[heading.end() :]
            sections[-1].parts.append(Markup(markdown2html_mistune(source)))
        elif cell.cell_type == "code":
            shown = [html for output in cell.outputs if (html := _output(output))]
            sections[-1].parts += shown
            sections[-1].has_code = True
            sections[-1].has_output = sections[-1].has_output or bool(shown)
    applying = [section for section in sections[1:] if section.has_output or not section.has_code]
    script = page_text("*.js")
    environment = Environment(loader=FileSystemLoader(templates() / "page"), autoescape=True)
    return environment.get_template("page.html.j2").render(
        title=title,
        opening=sections[0].parts,
        sections=applying,
        private=private,
        version=__version__,
        script=Markup(script),
        script_hash=f"sha256-{b64encode(sha256(script.encode()).digest()).decode()}",  # No other script may run.
    )


def _output(output: NotebookNode) -> Markup:
    """Render one of our blocks, or whatever else a user's template shows. Warnings hold paths, and are left out."""
    if output.output_type == "stream":
        return Markup("<pre>{}</pre>").format(strip_ansi(output.text)) if output.name == "stdout" else Markup()
    data: dict[str, Any] = output.get("data", {})
    if REPORT_HTML in data:
        return Markup(data[REPORT_HTML]["html"])
    for kind in ("text/html", "image/svg+xml"):
        if kind in data:
            return Markup('<div class="output">{}</div>').format(Markup(data[kind]))
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return Markup('<img src="data:{};base64,{}" alt="{}">').format(kind, data[kind], data.get("text/plain", ""))
    if "text/markdown" in data:
        return Markup(markdown2html_mistune(data["text/markdown"]))
    return Markup("<pre>{}</pre>").format(data["text/plain"]) if "text/plain" in data else Markup()
