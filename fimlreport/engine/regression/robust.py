"""Variances of least-squares contrasts: the usual one, and those robust to unequal spreads and to clusters.

A contrast is a weighted sum w'y of N values, whose design has the orthonormal basis Q and the hat matrix H = QQ'.
Residuals are smaller than errors by their leverage, so the robust variance is the sum over clusters g of (a_g'e_g)^2,
with a_g = (I - H_gg)^(-1/2) w_g. That is Bell and McCaffrey's (2002) CR2, and HC2 where each value is its own cluster.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fimlreport.engine.arrays import Array, Index, Mask, sums_by

FULL_LEVERAGE = 1 - 1e-8  # from which a direction leaves no residual
NEGLIGIBLE = 1e-6  # of a contrast's squared weights
ALONE = 0.9  # a cluster's leverage on a contrast, from which its influence says too little of the variance
EXACT_DF_WORK = 2e9  # multiplications, past which the degrees of freedom are a close lower bound


@dataclass(frozen=True)
class ContrastVariance:
    """The variance of t contrasts: the sum over clusters of (adjusted' e)^2, plus `pooled` times the mean square."""

    basis: Array  # (N, r)
    pooled: Array  # (t,) NaN for a contrast whose variance cannot be estimated
    adjusted: Array | None = None  # (t, N); None for the usual variance
    cluster: Index | None = None  # (N,) labels that count from zero; None where each value is its own

    @property
    def residual_df(self) -> int:
        return int(self.basis.shape[0] - self.basis.shape[1])

    @property
    def _per_square(self) -> Array:
        """Return what each squared residual adds to each contrast (t,) through the mean square."""
        return self.pooled / (self.residual_df if self.residual_df > 0 else np.nan)

    def residuals(self, values: Array) -> Array:
        """Return the residuals of `values` (..., N). The basis spans the constant, so centring only spares rounding."""
        centred = values - values.mean(axis=-1, keepdims=True)
        return np.asarray(centred - (centred @ self.basis) @ self.basis.T)

    def covariance(self, first: Array, second: Array) -> Array:
        """Estimate each contrast's covariance (..., t) between two responses (..., N), whose batch axes broadcast."""
        ours = self.residuals(first)
        return self.of_residuals(ours, ours if second is first else self.residuals(second))

    def of_residuals(self, ours: Array, theirs: Array) -> Array:
        """Return `covariance` from the two responses' residuals."""
        usual = np.vecdot(ours, theirs)[..., None] * self._per_square
        if self.adjusted is None:
            return np.asarray(usual)
        if self.cluster is None:
            return np.asarray(usual + (ours * theirs) @ (self.adjusted**2).T)
        scores = self._cluster_scores(ours)
        return np.asarray(usual + np.vecdot(scores, scores if theirs is ours else self._cluster_scores(theirs)))

    def scores(self, values: Array, contrast: int, among: Mask) -> Array:
        """Return scores (..., K) whose products sum to one contrast's `covariance`, for the values of `among` (n,).

        The scores of regressions on other parts of the same n line up with these.
        """
        residuals = self.residuals(values)
        scores = np.zeros((*values.shape[:-1], 2, len(among)))
        scores[..., 0, among] = residuals * np.sqrt(self._per_square[contrast])
        if self.adjusted is not None and self.cluster is not None:
            own = sums_by(self.cluster, np.reshape(residuals * self.adjusted[contrast], (-1, len(self.cluster))))
            scores[..., 1, : own.shape[1]] = own.reshape(*values.shape[:-1], -1)
        elif self.adjusted is not None:
            scores[..., 1, among] = residuals * self.adjusted[contrast]
        return scores.reshape(*values.shape[:-1], -1)

    def expected(self, variances: Array) -> Array:
        """Return what independent errors of these `variances` (N,) add on average to the estimated variances (t,)."""
        leverage = np.vecdot(self.basis, self.basis)
        usual = self._per_square * ((1 - leverage) @ variances)
        if self.adjusted is None:
            return np.asarray(usual)
        pulls = (_pulls(self.basis, each, self.cluster) for each in self.adjusted)
        gram = (self.basis.T * variances) @ self.basis
        weighted = (_pulls(self.basis, each * variances, self.cluster) for each in self.adjusted)
        removed = [np.sum(pull * (2 * own - pull @ gram)) for pull, own in zip(pulls, weighted, strict=True)]
        return np.asarray(usual + self.adjusted**2 @ variances - removed)

    @cached_property
    def df(self) -> Array:
        """Return Satterthwaite's df (t,), as if the errors were independent and of one variance."""
        if self.adjusted is None or self.residual_df < 1:
            return np.full(len(self.pooled), float(self.residual_df))
        mean, squares = _moments(self.basis, self.adjusted, self.cluster)
        squares = squares + self._per_square * (2 * mean + self.pooled)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray((mean + self.pooled) ** 2 / squares)

    @cached_property
    def _summing(self) -> csr_array:
        """Return each contrast's adjusted weights, with a row for each cluster, (t clusters, N)."""
        assert self.adjusted is not None
        assert self.cluster is not None
        terms, size = self.adjusted.shape
        clusters = self.cluster.max() + 1
        rows = clusters * np.arange(terms)[:, None] + self.cluster
        places = (rows.ravel(), np.tile(np.arange(size), terms))
        return csr_array((self.adjusted.ravel(), places), shape=(terms * clusters, size))

    def _cluster_scores(self, residuals: Array) -> Array:
        """Sum the weighted `residuals` (..., N) by contrast and cluster, (..., t, clusters)."""
        sums = self._summing @ residuals.reshape(-1, residuals.shape[-1]).T
        return np.reshape(sums.T, (*residuals.shape[:-1], len(self.pooled), -1))


def usual_variance(basis: Array, weights: Array) -> ContrastVariance:
    """Return the variance of contrasts with these `weights` (t, N), for independent errors of one variance."""
    return ContrastVariance(basis, np.vecdot(weights, weights))


def robust_variance(basis: Array, weights: Array, cluster: Index | None = None) -> ContrastVariance:
    """Return the HC2 variance of contrasts with these `weights` (t, N), or the CR2 variance over `cluster` (N,).

    A value that alone determines a coefficient leaves no residual, and is given the others' variance. Nothing can
    stand in for a cluster that does so, and a contrast that rests on one has no variance.
    """
    total = np.vecdot(weights, weights)
    if cluster is None:
        inflation = leverage_inflation(np.vecdot(basis, basis))
        return ContrastVariance(basis, weights**2 @ (inflation == 0), weights * inflation)
    adjusted = weights.copy()
    unseen = np.zeros(len(weights))
    for members in _clusters_by_size(cluster):
        directions, roots, _ = np.linalg.svd(basis[members], full_matrices=False)
        along = weights[:, members].swapaxes(0, 1) @ directions
        inflation = leverage_inflation(roots**2)[:, None]
        adjusted[:, members] += ((along * (inflation - 1)) @ directions.mT).swapaxes(0, 1)
        unseen += (along**2 * (inflation == 0)).sum(axis=(0, 2))
    return ContrastVariance(basis, np.where(unseen <= NEGLIGIBLE * total, 0, np.nan), adjusted, cluster)


def influence_variance(influence: Array, basis: Array, weights: Array, cluster: Index) -> tuple[Array, Array]:
    """Return the variances and df, each (t,), of other estimates, from each value's `influence` (t, N) on them.

    `basis` and `weights` are those of the least squares that approximates them. A cluster's summed influence is too
    small by its leverage on the contrast. Where that is nearly one, as when a cluster is a whole arm, the data hold
    nothing to estimate the variance from, and it is NaN.
    """
    sizes = sums_by(cluster, weights**2)
    own = np.array([(_pulls(basis, each, cluster) ** 2).sum(axis=1) for each in weights])
    leverage = own / np.maximum(sizes, NEGLIGIBLE * sizes.sum(axis=1, keepdims=True) + 1e-300)
    inflation = np.where(leverage < ALONE, leverage_inflation(leverage), np.nan)
    mean, squares = _moments(basis, weights * inflation[:, cluster], cluster)
    variance = ((sums_by(cluster, influence) * inflation) ** 2).sum(axis=1)
    return variance, mean**2 / np.maximum(squares, 1e-300)


def leverage_inflation(leverage: Array) -> Array:
    """Return (1 - h)^(-1/2) for each leverage h, or zero where there is no residual to inflate."""
    return np.where(leverage < FULL_LEVERAGE, np.maximum(1 - leverage, 1 - FULL_LEVERAGE) ** -0.5, 0)


def _clusters_by_size(cluster: Index) -> list[Index]:
    """List the members of the clusters of each size, as (clusters, size)."""
    order = np.argsort(cluster, kind="stable")
    sizes = np.bincount(cluster)
    starts = np.cumsum(sizes) - sizes
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes[sizes > 0])]


def _pulls(basis: Array, weights: Array, cluster: Index | None) -> Array:
    """Return Q_g' a_g, (clusters, r), for one contrast's weights (N,)."""
    if cluster is None:
        return basis * weights[:, None]
    return np.asarray(csr_array((weights, (cluster, np.arange(len(cluster))))) @ basis)


def _moments(basis: Array, adjusted: Array, cluster: Index | None) -> tuple[Array, Array]:
    """Return `bell_mccaffrey_moments`, each (t,), for `adjusted` weights (t, N), one at a time to spare memory."""
    sizes = adjusted**2 if cluster is None else sums_by(cluster, adjusted**2)
    exact = sizes.size * basis.shape[1] ** 2 <= EXACT_DF_WORK
    means, squares = np.empty((2, len(adjusted)))
    for place, (weights, size) in enumerate(zip(adjusted, sizes, strict=True)):
        means[place], squares[place] = bell_mccaffrey_moments(size, _pulls(basis, weights, cluster), exact)
    return means, squares


def bell_mccaffrey_moments(sizes: Array, pulls: Array, exact: bool = True) -> tuple[Array, Array]:
    """Return the mean and half the variance of sum_g (a_g'e_g)^2 under independent standard normal errors.

    `sizes` (..., clusters) are a_g'a_g, and `pulls` (..., clusters, r) are Q_g'a_g. The moments are the traces of C and
    of its square, where C_gh = a_g'(I - H)_gh a_h, and the df are mean^2 / half the variance. Unless it is `exact`, the
    second is an upper bound that costs r times less.
    """
    lengths = np.vecdot(pulls, pulls)
    mean = (sizes - lengths).sum(axis=-1)
    if not exact:
        return mean, np.vecdot(sizes, sizes - lengths)
    return mean, np.vecdot(sizes, sizes - 2 * lengths) + ((pulls.mT @ pulls) ** 2).sum(axis=(-2, -1))


def effective_count(moves: Array) -> Array:
    """Count the participants on whom a variance rests, as Kish's effective size of their squared `moves` (..., n).

    It is about a third of them for normal values, and far fewer for skewed counts, whose variance is less sure.
    """
    return effective_size(moves * moves)


def effective_size(weights: Array) -> Array:
    """Return Kish's (1965) effective sample size, (sum w)^2 / sum w^2, of the `weights` (..., n)."""
    return np.asarray(weights.sum(axis=-1) ** 2 / np.maximum(np.vecdot(weights, weights), 1e-300))
