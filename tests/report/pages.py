"""A study's page, made in this process and so without the cost of a kernel."""

import re
from html import unescape

from nbformat.v4 import new_output

from fimlreport.display.contents import sections_of
from fimlreport.display.notebook import placed_outputs
from fimlreport.report.catalog import title_of
from fimlreport.report.notebook import standard_template
from fimlreport.report.page import to_page


def page_of(study, appendix=()):
    """The first screen, the body, and the named sections of the appendix."""
    notebook = standard_template(study.spec)
    cells = {cell.id: cell for cell in notebook.cells}
    for section in sections_of(study.spec):
        if section.place != "appendix" or section.name in appendix:
            outputs = placed_outputs(getattr(study, section.name)().blocks())
            cells[section.name].outputs = [new_output("display_data", data, metadata=own) for data, own in outputs]
    return to_page(notebook, title_of(study.spec), private=False)


def body_text(html):
    """All that a reader sees before the appendix, with each fold closed."""
    html = html[html.index("<h1>") : html.index('<section id="appendix">')]
    html = re.sub(r"</summary>.*?</details>", " ", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())
