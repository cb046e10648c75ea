"""How this process is asked to stop, and how its helpers end with it."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from threading import Thread, current_thread, main_thread
from typing import TypeVar

Held = TypeVar("Held")
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off a request to stop until the block has ended."""
    if current_thread() is not main_thread():  # Python handles signals there alone
        yield
        return
    asked: list[int] = []
    handlers = {stop: handler for stop in STOPS if (handler := signal.getsignal(stop)) not in (None, signal.SIG_IGN)}
    try:
        for stop in handlers:
            signal.signal(stop, lambda number, frame: asked.append(number))
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if asked:
            signal.raise_signal(asked[0])


@contextmanager
def seen_through(manager: AbstractContextManager[Held]) -> Iterator[Held]:
    """`manager`, whose setting up and clearing up are not interrupted, though what is between them may be."""
    stack = ExitStack()
    try:
        with uninterrupted():
            held = stack.enter_context(manager)
        yield held
    finally:
        with uninterrupted():
            stack.close()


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
