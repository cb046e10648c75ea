"""Moderation of both variances of a random-intercept model.

A few blocks say little about the variance between them, and an estimate of zero would treat their members as
independent. So the features share a scaled inverse chi-square prior for each variance, and a test allows for every
ratio of the two that the posterior leaves open. A few features may have any ratio, since a correction for batches that
suits most of them fails for some.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln, logsumexp, softmax, stdtr, stdtrit, zeta

from fimlreport.engine.arrays import Array, quadratic
from fimlreport.engine.features.moderation import FEWEST, VariancePrior, inverse_trigamma
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.mixed.random_intercept import GlsFit, RandomIntercept, narrowed

LOG_RATIOS = np.arange(-10, 10.01, 0.5)[:, None]  # over which the prior is fitted
STRAYS = 0.02  # the share of features whose log ratio is uniform over that range
MOST_DF = (200, 20)  # within blocks, and between them


class RatioPosterior(NamedTuple):
    """Arrays (2, R, B), for the usual features and the strays at R ratios. Given those, s2 = squares / chi2(df)."""

    log_density: Array  # of the values and the log ratio, with the coefficients and s2 integrated out
    squares: Array
    df: Array


@dataclass(frozen=True)
class BlockPrior:
    within: VariancePrior
    between: VariancePrior

    def scaled(self, factor: Array | float) -> Self:
        return type(self)(self.within.scaled(factor), self.between.scaled(factor))

    def posterior(self, log_ratio: Array, fit: GlsFit, df: Array) -> RatioPosterior:
        """Combine the prior with the fits at these log ratios, (R, B), which have `df` residual df."""
        between = self.between.scaled(np.exp(-log_ratio))  # what it says of s2, given the ratio
        own = fit.squares + self.within.df * self.within.variance
        squares = np.array([own + between.df * between.variance, own])
        total = df + self.within.df + np.array([between.df, 0])[:, None, None]
        log_density = gammaln(total / 2) - total / 2 * np.log(squares) - fit.log_determinant / 2
        log_density[0] += np.log(1 - STRAYS) + _log_constant(between)
        log_density[1] += np.log(STRAYS / np.ptp(LOG_RATIOS))
        return RatioPosterior(log_density + _log_constant(self.within), squares, total)


def _log_constant(prior: VariancePrior) -> Array:
    return np.asarray(prior.df / 2 * np.log(prior.df * prior.variance) - gammaln(prior.df / 2))


def fit_block_prior(model: RandomIntercept) -> BlockPrior | None:
    """Maximise the features' marginal likelihood. With too few features there is no prior."""
    from scipy.optimize import minimize  # slow to import, and only some screens need it

    fit = model.at(np.exp(LOG_RATIOS) * np.ones(len(model.df)))
    usable = fit.squares[-1] > 0
    if usable.sum() < FEWEST:
        return None
    typical = np.median(fit.squares[len(LOG_RATIOS) // 2, usable] / model.df[usable])

    def prior(logs: Array) -> BlockPrior:
        within_df, between_df, within, ratio = np.exp(logs).tolist()
        return BlockPrior(VariancePrior(within_df, within), VariancePrior(between_df, within * ratio))

    def cost(logs: Array) -> float:
        densities = prior(logs).posterior(LOG_RATIOS, fit, model.df).log_density
        return float(-logsumexp(densities[..., usable], axis=(0, 1)).mean())

    start = np.log([4, 2, typical, 1])
    bounds = [*((np.log(0.5), np.log(most)) for most in MOST_DF), (start[2] - 12, start[2] + 5), (-7, 8)]
    return prior(minimize(cost, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x)


def moderated_test(model: RandomIntercept, contrasts: Array, prior: BlockPrior) -> tuple[Array, Tested]:
    """Return the posterior's central ratios (B,), and the tests of contrasts (c, p).

    A contrast's variance and df are those of the scaled inverse chi-square whose log has the same mean and variance as
    the posterior's. The estimate's own movement with the ratio is added to it. Where the posterior's own tail gives a
    larger p-value, the variance is raised until the t test gives that.
    """

    def log_density(log_ratio: Array) -> Array:
        return np.asarray(np.logaddexp(*prior.posterior(log_ratio, model.at(np.exp(log_ratio)), model.df).log_density))

    grid = narrowed(log_density, len(model.df), rounds=2, drop=12)
    fit = model.at(np.exp(grid))
    posterior = prior.posterior(grid, fit, model.df)
    weights = softmax(posterior.log_density, axis=(0, 1))

    def mean(values: Array) -> Array:
        return np.asarray((weights[..., None] * values).sum(axis=(0, 1)))

    half = posterior.df[..., None] / 2
    estimates = fit.coefficients @ contrasts.T
    scaled = np.maximum(quadratic(contrasts, fit.inverse) * posterior.squares[..., None] / 2, 1e-300)
    logs = np.log(scaled) - digamma(half)
    estimate = mean(estimates)
    matched = inverse_trigamma(mean((logs - mean(logs)) ** 2 + zeta(2, half)))
    variance = np.exp(mean(logs) + digamma(matched)) / matched + mean((estimates - estimate) ** 2)
    tail = mean(stdtr(2 * half, -estimates * np.sign(estimate) / np.sqrt(scaled / half)))
    variance = np.where(tail < 0.05, np.fmax(variance, (estimate / stdtrit(2 * matched, tail)) ** 2), variance)
    ratio = np.exp(mean(grid[..., None])[:, 0])
    return ratio, Tested.where(model.estimable(contrasts), estimate, variance, 2 * matched)
