"""Standard errors, degrees of freedom and joint tests of a joint model, as the study asks for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.analysis.model.joint import JointModel
from fimlreport.analysis.model.rows import Rows
from fimlreport.data.design import Design
from fimlreport.engine import f_tests, kenward_roger
from fimlreport.engine.arrays import Array, Index, Mask, diagonal, quadratic, sums_by
from fimlreport.engine.f_tests import JointTest
from fimlreport.engine.inference import Tested, as_fraction, complete_covariance, observed_covariance, satterthwaite
from fimlreport.engine.linalg import orthonormalise
from fimlreport.engine.sandwich import Sandwich, sandwich
from fimlreport.engine.small_samples import TOLERATED, cautious_df, overfit
from fimlreport.engine.solution import Solution
from fimlreport.errors import InputError


def model_covariance(solution: Solution, standard_errors: str) -> Array:
    """(B, P, P) of the coefficients, in standard units. The sandwich's model-based part is `observed`."""
    if standard_errors == "expected" or not solution.structure.parameters:
        return solution.point.phi
    if standard_errors != "kenward_roger":
        return observed_covariance(solution)
    slots = solution.point.pairs.slots
    if slots * max(slots, solution.point.beta.shape[1]) > kenward_roger.MAX_ORDER:
        raise InputError("The model is too large for 'kenward_roger'. Use the default, 'standard_errors: observed'.")
    return kenward_roger.adjusted_covariance(solution)


def is_cautious(standard_errors: str, degrees_of_freedom: str, design: Design) -> bool:
    """Whether `engine.small_samples` applies. Other choices reproduce other programs; tied visits share values."""
    return standard_errors in ("observed", "sandwich") and degrees_of_freedom != "normal" and not design.ties_visits


def shortfall(solution: Solution, standard: Array, concerns: Mask, variance: Array, group: Index) -> Array:
    """(B, c): the share by which the model-based `variance` of contrasts in standard units is too small."""
    excess = overfit(solution, concerns)
    if excess.max(initial=0) <= TOLERATED:
        return np.zeros_like(excess)
    with np.errstate(all="ignore"):
        return np.nan_to_num(excess * (1 - _complete_variance(solution, standard, group) / variance), neginf=0)


def _complete_variance(solution: Solution, standard: Array, group: Index) -> Array:
    groups = np.arange(group.max() + 1)
    planned = np.repeat(group[:, None] == groups, solution.y.shape[2] // len(groups), axis=1) if groups.any() else None
    return quadratic(standard, complete_covariance(solution, planned))


@dataclass(frozen=True)
class Inference:
    model: JointModel
    standard_errors: str
    degrees_of_freedom: str

    @property
    def _cluster(self) -> Index | None:
        return self.model.design.panel.cluster

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        if self._cluster is None and self.standard_errors != "sandwich":
            return None
        return sandwich(self.model.solution, self._cluster, self._cluster is not None or self.model.solution.point.reml)

    @cached_property
    def _model_based(self) -> Array:
        return model_covariance(self.model.solution, self.standard_errors)

    @property
    def covariance(self) -> Array:
        """(1, P, P), in the engine's standard units."""
        return self._sandwich.covariance if self._sandwich else self._model_based

    def _standard(self, contrasts: Array) -> tuple[Array, Mask]:
        """The contrasts in standard units, (1, c, P), and which of them the fit identifies."""
        problem = self.model.solution.problem
        standard = contrasts @ problem.to_raw
        return standard, problem.estimable(standard)[0] & self.model.converged

    def _df(self, standard: Array) -> Array:
        normal = self.degrees_of_freedom == "normal"
        if self._sandwich and self._cluster is not None:
            robust: Array = self._sandwich.df(standard)[0]
            return np.where(normal & (robust > 0), np.inf, robust)
        if normal:
            return np.full(standard.shape[1], np.inf)
        df: Array = satterthwaite(self.model.solution, standard)[0]
        return np.minimum(self._sandwich.df(standard)[0], df) if self._sandwich else df

    @property
    def _cautious(self) -> bool:
        return is_cautious(self.standard_errors, self.degrees_of_freedom, self.model.design)

    def _shortfall(self, standard: Array, concerns: Mask) -> Array:
        if not self._cautious:
            return np.zeros(len(concerns))
        variance = quadratic(standard, self._model_based)
        return np.asarray(shortfall(self.model.solution, standard, concerns, variance, self.model.group)[0])

    def _cautious_df(self, df: Array, short: Array, concerns: Mask) -> Array:
        if not self._cautious:
            return df
        return np.asarray(cautious_df(df[None], short[None], self.model.solution, concerns, self.model.ridge)[0])

    def _lowered(self, df: Array, standard: Array, rows: Rows) -> Array:
        return self._cautious_df(df, self._shortfall(standard, rows.slots != 0), rows.slots != 0)

    def lowers_df(self, rows: Rows) -> bool:
        """Whether `engine.small_samples` changes any of these rows."""
        standard, estimable = self._standard(rows.contrasts)
        if not estimable.any():
            return False
        df = self._df(standard)
        return bool((self._lowered(df, standard, rows) < df)[estimable].any())

    def test(self, rows: Rows, represented: Mask | None = None) -> Tested:
        """Each row on its own. `represented` (n,) are those whose mean the term `mean` is; everyone by default."""
        standard, estimable = self._standard(rows.contrasts)
        if not estimable.any():
            return Tested(*np.full((3, len(estimable)), np.nan))
        variance = quadratic(standard, self.covariance)[0] + self._sampling(rows, represented)
        df = self._lowered(self._df(standard), standard, rows)
        return Tested.where(estimable & (df > 0), rows.contrasts @ self.model.solution.coefficients[0], variance, df)

    def _sampling(self, rows: Rows, represented: Mask | None) -> Array:
        """(c,): the variance of each `mean` that comes from sampling the participants' predictors."""
        model, variance = self.model, np.zeros(len(rows.labels))
        chosen = slice(None) if represented is None else represented
        x, weights = model.design.x[chosen], rows.slots[rows.is_mean]
        if (n := len(x)) < 2 or x.shape[1] < 2:
            return variance
        centred = x - x.mean(axis=0)
        if self._cluster is not None:
            centred = sums_by(self._cluster[chosen], centred.T).T
        slopes = weights @ model.mean_matrix.T
        explained = quadratic(slopes, centred.T @ centred)
        if model.solution.point.reml and model.design.ties is None and self._sandwich is None:
            # Estimated slopes overstate what the predictors explain. Taking that out gives the usual s^2 / n
            # when nothing is missing.
            spread = np.linalg.matrix_rank(model.solution.problem.data.x[0], rtol=1e-5) - 1
            explained -= spread * quadratic(weights, model.covariances[0]) * bool(model.solution.structure.parameters)
        variance[rows.is_mean] = explained / (n * (n - 1))
        return variance

    def missing_information(self, rows: Rows) -> Array:
        """1 - the variance with nothing missing / the model-based variance, for each row."""
        model, (standard, estimable) = self.model, self._standard(rows.contrasts)
        if not estimable.any():
            return np.full(len(estimable), np.nan)
        complete = _complete_variance(model.solution, standard, model.group)[0]
        reported = quadratic(standard, self._model_based)[0]
        with np.errstate(all="ignore"):
            fraction = (reported - complete) / (reported + self._sampling(rows, None))
        return np.where(estimable, as_fraction(fraction), np.nan)

    def joint_test(self, rows: Rows, responses: int = 1) -> JointTest | None:
        """Test that all the estimable rows are zero. They compare groups on `responses` freely covarying values."""
        solution, (standard, estimable) = self.model.solution, self._standard(rows.contrasts)
        if not estimable.any():
            return None
        rows, standard = rows.take(estimable), standard[0, estimable]
        independent = orthonormalise(standard.T, 1e-8)[0].any(axis=0)
        units = np.sqrt(quadratic(standard, solution.point.phi[0])) ** (len({label[0] for label in rows.labels}) > 1)
        contrasts, standard = (each[independent] / units[independent, None] for each in (rows.contrasts, standard))
        count = len(standard)
        variances, vectors = np.linalg.eigh(standard @ self.covariance[0] @ standard.T)
        if variances[0] <= 1e-12 * variances[-1]:
            return None
        wald = float(((vectors.T @ contrasts @ solution.coefficients[0]) ** 2 / variances).sum())
        dfs = self._df((vectors.T @ standard)[None])
        short = self._shortfall(standard[None], rows.slots[independent] != 0)
        if count > 1:  # fewer df would punish many rows far more than one
            wald, short = wald / (1 + max(float(short.mean()) - TOLERATED, 0)), np.zeros(count)
        factor, df = 1.0, f_tests.pooled_df(self._cautious_df(dfs, short, (rows.slots != 0).any(axis=0)[None]))
        if np.isinf(df):
            return JointTest.of(wald / count, count, df)
        if count > 1 and self.standard_errors == "kenward_roger":
            whitened = np.linalg.solve(np.linalg.cholesky(standard @ solution.point.phi[0] @ standard.T), standard)
            slopes = kenward_roger.whitened_slopes(solution, whitened @ solution.point.phi)[0]
            factor, df = f_tests.matched_moments(count, (diagonal(slopes).sum(axis=1) ** 2).sum(), (slopes**2).sum())
        elif self._sandwich:
            factor, df = f_tests.hotelling(count, 1, df)
        elif self.standard_errors == "observed" and self.model.structure == "unstructured":
            factor, df = f_tests.across_responses(count, responses, df)
        return JointTest.of(factor * wald / count, count, df) if df > 0 and factor > 0 else None
