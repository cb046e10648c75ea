"""Regression for values that are the likelier to go missing the lower they are.

A value y ~ N(mu, s2) in sample j is detected with chance (1 - floor) Phi((y - midpoint_j) / width): the probit
curve of Ahlmann-Eltze and Anders (2019), with a floor of losses that have nothing to do with abundance. Then

    P(missing) = floor + (1 - floor) Phi(z),  z = (midpoint_j - mu) / sqrt(width^2 + s2),

and a detected value adds its normal density, times a factor that is free of mu and s2. A known limit is the midpoint
of a curve with no width and no floor, which gives Tobin's (1958) likelihood.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln, ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.features.moderation import VariancePrior
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.linalg.batched import invert
from fimlreport.engine.mixed.random_intercept import RandomIntercept

STEPS = 60
HALVINGS = 12
TOLERANCE = 1e-7
DEEPEST = -30  # the least z; under it, Phi(z) leaves the range of floats
ERRATIC = 0.01  # the share of features that are taken to go missing at a rate of their own, whatever their abundance
FEWEST_VALUES = 3  # for a test by the curve


@dataclass(frozen=True)
class DetectionCurve:
    """What the features share. With no `width`, the limits are known."""

    centre: float  # of all features' abundances, and their spread: a weak prior for each feature's means
    spread: float
    width: float = 0
    floor: float = 0


class Undetected(NamedTuple):
    """The cells (B, n) that were assayed and have no value."""

    side: Array  # 1 where the value is under its limit, -1 where it is over it, and 0 in any other cell
    limit: Array  # the limit, or the curve's midpoint


def missing_chance(z: Array, floor: float) -> tuple[Array, Array]:
    """Return P(missing), and the derivative of its logarithm by z."""
    z = np.maximum(z, DEEPEST)
    chance = floor + (1 - floor) * ndtr(z)
    return chance, (1 - floor) / np.sqrt(2 * np.pi) * np.exp(-z * z / 2) / chance


class NewtonState(NamedTuple):
    theta: Array  # (B, p + 1) the coefficients b, and then t = log s2
    log_posterior: Array  # (B,)
    step: Array  # (B, p + 1) Newton's
    decrement: Array  # (B,)
    phi: Array  # (B, p, p) the covariance of b at a known variance
    beta_jacobian: Array  # (B, p) how b moves with t
    profiled: Array  # (B,) the information on t, with b profiled out

    @property
    def covariance(self) -> Array:
        """The covariance (B, p, p) of b, allowing for the doubt in t."""
        return self.phi + self.beta_jacobian[:, :, None] * self.beta_jacobian[:, None] / self.profiled[:, None, None]


@dataclass(frozen=True)
class DetectionPosterior:
    """Each feature's log posterior in its coefficients b and t = log s2. The seen values enter by their sums.

    As in REML, the coefficients are paid for in df, so that with nothing missing s2 is the moderated variance. An
    undetected value has the mean x b + offset and the variance s2 * inflation, given the seen values of its block.
    """

    curve: DetectionCurve
    gram: Array  # (B, p, p) of the seen values
    fitted: Array  # (B, p) their least squares
    squares: Array  # (B,) their residual sum of squares, with the variance prior's
    df: Array  # (B,) likewise
    prior_mean: Array  # (B, p)
    prior_precision: Array  # (B, 1)
    x: Array  # (B, n, p)
    side: Array  # (B, n)
    limit: Array  # (B, n) less the offset
    inflation: Array  # (B, n)
    weight: Array  # (B, n) under one where a block has several undetected values, which are not independent

    def take(self, members: Index) -> Self:
        return replace(self, **{each.name: getattr(self, each.name)[members] for each in fields(self)[1:]})

    def standardised(self, theta: Array) -> tuple[Index, Array, Array, Array]:
        """Return the undetected cells' flat places, and for each its z, its value's variance and the scale of z."""
        cells = np.flatnonzero(self.side)
        variance = np.exp(theta[:, -1])[cells // self.side.shape[1]] * self.inflation.take(cells)
        scale = np.sqrt(self.curve.width**2 + variance) * self.side.take(cells)
        gap = self.limit - (self.x @ theta[:, :-1, None])[..., 0]
        return cells, gap.take(cells) / scale, variance, scale

    def evaluate(self, theta: Array, null: Array) -> NewtonState:
        """Return the log posterior and Newton's step at theta. The contrast `null` (p,), if any, is held at zero."""
        b = theta[:, :-1]
        s2 = np.exp(theta[:, -1])
        cells, z, variance, scale = self.standardised(theta)
        chance, slope = missing_chance(z, self.curve.floor)
        curvature = np.maximum(
            slope * (slope + z), 0
        )  # the floor makes a tail convex; that tail then adds no information
        share = variance / (2 * scale**2)  # z moves by -z * share with t
        weight = self.weight.take(cells)

        def summed(values: Array) -> Array:
            return np.bincount(cells // self.side.shape[1], weight * values, len(theta)).astype(float)

        def dense(values: Array) -> Array:
            by_cell = np.zeros((len(theta), 1, self.side.shape[1]))
            by_cell.put(cells, weight * values)
            return by_cell

        stiffness = 1e6 / s2
        held = (b @ null) * stiffness
        pull = (self.gram @ (self.fitted - b)[..., None])[..., 0] / s2[:, None]
        squares = self.squares / s2 + (pull * (self.fitted - b)).sum(axis=1)
        prior_pull = (self.prior_mean - b) * self.prior_precision
        penalty = (prior_pull * (self.prior_mean - b)).sum(axis=1) + held * (b @ null)
        log_posterior = summed(np.log(chance)) - (squares + self.df * theta[:, -1] + penalty) / 2

        by_b = pull + prior_pull - held[:, None] * null - (dense(slope / scale) @ self.x)[:, 0]
        by_t = (squares - self.df) / 2 - summed(share * slope * z)
        bb = self.gram / s2[:, None, None] + (self.x.mT * dense(curvature / scale**2)) @ self.x
        bb += self.prior_precision[..., None] * np.eye(len(null)) + stiffness[:, None, None] * np.outer(null, null)
        bt = pull + (dense((curvature * z - slope) * share / scale) @ self.x)[:, 0]
        tt = squares / 2 + summed(curvature * (z * share) ** 2 + slope * z * share * (1 - 3 * share))

        phi = invert(bb)[0]
        beta_jacobian = -(phi @ bt[..., None])[..., 0]
        profiled = np.maximum(tt + (bt * beta_jacobian).sum(axis=1), self.df / 20)
        step_t = (by_t + (beta_jacobian * by_b).sum(axis=1)) / profiled
        step = np.column_stack([(phi @ by_b[..., None])[..., 0] + beta_jacobian * step_t[:, None], step_t])
        decrement = (step * np.column_stack([by_b, by_t])).sum(axis=1)
        return NewtonState(theta, log_posterior, step, decrement, phi, beta_jacobian, profiled)

    def mode(self, theta: Array, null: Array) -> NewtonState:
        """Climb from theta by Newton's method, each member with its own step length."""
        best = self.evaluate(theta.copy(), null)
        length = np.ones(len(theta))
        for _ in range(STEPS):
            active = np.flatnonzero((best.decrement > TOLERANCE) & (length > 0.5**HALVINGS))
            if not len(active):
                break
            step = best.step[active]
            step *= (length[active] / np.maximum(np.abs(step[:, -1]), 1))[:, None]
            trial = self.take(active).evaluate(best.theta[active] + step, null)
            rose = trial.log_posterior > best.log_posterior[active]
            for values, tried in zip(best, trial, strict=True):
                values[active[rose]] = tried[rose]
            length[active] = np.where(rose, 1, length[active] / 2)
        return best


class DetectionFit:
    """The regressions of features with `undetected` cells, from the `seen` values' model at its blocks' `ratio` (B,).

    The model's columns are orthonormal over all rows, or nearly so. Without `reml`, the coefficients cost no df.
    """

    def __init__(
        self,
        seen: RandomIntercept,
        ratio: Array,
        undetected: Undetected,
        curve: DetectionCurve,
        prior: VariancePrior,
        reml: bool = True,
    ) -> None:
        self.seen = seen
        side, limit = undetected
        fit = seen.at(ratio)
        squares = fit.squares + prior.df * prior.variance
        self.usable: Mask = (squares > 0) & (seen.count > 0) & ~seen.constant
        squares, df = np.where(self.usable, [squares, (seen.df if reml else seen.count) + prior.df], 1)
        # With the floor, a group with no values has two modes: it is low, or it was unlucky. Start at the first.
        low = np.where(side > 0, np.fmin(limit, np.fmin.reduce(seen.y, axis=1)[:, None]), limit)
        self.assayed = RandomIntercept(seen.x, np.where(side == 0, seen.y, low))
        start = np.column_stack([self.assayed.at(np.zeros(len(df))).coefficients, np.log(squares / df)])

        # Each group's mean is drawn from the features' abundances. Under known limits only an empty group needs that.
        prior_mean = np.zeros(fit.coefficients.shape)
        prior_mean[:, 0] = curve.centre / seen.x[..., 0, 0]
        precision = self.assayed.kept.sum(axis=1).clip(1) / (side.shape[1] * curve.spread**2)
        if not curve.width:
            precision[(seen.kept == self.assayed.kept).all(axis=1)] *= 1e-6
        x, offset, between = seen.conditional(ratio)
        weight = np.ones(side.shape)
        if seen.block is not None:  # Kish's design effect
            others = np.array([np.bincount(seen.block, row != 0) for row in side])[:, seen.block] - 1
            weight = 1 / (1 + np.maximum(others, 0) * between / (1 + between))
        self.posterior = DetectionPosterior(
            curve=curve,
            gram=fit.gram,
            fitted=fit.coefficients,
            squares=squares,
            df=df,
            prior_mean=prior_mean,
            prior_precision=precision[:, None],
            x=np.broadcast_to(x, (*side.shape, x.shape[-1])),
            side=side,
            limit=np.nan_to_num(limit) - offset,
            inflation=1 + between,
            weight=weight,
        )
        self.mode = self.posterior.mode(start, np.zeros(x.shape[-1]))
        self.usable &= self.mode.decrement < 1e-2
        self.coefficients: Array = self.mode.theta[:, :-1]
        self.variance: Array = np.exp(self.mode.theta[:, -1])
        self.means: Array = (x @ self.coefficients[..., None])[..., 0] + offset  # of the undetected values

    def test(self, contrasts: Array) -> Tested:
        """Return Wald tests, whose df are Satterthwaite's: only the seen values' part of a variance rests on s2."""
        posterior = self.posterior
        mode = self.mode
        estimate = self.coefficients @ contrasts.T
        variance = quadratic(contrasts, mode.covariance)
        from_seen = quadratic(contrasts @ mode.phi, posterior.gram) / self.variance[:, None]
        share = 1 - (quadratic(contrasts, mode.phi) - from_seen) / np.maximum(variance, 1e-300)
        df = posterior.df[:, None] / np.maximum(share, 0.05) ** 2
        estimable = self.assayed.identifies(contrasts) & self.usable[:, None]
        if posterior.curve.width:
            estimable &= self.seen.count[:, None] >= FEWEST_VALUES
        for place, unseen in enumerate((estimable & ~self.seen.identifies(contrasts)).T):
            if unseen.any():
                bound = (estimate[unseen, place] / self._largest_z(np.flatnonzero(unseen), contrasts[place])) ** 2
                if posterior.curve.width:
                    bound = np.maximum(variance[unseen, place], bound)
                variance[unseen, place] = bound
        return Tested.where(estimable, estimate, variance, df)

    def _largest_z(self, members: Index, contrast: Array) -> Array:
        """Return the largest z that an effect may claim when it rests on undetected values alone.

        The posterior is then far from normal. A likelihood ratio exceeds k with chance at most 1 / k in each direction.
        Both of its sides allow that the feature is erratic, with a rate of loss that is uniform on 0 to 1. The shared
        curve alone would take any losses of an abundant feature for all but impossible.
        """
        posterior = self.posterior.take(members)
        start = self.mode.theta[members].copy()
        start[:, :-1] = 0
        start[:, 0] = (posterior.gram[:, 0] * posterior.fitted).sum(axis=1) / posterior.gram[:, 0, 0]
        null = contrast / np.linalg.norm(contrast)
        free = self.mode.log_posterior[members]
        held = posterior.mode(start, null).log_posterior
        if posterior.curve.width:
            blind = replace(posterior, side=np.zeros(posterior.side.shape))
            lost = np.count_nonzero(posterior.side, axis=1)
            erratic = blind.mode(start, null).log_posterior + betaln(lost + 1, self.seen.count[members] + 1)
            erratic += np.log(ERRATIC / (1 - ERRATIC))
            free, held = np.logaddexp([free, held], erratic)
        return np.asarray(np.maximum(-ndtri_exp(np.minimum(held - free, np.log(0.5))), 0.1))

    def residuals(self) -> Array:
        """Return y - X b, (B, n), with its expectation in an undetected cell, and NaN in one that was not assayed."""
        cells, z, variance, scale = self.posterior.standardised(self.mode.theta)
        slope = missing_chance(z, self.posterior.curve.floor)[1]
        completed = self.seen.y.copy()
        completed.put(cells, self.means.take(cells) - variance / scale * slope)
        return np.asarray(completed - self.seen.predict(self.coefficients))
