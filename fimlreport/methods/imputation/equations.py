"""Regressions of one variable on those before it in the imputation model: logistic, linear, or Cox's.

Each draws its parameters given the completed data, and its missing values given those and the likelihood of every
later equation that holds the variable (Bartlett et al. 2015). All chains of a batch move at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.linalg.batched import cholesky
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.ascent import Derivatives, ascend
from fimlreport.engine.regression.cox import RiskSets, cox
from fimlreport.engine.regression.logistic import multinomial
from fimlreport.methods.imputation.random_effects import RandomEffects, total_intercepts
from fimlreport.methods.imputation.regressors import (
    Dependent,
    LogLikelihood,
    Regressor,
    State,
    joint_log_likelihood,
    linear_predictor,
    matrix,
    metropolis,
    names_of,
)

PRIOR_SD = 5.0  # of a log odds or hazard ratio for one SD of a regressor: it matters only under separation
CLOSE_ENOUGH = 0.1  # a Newton step this short leaves an error of less than its square
LOGISTIC_VARIANCE = 4.0  # the reciprocal of the most information that one participant has about a log odds


@dataclass(frozen=True)
class Formula:
    """What an equation regresses, on what, and among whom."""

    name: str
    terms: tuple[Regressor, ...]  # those that an analysis holds, the intercept first
    extras: tuple[Regressor, ...]  # the model's other columns, which are shrunk if they are many for the data
    missing: Mask  # (n,) whose value is drawn
    fitted: Mask  # (n,) those with a value here or in a later equation; the rest say nothing about the parameters
    clusters: tuple[Index, ...] = ()  # each set of labels (n,) that has random intercepts


class Equation(ABC):
    """One variable's regression. `coefficients` (B, p, k) and `random_effects` are the chains' parameters."""

    coefficients: Array

    def __init__(self, formula: Formula, values: State, variances: Array) -> None:
        self.formula = formula
        self.names = {formula.name}
        self._regressors = (*formula.terms, *formula.extras)
        self.parents = names_of(self._regressors)
        self._rows = np.flatnonzero(formula.fitted)
        self._standard = standardiser(matrix(self._regressors, values, self._rows)[0])
        size = len(values[formula.name])
        self._mode = np.zeros((size, len(variances), len(self._regressors)))
        self.coefficients = self._mode.mT.copy()
        self.random_effects = [RandomEffects.of(label, self._regressors, variances, size) for label in formula.clusters]

    def take(self, chains: Index) -> Self:
        taken = copy(self)
        taken._mode = self._mode[chains]
        taken.coefficients = self.coefficients[chains]
        taken.random_effects = [each.take(chains) for each in self.random_effects]
        return taken

    @abstractmethod
    def _log_density(self, linear: Array, own: Array, rows: Index) -> Array:
        """Return the log density of `own` (B, r), given their linear predictors (B, k, r), up to a constant."""

    @abstractmethod
    def _draw_coefficients(self, x: Array, own: Array, rng: np.random.Generator) -> Array:
        """Return coefficients (B, p, k) of the standardised x (B, r, p), given the values `own` (B, r)."""

    @abstractmethod
    def draw_values(self, values: State, dependents: Sequence[Dependent], rng: np.random.Generator) -> None:
        """Replace the missing values of this equation's variable in `values`."""

    def draw_parameters(self, values: State, rng: np.random.Generator) -> None:
        """Draw the random intercepts and the coefficients, given the completed `values`."""
        x = matrix(self._regressors, values, self._rows)
        own = values[self.formula.name].take(self._rows, axis=1)
        if self.coefficients.any():
            self._draw_random_effects(x, own, rng)
        standardised = (self._standard.T @ x.mT).mT
        self.coefficients = self._standard @ self._draw_coefficients(standardised, own, rng)

    def _draw_random_effects(self, x: Array, own: Array, rng: np.random.Generator) -> None:
        for place, effects in enumerate(self.random_effects):
            rest = (x @ self.coefficients - effects.at(self._rows)).mT + self._offset(self._rows)

            def log_likelihood(intercepts: Array, rest: Array = rest) -> Array:
                return self._log_density(rest + intercepts.mT, own, self._rows)

            drawn = effects.drawn_by_metropolis(log_likelihood, self._rows, rng)
            self.random_effects[place], shift = drawn.recentred(rng)
            self.coefficients[:, effects.between] += shift

    def _offset(self, rows: Index) -> Array:
        return total_intercepts(self.random_effects, rows).mT

    def _linear(self, values: State, rows: Index) -> Array:
        return self.coefficients.mT @ matrix(self._regressors, values, rows).mT + self._offset(rows)

    def _prior_precision(self, of_terms: float, events: float) -> Array:
        """Return each coefficient's prior precision (p,).

        The k extras share a prior variance of 4 events / k, so that they cannot fit noise alone.
        """
        extras = len(self.formula.extras)
        of_extras = max(of_terms, extras**2 / (4 * max(events, 1)))
        return np.repeat([of_terms, of_extras], [len(self.formula.terms), extras])

    def _draw_about_mode(self, derivatives: Derivatives, rng: np.random.Generator) -> Array:
        """Draw coefficients (B, p, k) from the normal approximation at the mode, which Newton's method follows."""
        fitted = ascend(derivatives, self._mode.reshape(len(self._mode), -1), 25, CLOSE_ENOUGH)
        self._mode = fitted.coefficients.reshape(self._mode.shape)
        noise = cholesky(fitted.covariance)[0] @ rng.standard_normal((*fitted.coefficients.shape, 1))
        return (self._mode + noise.reshape(self._mode.shape)).mT

    def log_likelihood(self, values: State, rows: Index, moving: Collection[str]) -> LogLikelihood:
        """Return the log likelihood of some participants, as a function of their `moving` regressors."""
        predict = linear_predictor(self._regressors, self.coefficients, values, rows, moving)
        own = values[self.formula.name].take(rows, axis=1)
        offset = self._offset(rows)
        counted = self.formula.fitted[rows]
        return lambda changed: np.where(counted, self._log_density(predict(changed) + offset, own, rows), 0)


class LogisticEquation(Equation):
    """A multinomial logistic regression of a variable that takes the values `levels`."""

    def __init__(self, formula: Formula, values: State, levels: Array) -> None:
        super().__init__(formula, values, np.full(len(levels) - 1, LOGISTIC_VARIANCE))
        self._levels = levels
        observed = values[formula.name][0, ~formula.missing]
        events = len(observed) - np.unique(observed, return_counts=True)[1].max()
        self._precision = self._prior_precision(PRIOR_SD**-2, events)

    def _indicators(self, own: Array) -> Array:
        return np.asarray(own[:, None] == self._levels[1:, None], float)

    def _log_density(self, linear: Array, own: Array, rows: Index) -> Array:
        linear = np.minimum(linear, 500)
        return np.asarray((linear * self._indicators(own)).sum(axis=1) - np.log1p(np.exp(linear).sum(axis=1)))

    def _draw_coefficients(self, x: Array, own: Array, rng: np.random.Generator) -> Array:
        x = np.broadcast_to(x, (len(own), *x.shape[1:]))
        derivatives = multinomial(x, self._indicators(own), self._precision, self._offset(self._rows))
        return self._draw_about_mode(derivatives, rng)

    def draw_values(self, values: State, dependents: Sequence[Dependent], rng: np.random.Generator) -> None:
        name = self.formula.name
        if not len(rows := np.flatnonzero(self.formula.missing)):
            return
        linear = self._linear(values, rows)
        log_weights = np.concatenate([np.zeros_like(linear[:, :1]), linear], axis=1)
        log_likelihood = joint_log_likelihood(dependents, values, rows, self.names)
        for place, level in enumerate(self._levels):
            log_weights[:, place] += log_likelihood({name: np.full((1, len(rows)), level)})
        cumulative = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)
        threshold = rng.random(cumulative[:, -1:].shape) * cumulative[:, -1:]
        values[name][:, rows] = self._levels[(cumulative < threshold).sum(axis=1)]


class LinearEquation(Equation):
    """A linear regression with normal errors. Where `under` (n,) is not zero, the chains' start is a limit."""

    def __init__(self, formula: Formula, values: State, under: Array) -> None:
        observed = values[formula.name][0, ~formula.missing | (under != 0)]
        self._variance = max(float(observed.var()), 1e-30)
        super().__init__(formula, values, np.array([self._variance]))
        self._under = under
        self._limits = values[formula.name][0].copy()
        self._precision = self._prior_precision(1e-8, len(observed))
        self._sd = np.full((len(self.coefficients), 1), np.sqrt(self._variance))

    def take(self, chains: Index) -> Self:
        taken = super().take(chains)
        taken._sd = self._sd[chains]
        return taken

    def _log_density(self, linear: Array, own: Array, rows: Index) -> Array:
        return np.asarray(-(((own - linear[:, 0]) / self._sd) ** 2) / 2)

    def _draw_coefficients(self, x: Array, own: Array, rng: np.random.Generator) -> Array:
        y = own - self._offset(self._rows)[:, 0]
        centre = y.mean(axis=1, keepdims=True)
        y = (y - centre)[..., None]
        root = np.linalg.inv(cholesky(x.mT @ x + np.diag(self._precision))[0])
        explained = root @ (x.mT @ y)
        squares = np.maximum((y**2).sum(axis=1) - (explained**2).sum(axis=1), 1e-12 * self._variance)
        self._sd = np.sqrt(squares / rng.chisquare(max(len(self._rows) - len(self.formula.terms), 1), squares.shape))
        coefficients = root.mT @ (explained + self._sd[..., None] * rng.standard_normal(explained.shape))
        coefficients[:, 0] += centre
        return np.asarray(coefficients)

    def draw_values(self, values: State, dependents: Sequence[Dependent], rng: np.random.Generator) -> None:
        name = self.formula.name
        if not len(rows := np.flatnonzero(self.formula.missing)):
            return
        means = self._linear(values, rows)[:, 0]
        if not dependents:
            values[name][:, rows] = self._within_limits(means, rows, rng)
            return
        log_likelihood = joint_log_likelihood(dependents, values, rows, self.names)
        values[name][:, rows] = metropolis(
            values[name][:, rows, None],
            centre=means[..., None],
            draw=lambda _: (means + self._sd * rng.standard_normal(means.shape))[..., None],
            log_likelihood=lambda own: log_likelihood({name: own[..., 0]}),
            rng=rng,
        )[..., 0]

    def _within_limits(self, means: Array, rows: Index, rng: np.random.Generator) -> Array:
        """Draw the `rows` about their `means` by the inverse distribution function, beyond any limit."""
        under = self._under[rows]
        spread = np.where(under < 0, -self._sd, self._sd)
        log_share = np.where(under != 0, log_ndtr((self._limits[rows] - means) / spread), 0)
        return np.asarray(means + spread * ndtri_exp(log_share - rng.standard_exponential(means.shape)))


class CoxEquation(Equation):
    """Cox's regression of the events, at their `time` (n,). Neither is ever drawn."""

    def __init__(self, formula: Formula, values: State, time: Array) -> None:
        super().__init__(formula, values, np.ones(1))
        self._event = values[formula.name][0, self._rows]
        self._risk_sets = RiskSets(time[self._rows], self._event)
        self._precision = self._prior_precision(PRIOR_SD**-2, self._event.sum())[1:]
        self._mode = self._mode[..., 1:]
        self._cumulative_hazard = np.zeros(values[formula.name].shape)

    def take(self, chains: Index) -> Self:
        taken = super().take(chains)
        taken._cumulative_hazard = self._cumulative_hazard[chains]
        return taken

    def _log_density(self, linear: Array, own: Array, rows: Index) -> Array:
        linear = np.minimum(linear[:, 0], 500)
        return np.asarray(own * linear - self._cumulative_hazard.take(rows, axis=1) * np.exp(linear))

    def _draw_coefficients(self, x: Array, own: Array, rng: np.random.Generator) -> Array:
        x = np.broadcast_to(x[..., 1:], (*own.shape, x.shape[2] - 1))
        partial_likelihood = cox(x, self._risk_sets)

        def derivatives(beta: Array) -> tuple[Array, Array]:
            gradient, information = partial_likelihood(beta)
            return gradient - self._precision * beta, information + np.diag(self._precision)

        slopes = self._draw_about_mode(derivatives, rng)
        relative_hazard = np.exp((slopes.mT @ x.mT)[:, 0].clip(-500, 500))
        self._cumulative_hazard[:, self._rows] = self._risk_sets.cumulative_hazard_draws(relative_hazard, rng)
        return np.concatenate([np.zeros_like(slopes[:, :1]), slopes], axis=1)

    def draw_values(self, values: State, dependents: Sequence[Dependent], rng: np.random.Generator) -> None:
        """Draw nothing, since a survival time or event that is missing stays so."""
