"""The order of visits, and their places in time, from their names."""

import re
from collections.abc import Sequence

from fimlreport.data.visits.units import DAYS_IN, SPELLINGS
from fimlreport.io.numerals import number

DAYS = {"min|mins|minutes?": 1 / 1440} | {spelt: DAYS_IN[unit] for unit, spelt in SPELLINGS.items()}
STAGES = {
    "screening|screen|scr|enrol+ment": -3,
    "run ?in": -2,
    "baseline|base|bl|bsl|pre|before|pre ?(dose|treatment|test|op)|randomi[sz]ation": -1,
    "post|after|post ?(dose|treatment|test|op)|eot|end of treatment": 1,
    "follow ?up|fu": 2,
    "eos|end of study|final": 3,
}
NUMBER = r"\d+(?:[.,]\d+)?"


def _plain(name: str) -> str:
    """Return the name in lower case, with a hyphen kept only where it is a minus sign (Day -7, not Day-7)."""
    return re.sub(r"[\s_]+|(?<=\w)-|-(?!\d)", " ", name.casefold()).strip()


def _stage(name: str) -> int:
    return next((stage for words, stage in STAGES.items() if re.fullmatch(words, _plain(name))), 0)


def _positions(names: Sequence[str]) -> list[tuple[float, ...]] | None:
    """Return numbers that order `names`: their values, their days, or the numbers in a wording that all share."""
    values = [number(name, ",") for name in names]
    if None not in values:
        return [(value or 0.0,) for value in values]
    plain = [_plain(name) for name in names]
    numbers = [tuple(float(text.replace(",", ".")) for text in re.findall(f"-?{NUMBER}", name)) for name in plain]
    wordings = [re.sub(rf"-?{NUMBER}|[\s.]", "", name) for name in plain]
    if not all(numbers):
        return None
    if any(re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d+", name) for name in names):
        return None  # day first or month first
    if len({wording.removesuffix("s") for wording in wordings}) == 1:
        return numbers
    units = [next((days for words, days in DAYS.items() if re.fullmatch(words, wording)), 0) for wording in wordings]
    return [(found[0] * unit,) for found, unit in zip(numbers, units, strict=True)] if all(units) else None


def natural_order(names: Sequence[str]) -> tuple[str, ...] | None:
    """Return `names` in order of time, or None if they do not tell it."""
    if len(names) == 1:
        return tuple(names)
    timed = [name for name in names if not _stage(name)]
    positions = _positions(timed)
    if positions is None:
        return None
    at = dict(zip(timed, positions, strict=True))
    keys = {name: (_stage(name), at.get(name, ())) for name in names}
    if any(position[0] < 0 for position in positions):  # Day -7 comes before Baseline
        keys |= {name: (0, (-1e-9,)) for name in names if _stage(name) == -1}
    return tuple(sorted(names, key=keys.__getitem__)) if len(set(keys.values())) == len(names) else None


def visit_times(names: Sequence[str]) -> tuple[float, ...] | None:
    """Return each visit's numeric value, with Baseline at 0; or None if one has none, or two share one."""
    timed = [name for name in names if _stage(name) != -1]
    positions = _positions(timed)
    if positions is None or any(len(position) != 1 for position in positions):
        return None
    at = dict(zip(timed, positions, strict=True))
    times = tuple(at.get(name, (0.0,))[0] for name in names)
    return times if len(set(times)) == len(times) else None
