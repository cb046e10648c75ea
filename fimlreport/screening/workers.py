"""Run tasks on a Dask cluster, or in worker processes on this machine."""

import os
import signal
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from itertools import islice
from multiprocessing import resource_tracker
from typing import Any
from uuid import uuid4

from fimlreport.errors import InputError, RunError
from fimlreport.io.optional import needed
from fimlreport.processes import uninterrupted, when_gone

CONNECT_SECONDS = 10
Tasks = Iterator[tuple[Any, ...]]


def on_cluster(client: Any, function: Callable[..., Any], tasks: Tasks) -> Iterator[Any]:
    """Keep two chunks under way for each of the cluster's threads, so that it never holds all the data.

    joblib's own Dask back end is no use here: given a cluster with one thread, it quietly runs on this machine.
    """
    from distributed import KilledWorker, wait

    pending: set[Any] = set()
    while True:
        room = 2 * max(sum(client.nthreads().values()), 1) - len(pending)
        pending |= {client.submit(partial(function, *task), key=uuid4().hex) for task in islice(tasks, max(room, 0))}
        if not pending:
            return
        done, pending = wait(pending, return_when="FIRST_COMPLETED")  # type: ignore[no-untyped-call]
        try:
            yield from (future.result() for future in done)
        except (KilledWorker, CancelledError) as error:
            raise RunError(f"The cluster lost a chunk ({type(error).__name__}). Run again to resume.") from None


def connected(address: str) -> Any:
    distributed = needed("distributed", "'scheduler'")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}': {error}. Start one, or correct it.") from None


@contextmanager
def on_cores(function: Callable[..., Any], tasks: Tasks, jobs: int) -> Iterator[Iterator[Any]]:
    """Yield the results of `function(*task)` as local processes finish them. The workers end with their parent."""
    from joblib import Parallel, delayed

    following = {"initializer": when_gone, "initargs": (os.getpid(), partial(os._exit, 1))}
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
