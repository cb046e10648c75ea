"""Fit the chunks of features: here, on several cores or on a Dask cluster, keeping each one that is finished."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from threadpoolctl import threadpool_limits

from fimlreport.atomic_files import write_whole
from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.models.batch import Arrays
from fimlreport.progress import long_work
from fimlreport.screening.chunk_settings import ChunkSettings
from fimlreport.screening.fitting import Models, fit_chunk
from fimlreport.screening.responses import Responses
from fimlreport.screening.trend import TrendSettings, fit_trends
from fimlreport.screening.workers import Tasks, connected, on_cluster, on_cores
from fimlreport.version import __version__

Settings = ChunkSettings | TrendSettings
CELLS = 2**19  # in a chunk
MOST_FEATURES = 1000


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
    """Cut the features into chunks by the data's shape alone, so that every way of running gives the same numbers."""
    step = int(np.clip(CELLS // values[0].size, 8, MOST_FEATURES))
    return [slice(start, start + step) for start in range(0, len(values), step)]


def fit_all(settings: Settings, models: Models, features: FeaturePanel, workers: Workers, study: str) -> Arrays:
    """Fit every chunk, and return their arrays joined. `study` is the spec as text, which names the checkpoints."""
    parts = split(features.values)
    files = (
        [] if workers.checkpoints is None else chunk_files(workers.checkpoints, settings, features, study, len(parts))
    )
    done = {place: arrays for place, file in enumerate(files) if (arrays := read_chunk(file))}
    waiting = {place: part for place, part in enumerate(parts) if place not in done}
    tasks = ((place, settings, models, Responses.of(features, part)) for place, part in waiting.items())
    with _running(tasks, workers) as finished, long_work() as watcher:
        progress = workers.progress or watcher
        for place, arrays in finished:
            done[place] = arrays
            if files:
                write_chunk(files[place], arrays)
            progress(f"Chunk {len(done):,} of {len(parts):,}", len(done) / len(parts))
    return {name: np.concatenate([done[place][name] for place in range(len(parts))]) for name in done[0]}


def _task(place: int, settings: Settings, models: Models, responses: Responses) -> tuple[int, Arrays]:
    with threadpool_limits(1):  # threads add up in another order, which changes the last digits
        if isinstance(settings, TrendSettings):
            return place, fit_trends(settings, responses.y)
        return place, fit_chunk(settings, models, responses)


@contextmanager
def _running(tasks: Tasks, workers: Workers) -> Iterator[Iterator[tuple[int, Arrays]]]:
    if workers.scheduler:
        with connected(workers.scheduler) as client:
            yield on_cluster(client, _task, tasks)
    elif workers.jobs == 1:
        yield (_task(*task) for task in tasks)
    else:
        with on_cores(_task, tasks, workers.jobs) as finished:
            yield finished


def checksum(settings: Settings, features: FeaturePanel, text: str) -> str:
    """Return the SHA-256 of the values, the design and `text`."""
    digest = hashlib.sha256(f"{features.values.shape} {text}".encode())
    further = (features.panel.block, features.weights, features.under, features.recorded, features.not_assayed)
    lenders = (*(each.values for each in features.panel.auxiliary.values()), *features.panel.auxiliary_layers.values())
    for array in (
        features.values,
        features.baselines,
        *settings.designs,
        *lenders,
        *(each for each in further if each is not None),
    ):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def chunk_files(
    folder: str | os.PathLike[str], settings: Settings, features: FeaturePanel, study: str, count: int
) -> list[Path]:
    """Name the chunks' files, so that one resumes only if all the data and `study`, the spec as text, are the same."""
    name = checksum(settings, features, f"{__version__} {study}")[:24]
    return [Path(folder, f"{name}-{place + 1}-of-{count}.npz") for place in range(count)]


def read_chunk(file: Path) -> Arrays | None:
    """Return None for a chunk that is not there or not whole, which is then fitted again."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), file.open("rb") as stream, np.load(stream) as stored:
        return dict(stored)
    return None


def write_chunk(file: Path, arrays: dict[str, Any]) -> None:
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    write_whole(file, stream.getvalue())
