"""The joint model of each feature in a chunk, with the same steps down as a single study takes."""

from dataclasses import replace

import numpy as np

from fimlreport.engine.arrays import Array, Index, quadratic
from fimlreport.engine.gaussian.solution import Solution, fit
from fimlreport.engine.inference import f_tests
from fimlreport.engine.inference.satterthwaite import as_fraction, complete_covariance, satterthwaite
from fimlreport.engine.inference.small_samples import SmallSample
from fimlreport.models.batch import Arrays, fit_batch
from fimlreport.models.fallback import Attempt
from fimlreport.models.inference import crossover_allowance, model_covariance
from fimlreport.screening.chunk_settings import JointSettings
from fimlreport.screening.relation_fits import relations_of
from fimlreport.screening.responses import Responses

BY_ROW = ("estimate", "unscaled", "scaled", "df", "cap", "fraction")


def joint_models(settings: JointSettings, responses: Responses) -> Arrays:
    """Fit each feature, and return its rows. `attempt` is the step that converged, and all is NaN where none did.

    A row's variance is `unscaled` times `scaled`: the first comes from the design, and the second is moderated.
    """
    values = np.copy(responses.y)  # a slot that others determine is emptied
    x = responses.designs(settings.x)
    q = values.shape[1]
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(BY_ROW, (len(settings.contrasts),))
    shapes |= {"wald": (), "tested": (), "mean": (x.shape[2], q), "covariance": (q, q)}
    shapes |= settings.relations.shapes if settings.relations else {}

    def fitted(y: Array, members: Index, attempt: Attempt) -> Solution:
        own = x if len(x) == 1 else x[members]
        solution = fit(y, own, attempt.structure, ties=settings.ties, reml=settings.reml, ridge=attempt.ridge)
        if responses.kept.all():
            return solution
        # Those who lack the baseline are outside the study, and hold none of its missing information.
        return replace(solution, x=np.where(responses.kept[members, :, None], own, solution.problem.x_centre))

    return fit_batch(
        values.mT, settings.attempts, fitted, lambda solution, step: _infer(settings, solution, step.ridge), shapes
    )


def _infer(settings: JointSettings, solution: Solution, ridge: float) -> Arrays:
    standard = settings.contrasts @ solution.problem.to_raw
    phi = solution.point.phi
    covariance = model_covariance(solution, settings.standard_errors)
    fraction = 1 - quadratic(standard, complete_covariance(solution)) / quadratic(standard, covariance)
    if settings.has_crossover_allowance:
        covariance = covariance + crossover_allowance(solution)
    variance, df = quadratic(standard, covariance), satterthwaite(solution, standard)
    estimable = solution.problem.estimable(standard) & (variance > 0) & (df > 0)
    estimate = np.where(estimable, solution.coefficients @ settings.contrasts.T, np.nan)
    scaled = np.where(estimable, quadratic(standard, phi) / _design_variance(solution, standard), np.nan)
    small = SmallSample.of(solution, standard, settings.concerns & settings.capped, ridge)
    tested = standard[:, settings.tested]
    factor = small.factor(fraction)
    wald, kept = f_tests.wald(estimate[:, settings.tested], tested @ covariance @ tested.mT)
    rows = {
        "estimate": estimate,
        "unscaled": variance * factor / scaled,
        "scaled": scaled,
        "df": df,
        "cap": small.most_df,
        "fraction": as_fraction(fraction),
        "mean": solution.mean_matrix,
        "covariance": solution.covariance,
        "wald": wald / np.mean(factor[:, settings.tested], axis=1) if tested.size else wald,
        "tested": kept.sum(axis=1, dtype=float),
    }
    if settings.relations is None or ridge or not solution.structure.pairs.full:  # those would set the correlations
        return rows
    return rows | relations_of(settings.relations, solution, standard, rows)


def _design_variance(solution: Solution, standard: Array) -> Array:
    """Return the contrasts' variances (B, c) under independent values of unit variance, in the caller's units."""
    problem = solution.problem
    stretch = np.tile(problem.scale, solution.x.shape[2])
    if problem.basis is not None:
        stretch = np.linalg.norm(problem.basis * stretch[..., None], axis=1)
    return quadratic(standard / np.where(stretch > 0, stretch, 1)[:, None], problem.unscaled)
