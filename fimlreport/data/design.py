"""The model's terms as the engine's features, and the ties that give features to slots."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.curves import BasisColumn
from fimlreport.data.panel import Panel
from fimlreport.data.terms import Factor, coefficients
from fimlreport.data.variables import Variable, mean_filled
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.covariance import Structure
from fimlreport.spec.formula import Term

PART_COEFFICIENTS = 120  # about as many as `in_parts` leaves together


class Origin(float):
    """The value from which a number is measured. It stands in a `Part` in place of a level."""


class Threshold(Origin):
    """In place of a level, this stands for the indicator that a number is at least this large."""


Coding = (
    int | Origin | BasisColumn | None
)  # the level that is indicated, or what stands in its place; None for a number
Part = tuple[str, Coding]


@dataclass(frozen=True)
class DesignColumn:
    """A column of the design matrix: the product of its parts."""

    term: Term
    parts: tuple[Part, ...]
    label: str


@dataclass(frozen=True)
class Design:
    """The fixed effects of a model: its columns, and how their coefficients are shared among the slots.

    With `separate`, every column has a coefficient at each slot. Otherwise it has one for each outcome, over all
    visits. Coefficients run through the slots, or the outcomes, of one column, then of the next.
    """

    panel: Panel
    columns: tuple[DesignColumn, ...]
    separate: bool
    redundant: tuple[DesignColumn, ...] = ()  # left out, because earlier terms determine them
    own_slopes: int = 0  # so many of the last columns are fitted and not reported: see `models.own_slopes`

    @property
    def variables(self) -> dict[str, Variable]:
        return self.panel.variables_with_time

    @property
    def width(self) -> int:
        """The number of coefficients that each column has."""
        return len(self.panel.slots) if self.separate else len(self.panel.outcomes)

    @property
    def size(self) -> int:
        return len(self.columns) * self.width

    @cached_property
    def _features(self) -> dict[tuple[tuple[Part, ...], int | None], int]:
        """Each feature's place. It is a column's parts that differ between participants, and a visit if they vary."""
        features: dict[tuple[tuple[Part, ...], int | None], int] = {}
        for column in self.columns:
            for visit in range(len(self.panel.times)):
                features.setdefault(self._feature(column, visit), len(features))
        count = max(self.size, len(features) * len(self.panel.slots))
        if self.panel.many_outcomes:
            sizes.check_all_coefficients(count, len(self.panel.y))
        sizes.check_coefficients(count // len(self.panel.outcomes) if self.panel.many_outcomes else count)
        return features

    def _feature(self, column: DesignColumn, visit: int) -> tuple[tuple[Part, ...], int | None]:
        parts = tuple(sorted(part for part in column.parts if self.variables[part[0]].scope != "visit"))
        return parts, visit if any(self.variables[name].scope == "row" for name, _ in parts) else None

    def features(self, fixed: Mapping[str, float] | None = None, without: Collection[str] = ()) -> Array:
        """Return the features (n, p), with everyone given the `fixed` values. An unknown one takes its mean.

        The variables in `without` are left out of each product.
        """
        x = np.ones((len(self._features), len(self.panel.y)))
        for (parts, visit), place in self._features.items():
            for part in (part for part in parts if part[0] not in without):
                values = self._values(part, fixed)
                x[place] *= values[:, visit or 0] if values.shape[1] > 1 else values[:, 0]
        return mean_filled(x.T)

    def features_with(self, drawn: Mapping[str, Array]) -> Array:
        """Return the features (B, n, p), with the `drawn` values (B, n) in place of those variables' own."""
        x = np.repeat(self.x[None], len(next(iter(drawn.values()))), axis=0)
        for (parts, visit), place in self._features.items():
            if any(name in drawn for name, _ in parts):
                own = {name: self.variables[name].values for name, _ in parts}
                values = {name: each[:, (visit or 0) % each.shape[1]] for name, each in own.items()}
                feature = product_of(parts, values | dict(drawn))
                np.copyto(x[..., place], feature, where=~np.isnan(feature))
        return x

    @property
    def feature_parts(self) -> list[tuple[Part, ...]]:
        return [parts for parts, _ in self._features]

    def freed(self, without: Collection[str] = ()) -> "Design":
        """Return a design of the features that hold no variable in `without`, with a coefficient at every slot."""
        named = {parts: tuple(name for name, _ in parts) for parts in self.feature_parts}
        columns = (DesignColumn(term, parts, "") for parts, term in named.items() if set(term).isdisjoint(without))
        return Design(self.panel, tuple(columns), separate=True)

    def with_own_slopes(self, columns: tuple[DesignColumn, ...]) -> Self:
        """Return the design with these unreported columns after the study's, in place of any that it had."""
        if not (columns or self.own_slopes):
            return self
        reported = self.columns[: len(self.columns) - self.own_slopes]
        return replace(self, columns=reported + columns, own_slopes=len(columns))

    def around(self, structure: Structure) -> Structure:
        """Return the covariance structure of all the fitted slots, given that of the outcomes."""
        return structure

    @cached_property
    def x(self) -> Array:
        return self.features()

    def _values(self, part: Part, fixed: Mapping[str, float] | None) -> Array:
        name, level = part
        values = np.full((1, 1), fixed[name]) if fixed and name in fixed else self.variables[name].values
        return coded(values, level)

    def loadings(self, fixed: Mapping[str, float] | None = None) -> Array:
        """Return the array (p, visits, columns) that turns the features into each column's value at each visit."""
        if fixed and any(self.variables[name].scope == "visit" for name in fixed):
            return self._loadings_at(fixed)
        return self._loadings

    @cached_property
    def _loadings(self) -> Array:
        return self._loadings_at(None)

    def _loadings_at(self, fixed: Mapping[str, float] | None) -> Array:
        visits = len(self.panel.times)
        loadings = np.zeros((len(self._features), visits, len(self.columns)))
        for place, column in enumerate(self.columns):
            by_visit = np.ones(visits)
            for part in column.parts:
                if self.variables[part[0]].scope == "visit":
                    by_visit = by_visit * np.nan_to_num(self._values(part, fixed)[0])
            rows = [self._features[self._feature(column, visit)] for visit in range(visits)]
            loadings[rows, np.arange(visits), place] = by_visit
        return loadings

    @cached_property
    def owner(self) -> Index:
        """The place (q,) of the coefficient that each slot uses, among those of one column."""
        slots = np.arange(len(self.panel.slots))
        return slots if self.separate else slots // len(self.panel.times)

    @cached_property
    def ties(self) -> Array | None:
        """The array (p, q, P) that gives the mean matrix from the coefficients, or None if all its entries are free."""
        return self.place(np.tile(self.loadings(), (1, len(self.panel.outcomes), 1))) if self.has_ties else None

    @cached_property
    def has_ties(self) -> bool:
        scopes = {self.variables[name].scope for column in self.columns for name, _ in column.parts}
        return not self.separate or bool(scopes - {"participant"})

    def of_outcomes(self, first: int, count: int = 1) -> "Design":
        """Return this design for so many outcomes alone, from the one at place `first` on."""
        if self.panel.baselines:
            return self.by_baseline[first]
        return Design(self.panel.of_outcomes(first, count), self.columns, self.separate, self.redundant)

    @property
    def by_baseline(self) -> list["Design"]:
        """Each outcome's design with its own baseline, where a study has such. Otherwise this is the only one."""
        return self._with_own_baselines if self.panel.baselines else [self]

    @cached_property
    def _with_own_baselines(self) -> list["Design"]:
        panels = [self.panel.of_outcomes(place) for place in range(len(self.panel.outcomes))]
        first = visit_design(model_design(panels[0])) if self.separate else model_design(panels[0])
        first = first.without({column.term for column in self.redundant})
        return [replace(first, panel=panel) for panel in panels]

    def in_parts(self) -> list["Design"]:
        """Split a design of many outcomes, for work that treats them apart and whose arrays grow as their square."""
        if self.panel.baselines or not self.panel.many_outcomes:
            return self.by_baseline
        count = max(PART_COEFFICIENTS * len(self.panel.outcomes) // self.size, 1) if self.separate else 1
        return [self.of_outcomes(first, count) for first in range(0, len(self.panel.outcomes), count)]

    @property
    def is_free(self) -> bool:
        """Whether every feature has a coefficient of its own at every slot."""
        return self.size == len(self._features) * len(self.owner)

    @cached_property
    def ties_visits(self) -> bool:
        """Whether the visits share coefficients, so that the model is more than a regression at each."""
        if self.separate:
            return False
        loadings = self._loadings / np.maximum(np.abs(self._loadings).max(axis=(0, 1)), 1e-300)
        apart = np.linalg.matrix_rank(loadings.swapaxes(0, 1)).sum()
        return bool(np.linalg.matrix_rank(loadings.reshape(-1, len(self.columns))) < apart)

    def place(self, values: Array) -> Array:
        """Turn the columns' values (..., q, columns) into each slot's row (..., q, P) of the design matrix."""
        rows = np.zeros((*values.shape, self.width))
        rows.swapaxes(-3, -2)[..., np.arange(len(self.owner)), self.owner] = values.swapaxes(-1, -2)
        return rows.reshape(*values.shape[:-1], self.size)

    def average(self, weights: Array | None = None, fixed: Mapping[str, float] | None = None) -> Array:
        """Return the columns' means (q, columns) over everyone, or with `weights` (n, q) that sum to one by slot.

        A visit whose own predictors nobody recorded gets zeros, which no fit can estimate.
        """
        x = self.features(fixed) if fixed else self.x
        loadings = self.loadings(fixed)
        means = np.tile(x.mean(axis=0), (len(self.owner), 1)) if weights is None else weights.T @ x
        by_outcome = means.reshape(len(self.panel.outcomes), -1, x.shape[1])
        known = ~self._unknown("visit")[0, :, None]
        return np.reshape(np.einsum("ovp,pvc->ovc", by_outcome, loadings) * known, (len(self.owner), -1))

    def _unknown(self, scope: str) -> Mask:
        """Return a mask (n or 1, visits) of where some predictor of this scope has no value."""
        variables = (self.variables[name] for name in {name for column in self.columns for name in column.term})
        gaps = (np.isnan(variable.values) for variable in variables if variable.scope == scope)
        return reduce(np.logical_or, gaps, np.zeros((1, len(self.panel.times)), bool))

    def predictors_known(self, among: Mask | None = None) -> Mask:
        """Say for each slot whether everyone, or all in `among` (n, q), has every time-varying predictor there."""
        unknown = np.tile(self._unknown("row"), len(self.panel.outcomes))
        return np.asarray(~(unknown if among is None or not unknown.any() else unknown & among).any(axis=0))

    def matrix(self, slot: int) -> Array:
        """Return the design matrix (n, columns) at one slot."""
        loadings = self._loadings[:, slot % len(self.panel.times)]
        feature = np.abs(loadings).argmax(axis=0)  # a column is a multiple of one feature
        return np.asarray(self.x[:, feature] * loadings[feature, np.arange(len(feature))])

    def without(self, terms: set[Term]) -> "Design":
        """Return the design with these terms left out as redundant."""
        kept = tuple(column for column in self.columns if column.term not in terms)
        return replace(self, columns=kept, redundant=tuple(column for column in self.columns if column.term in terms))


def coded(values: Array, level: Coding) -> Array:
    """Return one part's factor in a design column, from its variable's values. It is NaN where they are missing."""
    if isinstance(level, BasisColumn):
        return level.curve.basis(values)[..., level.place]
    if isinstance(level, Threshold):
        return (values >= level) + 0 * values
    if isinstance(level, Origin):
        return values - level
    return values if level is None else (values == level) + 0 * values


def product_of(parts: tuple[Part, ...], values: Mapping[str, Array]) -> Array:
    """Compute a design column from its variables' values, whose shapes broadcast. It is NaN where one is missing."""
    return reduce(np.multiply, (coded(values[name], level) for name, level in parts), np.ones(1))


def code_terms(panel: Panel, terms: tuple[Term, ...]) -> tuple[DesignColumn, ...]:
    """Return the design's columns for these terms, in treatment contrasts, with the intercept first."""
    variables = panel.variables_with_time

    def part(factor: Factor) -> Part:
        levels = variables[factor.predictor].levels or ()
        return factor.predictor, factor.basis if factor.level is None else levels.index(factor.level)

    return tuple(
        DesignColumn(each.predictors, tuple(map(part, each.factors)), each.label)
        for each in coefficients(terms, variables)
    )


def model_design(panel: Panel) -> Design:
    """Return the design of the joint model."""
    panel.reported_terms  # noqa: B018  (refuses labels that would be ambiguous, before anything is fitted)
    return Design(panel, code_terms(panel, panel.terms), separate=not (panel.formula and panel.visits))


def visit_design(model: Design) -> Design:
    """Return the design of a regression at each slot on its own, which has no term that only tells the time."""
    if model.separate:
        return model
    return Design(model.panel, code_terms(model.panel, model.panel.terms_within_visit), separate=True)
