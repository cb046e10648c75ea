"""Texts that would be taken for levels or for ids but probably are not meant so, and what a column's name says."""

import re
from dataclasses import replace

import numpy as np

from fimlreport.data.cells import PREDICTING, Column, natural_key
from fimlreport.engine.arrays import Index
from fimlreport.errors import InputError
from fimlreport.spec.text import fold

_CODE = r"( ?(id|no|nr|num|number|code|cd|n))?"
SITE_NAME = re.compile(
    r"(study |clinical |trial |seq |ms |assay )?(site|cent(er|re)|clinic|hospital|institution|investigator|country|"
    rf"region|batch|plate|lane|lab|operator|cage|race|ethnicity){_CODE}"
)
GROUP_NAME = re.compile(rf"(study |treatment )?(arm|group|treatment|trt|cohort|diagnosis|subtype|condition){_CODE}")


def name_words(name: str) -> str:
    """Split a column's name into words in lower case, so that 'siteID' and 'site_id' both give 'site id'."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/. ]\d\d?[-/.]|[-/. ]?[A-Za-z]{3}[-/. ]?)\d\d(\d\d)?)([ T].*)?"
    r"|\d+ days?( [\d:.]+)?"
)
DRESSED_NUMBER = re.compile(r"(?!\(.*,.*[\])]$)[<>~≈$€£(]? ?[-+−]?\d[\d.,' ]*\D{0,12}")  # but no band, as (20,40]
MOST_GROUPS = 12  # a column with more texts than this, all like numbers, is a measurement


def code_levels(column: Column) -> Column:
    """Return the column with its numbers as levels, if its name says that they are batches or sites."""
    if column.order or column.transform or not SITE_NAME.fullmatch(name_words(column.name)):
        return column
    return replace(column, order=tuple(sorted(column.labels()[1], key=natural_key)))


def refuse_odd_labels(column: Column, declared: tuple[str, ...] | None) -> None:
    """Refuse ids or levels that are probably mistyped. `declared` is the column's entry in 'categorical', if any."""
    if column.cells.dtype != object or declared:
        return
    if column.role == "id":
        _refuse_ids_in_two_cases(column)
    elif column.role in PREDICTING and column.share_of_numbers() <= 0.5:
        if declared is None and not column.order:
            _refuse_quantities(column)
        _refuse_near_levels(column)


def refuse_unmerged_cells(column: Column) -> None:
    """Refuse a group that is written once for each equal run of rows, as merged cells are once saved as text."""
    filled = np.flatnonzero(column.labels()[0] >= 0)
    runs = np.diff(filled, append=len(column.cells))
    if len(filled) > 1 and filled[0] == 0 and runs[0] > 2 and (runs == runs[0]).all():
        raise InputError(
            f"{column.place(0)}: only the first of every {runs[0]} rows has a value, as merged cells leave when a"
            f" workbook is saved in another format. Give the workbook itself, or fill in each row. If the others are"
            f" really unknown, add 'as_is: [{column.name}]'."
        )


def _refuse_ids_in_two_cases(column: Column) -> None:
    ids = column.labels()[1]
    joined = "".join(ids)
    if joined in (joined.upper(), joined.lower()):
        return
    first: dict[str, str] = {}
    for text in ids:
        if (other := first.setdefault(text.casefold(), text)) != text:
            raise InputError(
                f"{column.place(column.first_row(text))}: the ids '{text}' and '{other}' differ only in letter "
                f"case. Spell them alike or, if they are two participants, add 'as_is: [{column.name}]'."
            )


def _refuse_quantities(column: Column) -> None:
    texts = column.labels()[1]
    advice = f"If each is a group, add 'categorical: {{{column.name}: []}}'."
    if len(texts) > 2 and all(map(DATE.fullmatch, texts[:50])):
        raise InputError(
            f"{column.table}: the predictor '{column.name}' holds dates or times, such as '{texts[0]}'. Use a number "
            f"in their place, such as the days since the study began. {advice}"
        )
    if len(texts) > MOST_GROUPS and all(map(DRESSED_NUMBER.fullmatch, texts[:50])):
        column.numbers(f" Keep units and other marks out of the cells. {advice}")


def _refuse_near_levels(column: Column) -> None:
    """Refuse two levels that differ only in punctuation.

    Those that differ in case alone are merged later. Signs at the end are left alone: HER2- is not HER2.
    """
    first: dict[str, str] = {}
    for text in column.labels()[1]:
        bare = re.sub(r"\x1b\[[\d;]*m|(?<=[^\W\d])[-_](?=[^\W\d])|[.,;]$", "", fold(text))
        if (other := first.setdefault(bare, text)).casefold() != text.casefold():
            raise InputError(
                f"{column.table}: '{other}' (row {_line(column, other)}) and '{text}' (row {_line(column, text)}) in "
                f"column '{column.name}' look like one level. Spell them alike or, if they are two, add "
                f"'as_is: [{column.name}]'."
            )


def _line(column: Column, text: str) -> int:
    return int(column.lines[column.first_row(text)])


def refuse_doubtful_levels(column: Column, counts: Index) -> None:
    """Refuse a stray mark, or Aa beside aa, among a predictor's undeclared levels, which occur `counts` times."""
    found = column.labels()[1]
    advice = f"list the levels in 'categorical: {{{column.name}: [...]}}'"
    marks = [text for text in found if not any(map(str.isalnum, text))]
    if len(marks) == 1 and len(found) > 2:
        raise InputError(
            f"{column.place(column.first_row(marks[0]))}: '{marks[0]}' would be a level. If it means not"
            f" recorded, add it to 'missing'; if it is a level, {advice}."
        )
    # Alleles differ by case, and so do M and m typed by two people. Words that do are one level.
    short: dict[str, int] = {}
    for place, text in enumerate(found):
        other = short.setdefault(text.casefold(), place)
        if other != place and len(text) <= 3 and min(counts[[other, place]]) > max(counts[[other, place]]) / 5:
            raise InputError(
                f"{column.table}: '{column.name}' has both '{found[other]}' and '{text}', often. To say whether they "
                f"are one level or two, {advice}."
            )
