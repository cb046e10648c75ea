"""The buttons that take the state out of the explorer: a study file, Python, and the report."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import ipywidgets as widgets
from markupsafe import Markup

from fimlreport.display.blocks import Listing
from fimlreport.display.markup import to_html
from fimlreport.errors import InputError
from fimlreport.explorer.evaluation import Runnable
from fimlreport.explorer.messages import message_of, plain
from fimlreport.explorer.parts import Notice, box, button, on_value, progress_html, silently, styled
from fimlreport.explorer.reports import make_and_open, notebook_path, report_folder
from fimlreport.explorer.saving import checksum, free_file, values_file, write_study, write_values
from fimlreport.explorer.session import Session
from fimlreport.explorer.state import Draft
from fimlreport.explorer.studies import cache_key, file_stamps
from fimlreport.explorer.worker import Worker
from fimlreport.spec import Spec
from fimlreport.spec.study_file import is_study_file, relative_to


def python_for(spec: Spec) -> str:
    """Return the code that makes a study in the working folder. Users' text stays text, by repr."""
    keys = relative_to(spec, Path.cwd()).keys()
    lines = [f"    {key}={value!r}," for key, value in keys.items() if key != "screen"]
    lines = lines if spec.data else ["    data,  # your DataFrame", *lines]
    opening = f"study = fimlreport.{'Screen' if spec.screen else 'Study'}("
    return "\n".join(["import fimlreport", "", opening, *lines, ")", "study.compare()"])


@dataclass(frozen=True)
class Job:
    """What was on screen when a button was pressed."""

    good: Runnable
    owner: str
    may_replace: bool = False

    @property
    def file(self) -> Path:
        return Path(self.good.draft.file)

    @property
    def spec(self) -> Spec:
        return Spec.parse(self.good.draft.with_scenarios(self.good.refused_pins)).resolved()

    @property
    def left_out(self) -> list[str]:
        return [f"The pin “{pin}” is left out. {plain(why)}" for pin, why in self.good.refused_pins.items()]


class Taken(Exception):
    """A file is in the way, and the user must say what to do. The message says which."""


Export = Callable[[Job], Markup | str]


class Exports:
    """The buttons work in a thread. Save replaces the study's own file; anything else is replaced only after asking."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.worker = Worker()
        self._running = False
        self._about: Draft | None = None  # what the message was said of
        self._reports: dict[Path, tuple[str, ...]] = {}  # by folder: the subject and checksum of the report made here
        name = widgets.Text(continuous_update=False, tooltip="The study file's name. The report's folder takes it too.")
        self._name = styled(on_value(name, self._renamed), "name", "file-name")
        self._buttons = [
            button("Save study", partial(self._start, self._save), "Write the study file under this name"),
            button("Show Python", partial(self._start, self._python), "The code for what is on screen"),
            button("Make report", partial(self._start, self._report), "Write the HTML report, and open it"),
        ]
        self._buttons[-1].button_style = "primary"
        self.bar = box(self._name, *self._buttons, name="row")
        self.message = Notice("message", lambda: self.message.show())

    def show(self) -> None:
        draft = self._session.state.draft
        with silently():
            self._name.value = Path(draft.file).name
        for each in self._buttons:
            each.disabled = self._running or not draft.keys
        if draft != self._about and not self._running:
            self.message.show()

    def _renamed(self, typed: str) -> None:
        old = Path(self._session.state.draft.file or "study.yaml").absolute()
        file = Path(os.path.normpath(old.parent / os.path.expanduser(typed.strip() or old.name)))
        self._session.save_as(file if is_study_file(file) else Path(f"{file}.yaml"))

    def _start(self, export: Export) -> None:
        if not self._running:
            self._run(lambda: self._export(export, self._job()))

    def _job(self) -> Job:
        try:
            good = self._session.runnable()
        except InputError as error:
            raise InputError(f"Nothing was written, since the study cannot run yet. {error}") from None
        return Job(good, self._session.state.owner)

    def _run(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self._about = self._session.state.draft
                self.message.show(plain(message_of(error), self._session.shown.choices.columns))
            finally:
                with self._session.lock:
                    self._running = False
                    self.show()

        with self._session.lock:
            self._running = True
            self.message.show()
            self.show()
        self.worker.submit(run)

    def _export(self, export: Export, job: Job) -> None:
        def replace_it() -> None:
            self._run(partial(self._export, export, replace(job, may_replace=True)))

        def keep_both() -> None:
            self._session.save_as(free_file(job.file))
            self._start(export)

        try:
            self.message.show(export(job))
        except Taken as question:
            offers = [("Replace it", replace_it), (f"Keep it, and use the name {free_file(job.file).stem}", keep_both)]
            self.message.show(str(question), offers)
        # A report takes time, and its message still holds if the study has moved on meanwhile.
        is_report = export == self._report
        self._about = self._session.state.draft if is_report else job.good.draft

    def _save(self, job: Job) -> str:
        ledger = self._session.ledger
        values = [values_file(job.file)] if job.good.has_own_values else []
        is_own = ledger.is_own(job.file, job.owner)
        for file in (job.file, *values):
            if os.path.lexists(file) and not (job.may_replace or ledger.is_own(file, job.owner)):
                reason = "has been changed outside the explorer" if ledger.has_changed(file) else "exists already"
                raise Taken(f"{notebook_path(file)} {reason}.")
        spec = job.spec
        said = [f"Saved {notebook_path(job.file)}."]
        for file in values:
            write_values(job.good.studies.frame, file)
            ledger.enter(file, job.owner)
            spec = Spec.parse(spec.keys() | {"data": file})
            said.append(f"Its data, as the screen normalised them, are in {file.name}.")
        write_study(spec, job.file, keep_comments=is_own)
        ledger.enter(job.file, job.owner)
        ledger.release(job.owner, but=(job.file, *values))
        self._session.keep()
        if not spec.data:
            said.append("It names no data file: load it with fimlreport.Study.load(path, data=your_frame).")
        if spec.layers_in_memory:
            said.append("Its layers that are in memory have no file: give them to Study.load as layers.")
        return " ".join([*said, *job.left_out])

    def _python(self, job: Job) -> Markup:
        if job.good.has_own_values:
            screen = job.good.screen.spec if job.good.screen else job.spec
            state = self._session.state
            changes = state.feature_changes | job.good.draft.changes
            given = "".join(f", {key}={value!r}" for key, value in changes.items())
            call = f"study.feature({state.feature!r}{given}).compare()"
            return to_html(Listing(python_for(screen).removesuffix("study.compare()") + call))
        return to_html(Listing(python_for(job.spec)))

    def _report(self, job: Job) -> str:
        def progress(step: str, done: float) -> None:
            self.message.show(progress_html(f"Making the report: {step}", done))

        spec = job.spec
        folder = report_folder(job.file)
        subject = job.owner, cache_key(spec), file_stamps(spec)
        page = folder / "report.html"
        has_results = any((folder / name).exists() for name in (page.name, "estimates.csv"))
        if has_results and not (job.may_replace or self._reports.get(folder) == (*subject, checksum(page))):
            raise Taken(f"{notebook_path(folder)} already holds a report.")
        progress("Starting", 0)
        remarks = make_and_open(spec, folder, progress, None if spec.data else job.good.studies.frame)
        self._reports[folder] = (*subject, checksum(page))
        return " ".join([f"Wrote {notebook_path(page)}.", *job.left_out, *remarks])
