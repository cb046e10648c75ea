"""What the commands print: results, errors and a progress bar."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from fimlreport.errors import RunError
from fimlreport.notes import printable
from fimlreport.processes import Progress, no_progress
from fimlreport.progress import watched_by


def say(text: str) -> None:
    """Print to standard output. A pipe that its reader has closed, as `head` does, is no error."""
    try:
        print(printable(text), flush=True)
    except OSError as error:
        silence(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise RunError(f"Cannot print the results: {error.strerror}.") from None


def silence(stream: TextIO) -> None:
    """Discard all further output to a stream, including what Python flushes as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield the callback of a progress bar, which is drawn only if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = SpinnerColumn(), BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Bar(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)

        def progress(step: str, done: float) -> None:
            bar.update(task, description=step, completed=done)

        with watched_by(progress):
            yield progress
