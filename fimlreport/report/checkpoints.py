"""The finished chunks that a screen keeps in its output folder until its results are written."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from fimlreport.processes import Progress

FOLDER = ".fimlreport-chunks"
CHUNK = re.compile(r"([0-9a-f]{24})-\d+-of-(\d+)\.npz")  # as `screening.chunks` names them


def _chunks(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*.npz") if CHUNK.fullmatch(file.name)]


def clear(out: Path) -> None:
    with suppress(OSError):  # a folder that is absent, or that holds something else, is left as it is
        for file in _chunks(out / FOLDER):
            file.unlink()
        (out / FOLDER).rmdir()


@contextmanager
def watching(folder: Path, progress: Progress) -> Iterator[None]:
    """Tell `progress` of the chunks that a notebook's kernel finishes."""
    stop = Event()
    before = set(_chunks(folder))

    def watch() -> None:
        while not stop.wait(0.25):
            files = _chunks(folder)
            new = set(files) - before
            if new and (name := CHUNK.fullmatch(new.pop().name)):
                before.update(files)
                done = sum(file.name.startswith(name[1]) for file in files)
                progress(f"Chunk {done:,} of {int(name[2]):,}", done / int(name[2]))

    thread = Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
