"""Work off the kernel's own thread, of which only the newest request matters."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import current_thread

from fimlreport.engine.stopping import checkpoint, stop_when

THREAD = "fimlreport-explorer"


class Overtaken(BaseException):
    """Not an Exception, which a report's section would catch and show as its own failure."""


class Worker:
    """Runs jobs in turn. A newer one ends the running job at its next checkpoint, and replaces any that waits."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, THREAD)
        self._newest: Callable[[], None] | None = None
        self._done: Future[None] | None = None

    def submit(self, job: Callable[[], None]) -> None:
        def check() -> None:
            if self._newest is not run:
                raise Overtaken

        def run() -> None:
            try:
                with stop_when(check):
                    checkpoint()
                    job()
            except Overtaken:
                pass

        self._newest = run
        self._done = self._thread.submit(run)

    @staticmethod
    def is_at_work() -> bool:
        """Whether the caller is one of the jobs."""
        return current_thread().name.startswith(THREAD)

    def wait(self) -> None:
        """Until the newest job has ended."""
        waited = None
        while (done := self._done) is not waited and done is not None:
            done.result()
            waited = done
