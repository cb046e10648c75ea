"""The buttons that take the state out of the explorer: a study file, Python, and the report."""

import os
from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets
from markupsafe import Markup, escape

from fimlreport.display.blocks import Listing, Notes
from fimlreport.display.markup import to_html
from fimlreport.errors import InputError
from fimlreport.explorer.evaluation import message_of
from fimlreport.explorer.parts import box, button, html, progress_html, styled
from fimlreport.explorer.reports import make_and_open, notebook_path, report_folder
from fimlreport.explorer.worker import Worker
from fimlreport.notes import warning
from fimlreport.spec import Spec
from fimlreport.spec.study_file import SUFFIXES, relative_to, study_text
from fimlreport.writing import numbered, write_whole


def python_for(spec: Spec) -> str:
    """Return the code that makes a study in the working folder. Users' text stays text, by repr."""
    keys = relative_to(spec, Path.cwd()).keys()
    lines = [f"    {key}={value!r}," for key, value in keys.items() if key != "screen"]
    lines = lines if spec.data else ["    data,  # your DataFrame", *lines]
    opening = f"study = fimlreport.{'Screen' if spec.screen else 'Study'}("
    return "\n".join(["import fimlreport", "", opening, *lines, ")", "study.compare()"])


class Exports:
    """The buttons work in a thread. `state` gives the study on screen, once any work under way has ended."""

    def __init__(self, state: Callable[[], Spec], frame: object) -> None:
        self._state = state
        self._frame = frame
        self._folder = Path.cwd()
        self._written: dict[Path, str] = {}
        self.worker = Worker()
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
        self._folder = file.parent if file else Path.cwd()
        offers = (self._folder / f"{stem}.yaml" for stem in numbered(file.name.split(".")[0] if file else "study"))
        self._name.value = next(each.name for each in offers if not each.exists() and not report_folder(each).exists())

    def enable(self, on: bool) -> None:
        self._enabled = on
        for each in self._buttons:
            each.disabled = self._running or not on

    def _say(self, message: Markup | str = "") -> None:
        self._message.value = escape(message)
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

        self._running = True  # A second export would overtake this one.
        self.enable(self._enabled)
        self.worker.submit(run)

    def _save(self, spec: Spec, file: Path) -> str:
        """Write the study file. It replaces only a file that it wrote itself, and that nobody has edited since."""
        text = study_text(spec, file.parent)
        is_own = file in self._written and file.is_file() and file.read_bytes() == self._written[file].encode()
        if os.path.lexists(file) and not is_own:
            raise InputError(f"{notebook_path(file)} exists, and was left as it is. Type another name.")
        write_whole(file, text.encode(), replace=is_own)
        self._written[file] = text
        advice = " It names no data file: load it with fimlreport.Study.load(path, data=your_frame)."
        return f"Saved {notebook_path(file)}.{'' if spec.data else advice}"

    def _python(self, spec: Spec, file: Path) -> Markup:
        lead = Markup("<p>In the next cell, <code>explorer.study</code> is this study. From the start:</p>")
        return lead + to_html(Listing(python_for(spec)))

    def _report(self, spec: Spec, file: Path) -> str:
        def progress(step: str, done: float) -> None:
            self._say(progress_html(f"Making the report: {step}", done))

        progress("Starting", 0)
        remarks = make_and_open(spec, report_folder(file), progress, None if spec.data else self._frame)
        return " ".join([f"Wrote {notebook_path(report_folder(file) / 'report.html')}.", *remarks])
