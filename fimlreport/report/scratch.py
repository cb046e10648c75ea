"""The private temporary folder of a run."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fimlreport.errors import RunError
from fimlreport.processes import seen_through

ADVICE = "Make room there, or name another in the variable TMPDIR. Earlier results are as they were."
ALL_BUT_FULL = 2**16  # bytes


def temporary_fault(error: OSError) -> RunError:
    return RunError(f"Cannot write in the temporary folder: {error.strerror}. {ADVICE}")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        made = tempfile.TemporaryDirectory(prefix="fimlreport-", ignore_cleanup_errors=True)
    except OSError as error:
        raise temporary_fault(error) from None
    with seen_through(made) as name:
        try:
            yield Path(name)
        except (OSError, RunError):
            # A full disk shows in many ways: as a write here or in a cell, or as a kernel that cannot start.
            if shutil.disk_usage(name).free < ALL_BUT_FULL:
                raise RunError(f"The disk of the temporary folder {Path(name).parent} is full. {ADVICE}") from None
            raise


def hand_over(files: dict[str, bytes], folder: str | Path) -> None:
    """Leave files in the scratch folder: the table for the kernel, or the kernel's results."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
    except OSError as error:
        raise temporary_fault(error) from None
