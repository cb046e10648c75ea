"""Regression for values that are the likelier to go missing the lower they are.

A value y ~ N(mu, s2) in sample j is detected with chance (1 - floor) Phi((y - midpoint_j) / width): the probit
curve of Ahlmann-Eltze and Anders (2019), with a floor of losses that have nothing to do with abundance. Then

    P(missing) = floor + (1 - floor) Phi(z),  z = (midpoint_j - mu) / sqrt(width^2 + s2),

and a detected value adds its normal density, times a factor that is free of mu and s2.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.features.moderation import Prior
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.linalg.batched import invert
from fimlreport.engine.regression.least_squares import Rank, Regressions, Regressors

STEPS = 60
HALVINGS = 12
TOLERANCE = 1e-7
DEEPEST = -30  # the least z; under it, Phi(z) leaves the range of floats


@dataclass(frozen=True)
class Curve:
    midpoints: Array  # (n,)
    width: float
    floor: float
    centre: float  # of all features' abundances, and their spread: a weak prior for each feature's means
    spread: float

    def detected(self, values: Array) -> Array:
        """The chance of detecting each of `values` (k,), averaged over the samples."""
        return np.asarray((1 - self.floor) * ndtr((values[:, None] - self.midpoints) / self.width).mean(axis=1))


def missing_chance(z: Array, floor: float) -> tuple[Array, Array]:
    """P(missing), and the derivative of its logarithm by z."""
    z = np.maximum(z, DEEPEST)
    chance = floor + (1 - floor) * ndtr(z)
    return chance, (1 - floor) / np.sqrt(2 * np.pi) * np.exp(-z * z / 2) / chance


@dataclass(frozen=True)
class Posterior:
    """Each feature's log posterior in its coefficients b and t = log s2. The seen values enter by their sums.

    As in REML, the coefficients are paid for in df, so that with nothing missing s2 is the moderated variance.
    """

    regressors: Regressors
    curve: Curve
    missing: Mask  # (B, n)
    gram: Array  # (B, p, p) of the seen rows
    fitted: Array  # (B, p) their least squares
    squares: Array  # (B,) their residual sum of squares, with the variance prior's
    df: Array  # (B,) likewise
    null: Array  # (p,) a contrast that is held at zero; zeros for none

    def take(self, members: Index) -> Self:
        own = ("missing", "gram", "fitted", "squares", "df")
        return replace(self, **{name: getattr(self, name)[members] for name in own})

    @cached_property
    def location(self) -> tuple[Array, Array]:
        """The prior's mean (p,) and precision (p, p): each group's mean is drawn from the features' abundances."""
        x = self.regressors.x
        curve = self.curve
        precision = np.eye(x.shape[1]) * np.count_nonzero(x.any(axis=0)) / (len(x) * curve.spread**2)
        return curve.centre * x.sum(axis=0), precision

    def shape(self, theta: Array) -> "Shape":
        """At theta (B, p + 1), which is b and then t."""
        x = self.regressors.x
        curve = self.curve
        size = len(theta)
        b = theta[:, :-1]
        s2 = np.exp(theta[:, -1])
        cells = np.flatnonzero(self.missing)
        member = cells // len(x)
        scale = np.sqrt(curve.width**2 + s2)
        z = ((curve.midpoints - b @ x.T) / scale[:, None]).take(cells)
        chance, slope = missing_chance(z, curve.floor)
        bend = np.maximum(slope * (slope + z), 0)  # the floor makes a tail convex; that tail then adds no information

        def by_sample(values: Array) -> Array:
            dense = np.zeros(self.missing.size)
            dense[cells] = values
            return dense.reshape(size, -1)

        mean, precision = self.location
        stiffness = 1e6 * (self.null != 0).any() / s2
        held = (b @ self.null) * stiffness
        pull = (self.gram @ (self.fitted - b)[..., None])[..., 0] / s2[:, None]
        squares = self.squares / s2 + (pull * (self.fitted - b)).sum(axis=1)
        prior_pull, share = (mean - b) @ precision, s2 / (2 * scale**2)  # z moves by -z * share with t
        height = np.bincount(member, np.log(chance), size)
        height = height - (squares + self.df * theta[:, -1] + (prior_pull * (mean - b)).sum(axis=1)) / 2
        by_b = pull + prior_pull - held[:, None] * self.null - by_sample(slope) @ x / scale[:, None]
        by_t = (squares - self.df) / 2 - share * np.bincount(member, slope * z, size)
        bb = (
            self.gram / s2[:, None, None]
            + precision
            + self.regressors.gram(by_sample(bend)) / scale[:, None, None] ** 2
        )
        bb += stiffness[:, None, None] * np.outer(self.null, self.null)
        bt = pull + by_sample(bend * z - slope) @ x * (share / scale)[:, None]
        tt = squares / 2 + np.bincount(member, bend * z * z, size) * share**2
        tt += np.bincount(member, slope * z, size) * share * (1 - 3 * share)
        phi = invert(bb)[0]
        drift = -(phi @ bt[..., None])[..., 0]
        profiled = np.maximum(tt + (bt * drift).sum(axis=1), self.df / 20)
        step_t = (by_t + (drift * by_b).sum(axis=1)) / profiled
        step = np.column_stack([(phi @ by_b[..., None])[..., 0] + drift * step_t[:, None], step_t])
        decrement = (step * np.column_stack([by_b, by_t])).sum(axis=1)
        return Shape(theta, height - held * (b @ self.null) / 2, step, decrement, phi, drift, profiled)


@dataclass(frozen=True)
class Shape:
    theta: Array  # (B, p + 1)
    height: Array  # (B,)
    step: Array  # (B, p + 1) Newton's
    decrement: Array  # (B,)
    phi: Array  # (B, p, p) the covariance of b at a known variance
    drift: Array  # (B, p) how b moves with t
    profiled: Array  # (B,) the information on t, with b profiled out

    @property
    def covariance(self) -> Array:
        """(B, p, p) of b."""
        return self.phi + self.drift[:, :, None] * self.drift[:, None] / self.profiled[:, None, None]


def climb(posterior: Posterior, theta: Array) -> Shape:
    """Newton's method, each member with its own step length."""
    best = posterior.shape(theta.copy())
    length = np.ones(len(theta))
    for _ in range(STEPS):
        active = np.flatnonzero((best.decrement > TOLERANCE) & (length > 0.5**HALVINGS))
        if not len(active):
            break
        step = best.step[active]
        step *= (length[active] / np.maximum(np.abs(step[:, -1]), 1))[:, None]
        trial = posterior.take(active).shape(best.theta[active] + step)
        rose = trial.height > best.height[active]
        for name, values in vars(best).items():
            values[active[rose]] = getattr(trial, name)[rose]
        length[active] = np.where(rose, 1, length[active] / 2)
    return best


class DetectionFit:
    """Of y (B, n), NaN where not detected, in samples that were all run. `prior` is that of the variances."""

    def __init__(self, regressors: Regressors, y: Array, curve: Curve, prior: Prior) -> None:
        self.seen = seen = Regressions(regressors, y)
        squares = seen.squares + prior.df * prior.variance
        df = seen.df + prior.df
        self.usable: Mask = (squares > 0) & (seen.count > 0) & ~seen.constant
        squares, df = np.where(self.usable, squares, 1), np.where(self.usable, df, 1)
        null = np.zeros(regressors.x.shape[1])
        self.posterior = Posterior(regressors, curve, np.isnan(y), seen.gram, seen.coefficients, squares, df, null)
        # With the floor, a group with no values has two modes: it is low, or it was unlucky. Start at the first.
        low = np.where(np.isnan(y), np.fmin(curve.midpoints, np.fmin.reduce(y, axis=1)[:, None]), y) @ regressors.x
        self.shape = climb(self.posterior, np.column_stack([low, np.log(squares / df)]))
        self.usable &= self.shape.decrement < 1e-2

    def test(self) -> Tested:
        """Wald tests, whose df are Satterthwaite's: only the seen values' part of a variance rests on s2."""
        posterior = self.posterior
        shape = self.shape
        contrasts = self.posterior.regressors.contrasts
        estimate = shape.theta[:, :-1] @ contrasts.T
        variance = quadratic(contrasts, shape.covariance)
        from_seen = quadratic(contrasts @ shape.phi, posterior.gram) / np.exp(shape.theta[:, -1:])
        share = 1 - (quadratic(contrasts, shape.phi) - from_seen) / np.maximum(variance, 1e-300)
        df = posterior.df[:, None] / np.maximum(share, 0.05) ** 2
        identified = ~np.isnan(Rank(posterior.regressors, np.ones((1, len(posterior.curve.midpoints)), bool)).unscaled)
        for place in np.flatnonzero(identified[0]):
            if len(members := np.flatnonzero(np.isnan(self.seen.unscaled[:, place]) & self.usable)):
                bound = (estimate[members, place] / self._strongest(members, contrasts[place])) ** 2
                variance[members, place] = np.maximum(variance[members, place], bound)
        return Tested.where(identified & self.usable[:, None], estimate, variance, df)

    def _strongest(self, members: Index, contrast: Array) -> Array:
        """The largest z that an effect may claim when it rests on missing values alone.

        The posterior is then far from normal. A likelihood ratio exceeds k with chance at most 1 / k in each direction.
        """
        held = replace(self.posterior.take(members), null=contrast / np.linalg.norm(contrast))
        start = self.shape.theta[members].copy()
        start[:, :-1] = np.outer(
            (held.gram[:, 0] * held.fitted).sum(axis=1) / held.gram[:, 0, 0], np.eye(len(contrast))[0]
        )
        gain = self.shape.height[members] - climb(held, start).height
        return np.asarray(np.maximum(-ndtri_exp(np.minimum(-gain, np.log(0.5))), 0.1))


def expected_residuals(curve: Curve, means: Array, variance: Array) -> Array:
    """E(y - mu | missing), (B, n), for means (B, n) and variances (B,)."""
    scale = np.sqrt(curve.width**2 + variance)[:, None]
    return np.asarray(-variance[:, None] / scale * missing_chance((curve.midpoints - means) / scale, curve.floor)[1])
