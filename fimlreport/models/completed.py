"""Least squares at each slot on values completed by their conditional means, with delta-method variances.

It is what infinitely many imputations would give. `fiml` reports it where `eligible_until` changes who a visit
describes.
"""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Gradients, delta_variance
from fimlreport.models.joint import JointModel
from fimlreport.models.regression import Regression


@dataclass(frozen=True)
class Completed:
    """Each slot's estimates of t terms, with the parts of their variance, each (q, t). What is not estimable is NaN."""

    values: Array  # (n, q) the completed outcomes
    estimate: Array
    within: Array  # the variance had nothing been missing
    between: Array  # what the missing values add
    complete_df: Array


def completed_least_squares(model: JointModel, fits: list[Regression]) -> Completed:
    """Apply each slot's regression in `fits` to the model's conditional means."""
    solution = model.solution
    conditional = model.conditional
    x = model.design.x
    values = model.conditional_means
    scores = conditional.times_precision(conditional.completed)[0]
    parts = np.full((4, len(fits), len(fits[0].weights)), np.nan)
    for slot, fit in enumerate(fits):
        if not (model.converged and model.used[:, slot].any()):
            continue
        spread = conditional.covariance_with(slot)
        own = spread[0, fit.rows, slot]
        y = values[fit.rows, slot]
        weights = np.nan_to_num(fit.weights)
        # A conditional mean moves by u_i' (Z_i db + dS a_i), where u_i is its conditional covariance times K.
        moves = weights[:, :, None] * conditional.times_precision(spread)[0, fit.rows]
        by_mean = (x[fit.rows].T @ moves).reshape(len(moves), -1)
        by_coefficient = by_mean if solution.ties is None else by_mean @ solution.ties.reshape(by_mean.shape[1], -1)
        everyone = np.zeros((len(weights), len(x)))
        everyone[:, fit.rows] = weights
        by_covariance = [
            moves.mT @ (scores * members[:, None])[fit.rows] + conditional.skew(slot, everyone * members, group)
            for group, members in enumerate(model.group == np.arange(model.groups.count)[:, None])
        ]
        gradients = Gradients.of(solution, by_coefficient[None], np.stack(by_covariance, axis=1)[None])
        between = weights**2 @ own + delta_variance(solution, gradients)[0]
        within = fit.covariance(y, y) + fit.expected_variance(own)
        # The model must be able to predict the missing values that a term weighs.
        standard = by_coefficient @ solution.problem.to_raw
        weighs_none = np.abs(weights) @ (own > 0) <= 1e-9 * np.abs(weights).sum(axis=1)
        known = solution.problem.estimable(standard)[0] | weighs_none
        parts[:, slot] = np.where(known, [fit.weights @ y, within, between, fit.df], np.nan)
    return Completed(values[:, : len(fits)], *parts)
