"""Blocks as a Word document. Only a study that asks for one imports this module."""

import io
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, assert_never

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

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
    cut_short,
)
from fimlreport.display.words import Bracketed
from fimlreport.notes import printable

TEXT_WIDTH = 6.5  # inches, which fit on A4 and on Letter
TALLEST = 8  # inches of a figure
DPI = 300
MOST_SEARCHED = 25  # rows of a list of features, which is for searching and not for reading
SHORT_TABLE = 20  # rows that are kept on one page
WIDE_TABLE = 5  # columns, past which the type is smaller
MOST_INLINE = 2  # columns of intervals, past which each interval goes under its estimate


class WordDocument:
    """A document to which headings and blocks are added in order. Its tables and figures are numbered."""

    def __init__(self, title: str) -> None:
        self._document = document = docx.Document()
        self._numbers: Counter[str] = Counter()
        self._prefix = ""
        about = document.core_properties
        about.title = printable(title)[:255]  # the format allows no more
        about.author = about.comments = ""
        about.created = about.modified = datetime.now(UTC)
        page = document.sections[0]
        page.left_margin = page.right_margin = Inches(1)
        document.styles["Normal"].font.name = document.styles["No Spacing"].font.name = "Arial"
        document.styles["Normal"].font.size = Pt(10)
        document.styles["Title"].font.size = Pt(20)
        caption = document.styles["Caption"]
        caption.font.bold = False
        caption.font.color.rgb = RGBColor(0, 0, 0)
        caption.paragraph_format.space_before = caption.paragraph_format.space_after = Pt(6)
        for name, size in (("Cell", 9), ("Small Cell", 7.5), ("Listing", 8.5)):
            style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            style.base_style = document.styles["No Spacing"]
            style.font.size = Pt(size)
            style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
        document.styles["Listing"].font.name = "Courier New"
        self.heading(title, 0)

    def heading(self, text: str, level: int) -> WordParagraph:
        return self._paragraph("", text, f"Heading {level}" if level else "Title")

    def start_supplement(self) -> None:
        """Begin a new page, from which tables and figures are numbered S1, S2 and so on."""
        self.heading("Supplement", 0).paragraph_format.page_break_before = True
        self._numbers.clear()
        self._prefix = "S"

    def add(self, block: Block) -> None:
        match block:
            case Heading(text) | Placement(heading=text):
                if text:
                    self.heading(text, 2)
            case Paragraph(text, label):
                self._paragraph(label, text)
            case Cards(items) | Conclusions(items):
                for label, text in items:
                    self._paragraph(label, text)
            case Notes(notes):
                for note in notes:
                    self._paragraph("Warning." if note.level == "warning" else "Note.", note.message)
            case Listing(text):
                self._paragraph("", text, "Listing")
            case Slider():
                self._paragraph("", block.sentences[block.start])
            case Folded(_, [Slider(), *_]):
                pass  # Sliders that cannot move would only repeat the estimates.
            case Folded(title, blocks):
                self.heading(title, 2)
                for each in blocks:
                    self.add(each)
            case TableBlock():
                self._table(block)
            case Figure():
                self._figure(block)
            case _:
                assert_never(block)

    def content(self) -> bytes:
        buffer = io.BytesIO()
        self._document.save(buffer)
        return buffer.getvalue()

    def _paragraph(self, label: str, text: str, style: str | None = None) -> WordParagraph:
        paragraph = self._document.add_paragraph(style=style)
        if label:
            paragraph.add_run(f"{printable(label)} ").bold = True
        paragraph.add_run(printable(text))
        return paragraph

    def _caption(self, kind: str, text: str) -> WordParagraph:
        self._numbers[kind] += 1
        return self._paragraph(f"{kind} {self._prefix}{self._numbers[kind]}.", text, "Caption")

    def _figure(self, figure: Figure) -> None:
        canvas = figure.canvas
        width = canvas.width * min(1, TEXT_WIDTH / canvas.width, TALLEST / canvas.height)
        paragraph = self._document.add_paragraph()
        paragraph.paragraph_format.keep_with_next = True
        paragraph.add_run().add_picture(io.BytesIO(canvas.png_at(DPI)), Inches(width))
        for described in paragraph._p.iter(qn("wp:docPr")):
            described.set("descr", printable(figure.alt))
        self._caption("Figure", f"{figure.title}. {figure.caption}")
        for slider in figure.sliders:
            self.add(slider)

    def _table(self, block: TableBlock) -> None:
        rows = block.rows[:MOST_SEARCHED] if block.searchable else block.rows
        caption = block.caption.replace(cut_short(block.data), "")  # a document has no download
        if len(rows) < len(block.rows) or caption != block.caption:
            caption += f" Only the first {len(rows)} rows are here."
        self._caption("Table", caption).paragraph_format.keep_with_next = True
        if block.interval_columns > MOST_INLINE:
            rows = [[_stacked(cell) for cell in row] for row in rows]
        lines = [block.header, *rows]
        widths = _widths(lines)
        style = self._document.styles["Small Cell" if len(widths) > WIDE_TABLE else "Cell"].style_id
        table = self._document.add_table(0, len(widths), "Normal Table")
        table.autofit = False
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Inches(width)
        for number, texts in enumerate(lines):
            row = table.add_row()
            _mark(row._tr.get_or_add_trPr(), "cantSplit")
            if not number:
                _mark(row._tr.get_or_add_trPr(), "tblHeader")  # it is repeated on each page
            for place, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = style  # setting it by name searches all styles, for each cell
                paragraph.add_run(printable(text)).bold = not number or None
                if place >= block.text_columns:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                if number < len(rows) <= SHORT_TABLE:
                    paragraph.paragraph_format.keep_with_next = True
                if number in (0, len(rows)):
                    borders = _mark(cell._tc.get_or_add_tcPr(), "tcBorders")
                    for side in ("bottom",) if number else ("top", "bottom"):
                        _mark(borders, side, val="single", sz="6")
        self._document.add_paragraph(style="No Spacing")


def _stacked(cell: str) -> str:
    """Set an interval under its estimate, in one piece."""
    if not isinstance(cell, Bracketed):
        return cell
    return f"{cell.value}\n({cell.detail})".replace(" ", "\N{NO-BREAK SPACE}")


def _mark(parent: Any, tag: str, **attributes: str) -> Any:
    """Add and return an element for which python-docx has no property."""
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})
    parent.append(element)
    return element


def _widths(lines: Sequence[Sequence[str]]) -> list[float]:
    """Share the page's inches among the columns. Each has room for its longest word, and then for its longest cell."""
    letter = 0.063 if len(lines[0]) > WIDE_TABLE else 0.075  # inches
    least = []
    wanted = []
    for heading, *cells in zip(*lines, strict=True):
        pieces = [heading[:20], *(piece for cell in cells for piece in cell.split("\n"))]
        word = max(len(word) for text in (heading, *pieces) for word in text.split(" "))
        least.append(0.22 + letter * min(word, 20))
        wanted.append(max(least[-1], 0.22 + letter * min(max(map(len, pieces)), 60)))
    spare = max(TEXT_WIDTH - sum(least), 0) / max(sum(wanted) - sum(least), 1e-9)
    widths = [low + min(spare, 1) * (high - low) for low, high in zip(least, wanted, strict=True)]
    return [width * min(1, TEXT_WIDTH / sum(widths)) for width in widths]
