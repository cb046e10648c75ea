"""One run at a time in an output folder."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fimlreport.errors import RunError
from fimlreport.writing import cannot_write

LOCK = ".fimlreport.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder and hold it. Those that this made and that stay empty are removed."""
    from filelock import FileLock, Timeout

    folder = folder.absolute()
    with ExitStack() as stack:
        for place in reversed([folder, *folder.parents]):
            if not os.path.lexists(place):
                stack.callback(_remove_if_empty, place)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # The system frees the lock of a process that is killed, so a file that is left over blocks nothing.
            stack.enter_context(FileLock(folder / LOCK, blocking=False))
        except Timeout:
            raise RunError(f"Another run is writing into {folder}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise cannot_write(f"into {folder}", error) from None
        try:
            yield
        finally:
            with suppress(OSError):  # while it is held: filelock passes over a lock on a file that has no name
                (folder / LOCK).unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
