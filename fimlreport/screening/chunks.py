"""Fit the chunks of features: here, on several cores or on a Dask cluster, keeping each one that is finished."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.models.batch import Arrays
from fimlreport.screening.checkpoints import chunk_files, read_chunk, write_chunk
from fimlreport.screening.chunk_settings import Plan
from fimlreport.screening.cluster import connected, on_cluster
from fimlreport.screening.fitting import SlotCurve, fit_chunk
from fimlreport.screening.local_workers import on_cores

CELLS, MOST_FEATURES = 2**19, 1000  # in a chunk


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
    """`study` is the spec as text, which names the checkpoints."""
    values = features.values
    baselines = features.baselines
    parts = split(features.values)
    files = [] if workers.checkpoints is None else chunk_files(workers.checkpoints, plan, features, study, len(parts))
    done = {place: arrays for place, file in enumerate(files) if (arrays := read_chunk(file))}
    tasks = (
        (place, plan, curves, values[part], baselines[part]) for place, part in enumerate(parts) if place not in done
    )
    with _running(tasks, workers) as finished:
        for place, arrays in finished:
            done[place] = arrays
            if files:
                write_chunk(files[place], arrays)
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
        with connected(workers.scheduler) as client:
            yield on_cluster(client, _remote_task, tasks)
    elif workers.jobs == 1:
        with threadpool_limits(1):
            yield (_task(*task) for task in tasks)
    else:
        with on_cores(_remote_task, tasks, workers.jobs) as finished:
            yield finished
