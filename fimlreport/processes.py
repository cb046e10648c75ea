"""Long-running work: how it tells its progress, how it is stopped, and how its helpers end with it."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread, current_thread, main_thread

Progress = Callable[[str, float], None]  # It takes the step that is under way, and the share that is done.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def no_progress(step: str, done: float) -> None:
    """Ignore the progress of work that nobody watches."""


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off a request to stop until the block has ended."""
    if current_thread() is not main_thread():  # Python handles signals there alone.
        yield
        return
    received: list[int] = []
    handlers = {
        stop: signal.getsignal(stop) for stop in STOP_SIGNALS if signal.getsignal(stop) not in (None, signal.SIG_IGN)
    }
    try:
        for stop in handlers:
            signal.signal(stop, lambda number, frame: received.append(number))
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if received:
            signal.raise_signal(received[0])


def when_gone(pid: int, then: Callable[[], object]) -> None:
    """Call `then`, in a thread, once that process has ended. One that is killed outright cannot say so itself."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        then()

    Thread(target=watch, daemon=True).start()
