"""Standard errors, degrees of freedom and joint tests of a joint model, as the study asks for them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign, outcome_design
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index, Mask, diagonal, quadratic
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.inference import f_tests, kenward_roger
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.engine.inference.robust_errors import Robust
from fimlreport.engine.inference.sandwich import Sandwich, sandwich
from fimlreport.engine.inference.satterthwaite import (
    Gradients,
    Tested,
    as_fraction,
    complete_covariance,
    observed_covariance,
    satterthwaite,
)
from fimlreport.engine.inference.small_samples import SmallSample
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.engine.regression.robust import effective_count
from fimlreport.errors import InputError
from fimlreport.models.joint import JointModel
from fimlreport.models.own_slopes import Projection
from fimlreport.models.rare_events import unseen_variance
from fimlreport.models.rows import Rows


def model_covariance(solution: Solution, standard_errors: str) -> Array:
    """Return the coefficients' covariance (B, P, P) in standard units. The sandwich's model part is `observed`."""
    if standard_errors == "expected" or not solution.structure.parameters:
        return solution.point.phi
    if standard_errors != "kenward_roger":
        return observed_covariance(solution)
    if not kenward_roger.is_feasible(solution.point.pairs.slots, solution.point.beta.shape[1]):
        raise InputError("The model is too large for 'kenward_roger'. Use the default, 'standard_errors: observed'.")
    return kenward_roger.adjusted_covariance(solution)


def takes_crossover_allowance(design: Design) -> bool:
    """Say whether the default errors get `crossover_allowance`. Other choices reproduce other programs."""
    panel = design.panel
    spec = panel.spec
    is_default = (spec.standard_errors, spec.likelihood) == ("observed", "reml") and spec.degrees_of_freedom != "normal"
    applies = panel.crossover and is_default and not (panel.beyond_limits or spec.known_covariance)
    return applies and kenward_roger.is_feasible(len(design.owner), design.size)


def crossover_allowance(solution: Solution) -> Array:
    """Return what Kenward and Roger's method adds to Phi, (B, P, P).

    A crossover's fitted covariance weighs its periods against each other, even with nothing missing. So the fitted Phi
    is too small, which the observed information does not allow for. Either correction alone leaves intervals short.
    """
    return kenward_roger.adjusted_covariance(solution) - solution.point.phi


def is_cautious(standard_errors: str, degrees_of_freedom: str, design: Design) -> bool:
    """Say whether `small_samples` applies. Other choices reproduce other programs, and tied visits share values."""
    return standard_errors in ("observed", "sandwich") and degrees_of_freedom != "normal" and not design.ties_visits


@dataclass(frozen=True)
class Inference:
    """The tests of a joint model. Its methods take rows of the model's own design, as `Rows.padded` gives them."""

    model: JointModel
    standard_errors: str
    degrees_of_freedom: str

    @property
    def _cluster(self) -> Index | None:
        return self.model.design.panel.cluster

    @property
    def is_robust(self) -> bool:
        """Whether the default has put robust errors in place of the model's own."""
        return self.model.groups.robust and self.standard_errors == "observed" and self._cluster is None

    @cached_property
    def _empirical(self) -> Sandwich | Robust | None:
        """Return the source of robust errors, or None where the model gives its own."""
        solution = self.model.solution
        strata = self.model.groups.strata
        if self._cluster is not None or self.standard_errors == "sandwich":
            return sandwich(solution, self._cluster, self._cluster is not None or solution.point.reml)
        return Robust(solution, strata) if self.is_robust and strata is not None else None

    @property
    def has_crossover_allowance(self) -> bool:
        """Whether the errors have a crossover's allowance."""
        is_own = self.standard_errors == "observed" and self._cluster is None and not self.is_robust
        return is_own and takes_crossover_allowance(self.model.design)

    @cached_property
    def _by_information(self) -> Array:
        return model_covariance(self.model.solution, self.standard_errors)

    @cached_property
    def _model_based(self) -> Array:
        return self._by_information + (crossover_allowance(self.model.solution) if self.has_crossover_allowance else 0)

    def _standard(self, contrasts: Array) -> tuple[Array, Mask]:
        """Return the contrasts in standard units, (B, c, P), and which of them each fit identifies."""
        solution = self.model.solution
        standard = contrasts @ solution.problem.to_raw
        return standard, solution.problem.estimable(standard) & solution.converged[:, None]

    def _variance_and_df(self, standard: Array, most_df: Array) -> tuple[Array, Array]:
        """Return the variances, before any correction for a small sample, and the df. Each is (B, c)."""
        variance = quadratic(standard, self._model_based)
        empirical_df = np.full_like(variance, np.inf)
        if self._empirical is not None:
            moves, empirical_df = self._moves(standard, variance)
            variance = (moves**2).sum(axis=1)
        # Satterthwaite's df take the participants as independent, which they are not within clusters.
        model_df = self._model_df(standard) if self._cluster is None else empirical_df
        return variance, self._reference_df(model_df, empirical_df, most_df)

    def _reference_df(self, model_df: Array, empirical_df: Array, most_df: Array) -> Array:
        """Return the df of a test: the fewest of the model's, those of any robust errors, and a small sample's cap.

        Normal intervals have infinite df, except that a contrast which rests on one cluster still has none.
        """
        if self.degrees_of_freedom != "normal":
            return np.asarray(np.minimum(np.minimum(model_df, empirical_df), most_df))
        return np.where((self._cluster is None) | (empirical_df > 0), np.inf, empirical_df)

    def _moves(self, contrasts: Array, model_based: Array, by_parameter: Array | None = None) -> tuple[Array, Array]:
        """Return the moves and df as `Robust.moves` does. With groups, the variance is at least the `model_based` one.

        Robust errors are too small where a few participants speak for many who are missing. The model's own are
        nearly right once the groups have their own covariances.
        """
        assert self._empirical is not None
        if isinstance(self._empirical, Sandwich):
            return self._empirical.moves(contrasts)
        moves, df = self._empirical.moves(contrasts, by_parameter)
        if "discrete" in self.model.design.panel.scales:
            df = np.fmin(df, effective_count(moves.mT))
        if self.model.groups.count > 1:
            squares = (moves**2).sum(axis=1)
            moves = moves * np.sqrt(np.maximum(model_based / np.where(squares > 0, squares, np.inf), 1))[:, None]
        return moves, df

    def _model_df(self, standard: Array) -> Array:
        if self.degrees_of_freedom == "normal":
            return np.full(standard.shape[:2], np.inf)
        return satterthwaite(self.model.solution, standard)

    def _small_sample(self, standard: Array, concerns: Mask) -> SmallSample:
        applies = is_cautious(self.standard_errors, self.degrees_of_freedom, self.model.design)
        return SmallSample.of(self.model.solution, standard, concerns & applies, self.model.ridge)

    def _correction(self, standard: Array, concerns: Mask) -> tuple[Array, Array]:
        """Return the factor for the variance in a small sample, and the most df, each (B, c)."""
        small = self._small_sample(standard, concerns)
        if not small.excess.any():
            return np.ones_like(small.excess), small.most_df
        complete = quadratic(standard, complete_covariance(self.model.solution))
        with np.errstate(all="ignore"):
            return small.factor(1 - complete / quadratic(standard, self._model_based)), small.most_df

    def gradients(self, rows: Rows) -> Gradients:
        """Return how the rows' estimates move with the fit's parameters."""
        standard = self._standard(rows.contrasts)[0]
        return Gradients(standard, standard @ self.model.solution.local.beta_jacobian)

    def corrects(self, rows: Rows) -> bool:
        """Say whether `small_samples` changes any of these rows."""
        standard, estimable = self._standard(rows.contrasts)
        if not estimable.any():
            return False
        factor, most_df = self._correction(standard, rows.slots != 0)
        if (factor > 1)[estimable].any():
            return True
        is_capped = estimable & np.isfinite(most_df)
        return bool(is_capped.any() and (most_df < self._model_df(standard))[is_capped].any())

    def test_batch(self, rows: Rows) -> Tested:
        """Test each row on its own in each data set, (B, c). A `mean` is that of these participants."""
        standard, estimable = self._standard(rows.contrasts)
        if not estimable.any():
            return Tested(*np.full((3, *estimable.shape), np.nan))
        factor, most_df = self._correction(standard, rows.slots != 0)
        variance, df = self._variance_and_df(standard, most_df)
        by_slopes = self._slope_moves(rows)
        variance = variance * factor + (by_slopes**2).sum(axis=1) + diagonal(self._with_residuals(rows, by_slopes[0]))
        if self.is_robust and (strata := self.model.groups.strata) is not None:
            variance += unseen_variance(self.model.design, self.model.solution.y, strata, rows.contrasts)
        estimate = self.model.solution.coefficients @ rows.contrasts.T
        return Tested.where(estimable & (df > 0), estimate, variance, np.maximum(df, 1))

    def test(self, rows: Rows, represented: Mask | None = None) -> Tested:
        """Test each row on its own. The term `mean` is that of the `represented` (n,), who are everyone by default."""
        tested = self.test_batch(rows)
        variance = tested.variance[0] + self._sampling(rows, represented)
        return Tested.where(~np.isnan(tested.estimate[0]), tested.estimate[0], variance, tested.df[0])

    def _slope_moves(self, rows: Rows) -> Array:
        """Return `Projection.moves`, (B, any, c). For a `mean`, `_sampling` holds the same."""
        design = self.model.design
        coefficients = self.model.solution.coefficients
        if not design.own_slopes:
            return np.zeros((len(coefficients), 0, len(rows.labels)))
        contrasts = rows.contrasts * ~rows.is_mean[:, None]
        if isinstance(design, AugmentedDesign):
            contrasts, coefficients = design.outcome_part(contrasts), design.outcome_part(coefficients)
        return Projection(outcome_design(design)).moves(contrasts, coefficients)

    def _sampling(self, rows: Rows, represented: Mask | None) -> Array:
        """Return the variance (c,) of each `mean` that comes from sampling the participants' predictors."""
        model = self.model
        variance = np.zeros(len(rows.labels))
        chosen = slice(None) if represented is None else represented
        x = model.design.x[chosen]
        weights = rows.slots[rows.is_mean]
        n = len(x)
        if n < 2 or x.shape[1] < 2 or not (len(weights) and model.converged):
            return variance
        centred = x - x.mean(axis=0)
        slopes = weights @ model.mean_matrix.T
        if self._cluster is not None:
            shifts = np.zeros((self._cluster.max() + 1, len(weights)))
            np.add.at(shifts, self._cluster[chosen], centred @ slopes.T / n)
            with_residuals = diagonal(self._with_residuals(rows.take(rows.is_mean), shifts))
            variance[rows.is_mean] = (shifts**2).sum(axis=0) * n / (n - 1) + with_residuals
            return variance
        explained = quadratic(slopes, centred.T @ centred)
        if model.solution.point.reml and model.design.ties is None and not isinstance(self._empirical, Sandwich):
            # Estimated slopes overstate what the predictors explain. Taking that out gives the usual s^2 / n
            # when nothing is missing.
            spread = np.linalg.matrix_rank(model.solution.problem.data.x[0], rtol=1e-5) - 1
            covariance = np.tensordot(model.group_weights, model.covariances, 1)
            if model.solution.structure.parameters:
                explained -= spread * quadratic(weights, covariance)
        variance[rows.is_mean] = explained / (n * (n - 1))
        return variance

    def _with_residuals(self, rows: Rows, shifts: Array) -> Array:
        """Return the covariance (c, c) of what each cluster's predictors and its residuals do to the rows, both ways.

        `shifts` (clusters, c) are the predictors' moves. Residuals are uncorrelated with the predictors over
        participants, but their sums over clusters need not be.
        """
        if self._cluster is None or not len(shifts) or not isinstance(self._empirical, Sandwich):
            return np.zeros((len(rows.labels), len(rows.labels)))
        moves = self._empirical.influence @ self._standard(rows.contrasts)[0][0].T
        one_way = shifts[self._empirical.clusters].T @ moves
        return np.asarray(one_way + one_way.T)

    def missing_information(self, rows: Rows) -> Array:
        """Return each row's 1 - (the variance with nothing missing) / (the model-based variance)."""
        standard, (estimable,) = self._standard(rows.contrasts)
        if not estimable.any():
            return np.full(len(estimable), np.nan)
        complete = quadratic(standard, complete_covariance(self.model.solution))[0]
        reported = quadratic(standard, self._by_information)[0]
        with np.errstate(all="ignore"):
            fraction = (reported - complete) / (reported + np.maximum(self._sampling(rows, None), 0))
        return np.where(estimable, as_fraction(fraction), np.nan)

    def covariance(self, rows: Rows) -> Array:
        """Return the covariance (c, c) of the rows' estimates, with the correction for a small sample."""
        standard = self._standard(rows.contrasts)[0]
        if self._empirical is None:
            covariance = standard @ self._model_based @ standard.mT
        else:
            moves = self._moves(standard, quadratic(standard, self._model_based))[0]
            covariance = moves.mT @ moves
        by_slopes = self._slope_moves(rows)
        covariance = covariance * self._correction(standard, rows.slots != 0)[0].mean() + by_slopes.mT @ by_slopes
        return np.asarray(covariance[0] + self._with_residuals(rows, by_slopes[0]))

    def joint_test(self, rows: Rows, responses: int = 1) -> JointTest | None:
        """Test that all the estimable rows are zero. They compare groups on `responses` freely covarying values."""
        solution = self.model.solution
        (standard,), (estimable,) = self._standard(rows.contrasts)
        if not estimable.any():
            return None
        rows = rows.take(estimable)
        standard = standard[estimable]
        concerns = (rows.slots != 0).any(axis=0)[None]
        independent = np.asarray(orthonormalise(standard.T, 1e-8)[0].any(axis=0))
        units = np.ones(len(standard))
        if len({outcome for outcome, _, _ in rows.labels}) > 1:  # the df must not depend on the outcomes' units
            units = np.sqrt(quadratic(standard, solution.point.phi[0]))
        rows = replace(rows, contrasts=rows.contrasts / units[:, None]).take(independent)
        standard = (standard / units[:, None])[independent]
        count = len(rows.labels)
        variances, vectors = np.linalg.eigh(self.covariance(rows))
        if variances[0] <= 1e-12 * variances[-1]:
            return None
        wald = float(((vectors.T @ rows.contrasts @ solution.coefficients[0]) ** 2 / variances).sum())
        rotated = (vectors.T @ standard)[None]
        _, (dfs,) = self._variance_and_df(rotated, self._small_sample(rotated, concerns).most_df)
        factor = 1.0
        df = f_tests.pooled_df(dfs)
        if np.isinf(df):
            return JointTest.of(wald / count, count, df)
        if count > 1 and self.standard_errors == "kenward_roger":
            whitened = np.linalg.solve(np.linalg.cholesky(standard @ solution.point.phi[0] @ standard.T), standard)
            slopes = kenward_roger.whitened_slopes(solution, whitened @ solution.point.phi)[0]
            factor, df = f_tests.matched_moments(count, (diagonal(slopes).sum(axis=1) ** 2).sum(), (slopes**2).sum())
        elif isinstance(self._empirical, Sandwich):
            factor, df = f_tests.hotelling(count, 1, df)
        elif self.standard_errors == "observed" and self.model.structure == "unstructured":
            factor, df = f_tests.across_responses(count, responses, df)
        return JointTest.of(factor * wald / count, count, df) if df > 0 and factor > 0 else None
