"""A more general model than the one that a study fits, so that simulating from it can show the fitted one wrong.

Each group of `focus` is fitted on its own, with an unstructured covariance. Part of how those fits differ from the
study's is chance, and taking that for the truth would condemn sound studies. So each kind of difference keeps the
share 1 - df / T of its size, where T is its likelihood ratio statistic (James and Stein's positive-part rule).
"""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.binning import as_groups
from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.covariance.general import unstructured
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.engine.gaussian.solution import fit
from fimlreport.models.joint import JointModel

MOST_SLOTS = 40  # past this, a group's own fit would take much of the simulation's time
MOST_FITS = 12  # and so only the largest groups have one
SPARE = 3  # participants with each pair of slots, beyond a group's coefficients and slots


@dataclass(frozen=True)
class GroupFit:
    """One group's own means and covariance, with the number of parameters that each took."""

    means: Array  # (the group's participants, q)
    covariance: Array  # (q, q)
    coefficients: int
    covariance_parameters: int


@dataclass(frozen=True)
class Moments:
    """Each participant's means, and their group's covariance."""

    means: Array  # (n, q)
    covariances: Array  # (groups, q, q)
    group: Index  # (n,)

    def loglik(self, y: Array) -> float:
        residuals = y - self.means
        parts = (Conditional(residuals[None, self.group == at], each[None]) for at, each in enumerate(self.covariances))
        return float(sum(part.loglik[0] for part in parts))


def groupwise_moments(model: JointModel, y: Array) -> Moments:
    """Move the model's moments toward each group's own. y (n, q) has a draw in any censored cell."""
    group = _groups(model)
    members = [group == place for place in range(group.max() + 1)]
    fitted = Moments(model.means, model.covariances[[model.group[rows][0] for rows in members]], group)
    sizes = np.bincount(group)
    is_large = sizes > np.sort(np.append(sizes, np.zeros(MOST_FITS)))[-MOST_FITS - 1]
    fits = [
        (_own_fit(model, y, rows) if large else None) or _own_spread(y[rows], fitted.means[rows], covariance)
        for rows, large, covariance in zip(members, is_large, fitted.covariances, strict=True)
    ]
    own = Moments(fitted.means.copy(), np.array([each.covariance for each in fits]), group)
    for rows, each in zip(members, fits, strict=True):
        own.means[rows] = each.means

    # The means change partly within the study's design, which follows from the covariances, and partly beyond it.
    design = model.design
    solution = model.solution
    origin = standardise(own.means[None], design.x[None], design.ties).origin
    within = Moments(design.x @ solution.as_matrix(origin)[0], own.covariances, group)
    counts = sorted(each.covariance_parameters for each in fits)
    # The study's model has already spent, at most, the parameters of as many groups as it keeps apart.
    spent = min(int(solution.covariance_parameters[0]), sum(counts[-len(model.group_names) :]))
    covariance_df = sum(counts) - spent
    slopes_df = sum(each.coefficients for each in fits) - int(solution.problem.kept.sum())
    between = within.loglik(y)
    of_covariance = _beyond_chance(2 * (between - fitted.loglik(y)), covariance_df)
    of_slopes = _beyond_chance(2 * (own.loglik(y) - between), slopes_df)
    return Moments(
        fitted.means + of_covariance * (within.means - fitted.means) + of_slopes * (own.means - within.means),
        fitted.covariances + of_covariance * (own.covariances - fitted.covariances),
        group,
    )


def _beyond_chance(statistic: float, df: int) -> float:
    """Return the share of a difference to keep, given its likelihood ratio statistic."""
    return 1 - max(df, 0) / statistic if statistic > max(df, 0) else 0.0


def _groups(model: JointModel) -> Index:
    """Group the participants by the levels of `focus`, or by a numeric one's thirds, within the model's groups."""
    focus = model.design.panel.focus
    if focus is None or focus.scope != "participant" or (focus.levels is None and len(model.group_names) > 1):
        return np.unique(model.group, return_inverse=True)[1]
    level = np.nan_to_num(as_groups(focus)[0][:, 0]).astype(np.intp)
    return np.unique(level * len(model.group_names) + model.group, return_inverse=True)[1]


def _own_fit(model: JointModel, y: Array, rows: Mask) -> GroupFit | None:
    """Fit one group on its own, or return None if its values cannot support that."""
    x = model.design.x[rows]
    used = np.asarray(model.used.any(axis=0))
    seen = model.used[rows][:, used].astype(float)
    if len(used) > MOST_SLOTS or (seen.T @ seen).min() < np.linalg.matrix_rank(x) + used.sum() + SPARE:
        return None
    solution = fit(y[None, rows], x[None], unstructured(len(used)), ties=model.design.ties)
    if not solution.converged[0] or np.isnan(solution.y[0][:, used]).all(axis=0).any():
        return None
    covariance = np.where(np.outer(used, used), solution.covariance[0], np.eye(len(used)))
    counts = int(solution.problem.kept.sum()), int(solution.covariance_parameters[0])
    return GroupFit(x @ solution.mean_matrix[0], covariance, *counts)


def _own_spread(y: Array, means: Array, covariance: Array) -> GroupFit:
    """Keep the fitted means and correlations, with the group's own variances. The fitted ones count as a value."""
    counts = np.count_nonzero(~np.isnan(y), axis=0)
    squares = np.nansum((y - means) ** 2, axis=0) / np.maximum(diagonal(covariance), 1e-300)
    stretch = np.sqrt((squares + 1) / np.maximum(counts, 1))
    return GroupFit(
        means, covariance * np.outer(stretch, stretch), int(np.count_nonzero(counts)), int(np.count_nonzero(counts > 1))
    )
