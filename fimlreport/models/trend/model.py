"""Each participant's own line about the mean trajectory: the model of a study with `trend`."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fimlreport.caching import cached
from fimlreport.data.design import Design
from fimlreport.data.series import Series
from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.mixed.draws import Parameters
from fimlreport.engine.mixed.fit import fit_mixed
from fimlreport.engine.mixed.inference import MixedInference
from fimlreport.errors import InputError
from fimlreport.models.covariance import information_criteria
from fimlreport.models.hypotheses import TEST_COLUMNS
from fimlreport.models.mixed import MixedModel
from fimlreport.models.protocol import Description, FittedModel
from fimlreport.models.rows import Rows, described
from fimlreport.models.trend.attempts import TrendFit, attempts, seconds_per_fit
from fimlreport.models.trend.design import EFFECTS, series_of
from fimlreport.notes import Note, info, listed, warning

EFFECT_NAMES = ("level", "slope")
BATCH_SECONDS = 0.05  # that the fits of one batch of completed data sets should take
BATCH_SIZES = (2, 20)


class Trajectories(MixedModel):
    """The linear mixed model of a study's `series`, or of the participants `among` (n,) them."""

    def __init__(self, design: Design, auxiliary: bool = False, among: Mask | None = None) -> None:
        super().__init__(design, among)
        self.series: Series = series_of(design)
        self.y: Array = (
            self.series.y if among is None else np.where(among[self.series.participant], self.series.y, np.nan)
        )

    @cached
    def attempt(self) -> TrendFit:
        """The first of the study's structures and groups that has a regular maximum, or else the last."""
        return list(attempts(self.design, self.y[None]))[-1][1]

    def adopt_fits(self, other: Self) -> None:
        if "attempt" in other.cache:
            self.cache["attempt"] = replace(other.attempt, design=replace(other.attempt.design, design=self.design))

    @property
    def converged(self) -> bool:
        return bool(self.attempt.fit.converged.mean() >= 0.5)

    @property
    def completed(self) -> "Trajectories":
        """The model that the diagnostics read, in which every value is a number."""
        return self

    @cached_property
    def by_default(self) -> "Trajectories":
        """The model that the study would have, had it not named its `covariance`."""
        panel = self.panel
        spec = panel.spec.model_copy(update={"covariance": (), "standard_errors": "observed"})
        return Trajectories(replace(self.design, panel=replace(panel, dataset=replace(panel.dataset, spec=spec))))

    def resampled(self, rows: Rows, people: Index, block: Index | None) -> Array:
        attempt = self.attempt
        design, places = attempt.fit.problem.design.take(np.searchsorted(attempt.design.present, people))
        design = replace(design, group=np.unique(design.group, return_inverse=True)[1], block=block)
        fit = fit_mixed(design, self.y[None, :, places], attempt.fit.point.reml)
        return np.asarray(MixedInference(fit, "expected").test(attempt.by_outcome(rows)).estimate[0])

    @property
    def batch_size(self) -> int:
        """The number of completed data sets that are drawn and fitted at once."""
        return int(np.clip(BATCH_SECONDS / seconds_per_fit(self.series), *BATCH_SIZES))

    def posterior(self, rng: np.random.Generator) -> Iterator[tuple[Parameters, Array]]:
        """Yield any number of batches of drawn parameters, each with the values (B or 1, K, rows) that they go with."""
        while True:
            yield Parameters.drawn(self.attempt.fit, np.zeros(self.batch_size, np.intp), rng), self.y[None]

    def test(self, rows: Rows) -> Tested:
        tested = self.attempt.test(rows)
        return Tested(tested.estimate[0], tested.variance[0], tested.df[0])

    @property
    def rows(self) -> Rows:
        return self.attempt.design.rows

    def means_at(self, times: Array, wanted: Collection[str]) -> pd.DataFrame:
        """Return each outcome's `wanted` terms at these times, as rows of the estimates whose `time` is a number."""
        design = self.attempt.design
        terms = design.terms.take(np.array([term in wanted for _, _, term in design.terms.labels]))
        labels = [(outcome, self.series.headline.label, term) for outcome, _, term in terms.labels]
        parts = [
            replace(terms, labels=labels, contrasts=design.contrasts(terms, weights))
            for weights in self.series.weights_at(times)
        ]
        return self.table(sum(parts[1:], parts[0]), self.method).assign(time=np.repeat(times, len(labels)))

    def test_jointly(self, rows: Rows) -> JointTest | None:
        return self.f_test(self.attempt.by_outcome(rows))

    def _joint_test(self, contrasts: Array) -> JointTest | None:
        return self.attempt.inference.joint_test(contrasts)

    def f_test(self, contrasts: Array) -> JointTest | None:
        """Test that these contrasts (c, K, p) are all zero."""
        test = self._joint_test(contrasts)
        if test is None or self.panel.spec.degrees_of_freedom == "satterthwaite":
            return test
        return JointTest.of(test.statistic, test.numerator_df, np.inf)

    def course_test(self, outcomes: Collection[str], terms: Collection[str], first: int = 0) -> JointTest | None:
        """Test that these terms have no effect on the course over time or, with `first` 1, on how it bends."""
        design = self.attempt.design
        chosen = design.terms.take(np.array([o in outcomes and term in terms for o, _, term in design.terms.labels]))
        columns = np.eye(1 + self.series.trend.spline)[1 + first :]
        contrasts = np.vstack([design.contrasts(chosen, weights) for weights in columns])
        return self.f_test(contrasts.reshape(len(contrasts), len(self.panel.outcomes), -1))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The F tests that `focus` has no effect on the course over time: of any outcome, and of each."""
        panel = self.panel
        effects = [term.label for term in panel.focus_effects]
        scopes = {"(all)": panel.outcomes} if len(panel.outcomes) > 1 else {}
        scopes |= {outcome: (outcome,) for outcome in panel.outcomes}
        found = []
        for name, outcomes in scopes.items():
            if panel.focus and effects and (test := self.course_test(outcomes, effects)):
                found.append({"outcome": name, "test": f"{panel.focus.name} by {panel.spec.time}"} | asdict(test))
        return pd.DataFrame(found, columns=TEST_COLUMNS)

    @property
    def group_names(self) -> list[str]:
        design = self.attempt.design
        return [design.groups.names[place] for place in design.numbered_groups[0]]

    @property
    def _effects(self) -> int:
        return EFFECTS[self.attempt.structure]

    @cached_property
    def _variances(self) -> tuple[Array, Array]:
        """The random effects' covariances (G, d, d) and the errors' variances (G, K), averaged over the fits."""
        return self.attempt.fit.random_covariance.mean(axis=0), self.attempt.fit.error_variance.mean(axis=0)

    @cached_property
    def _covariances(self) -> Array:
        """Each group's covariance (G, d + K, d + K) of the random effects and the errors, NaN where not fitted."""
        fit = self.attempt.fit
        random, errors = self._variances
        groups, d, _ = random.shape
        fitted = (fit.problem.counts[0] > 0) & self.converged
        matrices = np.zeros((groups, d + len(fitted), d + len(fitted)))
        matrices[:, :d, :d] = random
        matrices[:, d:, d:] = errors[..., None] * np.eye(len(fitted))
        known = np.append(np.repeat(fitted, self._effects), fitted) & fit.identified[0][:, None]
        return np.where(known[:, :, None] & known[:, None], matrices, np.nan)

    def _labelled(self, matrix: Array) -> pd.DataFrame:
        outcomes = self.panel.outcomes
        names = [f"{outcome}: {effect}" for outcome in outcomes for effect in EFFECT_NAMES[: self._effects]]
        names += [f"{outcome}: error" for outcome in outcomes]
        return pd.DataFrame(matrix, names, names)

    @property
    def _shares(self) -> Array:
        counts = np.bincount(self.attempt.design.numbered_groups[1])
        return np.asarray(counts / counts.sum())

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of a participant's levels at time 0, slopes and errors, averaged over any groups."""
        return self._labelled(np.tensordot(self._shares, self._covariances, axes=1))

    @property
    def covariance_by_group(self) -> pd.DataFrame:
        return pd.concat(map(self._labelled, self._covariances), keys=self.group_names)

    def _loadings(self, time: float) -> Array:
        """Return the matrix (K, d) that turns a participant's random effects into their departures at a time."""
        return np.kron(np.eye(len(self.panel.outcomes)), np.array([1, time])[: self._effects])

    def sds_at(self, time: float) -> Array:
        """Return each outcome's SD (K,) at a time, given the predictors and pooled over any groups."""
        fit = self.attempt.fit
        loadings = self._loadings(time)
        random, errors = self._variances
        variances = diagonal(loadings @ random @ loadings.T) + errors + self.block_variance
        return np.where((fit.problem.counts[0] > 0) & self.converged, np.sqrt(self._shares @ variances), np.nan)

    @property
    def block_variance(self) -> float:
        """The variance of the blocks' intercepts, or zero in a study with no `block`."""
        return float(self.attempt.fit.block_variance.mean())

    @property
    def slope_sds(self) -> Array:
        """The SD (K,) of similar participants' own slopes of each outcome, or NaN if the model has none."""
        if self.attempt.structure != "random_slopes":
            return np.full(len(self.panel.outcomes), np.nan)
        return np.asarray(np.sqrt(self.covariance.to_numpy().diagonal()[1 : 2 * len(self.panel.outcomes) : 2]))

    @property
    def residual_sds(self) -> Array:
        """Each outcome's SD (K,) at the end of the period."""
        return self.sds_at(self.series.period[1])

    @cached_property
    def residuals(self) -> Array:
        """The values less the mean trajectory of those with the same predictors, (K, rows)."""
        fit = self.attempt.fit
        return np.asarray(self.y - fit.coefficients[0] @ fit.problem.design.x.T)

    @cached_property
    def _at_end(self) -> tuple[Array, Array]:
        """The mean (n, K) and covariance (n, K, K) of everyone's values at the period's end, given their others."""
        fit = self.attempt.fit
        design = self.attempt.design
        end = self.series.period[1]
        n = len(self.panel.y)
        group = np.searchsorted(design.numbered_groups[0], design.groups.index).clip(max=len(self._shares) - 1)
        effects = np.zeros((n, self._loadings(end).shape[1]))
        spread = fit.random_covariance[0][group]
        effects[design.present], spread[design.present] = (each[0] for each in fit.random_effects)
        loadings = self._loadings(end)
        means = design.matrix(np.arange(n), np.full(n, end)) @ fit.coefficients[0].T + effects @ loadings.T
        return means, loadings @ spread @ loadings.T + fit.error_variance[0][group][..., None] * np.eye(len(loadings))

    @property
    def conditional_means(self) -> Array:
        """Everyone's expected values (n, K) at the end of the period, given those that they have."""
        return self._at_end[0]

    def conditional_draws(self, rng: np.random.Generator) -> Iterator[Array]:
        means, covariances = self._at_end
        roots = np.linalg.cholesky(covariances)
        while True:
            yield means + (roots @ rng.standard_normal((*means.shape, 1)))[..., 0]

    @property
    def _own_slopes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for column in self.attempt.design.groups.slopes for name in column.term[1:]))

    @property
    def _rejected(self) -> tuple[str, ...]:
        structures = self.panel.spec.structures
        return structures[: structures.index(self.attempt.structure)]

    @property
    def _groups_at_boundary(self) -> Mask:
        return np.asarray(self.attempt.fit.at_boundary.mean(axis=0) > 0.5)

    @property
    def at_boundary(self) -> bool:
        return self.converged and bool(self._groups_at_boundary.any())

    @property
    def description(self) -> Description:
        is_robust = self.attempt.errors == "sandwich"
        return Description(
            kind="linear mixed model",
            structure=self.attempt.structure,
            groups=self.attempt.design.groups,
            errors=("clustered" if self.panel.spec.block else "robust") if is_robust else self.attempt.errors,
            clustered_by=self.panel.spec.block,
            allows_unequal_spread=is_robust,
            rejected=self._rejected,
            own_slopes=self._own_slopes,
        )

    @property
    def facts(self) -> dict[str, Any]:
        fit = self.attempt.fit
        count = fit.slopes.gradient.shape[1] + (0 if fit.point.reml else int(fit.problem.data.kept.sum()))
        block = {"block_variance": self.block_variance} if self.panel.spec.block else {}
        return {
            **information_criteria(float(fit.loglik[0]), count, self.used),
            "converged": self.converged,
            "covariance": self.attempt.structure,
            "boundary": self.at_boundary,
            "covariance_groups": self.group_names if len(self.group_names) > 1 else [],
            "own_slopes": list(self._own_slopes),
            "robust_errors": self.attempt.errors == "sandwich",
            **block,
        }

    def step_down_notes(self, subject: str) -> list[Note]:
        if not self.converged:
            why = "as happens when each participant's values lie exactly on a line"
            return [warning("not_converged", f"{subject} has no maximum, {why}. It gives no estimates.")]
        if self._rejected:
            message = f"{subject} has no maximum with {listed(self._rejected)}, so it has {self.attempt.structure}."
            return [warning("covariance_replaced", message)]
        return []

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        notes = self.step_down_notes("The mixed model")
        if self.at_boundary:
            flagged = [name for name, at in zip(self.group_names, self._groups_at_boundary, strict=True) if at]
            where = f" where {self.attempt.design.groups.by} is {listed(flagged)}" if flagged[0] else ""
            message = (
                f"The mixed model's fit is on the boundary (singular){where}: a random effect has no variance, or some"
                " are perfectly correlated. That is common with few participants or visits. The effects and their"
                " intervals still hold, but the variances should not be read closely."
            )
            notes.append(info("boundary", message))
        if self.converged and self.attempt.fit.blocks_at_boundary.mean() > 0.5:
            message = (
                f"The levels of {self.panel.spec.block} differ no more than chance would have them, so their variance"
            )
            notes.append(info("boundary", f"{message} is fitted as zero, on the boundary."))
        lost = self.estimates[self.estimates["estimate"].isna()]
        if self.converged and len(lost) and not self.panel.withheld:
            what = f"{described(self.panel, lost['term'])} for {listed(dict.fromkeys(lost['outcome']))}"
            notes.append(warning("not_estimable", f"The data do not identify some estimates: {what}."))
        return tuple(notes)


def as_trend(model: FittedModel) -> Trajectories:
    """Return the model of a study that is known to have `trend`."""
    if not isinstance(model, Trajectories):
        raise InputError("This is worked out for a study with 'trend'.")
    return model
