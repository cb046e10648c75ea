"""In a screen, an entry of a key that names columns may stand for many: it may be a glob, or any layer's name."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fimlreport.data.assembly import outcome_names
from fimlreport.data.dataset import Dataset
from fimlreport.data.roles.censored import KEYS, entry_names
from fimlreport.data.screen.links import MAIN, layer_prefixes
from fimlreport.data.wide import lengthen, visit_parts
from fimlreport.errors import InputError
from fimlreport.notes import Note, listed, warning


@dataclass(frozen=True)
class FeatureKeys:
    """The keys that name columns, expanded to an entry for each column."""

    dataset: Dataset  # as it was read

    @cached_property
    def visit_columns(self) -> dict[str, tuple[str, ...]]:
        entries = self.dataset.spec.visit_columns.items()
        parts = (self._by_feature(name, each) if "*" in name else {name: each} for name, each in entries)
        return {name: columns for part in parts for name, columns in part.items()}

    def _by_feature(self, name: str, patterns: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """Expand an entry such as {rna.*: [week0.*, week4.*]}, in which * is a feature's name."""
        if len(patterns) != len(self.dataset.spec.visits) or any(each.count("*") != 1 for each in (name, *patterns)):
            raise InputError(
                f"'visit_columns': '{name}' needs a pattern for each of 'visits', in order, with one * for the"
                " feature's name, as {'*': ['*_week0', '*_week4']}."
            )
        features = dict.fromkeys(
            column[pattern.index("*") : len(column) + pattern.index("*") + 1 - len(pattern)]
            for pattern in patterns
            for column in self.dataset.matching([pattern], "visit_columns")
        )
        return {name.replace("*", own): tuple(each.replace("*", own) for each in patterns) for own in features}

    @cached_property
    def _long(self) -> Dataset:
        """A row for each participant and visit, without the keys whose entries only a screen understands."""
        spec = self.dataset.spec
        known = spec.missing
        if isinstance(known, dict):
            known = {entry: codes for entry, codes in known.items() if self._is_plain(entry)}
        keys = {"transform": {}, "as_is": (), "missing": known, "visit_columns": self.visit_columns}
        dataset = replace(self.dataset, spec=spec.model_copy(update=keys))
        return lengthen(dataset) if self.visit_columns else dataset

    def _is_plain(self, entry: str) -> bool:
        return entry in self.dataset.columns or entry in self.dataset.layers or entry in self.visit_columns

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        names = self._matched
        wide = self.visit_columns
        if not wide:
            return names
        for entry in self.dataset.spec.outcomes:
            if entry not in wide and wide.keys().isdisjoint(self._long.matching([entry], "outcomes")):
                raise InputError(f"'outcomes' has '{entry}', which is no entry of 'visit_columns', and has no visits.")
        return tuple(name for name in names if name in wide)

    @cached_property
    def _matched(self) -> tuple[str, ...]:
        return outcome_names(self._long)

    @property
    def notes(self) -> list[Note]:
        """A glob may match, besides features, columns that were measured once."""
        others = [name for name in self._matched if name not in self.features]
        parts = visit_parts(self._long) if others else set()
        if not (once := [name for name in others if name not in parts]):
            return []
        return [warning("no_visits", f"Not screened, having no entry in 'visit_columns': {listed(once)}.")]

    @cached_property
    def features(self) -> frozenset[str]:
        return frozenset(self.outcomes)

    def _named(self, entry: str, key: str) -> list[str]:
        """A glob or a layer stands for features only, never for a predictor."""
        long = self._long
        if entry in long.columns:
            return [entry]
        if entry == MAIN and entry not in long.layers:
            layers = tuple(f"{layer}." for layer in layer_prefixes(long))
            return [name for name in self.outcomes if not name.startswith(layers)]
        matched = long.matching([f"{entry}.*" if f"{entry}.*" in long.spec.outcomes else entry], key)
        if not (names := [name for name in matched if name in self.features]):
            raise InputError(f"'{key}' has '{entry}', which stands for none of the 'outcomes'.")
        return names

    @cached_property
    def transform(self) -> dict[str, str]:
        """A column's own name overrides a glob or a layer."""
        entries = sorted(self.dataset.spec.transform.items(), key=lambda item: item[0] in self._long.columns)
        return {name: how for entry, how in entries for name in self._named(entry, "transform")}

    @cached_property
    def as_is(self) -> frozenset[str]:
        entries = self.dataset.spec.as_is
        return frozenset(name for entry in entries for name in self._named(entry, "as_is"))

    @cached_property
    def further_codes(self) -> dict[str, tuple[str, ...]]:
        """The codes for missing that come from a glob. The tables were read without them."""
        missing = self.dataset.spec.missing
        codes = dict[str, tuple[str, ...]]()
        for entry, own in missing.items() if isinstance(missing, dict) else ():
            for name in () if self._is_plain(entry) else self._named(entry, "missing"):
                codes[name] = (*codes.get(name, missing.get(name, ())), *own)  # type: ignore[union-attr]
        return codes

    @cached_property
    def long(self) -> Dataset:
        """The dataset from which the features' values are taken."""
        spec = self._long.spec
        missing = spec.missing | self.further_codes if isinstance(spec.missing, dict) else spec.missing
        return replace(self._long, spec=spec.model_copy(update={"as_is": self.as_is, "missing": missing}))

    def _limits_of(self, outcomes: Collection[str], key: str) -> dict[str, Any]:
        """Return the entries of a key of limits that name one of these features."""
        columns = [self.long.column(name, "outcomes") for name in outcomes]
        entries = self.dataset.spec.keys().get(key, {})
        return {entry: own for entry, own in entries.items() if any(entry_names(entry, each) for each in columns)}

    def for_study(self, outcomes: Collection[str]) -> dict[str, Any]:
        """Return the keys of an ordinary study of these few features, or of none."""

        def wanted(name: str) -> bool:
            return name in outcomes or name not in self.features

        missing = self.long.spec.missing
        if isinstance(missing, dict):
            missing = {name: own for name, own in missing.items() if wanted(name)}
        return {
            "outcomes": tuple(outcomes),
            "visit_columns": {name: own for name, own in self.visit_columns.items() if wanted(name)},
            "transform": {name: how for name, how in self.transform.items() if wanted(name)},
            "as_is": tuple(sorted(filter(wanted, self.as_is))),
            "missing": missing,
            **{key: self._limits_of(outcomes, key) for key in KEYS.values()},
            "incomplete_predictors": "drop",
        }
