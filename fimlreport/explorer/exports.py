"""The buttons that take the state out of the explorer: a study file, Python, and the report."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path

import ipywidgets as widgets
from markupsafe import Markup

from fimlreport.display.blocks import Listing, Notes
from fimlreport.display.markup import to_html
from fimlreport.errors import InputError
from fimlreport.explorer.code import python_for
from fimlreport.explorer.evaluation import message_of
from fimlreport.explorer.parts import as_html, box, button, html, progress_html, styled
from fimlreport.explorer.reports import make_and_open, nearby, report_folder
from fimlreport.notes import warning
from fimlreport.spec import Spec
from fimlreport.spec.study_file import SUFFIXES, study_text
from fimlreport.writing import write_whole


class Exports:
    """`state` gives the study on screen, once any work under way has ended."""

    def __init__(self, state: Callable[[], Spec], frame: object) -> None:
        self._state = state
        self._frame = frame
        self._folder = Path.cwd()
        self._written: dict[Path, str] = {}
        self._thread = ThreadPoolExecutor(1, "fimlreport-export")
        self._done: Future[None] | None = None
        self._enabled = self._running = False
        self._name = styled(widgets.Text(tooltip="The study file's name. The report's folder takes it too."), "name")
        self._buttons = [
            button("Save study", lambda: self._start(self._save), "Write the study file under this name"),
            button("Show Python", lambda: self._start(self._python), "The code for what is on screen"),
            button("Make report", lambda: self._start(self._report), "Write the HTML report, and open it"),
        ]
        self._buttons[-1].button_style = "primary"
        self._message = html("", "page")
        self.bar = box(self._name, *self._buttons, name="row")
        self.message = box(self._message, button("✕", self._say, "Close", "remove"), name="message")
        self._say()

    def name_after(self, file: Path | None) -> None:
        """Offer a name that no file beside `file` has."""
        self._folder, stem = (file.parent, file.name.split(".")[0]) if file else (Path.cwd(), "study")
        names = (f"{stem}{f'-{number}' * (number > 1)}.yaml" for number in count(1))
        free = (name for name in names if not (self._folder / name).exists())
        self._name.value = next(name for name in free if not report_folder(self._folder / name).exists())

    def enable(self, on: bool) -> None:
        self._enabled = on
        for each in self._buttons:
            each.disabled = self._running or not on

    def wait(self) -> None:
        if self._done:
            self._done.result()

    def _say(self, message: Markup | str = "") -> None:
        self._message.value = as_html(message)
        self.message.layout.display = None if message else "none"

    def _start(self, export: Callable[[Spec, Path], Markup | str]) -> None:
        name = self._name.value.strip() or "study"
        file = self._folder / (name if name.lower().endswith(SUFFIXES) else f"{name}.yaml")

        def run() -> None:
            try:
                self._say(export(self._state(), file))
            except Exception as error:
                self._say(to_html(Notes([warning("export", message_of(error))])))
            self._running = False
            self.enable(self._enabled)

        self._running = True  # a second export would wait its turn, and then take some later state
        self.enable(self._enabled)
        self._done = self._thread.submit(run)

    def _save(self, spec: Spec, file: Path) -> str:
        """It replaces only a file that it wrote itself, and that nobody has edited since."""
        text = study_text(spec, file.parent)
        is_own = file in self._written and file.is_file() and file.read_bytes() == self._written[file].encode()
        if os.path.lexists(file) and not is_own:
            raise InputError(f"{nearby(file)} exists, and was left as it is. Type another name.")
        write_whole(file, text.encode(), replace=is_own)
        self._written[file] = text
        advice = " It names no data file: load it with fimlreport.Study.load(path, data=your_frame)."
        return f"Saved {nearby(file)}." + advice * (spec.data is None)

    def _python(self, spec: Spec, file: Path) -> Markup:
        lead = Markup("<p>In the next cell, <code>explorer.study</code> is this study. From the start:</p>")
        return lead + to_html(Listing(python_for(spec)))

    def _report(self, spec: Spec, file: Path) -> str:
        def progress(step: str, done: float) -> None:
            self._say(progress_html(f"Making the report: {step}", done))

        progress("Starting", 0)
        remarks = make_and_open(spec, report_folder(file), progress, None if spec.data else self._frame)
        return " ".join([f"Wrote {nearby(report_folder(file) / 'report.html')}.", *remarks])
