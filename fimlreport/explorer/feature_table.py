"""A screen's table of features, with the report's search. A click on a row opens its feature."""

from collections.abc import Callable
from functools import partial

import ipywidgets as widgets
from markupsafe import Markup, escape

from fimlreport.display.blocks import TableBlock
from fimlreport.explorer.feature_rows import FeatureRows
from fimlreport.explorer.parts import box, button, html, on_value, silently, styled

PAGE = 12  # rows


class FeatureTable:
    """A widget's HTML cannot tell of a click, so a clear button lies over each row, and the rows have one height."""

    def __init__(self, opened: Callable[[str], None], searched: Callable[[str], None]) -> None:
        self._opened = opened
        self._searched = searched
        self._rows: FeatureRows | None = None
        self._features: list[str] = []
        self._start = 0
        prompt = "Search by name, gene or accession"
        self._search = styled(on_value(widgets.Text(placeholder=prompt), self._typed), "search")
        self._count = html("", "label")
        self._earlier = button("Previous", partial(self._turn, -PAGE))
        self._later = button("Next", partial(self._turn, PAGE))
        self._table = html("", "page")
        self._buttons = [button("", partial(self._open, place), name="over-row") for place in range(PAGE)]
        self._over = box(name="over-rows")
        bar = box(self._search, self._earlier, self._later, self._count, name="row")
        self._parts = (bar, box(self._table, self._over, name="rows"))
        self.widget = styled(box(), "feature-table")

    def show(self, rows: FeatureRows | None, query: str) -> None:
        if rows and (rows is not self._rows or query != self._search.value):
            self._rows = rows
            self._start = 0
            with silently():
                self._search.value = query
            self._fill()
        self.widget.children = self._parts if rows else ()

    def _typed(self, query: str) -> None:
        self._start = 0
        self._searched(query)
        self._fill()

    def _turn(self, rows: int) -> None:
        self._start = max(self._start + rows, 0)
        self._fill()

    def _open(self, place: int) -> None:
        if place < len(self._features):
            self._opened(self._features[place])

    def _fill(self) -> None:
        if self._rows is None:
            return
        found = self._rows.found(self._search.value)
        page = found.iloc[self._start : self._start + PAGE]
        table = self._rows.tabulated(page)
        self._features = list(page["feature"])
        self._table.value = escape(_grid(table))
        for each, row in zip(self._buttons, table.rows, strict=False):
            each.description = each.tooltip = f"Open {row[0]}"
        self._over.children = self._buttons[: len(page)]
        self._earlier.disabled = self._start == 0
        self._later.disabled = self._start + PAGE >= len(found)
        span = f"{self._start + 1:,} to {self._start + len(page):,} of {len(found):,}. Click a row to open its feature."
        self._count.value = escape(span if len(page) else "No feature that was tested has such a name.")


def _grid(table: TableBlock) -> Markup:
    def row(cells: list[str], tag: str) -> Markup:
        cell = Markup(f'<{tag} class="{{}}">{{}}</{tag}>')
        made = (cell.format("text" if place < table.text_columns else "", each) for place, each in enumerate(cells))
        return Markup("<tr>{}</tr>").format(Markup().join(made))

    rows = [row(list(table.header), "th"), *(row(list(each), "td") for each in table.rows)]
    return Markup("<table>{}</table>").format(Markup().join(rows))
