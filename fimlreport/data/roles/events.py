"""Which of a binary response's two levels is the event, by what their names say."""

import re

from fimlreport.data.validation.names import name_words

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
PAIRS = {("0", "1"), ("n", "y"), ("f", "t"), ("nr", "r"), ("-", "+")}


def event_place(levels: tuple[str, ...]) -> int | None:
    """The place of the event among two levels; None if their names do not say.

    One name is enough: beside 'control' the other level is the event, whatever it is called.
    """
    first, second = (level.casefold() for level in levels)
    if (first, second) in PAIRS or (second, first) in PAIRS:
        return int((first, second) in PAIRS)
    scores = [_says_event(level) for level in levels]
    return None if scores[0] == scores[1] else int(scores[1] > scores[0])


def _says_event(level: str) -> int:
    """1 for the name of an event, -1 for that of its absence, and 0 for one that says neither or both."""
    words = name_words(level).split()
    stems = [_stem(word) for word in words]
    negated = stems != words or (len(words) > 1 and not NEGATIONS.isdisjoint(words))
    stems = [stem for stem in stems if not (negated and stem in NEGATIONS)]
    score = int(any(map(EVENT.fullmatch, stems))) - int(any(map(NO_EVENT.fullmatch, stems)))
    if negated:  # 'not alive' is an event; 'no relapse' and 'non-smoker' are not
        return 1 if score < 0 else -1
    return score


def _stem(word: str) -> str:
    """'nonresponder' and 'unaffected' without their prefix. 'unknown' keeps its own."""
    match = PREFIX.fullmatch(word)
    is_negation = match and (EVENT.fullmatch(match[1]) or NO_EVENT.fullmatch(match[1]) or word.startswith("non"))
    return match[1] if match and is_negation and word != "none" else word
