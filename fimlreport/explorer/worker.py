"""Work off the kernel's own thread, of which only the newest request matters."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from fimlreport.engine.stopping import checkpoint, stop_when


class Overtaken(BaseException):
    """A newer job has come. This is no Exception, which a report's section would catch and show as its own failure."""


class Worker:
    """Jobs run in turn. A newer one ends the running job at its next checkpoint, and replaces any that waits."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "fimlreport-explorer")
        self._newest: Callable[[], None] | None = None
        self._done: Future[None] | None = None

    def submit(self, job: Callable[[], None]) -> None:
        def check() -> None:
            if self._newest is not run:
                raise Overtaken

        def run() -> None:
            with suppress(Overtaken), stop_when(check):
                checkpoint()
                job()

        self._newest = run
        self._done = self._thread.submit(run)

    def wait(self) -> None:
        """Wait until the newest job has ended."""
        waited = None
        while self._done and self._done is not waited:
            waited = self._done
            waited.result()
