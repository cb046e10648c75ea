"""The prior that a layer's features share: y = X b + Z g + e, with g ~ N(0, t2 I) and e ~ N(0, s2 V).

Z Z' is the kernel, a weighted sum of the lenders' similarities. One eigendecomposition of it serves every feature, and
each has its own share h = t2 / (t2 + s2) of variance that the lenders explain.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp, softmax

from fimlreport.engine.arrays import Array
from fimlreport.engine.borrowing.scores import MOST_COMPONENTS, evenly_spaced, gaussian_scores, principal_components
from fimlreport.engine.borrowing.working_model import WorkingModel, times

RATIOS = np.append(0, np.geomspace(0.02, 200, 24))  # t2 / s2
SHARES = RATIOS / (1 + RATIOS)
FIRST_PRIOR = np.append(0.3, 0.7 * softmax(-np.log1p(RATIOS[1:]) / 2))  # over the shares, worth so many features:
PRIOR_FEATURES = 10
POWERS = (1, 0.7, 1.5, 2.5, 4)  # of the components' variances; a larger one trusts the leading components more
FACTOR = 4.0  # by which a weight is moved, in each of so many rounds:
ROUNDS = 2
CLEARLY = 0.02  # the share by which a move must raise the log marginal likelihood ratio
RANKS = (4, 16, 64, 192, MOST_COMPONENTS)
NEARLY = 0.005  # a gain in the mean log-likelihood that is too small to act on, or that share of a large one
FAINT = 0.001  # a share of the variance that is not worth a higher rank,
MOST_LOST = 0.5  # unless it adds this much to the mean log-likelihood: with many samples it could bias an estimate
MOST_JUDGES = 250  # the samples on which kernels are compared


@dataclass(frozen=True)
class Components:
    """What the lenders explain of each of B features, as posterior means."""

    total: Array  # (B,) the residual variance without them
    noise: Array  # (B,) s2
    signal: Array  # (B,) t2

    @property
    def penalty(self) -> Array:
        """The ridge penalty s2 / t2, (B, 1, 1)."""
        return np.asarray(self.noise / self.signal.clip(1e-300)).clip(1e-9, 1e9)[:, None, None]


@dataclass(frozen=True)
class Spectrum:
    """The kernel among the whitened residuals of a typical feature, which lacks only whole samples."""

    eigenvalues: Array  # (k,) they sum to `df`
    basis: Array  # (n, k) the eigenvectors
    df: float  # the typical feature's
    prior: Array  # over `SHARES`

    @classmethod
    def of_similarity(cls, similarity: Array, df: float) -> "Spectrum":
        eigenvalues, basis = np.linalg.eigh(similarity)
        return Spectrum(eigenvalues.clip(0) * df / eigenvalues.sum().clip(1e-300), basis, df, FIRST_PRIOR)

    @cached_property
    def _signal(self) -> Array:
        return np.asarray(self.eigenvalues[:, None] * RATIOS)

    def likelihoods(self, residuals: Array, df: Array) -> tuple[Array, Array]:
        """Return the restricted log-likelihood at each share, less that at zero, and the sum of squares, both (B, R).

        The whitened `residuals` (B, n) have `df` each, and zeros in their empty cells. With a fraction f of the typical
        df, they behave as a full feature's would if its share were f h, so the likelihood is read there.
        """
        total = np.einsum("bn,bn->b", residuals, residuals)[:, None].clip(1e-300)
        left = (1 - (residuals @ self.basis) ** 2 @ (self._signal / (1 + self._signal)) / total).clip(1e-12)
        full = -(np.log1p(self._signal).sum(axis=0) + self.df * np.log(left)) / 2
        place = np.interp(df[:, None] / self.df * SHARES, SHARES, np.arange(len(SHARES)))
        below = np.minimum(place.astype(np.intp), len(SHARES) - 2)

        def read(table: Array) -> Array:
            low, high = (np.take_along_axis(table, below + step, axis=1) for step in (0, 1))
            return np.asarray(low + (place - below) * (high - low))

        return read(full), read(left) * total

    def components(self, residuals: Array, df: Array) -> Components:
        """Return the features' variances, averaged over the posterior of their shares."""
        likelihoods, squares = self.likelihoods(residuals, df)
        posterior = softmax(likelihoods + np.log(self.prior), axis=1)
        fraction = df[:, None] / self.df
        unexplained = squares / df[:, None]
        total = unexplained[:, :1]
        whole = unexplained / (1 - fraction * SHARES)
        noise = np.maximum(total - (total - unexplained) / fraction, whole * (1 - SHARES) / 2)
        return Components(total[:, 0], (posterior * noise).sum(axis=1), (posterior * whole * SHARES).sum(axis=1))

    def with_prior(self, residuals: Array, df: Array) -> tuple[Self, float]:
        """Fit the prior on the shares to these features by EM, and return their mean log marginal likelihood too."""
        likelihoods = self.likelihoods(residuals, df)[0]
        scaled = np.exp(likelihoods - likelihoods.max(axis=1, keepdims=True))
        prior = FIRST_PRIOR
        for _ in range(20):
            counts = prior * (1 / (scaled @ prior) @ scaled)
            prior = (counts + PRIOR_FEATURES * FIRST_PRIOR) / (len(scaled) + PRIOR_FEATURES)
        total = logsumexp(likelihoods + np.log(prior), axis=1).sum()
        return replace(self, prior=prior), float(total / max(len(scaled), 1))


@dataclass(frozen=True)
class Kernel(Spectrum):
    """The lenders' scores, turned so that Z'PZ is the diagonal matrix of the eigenvalues for a typical feature."""

    z: Array  # (n, k)
    excess: Array  # (k, k) how much more the scores vary among everyone than among those who have the layer

    @classmethod
    def of(cls, z: Array, typical: WorkingModel) -> Self:
        whitened = typical.whiten(typical.residuals(z.T[None]))[0]
        eigenvalues, vectors = np.linalg.eigh(whitened @ whitened.T)
        eigenvalues = np.where(eigenvalues > 1e-9 * (z**2).sum(), eigenvalues, 0)
        basis = whitened.T @ vectors / np.sqrt(np.where(eigenvalues > 0, eigenvalues, np.inf))
        df = float(typical.df[0])
        scale = df / eigenvalues.sum() if eigenvalues.any() else 0
        return cls(eigenvalues * scale, basis, df, FIRST_PRIOR, z @ vectors * np.sqrt(scale), np.zeros(vectors.shape))

    @cached_property
    def _single(self) -> Array:
        """The scores in single precision. Products with them are most of the time, and only correct an estimate."""
        return np.asarray(self.z, np.float32)

    def by_component(self, values: Array) -> Array:
        """Return Z'v (B, c, k) for `values` (B, c, n)."""
        return times(values.astype(np.float32), self._single).astype(float)

    def by_sample(self, slopes: Array) -> Array:
        """Return Z g (B, c, n) for `slopes` (B, c, k)."""
        return times(slopes.astype(np.float32), self._single.T).astype(float)

    def reaching(self, everyone: WorkingModel) -> Self:
        """Return the kernel with its `excess`, for the samples that `everyone` holds."""
        whitened = everyone.whiten(everyone.residuals(self.z.T[None]))[0]
        return replace(self, excess=whitened @ whitened.T / everyone.df[0] - np.diag(self.eigenvalues) / self.df)


def learn_kernel(lenders: list[Array], y: Array, typical: WorkingModel) -> tuple[Kernel, Array]:
    """Return the kernel under which a sample of features y (B, n) is likeliest, and each lender's weight in it.

    The `lenders` are scores (n, k), none of them all zeros. The kernel has the fewest of `RANKS` that do about as well
    as the most, since the time goes with the rank.
    """
    parts = [*lenders, gaussian_scores(lenders, typical.x)]
    weights, power = _search(parts, y, typical)
    joined = np.hstack([np.sqrt(weight) * _powered(part, power) for part, weight in zip(parts, weights, strict=True)])
    vectors, variances = principal_components(joined.T, RANKS[-1])
    z = (vectors * np.sqrt(variances))[:, variances > 1e-9 * variances[0]]
    sample = _whitened_residuals(y, typical)
    fits = [Kernel.of(z[:, :rank], typical).with_prior(*sample) for rank in sorted({min(k, z.shape[1]) for k in RANKS})]
    best = max(score for _, score in fits)
    tolerance = min(max(NEARLY * best, FAINT * typical.df[0] / 2), MOST_LOST)
    kernel = next(kernel for kernel, score in fits if score >= best - tolerance)
    return kernel, weights[:-1] / weights[:-1].sum()


def _search(parts: list[Array], y: Array, typical: WorkingModel) -> tuple[Array, float]:
    """Return the parts' weights and their power, judged on a few hundred samples, by moving one at a time."""
    judges = evenly_spaced(np.flatnonzero(typical.weights[0]), MOST_JUDGES)
    block = None if typical.block is None else np.unique(typical.block[judges], return_inverse=True)[1]
    small = WorkingModel.plain(typical.x[judges], typical.weights[:, judges], block, typical.ratio)
    sample = _whitened_residuals(y[:, judges], small)

    @cache
    def similarities(power: float) -> Array:
        whitened = (small.whiten(small.residuals(_powered(part, power)[judges].T[None]))[0] for part in parts)
        return np.stack([each.T @ each for each in whitened], axis=2)

    @cache
    def score(power: float, *weights: float) -> float:
        return Spectrum.of_similarity(similarities(power) @ weights, float(small.df[0])).with_prior(*sample)[1]

    def preferred(*tried: tuple[float, ...]) -> tuple[float, ...]:
        """Keep the first unless another is clearly better: features go together, so small gains are mostly chance."""
        best = max(tried, key=lambda each: score(*each))
        return best if score(*best) - score(*tried[0]) > max(NEARLY, CLEARLY * score(*tried[0])) else tried[0]

    power, *weights = preferred(*((power, *[1.0] * len(parts)) for power in POWERS))
    for moved in np.tile(np.eye(len(parts)), (ROUNDS, 1)):
        power, *weights = preferred(*((power, *(weights * FACTOR ** (moved * sign))) for sign in (0, 1, -1)))
    return np.array(weights), power


def _whitened_residuals(y: Array, typical: WorkingModel) -> tuple[Array, Array]:
    """Return the residuals (B, n) and the df (B,) of those features that have any."""
    model = typical.take(np.zeros(len(y), np.intp)).among(~np.isnan(y))
    residuals = model.whiten(model.residuals(np.nan_to_num(y)[:, None]))[:, 0]
    usable = (model.df > 1) & (np.abs(residuals).max(axis=1) > 1e-9 * np.abs(np.nan_to_num(y)).max(axis=1))
    return residuals[usable], model.df[usable]


def _powered(scores: Array, power: float) -> Array:
    """Raise the scores' variances to `power`, and make them sum to one."""
    variances = (scores**2).sum(axis=0).clip(1e-100)
    return np.asarray(scores * np.sqrt(variances ** (power - 1) / (variances**power).sum()))
