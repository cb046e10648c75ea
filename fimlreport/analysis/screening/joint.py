"""The joint model of each feature in a chunk, with the same steps down as a single study takes."""

import numpy as np

from fimlreport.analysis.inference import HANDFUL
from fimlreport.analysis.screening.plan import Arrays, Attempt, JointPlan
from fimlreport.engine import kenward_roger
from fimlreport.engine.arrays import Array, Index, diagonal
from fimlreport.engine.inference import complete_covariance, observed_covariance, quadratic, satterthwaite, spare_df
from fimlreport.engine.linalg import generalised_inverse
from fimlreport.engine.solution import Solution, fit

BY_ROW = ("estimate", "unscaled", "scaled", "df", "cap", "fraction")


def joint_models(plan: JointPlan, values: Array) -> Arrays:
    """Of values (B, q, n). `attempt` is the place of the one that converged, and all is NaN where none did.

    A row's variance is `unscaled` times `scaled`: the first comes from the design, and the second is moderated.
    """
    size, q, _ = values.shape
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(BY_ROW, (len(plan.contrasts),))
    shapes |= {"attempt": (), "wald": (), "tested": ()}
    shapes |= {"mean": (plan.x.shape[1], q), "covariance": (q, q)}
    found = {name: np.full((size, *shape), np.nan) for name, shape in shapes.items()}

    def solve(members: Index, place: int, attempt: Attempt) -> Index:
        """Fill in these members' results, and return those that need another attempt."""
        y = (values if len(members) == size else values[members]).mT
        try:
            solution = fit(y, plan.x[None], attempt.structure, ties=plan.ties, reml=plan.reml, ridge=attempt.ridge)
            with np.errstate(all="ignore"):
                results = _infer(plan, solution, attempt.ridge) | {"attempt": np.full(len(members), float(place))}
        except (np.linalg.LinAlgError, ArithmeticError):
            halves = np.array_split(members, 2)  # find the member at fault, so that it costs no other
            return members if len(members) == 1 else np.concatenate([solve(half, place, attempt) for half in halves])
        for name, result in results.items():
            found[name][members[solution.converged]] = result[solution.converged]
        return members[~solution.converged & solution.together.any(axis=(1, 2))]

    waiting: Index = np.arange(size)
    for place, attempt in enumerate(plan.attempts):
        if len(waiting):
            waiting = solve(waiting, place, attempt)
    return found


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
        "cap": _cap(plan, solution, ridge),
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


def _cap(plan: JointPlan, solution: Solution, ridge: float) -> Array:
    """(B, c): the most df that each row may claim, by the rule of `analysis.inference`."""
    spare = spare_df(solution)
    scarce = (spare < HANDFUL) & plan.capped & solution.structure.is_entries
    most = np.where(scarce, np.maximum(spare, np.minimum(solution.problem.residual_df, 3 if ridge else 1)), np.inf)
    return np.asarray(np.where(plan.concerns, most[:, None], np.inf).min(axis=2))


def wald(estimates: Array, covariance: Array) -> Arrays:
    """The statistic that the estimable ones of `estimates` (B, k) are zero, and how many of them are independent."""
    known = ~np.isnan(estimates)
    se = np.sqrt(np.where(known, diagonal(covariance), 1))
    correlation = np.where(known[:, :, None] & known[:, None], covariance / (se[:, :, None] * se[:, None]), 0)
    inverse, kept = generalised_inverse(correlation, np.array(1e-10))
    z = np.nan_to_num(estimates / se)[:, None]
    return {"wald": quadratic(z, inverse)[:, 0], "tested": kept.sum(axis=1, dtype=float)}
