"""The joint model of each feature in a chunk, with the same steps down as a single study takes."""

from dataclasses import replace

import numpy as np

from fimlreport.analysis.model.batch import Attempt, step_down
from fimlreport.analysis.screening.baselines import Responses
from fimlreport.analysis.screening.plan import Arrays, JointPlan
from fimlreport.engine import kenward_roger
from fimlreport.engine.arrays import Array, Index, diagonal
from fimlreport.engine.inference import complete_covariance, observed_covariance, quadratic, satterthwaite
from fimlreport.engine.linalg import generalised_inverse
from fimlreport.engine.small_samples import df_cap, overfit, widened_df
from fimlreport.engine.solution import Solution, fit

BY_ROW = ("estimate", "unscaled", "scaled", "df", "cap", "widened", "fraction")


def joint_models(plan: JointPlan, responses: Responses) -> Arrays:
    """`attempt` is the place of the one that converged, and all is NaN where none did.

    A row's variance is `unscaled` times `scaled`: the first comes from the design, and the second is moderated.
    """
    values, x = responses.y, responses.features(plan.x)
    size, q, _ = values.shape
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(BY_ROW, (len(plan.contrasts),))
    shapes |= {"wald": (), "tested": ()}
    shapes |= {"mean": (x.shape[2], q), "covariance": (q, q)}

    def fitted(members: Index, attempt: Attempt) -> Solution:
        y = (values if len(members) == size else values[members]).mT
        own = x if len(x) == 1 else x[members]
        solution = fit(y, own, attempt.structure, ties=plan.ties, reml=plan.reml, ridge=attempt.ridge)
        if responses.kept.all():
            return solution
        # Those who lack the baseline are outside the study, and hold none of its missing information.
        return replace(solution, x=np.where(responses.kept[members, :, None], own, solution.problem.x_centre))

    return step_down(size, plan.attempts, fitted, lambda solution, step: _infer(plan, solution, step.ridge), shapes)


def _infer(plan: JointPlan, solution: Solution, ridge: float) -> Arrays:
    standard, phi = plan.contrasts @ solution.problem.to_raw, solution.point.phi
    adjust = {"observed": observed_covariance, "kenward_roger": kenward_roger.adjusted_covariance}
    covariance = adjust[plan.standard_errors](solution) if plan.standard_errors in adjust else phi
    variance, df = quadratic(standard, covariance), satterthwaite(solution, standard)
    estimable = solution.problem.estimable(standard) & (variance > 0) & (df > 0)
    estimate = np.where(estimable, solution.coefficients @ plan.contrasts.T, np.nan)
    scaled = np.where(estimable, quadratic(standard, phi) / _design_variance(solution, standard), np.nan)
    fraction = 1 - quadratic(standard, complete_covariance(solution)) / variance
    return {
        "estimate": estimate,
        "unscaled": variance / scaled,
        "scaled": scaled,
        "df": df,
        "cap": df_cap(solution, plan.concerns & plan.capped, ridge),
        "widened": widened_df(df, fraction * overfit(solution, plan.concerns & plan.capped)),
        "fraction": np.where(fraction < 1e-8, 0, np.minimum(fraction, 1)),
        "mean": solution.mean_matrix,
        "covariance": solution.covariance,
        **wald(estimate[:, plan.tested], standard[:, plan.tested] @ covariance @ standard[:, plan.tested].mT),
    }


def _design_variance(solution: Solution, standard: Array) -> Array:
    """(B, c): the contrasts' variances if the values were independent, with a variance of one in the caller's units."""
    problem = solution.problem
    stretch = np.tile(problem.scale, solution.x.shape[2])
    if problem.basis is not None:
        stretch = np.linalg.norm(problem.basis * stretch[..., None], axis=1)
    return quadratic(standard / np.where(stretch > 0, stretch, 1)[:, None], problem.unscaled)


def wald(estimates: Array, covariance: Array) -> Arrays:
    """The statistic that the estimable ones of `estimates` (B, k) are zero, and how many of them are independent."""
    known = ~np.isnan(estimates)
    se = np.sqrt(np.where(known, diagonal(covariance), 1))
    correlation = np.where(known[:, :, None] & known[:, None], covariance / (se[:, :, None] * se[:, None]), 0)
    inverse, kept = generalised_inverse(correlation, np.array(1e-10))
    z = np.nan_to_num(estimates / se)[:, None]
    return {"wald": quadratic(z, inverse)[:, 0], "tested": kept.sum(axis=1, dtype=float)}
