"""The outcomes' regression on predictors that the joint model holds as further outcomes.

The model has means x' M and covariance S for the outcomes y and the incomplete predictors w. The slopes on w are
G = inv(S_ww) S_wy, and those on x are M_y - M_w G. Variances come from the delta method over M and S.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.analysis.model.inference import Inference
from fimlreport.analysis.model.rows import Rows
from fimlreport.analysis.model.widening import fitted_slots
from fimlreport.data.design import Design
from fimlreport.data.visits.schedule import baseline_slots
from fimlreport.data.widened import Widened
from fimlreport.engine import f_tests
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.collinearity import gram_inverse
from fimlreport.engine.f_tests import JointTest
from fimlreport.engine.inference import Tested, delta_covariance, delta_variance
from fimlreport.engine.linalg import orthonormalise
from fimlreport.engine.pooling import observed_df
from fimlreport.engine.small_samples import overfit


@dataclass(frozen=True)
class Linearised:
    """c rows: their values, their gradients, and the variance that they would have with nothing missing."""

    estimate: Array
    by_coefficient: Array  # (1, c, P)
    by_covariance: Array  # (1, c, slots, slots)
    complete: Array
    estimable: Mask
    held: Array  # (c, given) of which held held' is the covariance that a row sheds by holding w's average fixed


@dataclass(frozen=True)
class Regressed(Inference):
    """Its methods take the rows that `restate` gives."""

    design: Design  # the study's own
    wide: Widened

    @cached_property
    def _given(self) -> slice:
        q = len(self.design.panel.slots)
        return slice(q, q + self.wide.given)

    @cached_property
    def _baselines(self) -> Array:
        return baseline_slots(self.design.panel, self.wide.added[: self.wide.given])

    @cached_property
    def _slopes(self) -> Array:
        sigma, given = self.model.covariances[0], self._given
        return np.asarray(np.linalg.solve(sigma[given, given], sigma[given, : given.start]))

    @cached_property
    def residual_covariance(self) -> Array:
        sigma, own = self.model.covariances[0], slice(self._given.start)
        return np.asarray(sigma[own, own] - sigma[own, self._given] @ self._slopes)

    def restate(self, rows: Rows) -> Rows:
        """Each row's weights, at each slot, on the slopes of x, on those of w, and on w's part of an overall mean."""
        design, weights = self.design, rows.contrasts
        if design.ties is not None:
            weights = rows.contrasts @ self._untying
            lost = np.abs(weights @ design.ties.reshape(-1, design.size) - rows.contrasts).max(axis=1)
            weights[lost > 1e-6 * np.abs(rows.contrasts).max(axis=1)] = 0  # the slots' own do not give this row
        weights = weights.reshape(len(weights), -1, self._given.start)
        coefficients = {column.label for column in design.columns}
        return self._by_slot(rows, weights, np.array([term not in coefficients for _, _, term in rows.labels]))

    @cached_property
    def _untying(self) -> Array:
        """(P, p q): the design's coefficients as weights on each slot's own, which the widened model estimates.

        Where a formula ties visits by A, they are inv(A' inv(V) A) A' inv(V), with V the own coefficients'
        covariance. That minimum-distance estimate is as efficient as maximum likelihood in large samples.
        """
        design, q = self.design, self._given.start
        assert design.ties is not None
        ties = design.ties.reshape(-1, design.size)
        if design.is_free:
            return np.asarray(np.linalg.inv(ties), float)
        count, no = len(ties), np.zeros(len(ties), bool)
        own = Rows([("", "", "")] * count, np.eye(count), np.tile(np.eye(q), (count // q, 1)), no)
        parts = self._linearise(self._by_slot(own, own.contrasts.reshape(count, -1, q), no))
        covariance = delta_covariance(self.model.solution, parts.by_coefficient, parts.by_covariance)[0]
        kept = np.flatnonzero(parts.estimable)
        root = np.linalg.cholesky(covariance[np.ix_(kept, kept)])
        basis, triangle = orthonormalise(np.asarray(np.linalg.solve(root, ties[kept]), float), 1e-9)
        weights = np.zeros((design.size, count))
        weights[:, kept] = np.linalg.solve(triangle, np.linalg.solve(root.T, basis).T)
        return weights

    def _by_slot(self, rows: Rows, weights: Array, is_average: Mask) -> Rows:
        """From weights (c, p, q) on the design's features; `is_average` rows take w at its modelled mean."""
        design, places = self.design, {parts: place for place, parts in enumerate(self.design.feature_parts)}
        on_x = [places[parts] for parts in self.wide.feature_parts]
        on_w = [places[(name, None),] for name in self.wide.added[: self.wide.given]]
        averaged = weights[:, :1] * is_average[:, None, None]
        apart = weights[:, on_w] - design.x[:, on_w].mean(axis=0)[:, None] * averaged
        contrasts = np.concatenate([weights[:, on_x], apart, averaged], axis=1).reshape(len(weights), -1)
        slots = self.wide.pad_slots(rows.slots)
        slots[:, self._given] = -(rows.slots * rows.is_mean[:, None]) @ self._baselines.T
        return Rows(rows.labels, np.asarray(contrasts, float), slots, rows.is_mean)

    @cached_property
    def _gram(self) -> tuple[Array, Array, int]:
        """T with x T in standard units, the inverse of those features' cross-products, and their rank."""
        problem = self.model.solution.problem
        standard = np.diag(1 / problem.x_scale)
        standard[0] -= problem.x_centre / problem.x_scale
        inverse, kept = gram_inverse(self.wide.x @ standard)
        return standard, inverse, int(kept.sum())

    @cached_property
    def _only_values(self) -> Array:
        """(given, q): the predictor's value among those who have the slot if they share one, and else NaN."""
        y = self.model.solution.y[0]
        seen = ~np.isnan(y[:, : self._given.start])
        among = [np.where(seen, values[:, None], np.nan) for values in y[:, self._given].T]
        low, high = (np.array([end.reduce(each) for each in among]) for end in (np.fmin, np.fmax))
        return np.where(low == high, low, np.nan)

    def _linearise(self, rows: Rows) -> Linearised:
        model, given, x, slopes = self.model, self._given, self.wide.x, self._slopes
        own, sigma, problem = slice(given.start), model.covariances[0], model.solution.problem
        weights = rows.contrasts.reshape(len(rows.labels), -1, given.start)
        on_x, on_w, averaged = np.split(weights, [x.shape[1], -1], axis=1)
        mean_y, mean_w, centre = model.mean_matrix[:, own], model.mean_matrix[:, given], x.mean(axis=0)
        on_w = on_w + (centre @ mean_w)[:, None] * averaged
        estimate = (on_x * (mean_y - mean_w @ slopes)).sum(axis=(1, 2))
        estimate += (on_w * (slopes - self._baselines)).sum(axis=(1, 2))

        by_mean = self.wide.pad_slots(on_x)
        by_mean[..., given] = centre[:, None] * (averaged @ (slopes - self._baselines).T) - on_x @ slopes.T
        on_slopes = on_w - mean_w.T @ on_x
        pulled = np.linalg.inv(sigma[given, given]) @ on_slopes
        by_covariance = np.zeros((len(weights), *sigma.shape))
        by_covariance[:, given, own], by_covariance[:, given, given] = pulled, -pulled @ slopes.T
        by_coefficient = by_mean.reshape(1, len(weights), -1)

        standard, inverse, _ = self._gram
        along, drift = standard.T @ on_x, averaged[:, 0] @ (slopes - self._baselines).T
        complete = ((inverse @ along) * (along @ self.residual_covariance)).sum(axis=(1, 2))
        complete += (pulled * (on_slopes @ self.residual_covariance)).sum(axis=(1, 2)) / len(x)
        # Only `mean` counts the sampling of w's average. An adjusted mean is at this sample's, which is partly unseen.
        sampled = drift @ np.linalg.cholesky(sigma[given, given] / len(x))
        complete += (sampled**2).sum(axis=1) * rows.is_mean

        touched = np.asarray(weights.any(axis=1))
        shown = np.where(rows.is_mean[:, None], model.used[:, own].any(axis=0), fitted_slots(model, given)[0, own])
        identified = problem.estimable(by_coefficient @ problem.to_raw)[0] | ~by_coefficient[0].any(axis=1)
        # Where all who have a slot share one value of a predictor, only the regression at that value is identified.
        identified &= ~(np.abs(on_w - on_x[:, :1] * self._only_values) > 1e-9).any(axis=(1, 2))
        estimable = identified & touched.any(axis=1) & (shown | ~touched).all(axis=1)
        return Linearised(
            estimate, by_coefficient, by_covariance[None], complete, estimable, sampled * ~rows.is_mean[:, None]
        )

    @cached_property
    def _complete_df(self) -> float:
        return float(len(self.wide.x) - self._gram[2] - self.wide.given)

    @cached_property
    def _inflation(self) -> float:
        """REML's residual variance has not paid for the slopes on w; with this, complete data give least squares."""
        return 1 + self.model.solution.point.reml * self.wide.given / max(self._complete_df, 1)

    def assess(self, rows: Rows) -> tuple[Tested, Array]:
        """Each row's test, with Barnard and Rubin's df, and its fraction of missing information."""
        parts, sampling = self._linearise(rows), self._sampling(rows, None)
        variance = delta_variance(self.model.solution, parts.by_coefficient, parts.by_covariance)[0]
        variance -= (parts.held**2).sum(axis=1)
        with np.errstate(all="ignore"):
            fraction = np.clip((variance - parts.complete) / (variance + sampling), 0, 1)
        short = fraction * overfit(self.model.solution, rows.slots != 0)[0]
        df = self._cautious_df(observed_df(np.full(len(variance), self._complete_df), fraction), short, rows.slots != 0)
        df = np.full_like(df, np.inf) if self.degrees_of_freedom == "normal" else df
        variance = variance * np.where(rows.is_mean, 1, self._inflation) + sampling
        return Tested.where(parts.estimable & (df > 0), parts.estimate, variance, df), fraction

    def joint_test(self, rows: Rows, responses: int = 1) -> JointTest | None:
        tested = self.assess(rows)[0]
        if not (estimable := ~np.isnan(tested.estimate)).any():
            return None
        parts = self._linearise(rows.take(estimable))
        covariance = delta_covariance(self.model.solution, parts.by_coefficient, parts.by_covariance)[0]
        covariance -= parts.held @ parts.held.T
        (wald,), (kept,) = f_tests.wald(parts.estimate[None], covariance[None] * self._inflation)
        count, factor, df = int(kept.sum()), 1.0, f_tests.pooled_df(tested.df[estimable][kept])
        if self.model.structure == "unstructured":
            factor, df = f_tests.across_responses(count, responses, df)
        return JointTest.of(factor * float(wald) / count, count, df) if df > 0 and factor > 0 else None
