"""What a control offers: the data's columns, a column's levels, or the files beside the data."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from fimlreport.data.cells import natural_key
from fimlreport.data.dataset import Dataset
from fimlreport.errors import InputError
from fimlreport.io.files import TABLE_SUFFIXES
from fimlreport.spec import Keys, Spec
from fimlreport.spec.formula import predictor_names
from fimlreport.spec.study_file import SUFFIXES

Place = tuple[str, ...]  # the keys that lead to a value: ("sensitivity", "where", "arm")
ONE_COLUMN = {"id", "sample", "time", "eligible_until", "covariance_by", "cluster", "block", "by", "flag", "column"}
BY_LEVEL = {"categorical", "subset", "where"}  # each maps a column to some of its levels
MOST_LEVELS = 200


def with_value(keys: Keys, key: str, value: Any) -> Keys:
    """Return `keys` with this value under `key`. None removes the key."""
    return {name: each for name, each in (keys | {key: value}).items() if each is not None}


@dataclass(frozen=True)
class Choices:
    """These are the names that the controls may offer, given the tables that were read and the study's keys."""

    folder: Path
    dataset: Dataset | None = None
    categories: dict[str | None, tuple[str, ...]] = field(default_factory=dict)  # the categorical predictors' levels
    keys: Keys = field(default_factory=dict)
    _levels: dict[str, list[str]] = field(default_factory=dict)

    def given(self, keys: Keys) -> Self:
        return replace(self, keys=keys)

    def for_value(self, place: Place, many: bool) -> list[str] | None:
        """Return the names that the value at `place` may hold, or None for free text. Most lists hold columns."""
        *parents, key = place
        if parents and parents[-1] in BY_LEVEL:
            return self.levels(key)
        if place in (("visits",), ("baseline",)):
            windows = list(self.keys.get("windows") or ())
            return windows or self.levels(self.keys.get("time")) or list(self.keys.get("visits", ()))
        if place == ("focus",):
            return self.predictors
        if key == "reference":
            return self.levels(self.focus)
        if place[0] in ("missing", "data", "layers", "feature_map"):
            return None
        if parents and (key in ("outcome", "outcomes") or place[0] == "paths"):
            return list(self.keys.get("outcomes", ()))
        return self.columns if many or key in ONE_COLUMN else None

    def for_entries(self, place: Place) -> list[str] | None:
        """Return the names that the mapping at `place` may have entries for, or None if the user makes them up."""
        if place in (("contrasts",), ("visit_columns",), ("windows",)):
            return None
        if place == ("paths",):
            return list(self.keys.get("outcomes", ()))
        if place[0] == "contrasts":
            return self.levels(self.focus)
        if len(place) == 3 and place[2] == "values":  # a limit for each level of another column
            return self.levels(self.keys.get(place[0], {}).get(place[1], {}).get("by"))
        return list(dict.fromkeys([*self.keys.get("outcomes", ()), *self.columns]))

    @property
    def columns(self) -> list[str]:
        return [*self.dataset.layers, *self.dataset.columns] if self.dataset else []

    @property
    def predictors(self) -> list[str]:
        try:
            spec = Spec.parse({"outcomes": [""], **{key: self.keys.get(key) for key in ("predictors", "formula")}})
            return [name for name in predictor_names(spec) if name != self.keys.get("time")]
        except InputError:
            return []

    @property
    def focus(self) -> str | None:
        return self.keys.get("focus") or next(iter(self.predictors), None)

    def levels(self, column: str | None) -> list[str]:
        """Return a column's levels in natural order, or none if there are too many to choose from."""
        if not self.dataset or column not in self.dataset.columns:
            return []
        if column not in self._levels:
            try:
                found = self.dataset.column(column, "categorical").labels()[1]
            except InputError:
                found = ()
            self._levels[column] = sorted(found, key=natural_key) if len(found) <= MOST_LEVELS else []
        return self._levels[column]

    def files(self, studies: bool = False) -> list[str]:
        """Return the paths of the folder's data files and, if asked, of its study files."""
        suffixes = TABLE_SUFFIXES + SUFFIXES if studies else TABLE_SUFFIXES
        names = [name for name in os.listdir(self.folder) if name.lower().endswith(suffixes) and name[0] != "."]
        return [str(self.folder / name) for name in sorted(names, key=natural_key)]
