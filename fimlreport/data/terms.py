"""What a row of the estimates is about: its term and its time, as values from which their labels are made.

Tables hold the labels. `Panel.term_named` and `Panel.time_named` lead back from a label to its value by looking it up,
so no label is ever taken apart, and names and levels may hold any character.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import prod
from typing import Literal, Self

from fimlreport.data import sizes
from fimlreport.data.curves import BasisColumn
from fimlreport.data.variables import Variable
from fimlreport.errors import InputError
from fimlreport.spec.formula import Term


@dataclass(frozen=True)
class Factor:
    """One predictor of a term: a number, the indicator of one level of a category, or one column of a curve."""

    predictor: str
    level: str | None = None
    basis: BasisColumn | None = None

    @property
    def label(self) -> str:
        if self.basis:
            return f"{self.basis.curve.call.function}({self.predictor})[{self.basis.place + 1}]"
        return self.predictor if self.level is None else f"{self.predictor}[{self.level}]"

    @property
    def previous(self) -> "Factor":
        """This factor as it was at the visit before."""
        return Factor(f"previous {self.predictor}", self.level)


@dataclass(frozen=True)
class ReportedTerm:
    """The meaning of an entry in the estimates' `term` column.

    An effect is the coefficient of the product of its `factors`. A mean is over everyone, or is adjusted to the level
    in its one factor. A contrast is a weighted sum that the user has named.

    A correlation or a slope is with the other outcome in `name`. A correlation that has a factor is that level's less
    the reference's. The direct and indirect parts of an effect or a contrast have its factors or its name.
    """

    kind: Literal["intercept", "effect", "mean", "contrast", "correlation", "slope", "direct", "indirect"]
    factors: tuple[Factor, ...] = ()
    averaged: bool = False  # an effect is averaged over the predictors that it interacts with
    name: str = ""  # of a contrast, or of the other outcome
    within: Factor | None = None  # the subgroup to which the term is confined

    @classmethod
    def of_column(cls, factors: tuple[Factor, ...]) -> Self:
        """Return the coefficient of the design column that is the product of these factors."""
        return cls("effect" if factors else "intercept", factors)

    @property
    def label(self) -> str:
        return self._label if self.within is None else f"{self._label} in {self.within.label}"

    @property
    def _label(self) -> str:
        match self.kind:
            case "correlation" | "slope":
                return ":".join([f"{self.kind}[{self.name}]", *(factor.label for factor in self.factors)])
            case "direct" | "indirect":
                return f"{self.name or self.factors[0].label} {self.kind}"
            case "intercept":
                return "Intercept"
            case "contrast":
                return ":".join([self.name, *(factor.label for factor in self.factors)])
            case "mean":
                return f"mean[{self.factors[0].level}]" if self.factors else "mean"
            case "effect":
                label = ":".join(factor.label for factor in self.factors)
                return f"{label} averaged" if self.averaged else label

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(factor.predictor for factor in self.factors)

    def main_effect_of(self, predictor: str) -> Factor | None:
        """Return this term's factor if the term is an effect of `predictor` alone, averaged or not."""
        is_alone = self.kind == "effect" and self.predictors == (predictor,)
        return self.factors[0] if is_alone and not self.factors[0].basis else None


@dataclass(frozen=True)
class SubgroupTerms:
    """One effect or contrast within each level of a column, and its differences from the first level's."""

    effect: ReportedTerm
    within: tuple[ReportedTerm, ...]
    differences: tuple[ReportedTerm, ...]

    @classmethod
    def of(cls, effect: ReportedTerm, column: Variable) -> Self:
        levels = factors_of(column)
        plain = replace(effect, averaged=False)
        within = tuple(replace(plain, within=level) for level in levels)
        return cls(effect, within, tuple(replace(plain, factors=(*plain.factors, level)) for level in levels[1:]))


@dataclass(frozen=True)
class ReportedTime:
    """The meaning of an entry in the estimates' `time` column.

    A study with no time has one visit, whose name is empty. A coefficient that all visits share has no time.
    """

    kind: Literal["visit", "average", "change", "slope", "shared"]
    visits: tuple[str, ...] = ()  # the one visit or, for a change, the earlier and the later

    @property
    def label(self) -> str:
        match self.kind:
            case "visit":
                return self.visits[0]
            case "average":
                return "(average)"
            case "change":
                return f"{self.visits[1]} - {self.visits[0]}"
            case "slope":
                return "(slope)"
            case "shared":
                return ""


INTERCEPT = ReportedTerm("intercept")
OVERALL_MEAN = ReportedTerm("mean")
SLOPE = ReportedTime("slope")
OVER_VISITS = ReportedTime("average")


def factors_of(variable: Variable) -> list[Factor]:
    """Return a factor for each level of a category, the reference first, or the one factor of a number."""
    if variable.levels is None:
        return [Factor(variable.name)]
    return [Factor(variable.name, level) for level in variable.levels]


def treatment_coding(terms: Sequence[Term], variables: Mapping[str, Variable]) -> list[tuple[Factor, ...]]:
    """Return the factors of each design column, beginning with the intercept, which has none.

    This is R's rule: a category drops its reference level from a term only if the model has the term's margin.
    """
    columns: list[tuple[Factor, ...]] = [()]
    for place, term in enumerate(terms):
        choices = []
        for name in term:
            levels = variables[name].levels
            if curve := variables[name].curve:
                choices.append([Factor(name, basis=BasisColumn(curve, each)) for each in range(curve.call.size)])
                continue
            if levels is None:
                choices.append([Factor(name)])
                continue
            margin = set(term) - {name}
            has_margin = not margin or any(
                margin <= set(earlier) and all(variables[other].levels for other in set(earlier) - margin)
                for earlier in terms[:place]
            )
            choices.append([Factor(name, level) for level in (levels[1:] if has_margin else levels)])
        sizes.check_coefficients(len(columns) + prod(map(len, choices)))
        columns += product(*choices)
    return columns


def coefficients(terms: Sequence[Term], variables: Mapping[str, Variable]) -> Iterator[ReportedTerm]:
    """Yield the coefficient of each of the design's columns."""
    return map(ReportedTerm.of_column, treatment_coding(terms, variables))


def by_label(terms: Iterable[ReportedTerm]) -> dict[str, ReportedTerm]:
    """Index terms by their labels. Two that differ but are spelt alike are refused, as no table could part them."""
    found: dict[str, ReportedTerm] = {}
    for term in terms:
        label = term.label
        if found.setdefault(label, term) == term:
            continue
        if term.kind == "contrast":
            raise InputError(f"'contrasts': '{label}' is already the name of a term. Choose another.")
        column = (*term.predictors, *found[label].predictors)[0]
        raise InputError(f"Two terms of the estimates would both be called '{label}'. Rename the column '{column}'.")
    return found


def times_by_label(visits: Sequence[str]) -> dict[str, ReportedTime]:
    """Index every time that a row can have by its label. A visit keeps its own name, whatever that looks like."""
    changes = (ReportedTime("change", pair) for pair in combinations(visits, 2))
    single = (ReportedTime("visit", (visit,)) for visit in visits)
    return {time.label: time for time in (ReportedTime("shared"), OVER_VISITS, *changes, *single)}
