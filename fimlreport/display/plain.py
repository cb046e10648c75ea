"""Blocks as plain text, for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence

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
from fimlreport.display.words import Bracketed
from fimlreport.notes import printable

WIDTH = 110


def to_text(block: Block, most_rows: int = 60) -> str:
    """Return a block as text. A table shows at most `most_rows` rows."""
    match block:
        case Heading(text) | Listing(text) | Placement(heading=text):
            return printable(text)
        case Paragraph(text, label):
            return _wrapped(f"{label} {text}".strip())
        case Cards(items) | Conclusions(items):
            return "\n".join(_wrapped(" ".join(item)) for item in items)
        case Notes(notes):
            return "\n".join(_wrapped(f"{'Warning' if n.level == 'warning' else 'Note'}: {n.message}") for n in notes)
        case Folded(title, blocks):  # a terminal has nothing to click
            return "\n\n".join([printable(f"{title}:"), *filter(None, (to_text(each, most_rows) for each in blocks))])
        case Slider():
            return _wrapped(f"{block.label}. {block.sentences[block.start]}")
        case Figure():
            said = (_wrapped(slider.sentences[slider.start]) for slider in block.sliders)
            return "\n".join([printable(f"[Figure: {block.title}]"), *said])
        case TableBlock():
            return _table(block, most_rows)


def all_to_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(to_text, blocks)))


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), WIDTH, break_on_hyphens=False, break_long_words=False)


def _widths(rows: Iterable[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _stacked(row: Sequence[str]) -> list[Sequence[str]]:
    """Return a row as two lines, with each interval under its estimate."""
    return [
        [cell.value if isinstance(cell, Bracketed) else cell for cell in row],
        [f"({cell.detail})" if isinstance(cell, Bracketed) else "" for cell in row],
    ]


def _table(table: TableBlock, most_rows: int) -> str:
    body = table.rows[:most_rows]
    if table.interval_columns > 1 and sum(_widths([table.header, *body])) + 2 * len(table.header) > WIDTH:
        body = [line for row in body for line in _stacked(row)]
    rows = [[printable(cell).replace("\n", " ") for cell in row] for row in (table.header, *body)]
    widths = _widths(rows)
    sides = "<" * table.text_columns + ">" * len(widths)
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=False))
        for row in rows
    ]
    lines.insert(1, "  ".join("-" * width for width in widths))
    if len(table.rows) > most_rows:
        lines.append(f"... and {len(table.data) - most_rows:,} more rows")
    return "\n".join([_wrapped(table.caption), *(line.rstrip() for line in lines)])
