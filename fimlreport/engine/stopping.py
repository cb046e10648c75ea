"""A way for the caller to end long work that is no longer wanted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def stop_when(check: Callable[[], None]) -> Iterator[None]:
    """Within this block, and on this thread, every checkpoint calls `check`, which raises to end the work."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def checkpoint() -> None:
    """Give the check of any enclosing `stop_when` a chance to end the work."""
    if check := _check.get():
        check()
