"""What the commands print."""

import os
import sys
from typing import TextIO

from fimlreport.errors import RunError
from fimlreport.notes import printable


def say(text: str) -> None:
    """A reader that has had enough, as `head` has, is no fault."""
    try:
        print(printable(text), flush=True)
    except OSError as error:
        silence(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise RunError(f"Cannot print the results: {error.strerror}.") from None


def complain(text: str) -> None:
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:  # the terminal has gone
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Python flushes each stream as it exits, and would print what goes wrong."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
