"""Notes: what a reader should know about a result. They go into shared reports, so they never name a participant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Note:
    """A remark for the reader. Its `code` is stable, for programs, and its `message` is a whole sentence."""

    code: str
    level: Literal["info", "warning"]
    message: str


def info(code: str, message: str) -> Note:
    return Note(code, "info", message)


def warning(code: str, message: str) -> Note:
    return Note(code, "warning", message)


def distinct(notes: Iterable[Note]) -> tuple[Note, ...]:
    """Return each note once, warnings first."""
    return tuple(sorted(dict.fromkeys(notes), key=lambda note: note.level != "warning"))


def listed(names: Iterable[str], most: int = 6, joiner: str = "and") -> str:
    """Join names as 'a, b and c', or give the first few and a count of the rest."""
    items = list(names)
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f" {joiner} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, as '1 row' or '2 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Replace control characters, so that users' text cannot move the cursor or recolour the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffe\uffff]", "?", text)
