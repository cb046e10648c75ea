"""The mixed model's design: the participants' own columns, times the level and the course over time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.design import Design
from fimlreport.data.series import Series
from fimlreport.engine.arrays import Array, Index, Mask, outer, sums_by
from fimlreport.engine.mixed.reduction import LongDesign
from fimlreport.engine.regression.least_squares import contrast_weights
from fimlreport.models.groups import Groups
from fimlreport.models.rows import Rows, slot_rows
from fimlreport.spec.formula import Term

EFFECTS = {"random_intercept": 1, "random_slopes": 2}  # the random effects that each outcome has


def series_of(design: Design) -> Series:
    if design.panel.series is None:
        raise TypeError("The study has no 'trend'.")
    return design.panel.series


@dataclass(frozen=True)
class Part:
    """The participants' columns that bear on the level, or those that bear on the slope."""

    chosen: Mask  # among the study's own columns
    own: Array  # (n, columns) those
    added: Array  # (n, added) the groups' own slopes, which are fitted and not reported: see `models.own_slopes`

    @cached_property
    def x(self) -> Array:
        return np.hstack([self.own, self.added])

    def weights(self, contrasts: Array) -> tuple[Array, Array]:
        """Return least squares' weights (c, n) for contrasts (c, columns), and an orthonormal basis of the columns."""
        weights, basis = contrast_weights(self.own, contrasts)
        return np.nan_to_num(weights), basis

    def projected(self, contrasts: Array) -> Array:
        """Turn contrasts (..., all the study's columns) into those of `x`, whose fit is projected on `own`."""
        own = contrasts[..., self.chosen]
        if not self.added.size:
            return own
        added = self.weights(own.reshape(-1, own.shape[-1]))[0] @ self.added
        return np.concatenate([own, added.reshape(*own.shape[:-1], -1)], axis=-1)

    def sampling(self, contrasts: Array, coefficients: Array, is_mean: Mask) -> Array:
        """Return how far having each participant in the sample moves each projection or mean, (c, n).

        `contrasts` are (c, m, x's columns) and `coefficients` (m, x's columns), for m outcomes or columns of time.
        """
        count = self.own.shape[1]
        fitted = coefficients @ self.x.T
        moves = contrasts[..., 0] @ (fitted - fitted.mean(axis=1, keepdims=True)) / len(self.x) * is_mean[:, None]
        for place in range(len(coefficients)) if self.added.size else ():
            weights, basis = self.weights(contrasts[:, place, :count] * ~is_mean[:, None])
            moves += weights * (fitted[place] - basis @ (basis.T @ fitted[place]))
        return np.asarray(moves)


@dataclass(frozen=True)
class TrendDesign:
    """Each outcome's p coefficients are those of the level, of each column of `Series.basis`, then of `changing`."""

    design: Design  # of the participants' own columns
    groups: Groups

    @property
    def series(self) -> Series:
        return series_of(self.design)

    def _part(self, terms: tuple[Term, ...]) -> Part:
        fitted = self.design.with_own_slopes(self.groups.slopes)
        held = {frozenset(), *map(frozenset, terms)}
        chosen = np.array([frozenset(column.term) in held for column in self.design.columns])
        crossed = [{frozenset(each.term[:1]), frozenset(each.term[1:])} <= held for each in self.groups.slopes]
        own, added = np.split(fitted.matrix(0), [len(chosen)], axis=1)
        return Part(chosen, own[:, chosen], added[:, np.array(crossed, bool)])

    @cached_property
    def level(self) -> Part:
        return self._part(self.series.level_terms)

    @cached_property
    def slope(self) -> Part:
        series = self.series
        return self.level if series.slope_terms == series.level_terms else self._part(series.slope_terms)

    @cached_property
    def present(self) -> Index:
        """The participants who have a row."""
        return np.flatnonzero(self.series.visits)

    @cached_property
    def canonical_order(self) -> Index:
        """Those `present`, by their places among them, in an order that ignores the table's own."""
        series = self.series
        sums = sums_by(series.participant, np.array([series.time, np.nansum(series.y, axis=0)]))[:, self.present]
        return np.lexsort([np.argsort(self.design.panel.canonical_order)[self.present], *sums])

    @property
    def _changing_width(self) -> int:
        return sum(columns.shape[1] for columns in self.series.changing_columns.values())

    def matrix(self, participant: Index, times: Array, changing: Iterable[Array] = ()) -> Array:
        """Return the fixed effects' design (rows, p) for these participants at these times.

        Unless their columns are given, the predictors that change are at their means.
        """
        course = outer(self.series.basis(times), self.slope.x.take(participant, axis=0))
        further = list(changing) or [np.zeros((len(times), self._changing_width))]
        return np.hstack([self.level.x.take(participant, axis=0), course, *further])

    def long(self, structure: str) -> LongDesign:
        """Return the engine's design, whose participants are those `present`."""
        series = self.series
        width = self.level.x.shape[1] + series.trend.spline * self.slope.x.shape[1] + self._changing_width
        sizes.check_trend(len(self.design.panel.outcomes), width, len(series.time))
        random = np.column_stack([np.ones(len(series.time)), series.time])[:, : EFFECTS[structure]]
        participant: Index = np.cumsum(series.is_last) - series.is_last
        block = self.design.panel.block
        if block is not None:
            block = np.unique(block[self.present], return_inverse=True)[1]
        x = self.matrix(series.participant, series.time, series.changing_columns.values())
        return LongDesign(x, random, participant, self.numbered_groups[1], block)

    @cached_property
    def numbered_groups(self) -> tuple[Index, Index]:
        """The places in `groups.names` of the groups that have a row, and each present participant's among those."""
        return np.unique(self.groups.index[self.present], return_inverse=True)

    @cached_property
    def terms(self) -> Rows:
        """Every term of every outcome, as a contrast of the participants' columns."""
        return slot_rows(self.design)

    def slope_terms(self, outcome: int) -> tuple[Rows, Array]:
        """Return one outcome's terms that bear on the slope, and their contrasts (c, columns) of `slope.own`."""
        terms = self.terms
        contrasts = terms.contrasts[:, outcome :: self.design.width][:, self.slope.chosen]
        chosen = (terms.slot == outcome) & (contrasts.any(axis=1) | ~terms.contrasts.any(axis=1))
        return terms.take(chosen), contrasts[chosen]

    def contrasts(self, terms: Rows, weights: Array) -> Array:
        """Return the contrasts (c, K p) of `terms`, with these `weights` (1 + df,) on the level and on the course."""
        by_outcome = terms.contrasts.reshape(len(terms.labels), -1, self.design.width).mT
        level = self.level.projected(by_outcome)
        slope = level if self.slope is self.level else self.slope.projected(by_outcome)
        blocks = [weights[0] * level, *(weight * slope for weight in weights[1:])]
        blocks.append(np.zeros((*level.shape[:2], self._changing_width)))
        return np.concatenate(blocks, axis=2).reshape(len(by_outcome), -1)

    @cached_property
    def rows(self) -> Rows:
        """Every row of the estimates. A term that a formula leaves out of the slope or the level has none there."""
        terms = self.terms
        parts = []
        for time, weights in self.series.reported.items():
            labels = [(outcome, time.label, term) for outcome, _, term in terms.labels]
            rows = Rows(labels, self.contrasts(terms, weights), terms.slots, terms.is_mean)
            parts.append(rows.take(np.asarray(rows.contrasts.any(axis=1) | ~terms.contrasts.any(axis=1))))
        return sum(parts[1:], parts[0])

    def sampling_variance(self, rows: Rows, coefficients: Array) -> Array:
        """Return the variance (c,) that sampling the predictors adds to `rows`, at these `coefficients` (K, p)."""
        count = len(rows.labels)
        contrasts = rows.contrasts.reshape(count, *coefficients.shape)
        split = self.level.x.shape[1]
        width = self.slope.x.shape[1]
        moves = self.level.sampling(contrasts[..., :split], coefficients[:, :split], rows.is_mean)
        course = slice(split, coefficients.shape[1] - self._changing_width)
        moves += self.slope.sampling(
            contrasts[..., course].reshape(count, -1, width), coefficients[:, course].reshape(-1, width), rows.is_mean
        )
        return np.asarray(np.vecdot(moves, moves))
