"""How long loops tell their progress: to whoever watches this thread or, in a notebook, in the cell's output."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from threading import current_thread, local, main_thread
from typing import Any

from fimlreport.processes import Progress, no_progress

PATIENCE = 1.0  # seconds of work before a notebook shows its progress
REFRESH = 0.2  # and between updates


class _Thread(local):
    watcher: Progress | None = None


_thread = _Thread()


@contextmanager
def watched_by(progress: Progress) -> Iterator[None]:
    """Send `progress` what the loops of this thread tell."""
    earlier = _thread.watcher
    _thread.watcher = progress
    try:
        yield
    finally:
        _thread.watcher = earlier


@contextmanager
def long_work() -> Iterator[Progress]:
    """Yield the function by which a loop tells its progress. Loops inside that one stay silent."""
    in_cell = _CellOutput() if _thread.watcher is None and _is_notebook_cell() else None
    progress = _thread.watcher or in_cell or no_progress
    try:
        with watched_by(no_progress):
            yield progress
    finally:
        if in_cell:
            in_cell.clear()


def _is_notebook_cell() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and current_thread() is main_thread() and hasattr(ipython.get_ipython(), "kernel"))


class _CellOutput:
    """A bar that appears once the work has taken a while, and leaves nothing to see when it ends."""

    def __init__(self) -> None:
        self._due = time.monotonic() + PATIENCE
        self._handle: Any = None

    def __call__(self, step: str, done: float) -> None:
        if time.monotonic() < self._due:
            return
        from IPython.display import display

        self._due = time.monotonic() + REFRESH
        html = f'<span role="status"><progress value="{done:.2f}"></progress> {escape(step)}</span>'
        data = {"text/html": html, "text/plain": f"{step}: {done:.0%}"}
        if self._handle:
            self._handle.update(data, raw=True)
        else:
            self._handle = display(data, raw=True, display_id=True)

    def clear(self) -> None:
        if self._handle:
            self._handle.update({"text/html": "", "text/plain": ""}, raw=True)
