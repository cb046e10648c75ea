"""Guess each column's role from its name and its values."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from fimlreport.data.cells import Column
from fimlreport.data.label_slips import GROUP_NAME, SITE_NAME, name_words
from fimlreport.data.layout import MAX_VISITS
from fimlreport.engine.arrays import Index

PERSON = re.compile(
    r"(.* )?(u?subj(ect)?|participant|patient|pat|pt|person|donor|animal|mouse|record)( ?(id|no|nr|number))?|p?id"
)
SAMPLE = re.compile(r"(.* )?(id|samples?( ?(id|name))?|barcode|name)")
TIMES = (r"a?visit", r"(.* )?(a?visit ?n?|time ?point|wave|occasion|event name)", r"(.* )?(week|month|day|year|time)s?")
ARM = re.compile(rf"{GROUP_NAME.pattern}|trt.*|therapy|drug|diet|genotype|dose|status")
COVARIATE = re.compile(r"age( .*)?|sex|gender|bmi|basval|base(line)?( .*)?|.* (bl|base|baseline)")
BOOKKEEPING = re.compile(r"(.* )?(id|index|replicate|rep|order|row|unnamed \d+|elapsed|rel ?days|follow ?up)")
VISIT_SUFFIX = re.compile(
    r"(?P<stem>.*?[\W_]|)(?P<visit>(v|visit|t|time|w|wk|week|d|day|m|mo|month|y|yr|year)["
    r" _.]?\d+|baseline|bl|pre|post)",
    re.IGNORECASE,
)
NEARLY = 0.9  # of the rows
MOST_LEVELS = 10
MOST_PREDICTORS = 4
FIRST = 60  # the columns among which ids, visits and groups are looked for


@dataclass(frozen=True)
class Profile:
    name: str
    words: str
    places: Index  # each row's place among the column's distinct values; -1 where missing
    texts: tuple[str, ...]
    share: float  # of its cells that are numbers

    @classmethod
    def of(cls, column: Column) -> "Profile":
        return cls(column.name, name_words(column.name), *column.labels(), column.share_of_numbers())

    @property
    def is_full(self) -> bool:
        return bool((self.places >= 0).all())

    @property
    def is_group(self) -> bool:
        """A few levels, each with several rows."""
        coded = self.share <= 0.5 or len(self.texts) == 2 or bool(ARM.fullmatch(self.words))
        return coded and 1 < len(self.texts) <= min(MOST_LEVELS, len(self.places) / 2)


def _combinations(*profiles: Profile) -> int:
    joint = np.zeros(len(profiles[0].places), np.intp)
    for profile in profiles:
        joint = np.unique(joint * (len(profile.texts) + 1) + profile.places + 1, return_inverse=True)[1]
    return int(joint.max()) + 1


def layout_keys(profiles: list[Profile]) -> dict[str, Any]:
    """`id`; and for a long table `time`, with a `subset` if each visit has a row for each of several parameters."""
    full = [each for each in profiles if each.is_full]
    ids = [each for pattern in (PERSON, SAMPLE) for each in full if pattern.fullmatch(each.words)]
    ids += [each for each in full[:1] if each.share < 1 and len(each.texts) > MOST_LEVELS]
    ids += [each for each in full[:1] if each.texts == tuple(map(str, range(1, len(each.places) + 1)))]
    for who in ids:
        rows = len(who.places)
        if len(who.texts) == rows:
            return {"id": who.name}
        few = [each for each in full if each is not who and 1 < len(each.texts) <= MAX_VISITS]
        named = [each for words in TIMES for each in few if re.fullmatch(words, each.words)]
        for time in (*named, *(each for each in few if len(each.texts) <= MOST_LEVELS)):
            if _combinations(who, time) == rows:
                return {"id": who.name, "time": time.name}
        for time in named:
            for part in (each for each in few if each.share < 1):
                if _combinations(who, time, part) == rows:
                    return {"id": who.name, "time": time.name, "subset": {part.name: [part.texts[0]]}}
        # A few repeats are slips. Proposing the layout anyway has them refused by name.
        for time in named:
            if len(who.texts) < NEARLY * rows <= _combinations(who, time):
                return {"id": who.name, "time": time.name}
        if len(who.texts) >= NEARLY * rows:
            return {"id": who.name}
    return {}


def has_a_side_role(name: str) -> bool:
    """Whether a column of numbers is, by its name, something other than an outcome."""
    words = name_words(name)
    patterns = (PERSON, ARM, COVARIATE, BOOKKEEPING, SITE_NAME, *map(re.compile, TIMES[:2]))
    return any(pattern.fullmatch(words) for pattern in patterns) or bool(
        re.fullmatch("(week|month|day|year|time)s?", words)
    )


def is_constant_within(profile: Profile, who: Profile) -> bool:
    filled = profile.places >= 0
    pairs = who.places[filled] * len(profile.texts) + profile.places[filled]
    return len(np.unique(pairs)) == len(np.unique(who.places[filled]))


def predictor_keys(profiles: list[Profile]) -> dict[str, Any]:
    """A treatment first, since the first predictor is the focus; then other groups, and age and its kin."""
    batches = [each for each in profiles if SITE_NAME.fullmatch(each.words) and 1 < len(each.texts) <= MAX_VISITS]
    batch_names = [each.name for each in batches]
    usable = [each for each in profiles if each.name not in batch_names and np.mean(each.places < 0) < 0.2]
    groups = sorted((each for each in usable if each.is_group), key=lambda each: not ARM.fullmatch(each.words))
    groups = [each for each in groups if each.share <= 0.5 or has_a_side_role(each.name)]
    numbers = [each for each in usable if each.share == 1 and len(each.texts) > 2 and COVARIATE.fullmatch(each.words)]
    chosen: list[Profile] = []
    for each in (*groups[:1], *numbers[:2], *groups[1:]):
        if not any(_combinations(each, other) == len(other.texts) for other in chosen if other.is_group):
            chosen.append(each)
    chosen = chosen[:MOST_PREDICTORS]
    return {
        "predictors": [each.name for each in chosen],
        "categorical": {each.name: [] for each in chosen if each.is_group and each.share > 0.5},
        "explain_by": batch_names,
    }


def visit_columns(names: list[str]) -> dict[str, dict[str, str]]:
    """For each measurement that has a column for each of several visits, those columns by visit."""
    stems: dict[str, dict[str, str]] = {}
    for name in names:
        if match := VISIT_SUFFIX.fullmatch(name):
            stems.setdefault(match["stem"], {})[match["visit"]] = name
    # A bare y1, y2 or T3, T4 is as likely to be two assays as two visits.
    stems = {
        stem: found
        for stem, found in stems.items()
        if len(found) > 1 and (stem or not re.fullmatch(r"\w\d+", min(found)))
    }
    visits = max((list(found) for found in stems.values()), key=len, default=[])
    return {stem[:-1] or "value": found for stem, found in stems.items() if set(found) == set(visits)}
