"""Blocks as HTML."""

import gzip
import json
import re
from base64 import b64encode
from collections.abc import Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from fimlreport.display.blocks import (
    Block,
    Cards,
    Conclusions,
    Figure,
    Folded,
    Heading,
    Listing,
    Notes,
    Paragraph,
    Placement,
    Slider,
    TableBlock,
)
from fimlreport.display.spreadsheet import to_csv
from fimlreport.display.words import Bracketed

NOTHING = Markup()
MOST_INLINE = 3  # columns of intervals, past which each interval goes under its estimate
LONGEST_WORD = 12  # letters, past which a word in a column's heading may be broken in print
MOST_COLUMNS = 7  # past which a table is printed in smaller type


def to_html(block: Block) -> Markup:
    """Return a block as HTML, with all of its text escaped."""
    match block:
        case Heading(text) | Placement(heading=text):
            return Markup("<h3>{}</h3>").format(text) if text else NOTHING
        case Paragraph(text, label):
            return Markup("<p>{}{}</p>").format(label and Markup("<strong>{}</strong> ").format(label), text)
        case Cards(items):
            cards = (Markup("<li><strong>{}</strong> {}</li>").format(*item) for item in items)
            return Markup('<ul class="cards">{}</ul>').format(NOTHING.join(cards))
        case Conclusions(items):
            answers = (Markup("<dt>{}</dt><dd>{}</dd>").format(*item) for item in items)
            return Markup('<dl class="verdicts">{}</dl>').format(NOTHING.join(answers))
        case Slider():
            return _slider(block, on_track=True)
        case Notes(notes):
            item = Markup('<li class="{}"><strong>{}</strong> {}</li>')
            lines = (item.format(n.level, "Warning." if n.level == "warning" else "Note.", n.message) for n in notes)
            return Markup('<ul class="notes">{}</ul>').format(NOTHING.join(lines)) if notes else NOTHING
        case Listing(text):
            return Markup("<pre>{}</pre>").format(text)
        case Folded(title, blocks):
            return Markup("<details><summary>{}</summary>{}</details>").format(
                title, NOTHING.join(map(to_html, blocks))
            )
        case TableBlock():
            return _table(block)
        case Figure():
            image = Markup('<img src="{}" alt="{}" width="{}" height="{}">')
            image = image.format(data_url("image/svg+xml", block.canvas.svg), block.alt, *block.canvas.pixels)
            plot = Markup('<div class="pan"><div class="plot" style="--width:{}px">{}</div></div>{}')
            image = plot.format(block.canvas.pixels[0], image, NOTHING.join(map(_slider, block.sliders)))
            return Markup("<figure>{}<figcaption>{}</figcaption></figure>").format(image, caption(block))


def _slider(slider: Slider, on_track: bool = False) -> Markup:
    """Return a slider's HTML. The control stays hidden until slider.js brings it to life."""
    stops = json.dumps([slider.sentences, slider.markers], ensure_ascii=False, separators=(",", ":"))
    control = Markup('<label>{} <input hidden type="range" min="0" max="{}" value="{}" autocomplete="off"></label>')
    control = control.format(slider.label, len(slider.sentences) - 1, slider.start)
    return Markup('<div class="slider {}" data-stops="{}">{}<output>{}</output></div>').format(
        "on-track" if on_track else "on-figure", stops, control, slider.sentences[slider.start]
    )


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _download(title: str, data: pd.DataFrame) -> Markup:
    name = "-".join(re.findall(r"[^\W_]+", title.split(". ")[0].lower())[:8])[:60] or "table"
    link = Markup('<a class="download" download="{}.csv" href="{}">CSV</a>')
    return link.format(name, data_url("text/csv", to_csv(data, digits=8)))


def caption(figure: Figure, download: bool = True) -> Markup:
    link = _download(figure.title, figure.data) if download else ""
    return Markup("<strong>{}.</strong> {} {}").format(figure.title, figure.caption, link)


def _table(table: TableBlock) -> Markup:
    def row(cells: Sequence[str], tag: str) -> str:
        if table.lead_column:
            cells = list(cells)
            cells.insert(table.text_columns, cells.pop(table.lead_column))
        return "".join(_cell(cell, tag, place < table.text_columns) for place, cell in enumerate(cells))

    body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in table.rows)
    grid = Markup(f"<table><thead><tr>{row(table.header, 'th')}</tr></thead><tbody>{body}</tbody></table>")
    frame = Markup(
        '<figure class="table{}"><figcaption>{} {}</figcaption><div class="scroll" tabindex="0">{}</div></figure>'
    )
    kinds = " searchable" if table.searchable else ""
    if table.interval_columns > MOST_INLINE:
        kinds += " stacked"
    if len(table.header) > MOST_COLUMNS:
        kinds += " wide"
    return frame.format(kinds, table.caption, _download(table.caption, table.data), grid)


def _cell(text: str, tag: str, is_text: bool) -> str:
    """Return a cell's HTML. Short text stays on one line, and an interval may drop under its estimate."""
    if is_text:
        kind = "text long" if len(text) > 22 else "text"
        return f'<{tag} class="{kind}">{escape(text)}</{tag}>'
    if tag == "th" and max(map(len, text.split()), default=0) > LONGEST_WORD:
        return f'<th class="long">{escape(text)}</th>'
    if isinstance(text, Bracketed):
        return f"<{tag}>{escape(text.value)} <span>({escape(text.detail)})</span></{tag}>"
    return f"<{tag}>{escape(text)}</{tag}>"


def script_data(block: Block) -> Markup:
    """Return every feature of a screen's table, or where a volcano plot's panels lie; for other blocks, nothing."""
    if isinstance(block, TableBlock) and block.every_feature:
        text = json.dumps(block.every_feature, separators=(",", ":"), allow_nan=False, default=np.ndarray.tolist)
        packed = gzip.compress(text.encode(), compresslevel=3, mtime=0)
        return Markup('<div hidden data-features="{}"></div>').format(data_url("application/gzip", packed))
    if isinstance(block, Figure) and block.canvas.clickable:
        panels = [
            {"comparison": place, "box": axes.get_position().bounds, "x": axes.get_xlim(), "y": axes.get_ylim()}
            for place, axes in block.canvas.clickable.items()
        ]
        return Markup('<div hidden data-panels="{}"></div>').format(json.dumps(panels))
    return NOTHING
