"""Match a layer's sample names to the main table's, and say why those that fail to match do."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product

from fimlreport.io import RawTable
from fimlreport.spec.text import fold

RAW_FILE = re.compile(r"^.*[\\/]|(\.(raw|mzml|mzxml|d|dia|wiff2?|htrms|bam|sam|cel|fastq|fq|gz))+$", re.IGNORECASE)


def _bare(name: str) -> str:
    """Undo what R does to a name (X1.a for 1-a), and what a spreadsheet does to a number (7 for 007)."""
    name = re.sub(r"^x(?=\d)|\.0$", "", fold(RAW_FILE.sub("", name)))
    return " ".join(piece.lstrip("0") or "0" for piece in re.findall(r"\d+|[^\W\d_]+", name))


SAFE: dict[str, Callable[[str], str]] = {
    "letter case or spaces": fold,
    "a file's folder or extension": lambda name: fold(RAW_FILE.sub("", name)),
}
LOOSE: dict[str, Callable[[str], str]] = {"leading zeros, punctuation or R's leading X": _bare}


def rules(match: str | None) -> dict[str, Callable[[str], str]]:
    return {} if match == "exact" else SAFE | LOOSE if match == "loose" else SAFE


def pair(
    names: Iterable[str], known: Iterable[str], overlooked: dict[str, Callable[[str], str]]
) -> dict[str, tuple[str, str]]:
    """Map `names` one to one to their known names, each with the difference that was overlooked."""
    left, right = set(names) - {""}, set(known) - {""}
    pairs = {name: (name, "") for name in left & right}
    for difference, rule in overlooked.items():
        free = right - {partner for partner, _ in pairs.values()}
        if not free or len(pairs) == len(left):
            break
        ours = _by_key(left - pairs.keys(), rule)
        theirs = _by_key(free, rule)
        pairs |= {name: (theirs[key], difference) for key, name in ours.items() if key and name and theirs.get(key)}
    return pairs


def best_naming(table: RawTable, known: Collection[str]) -> list[str]:
    """Return the samples' names, in that one of the file's ways of naming them which matches the most of `known`."""
    best = max([table.texts(0), *table.aliases], key=lambda names: len(pair(names, known, SAFE)))
    # R respells a path, so that 'D:/runs/S1.raw' has no folder to overlook, but all names start and end alike.
    if not pair(best, known, SAFE) and len(found := affixes(best, frozenset(known))) == 1:
        start, end = found[0]
        if all(name.startswith(start) and name.endswith(end) for name in best):
            return [name.removeprefix(start).removesuffix(end) for name in best]
    return best


def _by_key(names: Iterable[str], rule: Callable[[str], str]) -> dict[str, str]:
    """Map each name's key under `rule` to that name. A key that two names share stands for neither."""
    found: dict[str, str] = {}
    for name in names:
        key = rule(name)
        found[key] = "" if key in found else name
    return found


def affixes(header: Sequence[str], known: frozenset[str]) -> list[tuple[str, str]]:
    """List what stands before and after most samples' names in a header, as in 'Abundance: S1' or 'S1 Area'."""
    counts = Counter[tuple[str, str]]()
    for title in header:
        gaps = list(re.finditer(r"[\W_]+", title))[:20]
        spans = product([0, *(gap.end() for gap in gaps)], [len(title), *(gap.start() for gap in reversed(gaps))])
        counts.update([(title[:start], title[end:]) for start, end in spans if title[start:end] in known][:1])
    return [affix for affix, count in counts.items() if count > max(len(known) / 2, 1)]
