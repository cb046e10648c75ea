"""The right-hand side: tabs, a line for progress and refusals, and one section of the report."""

from collections.abc import Callable

import ipywidgets as widgets

from fimlreport.display.blocks import Notes
from fimlreport.display.markup import to_html
from fimlreport.explorer.evaluation import Outcome, Unfinished
from fimlreport.explorer.pages import pages_of
from fimlreport.explorer.parts import as_html, box, html, mark, on_value, progress_html, set_options, styled
from fimlreport.explorer.slider import DeltaSlider
from fimlreport.notes import info, warning

STALE = " What follows is stale: it is the last result before this choice."


class Results:
    """Calls `turned` when the user asks for another tab or curve, and `moved` with the slider's delta."""

    def __init__(self, turned: Callable[[], None], moved: Callable[[float], None]) -> None:
        self._showing = False
        self.tabs = styled(widgets.ToggleButtons(options=[(title, title) for title in pages_of(None)]), "tabs")
        on_value(self.tabs, lambda _: None if self._showing else turned())
        self.slider = DeltaSlider(moved, turned)
        self._progress = html("", "progress")
        self.notice = html("", "page", "notice")
        self.page = html("", "page")
        self.widget = box(self.tabs, self._progress, self.notice, box(), name="results")
        self._title = ""

    def working(self, step: str, done: float) -> None:
        self._progress.value = as_html(progress_html(step, done))
        mark(self.widget, "busy", True)

    def show(self, outcome: Outcome, remark: str) -> None:
        repeats = outcome.error and outcome.refusal in remark
        notes = [info("remark", remark)] if remark and not repeats else []
        if outcome.error:
            kind = info if isinstance(outcome.error, Unfinished) else warning
            notes.append(kind("refused", outcome.refusal + STALE * bool(outcome.study)))
        self.slider.show(outcome.page.drawn, enabled=not outcome.error)
        self.page.value = as_html(outcome.page.content)
        self.notice.value = as_html(to_html(Notes(notes)))
        if [title for title, _ in self.tabs.options] != (titles := list(pages_of(outcome.study))):
            self._showing = True
            title = outcome.page.title
            set_options(self.tabs, [(each, each) for each in titles], title if title in titles else titles[0])
            self._showing = False
        if outcome.page.title != self._title:  # a new box, so that another tab starts at its top
            *others, old = self.widget.children
            self.widget.children = (*others, box(self.slider.widget, self.page, name="body"))
            self._title = outcome.page.title
            old.close()
        mark(self.widget, "stale", bool(outcome.error))
        mark(self.widget, "busy", False)
