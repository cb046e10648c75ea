"""Moderation of both variances of a random-intercept model.

A few blocks say little about the variance between them, and an estimate of zero would treat their members as
independent. So the features share a prior, in which s2 is scaled inverse chi-square and the log ratio is normal, and a
test allows for every ratio that the posterior leaves open. Some features may have any ratio, since a correction for
batches that suits most of them fails for a few.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln, logsumexp, softmax, stdtr, stdtrit, zeta

from fimlreport.engine.arrays import Array, quadratic
from fimlreport.engine.features.moderation import FEWEST, VariancePrior, inverse_trigamma
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.regression.random_intercept import GlsFit, RandomIntercept, narrowed

LOG_RATIOS = np.arange(-8, 8.01, 0.5)[:, None]  # over which the prior is fitted
SPREADS = (0.5, 4)  # the least and most SD of the log ratio
MOST_DF = 200
STRAYS = 0.02  # the share of features whose log ratio is uniform over that range


@dataclass(frozen=True)
class BlockPrior:
    residual: VariancePrior
    centre: float  # of the log ratio, and its SD
    spread: float

    def log_density(self, log_ratio: Array, fit: GlsFit, df: Array) -> Array:
        """Return the joint density of the values and the log ratio, with the coefficients and s2 integrated out."""
        half = self.residual.df / 2
        squares = self.residual.df * self.residual.variance
        of_values = gammaln(half + df / 2) - gammaln(half) + half * np.log(squares) - fit.log_determinant / 2
        of_values -= (half + df / 2) * np.log(squares + fit.squares)
        return np.asarray(of_values + self.log_prior(log_ratio))

    def log_prior(self, log_ratio: Array) -> Array:
        usual = np.exp(-(((log_ratio - self.centre) / self.spread) ** 2) / 2) / (np.sqrt(2 * np.pi) * self.spread)
        return np.asarray(np.log((1 - STRAYS) * usual + STRAYS / np.ptp(LOG_RATIOS)))


def fit_block_prior(model: RandomIntercept) -> BlockPrior | None:
    """Maximise the features' marginal likelihood. With too few features there is no prior."""
    from scipy.optimize import minimize  # slow to import, and only some screens need it

    fit = model.at(np.exp(LOG_RATIOS) * np.ones(len(model.df)))
    usable = fit.squares[-1] > 0
    if usable.sum() < FEWEST:
        return None
    typical = np.log(np.median(fit.squares[len(LOG_RATIOS) // 2, usable] / model.df[usable]))

    def prior(parameters: Array) -> BlockPrior:
        log_df, log_variance, centre, spread = parameters.tolist()
        return BlockPrior(VariancePrior(float(np.exp(log_df)), float(np.exp(typical + log_variance))), centre, spread)

    def cost(parameters: Array) -> float:
        tried = prior(parameters)
        total = logsumexp(tried.log_prior(LOG_RATIOS))
        return float(total - logsumexp(tried.log_density(LOG_RATIOS, fit, model.df)[:, usable], axis=0).mean())

    bounds = [(np.log(0.5), np.log(MOST_DF)), (-12, 12), (-6, 6), SPREADS]
    return prior(minimize(cost, np.array([1.5, 0, 0, 1.5]), method="L-BFGS-B", bounds=bounds).x)


def moderated_test(model: RandomIntercept, contrasts: Array, prior: BlockPrior) -> tuple[Array, Tested]:
    """Return the posterior's central ratios (B,), and the tests of contrasts (c, p).

    A contrast's variance and df are those of the scaled inverse chi-square whose log has the same mean and variance as
    the posterior's. The estimate's own movement with the ratio is added to it. Where the posterior's own tail gives a
    larger p-value, the variance is raised until the t test gives that.
    """

    def log_density(log_ratio: Array) -> Array:
        return prior.log_density(log_ratio, model.at(np.exp(log_ratio)), model.df)

    grid = narrowed(log_density, len(model.df), rounds=2, drop=12)
    fit = model.at(np.exp(grid))
    weights = softmax(prior.log_density(grid, fit, model.df), axis=0)

    def moments(values: Array) -> tuple[Array, Array]:
        mean = np.einsum("rb,rbc->bc", weights, values)
        return mean, np.einsum("rb,rbc->bc", weights, (values - mean) ** 2)

    half = (model.df + prior.residual.df)[:, None] / 2
    squares = (fit.squares + prior.residual.df * prior.residual.variance)[..., None]
    estimates = fit.coefficients @ contrasts.T
    scaled = np.maximum(quadratic(contrasts, fit.inverse) * squares / 2, 1e-300)
    estimate, movement = moments(estimates)
    log_mean, log_spread = moments(np.log(scaled))
    matched = inverse_trigamma(log_spread + zeta(2, half))
    variance = np.exp(log_mean - digamma(half) + digamma(matched)) / matched + movement
    tail = moments(stdtr(2 * half, -estimates * np.sign(estimate) / np.sqrt(scaled / half)))[0]
    variance = np.where(tail < 0.05, np.fmax(variance, (estimate / stdtrit(2 * matched, tail)) ** 2), variance)
    ratio = np.exp((weights * grid).sum(axis=0))
    return ratio, Tested.where(model.estimable(contrasts), estimate, variance, 2 * matched)
