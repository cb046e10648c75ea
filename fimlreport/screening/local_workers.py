"""Worker processes on this machine, which end when their parent does."""

import os
import signal
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from fimlreport.errors import RunError
from fimlreport.processes import uninterrupted, when_gone

Result = TypeVar("Result")


@contextmanager
def on_cores(
    function: Callable[..., Result], tasks: Iterator[tuple[Any, ...]], jobs: int
) -> Iterator[Iterator[Result]]:
    """Yields the results of `function(*task)` as they are finished."""
    from joblib import Parallel, delayed

    following = {"initializer": _follow, "initargs": (os.getpid(),)}
    results = None
    with Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None, **following) as parallel:
        try:
            with uninterrupted(), _deaf_children():
                results = parallel(delayed(function)(*task) for task in tasks)
            yield results
        except BrokenProcessPool:
            raise RunError("A worker process died, perhaps for want of memory. Run again with fewer jobs.") from None
        finally:
            if results:
                with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that this cancels
                    results.close()


def _follow(parent: int) -> None:
    when_gone(parent, partial(os._exit, 1))


@contextmanager
def _deaf_children() -> Iterator[None]:
    """A terminal sends Ctrl-C to the workers too, and each would print a traceback. They inherit this mask."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # which would otherwise start with the first worker, and lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
