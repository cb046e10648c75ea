"""Slopes on the other predictors that differ between the groups of `focus`, and their removal from what is reported.

A missing value is predicted from the predictors as well as from the other outcomes. If the baseline's slope differs
by arm, and the baseline tells who leaves, a shared slope makes an effect out of nothing. So the fitted design has
further columns, and its means are then projected on the study's own design by least squares. What is reported is
therefore what the study's own model would give with nothing missing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from fimlreport.data.design import Design, DesignColumn, Origin, Part, Threshold
from fimlreport.data.schedule import baseline_names
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index, Mask, outer, sums_by
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares

EACH_SIDE = 3  # values that a group needs at every slot: at each level of a category, or each side of a number's mean
DF_PER_SLOPE = 4  # that a group must have to spare, for each slope of its own
MOST_COEFFICIENTS = 500  # that the groups' own slopes may add to a fit


@dataclass(frozen=True)
class SlopeCandidates:
    """The predictors whose slopes could differ with the `focus`. A numeric focus is not among them: see `breaks`."""

    design: Design
    focus: Variable

    @cached_property
    def _own_columns(self) -> dict[str, list[DesignColumn]]:
        """Each predictor's columns, in which no other differs between participants, unless the focus crosses it."""
        design = self.design
        focus = self.focus
        if not any(focus.name in column.term for column in design.columns):
            return {}
        found: dict[str, list[DesignColumn]] = {}
        crossed: set[str] = set()
        for column in design.columns:
            names = [name for name, _ in column.parts if design.variables[name].scope != "visit"]
            if len(names) == 1 and design.variables[names[0]].scope == "participant":
                found.setdefault(names[0], []).append(column)
            elif focus.name in names:
                crossed |= {*names} - {focus.name}
        return {name: columns for name, columns in found.items() if name not in crossed}

    @cached_property
    def _columns(self) -> dict[str, list[DesignColumn]]:
        """Return each candidate's columns: those in which no other predictor differs between participants."""
        return {name: columns for name, columns in self._own_columns.items() if name != self.focus.name}

    def _tier(self, name: str) -> int:
        """Rank a slope. Where not all can be afforded, those that say most of a missing value come first."""
        if name in baseline_names(self.design.panel.outcomes):
            return 0
        return 1 if self.design.variables[name].levels is None else 2

    def allowed(self, seen: Mask, members: Sequence[Index], spare: Array) -> Mask:
        """Mark where a level of the focus can have its own slope, (B, levels, candidates).

        `seen` is (B, n, q), `members` are each level's participants, and `spare` (B, levels) are its df to spare.
        """
        variables = [self.design.variables[name] for name in self._columns]
        allowed = np.zeros((*spare.shape, len(variables)), bool)
        idle = ~seen.any(axis=1, keepdims=True)
        for level, rows in enumerate(members):
            having = seen[:, rows].astype(float)
            for place, variable in enumerate(variables):
                enough = (_sides(variable, rows) @ having >= EACH_SIDE) | idle
                allowed[:, level, place] = enough.all(axis=(1, 2))
        tiers = np.array([self._tier(name) for name in self._columns], int)
        slopes = np.array([_slope_count(each) for each in variables], float)
        cost = (allowed.any(axis=1) * slopes) @ (tiers[:, None] <= tiers)
        copies = len(members) - 1 if self.focus.levels else 1
        affordable = DF_PER_SLOPE * cost[:, None] <= spare[..., None]
        return np.asarray(allowed & affordable & (cost * copies * seen.shape[2] <= MOST_COEFFICIENTS)[:, None])

    def columns(self, chosen: Sequence[int], values: Array) -> tuple[DesignColumn, ...]:
        """Return the columns that give the `chosen` candidates a slope at each of these `values` of the focus."""
        focus = self.focus
        names = list(self._columns)
        by_focus = (
            [(focus.name, int(value)) for value in values] if focus.levels else [self._centred((focus.name, None))]
        )
        return tuple(
            DesignColumn((focus.name, *column.term), (part, *map(self._centred, column.parts)), "")
            for place in chosen
            for column in self._columns[names[place]]
            for part in by_focus
        )

    def breaks(self, starts: Array, with_slopes: bool) -> tuple[DesignColumn, ...]:
        """Return the columns that let the line on a numeric focus jump at each of the `starts`, and maybe turn there.

        The likelihood weights each group by its covariance. Were the truth curved and the groups held to one line,
        those weights would tilt the line away from that of least squares, even with nothing missing.
        """
        name = self.focus.name
        columns = []
        for column, start in product(self._own_columns.get(name, ()), starts):
            jump = ((name, Threshold(start)), *(part for part in column.parts if part[0] != name))
            columns.append(DesignColumn((name, *column.term), jump, ""))
            if with_slopes:
                columns.append(DesignColumn((name, *column.term), (*jump, self._centred((name, None))), ""))
        return tuple(columns)

    def _centred(self, part: Part) -> Part:
        """Centre a number, since a product of numbers far from zero would be nearly collinear with them."""
        variable = self.design.variables[part[0]]
        is_number = part[1] is None and variable.scope == "participant"
        return (part[0], Origin(np.nanmean(variable.values))) if is_number else part


def _slope_count(variable: Variable) -> int:
    if variable.curve:
        return variable.curve.call.size
    return len(variable.levels) - 1 if variable.levels else 1


def _sides(variable: Variable, rows: Index) -> Array:
    """Return indicators (sides, rows) of each level of a category, or of a number's being over and under its mean."""
    values = variable.values[rows, 0]
    if variable.levels is not None:
        return np.asarray(values == variable.distinct[:, None], float)
    mean = np.nansum(values) / max(np.count_nonzero(~np.isnan(values)), 1)
    return np.array([values > mean, values < mean], float)


@dataclass(frozen=True)
class CoefficientSet:
    """One set of coefficients: the slots that use it, and the design matrix at each of their visits."""

    owners: Index  # which of a column's coefficients these are; several outcomes have the same matrices
    matrices: Array  # (visits, n, columns) the study's own columns, in standard units
    standard: Array  # (columns, columns) which gives those units
    inverse: Array  # (columns, columns) of their cross-products
    slopes: Array  # (columns, added) of the added columns on them
    rest: Array  # (visits, n, added) what those slopes leave


@dataclass(frozen=True)
class Projection:
    """The projection of the means of a design with `own_slopes` on the study's columns, by least squares."""

    design: Design  # of the outcomes alone

    @property
    def _kept(self) -> int:
        return len(self.design.columns) - self.design.own_slopes

    def _sets(self) -> Iterator[tuple[Index, list[int]]]:
        """Yield the coefficients that have the same design matrices, and a slot for each visit that they span."""
        design = self.design
        visits = len(self.design.panel.times)
        if not design.separate:
            yield np.arange(design.width), list(range(visits))
        elif design.ties is None:
            yield np.arange(design.width), [0]
        else:
            yield from ((np.arange(visit, design.width, visits), [visit]) for visit in range(visits))

    @cached_property
    def _coefficient_sets(self) -> list[CoefficientSet]:
        found = []
        known = self.design.panel.known
        for owners, slots in self._sets():
            own, added = np.split(np.stack([self.design.matrix(slot)[known] for slot in slots]), [self._kept], axis=2)
            standard = standardiser(own.reshape(-1, self._kept))
            own = own @ standard
            fit = LeastSquares(own.reshape(-1, self._kept))
            slopes = fit.solve(added.reshape(len(fit.x), -1))
            found.append(CoefficientSet(owners, own, standard, fit.inverse, standard @ slopes, added - own @ slopes))
        return found

    def contrasts(self, reported: Array) -> Array:
        """Turn contrasts (c, P) of the study's coefficients into contrasts of the fitted ones."""
        by_column = reported.reshape(len(reported), self._kept, self.design.width)
        added = np.empty((len(reported), self.design.own_slopes, self.design.width))
        for each in self._coefficient_sets:
            added[..., each.owners] = each.slopes.T @ by_column[..., each.owners]
        return np.concatenate([by_column, added], axis=1).reshape(len(reported), self.design.size)

    def moves(self, contrasts: Array, coefficients: Array) -> Array:
        """Return moves (B, any, c) whose cross-products are the covariance that sampling the predictors adds.

        Where slopes differ, the projection depends on which predictors the sample happens to hold. A participant moves
        it by their weight in least squares times the part of their mean that the study's columns leave out.
        `contrasts` (c, P) and `coefficients` (B, P) are the fitted design's. With clusters there is a move for each.
        """
        panel = self.design.panel
        width = self.design.width
        reported = contrasts.reshape(len(contrasts), -1, width)[:, : self._kept]
        added = coefficients.reshape(len(coefficients), -1, width)[:, self._kept :]
        products = []
        weights = []
        for each in self._coefficient_sets:
            products.append(outer(each.matrices, each.rest).sum(axis=0))
            directions = (each.standard @ each.inverse).T @ reported[..., each.owners]
            weights.append(np.einsum("cjo,beo->bjec", directions, added[..., each.owners]))
        by_unit = np.hstack(products)
        stacked = np.concatenate(weights, axis=1).reshape(len(coefficients), -1, len(contrasts))
        if panel.cluster is not None:
            return np.asarray(sums_by(panel.cluster[panel.known], by_unit.T).T @ stacked)
        return np.asarray(np.linalg.qr(by_unit, mode="r") @ stacked)
