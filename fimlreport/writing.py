"""Write one file whole, or not at all."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fimlreport.errors import InputError, RunError
from fimlreport.processes import uninterrupted


def write_whole(path: Path, content: bytes, *, replace: bool = True) -> None:
    """A full disk or Ctrl-C leaves what was at `path` as it was."""
    if not replace and os.path.lexists(path):
        raise InputError(f"{path} exists already. Move it, or name another file.")
    target = path.resolve()  # a link stays a link
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with uninterrupted(), TemporaryDirectory(dir=target.parent, prefix=".fimlreport-") as staging:
            (staged := Path(staging, "file")).write_bytes(content)
            with suppress(FileNotFoundError):
                os.close(os.open(target, os.O_WRONLY))  # renaming would pass over a file's being read-only
                shutil.copymode(target, staged)
            staged.replace(target)
    except OSError as error:
        raise cannot_write(str(path), error) from None


def cannot_write(place: str, error: OSError) -> InputError | RunError:
    """A disk that is full or failing is no fault of the input; a place that cannot be written is."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
        return RunError(f"Cannot write {place}: {error.strerror}. Earlier results are as they were.")
    return InputError(f"Cannot write {place}: {error.strerror}. Choose another place.")
