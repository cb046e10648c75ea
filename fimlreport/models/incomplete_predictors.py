"""The outcomes' regression on predictors that the joint model holds as further outcomes.

The model has means x' M and covariance S for the outcomes y and the incomplete predictors w. The slopes on w are
G = inv(S_ww) S_wy, and those on x are M_y - M_w G. Variances come from the delta method over M and S.

Where groups have their own covariances and slopes, M and S are those of everyone together: M is projected on the
study's features, and S is the groups' average plus what the projection leaves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design
from fimlreport.data.schedule import baseline_slots
from fimlreport.engine.arrays import Array, Mask, outer
from fimlreport.engine.inference import f_tests
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.engine.inference.rubin import observed_df
from fimlreport.engine.inference.satterthwaite import Gradients, Tested, delta_covariance, delta_variance
from fimlreport.engine.inference.small_samples import SmallSample
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares, Regressors
from fimlreport.models.augmentation import fitted_slots
from fimlreport.models.inference import Inference
from fimlreport.models.rows import Rows


@dataclass(frozen=True)
class Linearised:
    """The values of c rows, their gradients, and the variance that they would have with nothing missing."""

    estimate: Array
    gradients: Gradients
    complete: Array
    complete_df: Array
    by_slopes: Array  # (n or 0, c) as `Projection.moves`
    estimable: Mask
    held: Array  # (c, given) of which held held' is the covariance that a row sheds by holding w's average fixed


class CompleteFeatures:
    """The complete predictors' features in a design, apart from any that give the groups slopes of their own."""

    def __init__(self, design: Design) -> None:
        self.parts = design.with_own_slopes(()).feature_parts
        self.x, added = np.split(design.x, [len(self.parts)], axis=1)
        self.standard = standardiser(self.x)  # T, with x T in standard units
        self.standardised = self.x @ self.standard
        fit = LeastSquares(self.standardised)
        self.inverse = fit.inverse
        self.rank = int(fit.kept.sum())
        self.slopes = self.standard @ fit.solve(added)  # of the added features on x
        self.rest = added - self.x @ self.slopes
        self.rest_covariance = self.rest.T @ self.rest / max(len(self.x) - self.rank, 1)


@dataclass(frozen=True)
class IncompletePredictorInference(Inference):
    """Inference on the outcomes' regression on all predictors. Its methods take the rows that `restate` gives."""

    design: Design  # the study's own
    augmented: AugmentedDesign

    @cached_property
    def _given(self) -> slice:
        q = len(self.design.panel.slots)
        return slice(q, q + self.augmented.given)

    @cached_property
    def _baselines(self) -> Array:
        return baseline_slots(self.design.panel, self.augmented.added[: self.augmented.given])

    @cached_property
    def _features(self) -> CompleteFeatures:
        return CompleteFeatures(self.augmented)

    @cached_property
    def _group_weights(self) -> Array:
        return np.bincount(self.model.group) / len(self.model.group)

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        """Return the M and S of everyone together, and the coefficients of the groups' own slopes."""
        features = self._features
        shared, own = np.split(self.model.mean_matrix, [len(features.parts)])
        sigma = np.tensordot(self._group_weights, self.model.covariances, 1) + own.T @ features.rest_covariance @ own
        return shared + features.slopes @ own, sigma, own

    @cached_property
    def _slopes(self) -> Array:
        sigma = self._moments[1]
        given = self._given
        return np.asarray(np.linalg.solve(sigma[given, given], sigma[given, : given.start]))

    @cached_property
    def _to_residuals(self) -> Array:
        """Return the matrix (slots, q) that turns the outcomes and w into the outcomes less their regression on w."""
        matrix = np.eye(len(self.augmented.owner), self._given.start)
        matrix[self._given] = -self._slopes
        return matrix

    @cached_property
    def residual_covariances(self) -> Array:
        """Return the outcomes' covariances (groups, q, q) about their regression on all the predictors."""
        return self._to_residuals.T @ self.model.covariances @ self._to_residuals

    def restate(self, rows: Rows) -> Rows:
        """Write each row as weights at each slot on the slopes of x, on those of w, and on w's part of a mean."""
        design = self.design
        weights = rows.contrasts
        if design.ties is not None:
            weights = rows.contrasts @ self._untying
            lost = np.abs(weights @ design.ties.reshape(-1, design.size) - rows.contrasts).max(axis=1)
            weights[lost > 1e-6 * np.abs(rows.contrasts).max(axis=1)] = 0  # the slots' own do not give this row
        weights = weights.reshape(len(weights), -1, self._given.start)
        coefficients = {column.label for column in design.columns}
        return self._by_slot(rows, weights, np.array([term not in coefficients for _, _, term in rows.labels]))

    @cached_property
    def _untying(self) -> Array:
        """Return the design's coefficients as weights (P, p q) on each slot's own, which the joint model estimates.

        Where a formula ties visits by A, they are inv(A' inv(V) A) A' inv(V), with V the own coefficients'
        covariance. That minimum-distance estimate is as efficient as maximum likelihood in large samples.
        """
        design = self.design
        q = self._given.start
        assert design.ties is not None
        ties = design.ties.reshape(-1, design.size)
        if design.is_free:
            return np.asarray(np.linalg.inv(ties), float)
        count = len(ties)
        no = np.zeros(len(ties), bool)
        own = Rows([("", "", "")] * count, np.eye(count), np.tile(np.eye(q), (count // q, 1)), no)
        parts = self._linearise(self._by_slot(own, own.contrasts.reshape(count, -1, q), no))
        covariance = delta_covariance(self.model.solution, parts.gradients)[0]
        kept = np.flatnonzero(parts.estimable)
        whiten = np.asarray(np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(kept, kept)])), float)
        whitened = Regressors.from_factors(*orthonormalise(whiten @ ties[kept], 1e-9), np.eye(design.size))
        weights = np.zeros((design.size, count))
        weights[:, kept] = whitened.weights @ whiten
        return weights

    def _by_slot(self, rows: Rows, weights: Array, is_average: Mask) -> Rows:
        """Restate `weights` (c, p, q) on the design's features. Rows that are `is_average` take w at its model mean."""
        design = self.design
        places = {parts: place for place, parts in enumerate(self.design.feature_parts)}
        on_x = [places[parts] for parts in self._features.parts]
        on_w = [places[(name, None),] for name in self.augmented.added[: self.augmented.given]]
        averaged = weights[:, :1] * is_average[:, None, None]
        apart = weights[:, on_w] - design.x[:, on_w].mean(axis=0)[:, None] * averaged
        contrasts = np.concatenate([weights[:, on_x], apart, averaged], axis=1).reshape(len(weights), -1)
        slots = self.augmented.pad_slots(rows.slots)
        slots[:, self._given] = -(rows.slots * rows.is_mean[:, None]) @ self._baselines.T
        return Rows(rows.labels, np.asarray(contrasts, float), slots, rows.is_mean)

    @cached_property
    def _only_values(self) -> Array:
        """Return the predictor's value (given, q) among those who have the slot if they share one, and else NaN."""
        y = self.model.solution.y[0]
        seen = ~np.isnan(y[:, : self._given.start])
        among = [np.where(seen, values[:, None], np.nan) for values in y[:, self._given].T]
        low, high = (np.array([end.reduce(each) for each in among]) for end in (np.fmin, np.fmax))
        return np.where(low == high, low, np.nan)

    def _linearise(self, rows: Rows) -> Linearised:
        """Evaluate the rows at the fit, differentiate them, and decide which are estimable."""
        model = self.model
        given = self._given
        x = self._features.x
        slopes = self._slopes
        own = slice(given.start)
        mean, sigma, _ = self._moments
        problem = model.solution.problem
        weights = rows.contrasts.reshape(len(rows.labels), -1, given.start)
        on_x, on_w, averaged = np.split(weights, [x.shape[1], -1], axis=1)
        mean_w = mean[:, given]
        centre = x.mean(axis=0)
        on_w = on_w + (centre @ mean_w)[:, None] * averaged
        estimate = (on_x * (mean @ self._to_residuals)).sum(axis=(1, 2))
        estimate += (on_w * (slopes - self._baselines)).sum(axis=(1, 2))

        by_mean = self.augmented.pad_slots(on_x)
        by_mean[..., given] = centre[:, None] * (averaged @ (slopes - self._baselines).T) - on_x @ slopes.T
        pulled = np.linalg.inv(sigma[given, given]) @ (on_w - mean_w.T @ on_x)
        by_covariance = np.zeros((len(weights), *sigma.shape))
        by_covariance[:, given, own] = pulled
        by_covariance[:, given, given] = -pulled @ slopes.T
        gradients = self._gradients(by_mean, by_covariance)

        directions = self._features.inverse @ self._features.standard.T @ on_x
        complete, complete_df = self._with_nothing_missing(directions, pulled)
        # Only `mean` counts the sampling of w's average. An adjusted mean is at this sample's, which is partly unseen.
        within = np.tensordot(self._group_weights, model.covariances, 1)[given, given]
        sampled = averaged[:, 0] @ (slopes - self._baselines).T @ np.linalg.cholesky(within / len(x))
        complete += (sampled**2).sum(axis=1) * rows.is_mean

        touched = np.asarray(weights.any(axis=1))
        shown = np.where(rows.is_mean[:, None], model.used.any(axis=0), fitted_slots(model, given).any(axis=0))[:, own]
        identified = problem.estimable(gradients.contrasts)[0] | ~gradients.contrasts[0].any(axis=1)
        # Where all who have a slot share one value of a predictor, only the regression at that value is identified.
        identified &= ~(np.abs(on_w - on_x[:, :1] * self._only_values) > 1e-9).any(axis=(1, 2))
        estimable = identified & touched.any(axis=1) & (shown | ~touched).all(axis=1)
        by_slopes = self._own_slope_moves(directions) * ~rows.is_mean
        held = sampled * ~rows.is_mean[:, None]
        return Linearised(estimate, gradients, complete, complete_df, by_slopes, estimable, held)

    def _gradients(self, by_mean: Array, by_covariance: Array) -> Gradients:
        """Convert gradients by the M (c, p, slots) and the S (c, slots, slots) of everyone together."""
        features = self._features
        own = self._moments[2]
        by_own = features.slopes.T @ by_mean + features.rest_covariance @ own @ (by_covariance + by_covariance.mT)
        by_coefficient = np.concatenate([by_mean, by_own], axis=1).reshape(1, len(by_mean), -1)
        by_group = by_covariance[None, :, None] * self._group_weights[:, None, None]
        return Gradients.of(self.model.solution, by_coefficient, by_group)

    def _with_nothing_missing(self, directions: Array, pulled: Array) -> tuple[Array, Array]:
        """Return least squares' variances and Welch's df, for rows that weigh x by `directions` and w by `pulled`."""
        model = self.model
        x = self._features.standardised
        given = self._given
        parts = []
        for group, (weight, residual) in enumerate(zip(self._group_weights, self.residual_covariances, strict=True)):
            own = x[model.group == group]
            among_w = model.covariances[group, given, given] * weight / len(x)
            by_x = ((own.T @ own @ directions) * (directions @ residual)).sum(axis=(1, 2))
            parts.append(by_x + ((among_w @ pulled) * (pulled @ residual)).sum(axis=(1, 2)))
        variance = np.sum(parts, axis=0)
        with np.errstate(all="ignore"):
            return variance, self._complete_df / ((1 / self._group_weights) @ (parts / variance) ** 2)

    def _own_slope_moves(self, directions: Array) -> Array:
        features = self._features
        own = self._moments[2]
        if not len(own):
            return np.zeros((0, len(directions)))
        products = outer(features.standardised, features.rest @ own @ self._to_residuals)
        return products @ directions.reshape(len(directions), -1).T

    @cached_property
    def _complete_df(self) -> float:
        return float(len(self.augmented.x) - self._features.rank - self.augmented.own_slopes - self.augmented.given)

    @cached_property
    def _inflation(self) -> float:
        """Return the factor by which REML's residual variance pays for the slopes on w, as least squares' does."""
        slopes = self.augmented.given * self.model.groups.count
        return 1 + self.model.solution.point.reml * slopes / max(self._complete_df, 1)

    def _fraction_and_caution(self, rows: Rows, parts: Linearised) -> tuple[Array, Array, SmallSample]:
        """Return the model-based variances, the fractions of missing information, and what a small sample costs."""
        variance = delta_variance(self.model.solution, parts.gradients)[0] - (parts.held**2).sum(axis=1)
        with np.errstate(all="ignore"):
            fraction = np.clip((variance - parts.complete) / (variance + self._sampling(rows, None)), 0, 1)
        return variance, fraction, self._small_sample(parts.gradients.contrasts, rows.slots != 0)

    def _moves_of(self, parts: Linearised) -> tuple[Array, Array]:
        gradients = parts.gradients
        return self._moves(gradients.contrasts, delta_variance(self.model.solution, gradients), gradients.by_parameter)

    def gradients(self, rows: Rows) -> Gradients:
        return self._linearise(rows).gradients

    def corrects(self, rows: Rows) -> bool:
        parts = self._linearise(rows)
        _, fraction, small = self._fraction_and_caution(rows, parts)
        capped = small.most_df < observed_df(parts.complete_df, fraction)
        return bool(((small.factor(fraction) > 1) | capped)[0, parts.estimable].any())

    def assess(self, rows: Rows) -> tuple[Tested, Array]:
        """Return each row's test, with Barnard and Rubin's (1999) df, and its fraction of missing information."""
        parts = self._linearise(rows)
        variance, fraction, small = self._fraction_and_caution(rows, parts)
        empirical_df = np.full_like(variance, np.inf)
        if self._empirical is not None:
            (moves,), (own_df,) = self._moves_of(parts)
            variance = (moves**2).sum(axis=0) - (parts.held**2).sum(axis=1)
            empirical_df = np.fmin(empirical_df, own_df)  # NaN for a row that depends on the covariance alone
        df = self._reference_df(observed_df(parts.complete_df, fraction), empirical_df, small.most_df[0])
        variance = variance * np.where(rows.is_mean, 1, self._inflation) * small.factor(fraction)[0]
        variance += self._sampling(rows, None) + (parts.by_slopes**2).sum(axis=0)
        return Tested.where(parts.estimable & (df > 0), parts.estimate, variance, df), fraction

    def covariance(self, rows: Rows) -> Array:
        parts = self._linearise(rows)
        if self._empirical is None:
            covariance = delta_covariance(self.model.solution, parts.gradients)[0]
        else:
            (moves,), _ = self._moves_of(parts)
            covariance = moves.T @ moves
        return np.asarray(covariance + parts.by_slopes.T @ parts.by_slopes - parts.held @ parts.held.T)

    def joint_test(self, rows: Rows, responses: int = 1) -> JointTest | None:
        tested = self.assess(rows)[0]
        if not (estimable := ~np.isnan(tested.estimate)).any():
            return None
        covariance = self.covariance(rows.take(estimable))
        rescaled = np.sqrt(tested.variance[estimable] / covariance.diagonal())  # to each row's own corrections
        (wald,), (kept,) = f_tests.wald(
            tested.estimate[None, estimable], (covariance * np.outer(rescaled, rescaled))[None]
        )
        count = int(kept.sum())
        factor = 1.0
        df = f_tests.pooled_df(tested.df[estimable][kept])
        if self.model.structure == "unstructured":
            factor, df = f_tests.across_responses(count, responses, df)
        return JointTest.of(factor * float(wald) / count, count, df) if df > 0 and factor > 0 else None
