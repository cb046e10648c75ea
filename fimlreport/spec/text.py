"""Bytes become text, and text loses the differences that nobody means."""

import re
import unicodedata
from typing import Any

from charset_normalizer import from_bytes

from fimlreport.spec.options import as_text

ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
MISSING_WORDS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", ".", "null", "#null!"})
INVISIBLE = re.compile("[\0\u200b\ufeff]")


def decode(content: bytes) -> tuple[str, str]:
    """The text and its encoding's name; both empty if it is not text."""
    # The library ranks by likeness to prose, and so may take a table's UTF-8 minus signs for Windows-1252.
    matches = from_bytes(content, cp_isolation=list(ENCODINGS), threshold=100, preemptive_behaviour=False)
    fits = (
        (match, name) for code, name in ENCODINGS.items() for match in matches if code in match.could_be_from_charset
    )
    return next(((str(match), name) for match, name in fits), ("", ""))


def tidy(cell: Any) -> str:
    """A cell as it looks: single spaces, composed accents, and a date with no time of midnight. Empty if missing."""
    if not isinstance(cell, str):
        text = as_text(cell).removesuffix(" 00:00:00")
        return "" if text in ("None", "nan", "<NA>", "NaT") else text
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", INVISIBLE.sub("", cell))
    return " ".join(cell.split())


def fold(name: str) -> str:
    """What is left of a name when letter case, spacing and the width of its letters are overlooked."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
