"""Guess each column's role from its name and its values."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fimlreport.data.cells import Column
from fimlreport.data.dataset import Dataset
from fimlreport.data.validation.labels import GROUP_NAME, SITE_NAME, name_words
from fimlreport.data.visits.days import holds_dates
from fimlreport.data.visits.layout import MAX_VISITS
from fimlreport.engine.arrays import Index
from fimlreport.io import RawTable
from fimlreport.spec import Keys, Spec

PERSON = re.compile(
    r"(.* )?(u?subj(ect)?|participant|patient|pat|pt|person|individual|volunteer|donor|pupil|animal|mouse|record)"
    r"( ?(id|no|nr|number|code))?|p?id"
)
SAMPLE = re.compile(r"(.* )?(id|samples?( ?(id|name))?|barcode|name)")
TIMES = (r"a?visit", r"(.* )?(a?visit ?n?|time ?point|wave|occasion|event name)", r"(.* )?(week|month|day|year|time)s?")
ASSIGNED = re.compile(r"(study )?(arm|treatment|trt|therapy|drug|diet|dose|intervention|genotype)( ?\w{1,4})?|trt.*")
ARM = re.compile(
    rf"{ASSIGNED.pattern}|{GROUP_NAME.pattern}|status|case control|(sample|r) (group|condition)|disease|phenotype"
)
BATCH = re.compile(r"(\w+ )?(batch|plate|lane|plex|mixture|flow ?cell|chip|slide)( \w+)?|tmt( set)?")
POSITION = re.compile(r"(\w+ )?(channel|well|position|fraction|injection|replicate|rep)( \w+)?")  # within a batch
KIN = re.compile(r"(family|fam|litter|cage|household|(twin )?pair|sibship|school)( ?(id|no|nr|number|code))?")
SPLIT = re.compile(r"set|split|fold|partition")
DEATH = re.compile(r"died|dead|death( .*)?|deceased|vital status|dthfl")
DERIVED_ROW = re.compile(r"dtype|redcap repeat instrument")  # filled in only on rows that are not plain observations
COVARIATE = re.compile(r"age( .*)?|sex|gender|bmi|basval|base(line)?( .*)?|.* (bl|base|baseline)")
BOOKKEEPING = re.compile(r"(.* )?(id|index|replicate|rep|order|row|unnamed \d+|elapsed|rel ?days|follow ?up|fu ?time)")
VISIT_SUFFIX = re.compile(
    r"(?P<stem>.*?[\W_]|)(?P<visit>(v|visit|t|time|w|wk|week|d|day|m|mo|month|y|yr|year)["
    r" _.]?\d+|baseline|bl|pre|post)",
    re.IGNORECASE,
)
BARE_CODE = re.compile(r"\w[ _.]?\d+")
NEARLY = 0.9  # of the rows
MOST_LEVELS = 10
SPARSE = 0.25  # of participants by values of time; planned visits fill more of that grid
MOST_COVARIATES = 4
FIRST = 60  # the columns among which ids, visits and groups are looked for


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    words: str
    places: Index  # each row's place among the column's distinct values; -1 where missing
    texts: tuple[str, ...]
    share: float  # of its cells that are numbers
    is_dates: bool = False

    @classmethod
    def of(cls, column: Column) -> "ColumnProfile":
        return cls(
            column.name, name_words(column.name), *column.labels(), column.share_of_numbers(), holds_dates(column)
        )

    @property
    def is_full(self) -> bool:
        return bool((self.places >= 0).all())

    @property
    def tells_of_death(self) -> bool:
        return any(DEATH.fullmatch(text.casefold()) for text in (self.words, *self.texts[:MOST_LEVELS]))

    @property
    def is_group(self) -> bool:
        """Tell whether the column has a few levels, each with several rows."""
        coded = self.share <= 0.5 or len(self.texts) == 2 or bool(ARM.fullmatch(self.words))
        return coded and 1 < len(self.texts) <= min(MOST_LEVELS, len(self.places) / 2)


def columns_of(table: RawTable) -> Dataset:
    """Return the table's columns, before any has a role."""
    return Dataset.of(Spec(outcomes=("",)), table)


def profiles_of(table: RawTable) -> list[ColumnProfile]:
    dataset = columns_of(table)
    names = [name for name in table.header[:FIRST] if name and table.header.count(name) == 1]
    layered = {name for name, layer in zip(table.header, table.layers, strict=False) if layer}
    return [ColumnProfile.of(dataset.columns[name]()) for name in names if name not in layered]


def _combinations(*profiles: ColumnProfile) -> int:
    """Count the distinct combinations of the columns' values."""
    return int((~pd.DataFrame(np.column_stack([each.places for each in profiles])).duplicated()).sum())


def layout_keys(profiles: list[ColumnProfile], any_time: bool = True) -> Keys:
    """Propose `id` and, for a long table, `time`, with a `subset` if each visit has a row for each parameter.

    Without `any_time`, only a column that is named like a time can be one.
    """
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
        days = [each for each in full if each is not who and each.share == 1 and names_a_time(each.name)]
        days += [each for each in full if each.is_dates]
        others = [each for each in few if any_time and len(each.texts) <= MOST_LEVELS and not is_technical(each.words)]
        for time in (*sorted(named, key=lambda each: _is_sparse(who, each)), *others, *days):
            if _combinations(who, time) == rows:
                return {"id": who.name, "time": time.name}
        for time in named:
            for part in (each for each in few if each.share < 1):
                if _combinations(who, time, part) == rows:
                    return {"id": who.name, "time": time.name, "subset": {part.name: [part.texts[0]]}}
        # A few repeats are mistakes. Proposing the layout anyway has them refused by name.
        for time in (*named, *days):
            if len(who.texts) < NEARLY * rows <= _combinations(who, time):
                return {"id": who.name, "time": time.name}
        if len(who.texts) >= NEARLY * rows:
            return {"id": who.name}
    return {}


def _is_sparse(who: ColumnProfile, time: ColumnProfile) -> bool:
    many = len(time.texts) > MOST_LEVELS and len(who.places) < SPARSE * len(who.texts) * len(time.texts)
    return (time.share == 1 or time.is_dates) and (many or len(time.texts) > MAX_VISITS)


def has_actual_times(profiles: list[ColumnProfile], keys: Keys) -> bool:
    """Tell whether `time` is when each participant happened to be seen, and no planned visit."""
    by_name = {each.name: each for each in profiles}
    return keys.get("time") in by_name and _is_sparse(by_name[keys["id"]], by_name[keys["time"]])


def derived_rows(profiles: list[ColumnProfile]) -> list[ColumnProfile]:
    """List the columns that mark rows as carried forward or as repeats of a form, in ADaM and in REDCap."""
    return [each for each in profiles if DERIVED_ROW.fullmatch(each.words) and each.texts and not each.is_full]


def design_keys(profiles: list[ColumnProfile], keys: Keys) -> Keys:
    """Add the predictors to `keys`. In a long table they are columns that belong to the participant."""
    taken = {keys.get("id"), keys.get("time"), keys.get("sample"), *keys.get("subset", ())}
    rest = [each for each in profiles if each.name not in taken]
    if "time" in keys:
        who = next(each for each in profiles if each.name == keys["id"])
        return keys | _predictor_keys([each for each in rest if is_constant_within(each, who)])
    # Rows of one person that no visit tells apart are still not independent.
    people = [each for each in rest if each.is_full and PERSON.fullmatch(each.words)]
    cluster = next((each.name for each in people if 1 < len(each.texts) < len(each.places)), None)
    return keys | {"cluster": cluster} | _predictor_keys([each for each in rest if each.name != cluster])


def names_a_unit(words: str) -> bool:
    """Tell whether a heading says that its rows are people or samples. A bare 'id' does not."""
    return words != "id" and bool(PERSON.fullmatch(words) or re.fullmatch(r"samples?( ?(id|name))?", words))


def is_technical(words: str) -> bool:
    """Tell whether a column says how or where a sample was run, which is never what a study is about."""
    return any(pattern.fullmatch(words) for pattern in (BATCH, POSITION, SITE_NAME, SPLIT))


def names_a_time(name: str) -> bool:
    return any(re.fullmatch(words, name_words(name)) for words in TIMES)


def has_a_side_role(name: str) -> bool:
    """Tell whether a column of numbers is, by its name, something other than an outcome."""
    words = name_words(name)
    patterns = (PERSON, KIN, ARM, COVARIATE, BOOKKEEPING, *TIMES[:2], "(week|month|day|year|time)s?")
    return is_technical(words) or any(re.fullmatch(pattern, words) for pattern in patterns)


def is_constant_within(profile: ColumnProfile, who: ColumnProfile) -> bool:
    filled = profile.places >= 0
    pairs = who.places[filled] * len(profile.texts) + profile.places[filled]
    return len(np.unique(pairs)) == len(np.unique(who.places[filled]))


def _predictor_keys(profiles: list[ColumnProfile]) -> Keys:
    """Choose the focus, and then what was assigned, age and its kin, and the batch.

    No other group is adjusted for: it may be a result of the treatment, as a response or a death is.
    """
    several = [each for each in profiles if 1 < len(each.texts) <= MAX_VISITS]
    batches = [each for each in several if is_technical(each.words) and not POSITION.fullmatch(each.words)]
    usable = [each for each in profiles if np.mean(each.places < 0) < 0.2 and not POSITION.fullmatch(each.words)]
    known = [each for each in usable if COVARIATE.fullmatch(each.words) and (each.is_group or each.share == 1)]
    taken = {each.name for each in (*batches, *known)}
    groups = [each for each in usable if each.is_group and each.name not in taken and not each.tells_of_death]
    groups = [each for each in groups if each.share <= 0.5 or ARM.fullmatch(each.words)]
    groups.sort(key=lambda each: (not ASSIGNED.fullmatch(each.words), not ARM.fullmatch(each.words)))
    assigned = [each for each in groups[1:] if ASSIGNED.fullmatch(each.words)]
    runs = [each for each in batches if BATCH.fullmatch(each.words) and each.is_full]
    runs = [each for each in runs if groups and 4 * len(each.texts) <= len(each.places)]
    # A batch that holds one group only cannot be adjusted for, but its samples are still alike.
    nested = [each for each in runs if is_constant_within(groups[0], each)]
    runs = [each for each in runs if each.name not in {other.name for other in nested}]
    chosen: list[ColumnProfile] = []
    for each in (*groups[:1], *assigned, *known[:MOST_COVARIATES], *runs):
        if len(each.texts) > 1 and not any(is_constant_within(each, other) for other in chosen if other.is_group):
            chosen.append(each)
    coded = {each.name for each in chosen if each.is_group} | {each.name for each in runs}
    return {
        "predictors": [each.name for each in chosen],
        "categorical": {each.name: [] for each in chosen if each.name in coded and each.share > 0.5},
        "explain_by": [each.name for each in batches],
        "block": next((each.name for each in nested if len(each.texts) > len(groups[0].texts)), None),
    }


def visit_columns(names: list[str]) -> dict[str, dict[str, str]]:
    """Map each measurement that has a column for each of several visits to those columns, by visit."""
    stems: dict[str, dict[str, str]] = {}
    for name in names:
        if match := VISIT_SUFFIX.fullmatch(name):
            stems.setdefault(match["stem"], {})[match["visit"]] = name
    # A bare y1, y2 or T3, T4 is as likely to be two assays as two visits.
    stems = {stem: own for stem, own in stems.items() if len(own) > 1 and (stem or not BARE_CODE.fullmatch(min(own)))}
    visits = max((list(found) for found in stems.values()), key=len, default=[])
    return {stem[:-1] or "value": found for stem, found in stems.items() if set(found) == set(visits)}
