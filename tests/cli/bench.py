"""A folder with a study and earlier results, in which to start commands, harm them, and see what they leave."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import nbformat
import psutil

from fimlreport.report.catalog import templates
from fimlreport.report.folder import OutputFolder
from tests.studies import layers_table

AWKWARD = """r {env} [é] 'a' "b" $c"""
PATIENCE = 120  # seconds
EARLIER = dict.fromkeys(["report.html", "estimates.csv", "results.json", "data.csv", "study.yaml"], b"earlier")


def eventually(condition):
    """Its first true value. The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class Bench:
    def __init__(self, folder, temporary):
        self.folder, self.temporary, self.out = folder, temporary, folder / "out"
        layers_table().to_csv(folder / "data.csv", index=False)
        (folder / "study.yaml").write_text("data: data.csv\noutcomes: [y1, y2]\npredictors: [arm]\nmethods: [fiml]\n")
        OutputFolder(self.out).publish(EARLIER)
        self.earlier = self.results()

    def template(self, cell):
        """Write mine.ipynb, which makes the study and then runs `cell`."""
        notebook = nbformat.read(templates() / "study.ipynb", 4)
        notebook.cells = [*notebook.cells, nbformat.v4.new_code_cell(cell)]
        nbformat.write(notebook, self.folder / "mine.ipynb")

    def start(self, *arguments, python=(sys.executable, "-m", "fimlreport"), room=None, **options):
        """In a process group of its own, as a shell would. No file that it writes may pass `room` bytes."""

        def prepare():
            for stop in (signal.SIGINT, signal.SIGHUP):  # which tests that run in the background inherit as ignored
                signal.signal(stop, signal.SIG_DFL)
            if room:
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "preexec_fn": prepare}
        environment = os.environ | {"TMPDIR": str(self.temporary), "PYTHONDONTWRITEBYTECODE": "1"}  # no cut .pyc
        return subprocess.Popen(
            [*python, *arguments], cwd=self.folder, env=environment, start_new_session=True, **streams | options
        )

    def run(self, *arguments, **options):
        return ended(self.start(*arguments, **options))

    def stalled(self, *arguments, **options):
        """Start a run, and return it with its kernel's id once that is in a cell that never ends."""
        mark = self.folder / "pid"
        self.template("import os, pathlib, time\npathlib.Path('pid').write_text(str(os.getpid()))\ntime.sleep(600)")
        process = self.start(*arguments, **options)
        eventually(lambda: process.poll() is not None or (mark.exists() and mark.read_text()))
        assert process.poll() is None, process.communicate()
        return process, int(mark.read_text())

    def processes(self):
        """Those that came of our commands, known by their temporary folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] * process.environ().get("TMPDIR", "").startswith(str(self.temporary))
        return found

    def results(self):
        return {file.name: file.is_dir() or file.read_bytes() for file in self.out.iterdir()}

    def assert_nothing_left(self, but=()):
        eventually(lambda: not self.processes() and not list(self.temporary.iterdir()))
        assert {name: content for name, content in self.results().items() if name not in but} == self.earlier


def ended(process):
    """The exit status and standard error."""
    said = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, said


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
