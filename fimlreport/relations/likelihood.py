"""Correlations and paths as functions of the joint fit, with standard errors by the delta method.

Both come from the outcomes' covariance about the study's own regression. Where groups have their own covariances and
slopes, that is the groups' average plus the spread that their own slopes account for, so it estimates what least
squares would give with nothing missing. Incomplete predictors are slots of the fit, and are partialled out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.inference.satterthwaite import Gradients, delta_covariance
from fimlreport.engine.inference.small_samples import count_predicting_slots, variance_factor
from fimlreport.engine.regression.robust import effective_size
from fimlreport.engine.relations.correlations import (
    FEWEST_DF,
    FisherZ,
    from_covariance,
    from_sums,
    pairs_of,
    uncertain_slope_factor,
)
from fimlreport.engine.relations.derivatives import (
    CovarianceGradients,
    SparseDeltaMethod,
    as_gradients,
    by_cluster,
    empirical_df,
    empirical_moves,
    jackknifed,
)
from fimlreport.engine.relations.paths import PathCoefficients, decomposed, slopes_from_covariance
from fimlreport.models.augmentation import fitted_slots
from fimlreport.models.fiml import Fiml
from fimlreport.models.incomplete_predictors import CompleteFeatures
from fimlreport.models.joint import JointModel
from fimlreport.relations.occasions import Levels, Occasion


def is_distribution_free(panel: Panel) -> bool:
    """Say whether a correlation's standard error comes from the sandwich, and not from normal theory."""
    return panel.asks_for_sandwich or panel.shape_needs_sandwich


@dataclass(frozen=True)
class FittedCovariance:
    """The joint fit's covariance of the outcomes given the predictors, among everyone or in one of its groups."""

    fiml: Fiml
    delta_method: SparseDeltaMethod
    group: int | None = None

    @classmethod
    def of(cls, fiml: Fiml) -> "FittedCovariance":
        return cls(fiml, SparseDeltaMethod(fiml.joint.solution))

    @property
    def model(self) -> JointModel:
        return self.fiml.joint

    @property
    def panel(self) -> Panel:
        return self.fiml.panel

    def of_levels(self, levels: Levels) -> list["FittedCovariance | None"]:
        """Return each level's own covariance, or None for a level that shares one."""
        model = self.model
        used = model.used.any(axis=1) & (levels.index >= 0)
        counts = np.zeros((len(levels.factors), model.groups.count))
        np.add.at(counts, (levels.index[used], model.group[used]), 1)
        groups = counts.argmax(axis=1)
        alone = (counts.sum(axis=1) == counts.sum(axis=0)[groups]) & (np.count_nonzero(counts, axis=1) == 1)
        alone &= model.groups.count > 1
        return [replace(self, group=int(group)) if own else None for group, own in zip(groups, alone, strict=True)]

    @cached_property
    def _features(self) -> CompleteFeatures:
        return CompleteFeatures(self.model.design)

    @cached_property
    def _sizes(self) -> Array:
        """The participants (groups,) whom the covariance describes."""
        groups = self.model.groups
        sizes = np.bincount(groups.index, minlength=groups.count).astype(float)
        return sizes if self.group is None else sizes * (np.arange(groups.count) == self.group)

    @cached_property
    def _own_slopes(self) -> Array:
        """The coefficients (s, slots) of the groups' own slopes. Within one group they leave nothing unexplained."""
        own = self.model.mean_matrix[len(self._features.parts) :]
        return own if self.group is None else np.zeros_like(own)

    @cached_property
    def _weights(self) -> Array:
        """Each group's weight. Under REML, noise in the own slopes takes up the df that the groups spent on them."""
        spent = self.model.solution.point.reml * len(self._own_slopes) * (self.group is None)
        return np.asarray(self._sizes / self._sizes.sum() * (1 - spent / max(self._complete_df + spent, 1)))

    @cached_property
    def _given(self) -> slice:
        """The slots of the incomplete predictors."""
        q = len(self.panel.slots)
        return slice(q, q + len(self.fiml.modelled))

    @cached_property
    def _coefficients(self) -> float:
        """The coefficients that each slot's regression on the complete predictors costs these participants."""
        everyone = diagonal(self.model.solution.together)[0] - self.model.solution.problem.residual_df[0]
        return float(everyone[: len(self.panel.slots)].max() * self._sizes.sum() / len(self.panel.y))

    @property
    def _complete_df(self) -> float:
        return float(self._sizes.sum() - self._coefficients)

    @cached_property
    def _of_slots(self) -> Array:
        """The covariance of all the fit's slots."""
        own = self._own_slopes
        return np.tensordot(self._weights, self.model.covariances, 1) + own.T @ self._features.rest_covariance @ own

    def _loadings(self, occasion: Occasion) -> Array:
        """Return the weights (slots, k) of each outcome at the occasion, less its incomplete predictors' part."""
        sigma = self._of_slots
        given = self._given
        loadings = occasion.values(np.eye(len(sigma), given.start), self.panel)
        loadings[given] = -np.linalg.solve(sigma[given, given], sigma[given] @ loadings)
        return loadings

    def _gradients(self, by_slots: CovarianceGradients) -> tuple[csr_array, Array]:
        """Turn gradients by the slots' covariance into those by the fit's entries, and by its coefficients."""
        solution = self.model.solution
        by_entry = by_slots.by_entry(solution, self._weights)
        count = by_entry.shape[0]
        if not self._own_slopes.any():
            return by_entry, np.zeros((1, count, solution.point.beta.shape[1]))
        spread = (self._features.rest_covariance @ self._own_slopes).T
        by_own = (by_slots.left @ spread).mT @ by_slots.right + (by_slots.right @ spread).mT @ by_slots.left
        by_own = by_own.reshape(1, count, -1)
        to_raw = solution.problem.to_raw
        if solution.ties is not None:
            to_raw = solution.ties.reshape(-1, to_raw.shape[1]) @ to_raw
        return by_entry, by_own @ to_raw[:, -by_own.shape[2] :]

    def _residual_df(self, occasion: Occasion) -> Array:
        """Return the df (k, k) that the predictors leave those who have two outcomes; zero if a group has nobody."""
        model = self.model
        slots = occasion.slots(self.panel)
        together = model.together[self._sizes > 0][:, slots[:, :, None, None], slots].min(axis=(2, 4))
        own = diagonal(together) * fitted_slots(model, self._given)[self._sizes > 0][:, slots].all(axis=2)
        together = np.minimum(together, np.minimum(own[:, :, None], own[:, None]))
        df = together.sum(axis=0) - self._coefficients - len(self.fiml.modelled)
        return np.where((together > 0).all(axis=0) & model.converged, df, 0)

    def _borrowing(self, occasion: Occasion) -> Index:
        """Count the slots that predict each outcome's missing values, (k,), each by slopes that cost df."""
        structure = self.model.solution.structure
        counts = count_predicting_slots(self.model.together[self._sizes > 0], structure.pairs.support).max(axis=0)
        return np.asarray(counts[occasion.slots(self.panel)].max(axis=1) * structure.has_free_slopes)

    def _small_sample_factor(self, df: Array, further: Array) -> Array:
        """Return the factor for a variance that rests on `df`, where `further` slots predict the missing values.

        It pays for the slopes on incomplete predictors, and for those on the further slots as `small_samples` does.
        """
        if self.panel.spec.degrees_of_freedom == "normal":
            return np.ones_like(df)
        df = np.maximum(df, 1)
        unpaid = len(self.fiml.modelled) + (0 if self.model.solution.point.reml else self._coefficients)
        excess = df / np.maximum(df - np.count_nonzero(self._sizes) * np.maximum(further, 0), 1) - 1
        return (1 + unpaid / df) * variance_factor(excess * np.maximum(1 - df / max(self._complete_df, 1), 0))

    def _having(self, occasion: Occasion) -> Mask:
        """Mark the participants (k, n) whom the covariance describes, and who have each outcome."""
        model = self.model
        return np.asarray(model.used[:, occasion.slots(self.panel)].all(axis=2).T & (self._sizes > 0)[model.group])

    def _residuals(self, loadings: Array) -> Array:
        """Return each participant's residuals (c, n) in these combinations (slots, c), with any missing predicted."""
        return np.asarray(self.model.conditional.completed[0] @ loadings).T

    def correlations(self, occasion: Occasion) -> tuple[FisherZ, Array]:
        """Return the correlation of each pair of outcomes, and its fraction of missing information."""
        panel = self.panel
        solution = self.model.solution
        first, second = pairs_of(len(panel.outcomes))
        df = self._residual_df(occasion)[first, second]
        estimable = df >= FEWEST_DF
        if self.group is not None:  # a shared regression would pass one group's correlation on to the others
            own = np.asarray(solution.structure.differs_by_group()[occasion.slots(panel)].all(axis=1))
            estimable &= own[first] & own[second]
        if not estimable.any():
            return FisherZ(*np.full((2, len(df)), np.nan)), np.full(len(df), np.nan)
        loadings = self._loadings(occasion)
        covariance = loadings.T @ self._of_slots @ loadings
        (z,), by_outcomes = from_covariance(covariance[None], first, second)
        by_entry, contrasts = self._gradients(by_outcomes.through(loadings))
        variance = self.delta_method.variances(by_entry, contrasts[0])
        fraction = np.clip(1 - self._with_nothing_missing(loadings) / np.where(estimable, variance, np.nan), 0, 1)
        borrowing = self._borrowing(occasion)
        factor = self._small_sample_factor(df, np.maximum(borrowing[first], borrowing[second]) - 1)
        is_normal = panel.spec.degrees_of_freedom == "normal"
        reference = np.full(len(df), np.inf) if is_normal else None
        if not is_normal:
            factor *= uncertain_slope_factor(df, self._complete_df, int(np.count_nonzero(self._sizes)))
        if is_distribution_free(panel):
            moves = empirical_moves(solution, as_gradients(solution, by_entry, contrasts), panel.cluster)
            if not is_normal:
                having = self._having(occasion)
                squares = self._residuals(loadings / np.sqrt(diagonal(covariance))) ** 2
                information = (squares[first] + squares[second]) * having[first] * having[second]
                moves = jackknifed(moves, by_cluster(information, panel.cluster))
                factor *= (df + self._coefficients - 1) / np.maximum(df, 1)
                reference = np.minimum(empirical_df(moves), df)
            variance = np.vecdot(moves, moves)
        return FisherZ(z, variance * factor, reference).where(estimable), fraction

    def _with_nothing_missing(self, loadings: Array) -> Array:
        """Return the variance of each pair's z if everyone had every value."""
        first, second = pairs_of(loadings.shape[1])
        df = self._sizes / self._sizes.sum()
        df *= self._complete_df if self.model.solution.point.reml else self._sizes.sum()
        sums = (loadings.T @ self.model.covariances @ loadings).T * df
        return from_sums(sums[first, first], sums[second, second], sums[first, second], df).variance

    def path(self, occasion: Occasion, columns: Index, terms: tuple[str, ...]) -> PathCoefficients | None:
        """Regress the last of the outcomes at `columns` on the others, and split the effects named in `terms`.

        The total effects keep the standard errors and df that the estimates give them. Return None if the data do not
        show every pair of these outcomes.
        """
        panel = self.panel
        count = len(columns) - 1
        df = self._residual_df(occasion)[np.ix_(columns, columns)].min()
        if df - count < FEWEST_DF - 1:
            return None
        loadings = self._loadings(occasion)[:, columns]
        slopes, by_outcomes = slopes_from_covariance((loadings.T @ self._of_slots @ loadings)[None])
        gradients = as_gradients(self.model.solution, *self._gradients(by_outcomes.through(loadings)))
        totals = np.zeros((3, len(terms), count + 1))
        if terms:
            labels = [(panel.outcomes[place], occasion.time.label, term) for term in terms for place in columns]
            rows, of_effects = self.fiml.linearised(labels)
            totals = rows[["estimate", "se", "df"]].to_numpy(float).T.reshape(totals.shape)
            gradients = Gradients(
                *map(np.hstack, zip(vars(gradients).values(), vars(of_effects).values(), strict=True))
            )
        effects, se, effect_df = totals
        having = self._having(occasion)[columns].all(axis=0)
        information = self._residuals(loadings @ by_outcomes.left[0, :, 0].T) ** 2 * having
        covariance, slope_df = self._path_covariance(gradients, information, df - count)

        # The fit's residual variance has not paid for the slopes on the mediators, as that of least squares has.
        paying = 1.0 if panel.spec.degrees_of_freedom == "normal" else df / max(df - count * self.model.groups.count, 1)
        paying *= float(self._small_sample_factor(df, self._borrowing(occasion)[columns].max() - count))
        with np.errstate(all="ignore"):
            corrections = np.fmax(se**2 / diagonal(covariance)[count:].reshape(se.shape), 1)
        factors = [np.full(count, paying), np.maximum(corrections[:, -1], paying), corrections[:, :-1].ravel()]
        own_df = [slope_df, np.minimum(effect_df[:, -1], self._reference(df - count)), effect_df[:, :-1].ravel()]
        found = decomposed(slopes, effects[None], covariance[None], np.concatenate(own_df))
        return found.scaled(np.concatenate(factors)[None])

    def _reference(self, df: Array) -> Array:
        return np.full_like(df, np.inf) if self.panel.spec.degrees_of_freedom == "normal" else df

    def _path_covariance(self, gradients: Gradients, information: Array, df: Array) -> tuple[Array, Array]:
        """Return the covariance of J slopes and the total effects after them, and the slopes' df.

        Each participant has so much `information` (J, n) on each slope.
        """
        spec = self.panel.spec
        cluster = self.panel.cluster
        solution = self.model.solution
        count = len(information)
        is_robust = self.model.groups.robust and spec.standard_errors == "observed"
        if not (is_robust or self.panel.asks_for_sandwich):
            return delta_covariance(solution, gradients)[0], self._reference(np.full(count, df))
        moves = empirical_moves(solution, gradients, cluster)
        information = by_cluster(information, cluster)
        if solution.point.reml or cluster is not None:
            moves[:count] = jackknifed(moves[:count], information)
        slope_df = np.full(count, df) if cluster is None else np.minimum(effective_size(information), df)
        return moves @ moves.T, self._reference(slope_df)
