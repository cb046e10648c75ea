"""The explorer: controls on the left, a section of the report on the right."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any

from markupsafe import Markup, escape

from fimlreport.api.study import Screen, Study
from fimlreport.engine.stopping import checkpoint
from fimlreport.errors import InputError
from fimlreport.explorer.bars import Pins, ScreenBar
from fimlreport.explorer.choices import Choices, with_value
from fimlreport.explorer.evaluation import Evaluation, Evaluator, RenderedTab, Request, Unfinished
from fimlreport.explorer.exports import Exports
from fimlreport.explorer.form import Form
from fimlreport.explorer.parts import box, html, styled
from fimlreport.explorer.results import ResultsPane
from fimlreport.explorer.studies import AnyStudy, file_stamps, opening_keys
from fimlreport.explorer.worker import Worker
from fimlreport.report.catalog import page_text
from fimlreport.spec import Keys, Spec, overridden
from fimlreport.spec.study_file import is_study_file


def explore(data: object = None) -> "Explorer":
    """Open the explorer on a Study, a Screen, a DataFrame, or the path of a data file or a study file."""
    return Explorer(data)


def _stylesheet() -> Markup:
    """Return the report's styles, nested in a rule so that they reach only our pages, and then the explorer's."""
    own = Path(__file__).with_name("explorer.css").read_text(encoding="utf-8")
    return Markup(f"<style>.fiml-page {{{page_text('*.css').replace(':root', '&')}}}\n{own}</style>")


class Explorer:
    """It shows itself in a notebook. Controls change the keys at once; a worker thread then brings the results up."""

    def __init__(self, data: object = None) -> None:
        given = data._frame if isinstance(data, Study | Screen) else data
        self._frame = None if isinstance(given, str | PathLike) else copy(given)  # Later cells may edit the user's own.
        self._lock = RLock()
        self._worker = Worker()
        self._evaluator = Evaluator(self._frame, self._progress)
        self._keys: Keys = {}  # These are as the controls have them, good or not.
        self._opening: Callable[[], tuple[Keys, str]] | None = None  # It gives the next keys, and takes time.
        self._shown = Evaluation(None, RenderedTab(), Choices(Path.cwd()))
        self._busy = False
        self._stamp = ""
        self._last_key = ""
        self._remark = ""
        self._form = Form(self._changed, self._shown.choices, self._lock)
        self._results = ResultsPane(self._refresh, self._moved)
        self._features = ScreenBar(self._go)
        self._pins = Pins(self._pin, self._refresh)
        self._exports = Exports(lambda: self.study.spec, self._frame)
        self.widget = box(
            html(_stylesheet(), "style"),
            styled(box(self._pins.bar, self._exports.bar, name="row"), "toolbar"),
            self._pins.tags,
            self._exports.message,
            self._features.widget,
            box(box(self._form.widget, name="form"), self._results.widget, name="panes"),
            name="explorer",
        )
        if isinstance(data, Study | Screen):
            self._exports.name_after(data._source or (data.spec.data.file if data.spec.data else None))
            self._go(lambda: data)
        else:
            self._open(Path(data).expanduser().resolve() if isinstance(data, str | PathLike) else None)
        self._form.open("Files" if data is None else "Columns")

    @property
    def study(self) -> AnyStudy:
        """The study whose numbers are on screen, with the pinned scenarios. It waits for any work under way."""
        self._worker.wait()
        shown = self._shown.study
        if shown and file_stamps(shown.spec) != self._stamp:  # A file has changed since it was read.
            self._refresh()
            self._worker.wait()
        with self._lock:
            study = self._shown.study
            if study is None:
                raise InputError(self._shown.refusal)
            keys = study.spec.keys() if self._shown.error or self._busy else self._keys
        return self._evaluator.studies.get(self._pins.added_to(keys))

    def change(self, **keys: Any) -> None:
        """Set these keys, as the controls would, and wait for the result. None restores a key's default."""
        self._worker.wait()
        with self._lock:
            self._keys = Spec.parse(overridden(self._keys, keys)).resolved().keys()
            if "scenarios" in keys:
                self._keys = self._pins.take(self._keys)
            self._last_key = next(iter(keys), "")
            self._remark = ""
            self._refresh()
        self._worker.wait()
        if self._shown.error:
            raise self._shown.error

    def pin(self, name: str = "") -> None:
        """Keep the study that is on screen as a scenario."""
        if isinstance(self.study, Screen) or self._shown.error:
            raise InputError(self._shown.refusal or "A screen has no scenarios. Choose one of its features first.")
        self._pin(name)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options) | {"text/plain": "The explorer. Run this cell to open it."}

    def _pin(self, name: str) -> None:
        with self._lock, suppress(InputError):  # The refusal of keys that were just changed is on its way.
            self._pins.add(name, Spec.parse(self._keys).keys(), self._shown.study)

    def _open(self, path: Path | None) -> None:
        self._exports.name_after(path)
        self._features.forget()
        self._shown = Evaluation(None, RenderedTab(), self._shown.choices)
        self._keys = self._pins.take({"data": str(path)} if path and not is_study_file(path) else {})
        self._opening = partial(opening_keys, path, None if path else self._frame)
        self._refresh()

    def _go(self, make: Callable[[], AnyStudy]) -> None:
        def keys() -> tuple[Keys, str]:
            study = make()
            self._evaluator.studies.adopt(study)
            return study.spec.keys(), ""

        with self._lock:
            self._opening = keys
            self._refresh()

    def _changed(self, key: str, value: Any) -> None:
        with self._lock:
            self._last_key = key
            self._remark = ""
            if key == "data" and not isinstance(value, dict):  # Another file has other columns.
                self._open(value and Path(value))
                self._form.open("Columns" if value else "Files")
            else:
                self._keys = with_value(overridden(self._keys, {key: value}), key, value)
                self._refresh()

    def _moved(self, delta: float) -> None:
        """Put the slider's delta into the keys. The slider has already shown its result."""
        with self._lock:
            options = with_value(self._keys.get("sensitivity", {}), "at", delta or None)
            self._keys = with_value(self._keys, "sensitivity", options or None)
            if self._busy:
                self._refresh()
            else:
                self._form.show(self._shown.choices.given(self._keys), only="sensitivity")

    def _refresh(self) -> None:
        with self._lock:
            self._busy = True
            self._results.working("Working", 0)
            self._form.show(self._shown.choices.given(self._keys))
            self._worker.submit(self._update)

    def _progress(self, step: str, done: float) -> None:
        with self._lock:
            checkpoint()
            if self._busy:  # A Screen keeps this callback when its user carries on in code.
                self._results.working(step, done)

    def _request(self) -> Request:
        return Request(self._keys, self._pins.added_to, self._results.tabs.value, self._results.slider.curve.value)

    def _update(self) -> None:
        """Work out and show the results, on the worker's thread. The checkpoints let only the newest job show any."""
        try:
            if opening := self._opening:
                self._progress("Reading the data", 0.05)
                keys, remark = opening()
                with self._lock:
                    checkpoint()
                    self._keys = self._pins.take(keys) if "scenarios" in keys else keys
                    self._opening = None
                    self._remark = remark
        except Exception as error:
            evaluation = self._evaluator.refused(self._request(), self._shown.study, error)
        else:
            evaluation = self._evaluator.evaluate(self._request(), self._shown.study)
        with self._lock:
            checkpoint()
            self._show(evaluation)
        if evaluation.page.rest:
            content = evaluation.page.rest()
            with self._lock:
                checkpoint()
                self._results.page.value = escape(content)

    def _show(self, evaluation: Evaluation) -> None:
        self._shown = evaluation
        self._busy = False
        self._opening = None
        if evaluation.study and not evaluation.error:
            self._keys = evaluation.study.spec.keys()
            self._stamp = file_stamps(evaluation.study.spec)
            self._features.show(evaluation.study)
        self._results.show(evaluation, self._remark)
        self._form.show(evaluation.choices.given(self._keys))
        self._form.refuse(self._last_key, "" if isinstance(evaluation.error, Unfinished) else evaluation.refusal)
        self._exports.enable(not evaluation.error)
        self._pins.button.disabled = bool(evaluation.error) or isinstance(evaluation.study, Screen)
