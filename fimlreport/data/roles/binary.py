"""Columns with two values: an outcome as 0 and 1, whose means are proportions, and which level is the event."""

import re
from dataclasses import replace

import numpy as np

from fimlreport.data.cells import Column
from fimlreport.data.validation.labels import name_words
from fimlreport.data.variables import scale_of
from fimlreport.engine.arrays import Array
from fimlreport.notes import Note, info

YES = ("yes", "y", "true", "t", "positive", "pos", "present")
NO = ("no", "n", "false", "f", "negative", "neg", "absent")
ANSWERS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")


def only_answers(column: Column) -> bool:
    """Say whether the column's text is all yes and no, or the like."""
    if column.cells.dtype != object:
        return False
    strays = column.numbers_and_text()[1]
    places, texts = column.labels()
    return all(texts[place].casefold() in ANSWERS for place in np.unique(places[strays]))


def answers_as_numbers(column: Column) -> Column:
    """Return the column with yes and no, or the like, as 1 and 0. Other text stays, to be refused where it stands."""
    if column.cells.dtype != object:
        return column
    places, texts = column.labels()
    answers = [ANSWERS.get(text.casefold()) for text in texts]
    if not {"0", "1"} <= {*answers, *texts} or not any(answers):
        return column
    cells = np.array([*(answer or text for answer, text in zip(answers, texts, strict=True)), None], object)
    coded = replace(column, cells=cells[places], codes=())
    # Among measurements, a word such as 'negative' is no answer to a question.
    return coded if np.isin(np.nan_to_num(coded.numbers_and_text()[0]), (0, 1)).all() else column


def event_of(column: Column, values: Array) -> str:
    """Return the value that a proportion counts, as `column` spells it, if `values` are 0 and 1, or 1 and 2."""
    if scale_of(values) != "binary" or (float(np.nanmin(values)), float(np.nanmax(values))) not in ((0, 1), (1, 2)):
        return ""
    spelt = column.labels()[1] if column.cells.dtype == object else ()
    words = {text.casefold() for text in spelt}
    return next((word for word in YES if word in words), f"{np.nanmax(values):g}")


def coding_notes(column: Column, event: str) -> list[Note]:
    notes = []
    if event == "2":
        message = f"{column.name} takes only the values 1 and 2, so it is analysed as the proportion with 2."
        notes.append(info("binary_recoded", f"{message} 'as_is' keeps the codes."))
    if column.transform:
        message = f"{column.name} is binary, so its {column.transform} transform was not applied"
        notes.append(info("binary_transform", f"{message}: it would only rescale the differences in proportions."))
    return notes


EVENT = re.compile(
    r"yes|true|pos(itive)?|present|cases?|patients?|affected|diseased?|ill|sick|infected|cancer|tumou?r|malignant|"
    r"abnormal|respon(ders?|ded|se|sive)|success(ful)?|cured?|dead|died|deaths?|deceased|expired|events?|"
    r"fail(ed|ure)|relapsed?|recurr(ed|ence|ent)|progress(ed|ion|or|ive)|convert(ed|er)"
)
NO_EVENT = re.compile(
    r"no|none|false|neg(ative)?|absent|controls?|ctrl|ctl|hc|healthy|normal|benign|alive|living|"
    r"surviv(ed|ors?|ing)|censor(ed)?|stable"
)
NEGATIONS = {"non", "no", "not", "never", "without", "free"}
PREFIX = re.compile(r"(?:non|un)(.+)")
# Such short names say which is the event only beside each other: F is false beside T, but not beside M.
PAIRS = {("0", "1"), ("n", "y"), ("f", "t"), ("nr", "r")}


def event_place(levels: tuple[str, ...]) -> int | None:
    """Return the place of the event among two levels, or None if their names do not say.

    One name is enough: beside 'control' the other level is the event, whatever it is called.
    """
    first, second = (level.casefold() for level in levels)
    if (first, second) in PAIRS or (second, first) in PAIRS:
        return int((first, second) in PAIRS)
    if first[:-1] == second[:-1] and {first[-1:], second[-1:]} == {"-", "+"}:  # as in HIV- and HIV+
        return int(second.endswith("+"))
    scores = [_says_event(level) for level in levels]
    return None if scores[0] == scores[1] else int(scores[1] > scores[0])


def _says_event(level: str) -> int:
    """Return 1 for the name of an event, -1 for that of its absence, and 0 for one that says neither or both."""
    words = name_words(level).split()
    stems = [_stem(word) for word in words]
    negated = stems != words or (len(words) > 1 and not NEGATIONS.isdisjoint(words))
    stems = [stem for stem in stems if not (negated and stem in NEGATIONS)]
    score = int(any(map(EVENT.fullmatch, stems))) - int(any(map(NO_EVENT.fullmatch, stems)))
    if negated:  # 'not alive' is an event; 'no relapse' and 'non-smoker' are not
        return 1 if score < 0 else -1
    return score


def _stem(word: str) -> str:
    """Strip the negating prefix from a word such as 'nonresponder' or 'unaffected'. 'unknown' keeps its own."""
    match = PREFIX.fullmatch(word)
    is_negation = match and (EVENT.fullmatch(match[1]) or NO_EVENT.fullmatch(match[1]) or word.startswith("non"))
    return match[1] if match and is_negation and word != "none" else word
