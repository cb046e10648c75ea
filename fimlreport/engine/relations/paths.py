"""An outcome's regression on J mediators and the predictors, and how t effects pass through the mediators.

The effects on the mediators are a, and the outcome's slopes on them are b. A total effect is its direct effect plus
a'b. Wherever variables are listed, the mediators come first and the outcome last.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.linalg.batched import scaled_inverse
from fimlreport.engine.linalg.collinearity import COLLINEAR, EXACT
from fimlreport.engine.regression.robust import effective_size, leverage_inflation
from fimlreport.engine.relations.correlations import SampleErrors
from fimlreport.engine.relations.derivatives import CovarianceGradients, by_cluster, jackknifed
from fimlreport.engine.relations.products import Product


@dataclass(frozen=True)
class PathCoefficients:
    """The d = J + t + t J coefficients of a path: b, the direct effects, and then each effect's a.

    What is not estimable is NaN.
    """

    values: Array  # (B, d)
    covariance: Array  # (B, d, d)
    df: Array  # (B, d)
    indirect: Array  # (B, t) a'b or, for pooled imputations, its mean over them

    @classmethod
    def of(cls, slopes: Array, effects: Array, covariance: Array, df: Array) -> Self:
        """Split the total `effects` (B, t, J + 1) by the outcome's `slopes` (B, J)."""
        on_mediators = effects[..., :-1]
        indirect = np.vecdot(on_mediators, slopes[:, None])
        values = np.hstack([slopes, effects[..., -1] - indirect, on_mediators.reshape(len(slopes), -1)])
        return cls(values, covariance, np.broadcast_to(df, values.shape), indirect)

    @classmethod
    def unknown(cls, mediators: int, effects: int) -> Self:
        count = mediators + effects + effects * mediators
        return cls(*(np.full((1, *shape), np.nan) for shape in ([count], [count, count], [count], [effects])))

    def with_effects(self, known: Mask) -> Self:
        """Give NaN to the direct and indirect parts of each effect that is not `known` (t,)."""
        kept = np.concatenate([np.ones(self.mediators, bool), known, known.repeat(self.mediators)])
        return replace(
            self, values=np.where(kept, self.values, np.nan), indirect=np.where(known, self.indirect, np.nan)
        )

    @property
    def mediators(self) -> int:
        effects = self.indirect.shape[1]
        return int((self.values.shape[1] - effects) // (effects + 1))

    @property
    def variances(self) -> Array:
        return diagonal(self.covariance)

    def scaled(self, factors: Array) -> Self:
        """Multiply the variances by `factors` (B, d), and keep the correlations."""
        roots = np.sqrt(factors)
        return replace(self, covariance=self.covariance * roots[:, :, None] * roots[:, None])

    @property
    def _factors(self) -> Index:
        """The places (t, 2 J) of each effect's a and b among the values."""
        count = self.mediators
        effects = self.indirect.shape[1]
        on_mediators = count + effects + np.arange(effects * count).reshape(effects, count)
        return np.hstack([on_mediators, np.tile(np.arange(count), (effects, 1))])

    @property
    def sums_of_products(self) -> Array:
        """Each effect's a'b, (B, t)."""
        return np.asarray(np.vecdot(*np.split(self.values[:, self._factors], 2, axis=2)))

    @property
    def products(self) -> Product:
        """The indirect effects (B, t)."""
        places = self._factors
        return Product.of(self.indirect, self.values[:, places], self.covariance[:, places[..., None], places[:, None]])

    @property
    def indirect_df(self) -> Array:
        """The fewest df (B, t) among each indirect effect's factors."""
        return np.asarray(self.df[:, self._factors].min(axis=2))


def slopes_from_covariance(covariance: Array) -> tuple[Array, CovarianceGradients]:
    """Return b = inv(S_mm) S_my, (B, J), from a covariance (B, J + 1, J + 1), and its gradients.

    They are db = inv(S_mm) dS_m. (-b, 1).
    """
    inverse, independent = scaled_inverse(covariance[:, :-1, :-1], COLLINEAR)
    slopes = (inverse @ covariance[:, :-1, -1:])[..., 0]
    left = np.pad(inverse, ((0, 0), (0, 0), (0, 1)))[:, :, None]
    right = np.broadcast_to(_to_residual(slopes)[:, None, None], left.shape)
    return np.where(independent.all(axis=1, keepdims=True), slopes, np.nan), CovarianceGradients(left, right)


def _to_residual(slopes: Array) -> Array:
    """Return (-b, 1), the weights (B, J + 1) that leave what the mediators do not explain."""
    return np.pad(-slopes, ((0, 0), (0, 1)), constant_values=1)


def decomposed(slopes: Array, effects: Array, covariance: Array, df: Array) -> PathCoefficients:
    """Split the total `effects` (B, t, J + 1), given the joint `covariance` of the `slopes` and of those, in order."""
    size, count = slopes.shape
    terms = effects.shape[1]
    each_term = np.eye(terms)
    jacobian = np.zeros((size, covariance.shape[1], covariance.shape[1]))
    jacobian[:, :count, :count] = np.eye(count)
    jacobian[:, count : count + terms, :count] = -effects[..., :-1]
    jacobian[:, count : count + terms, count:] = np.kron(each_term, _to_residual(slopes)[:, None])
    jacobian[:, count + terms :, count:] = np.kron(each_term, np.eye(count, count + 1))
    jacobian = np.nan_to_num(jacobian)
    return PathCoefficients.of(slopes, effects, jacobian @ covariance @ jacobian.mT, df)


@dataclass(frozen=True)
class PathSample:
    """Complete data of a path, with the predictors' part of least squares done (Frisch and Waugh's partition)."""

    basis: Array  # (n, p) orthonormal, of the predictors
    weights: Array  # (t, n) that give each effect from a variable's values; NaN for one that is not identified
    errors: SampleErrors
    is_imputed: bool = False

    def fit(self, y: Array) -> PathCoefficients:
        """Fit the data sets y (B, n, J + 1) by least squares.

        Distribution-free errors are HC2 (MacKinnon and White 1985) or, with clusters, about the jackknife's.
        """
        size, n, _ = y.shape
        values = np.subtract(y.mT, y.mT[..., :1], order="C")  # participants last, where sums over them are fast
        left = values - values @ self.basis @ self.basis.T
        left *= (np.vecdot(left, left) > EXACT * np.vecdot(values, values))[..., None]
        residuals = left.mT
        sums = residuals.mT @ residuals
        slopes, gradients = slopes_from_covariance(sums)
        count = slopes.shape[1]
        mediators = residuals[..., :-1].mT
        unexplained = (residuals @ _to_residual(slopes)[..., None]).mT
        effects = self.weights @ values.mT
        slope_weights = gradients.left[:, :, 0, :-1] @ mediators
        outcome_weights = np.concatenate([slope_weights, self.weights - effects[..., :-1] @ slope_weights], axis=1)
        split = outcome_weights.shape[1]
        residual_df = n - self.basis.shape[1]
        df = np.repeat([residual_df - count, residual_df], [split, len(self.weights) * count]).astype(float)
        if self.errors.distribution_free:
            by_mediator = self.weights[:, None] * mediators[:, None]
            by_outcome = outcome_weights * unexplained
            if self.errors.cluster is None:
                leverage = np.vecdot(self.basis, self.basis)
                by_mediator *= leverage_inflation(leverage)
                by_outcome *= leverage_inflation(leverage + (slope_weights * mediators).sum(axis=1, keepdims=True))
            moves = by_cluster(np.hstack([by_outcome, by_mediator.reshape(size, -1, n)]), self.errors.cluster)
            weights = np.hstack([outcome_weights, np.tile(self.weights.repeat(count, axis=0), (size, 1, 1))])
            information = by_cluster(weights**2, self.errors.cluster)
            if self.errors.cluster is not None:
                moves = jackknifed(moves, information)
            covariance = moves @ moves.mT
            # These are Satterthwaite's df, had all errors one variance.
            df = np.minimum(df, effective_size(information))
            if self.is_imputed and self.errors.cluster is None:
                df[:, :count] = residual_df - count  # pooling lowers them again, and a slope would then cover 98%
        else:
            covariance = np.zeros((size, len(df), len(df)))
            variance = (unexplained**2).sum(axis=2, keepdims=True) / (residual_df - count)
            covariance[:, :split, :split] = variance * (outcome_weights @ outcome_weights.mT)
            covariance[:, split:, split:] = np.kron(self.weights @ self.weights.T, sums[:, :-1, :-1] / residual_df)
        is_exact = (unexplained**2).sum(axis=2) <= EXACT * sums[:, -1, -1:]
        return PathCoefficients.of(np.where(is_exact, np.nan, slopes), effects, covariance, df)
