"""The errors that users are meant to read. A notebook's kernel reports them by name, so all of its are here."""

import os
import shlex
from collections.abc import Iterable
from difflib import get_close_matches
from subprocess import list2cmdline


class InputError(ValueError):
    """The input is refused. The message names the file, column, row or key, and what to do."""


class ActualTimesError(InputError):
    """`time` holds the days on which people came, and the study does not say what to make of them."""

    def __init__(self, message: str, windows: dict[str, list[float]] | None = None) -> None:
        super().__init__(message)
        self.windows = windows or {}  # proposed from the data


class MissingCodeError(InputError):
    """The input seems to hold a code for not measured, which `missing: {name: [code]}` would declare."""

    def __init__(self, message: str, name: str = "", code: str = "") -> None:
        super().__init__(message)
        self.name = name
        self.code = code


class RunError(RuntimeError):
    """The input was good, but the report could not be made."""


def command_line(words: list[str]) -> str:
    """Quote a command that a message suggests, so that it can be pasted into a shell."""
    return list2cmdline(words) if os.name == "nt" else shlex.join(words)


def nearest(word: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that suggests the known name nearest to `word`; or an empty text."""
    spellings = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), spellings, n=1)
    return f" Did you mean '{spellings[matches[0]]}'?" if matches else ""
