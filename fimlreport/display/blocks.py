"""What a section is made of. Every string is plain text, which the renderers escape."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from fimlreport.display import Place
from fimlreport.display.words import Bracketed
from fimlreport.notes import Note

if TYPE_CHECKING:
    from fimlreport.display.figures.canvas import Canvas

Cells = dict[str, Callable[[Any], str]]  # for each column's heading, what turns a row into its cell
MOST_ROWS = 400  # a table shows no more; its download has them all


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    label: str = ""  # set in bold before the text


@dataclass(frozen=True)
class Cards:
    """A few key figures."""

    items: Sequence[tuple[str, str]]  # the figure, and what it is


@dataclass(frozen=True)
class Conclusions:
    """Questions, each with an answer of a line or two."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Notes:
    notes: Sequence[Note]


@dataclass(frozen=True)
class Listing:
    """Text whose layout matters."""

    text: str


@dataclass(frozen=True)
class TableBlock:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    data: pd.DataFrame  # the download
    text_columns: int = 1  # the first ones; the rest are numbers, set to the right
    searchable: bool = False  # a report gives it a search box
    every_feature: Mapping[str, Any] | None = None  # a screen's results, which a report shows in place of `rows`
    lead_column: int = 0  # the lead method's, which a page sets first among the numbers so that a phone shows it

    @property
    def interval_columns(self) -> int:
        """Return how many columns hold an estimate with its interval."""
        columns = list(zip(*self.rows, strict=True))[self.text_columns :]
        return sum(any(isinstance(cell, Bracketed) and cell.is_interval for cell in column) for column in columns)


@dataclass(frozen=True)
class Slider:
    """Moves a marker through stops that are worked out beforehand: over a figure or, as a block, along a track.

    Over a figure, a marker is across, and then down to the interval's top, point and foot. On a track it is across to
    no effect (or -1 for a mean), and to the interval's start, point and end.
    """

    label: str
    key: tuple[str, ...]  # of the curve that it follows
    sentences: Sequence[str]  # one for each stop
    markers: Sequence[Sequence[float]]  # at each stop, in %
    start: int


@dataclass(frozen=True)
class Figure:
    canvas: "Canvas"
    title: str
    caption: str  # how to read it
    alt: str
    data: pd.DataFrame  # the download
    sliders: Sequence[Slider] = ()


@dataclass(frozen=True)
class Folded:
    """Detail that opens on a click."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Placement:
    """Sends the blocks that follow it to another place in the report, up to the next placement or the section's end.

    They stand there under `heading`, or else under their section's. A notebook and the explorer show them in order.
    """

    place: Place
    heading: str = ""


Block = Heading | Paragraph | Cards | Conclusions | Notes | Listing | TableBlock | Slider | Figure | Folded | Placement
TO_APPENDIX = Placement("appendix")


def table(
    caption: str, data: pd.DataFrame, columns: Mapping[str, Callable[[Any], str]], text_columns: int = 1
) -> TableBlock:
    """Return a table with one column for each entry of `columns`, which turns a row of `data` into its cell."""
    shown: Iterable[Any] = data.head(MOST_ROWS).itertuples(index=False)
    caption += cut_short(data)
    return TableBlock(
        caption, list(columns), [[cell(row) for cell in columns.values()] for row in shown], data, text_columns
    )


def keyed_table(caption: str, data: pd.DataFrame, keys: Cells, numbers: Cells) -> TableBlock:
    """Return a table whose columns of text, the `keys`, say which row is which, and are followed by the `numbers`."""
    return table(caption, data, keys | numbers, len(keys))


def cut_short(data: pd.DataFrame) -> str:
    """Return what a caption adds if its table has too many rows to show."""
    return f" The first {MOST_ROWS} of {len(data):,} rows; the download has all." if len(data) > MOST_ROWS else ""


def folded_if_long(title: str, block: TableBlock, most: int = 14) -> Block:
    """Return the table, folded under `title` if it has more than `most` rows."""
    return Folded(f"{title} ({len(block.rows):,} rows)", [block]) if len(block.rows) > most else block


def left_out(what: str, reason: str) -> list[Block]:
    """Return a paragraph on why `what` is left out, or nothing if there is no reason because it does not apply."""
    return [Paragraph(f"{what} is left out: {reason}.")] if reason else []
