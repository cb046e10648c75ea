"""The explorer: controls on the left, a section of the report on the right."""

from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from markupsafe import Markup

from fimlreport.api.study import Screen, Study
from fimlreport.errors import InputError
from fimlreport.explorer import opening
from fimlreport.explorer.autosave import Autosave
from fimlreport.explorer.edits import changed
from fimlreport.explorer.exports import Exports
from fimlreport.explorer.form import Form
from fimlreport.explorer.parts import Notice, box, button, html, styled
from fimlreport.explorer.pins import Pins
from fimlreport.explorer.results import ResultsPane
from fimlreport.explorer.session import Session
from fimlreport.explorer.state import Draft, State
from fimlreport.explorer.studies import AnyStudy, cache_key
from fimlreport.report.catalog import page_text
from fimlreport.spec import Spec, overridden
from fimlreport.spec.study_file import load_spec


def explore(data: object = None) -> "Explorer":
    """Open the explorer on a Study, a Screen, a DataFrame, or the path of a data file or a study file.

    In a notebook, whatever was chosen by hand comes back when the cell is run again.
    """
    if isinstance(data, Study | Screen):
        has_files = not data.spec.layers_in_memory  # The autosave holds no table.
        return Explorer(data, Autosave.in_notebook(cache_key(data.spec)) if has_files else None)
    name = Path(data).expanduser().resolve() if isinstance(data, str | PathLike) else list(getattr(data, "columns", ()))
    return Explorer(data, Autosave.in_notebook(str(name)))


def _stylesheet() -> Markup:
    """Return the report's styles, nested in a rule so that they reach only our pages, and then the explorer's."""
    own = Path(__file__).with_name("explorer.css").read_text(encoding="utf-8")
    return Markup(f"<style>.fiml-page {{{page_text('*.css').replace(':root', '&')}}}\n{own}</style>")


class Explorer:
    """It shows itself in a notebook. Every widget shows the session's one state, and changes nothing but that.

    With `resume` it goes on from its autosave even if another file was chosen there.
    """

    def __init__(self, data: object = None, autosave: Autosave | None = None, resume: bool = True) -> None:
        path = Path(data).expanduser().resolve() if isinstance(data, str | PathLike) else None
        given = data._frame if isinstance(data, Study | Screen) else None if path else data
        session = self._session = Session(self, copy(given), autosave)  # Later cells may edit the user's own table.
        self._undo = button("Undo", session.undo)
        self._redo = button("Redo", session.redo)
        self._remark = Notice("remark", lambda: session.note(lambda state: replace(state, remark="")))
        self._form = Form(session)
        self._results = ResultsPane(session)
        self._pins = Pins(session.take)
        self._exports = Exports(session)
        steps = box(self._undo, self._redo, self._pins.bar, name="row")
        self.widget = box(
            html(_stylesheet(), "style"),
            styled(box(steps, self._exports.bar, name="row"), "toolbar"),
            self._pins.tags,
            self._remark.widget,
            self._exports.message.widget,
            box(self._form.widget, self._results.widget, name="panes"),
            name="explorer",
        )
        if isinstance(data, Study | Screen):
            session.start(None, lambda _: self._adopted(data), resume)
        else:
            session.start(path, lambda _: session.opened(path), resume)
        if data is None and not session.state.main.keys:
            self._form.offer_files()

    def _adopted(self, study: AnyStudy) -> State:
        session = self._session
        session.evaluator.studies.adopt(study)
        source = study._source
        state = opening.of_study(study.spec, source)
        if source and source.exists() and load_spec(source) == study.spec:
            session.ledger.enter(source, state.owner)
        return state

    @property
    def study(self) -> AnyStudy:
        """The study whose numbers are on screen, with the pinned scenarios. It waits for any work under way."""
        return self._session.runnable(or_last=True).whole

    def change(self, **keys: Any) -> None:
        """Set these keys, as the controls would, and wait for the result. None restores a key's default."""

        def step(state: State) -> State:
            draft = Draft.of(Spec.parse(overridden(state.draft.keys, keys)).resolved().keys(), "")
            state = changed(state, dict.fromkeys(state.draft.keys) | draft.keys)
            return state.with_draft(pins=draft.pins) if "scenarios" in keys else state

        session = self._session
        session.wait()
        session.take(step, next(iter(keys), ""), by_hand=False)
        session.wait()
        if session.shown.error:
            raise session.shown.error

    def pin(self, name: str = "") -> None:
        """Keep the study that is on screen as a scenario."""
        if isinstance(self._session.runnable().study, Screen):
            raise InputError("A screen has no scenarios. Choose one of its features first.")
        self._session.take(lambda state: state.pinned(name), by_hand=False)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options) | {"text/plain": "The explorer. Run this cell to open it."}

    def show_state(self) -> None:
        session = self._session
        state = session.state
        good = session.shown.good
        self._undo.disabled = not session.history.past
        self._redo.disabled = not session.history.future
        self._remark.show(state.remark)
        self._pins.show(state.draft, good.refused_pins if good else {})
        self._pins.button.disabled = bool(session.shown.error or not good or state.draft.keys.get("screen"))
        self._exports.show()
        self._form.show()

    def show_progress(self, step: str, done: float) -> None:
        self._results.working(step, done)

    def show_results(self) -> None:
        self._results.show()
