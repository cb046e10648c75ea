"""Blocks as plain text, for a terminal."""

import textwrap
from collections.abc import Iterable

from fimlreport.display.blocks import Block, Cards, Figure, Folded, Heading, Listing, Notes, Paragraph, TableBlock
from fimlreport.notes import printable

WIDTH = 110


def to_text(block: Block, most_rows: int = 60) -> str:
    match block:
        case Heading(text) | Listing(text):
            return printable(text)
        case Paragraph(text, label):
            return _wrapped(f"{label} {text}".strip())
        case Cards(items):
            return "\n".join(_wrapped(" ".join(item)) for item in items)
        case Notes(notes):
            return "\n".join(_wrapped(f"{'Warning' if n.level == 'warning' else 'Note'}: {n.message}") for n in notes)
        case Folded(title, blocks):  # a terminal has nothing to click
            return "\n\n".join([printable(f"{title}:"), *filter(None, (to_text(each, most_rows) for each in blocks))])
        case Figure():
            said = (_wrapped(slider.sentences[slider.start]) for slider in block.sliders)
            return "\n".join([printable(f"[Figure: {block.title}]"), *said])
        case TableBlock():
            return _table(block, most_rows)


def all_to_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(to_text, blocks)))


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), WIDTH, break_on_hyphens=False, break_long_words=False)


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _stacked(row: list[str], text_columns: int) -> list[list[str]]:
    """A row as two lines, with each interval under its estimate."""
    parts = [cell.partition(" (") for cell in row[text_columns:]]
    return [
        [*row[:text_columns], *(value for value, _, _ in parts)],
        [*[""] * text_columns, *(bracket.strip() + rest for _, bracket, rest in parts)],
    ]


def _table(table: TableBlock, most_rows: int) -> str:
    rows = [[printable(cell).replace("\n", " ") for cell in row] for row in (table.header, *table.rows[:most_rows])]
    if table.interval_columns > 1 and sum(_widths(rows)) + 2 * len(table.header) > WIDTH:
        rows = [rows[0], *(line for row in rows[1:] for line in _stacked(row, table.text_columns))]
    widths = _widths(rows)
    sides = "<" * table.text_columns + ">" * len(widths)
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=False))
        for row in rows
    ]
    lines.insert(1, "  ".join("-" * width for width in widths))
    rest = [f"... and {len(table.data) - most_rows:,} more rows"] * (len(table.rows) > most_rows)
    return "\n".join([_wrapped(table.caption), *(line.rstrip() for line in lines), *rest])
