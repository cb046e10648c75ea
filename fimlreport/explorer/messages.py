"""Messages are written for those who edit a study file. Here they come to name controls, and offer their remedies.

A message quotes a key as 'key', and a setting as 'key: value' in the study file's syntax.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from fimlreport.errors import InputError, RunError
from fimlreport.explorer.choices import ONE_COLUMN
from fimlreport.explorer.labels import READING, Place, label_of, quoted_label, word_of
from fimlreport.explorer.state import data_file
from fimlreport.notes import listed
from fimlreport.spec import Keys, Spec
from fimlreport.spec.source import Source
from fimlreport.spec.study_file import parse_yaml

QUOTED = re.compile(
    r"(?P<verb>\b(?:[Aa]dd|[Gg]ive(?: the file| the layer| it)?) )?"
    r"(?<!\w)'(?P<key>[a-z_]+)(?:: (?P<value>[^']*))?'(?!\w)"
)
NOT_A_KEY = re.compile(r"(column|names|has|mean|be|participant) $")  # what follows is the user's own text
NOT_ADVICE = re.compile(r"([Ll]eave out|without|as in|take) $")
NEED_MORE = ("data", "id")  # Advice on these goes with a choice that only the user can make.
ADDED_TO = ("as_is", "auxiliary")  # A remedy extends these lists, and replaces any other.
USERS_OWN = {*ONE_COLUMN, "focus", "baseline", "reference", "sheet"}  # Their values are names, and no fixed words.
IN_CODE = {
    r"run 'fimlreport init' on (\S+?)\.(\s|$)": r"choose \1 under “Data”, and press Start afresh.\2",
    r"The first of 'predictors' is the one": "The column under 'focus' is the one",
    r"with the first in 'categorical'": "with the level under “Reference group”",
    r"put ('trend: linear') in their place": r"give \1",
    r"With no 'predictors'": "With no 'focus'",
    r" ?in a study without 'screen', or with Screen\.feature\(name, \.\.\.\)": " open one from “Top features”",
    r"(?<=\w): \{[^']*\}\.$": ".",  # the example that ends a key's description
}


def message_of(error: Exception) -> str:
    """Put any error in one line, since no cell is there to show a traceback."""
    return str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {error}"


@dataclass(frozen=True)
class Mention:
    """A key that a message quotes, with any value that it gives it."""

    place: Place
    value: Any

    @property
    def is_about_a_file(self) -> bool:
        return self.place[0] not in Spec.model_fields

    def phrase(self, verb: str = "") -> str:
        """Put it in words or, given a verb, as something to do."""
        label = quoted_label(self.place) + (f" (under “{READING}”)" if self.is_about_a_file else "")
        if self.value is None or self.value == {}:
            return verb + label
        if self.value == "true":
            said = f"tick {label}" if verb else label
        elif isinstance(self.value, str) and not _is_mapping(self.place):
            word = self.value if self.place[-1] in USERS_OWN else word_of(self.value)
            said = f"set {label} to {word}" if verb else f"{label} set to {word}"
        else:
            value = list(self.value) if self.place == ("windows",) and isinstance(self.value, dict) else self.value
            said = f"{'add ' if verb else ''}{in_words(value, self.place)} under {label}".strip()
        return said[0].upper() + said[1:] if verb[:1].isupper() else said


def _is_mapping(place: Place) -> bool:
    return place[0] in Spec.model_fields and Spec.model_fields[place[0]].default == {}


def in_words(value: Any, place: Place) -> str:
    """Return the value of the key at `place` without brackets or colons."""
    if isinstance(value, dict):
        if place[0] == "layers":
            return listed(map(str, value.values()))
        names = {name: label_of((*place, name)).lower() if name in fields_of(place[0]) else name for name in value}
        return listed(f"{in_words(each, place)} for {names[name]}" if each else name for name, each in value.items())
    return listed(in_words(each, place) for each in value) if isinstance(value, list) else str(value)


def fields_of(key: str) -> Collection[str]:
    """Return the keys of the group that stands under `key`, if one does."""
    kinds = get_args(Spec.model_fields[key].annotation) if key in Spec.model_fields else ()
    return [name for kind in kinds for name in getattr(kind, "model_fields", ())]


def _mention(found: re.Match[str], columns: Collection[str]) -> Mention | None:
    """Read what a message quotes. Return None if that is no key, but a column or a cell."""
    key = found["key"]
    text = found["value"]
    if text is None:
        is_subject = re.match(r" (names|needs?|is needed|cannot)\b", found.string[found.end() :])
        if NOT_A_KEY.search(found.string[: found.start()]) or (key in columns and not is_subject):
            return None
    if key not in Spec.model_fields and key not in Source.model_fields:
        groups = [group for group in Spec.model_fields if key in fields_of(group)]
        if not groups or (text is None and "_" not in key):
            return None
        return Mention((groups[0], key), text)
    place: Place = (key,)
    if text is not None and (inner := text.partition(": "))[0] in fields_of(key):
        place = (key, inner[0])
        text = inner[2] or None
    with suppress(InputError):
        return Mention(place, text and parse_yaml(text, ""))
    return Mention(place, text)


def plain(message: str, columns: Collection[str] = ()) -> str:
    """Return the message with the labels of controls in place of keys, and words in place of settings."""

    def reworded(found: re.Match[str]) -> str:
        mention = _mention(found, columns)
        # In "if so, add this; if not, 'as_is: [x]'", the second takes the verb of the first.
        is_implied = mention and mention.value and re.search(r"[;,] (if|for) [^,;]*, $", found.string[: found.start()])
        return mention.phrase(found["verb"] or ("add " if is_implied else "")) if mention else found[0]

    if "'" not in message:
        return message
    for pattern, words in IN_CODE.items():
        message = re.sub(pattern, words, message)
    return QUOTED.sub(reworded, message)


def keys_named(message: str, columns: Collection[str]) -> list[str]:
    """Return the study's keys that a message names, in order."""
    mentions = filter(None, (_mention(found, columns) for found in QUOTED.finditer(message)))
    return ["data" if each.is_about_a_file else each.place[0] for each in mentions]


def remedies(message: str, keys: Keys) -> Iterator[tuple[str, Keys]]:
    """Yield each setting that a message advises, in words and as changes to `keys`. Those joined by 'and' are one."""
    advice: list[list[Mention]] = []
    end = -1
    for found in QUOTED.finditer(message):
        mention = _mention(found, ())
        lead = message[: found.start()]
        if not mention or mention.value is None or len(mention.place) > 1 or mention.is_about_a_file:
            continue
        is_partial = mention.place[0] in NEED_MORE or re.search(r"\.\.\.|NO_EVENT|OUTCOME|\{\}", found[0])
        if is_partial or not (lead or found["verb"]) or NOT_ADVICE.search(lead):
            continue
        if end >= 0 and message[end : found.start()] == " and ":
            advice[-1].append(mention)
        else:
            advice.append([Mention(("screen",), None)] if lead.endswith("leave out 'screen', and ") else [])
            advice[-1].append(mention)
        end = found.end()
    for mentions in advice:
        changes = {each.place[0]: _merged(each.place[0], keys, each.value) for each in mentions}
        if _is_a_change(keys, changes):
            said = ", and ".join(each.phrase("add ") for each in mentions if each.value is not None)
            yield said[0].upper() + said[1:], changes


def _merged(key: str, keys: Keys, value: Any) -> Any:
    """Return the key's value once the advice is added to what it has."""
    if key == "layers" and isinstance(value, dict):
        value = {name: str(Path(data_file(keys)).parent / file) for name, file in value.items()}
    old = keys.get(key)
    if key == "missing" and isinstance(value, dict) and old:
        if isinstance(old, list):  # The codes hold for every column, and so will the new ones.
            return [*old, *(code for codes in value.values() for code in codes)]
        return old | {name: [*old.get(name, ()), *codes] for name, codes in value.items()}
    if isinstance(value, dict) and isinstance(old, dict) and key != "windows":
        return old | value
    return list(dict.fromkeys([*old, *value])) if key in ADDED_TO and old and isinstance(value, list) else value


def _is_a_change(keys: Keys, changes: Keys) -> bool:
    """Say whether each value is one that its key takes, and some value is new."""
    context = {"outcomes": ["y"], "id": "id", "time": "time", "screen": "normalise" in changes}
    with suppress(InputError):
        parsed = Spec.parse(context | changes).keys()
        return any(parsed.get(key) != keys.get(key) for key in changes)
    return False
