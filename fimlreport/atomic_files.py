"""Write files, and turn a failure to write into a message that says what to do."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from fimlreport.errors import InputError, RunError
from fimlreport.processes import uninterrupted


def write_whole(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Write one file whole, so that a full disk or Ctrl-C leaves what was at `path` as it was."""
    if not replace and os.path.lexists(path):
        raise InputError(f"{path} exists already. Move it, or name another file.")
    target = path.resolve()  # A link stays a link.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with uninterrupted(), TemporaryDirectory(dir=target.parent, prefix=".fimlreport-") as staging:
            (staged := Path(staging, "file")).write_bytes(content)
            with suppress(FileNotFoundError):
                os.close(os.open(target, os.O_WRONLY))  # Renaming alone would replace a read-only file.
                shutil.copymode(target, staged)
            staged.replace(target)
    except OSError as error:
        raise cannot_write(str(path), error) from None


def cannot_write(place: str, error: OSError) -> InputError | RunError:
    """Return the error to raise. A full or failing disk is no fault of the input, but an unwritable place is."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
        return RunError(f"Cannot write {place}: {error.strerror}. Earlier results are as they were.")
    return InputError(f"Cannot write {place}: {error.strerror}. Choose another place.")


def numbered(name: str, separator: str = "-") -> Iterator[str]:
    """Yield name, name-2, name-3 and so on, among which to look for one that is free."""
    yield name
    yield from (f"{name}{separator}{number}" for number in count(2))


def write_temporary(files: dict[str, bytes], folder: str | Path) -> None:
    """Write files into a temporary folder, through which the kernel gets the data and returns its tables."""
    with in_temporary_folder("write"):
        Path(folder).mkdir(exist_ok=True)
        for name, content in files.items():
            Path(folder, name).write_bytes(content)


@contextmanager
def in_temporary_folder(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot {action} in the temporary folder: {error.strerror}. Make room there, or name another in the"
            " variable TMPDIR. Earlier results are as they were."
        ) from None
