"""The output folder. A run replaces only files that an earlier run wrote, and only once all of its own are ready."""

import hashlib
import json
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from fimlreport.data.spec import Spec
from fimlreport.data.study_file import relative_to, to_yaml
from fimlreport.errors import InputError, RunError

MANIFEST = ".fimlreport.json"  # each file that a run wrote here, with its checksum
STUDY = "study.yaml"
TABLES = ("estimates.csv", "results.json")
ASSAY_LIST = "next_assays.csv"  # it names participants
STUDY_TABLES = ("sensitivity.csv", ASSAY_LIST)  # not every study has these
SCREEN_TABLES = ("estimates.parquet", "features.csv", "hits.csv", "presence.csv")
REPORT = ("report.html", "report.ipynb")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def table_names(spec: Spec) -> tuple[str, ...]:
    return (*TABLES, *(SCREEN_TABLES if spec.screen else STUDY_TABLES))


def hand_over(files: Mapping[str, bytes], folder: str) -> None:
    """Run in the notebook's kernel, to leave the tables where the process that started it will look."""
    for name, content in files.items():
        Path(folder, name).write_bytes(content)


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _manifest(self) -> dict[str, str]:
        try:
            return dict(json.loads((self.path / MANIFEST).read_bytes())["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}

    def _is_as_written(self, name: str) -> bool:
        file = self.path / name
        return file.is_file() and self._manifest().get(name) == _checksum(file.read_bytes())

    def check(self, names: Iterable[str]) -> None:
        """Refuse, before any work is done, a folder that cannot take these files."""
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
        if not nearest.is_dir():
            raise InputError(f"Cannot write into {self.path}: {nearest} is a file. Choose another folder.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write into {self.path}: the folder is read-only. Choose another.")
        for name in names:
            if os.path.lexists(self.path / name) and not (name in self._manifest() and (self.path / name).is_file()):
                raise InputError(
                    f"{self.path / name} exists, and fimlreport did not write it. Move it, or choose another folder."
                )

    def resolved_study(self, spec: Spec, source: Path | None) -> dict[str, bytes]:
        """The study file to write beside the results; none if that would overwrite the user's own."""
        file = self.path / STUDY
        if os.path.lexists(file) and (
            not self._is_as_written(STUDY) or (source and source.resolve() == file.resolve())
        ):
            return {}
        return {STUDY: to_yaml(relative_to(spec, self.path).keys()).encode()}

    def publish(self, files: Mapping[str, bytes]) -> list[str]:
        """Write `files`, and return remarks for the user. One that they edited since it was written is kept apart."""
        self.check(files)
        # An earlier run's tables must not stand beside estimates that they do not belong to.
        ours = self._manifest().keys() - files.keys() if TABLES[0] in files else set()
        stale = [name for name in (*STUDY_TABLES, *SCREEN_TABLES) if name in ours]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.path, prefix=".fimlreport-") as staging:
                manifest = self._manifest() | {name: _checksum(content) for name, content in files.items()}
                manifest = {name: checksum for name, checksum in manifest.items() if name not in stale}
                for name, content in {**files, MANIFEST: json.dumps({"files": manifest}, indent=2).encode()}.items():
                    Path(staging, name).write_bytes(content)
                with _uninterrupted():
                    remarks = [
                        self._keep(name)
                        for name in (*files, *stale)
                        if (self.path / name).exists() and not self._is_as_written(name)
                    ]
                    for name in (MANIFEST, *files):
                        Path(staging, name).replace(self.path / name)
                    for name in stale:
                        (self.path / name).unlink(missing_ok=True)
        except OSError as error:
            raise RunError(
                f"Cannot write into {self.path}: {error.strerror}. Earlier results are as they were."
            ) from None
        if TABLES[0] in files and REPORT[0] not in files and self._is_as_written(REPORT[0]):
            remarks.append(f"{self.path / REPORT[0]} is from an earlier run; 'fimlreport run' renews it.")
        return remarks

    def _keep(self, name: str) -> str:
        file = self.path / name
        copies = (file.with_stem(f"{file.stem}.edited{f'-{number}' * (number > 1)}") for number in count(1))
        return (
            f"{file} had been edited, and is kept as"
            f" {file.rename(next(copy for copy in copies if not copy.exists())).name}."
        )


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C between two renames would leave files of two runs side by side."""
    main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, signal.SIG_IGN) if main else None
    try:
        yield
    finally:
        if before is not None:
            signal.signal(signal.SIGINT, before)
