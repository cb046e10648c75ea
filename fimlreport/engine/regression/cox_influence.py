"""Each participant's part in a Cox model's score and information, for variances that are robust to clusters."""

import numpy as np

from fimlreport.engine.arrays import Array, Index


def cox_residuals(x: Array, time: Array, event: Array, beta: Array) -> tuple[Array, Array]:
    """Score residuals (Lin and Wei 1989) with Efron's ties, and rows whose squares approximate the information.

    Both are (n, p), for centred x (n, p) at the estimate `beta`. A participant's row is their distance from the risk
    sets' means, averaged over their time at risk, times the root of their expected number of events.
    """
    linear = x @ beta
    risk = np.exp(linear - linear.max())
    ones_and_x = np.column_stack([np.ones(len(x)), x])
    place = np.unique(time, return_inverse=True)[1]
    died = event > 0

    def by_time(places: Index, values: Array) -> Array:
        return np.column_stack([np.bincount(places, column, place.max() + 1) for column in values.T])

    at_risk = np.cumsum(by_time(place, risk[:, None] * ones_and_x)[::-1], axis=0)[::-1]
    tied = by_time(place[died], (risk[:, None] * ones_and_x)[died])
    # The l-th of d tied events has a risk set that keeps 1 - l / d of each of them.
    steps = np.sort(place[died])
    ties = np.bincount(steps, minlength=len(at_risk))
    gone = ((np.arange(len(steps)) - np.searchsorted(steps, steps)) / ties[steps])[:, None]
    sums = at_risk[steps] - gone * tied[steps]
    means = sums / sums[:, :1]
    hazards = means / sums[:, :1]  # each step's hazard, and that times its mean of x
    exposure = np.cumsum(by_time(steps, hazards), axis=0)[place] - died[:, None] * by_time(steps, gone * hazards)[place]
    expected = risk * exposure[:, 0]
    compensator = expected[:, None] * x - risk[:, None] * exposure[:, 1:]
    own_mean = by_time(steps, means[:, 1:])[place] / np.maximum(ties[place], 1)[:, None]
    residuals = died[:, None] * (x - own_mean) - compensator
    return residuals, compensator / np.sqrt(np.maximum(expected, 1e-300))[:, None]
