"""Tell a slot that others determine exactly from a likelihood that is unbounded for want of joint observations."""

import numpy as np

from fimlreport.engine.arrays import diagonal
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.linalg.batched import generalised_inverse
from fimlreport.engine.regression.least_squares import LeastSquares

NEARLY_SINGULAR = 1e-4
EXACT = 1e-6  # of the slot's residual variance: values rounded for export still count as exact


def exact_dependence(solution: Solution, member: int = 0) -> tuple[int, ...]:
    """Find the slots that determine each other in a fit that ran to the boundary, the least measured first.

    The fitted covariance proposes them. They count only if the relation holds in more participants than it has
    coefficients, since any few points lie on some plane.
    """
    found = (_in_group(solution, member, group) for group in range(solution.structure.groups))
    return next(filter(None, found), ())


def _in_group(solution: Solution, member: int, group: int) -> tuple[int, ...]:
    sigma = solution.point.sigma[member * solution.structure.groups + group]
    y = solution.y[member]
    in_group = solution.group[member % len(solution.group)] == group
    x = solution.x[member % len(solution.x)]
    deviations = np.sqrt(np.maximum(diagonal(sigma), 1e-300))
    correlation = sigma / np.outer(deviations, deviations)
    _, kept = generalised_inverse(correlation, NEARLY_SINGULAR)
    features = solution.problem.features(x)
    mean = solution.as_matrix(solution.coefficients[[member]])[0]
    residuals = (y - x @ mean) / solution.problem.scale[member]
    for slot in np.flatnonzero(~kept):
        earlier = np.flatnonzero(kept[:slot])
        weights = np.linalg.solve(correlation[np.ix_(earlier, earlier)], correlation[earlier, slot])
        others = earlier[np.abs(weights) > 0.02]
        rows = ~np.isnan(y[:, [slot, *others]]).any(axis=1) & in_group
        regressors = np.column_stack([features[rows], residuals[np.ix_(rows, others)]])
        if len(others) and rows.sum() >= regressors.shape[1] + 3:
            left = residuals[rows, slot] - regressors @ (LeastSquares(regressors).projection @ residuals[rows, slot])
            if left @ left < EXACT * rows.sum() * residuals[rows, slot].var():
                counts = diagonal(solution.together[member])
                least = min([slot, *others], key=lambda place: (counts[place], -place))
                return int(least), *(int(place) for place in (*others, slot) if place != least)
    return ()
