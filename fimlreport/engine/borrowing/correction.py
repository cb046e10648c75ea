"""What the lenders add to an estimate that was made without them.

That estimate is a'y, and with more samples it would have been w'y. The lenders show how the two sets of samples differ,
d = Z'(a - w), and the regression on them says what that difference is worth, so the estimate moves by -d'g. Its
variance loses the explained part of var((a - w)'y), and gains the doubt about g.
"""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.borrowing.kernel import Components, Kernel
from fimlreport.engine.borrowing.working_model import WorkingModel, times

STEPS = 4  # of conjugate gradients, at most
SETTLED = 0.01  # they stop once more steps could take no more than this share off the variance


@dataclass(frozen=True)
class Correction:
    """Each array is (B, c), for B features and c contrasts."""

    shift: Array  # of the estimate
    explained: Array  # the variance that goes
    doubt: Array  # the variance that comes from the slopes
    unseen: Array  # and that which comes because the measured samples are more alike than everyone is


def correct(
    kernel: Kernel, model: WorkingModel, y: Array, contrasts: Array, counted: Mask | Array, wanted: Mask | Array
) -> tuple[Correction, Array]:
    """Correct the contrasts (c, p) from the `counted` samples (B, n) to the `wanted` ones, which include them.

    The slopes come from the samples that have a value in y (B, n). Also return the errors' loadings
    (B, c, k), whose products give the covariance of two corrections of one feature.
    """
    taught = model.among(~np.isnan(y))
    residuals = taught.residuals(np.where(np.isnan(y), 0, y)[:, None])
    variances = kernel.components(taught.whiten(residuals)[:, 0], taught.df)
    before = model.among(counted)
    after = model.among(wanted)
    imbalance = kernel.by_component(before.estimator(contrasts) - after.estimator(contrasts))
    solution, balanced = solve_ridge(kernel, taught, variances, imbalance, before.unscaled(contrasts))
    noise = variances.noise[:, None]
    from_noise = noise * np.vecdot(solution, balanced)
    from_shrinkage = variances.signal[:, None] * np.vecdot(imbalance - balanced, imbalance - balanced)
    cross = kernel.by_component(taught.precision(residuals))
    diagonal = _diagonal(kernel, taught, variances)
    slopes = cross / diagonal
    excess = np.vecdot(times(slopes, kernel.excess), slopes) + noise * (kernel.excess.diagonal() / diagonal).sum(axis=2)
    explained = (variances.total[:, None] - noise) * (before.unscaled(contrasts) - after.unscaled(contrasts))
    # Scores that were themselves predicted vary less, and say less of their samples than the measured ones' do.
    unrealised = np.minimum(-excess.clip(None, 0) * before.unscaled(contrasts), explained.clip(0))
    correction = Correction(
        shift=-np.vecdot(solution, cross),
        explained=explained - unrealised,
        doubt=from_noise + from_shrinkage,
        unseen=excess.clip(0) * after.unscaled(contrasts),
    )
    return correction, imbalance / np.sqrt(diagonal)


def solve_ridge(
    kernel: Kernel, model: WorkingModel, variances: Components, right: Array, unscaled: Array | float = 0
) -> tuple[Array, Array]:
    """Solve (G + I s2 / t2) u = `right` (B, c, k) for G = Z'PZ, and return u and G u.

    G is diagonal for a typical feature, so conjugate gradients with that preconditioner take one step for it, and a few
    for one with empty cells. Stopping early costs precision and not validity: the variance is that of the u returned.
    A residual r adds about r' G inv(G + I s2 / t2) r t2 / s2 to the estimate's `unscaled` variance (B, c).
    """
    penalty = variances.penalty
    diagonal = _diagonal(kernel, model, variances)
    solution = np.zeros(right.shape)
    product = np.zeros(right.shape)
    residual = right.copy()
    direction = residual / diagonal
    size = np.vecdot(residual, direction)[..., None]
    negligible = SETTLED * (size[..., 0] + unscaled)
    members = np.arange(len(right))  # those that are not yet settled
    for _ in range(STEPS):
        image = np.zeros(right.shape)
        image[members] = kernel.by_component(model.take(members).project(kernel.by_sample(direction[members])))
        whole = image + penalty * direction
        step = size / np.vecdot(direction, whole)[..., None].clip(1e-300)
        solution += step * direction
        product += step * image
        residual -= step * whole
        scaled = residual / diagonal
        previous, size = size, np.vecdot(residual, scaled)[..., None]
        going = (np.vecdot(residual, residual / penalty - scaled) > negligible)[..., None]
        if not len(members := np.flatnonzero(going.any(axis=(1, 2)))):
            break
        direction = np.where(going, scaled + size / previous.clip(1e-300) * direction, 0)
        size = size * going
    return solution, product


def _diagonal(kernel: Kernel, model: WorkingModel, variances: Components) -> Array:
    return np.asarray(model.df[:, None, None] / kernel.df * kernel.eigenvalues + variances.penalty)
