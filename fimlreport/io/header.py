"""Find the header among a table's first rows. The study names its columns, so it is the row that holds them."""

from collections.abc import Sequence

from fimlreport.io.numerals import number
from fimlreport.io.table import Expected
from fimlreport.spec.text import fold

WITHIN = 100  # rows
Rows = Sequence[Sequence[str]]


def find_header(rows: Rows, expected: Expected, stated: int | None) -> tuple[int, int]:
    """The header's place in `rows`, and how many of the study's names it holds."""
    names = set(map(fold, expected.names))
    samples = {sample for sample in expected.samples if number(sample) is None}  # a row of counts may look like ids

    def hits(row: Sequence[str]) -> int:
        across = len(samples.intersection(row))
        # One call for the row is much faster than one for each cell.
        return len(names.intersection(fold("\0".join(row)).split("\0"))) + across * (across > 1)

    if stated:
        return stated - 1, hits(rows[stated - 1]) if stated <= len(rows) else 0
    scores = [hits(row) for row in rows]
    first = _first_full(rows)
    if not any(scores):
        return first, 0
    best = scores.index(max(scores))
    # Below a full row, names that run down, or one beside numbers, are the features of a table with samples in columns.
    beside_numbers = any(number(cell) is not None for cell in rows[best][1:20])
    if best > first and scores[best] == 1 and (beside_numbers or scores.count(1) > 1):
        return first, 1
    return best, scores[best]


def _first_full(rows: Rows) -> int:
    """The first row that is nearly as full as the fullest. A matrix's empty corner counts as filled."""
    filled = [sum(map(bool, row)) + (len(row) > 1 and not row[0] and bool(row[1])) for row in rows]
    enough = 0.7 * max(filled, default=0)
    return next((place for place, count in enumerate(filled) if count >= enough), 0)
