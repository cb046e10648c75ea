"""The joint normal part of the imputation model: numeric slots given the features, with a covariance by group."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, diagonal, shared_product
from fimlreport.engine.draws.missing_cells import Values, incomplete_rows
from fimlreport.engine.draws.parameters import CovariancePrior, Features, parameter_draws
from fimlreport.engine.linalg.batched import cholesky
from fimlreport.methods.imputation.groups import ImputationGroups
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


@dataclass(frozen=True)
class NormalFormula:
    """The slots of a joint normal model, and what they are conditional on."""

    names: tuple[str, ...]
    y: Array  # (n, q) NaN where missing, and the limit where censored; or (B, n, q), a study for each chain
    under: Array  # (n, q)
    baseline: Array  # (n, q) what turns a change into the value that other equations hold
    features: tuple[Regressor, ...]
    groups: ImputationGroups
    prior: CovariancePrior
    fitted: Mask  # (n,) those with a value here or in a later equation
    clusters: tuple[Index, ...] = ()

    @cached_property
    def incomplete(self) -> Index:
        """The rows that have a cell to draw."""
        return incomplete_rows(np.isnan(self.y) | (self.under != 0))

    @cached_property
    def parents(self) -> set[str]:
        """The drawn variables that the features or the groups depend on."""
        return names_of(self.features) | self.groups.parents

    def features_at(self, values: State) -> Features:
        """Return the features and groups of those who are fitted."""
        return self._features(values) if self.parents else self._fixed_features

    def incomplete_matrix(self, values: State) -> Array:
        """Return the design matrix (B or 1, r, p) of the `incomplete` rows."""
        return matrix(self.features, values, self.incomplete) if self.parents else self._fixed_matrix

    @cached_property
    def _fixed_matrix(self) -> Array:
        return matrix(self.features, {}, self.incomplete)

    @cached_property
    def _fixed_features(self) -> Features:
        return self._features({})

    def _features(self, values: State) -> Features:
        rows = np.flatnonzero(self.fitted)
        return Features(matrix(self.features, values, rows), self.groups.at(values, rows), len(self.prior.df))


class JointNormal:
    """A multivariate normal regression, with a step of data augmentation for it (Schafer 1997, section 5.4).

    `y` (B, n, q), `mean` (B, p, q), `covariance` (B, groups, q, q) and `random_effects` are the chains' state.
    """

    def __init__(self, formula: NormalFormula, mean: Array, covariance: Array) -> None:
        self.formula = formula
        self.names = set(formula.names)
        self.parents = formula.parents
        self.mean = mean
        self.covariance = covariance
        self.y = np.broadcast_to(formula.y, (len(mean), *formula.under.shape)).copy()
        variances = diagonal(covariance[0]).mean(axis=0)
        self.random_effects = [
            RandomEffects.of(label, formula.features, variances, len(mean)) for label in formula.clusters
        ]
        self._rows = np.flatnonzero(formula.fitted)
        self._has_censored_draws = False
        self._cells: Values | None = None

    def take(self, chains: Index) -> Self:
        taken = copy(self)
        taken.y = self.y[chains]
        taken.mean = self.mean[chains]
        taken.covariance = self.covariance[chains]
        taken.random_effects = [each.take(chains) for each in self.random_effects]
        taken._cells = None
        return taken

    def draw_parameters(self, values: State, rng: np.random.Generator) -> None:
        """Draw the random intercepts, the mean and the covariances given the completed values: the P-step."""
        rows = self._rows
        features = self.formula.features_at(values)
        y = self.y if self.formula.fitted.all() else self.y.take(rows, axis=1)
        for place, effects in enumerate(self.random_effects):
            residuals = y - features.x @ self.mean
            for other in (each for each in self.random_effects if each is not effects):
                residuals -= other.at(rows)
            drawn = effects.drawn_from_normal(residuals, rows, features.group, self.covariance, rng)
            self.random_effects[place], shift = drawn.recentred(rng)
            self.mean[:, effects.between] += shift
        if self.random_effects:
            y = y - total_intercepts(self.random_effects, rows)
        self.mean, self.covariance = parameter_draws(features, y, self.mean, self.covariance, self.formula.prior, rng)

    def log_likelihood(self, values: State, rows: Index, moving: Collection[str]) -> LogLikelihood:
        """Return the log likelihood of some participants' slots, as a function of their `moving` features."""
        groups = self.formula.groups
        predict = linear_predictor(self.formula.features, self.mean, values, rows, moving)
        y = (self.y.take(rows, axis=1) - total_intercepts(self.random_effects, rows)).mT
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

    def _by_name(self, values: Array) -> State:
        return dict(zip(self.formula.names, np.moveaxis(values, 2, 0), strict=True))

    def share(self, values: State) -> None:
        """Put the slots' current values where the later equations read them."""
        values.update(self._by_name(self.y + self.formula.baseline))

    def draw_values(self, values: State, dependents: Sequence[Dependent], rng: np.random.Generator) -> None:
        """Draw the missing values given the parameters: the I-step. If there are `dependents`, it is a proposal."""
        formula = self.formula
        rows = formula.incomplete
        if not len(rows):
            return
        if self._cells is None:
            fixed = formula.groups.fixed[rows]
            self._cells = Values(formula.y[..., rows, :], formula.under[rows], fixed, len(self.y), formula.groups.count)
        means = shared_product(formula.incomplete_matrix(values), self.mean)
        if self.random_effects:
            means += total_intercepts(self.random_effects, rows)
        fill = partial(self._cells.draw, means, self.covariance, group=formula.groups.at(values, rows))
        if not dependents:
            earlier = self.y.take(rows, axis=1) if self._has_censored_draws else None
            self.y[:, rows] = fill(rng, earlier)
            self._has_censored_draws = bool(formula.under.any())
            return
        baseline = formula.baseline[rows]
        log_likelihood = joint_log_likelihood(dependents, values, rows, self.names)
        self.y[:, rows] = metropolis(
            self.y.take(rows, axis=1),
            centre=fill(None),
            draw=lambda current: fill(rng, current),
            log_likelihood=lambda y: log_likelihood(self._by_name(y + baseline)),
            rng=rng,
            is_normal=np.count_nonzero(formula.under[rows], axis=1, keepdims=True) == 0,
        )
        self.share(values)
