"""Fit the chunks of features: here, on several cores or on a Dask cluster, keeping each one that is finished."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from threadpoolctl import threadpool_limits

from fimlreport import __version__
from fimlreport.analysis.screening.fitting import SlotCurve, fit_chunk
from fimlreport.analysis.screening.plan import Arrays, Plan
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError, RunError

CELLS, MOST_FEATURES = 2**20, 1000  # in a chunk
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    """Where a screen runs. No number depends on any of this."""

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


def fit_all(plan: Plan, curves: dict[int, SlotCurve], values: Array, workers: Workers, study: str) -> Arrays:
    """Fit values (F, q, n). `study` is the spec as text: a chunk resumes only if that and all the data are the same."""
    parts = split(values)
    files = _files(workers, plan, values, study, len(parts))
    done = {place: arrays for place, file in enumerate(files) if (arrays := _read(file))}
    tasks = ((place, plan, curves, values[part]) for place, part in enumerate(parts) if place not in done)
    with _running(tasks, workers) as finished:
        for place, arrays in finished:
            done[place] = arrays
            if files:
                _write(files[place], arrays)
            if workers.progress:
                workers.progress(f"Chunk {len(done):,} of {len(parts):,}", len(done) / len(parts))
    return {name: np.concatenate([done[place][name] for place in range(len(parts))]) for name in done[0]}


def _task(place: int, plan: Plan, curves: dict[int, SlotCurve], values: Array) -> tuple[int, Arrays]:
    return place, fit_chunk(plan, curves, values)


def _remote_task(*task: Any) -> tuple[int, Arrays]:
    with threadpool_limits(1):  # threads add up in another order, which changes the last digits
        return _task(*task)


@contextmanager
def _running(tasks: Iterator[tuple[Any, ...]], workers: Workers) -> Iterator[Iterator[tuple[int, Arrays]]]:
    if workers.jobs == 1 and not workers.scheduler:
        with threadpool_limits(1):
            yield (_task(*task) for task in tasks)
        return
    from joblib import Parallel, delayed, parallel_config

    calls = (delayed(_remote_task)(*task) for task in tasks)
    options = {"return_as": "generator_unordered", "batch_size": 1}
    if not workers.scheduler:
        yield Parallel(workers.jobs, max_nbytes=None, **options)(calls)
        return
    with _client(workers.scheduler), parallel_config(backend="dask"):
        yield Parallel(-1, **options)(calls)


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("'scheduler' needs Dask: pip install 'dask[distributed]'.") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}': {error}. Start one, or correct it.") from None


def _files(workers: Workers, plan: Plan, values: Array, study: str, count: int) -> list[Path]:
    if workers.checkpoints is None:
        return []
    digest = hashlib.sha256(f"{__version__} {values.shape} {study}".encode())
    for array in (values, plan.joint.x, plan.joint.contrasts, *(slot.x for slot in plan.slots)):
        digest.update(np.ascontiguousarray(array).data)
    return [Path(workers.checkpoints, f"{digest.hexdigest()[:24]}-{k + 1}-of-{count}.npz") for k in range(count)]


def _read(file: Path) -> Arrays | None:
    """None for a chunk that is not there or not whole, which is then fitted again."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), file.open("rb") as stream, np.load(stream) as stored:
        return dict(stored)
    return None


def _write(file: Path, arrays: dict[str, Any]) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, **arrays)
    except OSError as error:
        raise RunError(f"Cannot keep finished chunks in {file.parent}: {error.strerror}.") from None
