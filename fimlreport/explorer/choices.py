"""What a control offers: the data's columns, a column's levels, or the words that suit the study."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from fimlreport.data.cells import natural_key
from fimlreport.data.dataset import Dataset
from fimlreport.data.trend.keys import STRUCTURES
from fimlreport.data.visits.days import numbers_in_names, with_dates_as_days
from fimlreport.data.visits.layout import identify
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import InputError
from fimlreport.explorer.labels import Place
from fimlreport.screening.keys import METHODS as SCREEN_METHODS
from fimlreport.spec import Keys, Spec
from fimlreport.spec.formula import predictor_names

WITHOUT_VISITS = ("unstructured", "diagonal", "factor", "compound_symmetry", "compound_symmetry_heterogeneous")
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
    outcomes: Sequence[str] = ()  # as they were analysed: a study's columns, or a screen's layers
    keys: Keys = field(default_factory=dict)
    _times: dict[tuple[Any, Any], tuple[Index, Array]] = field(default_factory=dict)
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
        if place == ("predictors",):
            return [name for name in self.design if name != self.focus]
        if key == "reference":
            return self.levels(self.focus)
        if place[0] in ("missing", "data", "layers", "feature_map"):
            return None
        if parents and (key in ("outcome", "outcomes") or place[0] == "paths"):
            return [name for name in self.outcomes if name != key]
        if key in ("outcomes", "auxiliary", "as_is"):
            return self.columns
        return self.design if many or key in ONE_COLUMN else None

    def words(self, place: Place, words: Sequence[str]) -> Sequence[str]:
        """Return those of a key's fixed words that a study of this kind can use."""
        if place == ("methods",) and self.keys.get("screen"):
            return SCREEN_METHODS
        if place != ("covariance",):
            return words
        if self.keys.get("trend"):
            return list(STRUCTURES)
        return [word for word in words if word != "random_intercept"] if self.keys.get("time") else WITHOUT_VISITS

    def for_entries(self, place: Place) -> list[str] | None:
        """Return the names that the mapping at `place` may have entries for, or None if the user makes them up."""
        if place in (("contrasts",), ("visit_columns",)):
            return None
        if place == ("paths",):
            return list(self.outcomes)
        if place[0] == "contrasts":
            return self.levels(self.focus)
        if len(place) == 3 and place[2] == "values":  # a limit for each level of another column
            return self.levels(self.keys.get(place[0], {}).get(place[1], {}).get("by"))
        return list(dict.fromkeys([*self.keys.get("outcomes", ()), *self.columns]))

    @cached_property
    def columns(self) -> list[str]:
        """The layers, each of which stands for all its columns, and then every column."""
        return [*self.dataset.layers, *self.dataset.columns] if self.dataset else []

    @cached_property
    def design(self) -> list[str]:
        """The columns that may describe a participant. In a screen, a layer's thousands would only hide the others."""
        if self.dataset is None:
            return []
        layers = tuple(f"{layer}." for layer in self.dataset.layers) if self.keys.get("screen") else ()
        return [name for name in self.dataset.columns if not name.startswith(layers)]

    @cached_property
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

    @property
    def focus_levels(self) -> list[str]:
        """The focus's levels in the study's order, or none if it is not categorical."""
        return list(self.keys.get("categorical", {}).get(self.focus) or self.categories.get(self.focus, ()))

    @property
    def times(self) -> tuple[Index, Array]:
        """Each row's participant and its `time` as a number, with dates as days. Both are empty if it has none."""
        roles = {"id": self.keys.get("id"), "time": self.keys.get("time"), "eligible_until": None}
        name = roles["id"], roles["time"]
        if name not in self._times:
            self._times[name] = np.zeros(0, np.intp), np.zeros(0)
            with suppress(InputError):
                if self.dataset and all(name):
                    dataset = with_dates_as_days(replace(self.dataset, spec=self.dataset.spec.model_copy(update=roles)))
                    column = dataset.column(str(roles["time"]), "time")
                    named = numbers_in_names(column)
                    self._times[name] = identify(dataset)[0], column.numbers_and_text()[0] if named is None else named
        return self._times[name]
