"""Tasks on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

from fimlreport.errors import InputError, RunError
from fimlreport.io.optional import needed

CONNECT_SECONDS = 10


def on_cluster(client: Any, function: Callable[..., Any], tasks: Iterator[tuple[Any, ...]]) -> Iterator[Any]:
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
