"""The few series that one outcome's model should hold, of all that the other outcomes offer.

A series that is left out biases an estimate by the product of two things: how strongly it goes with the outcome's
absence, and how strongly with its value. So a series is taken if it clearly does either. What is then left is a product
of two weak relations, whatever the true covariance is (double selection; Belloni, Chernozhukov and Hansen 2014).

Rows run through the participants at one visit, then at the next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, TypeVar

import numpy as np
from scipy.special import chdtrc

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.censored.truncated import truncated
from fimlreport.engine.factors.scores import Factors, FactorScores, layers_of
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.engine.regression.least_squares import LeastSquares, Regressions, Regressors

Values = TypeVar("Values", Array, Mask)

BY_CHANCE = 0.02  # that a search of many series takes one that has no part in the matter
NEW = 0.02  # the least share of a series' variance that those already held must leave
MOST_SERIES = 8
MOST_SLOTS = 40  # of one outcome's model, unless it has only one further series
VALUES_PER_SLOT = 4  # an outcome must have so many df for each slot that is added
FILLING_ROUNDS = 3
FEW_VISITS = 4  # past which a further series, with its slot at each visit, often costs the fit its regular maximum


@dataclass(frozen=True)
class BorrowedSeries:
    """Values for each row, with NaN where they are missing, and what they are."""

    values: Array  # (N,)
    kind: Literal["prediction", "factor", "outcome"]  # a prediction is of the outcome, from one layer's factors
    outcome: int | None = None


@dataclass(frozen=True)
class Choice:
    """The series of one outcome's model."""

    of_absence: tuple[BorrowedSeries, ...] = ()
    of_value: tuple[BorrowedSeries, ...] = ()
    is_cut_short: bool = False  # more went with its absence than its values can support

    @property
    def series(self) -> tuple[BorrowedSeries, ...]:
        return (*self.of_absence, *self.of_value)


class Candidates:
    """Series (N, K) to choose from, with NaN where they are missing."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.present: Mask = ~np.isnan(values)
        self.filled: Array = np.where(self.present, values, 0)
        self.squares = self.filled**2


class Partial:
    """What is left of a `target` (N,) in each of some `strata` of the rows (G, N), given the `held` series."""

    def __init__(self, target: Array, strata: Mask, held: Sequence[Array], df: Array) -> None:
        columns = np.nan_to_num(np.column_stack([np.ones(len(target)), *held, target]))
        self.strata = strata.astype(float)
        # The last vector of each basis is the target's residual.
        self.bases = np.stack([orthonormalise(columns * rows[:, None], 1e-7)[0].T for rows in strata])
        self.df = np.maximum(df - columns.shape[1], 0) * self.bases[:, -1].any(axis=1)

    def squared_correlations(self, candidates: Candidates) -> Array:
        """Return the target's squared partial correlation with each candidate, (G, K)."""
        along = (self.bases.reshape(-1, self.bases.shape[2]) @ candidates.filled).reshape(*self.bases.shape[:2], -1)
        total = self.strata @ candidates.squares
        left = total - (along[:, :-1] ** 2).sum(axis=1)
        return np.asarray(np.minimum(along[:, -1] ** 2 / np.where(left > NEW * total, left, np.inf), 1 - 1e-12))

    def strongest(self, candidates: Candidates, allowed: Mask | bool = True) -> tuple[int, float]:
        """Return the candidate that goes most clearly with the target, and its p-value by Bonferroni's rule.

        The strata's statistics are added, so that relations of opposite signs do not cancel.
        """
        statistics = -self.df @ np.log1p(-self.squared_correlations(candidates)) * allowed
        best = int(statistics.argmax())
        return best, float(chdtrc(max(np.count_nonzero(self.df), 1), statistics[best])) * len(statistics)


class Outcomes:
    """The values y (visits, n, outcomes) of a study, as a source of series for each outcome.

    `x` (n, p) has the predictors, `under` marks values beyond a limit as in `censored.censoring`, and `due` marks those
    that could have been measured. Absence may go by other things in each `group` (n,).
    """

    def __init__(self, y: Array, x: Array, under: Array, due: Mask, group: Index, factors: int | None = None) -> None:
        self.visits, self.n, count = y.shape
        self.seen = ~np.isnan(y).reshape(-1, count)
        self.absent = due.reshape(-1, count) & ~self.seen
        self.under = under.reshape(-1, count)
        self.attended = self.seen.any(axis=1)
        self.groups = np.tile(group, self.visits) == np.unique(group)[:, None]
        self.layers = layers_of(self.absent[self.attended])
        self._regressors = Regressors(orthonormalise(x)[0], np.zeros((0, x.shape[1])))
        self._asked = factors
        limits = y.reshape(-1, count)
        self._fit(limits)
        for _ in range(FILLING_ROUNDS if under.any() else 0):
            self._fit(self._filled(limits))

    def _fit(self, y: Array) -> None:
        """Standardise each slot's residuals from the predictors, and find each layer's factors."""
        by_slot = y.reshape(self.visits, self.n, -1).mT.reshape(-1, self.n)
        fits = Regressions(self._regressors, by_slot)
        self.spare: Array = fits.df.reshape(self.visits, -1)
        self._means = (fits.coefficients @ self._regressors.x.T).reshape(self.visits, -1, self.n).mT.reshape(y.shape)
        self._sds = np.sqrt(fits.variance).reshape(self.visits, -1).repeat(self.n, axis=0)
        self.z = Candidates((y - self._means) / np.where(self._sds > 0, self._sds, np.nan))
        self.factors = [
            Factors(self.z.filled[:, layer], self.z.present[:, layer], self.n, self._asked) for layer in self.layers
        ]

    def _filled(self, limits: Array) -> Array:
        """Put each censored cell at its mean beyond the limit, without which low scores would be bent upward."""
        means, sds = self._means.copy(), self._sds.copy()
        for layer, factors in zip(self.layers, self.factors, strict=True):
            means[:, layer] += sds[:, layer] * (factors.scores.mean @ factors.loadings.T)
            sds[:, layer] *= np.sqrt(factors.unique)
        cells = (self.under != 0) & (sds > 0)
        filled = limits.copy()
        if cells.any():
            signed = self.under[cells] * sds[cells]
            bounds = (limits[cells] - means[cells]) / signed
            filled[cells] = means[cells] + signed * truncated(np.ones((len(bounds), 1, 1)), bounds[:, None]).mean[:, 0]
        return filled

    def choose(self, outcome: int) -> Choice:
        """Return the series for one outcome's model. One that has every value needs none."""
        if not (self.seen[:, outcome].any() and (self.absent[:, outcome].any() or self.under[:, outcome].any())):
            return Choice()
        return _Search(self, outcome).choice()


class _Search:
    """The forward selection for one outcome."""

    def __init__(self, outcomes: Outcomes, outcome: int) -> None:
        self.outcomes = outcomes
        self.outcome = outcome
        self.own = outcomes.z.filled[:, outcome]
        self.has = outcomes.z.present[:, outcome]
        self.others = np.arange(outcomes.seen.shape[1]) != outcome
        self.held: list[BorrowedSeries] = []
        spare = outcomes.spare[:, outcome]
        self.spare = max(spare[spare > 0].min(initial=outcomes.n), 1)
        self.cost = outcomes.visits * len(outcomes.groups) / self.spare  # of a series, as a share of the variance
        fits_in = max(MOST_SLOTS // outcomes.visits - 1, 1)
        self.most = min(MOST_SERIES, fits_in, self.spare // (VALUES_PER_SLOT * outcomes.visits))

    def choice(self) -> Choice:
        is_cut_short = False
        for p_value, series in self._of_absence():
            if len(self.held) >= self.most:
                is_cut_short = p_value * len(self.others) < BY_CHANCE  # clear enough to be told of any outcome
                break
            self.held.append(series)
        of_absence = len(self.held)
        predicting = chain(self._of_value(), self._of_next_value())
        while len(self.held) < self.most and (best := next(predicting, None)):
            self.held.append(best)
        return Choice(tuple(self.held[:of_absence]), tuple(self.held[of_absence:]), is_cut_short)

    @cached_property
    def _scores(self) -> list[FactorScores]:
        """Each layer's scores, without the outcome itself."""
        return [
            factors.without(int(np.searchsorted(layer, self.outcome))) if self.outcome in layer else factors.scores
            for layer, factors in zip(self.outcomes.layers, self.outcomes.factors, strict=True)
        ]

    def _occasions(self) -> Iterator[tuple[Array, Mask, list[Array]]]:
        """Yield absence at a row's own visit, and then at the next, with its rows and what the model has anyway."""
        outcomes = self.outcomes
        absent = outcomes.absent[:, self.outcome]
        due = absent | outcomes.seen[:, self.outcome]
        yield absent.astype(float), outcomes.attended & due, []
        if outcomes.visits > 1:
            later, is_due = self._next(absent), self._next(due)
            yield later.astype(float), outcomes.attended & is_due, [self.own]

    def _next(self, values: Values) -> Values:
        """Return each row's value (N,) at the participant's next visit, with zero after the last."""
        return np.pad(values[self.outcomes.n :], (0, self.outcomes.n))

    def _of_absence(self) -> Iterator[tuple[float, BorrowedSeries]]:
        """Yield the factors and other outcomes that go with the outcome's absence, by their p-values."""
        outcomes = self.outcomes
        factors = Candidates(np.hstack([each.along(np.eye(each.mean.shape[1])) for each in self._scores]))
        occasions = list(self._occasions())
        while True:
            found: list[tuple[float, BorrowedSeries]] = []
            for absent, rows, given in occasions:
                strata = outcomes.groups & rows
                partial = Partial(absent, strata, [*given, *(each.values for each in self.held)], strata.sum(axis=1))
                best, p_value = partial.strongest(factors)
                found.append((p_value, BorrowedSeries(factors.values[:, best], "factor")))
                best, p_value = partial.strongest(outcomes.z, self.others)
                found.append((p_value, BorrowedSeries(outcomes.z.values[:, best], "outcome", best)))
            p_value, series = min(found, key=lambda pair: pair[0])
            if p_value > BY_CHANCE:
                return
            yield p_value, series

    def _of_value(self) -> Iterator[BorrowedSeries]:
        """Yield the layers' predictions, then outcomes that the factors miss, while they gain more than they cost.

        A series gains its share of the variance, in the missing cells at which it is known. Each slot that it adds
        costs about one value in each group.
        """
        outcomes = self.outcomes
        wanted = outcomes.absent[:, self.outcome] | (outcomes.under[:, self.outcome] != 0)
        predictions = Candidates(np.column_stack([self._prediction(each) for each in self._scores]))
        overfit = np.array([each.mean.shape[1] - 1 for each in self._scores]) / self.spare
        reach = outcomes.z.present[wanted].mean(axis=0)
        # A participant's visits are not independent, so a test counts the participants.
        df = np.array([self.has.reshape(outcomes.visits, -1).any(axis=0).sum()])
        while True:
            partial = Partial(self.own, self.has[None], [each.values for each in self.held], df)
            gains = (partial.squared_correlations(predictions)[0] - overfit) * predictions.present[wanted].mean(axis=0)
            if gains.max() > self.cost:
                yield BorrowedSeries(predictions.values[:, gains.argmax()], "prediction")
                continue
            is_worthwhile = partial.squared_correlations(outcomes.z)[0] * reach > self.cost
            best, p_value = partial.strongest(outcomes.z, self.others & is_worthwhile)
            if p_value > BY_CHANCE:
                return
            yield BorrowedSeries(outcomes.z.values[:, best], "outcome", best)

    def _of_next_value(self) -> Iterator[BorrowedSeries]:
        """Yield the outcomes that clearly predict this one's next value, beyond its own, in those who then lack it.

        Someone who has left has no outcome at that visit, so `_of_value` finds nothing that is known of them.
        """
        outcomes = self.outcomes
        wanted = self._next(outcomes.absent[:, self.outcome])
        if outcomes.visits > FEW_VISITS or not wanted.any():
            return
        rows = self.has & self._next(self.has)
        reach = outcomes.z.present[wanted].mean(axis=0)
        df = np.array([rows.reshape(outcomes.visits, -1).any(axis=0).sum()])
        while True:
            partial = Partial(self._next(self.own), rows[None], [self.own, *(each.values for each in self.held)], df)
            is_worthwhile = partial.squared_correlations(outcomes.z)[0] * reach > self.cost
            best, p_value = partial.strongest(outcomes.z, self.others & is_worthwhile)
            if p_value > BY_CHANCE:
                return
            yield BorrowedSeries(outcomes.z.values[:, best], "outcome", best)

    def _prediction(self, scores: FactorScores) -> Array:
        """Return the combination (N,) of one layer's scores that best predicts the outcome."""
        x = np.column_stack([np.ones(len(self.own)), scores.mean])[self.has]
        return np.asarray(scores.along(LeastSquares(x).solve(self.own[self.has, None])[1:])[:, 0])
