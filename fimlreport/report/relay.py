"""The progress of a private kernel reaches the process that started it through a file, and never its notebook."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from fimlreport.processes import Progress

FILE = "progress.json"  # in the scratch folder


def writer(scratch: Path) -> Progress:
    """Return the kernel's end."""

    def write(step: str, done: float) -> None:
        with suppress(OSError):
            (scratch / FILE).write_text(json.dumps([step, done]))

    return write


@contextmanager
def relayed(scratch: Path, progress: Progress) -> Iterator[None]:
    """Tell `progress` what the kernel writes."""
    stop = Event()

    def watch() -> None:
        told = None
        while not stop.wait(0.25):
            with suppress(OSError, ValueError):  # The file is not there yet, or is half written.
                if (latest := json.loads((scratch / FILE).read_text())) != told:
                    told = latest
                    progress(*latest)

    thread = Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
