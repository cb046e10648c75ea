"""Correlations on Fisher's (1921) scale: from a covariance, from samples, and between two groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from fimlreport.engine.arrays import Array, Index, Mask, chunks, diagonal
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.engine.linalg.collinearity import EXACT
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.engine.relations.derivatives import CovarianceGradients, by_cluster, empirical_df, jackknifed

FEWEST_DF = 3  # that the predictors must leave a pair, since Fisher's variance is 1 / (df - 2)
UNCERTAIN_SLOPE = 1.5  # df for each; chosen by simulation, to give a correlation its coverage from 30 participants up
PERFECT = 1 - 1e-12  # a correlation past this has no interval


def pairs_of(count: int) -> tuple[Index, Index]:
    """Return the later and the earlier member of each pair among so many variables."""
    later, earlier = np.tril_indices(count, -1)
    return later, earlier


@dataclass(frozen=True)
class FisherZ:
    """Correlations as z = atanh(r), with the delta method's variance of z. What is not estimable is NaN.

    With no `df`, the variance is normal theory's, which for complete data is 1 / (n - predictors). Its inverse then
    serves as the residual df, so that complete data give the exact t test and Fisher's interval, as R's cor.test does.
    """

    z: Array
    variance: Array
    df: Array | None = None

    def where(self, estimable: Mask) -> Self:
        """Keep those that are `estimable` and have an interval, and give the others NaN."""
        with np.errstate(invalid="ignore"):
            usable = estimable & np.isfinite(self.z) & (self.variance > 0) & (self.test_df > 0)
        df = None if self.df is None else np.where(usable, self.df, np.nan)
        return type(self)(np.where(usable, self.z, np.nan), np.where(usable, self.variance, np.nan), df)

    @property
    def r(self) -> Array:
        return np.tanh(self.z)

    @property
    def variance_of_r(self) -> Array:
        return self.variance * (1 - self.r**2) ** 2

    @property
    def test_df(self) -> Array:
        if self.df is not None:
            return self.df
        with np.errstate(divide="ignore"):
            return np.maximum(1 / self.variance, FEWEST_DF - 0.5) - 1

    @property
    def sampling_variance(self) -> Array:
        """The variance of z in a sample of this size, which for complete data is 1 / (n - predictors - 2)."""
        if self.df is not None:
            return self.variance
        return np.maximum(1 / (self.test_df - 1), self.variance)

    def interval(self, confidence: float) -> tuple[Array, Array]:
        level = (1 + confidence) / 2
        critical = ndtri(level) if self.df is None else stdtrit(np.maximum(self.df, 1), level)
        half = critical * np.sqrt(self.sampling_variance)
        return np.tanh(self.z - half), np.tanh(self.z + half)

    @property
    def p_value(self) -> Array:
        statistic = np.sinh(self.z) * np.sqrt(self.test_df) if self.df is None else self.z / np.sqrt(self.variance)
        return np.asarray(2 * stdtr(np.maximum(self.test_df, 1), -np.abs(statistic)))


@dataclass(frozen=True)
class CorrelationDifference:
    """The correlations of one group less those of an independent `reference` group."""

    group: FisherZ
    reference: FisherZ

    @property
    def r(self) -> Array:
        return self.group.r - self.reference.r

    @property
    def variance_of_r(self) -> Array:
        return self.group.variance_of_r + self.reference.variance_of_r

    @property
    def test_df(self) -> Array:
        """Welch's df or, under normal theory, infinity."""
        first = self.group
        second = self.reference
        if first.df is None or second.df is None:
            return np.where(np.isnan(self.r), np.nan, np.inf)
        with np.errstate(divide="ignore"):
            total = first.variance + second.variance
            return total**2 / (first.variance**2 / first.df + second.variance**2 / second.df)

    def interval(self, confidence: float) -> tuple[Array, Array]:
        """Return Zou's (2007) interval, which keeps the asymmetry of the two groups' own."""
        low, high = self.group.interval(confidence)
        reference_low, reference_high = self.reference.interval(confidence)
        below = np.hypot(self.group.r - low, reference_high - self.reference.r)
        above = np.hypot(high - self.group.r, self.reference.r - reference_low)
        return self.r - below, self.r + above

    @property
    def p_value(self) -> Array:
        """The test of the difference on Fisher's scale."""
        se = np.sqrt(self.group.sampling_variance + self.reference.sampling_variance)
        return np.asarray(2 * stdtr(np.maximum(self.test_df, 1), -np.abs(self.group.z - self.reference.z) / se))


def fisher_z(r: Array) -> Array:
    return np.arctanh(np.where(np.abs(r) < PERFECT, r, np.nan))


def from_covariance(covariance: Array, first: Index, second: Index) -> tuple[Array, CovarianceGradients]:
    """Return z (B, c) for these pairs of a covariance (B, k, k), and its gradients.

    With u and v the unit vectors over their SDs, dr = (u - r v / 2)' dS v - (r u / 2)' dS u, and dz = dr / (1 - r^2).
    """
    units = np.eye(covariance.shape[1]) / np.sqrt(diagonal(covariance))[:, :, None]
    u = units[:, first]
    v = units[:, second]
    r = covariance[:, first, second] * u.sum(axis=2) * v.sum(axis=2)
    z = fisher_z(r)
    usable = np.where(np.isnan(z), 0, r)[..., None]
    left = np.stack([u - usable * v / 2, -usable * u / 2], axis=2) / (1 - usable[..., None] ** 2)
    return z, CovarianceGradients(left, np.stack([v, u], axis=2))


def from_sums(first: Array, second: Array, products: Array, df: Array) -> FisherZ:
    """Return the pooled correlations from each stratum's sums of squares, of `products` and `df`, (..., c, strata).

    Each stratum's sums are taken as Wishart with a covariance of its own, so unequal spreads widen the interval.
    """
    with np.errstate(all="ignore"):
        first_total = first.sum(axis=-1, keepdims=True)
        second_total = second.sum(axis=-1, keepdims=True)
        a = first / first_total
        b = second / second_total
        c = products / np.sqrt(first_total * second_total)
        r = c.sum(axis=-1, keepdims=True)
        spread = a * b + c**2 + r**2 * (a**2 + b**2 + 2 * c**2) / 2 - 2 * r * c * (a + b)
        # A stratum's own sums overstate its part by 1 + 1 / df. The last factor leaves a single stratum's exact.
        total_df = df.sum(axis=-1)
        variance = (spread / (df + 1) / (1 - r**2) ** 2).sum(axis=-1) * (total_df + 1) / total_df
    return FisherZ(fisher_z(r[..., 0]), variance).where(total_df.round(6) >= FEWEST_DF)


@dataclass(frozen=True)
class SampleErrors:
    """What the standard errors of least squares allow for."""

    strata: Index | None = None  # (n,) from zero: sets of participants that may differ in spread
    cluster: Index | None = None  # (n,)
    distribution_free: bool = False  # they come from each participant's or cluster's influence

    def take(self, rows: Mask) -> Self:
        strata, cluster = (None if each is None else each[rows] for each in (self.strata, self.cluster))
        return type(self)(strata, cluster, self.distribution_free)


def sample_correlations(y: Array, x: Array, errors: SampleErrors) -> FisherZ:
    """Return the partial correlations (B, pairs) of y (B, n, k) given x (n, p), whose first column is ones.

    Each pair uses the rows that have both. The B data sets have NaN in the same cells.
    """
    size, n, k = y.shape
    first, second = pairs_of(k)
    if n <= FEWEST_DF:
        return FisherZ(*np.full((3 if errors.distribution_free else 2, size, len(first)), np.nan))
    basis = orthonormalise(x, 1e-9)[0] * np.sqrt(n)
    seen = ~np.isnan(y[0]).T
    values = np.nan_to_num(y - np.fmin.reduce(y, axis=1, keepdims=True)).mT  # a constant becomes exact zeros
    strata = np.ones((n, 1)) if errors.strata is None else np.eye(errors.strata.max() + 1)[errors.strata]
    if seen.all() and not errors.distribution_free:  # one regression then serves every pair
        residuals = _without_rounding(values - values @ basis @ basis.T / n, values)
        sums = np.stack([(own := residuals[..., members > 0]) @ own.mT for members in strata.T], axis=-1)
        df = strata.mean(axis=0) * (n - np.count_nonzero(basis.any(axis=0)))
        return from_sums(sums[:, first, first], sums[:, second, second], sums[:, first, second], df)
    parts = [
        _each_pair(values[:, a], values[:, b], seen[a] & seen[b], basis, strata, errors)
        for a, b in ((first[chunk], second[chunk]) for chunk in chunks(len(first), size * n))
    ]
    return joined(parts, axis=1)


def joined(parts: list[FisherZ], axis: int) -> FisherZ:
    """Put correlations of one kind side by side."""
    dfs = [part.df for part in parts if part.df is not None]
    z = np.concatenate([part.z for part in parts], axis)
    return FisherZ(
        z, np.concatenate([part.variance for part in parts], axis), np.concatenate(dfs, axis) if dfs else None
    )


def _without_rounding(residuals: Array, values: Array) -> Array:
    """Zero the residuals (..., n) of any variable that the predictors give exactly."""
    return np.where((np.vecdot(residuals, residuals) > EXACT * np.vecdot(values, values))[..., None], residuals, 0)


def _each_pair(first: Array, second: Array, both: Mask, x: Array, strata: Array, errors: SampleErrors) -> FisherZ:
    """Correlate c pairs of variables (B, c, n), each pair after its own regressions on the rows in `both` (c, n)."""
    weights = both.astype(float)
    fit = LeastSquares(x, weights)

    def residuals(values: Array) -> Array:
        values = values * weights
        coefficients = (fit.inverse @ (values @ x)[..., None])[..., 0]
        return _without_rounding((values - coefficients @ x.T) * weights, values)

    a = residuals(first)
    b = residuals(second)
    count = np.maximum(weights.sum(axis=1), 1)
    df = count - fit.kept.sum(axis=1)
    found = from_sums(a**2 @ strata, b**2 @ strata, (a * b) @ strata, weights @ strata * (df / count)[:, None])
    if not errors.distribution_free:
        return found
    with np.errstate(all="ignore"):
        a /= np.linalg.norm(a, axis=2, keepdims=True)
        b /= np.linalg.norm(b, axis=2, keepdims=True)
        r = found.r[..., None]
        moves = by_cluster((a * b - r * (a**2 + b**2) / 2) / (1 - r**2), errors.cluster)
        moves = jackknifed(moves, by_cluster(a**2 + b**2, errors.cluster))
        variance = np.vecdot(moves, moves) * (count - 1) / df
    return FisherZ(found.z, variance, empirical_df(moves)).where(~np.isnan(found.z))


def uncertain_slope_factor(df: Array, complete_df: Array | float, groups: int) -> Array:
    """Return the factor for the variance of a fitted correlation whose pair has `df`, of the `complete_df`.

    Missing values are predicted by each group's estimated slope, whose error the delta method takes as known.
    """
    lacking = np.maximum(1 - df / np.maximum(complete_df, 1), 0)
    return np.asarray(1 + UNCERTAIN_SLOPE * groups * lacking / np.maximum(df - groups, 1))
