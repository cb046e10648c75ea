"""The right-hand side: tabs, a line for progress, and one section of the report under what leads it."""

from dataclasses import replace
from functools import partial

import ipywidgets as widgets
from markupsafe import Markup, escape

from fimlreport.explorer.evaluation import Evaluation
from fimlreport.explorer.feature_table import FeatureTable
from fimlreport.explorer.form import offers_for
from fimlreport.explorer.labels import quoted_label
from fimlreport.explorer.messages import plain
from fimlreport.explorer.pages import DATA, FEATURES, SUMMARY, pages_of
from fimlreport.explorer.parts import Notice, box, button, html, on_value, progress_html, set_options, silently, styled
from fimlreport.explorer.preview import preview
from fimlreport.explorer.session import Session
from fimlreport.explorer.slider import DeltaSlider
from fimlreport.explorer.state import State
from fimlreport.explorer.studies import Unfinished
from fimlreport.spec import Keys


class ResultsPane:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._tabs = styled(on_value(widgets.ToggleButtons(), lambda title: session.look(tab=title, remark="")), "tabs")
        self._back = button("← All features", self._to_screen, name="link")
        self._feature_name = html("", "label")
        self._feature_bar = styled(box(name="row"), "feature")
        self._progress = html("", "progress")
        self._notice = Notice("state")
        self._preview = html("", "page", "preview")
        self._asked: list[Notice] = []
        self._questions = styled(box(), "questions")
        self._lead = html("", "page", "lead")
        self._table = FeatureTable(session.open_feature, self._searched)
        self._slider = DeltaSlider(session.slide, self._picked, session.lock)
        self._page = html("", "page", "content")
        self._shown = ("", "")
        top = (self._feature_bar, self._tabs, self._progress, self._notice.widget)
        self.widget = box(*top, box(), name="results")

    def _to_screen(self) -> None:
        self._session.take(lambda state: replace(state, feature="", tab=FEATURES))

    def _searched(self, query: str) -> None:
        self._session.note(lambda state: replace(state, search=query))

    def _picked(self, delta: float, curve: Keys) -> None:
        self._session.take(lambda state: state.with_delta(delta, curve))

    def working(self, step: str, done: float) -> None:
        self._progress.value = escape(progress_html(step, done))
        self.widget.add_class("fiml-busy")

    def show(self) -> None:
        state = self._session.state
        evaluation = self._session.shown
        page = evaluation.page
        is_first = page.title == SUMMARY or not evaluation.good
        if (page.title, state.feature) != self._shown:  # In a new box, another tab starts at its top.
            *others, old = self.widget.children
            self.widget.children = (*others, box(name="body"))
            self._shown = page.title, state.feature
            old.close()
        screen = evaluation.good and evaluation.good.screen
        label = screen.screening.features.labels.get(state.feature, "") if screen else ""
        name = Markup("<strong>{}</strong> {}").format(label, "" if label == state.feature else state.feature)
        self._feature_name.value = escape(name)
        self._feature_bar.children = (self._back, self._feature_name) if state.feature else ()
        with silently():
            titles = [(each, each) for each in pages_of(evaluation.study)] if evaluation.study else []
            set_options(self._tabs, titles, page.title if (page.title, page.title) in titles else None)
        self._show_notice(evaluation)
        self._show_questions(state.questions if is_first and not state.feature else ())
        is_asking = not evaluation.good or (is_first and state.questions)
        has_preview = not state.feature and (is_asking or page.title == DATA)
        self._preview.value = escape(preview(evaluation.choices.given(state.draft.keys)) if has_preview else "")
        self._lead.value = escape(evaluation.lead if is_first else "")
        self._table.show(page.rows, state.search)
        options = evaluation.good.draft.keys.get("sensitivity", {}) if evaluation.good else {}
        self._slider.show(page.drawn, options.get("at", 0), enabled=not evaluation.error)
        self._page.value = escape(page.content)
        parts = (self._preview, self._questions, self._lead, self._table.widget, self._slider.widget, self._page)
        self.widget.children[-1].children = parts
        (self.widget.add_class if evaluation.error else self.widget.remove_class)("fiml-stale")
        self.widget.remove_class("fiml-busy")

    def _show_notice(self, evaluation: Evaluation) -> None:
        """Say what is left to choose, or where the refusal stands."""
        if evaluation.error is None or isinstance(evaluation.error, Unfinished):
            self._notice.show(plain(evaluation.refusal))
            return
        where = f"See the message under {quoted_label((self._session.at_fault,))}."
        refusal = plain(evaluation.refusal, evaluation.choices.columns)
        undo = [("Undo", self._session.undo)] if self._session.history.past else []
        self._notice.show(
            f"These results are stale. {where}" if evaluation.good else f"There are no results yet. {refusal}", undo
        )

    def _show_questions(self, questions: tuple[str, ...]) -> None:
        session = self._session
        self._asked += [Notice("asked", partial(self._dismiss, at)) for at in range(len(self._asked), len(questions))]
        for notice, question in zip(self._asked, questions, strict=False):
            offers = offers_for(question, session, partial(_answered, question))
            notice.show(plain(question, session.shown.choices.columns), offers)
        self._questions.children = [each.widget for each in self._asked[: len(questions)]]

    def _dismiss(self, place: int) -> None:
        with self._session.lock:
            for question in self._session.state.questions[place : place + 1]:
                self._session.note(partial(_answered, question))
            self._show_questions(self._session.state.questions)


def _answered(question: str, state: State) -> State:
    return replace(state, questions=tuple(each for each in state.questions if each != question))
