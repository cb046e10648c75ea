"""Regression for values that are the likelier to go missing the lower they are.

A value y ~ N(mu, s2) in sample j is detected with chance (1 - floor) Phi((y - midpoint_j) / width): the probit
curve of Ahlmann-Eltze and Anders (2019), with a floor of losses that have nothing to do with abundance. Then

    P(missing) = floor + (1 - floor) Phi(z),  z = (midpoint_j - mu) / sqrt(width^2 + s2),

and a detected value adds its normal density, times a factor that is free of mu and s2.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.features.moderation import VariancePrior
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.linalg.batched import invert
from fimlreport.engine.regression.least_squares import Rank, Regressions, Regressors

STEPS = 60
HALVINGS = 12
TOLERANCE = 1e-7
DEEPEST = -30  # the least z; under it, Phi(z) leaves the range of floats
ROUNDS = 12
SETTLED = 0.01  # in units of the features' spread
SAMPLE_SPREAD = 0.25  # the prior SD of the samples' midpoints, in the same units
FLOORS = (1e-4, 0.5)


@dataclass(frozen=True)
class DetectionCurve:
    midpoints: Array  # (n,)
    width: float
    floor: float
    centre: float  # of all features' abundances, and their spread: a weak prior for each feature's means
    spread: float

    def detected(self, values: Array) -> Array:
        """Return the chance of detecting each of `values` (k,), averaged over the samples."""
        return np.asarray((1 - self.floor) * ndtr((values[:, None] - self.midpoints) / self.width).mean(axis=1))


def missing_chance(z: Array, floor: float) -> tuple[Array, Array]:
    """Return P(missing), and the derivative of its logarithm by z."""
    z = np.maximum(z, DEEPEST)
    chance = floor + (1 - floor) * ndtr(z)
    return chance, (1 - floor) / np.sqrt(2 * np.pi) * np.exp(-z * z / 2) / chance


@dataclass(frozen=True)
class DetectionPosterior:
    """Each feature's log posterior in its coefficients b and t = log s2. The seen values enter by their sums.

    As in REML, the coefficients are paid for in df, so that with nothing missing s2 is the moderated variance.
    """

    regressors: Regressors
    curve: DetectionCurve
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

    def evaluate(self, theta: Array) -> "NewtonState":
        """Return the log posterior and Newton's step at theta (B, p + 1), which is b and then t."""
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
        stiffness = (1e6 if self.null.any() else 0) / s2
        held = (b @ self.null) * stiffness
        pull = (self.gram @ (self.fitted - b)[..., None])[..., 0] / s2[:, None]
        squares = self.squares / s2 + (pull * (self.fitted - b)).sum(axis=1)
        prior_pull = (mean - b) @ precision
        share = s2 / (2 * scale**2)  # z moves by -z * share with t
        log_posterior = np.bincount(member, np.log(chance), size)
        log_posterior = log_posterior - (squares + self.df * theta[:, -1] + (prior_pull * (mean - b)).sum(axis=1)) / 2
        by_b = pull + prior_pull - held[:, None] * self.null - by_sample(slope) @ x / scale[:, None]
        by_t = (squares - self.df) / 2 - share * np.bincount(member, slope * z, size)
        bb = self.gram / s2[:, None, None] + precision
        bb += self.regressors.gram(by_sample(bend)) / scale[:, None, None] ** 2
        bb += stiffness[:, None, None] * np.outer(self.null, self.null)
        bt = pull + by_sample(bend * z - slope) @ x * (share / scale)[:, None]
        tt = squares / 2 + np.bincount(member, bend * z * z, size) * share**2
        tt += np.bincount(member, slope * z, size) * share * (1 - 3 * share)
        phi = invert(bb)[0]
        beta_jacobian = -(phi @ bt[..., None])[..., 0]
        profiled = np.maximum(tt + (bt * beta_jacobian).sum(axis=1), self.df / 20)
        step_t = (by_t + (beta_jacobian * by_b).sum(axis=1)) / profiled
        step = np.column_stack([(phi @ by_b[..., None])[..., 0] + beta_jacobian * step_t[:, None], step_t])
        decrement = (step * np.column_stack([by_b, by_t])).sum(axis=1)
        return NewtonState(
            theta, log_posterior - held * (b @ self.null) / 2, step, decrement, phi, beta_jacobian, profiled
        )


class NewtonState(NamedTuple):
    theta: Array  # (B, p + 1)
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


def find_mode(posterior: DetectionPosterior, theta: Array) -> NewtonState:
    """Return the posterior's mode by Newton's method, each member with its own step length."""
    best = posterior.evaluate(theta.copy())
    length = np.ones(len(theta))
    for _ in range(STEPS):
        active = np.flatnonzero((best.decrement > TOLERANCE) & (length > 0.5**HALVINGS))
        if not len(active):
            break
        step = best.step[active]
        step *= (length[active] / np.maximum(np.abs(step[:, -1]), 1))[:, None]
        trial = posterior.take(active).evaluate(best.theta[active] + step)
        rose = trial.log_posterior > best.log_posterior[active]
        for values, tried in zip(best, trial, strict=True):
            values[active[rose]] = tried[rose]
        length[active] = np.where(rose, 1, length[active] / 2)
    return best


class DetectionFit:
    """The regressions of y (B, n), which is NaN where not detected, in samples that were all run."""

    def __init__(self, regressors: Regressors, y: Array, curve: DetectionCurve, prior: VariancePrior) -> None:
        self.seen = seen = Regressions(regressors, y)
        squares = seen.squares + prior.df * prior.variance
        df = seen.df + prior.df
        self.usable: Mask = (squares > 0) & (seen.count > 0) & ~seen.constant
        squares, df = np.where(self.usable, [squares, df], 1)
        null = np.zeros(regressors.x.shape[1])
        self.posterior = DetectionPosterior(
            regressors, curve, np.isnan(y), seen.gram, seen.coefficients, squares, df, null
        )
        # With the floor, a group with no values has two modes: it is low, or it was unlucky. Start at the first.
        low = np.where(np.isnan(y), np.fmin(curve.midpoints, np.fmin.reduce(y, axis=1)[:, None]), y) @ regressors.x
        self.mode = find_mode(self.posterior, np.column_stack([low, np.log(squares / df)]))
        self.usable &= self.mode.decrement < 1e-2

    def test(self) -> Tested:
        """Return Wald tests, whose df are Satterthwaite's: only the seen values' part of a variance rests on s2."""
        posterior = self.posterior
        mode = self.mode
        contrasts = posterior.regressors.contrasts
        estimate = mode.theta[:, :-1] @ contrasts.T
        variance = quadratic(contrasts, mode.covariance)
        from_seen = quadratic(contrasts @ mode.phi, posterior.gram) / np.exp(mode.theta[:, -1:])
        share = 1 - (quadratic(contrasts, mode.phi) - from_seen) / np.maximum(variance, 1e-300)
        df = posterior.df[:, None] / np.maximum(share, 0.05) ** 2
        identified = ~np.isnan(Rank(posterior.regressors, np.ones((1, len(posterior.curve.midpoints)), bool)).unscaled)
        for place in np.flatnonzero(identified[0]):
            if len(members := np.flatnonzero(np.isnan(self.seen.unscaled[:, place]) & self.usable)):
                bound = (estimate[members, place] / self._largest_z(members, contrasts[place])) ** 2
                variance[members, place] = np.maximum(variance[members, place], bound)
        return Tested.where(identified & self.usable[:, None], estimate, variance, df)

    def _largest_z(self, members: Index, contrast: Array) -> Array:
        """Return the largest z that an effect may claim when it rests on missing values alone.

        The posterior is then far from normal. A likelihood ratio exceeds k with chance at most 1 / k in each direction.
        """
        held = replace(self.posterior.take(members), null=contrast / np.linalg.norm(contrast))
        start = self.mode.theta[members].copy()
        start[:, :-1] = 0
        start[:, 0] = (held.gram[:, 0] * held.fitted).sum(axis=1) / held.gram[:, 0, 0]
        gain = self.mode.log_posterior[members] - find_mode(held, start).log_posterior
        return np.asarray(np.maximum(-ndtri_exp(np.minimum(-gain, np.log(0.5))), 0.1))


def expected_residuals(curve: DetectionCurve, means: Array, variance: Array) -> Array:
    """Return E(y - mu | missing), (B, n), for means (B, n) and variances (B,)."""
    scale = np.sqrt(curve.width**2 + variance)[:, None]
    return np.asarray(-variance[:, None] / scale * missing_chance((curve.midpoints - means) / scale, curve.floor)[1])


def fit_curve(regressors: Regressors, y: Array, prior: VariancePrior) -> DetectionCurve:
    """Estimate the curve from features y (B, n) with at least one value each, by EM over their means."""
    means = np.nanmean(y, axis=1)
    centre = float(means.mean())
    spread = float(np.nanstd(y))
    midpoint = np.quantile(means, np.isnan(y).mean())
    curve = DetectionCurve(np.full(y.shape[1], midpoint), spread / 2, 0.01, centre, spread)
    for _ in range(ROUNDS):
        before = curve
        curve = _update(curve, y, DetectionFit(regressors, y, curve, prior))
        if max(np.abs(curve.midpoints - before.midpoints).mean(), abs(curve.width - before.width)) < SETTLED * spread:
            break
    return curve


def _update(curve: DetectionCurve, y: Array, fit: DetectionFit) -> DetectionCurve:
    """Maximise the expected log chance of each cell's fate. Each mean stands at its mode plus and minus one SD."""
    from scipy.optimize import minimize  # slow to import, and only some screens need it

    x = fit.posterior.regressors.x
    n = y.shape[1]
    unit = curve.spread
    theta = fit.mode.theta
    found, lost = (np.nonzero(fit.usable[:, None] & cells) for cells in (~np.isnan(y), np.isnan(y)))
    values = y[found] / unit
    variance = np.exp(theta[lost[0], -1]) / unit**2
    doubt = np.sqrt(quadratic(x, fit.mode.covariance)[lost])
    means = ((theta[:, :-1] @ x.T)[lost] + np.outer([-1, 1], doubt)) / unit
    stretch = np.sqrt(n)  # one midpoint has an nth of the data, so it moves on a longer scale

    def cost(parameters: Array) -> tuple[float, Array]:
        midpoints = parameters[:n] * stretch
        width = np.exp(parameters[n])
        floor = expit(parameters[n + 1])
        u = (values - midpoints[found[1]]) / width
        log_found = log_ndtr(u)
        rise = np.exp(-u * u / 2 - log_found) / np.sqrt(2 * np.pi)
        scale = np.sqrt(width**2 + variance)
        z = (midpoints[lost[1]] - means) / scale
        chance, slope = missing_chance(z, floor)
        apart = (midpoints - midpoints.mean()) / SAMPLE_SPREAD
        log_posterior = log_found.sum() + len(u) * np.log1p(-floor) + np.log(chance).sum() / 2 - apart @ apart / 2
        by_midpoint = np.bincount(lost[1], slope.mean(axis=0) / scale, n) - np.bincount(found[1], rise, n) / width
        by_width = -rise @ u - (slope * z).mean(axis=0) @ (width / scale) ** 2
        by_floor = floor * ((1 / chance - 1).sum() / 2 - len(u))
        gradient = np.array([*(by_midpoint - apart / SAMPLE_SPREAD) * stretch, by_width, by_floor])
        return -log_posterior / y.size, -gradient / y.size

    start = np.array([*curve.midpoints / unit / stretch, np.log(curve.width / unit), logit(curve.floor)])
    bounds = [(-np.inf, np.inf)] * n + [(np.log(0.02), np.log(20)), (logit(FLOORS[0]), logit(FLOORS[1]))]
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 25, "ftol": 1e-8}).x
    width = float(np.exp(best[n]) * unit)
    floor = float(expit(best[n + 1]))
    return replace(curve, midpoints=best[:n] * stretch * unit, width=width, floor=floor)
