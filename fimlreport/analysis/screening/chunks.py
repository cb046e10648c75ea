"""Fit the chunks of features: here, on several cores or on a Dask cluster, keeping each one that is finished."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
from threadpoolctl import threadpool_limits

from fimlreport import __version__
from fimlreport.analysis.model.batch import Arrays
from fimlreport.analysis.screening.fitting import SlotCurve, fit_chunk
from fimlreport.analysis.screening.local_workers import on_cores
from fimlreport.analysis.screening.plan import Plan
from fimlreport.data.reading.optional import needed
from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError, RunError
from fimlreport.writing import write_whole

CELLS, MOST_FEATURES = 2**19, 1000  # in a chunk
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    """Where a screen runs. No number depends on any of this, beyond rounding."""

    jobs: int = 1  # processes; -1 for one on each core
    scheduler: str | None = None  # the address of a Dask scheduler
    checkpoints: str | os.PathLike[str] | None = None  # a folder for finished chunks, from which a screen resumes
    progress: Callable[[str, float], None] | None = None

    def __post_init__(self) -> None:
        if self.jobs < 1 and self.jobs != -1:
            raise InputError(f"'jobs' cannot be {self.jobs}. Give the number of processes, or -1 for every core.")
        if self.scheduler and self.jobs != 1:
            raise InputError("Give 'jobs' or 'scheduler', not both: a cluster has its own number of workers.")


def split(values: Array) -> list[slice]:
    """The chunks depend on the data's shape alone, so that every way of running them gives the same numbers."""
    step = int(np.clip(CELLS // values[0].size, 8, MOST_FEATURES))
    return [slice(start, start + step) for start in range(0, len(values), step)]


def fit_all(plan: Plan, curves: dict[int, SlotCurve], features: FeaturePanel, workers: Workers, study: str) -> Arrays:
    """`study` is the spec as text: a chunk resumes only if that and all the data are the same."""
    values, baselines, parts = features.values, features.baselines, split(features.values)
    files = _files(workers, plan, features, study, len(parts))
    done = {place: arrays for place, file in enumerate(files) if (arrays := _read(file))}
    tasks = (
        (place, plan, curves, values[part], baselines[part]) for place, part in enumerate(parts) if place not in done
    )
    with _running(tasks, workers) as finished:
        for place, arrays in finished:
            done[place] = arrays
            if files:
                _write(files[place], arrays)
            if workers.progress:
                workers.progress(f"Chunk {len(done):,} of {len(parts):,}", len(done) / len(parts))
    return {name: np.concatenate([done[place][name] for place in range(len(parts))]) for name in done[0]}


def _task(place: int, plan: Plan, curves: dict[int, SlotCurve], *values: Array) -> tuple[int, Arrays]:
    return place, fit_chunk(plan, curves, *values)


def _remote_task(*task: Any) -> tuple[int, Arrays]:
    with threadpool_limits(1):  # threads add up in another order, which changes the last digits
        return _task(*task)


@contextmanager
def _running(tasks: Iterator[tuple[Any, ...]], workers: Workers) -> Iterator[Iterator[tuple[int, Arrays]]]:
    if workers.scheduler:
        with _client(workers.scheduler) as client:
            yield _on_cluster(client, tasks)
    elif workers.jobs == 1:
        with threadpool_limits(1):
            yield (_task(*task) for task in tasks)
    else:
        with on_cores(_remote_task, tasks, workers.jobs) as finished:
            yield finished


def _on_cluster(client: Any, tasks: Iterator[tuple[Any, ...]]) -> Iterator[tuple[int, Arrays]]:
    """Keep two chunks under way for each of the cluster's threads, so that it never holds all the data.

    joblib's own Dask back end is no use here: given a cluster with one thread, it quietly runs on this machine.
    """
    from distributed import KilledWorker, wait

    pending: set[Any] = set()
    while True:
        room = 2 * max(sum(client.nthreads().values()), 1) - len(pending)
        pending |= {
            client.submit(partial(_remote_task, *task), key=uuid4().hex) for task in islice(tasks, max(room, 0))
        }
        if not pending:
            return
        done, pending = wait(pending, return_when="FIRST_COMPLETED")  # type: ignore[no-untyped-call]
        try:
            yield from (future.result() for future in done)
        except (KilledWorker, CancelledError) as error:
            raise RunError(f"The cluster lost a chunk ({type(error).__name__}). Run again to resume.") from None


def _client(address: str) -> Any:
    distributed = needed("distributed", "'scheduler'")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}': {error}. Start one, or correct it.") from None


def checksum(plan: Plan, features: FeaturePanel, text: str) -> str:
    """The SHA-256 of the values, the design and `text`."""
    digest = hashlib.sha256(f"{features.values.shape} {text}".encode())
    for array in (
        features.values,
        features.baselines,
        plan.joint.x,
        plan.joint.contrasts,
        *(slot.x for slot in plan.slots),
    ):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _files(workers: Workers, plan: Plan, features: FeaturePanel, study: str, count: int) -> list[Path]:
    if workers.checkpoints is None:
        return []
    name = checksum(plan, features, f"{__version__} {study}")[:24]
    return [Path(workers.checkpoints, f"{name}-{place + 1}-of-{count}.npz") for place in range(count)]


def _read(file: Path) -> Arrays | None:
    """None for a chunk that is not there or not whole, which is then fitted again."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), file.open("rb") as stream, np.load(stream) as stored:
        return dict(stored)
    return None


def _write(file: Path, arrays: dict[str, Any]) -> None:
    np.savez(stream := io.BytesIO(), **arrays)
    write_whole(file, stream.getvalue())
