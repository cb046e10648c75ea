"""The explorer without its widgets: a history of states, and a thread that brings the results up to the present one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any, Protocol

from fimlreport.api.study import Screen
from fimlreport.engine.stopping import checkpoint
from fimlreport.errors import InputError, RunError
from fimlreport.explorer import opening
from fimlreport.explorer.autosave import Autosave
from fimlreport.explorer.choices import Choices
from fimlreport.explorer.edits import without_delta
from fimlreport.explorer.evaluation import Evaluation, Evaluator, Runnable
from fimlreport.explorer.messages import keys_named, message_of, plain
from fimlreport.explorer.saving import Ledger
from fimlreport.explorer.state import State, UndoHistory, data_file
from fimlreport.explorer.studies import Unfinished, file_stamps
from fimlreport.explorer.worker import Worker
from fimlreport.spec import Keys
from fimlreport.spec.study_file import is_study_file

Step = Callable[[State], State]


class Display(Protocol):
    """What a session tells of itself. Each call is made with its lock held."""

    def show_state(self) -> None: ...

    def show_progress(self, step: str, done: float) -> None: ...

    def show_results(self) -> None: ...


class Session:
    def __init__(self, display: Display, frame: object, autosave: Autosave | None) -> None:
        self.lock = RLock()
        self.history = UndoHistory()
        self.ledger = Ledger()
        self.shown = Evaluation(Choices(Path.cwd()))
        self.evaluator = Evaluator(frame, self._progress)
        self.at_fault = ""  # the key beside whose control the refusal stands
        self.mishap = ""  # what went wrong outside the study: a file that would not open, or the autosave
        self._display = display
        self._frame = frame
        self._autosave = autosave
        self._is_kept = False  # A notebook that only runs code must give the same result every time.
        self._worker = Worker()
        self._writer = Worker()
        self._slow_step: Step | None = None
        self._busy = False
        self._touched = ""
        self._stamp = ""
        self._shown_owner = ""

    @property
    def state(self) -> State:
        return self.history.present

    def start(self, path: Path | None, first: Step, resume: bool) -> None:
        """Go on from the autosave or else take the `first` step. With `resume`, go on even from another file."""
        kept = self._autosave.read() if self._autosave else None
        if kept is None:
            self.take_slowly(first, by_hand=False)
            return
        self.history, self.ledger = kept
        state = self.state
        is_of_path = path is None or str(path) == (state.origin if is_study_file(path) else data_file(state.main.keys))
        if not (is_of_path or resume or (path and (not path.exists() or str(path) == state.origin))):
            self.take_slowly(first)
        elif state.origin and self.ledger.has_changed(Path(state.origin)) and Path(state.origin).exists():
            remark = f"{Path(state.origin).name} has changed since you last had it here. Undo brings back that work."
            self.take_slowly(lambda _: replace(self.opened(Path(state.origin)), remark=remark))
        else:
            table = Path(data_file(state.main.keys)).name
            other_data = f", with {table} as its data" if table and not is_of_path else ""
            self.look(remark=f"This is as you left it{other_data}. Start afresh, under “Data”, goes back to the file.")

    def opened(self, path: Path | None) -> State:
        state = opening.opened(path, None if path else self._frame)
        if path and is_study_file(path):
            self.ledger.enter(path, state.owner)
        return state

    def take(self, step: Step, key: str = "", by_hand: bool = True) -> None:
        """Take a step that can be undone. `key` is that of the control which the user touched."""
        with self.lock:
            self._go(self.history.then(step(replace(self.state, remark=""))), key, by_hand)

    def take_slowly(self, step: Step, key: str = "", by_hand: bool = True) -> None:
        """Take a step that reads files, beside the controls."""
        with self.lock:
            self._slow_step = step
            self._go(self.history, key, by_hand)

    def look(self, **view: Any) -> None:
        """Change what is looked at, which is no step of its own."""
        with self.lock:
            self._go(self.history.amended(replace(self.state, **view)), self._touched)

    def note(self, step: Step) -> None:
        """Change a part of the state that no result depends on."""
        with self.lock:
            self._set_shown(self.history.amended(step(self.state)))

    def save_as(self, file: Path) -> None:
        """Choose where Save writes, which no Undo changes."""
        with self.lock:
            self._set_shown(self.history.saved_as(str(file)))

    def slide(self, delta: float, curve: Keys) -> None:
        """Keep the slider's place. It has already shown its own result."""
        with self.lock:
            self._set_shown(self.history.then(self.state.with_delta(delta, curve), gesture="slider"))

    def _set_shown(self, history: UndoHistory) -> None:
        """Go to a state that the results on screen already hold for, unless they are yet to come."""
        self._set(history)
        if self._busy:
            self.refresh()
        elif self.shown.good and not self.shown.error:
            self.shown = replace(self.shown, good=replace(self.shown.good, draft=self.state.draft))

    def undo(self) -> None:
        with self.lock:
            history = self.history if self._slow_step else self.history.undone()
            self._slow_step = None
            self._go(history)

    def redo(self) -> None:
        with self.lock:
            self._slow_step = None
            self._go(self.history.redone())

    def choose_data(self, path: Path) -> None:
        def step(state: State) -> State:
            is_new = is_study_file(path)
            return self.opened(path) if is_new else opening.with_data(state, path, self.evaluator.studies)

        self.take_slowly(step, "data")

    def start_afresh(self) -> None:
        def step(state: State) -> State:
            is_saved = is_study_file(Path(state.origin)) and Path(state.origin).exists()
            file = state.origin if is_saved else data_file(state.main.keys)
            return self.opened(Path(file) if file else None)

        self.take_slowly(step, "data")

    def open_feature(self, name: str) -> None:
        def step(state: State) -> State:
            screen = self.evaluator.studies.checked(state.main.keys)
            if not isinstance(screen, Screen):
                return state
            try:
                study, _ = self.evaluator.feature(screen, name)
            except InputError as error:
                return replace(state, remark=f"{name} cannot be analysed on its own: {plain(str(error))}")
            return opening.with_feature(state, screen, name, study.spec.keys())

        self.take_slowly(step)

    def wait(self) -> None:
        self._worker.wait()
        self._writer.wait()

    def runnable(self, or_last: bool = False) -> Runnable:
        """Return the study on screen, once any work has ended. If that is refused, so is this, unless `or_last`."""
        self._worker.wait()
        if self.shown.study and (self.shown.error or file_stamps(self.shown.study.spec) != self._stamp):
            self.refresh()  # A file has changed since it was read, or may have been mended.
            self._worker.wait()
        with self.lock:
            good = self.shown.good
            if good is None or (self.shown.error and not or_last):
                raise InputError(self.mishap or self.shown.refusal)
            return good

    def keep(self) -> None:
        """Write the autosave, beside the controls."""
        if self._autosave and self._is_kept:
            self._writer.submit(self._write)

    def _write(self) -> None:
        try:
            if self._autosave:
                self._autosave.write(self.history, self.ledger)
        except (OSError, InputError, RunError) as error:
            with self.lock:
                self.mishap = f"Your choices will not outlast a restart, so press Save study. {error}"
                self._display.show_state()

    def _set(self, history: UndoHistory, by_hand: bool = True) -> None:
        self.history = history
        self._is_kept |= by_hand
        self.keep()
        self._display.show_state()

    def _go(self, history: UndoHistory, key: str = "", by_hand: bool = True) -> None:
        self._touched = key
        self.mishap = ""
        self._set(history, by_hand)
        self.refresh()

    def refresh(self) -> None:
        with self.lock:
            self._busy = True
            self._display.show_progress("Working", 0)
            self._worker.submit(self._update)

    def _progress(self, step: str, done: float) -> None:
        with self.lock:
            checkpoint()
            if self._busy:  # A Screen keeps this callback when its user carries on in code.
                self._display.show_progress(step, done)

    def _update(self) -> None:
        """Work out and show the results, on the worker's thread. The checkpoints let only the newest job show any."""
        if self._slow_step:
            self._finish(self._slow_step)
        evaluation = self.evaluator.evaluate(self.state, self._last_good())
        if evaluation.good and not evaluation.error and evaluation.good.has_lost_its_curve:
            with self.lock:
                checkpoint()
                self._set(self.history.amended(without_delta(self.state, "its curve is gone")), by_hand=False)
            evaluation = self.evaluator.evaluate(self.state, evaluation.good)
        with self.lock:
            checkpoint()
            self._show(evaluation)
        if evaluation.page.rest:
            content = evaluation.page.rest()
            with self.lock:
                checkpoint()
                self.shown = replace(self.shown, page=replace(evaluation.page, content=content, rest=None))
                self._display.show_results()

    def _finish(self, step: Step) -> None:
        self._progress("Reading the data", 0.05)
        state = self.state
        mishap = ""
        try:
            state = step(replace(state, remark=""))
        except Exception as error:
            mishap = message_of(error)
        with self.lock:
            checkpoint()
            self._slow_step = None
            self.mishap = mishap
            self._set(self.history.then(state), by_hand=False)

    def _last_good(self) -> Runnable | None:
        """Return the last study that ran, unless it is another study than the one now on screen."""
        return self.shown.good if self._shown_owner == self.state.owner else None

    def _show(self, evaluation: Evaluation) -> None:
        self.at_fault = self._key_at_fault(evaluation)
        self.shown = evaluation
        self._shown_owner = self.state.owner
        self._busy = False
        if evaluation.study and not evaluation.error:
            self._stamp = file_stamps(evaluation.study.spec)
        self._display.show_state()
        self._display.show_results()

    def _key_at_fault(self, evaluation: Evaluation) -> str:
        """Return the key whose change brought a refusal or, failing that, the first that its message names."""
        if not evaluation.error or evaluation.refusal == self.shown.refusal:
            return self.at_fault if evaluation.error else ""
        named = keys_named(evaluation.refusal, evaluation.choices.columns)
        if isinstance(evaluation.error, Unfinished):
            return named[0]
        keys = self.state.draft.keys
        lost = [key for key in ("data", "layers", "feature_map") if _has_lost_file(keys, key)]
        touched = [self._touched] if self._touched and (not self.shown.error or self._touched in named) else []
        first = "outcomes" if self.state.feature else "data"
        return next(iter([*lost, *touched, *(key for key in named if key in keys), *named]), self._touched or first)


def _has_lost_file(keys: Keys, key: str) -> bool:
    sources = keys.get(key, {}).values() if key == "layers" else [keys.get(key)]
    return any(type(source) in (str, dict) and not Path(data_file({"data": source})).exists() for source in sources)
