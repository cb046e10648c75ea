"""Finished chunks as files, from which a screen resumes."""

import hashlib
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.models.batch import Arrays
from fimlreport.screening.chunk_settings import Plan
from fimlreport.version import __version__
from fimlreport.writing import write_whole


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


def chunk_files(
    folder: str | os.PathLike[str], plan: Plan, features: FeaturePanel, study: str, count: int
) -> list[Path]:
    """`study` is the spec as text: a chunk resumes only if that and all the data are the same."""
    name = checksum(plan, features, f"{__version__} {study}")[:24]
    return [Path(folder, f"{name}-{place + 1}-of-{count}.npz") for place in range(count)]


def read_chunk(file: Path) -> Arrays | None:
    """None for a chunk that is not there or not whole, which is then fitted again."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), file.open("rb") as stream, np.load(stream) as stored:
        return dict(stored)
    return None


def write_chunk(file: Path, arrays: dict[str, Any]) -> None:
    np.savez(stream := io.BytesIO(), **arrays)
    write_whole(file, stream.getvalue())
