"""Standard errors, df and F tests for contrasts of a mixed model's coefficients."""

from functools import cached_property
from typing import Literal

import numpy as np

from fimlreport.engine.arrays import Array, Index, quadratic
from fimlreport.engine.inference.f_tests import JointTest, among_blocks, matched_moments, pooled_df, wald
from fimlreport.engine.inference.robust_errors import inflated_moves
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.mixed.fit import MixedFit, absolute_inverse
from fimlreport.engine.mixed.likelihood import product

Errors = Literal["observed", "expected", "kenward_roger", "sandwich"]


class MixedInference:
    """Tests on a fit. Contrasts are (c, K, p), of each outcome's coefficients in the caller's units.

    For the sandwich, participants fall into `strata` (n,), counted from zero, that may differ in spread. With
    blocks, it takes only those as independent.
    """

    def __init__(self, fit: MixedFit, errors: Errors, strata: Index | None = None) -> None:
        self.fit = fit
        self._errors = errors
        self._strata = np.zeros_like(fit.problem.design.group) if strata is None else strata

    def test(self, contrasts: Array) -> Tested:
        """Return the estimates, their variances and their df, each (B, c)."""
        standard, offset, estimable = self.fit.problem.standard(contrasts)
        estimate = offset + (standard @ self.fit.point.beta[..., None])[..., 0]
        variance, df = self._variance_and_df(standard)
        return Tested.where(estimable & self.fit.converged[:, None], estimate, variance, df)

    def moves(self, contrasts: Array) -> Array:
        """Return how far each participant moves each contrast's estimate, (B, n, c)."""
        return self._robust(self.fit.problem.standard(contrasts)[0], by_block=False)[0]

    def covariance(self, contrasts: Array) -> Array:
        """Return the covariance (B, c, c) of the contrasts' estimates."""
        standard = self.fit.problem.standard(contrasts)[0]
        if self._errors == "sandwich":
            moves = self._robust(standard, self._has_blocks)[0]
            return np.asarray(moves.mT @ moves)
        return np.asarray(standard @ self._covariance @ standard.mT)

    def joint_test(self, contrasts: Array) -> JointTest | None:
        """Test that all the estimable contrasts are zero in the first data set. Return None if there is none."""
        standard = self.fit.problem.standard(contrasts)[0]
        statistics, kept = wald(self.test(contrasts).estimate, self.covariance(contrasts))
        if not (count := int(kept[0].sum())):
            return None
        statistic = float(statistics[0]) / count
        standard = standard[:, kept[0]]
        independent = np.linalg.eigh(standard @ self.fit.point.phi @ standard.mT)[1].mT @ standard
        if self._errors == "kenward_roger" and count > 1:
            unit = independent / np.sqrt(quadratic(independent, self.fit.point.phi))[..., None]
            directions = (unit @ self.fit.point.phi)[0]
            slopes = directions @ self.fit.slopes.information_slopes[0] @ directions.T
            traces = np.trace(slopes, axis1=1, axis2=2)
            weights = self._theta_covariance[0]
            a2 = np.einsum("kl,kij,lji->", weights, slopes, slopes)
            factor, df = matched_moments(count, float(traces @ weights @ traces), float(a2))
            return JointTest.of(factor * statistic, count, df)
        df = pooled_df(self._variance_and_df(independent)[1][0])
        if self._errors == "sandwich" and self._has_blocks:
            return among_blocks(statistic, count, df)
        return JointTest.of(statistic, count, df)

    @property
    def _has_blocks(self) -> bool:
        return self.fit.problem.design.block is not None

    def _variance_and_df(self, standard: Array) -> tuple[Array, Array]:
        """The df are Satterthwaite's, 2 (c' Phi c)^2 / (g' cov(theta) g), with g the gradient of c' Phi c."""
        directions = standard @ self.fit.point.phi
        gradients = np.vecdot(directions[:, None] @ self.fit.slopes.information_slopes, directions[:, None]).mT
        with np.errstate(divide="ignore", invalid="ignore"):
            df = 2 * np.vecdot(directions, standard) ** 2 / quadratic(gradients, self._theta_covariance)
        variance = quadratic(standard, self._covariance)
        if self._errors != "sandwich":
            return variance, df
        moves, robust_df = self._robust(standard, self._has_blocks)
        robust = (moves**2).sum(axis=1)
        has_groups = len(self.fit.problem.design.members) > 1 and not self._has_blocks
        return np.maximum(robust, variance) if has_groups else robust, np.fmin(df, robust_df)

    @cached_property
    def _theta_covariance(self) -> Array:
        """Kenward and Roger's method takes it from the expected information, as their paper and pbkrtest do."""
        if self._errors == "kenward_roger":
            return absolute_inverse(self.fit.slopes.expected)[0]
        return self.fit.theta_covariance

    @cached_property
    def _covariance(self) -> Array:
        """The model's covariance (B, P, P) of the coefficients. Phi alone is too small unless data are MCAR."""
        phi = self.fit.point.phi
        if self._errors == "expected":
            return phi
        if self._errors == "kenward_roger":
            return np.asarray(phi + 2 * phi @ self._kenward_roger() @ phi)
        drift = self.fit.slopes.pulls @ phi
        return np.asarray(phi + drift.mT @ self._theta_covariance @ drift)

    def _kenward_roger(self) -> Array:
        """Return sum_kl cov(theta)_kl (Q_kl - P_k Phi P_l), (B, P, P), of Kenward and Roger (1997)."""
        point = self.fit.point
        slopes = self.fit.slopes
        components = point.components
        size, groups, count = point.theta.shape
        order = 2 * components.size
        of_groups = self._theta_covariance[:, : groups * count, : groups * count]
        own = np.einsum("bgkgl->bgkl", of_groups.reshape(size, groups, count, groups, count))
        table = (components.flat.T @ own @ components.flat).reshape(size, groups, order, order, order, order)
        table = table.swapaxes(3, 4).reshape(size, groups, order * order, -1)
        middle = table @ slopes.loaded_weights.reshape(size, groups, order * order, -1)
        weighted = product(middle.reshape(slopes.loaded_weights.shape), slopes.loaded_design)
        total = (slopes.loaded_design @ weighted.mT).sum(axis=(1, 2))
        pooled_weights = own[..., components.errors, components.errors] * point.precision**3
        total += np.einsum("bgk,bgkij->bij", pooled_weights, point.data.pooled[..., :-1, :-1])
        if slopes.blocks:
            total += np.einsum("bkl,bklij->bij", self._theta_covariance, slopes.blocks.double_products[..., :-1, :-1])
        mixed = np.einsum("bkl,blij->bkij", self._theta_covariance, slopes.information_slopes)
        return np.asarray(total - (slopes.information_slopes @ point.phi[:, None] @ mixed).sum(axis=1))

    def _robust(self, standard: Array, by_block: bool) -> tuple[Array, Array]:
        """Return each participant's or block's influence (B, n, c), inflated for leverage, and the df that it has."""
        point = self.fit.point
        design = self.fit.problem.design
        directions = standard @ point.phi
        by_coefficient, by_component = self._scores
        drift = (self.fit.theta_covariance @ self.fit.slopes.pulls @ directions.mT)[:, : by_component.shape[1]]
        strata = self._strata

        def summed(values: Array) -> Array:
            return point.data.blocks.sums(design.grouped(values)) if by_block and point.data.blocks else values

        if by_block and design.block is not None:
            strata = strata[np.unique(design.block, return_index=True)[1]]
        expected, taken = np.empty((2, len(standard), len(strata), standard.shape[1]))
        for place in range(standard.shape[1]):
            direction = directions[:, place]
            pulled = summed(self._cross_products(np.pad(direction, ((0, 0), (0, 1))))[0])
            expected[..., place] = (direction[:, None] @ pulled)[:, 0]
            taken[..., place] = (pulled * (point.phi @ pulled)).sum(axis=1)
        direct, indirect = summed(directions @ by_coefficient).mT, -summed(drift.mT @ by_component).mT
        return inflated_moves(direct, indirect, expected, taken, np.eye(strata.max() + 1)[strata], by_block)

    @cached_property
    def _scores(self) -> tuple[Array, Array]:
        """Each participant's scores for the coefficients (B, P, n) and for the variance components (B, A, n)."""
        point = self.fit.point
        problem = self.fit.problem
        design = problem.design
        size, groups, count = point.theta.shape
        by_coefficient, residuals = self._cross_products(point.residual)
        scores = self.fit.slopes.scores
        own = design.ungrouped(point.components.flat @ scores.reshape(size, groups, -1, scores.shape[-1]) / 2)
        precision = point.precision[:, design.group].mT
        own[:, point.components.errors] += precision * (precision * design.sums(residuals**2) - problem.rest_rows) / 2
        by_component = own[:, None] * (design.group == np.arange(groups)[:, None, None])
        return by_coefficient, by_component.reshape(size, groups * count, -1)

    def _cross_products(self, weights: Array) -> tuple[Array, Array]:
        """Return each participant's X' W v, (B, P, n), where v sums the columns of X and y with `weights` (B, P + 1).

        Return also v's part in the pooled rows, (B, K, rows).
        """
        point = self.fit.point
        problem = self.fit.problem
        size, outcomes, _ = problem.origin.shape
        own = weights[:, None, None, None] @ point.weighted
        total = problem.design.ungrouped((point.data.columns[:, :, :, :-1] * own).sum(axis=2))
        of_y = np.repeat(weights[:, None, -1:], outcomes, axis=1)
        rest = np.concatenate([weights[:, :-1].reshape(size, outcomes, -1), of_y], axis=2)[:, :, None] @ problem.rest
        precision = point.precision[:, problem.design.group].mT[:, :, None]
        pooled = precision * problem.design.sums(problem.rest[:, :, :-1] * rest)
        return total + pooled.reshape(total.shape), rest[:, :, 0]
