"""The finished chunks that a screen keeps in its output folder until its results are written."""

import re
from contextlib import suppress
from pathlib import Path

FOLDER = ".fimlreport-chunks"
CHUNK = re.compile(r"[0-9a-f]{24}-\d+-of-\d+\.npz")  # as `screening.chunks` names them


def _chunks(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*.npz") if CHUNK.fullmatch(file.name)]


def clear(out: Path) -> None:
    with suppress(OSError):  # a folder that is absent, or that holds something else, is left as it is
        for file in _chunks(out / FOLDER):
            file.unlink()
        (out / FOLDER).rmdir()
