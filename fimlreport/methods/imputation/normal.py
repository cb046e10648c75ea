"""The joint normal part of the imputation model: numeric slots given the features, with a covariance by group."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.draws.missing_cells import Values
from fimlreport.engine.draws.parameters import CovariancePrior, parameter_draws
from fimlreport.engine.linalg.batched import cholesky
from fimlreport.methods.imputation.groups import ImputationGroups
from fimlreport.methods.imputation.random_effects import RandomEffects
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


@dataclass(frozen=True)
class NormalFormula:
    """The slots of a joint normal model, and what they are conditional on."""

    names: tuple[str, ...]
    y: Array  # (n, q) NaN where missing, and the limit where censored
    under: Array  # (n, q)
    baseline: Array  # (n, q) what turns a change into the value that other equations hold
    features: tuple[Regressor, ...]
    groups: ImputationGroups
    prior: CovariancePrior
    fitted: Mask  # (n,) those with a value here or in a later equation
    clusters: tuple[Index, ...] = ()


class JointNormal:
    """`y` (B, n, q), `mean` (B, p, q), `covariance` (B, groups, q, q) and `random_effects` are the chains' state."""

    def __init__(self, formula: NormalFormula, mean: Array, covariance: Array) -> None:
        self.formula = formula
        self.names = set(formula.names)
        self.parents = names_of(formula.features) | formula.groups.parents
        self.mean = mean
        self.covariance = covariance
        self.y = np.repeat(formula.y[None], len(mean), axis=0)
        variances = diagonal(covariance[0]).mean(axis=0)
        self.random_effects = [
            RandomEffects.of(label, formula.features, variances, len(mean)) for label in formula.clusters
        ]
        self._rows = np.flatnonzero(formula.fitted)
        self._incomplete = np.flatnonzero((np.isnan(formula.y) | (formula.under != 0)).any(axis=1))
        self._is_filled = False
        self._filler: Values | None = None

    def take(self, chains: Index) -> Self:
        taken = copy(self)
        taken.y = self.y[chains]
        taken.mean = self.mean[chains]
        taken.covariance = self.covariance[chains]
        taken.random_effects = [each.take(chains) for each in self.random_effects]
        taken._filler = None
        return taken

    def _offset(self, rows: Index) -> Array:
        return sum((each.at(rows) for each in self.random_effects), np.zeros((1, 1, 1)))

    def draw_parameters(self, values: State, rng: np.random.Generator) -> None:
        rows = self._rows
        x = matrix(self.formula.features, values, rows)
        y = self.y if self.formula.fitted.all() else self.y.take(rows, axis=1)
        group = self.formula.groups.at(values, rows)
        for place, effects in enumerate(self.random_effects):
            residuals = y - x @ self.mean - self._offset(rows) + effects.at(rows)
            drawn = effects.drawn_from_normal(residuals, rows, group, self.covariance, rng)
            self.random_effects[place], shift = drawn.recentred(rng)
            self.mean[:, effects.between] += shift
        if self.random_effects:
            y = y - self._offset(rows)
        self.mean, self.covariance = parameter_draws(x, y, group, self.mean, self.covariance, self.formula.prior, rng)

    def log_likelihood(self, values: State, rows: Index, moving: Collection[str]) -> LogLikelihood:
        groups = self.formula.groups
        predict = linear_predictor(self.formula.features, self.mean, values, rows, moving)
        y = (self.y.take(rows, axis=1) - self._offset(rows)).mT
        factors = cholesky(self.covariance.reshape(-1, *self.covariance.shape[2:]))[0].reshape(self.covariance.shape)
        whiteners = np.linalg.inv(factors)
        log_scales = np.log(diagonal(factors)).sum(axis=-1, keepdims=True)
        current = groups.at(values, rows)

        def log_likelihood(changed: State) -> Array:
            group = groups.after(changed, current)
            residuals = y - predict(changed)
            found = np.zeros((len(y), len(rows)))
            for place in np.unique(group):
                squares = ((whiteners[:, place] @ residuals) ** 2).sum(axis=1)
                found = np.where(group == place, -squares / 2 - log_scales[:, place], found)
            return found * self.formula.fitted[rows]

        return log_likelihood

    def _named(self, y: Array, rows: Index | slice) -> State:
        baseline = self.formula.baseline[rows]
        return {name: y[..., slot] + baseline[:, slot] for slot, name in enumerate(self.formula.names)}

    def share(self, values: State) -> None:
        """Put the slots' current values where the later equations read them."""
        values.update(self._named(self.y, slice(None)))

    def draw_values(self, values: State, dependents: Sequence[Dependent], rng: np.random.Generator) -> None:
        """Draw from the normal conditional distribution, as a proposal if later equations depend on the slots."""
        formula = self.formula
        rows = self._incomplete
        if not len(rows):
            return
        if self._filler is None:
            fixed = formula.groups.fixed[rows]
            self._filler = Values(formula.y[rows], formula.under[rows], fixed, len(self.y), formula.groups.count)
        means = matrix(formula.features, values, rows) @ self.mean
        if self.random_effects:
            means += self._offset(rows)
        fill = partial(self._filler.draw, means, self.covariance, group=formula.groups.at(values, rows))
        own = self.y.take(rows, axis=1)
        if not dependents:
            self.y[:, rows] = fill(rng, own if self._is_filled else None)
            self._is_filled = True
            return
        log_likelihood = joint_log_likelihood(dependents, values, rows, self.names)
        self.y[:, rows] = metropolis(
            own,
            centre=fill(None),
            draw=lambda current: fill(rng, current),
            log_likelihood=lambda y: log_likelihood(self._named(y, rows)),
            rng=rng,
            is_normal=np.count_nonzero(formula.under[rows], axis=1, keepdims=True) == 0,
        )
        self.share(values)
