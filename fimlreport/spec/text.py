"""Bytes become text, and text loses the differences that nobody means."""

import re
import unicodedata
from typing import Any

from fimlreport.spec.options import as_text

ENCODINGS = {"utf-8": "UTF-8", "utf-16le": "UTF-16", "utf-16be": "UTF-16", "cp1252": "Windows-1252"}
MISSING_WORDS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", ".", "null", "#null!"})
PUNCTUATION = re.compile(r"[^\w\0]+|_")  # a null may part the headings of a whole row
INVISIBLE = re.compile("[\0\u200b\ufeff]")


def decode(content: bytes) -> tuple[str, str]:
    """Return the text and the name of its encoding: the one that a byte-order mark gives, UTF-8 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if not content:
        return "", ""
    found = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    return found.unicode_markup or "", ENCODINGS.get(found.original_encoding or "", found.original_encoding or "")


def tidy(cell: Any) -> str:
    """Return a cell as it looks: single spaces, composed accents, no time of midnight, and empty if missing."""
    if not isinstance(cell, str):
        text = as_text(cell).removesuffix(" 00:00:00")
        return "" if text in ("None", "nan", "<NA>", "NaT") else text
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", INVISIBLE.sub("", cell))
    return " ".join(cell.split())


def squeeze(heading: str) -> str:
    """Return a heading's letters and digits in lower case, which is all that R and its kin leave as they were."""
    return PUNCTUATION.sub("", heading.casefold())


def fold(name: str) -> str:
    """Return what is left of a name when letter case, spacing and the width of its letters are overlooked."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
