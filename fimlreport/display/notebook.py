"""Blocks as a notebook's outputs."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from markupsafe import Markup

from fimlreport.display import PLACEMENT, REPORT_HTML
from fimlreport.display.blocks import Block, Figure, Paragraph, Placement
from fimlreport.display.markup import caption, script_data, to_html
from fimlreport.display.plain import to_text


def _inert(html: Markup) -> str:
    """Wrap the HTML so that JupyterLab does not set users' text between dollar signs as mathematics."""
    return str(Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>').format(html))


def placed_outputs(blocks: Iterable[Block]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield the outputs of a section's blocks. Those after a `Placement` carry it in their metadata."""
    placement = {}
    for block in blocks:
        if isinstance(block, Placement):
            placement = {PLACEMENT: asdict(block)}
        for data, metadata in outputs(block):
            if isinstance(block, Placement):  # the page sets the heading itself
                data[REPORT_HTML] = {"html": ""}
            yield data, metadata | placement


def outputs(block: Block) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield the data and metadata of each output that shows `block`."""
    scripted = script_data(block)
    if isinstance(block, Figure):
        png = b64encode(block.canvas.png).decode()
        data = {"image/png": png, "text/plain": block.alt, REPORT_HTML: {"html": str(to_html(block) + scripted)}}
        yield data, {"image/png": {"width": block.canvas.pixels[0]}, "needs_background": "light"}
        said = Markup().join(to_html(Paragraph(each.sentences[each.start])) for each in block.sliders)
        yield {"text/html": _inert(caption(block, download=False) + said), REPORT_HTML: {"html": ""}}, {}
    elif html := to_html(block):
        data = {"text/html": _inert(html), "text/plain": to_text(block, most_rows=12)}
        yield data | {REPORT_HTML: {"html": str(html + scripted)}} if scripted else data, {}
