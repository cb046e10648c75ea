"""The output folder. A run replaces only files that an earlier run wrote, and only once all of its own are ready."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from fimlreport.atomic_files import cannot_write, numbered
from fimlreport.errors import InputError, RunError
from fimlreport.processes import uninterrupted
from fimlreport.spec import Spec
from fimlreport.spec.study_file import study_text

MANIFEST = ".fimlreport.json"
LOCK = ".fimlreport.lock"
STAGING = ".fimlreport-staging"
STUDY = "study.yaml"
TABLES = ("estimates.csv", "results.json")
ASSAY_LIST = "next_assays.csv"  # It names participants.
STUDY_TABLES = ("sensitivity.csv", "relations.csv", "subgroups.csv", ASSAY_LIST)  # Not every study has these.
SCREEN_TABLES = ("estimates.parquet", "features.csv", "hits.csv", "presence.csv", "relations.csv")
REPORT = ("report.html", "report.ipynb")
WORD = "report.docx"
PRIVATE_KEYS = "private-keys.json"  # It has the keys that report.ipynb lacks, because they hold ids.


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def table_names(spec: Spec) -> tuple[str, ...]:
    return (*TABLES, *(SCREEN_TABLES if spec.screen else STUDY_TABLES))


def report_names(spec: Spec) -> tuple[str, ...]:
    """Name every file that a run of this study may write, bar its study file."""
    return (*table_names(spec), *REPORT, PRIVATE_KEYS, *([WORD] if spec.word else []))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


class Manifest(NamedTuple):
    """The record of what commands have written into a folder."""

    files: dict[str, str]  # Each name has its file's checksum.
    standalone: list[str]  # These are no part of a run's results: the list from `next`, and a demo's inputs.


class OutputFolder:
    """A command reserves the folder, does its work, and then publishes all its files in one step."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _manifest(self) -> Manifest:
        try:
            record = json.loads((self.path / MANIFEST).read_bytes())
            # A manifest that does not say who wrote the list of assays may have it from `next`.
            return Manifest(dict(record["files"]), list(record.get("standalone", [ASSAY_LIST])))
        except (OSError, ValueError, KeyError, TypeError):
            return Manifest({}, [])

    def _is_as_written(self, name: str) -> bool:
        file = self.path / name
        if not file.is_file():
            return False
        with file.open("rb") as stream:  # A screen's tables run to hundreds of megabytes.
            return self._manifest().files.get(name) == hashlib.file_digest(stream, "sha256").hexdigest()

    def check(self, names: Iterable[str]) -> None:
        """Refuse, before any work is done, a folder that cannot take these files."""
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if os.path.exists(folder))
        if not nearest.is_dir():
            raise InputError(f"Cannot write into {self.path}: {nearest} is a file. Choose another folder.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write into {self.path}: the folder is read-only. Choose another.")
        for name in names:
            file = self.path / name
            if os.path.lexists(file) and not (name in self._manifest().files and file.is_file()):
                raise InputError(f"{file} exists, and fimlreport did not write it. Move it, or choose another folder.")

    @contextmanager
    def reserved(self, names: Iterable[str]) -> Iterator[Self]:
        """Check and make the folder, and keep other runs out of it. A new folder that stays empty is removed."""
        from filelock import FileLock, Timeout

        self.check(names)
        folder = self.path.absolute()
        with ExitStack() as stack:
            for place in reversed([folder, *folder.parents]):
                if not os.path.lexists(place):
                    stack.callback(_remove_if_empty, place)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                # The system frees the lock of a process that is killed, so a file that is left over blocks nothing.
                stack.enter_context(FileLock(folder / LOCK, blocking=False))
            except Timeout:
                raise RunError(
                    f"Another run is writing into {folder}. Wait for it, or choose another folder."
                ) from None
            except OSError as error:
                raise cannot_write(f"into {folder}", error) from None
            try:
                yield self
            finally:
                with suppress(OSError):  # It goes while it is held: filelock passes over a lock on a file with no name.
                    (folder / LOCK).unlink()

    def resolved_study(self, spec: Spec, source: Path | None) -> dict[str, bytes]:
        """Return the study file to write beside the results, or nothing if that would overwrite the user's own."""
        file = self.path / STUDY
        is_source = source is not None and source.resolve() == file.resolve()
        if os.path.lexists(file) and (is_source or not self._is_as_written(STUDY)):
            return {}
        return {STUDY: study_text(spec, self.path).encode()}

    def publish(self, files: Mapping[str, bytes], standalone: Collection[str] = ()) -> list[str]:
        """Write `files`, and return remarks for the user. Those named as `standalone` are no part of a run's results.

        A file that the user edited, or that another kind of command wrote, is kept under another name.
        """
        self.check(files)
        with uninterrupted():  # Ctrl-C between two renames would mix two runs.
            try:
                remarks = self._replace(files, standalone)
            except OSError as error:
                file = Path(error.filename or "")
                if isinstance(error, PermissionError) and file.is_file() and file.parent == self.path:
                    raise InputError(
                        f"Cannot replace {file}: {error.strerror}. Close it, if it is open in a program such as Excel,"
                        " and run again. Earlier results are as they were."
                    ) from None
                raise cannot_write(f"into {self.path}", error) from None
            finally:
                shutil.rmtree(self.path / STAGING, ignore_errors=True)
        if TABLES[0] in files and REPORT[0] not in files and self._is_as_written(REPORT[0]):
            remarks.append(f"{self.path / REPORT[0]} is from an earlier run; 'fimlreport run' renews it.")
        return remarks

    def _replace(self, files: Mapping[str, bytes], standalone: Collection[str]) -> list[str]:
        before = self._manifest()
        # An earlier run's tables must not stand beside estimates that they do not belong to.
        results = before.files.keys() - before.standalone - files.keys() if TABLES[0] in files else set()
        stale = [name for name in dict.fromkeys((*STUDY_TABLES, *SCREEN_TABLES)) if name in results]
        if REPORT[0] in files:
            stale += [name for name in (PRIVATE_KEYS, WORD) if name in results]
        checksums = {name: checksum for name, checksum in before.files.items() if name not in stale}
        checksums |= {name: _checksum(content) for name, content in files.items()}
        changed = {name for name in (*files, *stale) if checksums.get(name) != before.files.get(name)}
        after = Manifest(checksums, sorted({*before.standalone} - changed | {*standalone}))

        staging = self.path / STAGING
        shutil.rmtree(staging, ignore_errors=True)  # A run that was killed leaves it behind.
        staging.mkdir(parents=True)
        for name, content in {**files, MANIFEST: json.dumps(after._asdict(), indent=2).encode()}.items():
            (staging / name).write_bytes(content)
        remarks = []
        moves = {}
        for name in (*files, *stale, MANIFEST):
            file = self.path / name
            if not file.exists():
                continue
            moves[file] = staging / f"old-{name}"
            if name != MANIFEST and not self._is_as_written(name):
                moves[file] = _free_name(file, "edited")
                remarks.append(f"{file} had been edited, and is kept as {moves[file].name}.")
            elif name in changed and (name in before.standalone) != (name in standalone):
                moves[file] = _free_name(file, "earlier")
                remarks.append(f"{file} was another command's, and is kept as {moves[file].name}.")
            elif name in stale:
                remarks.append(f"{file} belonged to the earlier estimates, and is removed with them.")
        # Every old file goes before a new one comes, so even a run that is killed here mixes no two runs.
        _move_all(moves | {staging / name: self.path / name for name in (MANIFEST, *files)})
        return remarks


def _move_all(moves: Mapping[Path, Path]) -> None:
    """Rename each file in turn. If one cannot be moved, put back those that were."""
    with ExitStack() as undo:
        for source, target in moves.items():
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()


def _free_name(file: Path, label: str) -> Path:
    names = (file.with_stem(stem) for stem in numbered(f"{file.stem}.{label}"))
    return next(name for name in names if not os.path.lexists(name))
