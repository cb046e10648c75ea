"""One slot's regression where least squares will not do: with weights, blocks, a detection curve or known limits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.features.blocks import BlockPrior, moderated_test
from fimlreport.engine.features.detection import DetectionCurve, DetectionFit, Undetected
from fimlreport.engine.features.lenders import Lenders
from fimlreport.engine.features.moderation import VariancePrior, VarianceTrend
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.engine.mixed.random_intercept import RandomIntercept
from fimlreport.engine.regression.least_squares import Regressors
from fimlreport.screening.responses import Responses


@dataclass(frozen=True)
class SlotFit:
    tested: Tested  # (B, c)
    variance: Array  # (B,) of the residuals, within blocks
    coefficients: Array  # (B, p)
    covariance: Array  # (B, p, p)
    residuals: Array  # (B, n) with its expectation in an undetected cell, and NaN where nothing is known


@dataclass(frozen=True)
class SlotModel:
    """The regression of a slot's measured values. A change stacks two slots, with participants as blocks."""

    slots: tuple[int, ...]
    regressors: Regressors
    block: Index | None = None
    block_prior: BlockPrior | None = None

    def rows_of(self, cube: Array | Mask) -> Array:
        """Return this model's rows (B, n) of an array (B, q, participants)."""
        return np.reshape(cube[:, list(self.slots)], (len(cube), -1))

    def seen(self, responses: Responses, lenders: Lenders | None = None) -> RandomIntercept:
        """Set up the regression of the measured values, on the features' own covariates too."""
        y = self.rows_of(responses.y)
        x = self.regressors.x
        own = [responses.standard_own] if responses.own.shape[1] else []
        if lenders:
            own.append(lenders.covariates)
        if own:
            x = np.concatenate([np.broadcast_to(x, (len(y), *x.shape)), *own], axis=2)
        weights = None if responses.weights is None else self.rows_of(responses.weights)
        return RandomIntercept(x, y, self.block, weights)

    def contrasts(self, seen: RandomIntercept) -> Array:
        return np.pad(self.regressors.contrasts, ((0, 0), (0, seen.x.shape[-1] - self.regressors.x.shape[1])))

    def test_seen(self, seen: RandomIntercept, unexplained: Array | float = 1) -> tuple[Array, Tested]:
        """Return the blocks' ratios and the tests. Lenders leave the share `unexplained` of the prior's variance."""
        contrasts = self.contrasts(seen)
        if self.block_prior:
            return moderated_test(seen, contrasts, self.block_prior.scaled(unexplained))
        return seen.reml(contrasts)

    def fit(self, responses: Responses, lenders: Lenders | None = None, unexplained: Array | float = 1) -> SlotFit:
        seen = self.seen(responses, lenders)
        ratio, tested = self.test_seen(seen, unexplained)
        fit = seen.at(ratio)
        variance = fit.squares / np.maximum(seen.df, 1)
        covariance = fit.inverse * variance[:, None, None]
        return SlotFit(tested, variance, fit.coefficients, covariance, seen.y - seen.predict(fit.coefficients))


@dataclass(frozen=True, kw_only=True)
class DetectionModel(SlotModel):
    """The regression of a slot's measured and undetected values. With no `midpoints`, the limits are known."""

    curve: DetectionCurve
    midpoints: Array | None  # (n,) NaN for a sample that was not run
    trend: VarianceTrend
    reml: bool = True

    def undetected(self, responses: Responses) -> Undetected:
        if self.midpoints is None:
            assert responses.under is not None
            assert responses.limits is not None
            return Undetected(self.rows_of(responses.under).astype(float), self.rows_of(responses.limits))
        lost = np.isnan(self.rows_of(responses.y)) & ~np.isnan(self.midpoints)
        if responses.not_assayed is not None:
            lost &= self.rows_of(responses.not_assayed) == 0
        return Undetected(lost.astype(float), np.broadcast_to(self.midpoints, lost.shape))

    def detected(self, values: Array) -> Array:
        """Return the chance of detecting each of `values` (k,), averaged over the samples."""
        assert self.midpoints is not None
        chances = ndtr((values[:, None] - self.midpoints) / self.curve.width)
        return np.asarray((1 - self.curve.floor) * np.nanmean(chances, axis=1))

    def with_curve(self, curve: DetectionCurve, midpoints: Array) -> Self:
        assert self.midpoints is not None
        return replace(self, curve=curve, midpoints=np.where(np.isnan(self.midpoints), np.nan, midpoints))

    def fit(self, responses: Responses, lenders: Lenders | None = None, unexplained: Array | float = 1) -> SlotFit:
        seen = self.seen(responses, lenders)
        contrasts = self.contrasts(seen)
        undetected = self.undetected(responses)
        prior = self.trend.at(scarcity(seen.y, undetected)).scaled(unexplained)
        ratio, with_blocks = self.test_seen(seen, unexplained)
        fit = DetectionFit(seen, ratio, undetected, self.curve, prior, self.reml)
        tested = fit.test(contrasts)
        if self.block is not None:  # that test takes the ratio as known, and the measured values show what that hides
            known = seen.at(ratio)
            shared = self.block_prior.within if self.block_prior else VariancePrior()
            variance = (known.squares + shared.df * shared.variance * unexplained) / (seen.df + shared.df)
            factor = with_blocks.variance / (quadratic(contrasts, known.inverse) * variance[:, None])
            factor = np.where(np.isnan(factor), 1, factor)
            tested = Tested(tested.estimate, tested.variance * factor, np.fmin(tested.df, with_blocks.df))
        residuals = np.where(fit.usable[:, None], fit.residuals(), np.nan)
        return SlotFit(tested, fit.variance, fit.coefficients, fit.mode.covariance, residuals)


def scarcity(y: Array, undetected: Undetected) -> Array:
    """Return each feature's share of undetected values, and minus the mean of the others, (B, 2)."""
    count = np.maximum(np.count_nonzero(~np.isnan(y), axis=1), 1)
    lost = np.count_nonzero(undetected.side, axis=1)
    return np.column_stack([lost / (lost + count), -np.nansum(y, axis=1) / count])


def fit_borrowing(
    models: Mapping[int, SlotModel], targets: Collection[int], responses: Responses
) -> dict[int, SlotFit]:
    """Fit the `targets` among the models, each borrowing from the features' other slots.

    A feature borrows if it lacks a value where a lender has one, and has a handful of df to spare for the slopes.
    """
    slots = [place for place, model in models.items() if model.slots == (place,)]
    with np.errstate(all="ignore"):
        needed = {*targets, *slots} if set(slots) & set(targets) else targets
        alone = {place: models[place].fit(responses) for place in needed}
        fits = {place: alone[place] for place in targets}
        for place in set(slots) & set(targets) if len(slots) > 1 else ():
            fits[place] = _borrowed(models[place], responses, alone[place], [alone[k] for k in slots if k != place])
    return fits


def _borrowed(model: SlotModel, responses: Responses, alone: SlotFit, others: list[SlotFit]) -> SlotFit:
    residuals = np.stack([each.residuals for each in others], axis=2)
    variances = np.stack([each.tested.variance for each in others], axis=2)
    known = Lenders.of(residuals, variances).known
    missing = np.isnan(model.rows_of(responses.y))
    spare = np.count_nonzero(~missing, axis=1) - alone.coefficients.shape[1] - known.any(axis=1).sum(axis=1)
    members = np.flatnonzero((known & missing[..., None]).any(axis=(1, 2)) & (spare >= HANDFUL))
    if not len(members):
        return alone
    responses = responses.take(members)
    lenders = Lenders.of(residuals[members], variances[members])
    without, given = (model.seen(responses, each) for each in (None, lenders))
    ratio = model.test_seen(without)[0]
    unexplained = (given.at(ratio).squares / given.df) / (without.at(ratio).squares / without.df)
    fit = model.fit(responses, lenders, np.nan_to_num(unexplained, nan=1).clip(1e-6, None))
    own = slice(alone.coefficients.shape[1], None)
    slopes = fit.coefficients[:, own]
    added = lenders.added_variance(slopes, fit.covariance[:, own, own], ~np.isnan(fit.residuals))

    def merged(whole: Array, part: Array, usable: Mask) -> Array:
        result = whole.copy()
        result[members] = np.where(usable, part, whole[members])
        return result

    # What rests on undetected values alone keeps its own test, which is bounded.
    usable = ~np.isnan(fit.tested.estimate) & given.identifies(model.contrasts(given))
    tested = Tested(
        merged(alone.tested.estimate, fit.tested.estimate, usable),
        merged(alone.tested.variance, fit.tested.variance + added, usable),
        merged(alone.tested.df, np.fmin(fit.tested.df, alone.tested.df[members]), usable),
    )
    expected = np.nan_to_num(fit.residuals) + (lenders.covariates @ slopes[..., None])[..., 0]
    borrowed = np.asarray(usable.any(axis=1, keepdims=True))
    return replace(alone, tested=tested, residuals=merged(alone.residuals, expected, borrowed))
