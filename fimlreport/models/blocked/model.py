"""The joint model with a random intercept for each outcome in each block: the model of a study with `block`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fimlreport.caching import cached
from fimlreport.data.blocks import has_block_robust_errors
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index, Mask, diagonal, quadratic
from fimlreport.engine.blocks.fit import BlockPoint
from fimlreport.engine.blocks.likelihood import BlockGls
from fimlreport.engine.inference.f_tests import JointTest, among_blocks, pooled_df, wald
from fimlreport.engine.inference.satterthwaite import Tested, as_fraction
from fimlreport.models.blocked.fitting import BlockedFit, BlockedProblem
from fimlreport.models.covariance import information_criteria
from fimlreport.models.fiml import Fiml, as_joint
from fimlreport.models.hypotheses import focus_tests
from fimlreport.models.joint import fallback_notes
from fimlreport.models.mixed import MixedModel
from fimlreport.models.protocol import Description, FittedModel
from fimlreport.models.rows import Rows, model_rows
from fimlreport.models.support import support_notes
from fimlreport.notes import Note, info, listed, warning


class Blocked(MixedModel):
    """The model of a study with `block`, or of the participants `among` (n,) it.

    It holds no auxiliaries. With `auxiliary`, the joint model from which imputation starts does.
    """

    def __init__(self, design: Design, auxiliary: bool = False, among: Mask | None = None) -> None:
        self._among = design.panel.known if among is None else among
        super().__init__(design, self._among)
        self.independent = Fiml(design, auxiliary)
        self._own = BlockedProblem(design, self._among)

    @cached
    def fit(self) -> BlockedFit:
        return self._own.fit()

    def adopt_fits(self, other: Self) -> None:
        self.independent.adopt_fits(other.independent)
        if "fit" in other.cache:
            self.cache["fit"] = other.fit

    @property
    def converged(self) -> bool:
        return self.fit.point is not None

    @cached_property
    def _means(self) -> Array:
        """Everyone's fitted means (n, q), without their block's intercepts."""
        assert self.fit.point is not None
        gls = self.fit.point.gls
        return np.asarray(self._own.least_squares + gls.data.z @ gls.beta * self.fit.units)

    @cached_property
    def _covariance(self) -> Array:
        assert self.fit.point is not None
        return self.fit.point.covariance(observed=self.panel.spec.standard_errors != "expected")

    @cached_property
    def _is_robust(self) -> bool:
        return has_block_robust_errors(self.panel)

    def _variance_and_df(self, point: BlockPoint, contrasts: Array) -> tuple[Array, Array]:
        """Robust errors stand in for Phi, and keep what estimating the variances adds to it."""
        variance = quadratic(contrasts, self._covariance)
        df = point.satterthwaite(contrasts)
        if not self._is_robust:
            return variance, df
        moves, robust_df = point.robust_moves(contrasts)
        return variance - quadratic(contrasts, point.gls.phi) + (moves**2).sum(axis=0), np.fmin(df, robust_df)

    def test(self, rows: Rows) -> Tested:
        if (point := self.fit.point) is None:
            return Tested(*np.full((3, len(rows.labels)), np.nan))
        problem = self._own.problem
        contrasts = rows.contrasts @ self._own.to_raw
        estimate = rows.contrasts @ problem.origin[0] + contrasts @ point.gls.beta
        variance, df = self._variance_and_df(point, contrasts)
        variance = variance + self._sampling_variance(rows)
        estimable = problem.estimable(rows.contrasts @ problem.to_raw)[0] & ~point.rests_on_unseen_variance(contrasts)
        is_normal = self.panel.spec.degrees_of_freedom == "normal"
        return Tested.where(estimable, estimate, variance, df + np.inf if is_normal else df)

    def _sampling_variance(self, rows: Rows) -> Array:
        """Return what the sampling of the blocks' predictors adds to the variance (c,) of each `mean`."""
        assert self.fit.point is not None
        among = self._among[:, None]
        moves = among * (self._means - self._means[self._among].mean(axis=0)) / among.sum()
        by_block = self.fit.point.data.block_sums(moves) @ rows.slots.T
        return np.asarray(rows.is_mean * (by_block**2).sum(axis=0) * self._blocks / max(self._blocks - 1, 1))

    @cached_property
    def _blocks(self) -> int:
        assert self.panel.block is not None
        return len(np.unique(self.panel.block[self._own.unblocked.used.any(axis=1)]))

    @cached_property
    def _completed(self) -> BlockGls | None:
        """The fit of the values completed by their conditional means, or None if the covariance cannot give one."""
        if (point := self.fit.point) is None:
            return None
        gls = point.gls
        whole = self._among[:, None] & gls.data.seen.any(axis=0)
        data = replace(gls.data, y=gls.data.z @ gls.beta + gls.conditional_residuals, seen=whole)
        try:
            return BlockGls(data, gls.within, gls.between, gls.reml)
        except np.linalg.LinAlgError:  # some slots were never seen together
            return None

    @property
    def responds_to_shifts(self) -> bool:
        return self._completed is not None

    def shift_terms(self, rows: Rows, shift: Array) -> Array:
        """Return the slope, cross and slope_variance (3, c) of rows, if the values gain delta times `shift` (n, q).

        The estimates move as generalised least squares does, and their variances as its scores by block do.
        """
        gls = self._completed
        assert gls is not None
        data = gls.data
        directions = gls.phi @ (rows.contrasts @ self._own.to_raw).T
        shift = shift / self.fit.units
        pull = np.tensordot(shift, gls.weighted_design, 2)
        ours, theirs = (
            data.block_sums(np.einsum("nq,nqp->np", residuals, gls.weighted_design)) @ directions
            for residuals in (gls.residuals, shift - data.z @ (gls.phi @ pull))
        )
        slope_variance = (theirs**2).sum(axis=0)
        # The scores' correlation is kept, and the model's own variance stands in for theirs.
        variance = quadratic(rows.contrasts @ self._own.to_raw, gls.phi)
        cross = (ours * theirs).sum(axis=0) * np.sqrt(variance / np.maximum((ours**2).sum(axis=0), variance + 1e-300))
        slope = pull @ directions
        return np.array([np.where(slope**2 < 1e-22 * variance * (shift**2).sum(), 0, slope), cross, slope_variance])

    @cached_property
    def rows(self) -> Rows:
        return model_rows(
            self.design, None if self._among.all() else np.tile(self._among[:, None], len(self.fit.units))
        )

    def missing_information(self, rows: Rows, tested: Tested) -> Array | float:
        if self._completed is None:
            return np.nan
        complete = quadratic(rows.contrasts @ self._own.to_raw, self._completed.phi) + self._sampling_variance(rows)
        return as_fraction(1 - complete / tested.variance)

    def test_jointly(self, rows: Rows) -> JointTest | None:
        if (point := self.fit.point) is None:
            return None
        contrasts = rows.contrasts @ self._own.to_raw
        covariance = contrasts @ self._covariance @ contrasts.T
        if self._is_robust:
            moves = point.robust_moves(contrasts)[0]
            covariance += moves.T @ moves - contrasts @ point.gls.phi @ contrasts.T
        statistic, kept = wald(self.test(rows).estimate[None], covariance[None])
        if not (count := int(kept.sum())):
            return None
        contrasts = contrasts[kept[0]]
        independent = np.linalg.eigh(contrasts @ point.gls.phi @ contrasts.T)[1].T @ contrasts
        is_normal = self.panel.spec.degrees_of_freedom == "normal"
        df = np.inf if is_normal else pooled_df(self._variance_and_df(point, independent)[1])
        refer = among_blocks if self._is_robust and not is_normal else JointTest.of
        return refer(float(statistic[0]) / count, count, df)

    def resampled(self, rows: Rows, people: Index, block: Index | None) -> Array:
        assert block is not None
        point = self.fit.point and self.fit.point.resampled(people, block)
        if point is None:
            return np.full(len(rows.labels), np.nan)
        return np.asarray(rows.contrasts @ (self._own.problem.origin[0] + self._own.to_raw @ point.gls.beta))

    @cached_property
    def within_blocks(self) -> Fiml:
        """The joint model of the values less their block's predicted intercepts, whose residuals can be checked."""
        if (point := self.fit.point) is None:
            return Fiml(self.design)
        data = point.data
        intercepts = (point.gls.block_residuals @ point.gls.between)[data.block] @ data.loadings.T * self.fit.units
        return Fiml(replace(self.design, panel=replace(self.panel, y=self.panel.y - intercepts)))

    @property
    def moments(self) -> tuple[Array, Array, Array]:
        """Everyone's means (n, q), each group's covariance (groups, q, q) within blocks, and that (q, q) between."""
        assert self.fit.point is not None
        gls = self.fit.point.gls
        units = np.outer(self.fit.units, self.fit.units)
        return self._means, gls.within * units, gls.data.loadings @ gls.between @ gls.data.loadings.T * units

    @cached_property
    def tests(self) -> pd.DataFrame:
        return focus_tests(self.panel, self.rows, lambda rows, _: self.test_jointly(rows))

    @cached_property
    def _within(self) -> Array:
        """Each group's covariance (groups, q, q) within blocks, with NaN where the data do not show it."""
        fit = self.fit
        members = np.arange(fit.groups.count)[:, None] == fit.groups.index
        together = np.array([seen.T @ seen for seen in (self._own.unblocked.used[rows] for rows in members)])
        if fit.structure != "unstructured":
            measured = diagonal(together) > 0
            together = measured[:, :, None] & measured[:, None]
        within = fit.point.gls.within * np.outer(fit.units, fit.units) if fit.point else np.nan
        return np.where(together, within, np.nan)

    @cached_property
    def _pooled_within(self) -> Array:
        counts: Index = np.bincount(self.fit.groups.index[self._among], minlength=len(self._within))
        weights = counts[:, None, None] * ~np.isnan(self._within)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nansum(weights * self._within, axis=0) / weights.sum(axis=0))

    @cached_property
    def _block_variances(self) -> Array:
        """The variance (q,) of each slot's intercept."""
        if (point := self.fit.point) is None:
            return np.full(len(self.fit.units), np.nan)
        return quadratic(point.data.loadings * self.fit.units[:, None], point.gls.between)

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance within blocks, averaged over the default's groups. With `covariance_by` it is each group's."""
        names = list(self.panel.slot_names)
        return (
            self.covariance_by_group
            if self.panel.spec.covariance_by
            else pd.DataFrame(self._pooled_within, names, names)
        )

    @property
    def covariance_by_group(self) -> pd.DataFrame:
        names = list(self.panel.slot_names)
        return pd.concat([pd.DataFrame(each, names, names) for each in self._within], keys=self.fit.groups.names)

    @property
    def residual_sds(self) -> Array:
        return np.sqrt(self._pooled_within.diagonal() + self._block_variances)

    @property
    def conditional_means(self) -> Array:
        assert self.fit.point is not None
        expected = self._means + self.fit.point.gls.conditional_residuals * self.fit.units
        return np.where(self._own.unblocked.used, self.panel.y, expected)

    def conditional_draws(self, rng: np.random.Generator) -> Iterator[Array]:
        """Draw whole data sets from the model, and take from each what its own seen cells predict."""
        assert self.fit.point is not None
        gls = self.fit.point.gls
        data = gls.data
        means = self.conditional_means
        while True:
            shared = rng.multivariate_normal(np.zeros(len(gls.between)), gls.between, data.block.max() + 1)
            drawn = shared[data.block] @ data.loadings.T
            for group, within in enumerate(gls.within):
                members = data.group == group
                drawn[members] += rng.multivariate_normal(np.zeros(len(within)), within, members.sum())
            explained = gls.expected(gls.solve(drawn[..., None])[..., 0])
            yield np.where(data.seen, means, means + (drawn - explained) * self.fit.units)

    @property
    def description(self) -> Description:
        panel = self.panel
        kind = "mixed model for repeated measures" if panel.visits else "linear mixed model"
        each = "a random intercept" if len(panel.outcomes) == 1 else "correlated random intercepts"
        return Description(
            kind=f"{kind} with {each} for each {panel.spec.block}",
            structure=self.fit.structure,
            groups=self.fit.groups,
            errors="clustered" if self._is_robust else panel.spec.standard_errors,
            rejected=self.fit.rejected,
            clustered_by=panel.spec.block,
            left_out=tuple(panel.lacking),
        )

    def step_down_notes(self, subject: str) -> list[Note]:
        fit = self.fit
        if not (fit.rejected and self._own.unblocked.used.any()):
            return []
        failed = f"With blocks, the data cannot support the {listed(fit.rejected, joiner='or')} covariance".replace(
            "_", " "
        )
        if fit.point is None:
            return [warning("not_converged", f"{failed}. {subject} has no estimates.")]
        return [warning("stepped_down", f"{failed}. {subject} uses {fit.structure} instead.")]

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        name = self.panel.spec.block
        notes = [note for note in fallback_notes(self._own.unblocked) if note.code == "dependent_outcome"]
        notes += self.step_down_notes("The model")
        notes += (
            note for note in support_notes(self._own.unblocked, self.estimates) if note.code != "nothing_to_borrow"
        )
        if self.fit.point:
            shares = self._block_variances / self.residual_sds**2
            spread = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (np.nanmin(shares), np.nanmax(shares))))
            message = (
                f"Differences between the {self._blocks:,} levels of {name} are {spread} of the residual variance."
            )
            notes.append(info("block_share", message))
            if self.fit.point.at_boundary:
                what = (
                    "a variance of zero"
                    if len(self.panel.outcomes) == 1
                    else "a variance of zero or a correlation of one"
                )
                notes.append(info("block_boundary", f"The fit is at a boundary: the intercepts of {name} have {what}."))
        return tuple(notes)

    @cached_property
    def facts(self) -> dict[str, Any]:
        fit = self.fit
        point = fit.point
        loglik = np.nan
        count = 0
        if point:
            kept = self._own.problem.kept[0]
            loglik = point.loglik - point.data.seen.sum(axis=0) @ np.log(fit.units)
            loglik += np.log(np.abs(self._own.problem.to_raw[0].diagonal()[kept])).sum() if point.reml else 0
            count = len(point.gradient) + (0 if point.reml else int(kept.sum()))
        variances = np.split(self._block_variances, len(self.panel.outcomes))
        return {
            **information_criteria(float(loglik), count, self._own.unblocked.used),
            "converged": self.converged,
            "covariance": fit.structure,
            "covariance_groups": list(fit.groups.names) if fit.groups.count > 1 else [],
            "robust_errors": self._is_robust,
            "blocks": self._blocks,
            "block_sd": {
                name: float(np.sqrt(own.max())) for name, own in zip(self.panel.outcomes, variances, strict=True)
            },
            "boundary": bool(point and point.at_boundary),
        }


def without_blocks(model: FittedModel) -> Fiml:
    """Return the study's joint fit with no blocks. Imputation starts from it, and its chains add the intercepts."""
    return model.independent if isinstance(model, Blocked) else as_joint(model)
