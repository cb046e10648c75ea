"""Numbers as people type them: decimal marks, and marks between thousands."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, zip_longest

from fimlreport.spec.source import Source

OTHER = {".": ",", ",": "."}
EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 may be a little over one, or over a thousand
GROUPED = {
    mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}([{OTHER[mark]} '’])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d+)?")
    for mark in OTHER
}
FRACTION = {mark: re.compile(rf"[-+−]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?") for mark in OTHER}
SAMPLED_CELLS = 3000
NO_MEASUREMENT = frozenset({"none", "missing", "-", "--", "–", "—", "?"})  # in a predictor these may be a level, or 0


def number(text: str, decimal: str = ".") -> float | None:
    """Return the number that `text` spells, or None."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text) if text.isdecimal() or "．" in text else text.replace("−", "-")
    try:
        return None if "_" in text else float(text.replace(decimal, "."))
    except ValueError:
        return None


def column_numbers(texts: Sequence[str], decimal: str, thousands: str) -> list[float | None]:
    """Parse a column. A single mark before three digits groups thousands only if the column or a key says so."""
    other = OTHER[decimal]
    values = [None if other in text and EITHER.fullmatch(text) else number(text, decimal) for text in texts]
    grouped = {
        place: match
        for place, value in enumerate(values)
        if value is None and (match := GROUPED[decimal].fullmatch(texts[place]))
    }
    settled = {thousands, *(match[1] for match in grouped.values() if not EITHER.fullmatch(match[0]))}
    for place, match in grouped.items():
        if match[1] in settled:
            values[place] = number(match[0].replace(match[1], ""), decimal)
    return values


def decimal_mark(rows: Sequence[Sequence[str]], source: Source, semicolons: bool = False) -> str:
    """Return the decimal mark of most of those cells that can be read in one way only."""
    if source.decimal or source.thousands:
        return source.decimal or OTHER[source.thousands or ""]
    cells = list(islice((cell for row in rows for cell in row[:100] if "," in cell or "." in cell), SAMPLED_CELLS))
    if not semicolons and not any("," in cell for cell in cells):
        return "."
    sure = [cell for cell in cells if not EITHER.fullmatch(cell)]
    points = sum(bool(FRACTION["."].fullmatch(cell) or ("," in cell and GROUPED["."].fullmatch(cell))) for cell in sure)
    commas = sum(bool(FRACTION[","].fullmatch(cell) or ("." in cell and GROUPED[","].fullmatch(cell))) for cell in sure)
    if points != commas or not semicolons:
        return "," if commas > points else "."
    # Semicolons suggest decimal commas, unless there are points and nothing hints that those group thousands.
    columns = islice(zip_longest(*rows, fillvalue=""), 100)
    dotted = [column for column in columns if any("." in cell and EITHER.fullmatch(cell) for cell in column)]
    return "." if dotted and not any(cell.isdigit() and len(cell) > 1 for each in dotted for cell in each) else ","
