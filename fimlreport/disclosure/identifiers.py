"""A study's identifiers, and its variables, keys and texts without their levels."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fimlreport.data.cells import find_level
from fimlreport.data.identifiers import identifies, is_identifier, level_sizes
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.io.numerals import number
from fimlreport.notes import counted
from fimlreport.spec import Keys, Spec

T = TypeVar("T")
WORD = r"[^\W_]+"
MOST_WORDS = 6  # of an id that is looked for in a text, as PT-7001 has two
# An id is looked for in a text only if it could not be a word or a count there.
DISTINCTIVE = re.compile(r"(?=.*\d)(?=.*[^\W\d_]).{4,}|\d{6,}|\d+(-\d+)+(?<=.{6})|\D+ \D+")

# The numbers follow the order of the true names, so texts do without them.
PSEUDONYMS = re.compile(r"unnamed-\d+(?:'?(?:,| or| and)\s+'?unnamed-\d+)*(?: (?:or|and) [\d,]+ more)?")
NOT_NAMED = "(not named)"
RAW_FIELDS = ("dataset", "layout", "ids")


def variables_in(holder: object) -> Iterator[Variable]:
    """Yield every variable that a panel, or a part of one, holds in any role."""
    if isinstance(holder, Variable):
        yield holder
    for part in _parts(holder).values():
        yield from variables_in(part)


def with_variables(holder: T, change: Callable[[Variable], Variable]) -> T:
    """Return a panel, or a part of one, with `change` applied to every variable. Without a change, it is the same."""
    if isinstance(holder, Variable):
        return change(holder)  # type: ignore[return-value]
    return _rebuilt(holder, lambda part: with_variables(part, change))


def _parts(holder: object) -> dict[Any, Any]:
    """Return the fields of a dataclass, or the entries of a container. Those of a study's raw tables are left out."""
    if isinstance(holder, dict):
        return holder
    if isinstance(holder, list | tuple):
        return dict(enumerate(holder))
    if is_dataclass(holder):
        return {each.name: getattr(holder, each.name) for each in fields(holder) if each.name not in RAW_FIELDS}
    return {}


def _rebuilt(holder: T, change: Callable[[Any], Any]) -> T:
    """Return a container or a dataclass with `change` applied to each part, or itself if no part changes."""
    parts = _parts(holder)
    changed = {key: new for key, part in parts.items() if (new := change(part)) is not part}
    if not changed:
        return holder
    if isinstance(holder, dict):
        return holder | changed  # type: ignore[return-value]
    if isinstance(holder, list | tuple):
        return tuple((parts | changed).values())  # type: ignore[return-value]
    return replace(holder, **changed)  # type: ignore[type-var]


def participants_by_level(values: np.ndarray) -> np.ndarray:
    """Count the participants who ever have each level, from places among the levels (n, visits or 1)."""
    levels = np.nan_to_num(values, nan=-1).astype(np.intp)
    if levels.shape[1] == 1:
        return np.bincount(levels[levels >= 0])
    return level_sizes(levels, np.broadcast_to(np.arange(len(levels))[:, None], levels.shape))


class Identifiers:
    """The texts that would name one of a panel's participants, or a few."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.dataset = panel.dataset.before_subset or panel.dataset
        self._stand_ins: dict[str, str] = {}

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each variable that is an identifier, by its name."""
        return {each.name: each.levels for each in variables_in(self.panel) if each.levels and self._identifies(each)}

    def _identifies(self, variable: Variable) -> bool:
        if variable.scope == "visit":
            return False
        spec = self.panel.spec
        if variable.column == spec.sample or identifies(variable.column, participants_by_level(variable.values), spec):
            return True
        return bool(spec.subset) and variable.column in self.dataset.columns and self._is_identifier(variable.column)

    def _is_identifier(self, column: str) -> bool:
        return is_identifier(self.panel.dataset, column)

    def numbered(self, variable: Variable) -> Variable:
        """Return an identifier with numbers for the names of its levels, and any other variable as it is."""
        if variable.name not in self.levels:
            return variable
        return replace(variable, levels=tuple(map(_pseudonym, range(len(self.levels[variable.name])))))

    def withheld_keys(self, keys: Keys) -> Keys:
        """Return each of a study's keys that holds an id, with the value that may be shown in its place."""
        return {key: value for key, value in self.shared_keys(keys).items() if value != keys[key]}

    def shared_spec(self, spec: Spec) -> Spec:
        """Return the study without any id that its keys list, or itself if they list none."""
        keys = spec.keys()
        if not (withheld := self.withheld_keys(keys)):
            return spec
        parsed = Spec.parse(keys | withheld)
        return spec.model_copy(update={key: getattr(parsed, key) for key in withheld})

    def shared_keys(self, keys: Keys) -> Keys:
        """Return a study's keys, with a stand-in for each text that is a level of an identifier.

        No key is known by its name, bar `scenarios`, which holds further keys. At the top stand columns, visits and
        methods. Further down, a text may be a level of the column that it stands under, or else of `focus`.
        """
        shared = {}
        for key, value in keys.items():
            if key == "scenarios":
                shared[key] = {self.scrubbed(name): self.shared_keys(own) for name, own in value.items()}
            elif isinstance(value, Mapping):
                shared[key] = {self.scrubbed(name): self._shared(own, name) for name, own in value.items()}
            else:
                shared[key] = self.scrubbed(value)
        return shared

    def _shared(self, value: Any, under: str) -> Any:
        """Return a value of a study's keys without ids. `under` is the key that it stands under."""
        if isinstance(value, Mapping):
            return {self._shared_text(key, ""): self._shared(own, key) for key, own in value.items()}
        is_list = isinstance(value, list | tuple)
        texts = list(value) if is_list else [value]
        if under in self.dataset.columns and self._lists_ids(under, texts):
            places = [find_level(str(text), self.levels.get(under, ())) for text in texts]
            shared = [_pseudonym(place) for place in places if place is not None]
            if len(shared) < len(texts):  # No variable has these levels, so no fit needs to tell them apart.
                shared = [f"({counted(len(texts), 'id')}, not shown)"]
            return shared if is_list else shared[0]
        return [self._shared(text, under) for text in texts] if is_list else self._shared_text(value, under)

    def _shared_text(self, value: Any, under: str) -> Any:
        """Return a single value, unless it stands under no column and is a level of an identifier all the same."""
        if not isinstance(value, str) or value in self.dataset.columns:
            return value
        for levels in self._candidate_levels if under not in self.dataset.columns else ():
            if (place := find_level(value, levels)) is not None:
                return _pseudonym(place)
        return self.scrubbed(self._shared_label(value))

    def _shared_label(self, label: str) -> str:
        """Return the label of a term or a shift, such as 'family[Smith]', without the levels of identifiers."""
        for name, levels in self.levels.items():
            head, opening, rest = label.partition(f"{name}[")
            if opening:
                inside, closing, tail = rest.partition("]")
                places = ((text, find_level(text, levels)) for text in inside.split(", "))
                shared = ", ".join(text if place is None else _pseudonym(place) for text, place in places)
                label = head + opening + shared + closing + self._shared_label(tail)
        return label

    @cached_property
    def _candidate_levels(self) -> list[tuple[str, ...]]:
        """The levels that a text may be if it stands under no column: those of the identifiers, `focus` first."""
        focus = self.panel.focus
        own = [self.levels[focus.name]] if focus and focus.name in self.levels else []
        spec = self.panel.spec
        limits = (*spec.detection_limit.values(), *spec.upper_limit.values())
        return own + [tuple(limit.values) for limit in limits if limit.by and self._is_identifier(limit.by)]

    def _lists_ids(self, name: str, texts: list[Any]) -> bool:
        """Say whether a column is an identifier, and some of `texts` are among its values."""
        if any(find_level(str(text), self.levels.get(name, ())) is not None for text in texts):
            return True
        column = self.dataset.column(name, "subset")
        if column.cells.dtype == object:
            found = column.labels()[1]
            listed = any(find_level(str(text), found) is not None for text in texts)
        else:
            numbers = [value for text in texts if (value := number(str(text))) is not None]
            listed = bool(numbers) and bool(np.isin(column.numbers_and_text()[0], numbers).any())
        return listed and self._is_identifier(name)

    @cached_property
    def _names(self) -> frozenset[str]:
        """The ids, the sample names, and the levels of every identifier that the study uses or chooses rows by."""
        spec = self.panel.spec
        chosen = {*spec.subset, *(name for own in spec.scenarios.values() for name in own.get("subset") or ())}
        columns = [name for name in {spec.id, spec.sample, *chosen} if name and name in self.dataset.columns]
        listed = [self.dataset.column(name, "subset").labels()[1] for name in columns if self._is_identifier(name)]
        return frozenset().union(*listed, *self.levels.values())

    @cached_property
    def _public(self) -> frozenset[str]:
        """The names that are no ids, even if an id is spelt alike: columns, features, visits and other levels."""
        levels = (each.levels or () for each in variables_in(self.panel) if each.name not in self.levels)
        headers = (table.header for table in self.dataset.tables)
        return frozenset(self.panel.visits).union(self.dataset.columns, *headers, *levels, self._feature_names())

    def _feature_names(self) -> list[str]:
        """List the words in the names of a screen's features. A sample may be called CD14 or S100, as a gene is."""
        if not self.panel.spec.screen:
            return []
        dataset = self.dataset
        measured = (name for each in dataset.numeric for name in each.places)
        return re.findall(WORD, " ".join((*measured, *dataset.labels.values(), *dataset.other_names.values())))

    @cached_property
    def _words(self) -> int:
        """The most words that one of the names has, going by a sample of them."""
        some = (name for name, _ in zip(self._names, range(5000), strict=False))
        return min(max((len(re.findall(WORD, name)) for name in some), default=0), MOST_WORDS)

    def found_in(self, value: object) -> list[str]:
        """Return the ids that stand as whole words in the texts of a value, the longest first."""
        text = "\n\n\n".join(set(_texts(value))) if self._words else ""
        found: set[str] = set()
        for words in range(self._words):
            runs = re.findall(rf"(?<![^\W_])(?<!\d\.)(?=({WORD}(?:[\W_]{{1,2}}{WORD}){{{words}}}))", text)
            found |= self._names.intersection(runs)
        found = {name for name in found if DISTINCTIVE.fullmatch(name) and name not in self._public}
        return sorted(found, key=lambda name: (-len(name), name))

    def _stand_in(self, name: str) -> str:
        return self._stand_ins.setdefault(name, f"(id {len(self._stand_ins) + 1})")

    def scrubbed(self, value: T) -> T:
        """Return a text, or a table, container or dataclass of texts, with a stand-in for each id that it holds.

        A value that holds none is returned itself.
        """
        names = self.found_in(value)
        if not (names or (self.levels and any(map(PSEUDONYMS.search, _texts(value))))):
            return value
        pattern = re.compile(rf"(?<![^\W_])(?<!\d\.)({'|'.join(map(re.escape, names)) or '(?!)'})(?![^\W_])")

        def without(part: Any) -> Any:
            if isinstance(part, str):
                clean = PSEUDONYMS.sub(NOT_NAMED, pattern.sub(lambda match: self._stand_in(match[0]), part))
                return part if clean == part else clean
            if isinstance(part, pd.DataFrame):
                return part.map(without).rename(index=without, columns=without)
            if isinstance(part, dict):
                return {without(key): without(own) for key, own in part.items()}
            return _rebuilt(part, without)

        result: T = without(value)
        return result


def _texts(value: object) -> Iterator[str]:
    """Yield every text in a table, container or dataclass."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, pd.DataFrame):
        columns = (column.tolist() for _, column in value.items() if column.dtype.kind == "O")
        for cells in (value.index.tolist(), value.columns.tolist(), *columns):
            yield from (cell for cell in cells if isinstance(cell, str))
    else:
        for key, part in _parts(value).items():
            yield from _texts(part)
            if isinstance(key, str):
                yield key


def _pseudonym(place: int) -> str:
    return f"unnamed-{place + 1}"
