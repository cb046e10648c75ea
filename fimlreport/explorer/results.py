"""The right-hand side: tabs, a line for progress and refusals, and one section of the report."""

from collections.abc import Callable

import ipywidgets as widgets
from markupsafe import escape

from fimlreport.display.blocks import Notes
from fimlreport.display.markup import to_html
from fimlreport.explorer.evaluation import Evaluation, Unfinished
from fimlreport.explorer.pages import pages_of
from fimlreport.explorer.parts import box, html, on_value, progress_html, set_options, silently, styled
from fimlreport.explorer.slider import DeltaSlider
from fimlreport.notes import info, warning

STALE = " What follows is stale: it is the last result before this choice."


class ResultsPane:
    """The pane calls `turned` when the user asks for another tab or curve, and `moved` with the slider's delta."""

    def __init__(self, turned: Callable[[], None], moved: Callable[[float], None]) -> None:
        self.tabs = styled(widgets.ToggleButtons(options=[(title, title) for title in pages_of(None)]), "tabs")
        on_value(self.tabs, lambda _: turned())
        self.slider = DeltaSlider(moved, turned)
        self._progress = html("", "progress")
        self.notice = html("", "page", "notice")
        self.page = html("", "page")
        self.widget = box(self.tabs, self._progress, self.notice, box(), name="results")
        self._title = ""

    def working(self, step: str, done: float) -> None:
        self._progress.value = escape(progress_html(step, done))
        self.widget.add_class("fiml-busy")

    def show(self, evaluation: Evaluation, remark: str) -> None:
        repeats = evaluation.error and evaluation.refusal in remark
        notes = [info("remark", remark)] if remark and not repeats else []
        if evaluation.error:
            kind = info if isinstance(evaluation.error, Unfinished) else warning
            notes.append(kind("refused", evaluation.refusal + STALE if evaluation.study else evaluation.refusal))
        self.slider.show(evaluation.page.drawn, enabled=not evaluation.error)
        self.page.value = escape(evaluation.page.content)
        self.notice.value = escape(to_html(Notes(notes)))
        titles = list(pages_of(evaluation.study))
        if [title for title, _ in self.tabs.options] != titles:
            title = evaluation.page.title if evaluation.page.title in titles else titles[0]
            with silently():
                set_options(self.tabs, [(each, each) for each in titles], title)
        if evaluation.page.title != self._title:  # In a new box, another tab starts at its top.
            *others, old = self.widget.children
            self.widget.children = (*others, box(self.slider.widget, self.page, name="body"))
            self._title = evaluation.page.title
            old.close()
        if evaluation.error:
            self.widget.add_class("fiml-stale")
        else:
            self.widget.remove_class("fiml-stale")
        self.widget.remove_class("fiml-busy")
