"""An executed notebook as one self-contained HTML page, with its code hidden."""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, get_args

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup
from nbformat import NotebookNode

from fimlreport.atomic_files import numbered
from fimlreport.display import OUTLINE, PLACEMENT, REPORT_HTML, Place
from fimlreport.report.catalog import page_text, templates
from fimlreport.version import __version__

PLACES: tuple[Place, ...] = get_args(Place)


@dataclass
class PageSection:
    """What stands under one second-level heading, in one place of the page."""

    title: str
    place: Place
    name: str = ""
    details: Sequence[str] = ()  # the names of the sections to which it links
    parts: list[Markup] = field(default_factory=list)
    has_code: bool = False
    has_output: bool = False
    anchor: str = ""
    more: list["PageSection"] = field(default_factory=list)  # those, and the ones to which its cells sent blocks


def sections_in(notebook: NotebookNode) -> list[PageSection]:
    """Return what precedes the first heading, and then each section that shows something, in the notebook's order."""
    current = PageSection("", "body")
    sections = [current]
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", ())
        if "hide" in tags:
            continue
        if cell.cell_type == "markdown":
            source = cell.source
            if heading := re.match(r"## +(.*)", source):
                place: Place = next((each for each in PLACES if each in tags), "body")
                outline = cell.metadata.get(OUTLINE, {})
                current = PageSection(heading[1], place, outline.get("name", ""), outline.get("details", ()))
                sections.append(current)
                source = source[heading.end() :]
            current.parts.append(_markdown(source))
        elif cell.cell_type == "code":
            current.has_code = True
            for output in cell.outputs:
                if html := _output(output):
                    target = _destination(output, current, sections)
                    target.parts.append(html)
                    target.has_output = True
    shown = [section for section in sections[1:] if section.has_output or not section.has_code]
    for number, section in enumerate(shown, 1):
        section.anchor = f"section-{number}"
        section.more += [other for other in shown if other.name in section.details]
    return [sections[0], *shown]


def _destination(output: NotebookNode, current: PageSection, sections: list[PageSection]) -> PageSection:
    """Return the section in which an output stands. One that a placement names is added to `sections` if it is new."""
    placement = output.get("metadata", {}).get(PLACEMENT)
    if not (placement and current.title):
        return current
    title = placement["heading"] or current.title
    for section in reversed(sections):
        if (section.title, section.place) == (title, placement["place"]):
            return section
    section = PageSection(title, placement["place"])
    sections.append(section)
    if section.place == "appendix":
        current.more.append(section)
    return section


def to_page(notebook: NotebookNode, title: str, private: bool) -> str:
    """Render the notebook as HTML: the first screen, the body, and the appendix, whose sections are folded."""
    opening, *sections = sections_in(notebook)
    script = page_text("*.js")
    environment = Environment(loader=FileSystemLoader(templates() / "page"), autoescape=True)
    page = environment.get_template("page.html.j2").render(
        title=title,
        opening=opening.parts,
        **{place: [section for section in sections if section.place == place] for place in PLACES},
        private=private,
        version=__version__,
        script=Markup(script),
        script_hash=f"sha256-{b64encode(sha256(script.encode()).digest()).decode()}",  # No other script may run.
    )
    return _with_distinct_downloads(page)


def _with_distinct_downloads(page: str) -> str:
    """Number the downloads that would share a name. Users' text is escaped, so only our own links match."""
    taken: set[str] = set()

    def distinct(link: re.Match[str]) -> str:
        name = next(name for name in numbered(link[0]) if name not in taken)
        taken.add(name)
        return name

    return re.sub(r'(?<=<a class="download" download=")[^"]+(?=\.csv")', distinct, page)


def _markdown(source: str) -> Markup:
    if not source.strip():
        return Markup()
    from nbconvert.filters import markdown2html_mistune  # It is slow to import, and only users' templates need it.

    return Markup(markdown2html_mistune(source))


def _output(output: NotebookNode) -> Markup:
    """Render one of our blocks, or whatever else a user's template shows. Warnings hold paths, and are left out."""
    if output.output_type == "stream" and output.name == "stdout":
        from nbconvert.filters import strip_ansi

        return Markup("<pre>{}</pre>").format(strip_ansi(output.text))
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
        return _markdown(data["text/markdown"])
    return Markup("<pre>{}</pre>").format(data["text/plain"]) if "text/plain" in data else Markup()
