"""What the lenders predict of single values: held-out predictions, imputations, and the samples to measure next."""

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.borrowing.correction import solve_ridge
from fimlreport.engine.borrowing.kernel import Components, Kernel
from fimlreport.engine.borrowing.working_model import WorkingModel
from fimlreport.engine.linalg.batched import orthonormalise

MOST_RANKED = 500  # samples that are chosen one at a time; the rest follow in their order at that point


def held_out_predictions(z: Array, everyone: WorkingModel, y: Array) -> tuple[Array, float]:
    """Return z g (n,) for one outcome y (n,), and the log Bayes factor for the scores z (n, k) saying anything of it.

    For a sample that has a value, g is fitted without that value, so its prediction is no closer than the others' are.
    """
    model = everyone.among(~np.isnan(y))
    kernel = Kernel.of(z, model)
    residuals = model.project(np.nan_to_num(y)[None, None])[0]
    variances = kernel.components(residuals, model.df)
    inverse = 1 / (kernel.eigenvalues + variances.penalty[0, 0])
    centred = model.project(kernel.z.T[None])[0].T
    slopes = inverse * (residuals[0] @ centred)
    leverage = (orthonormalise(model.x * model.weights.T)[0] ** 2).sum(axis=1) + centred**2 @ inverse
    held_out = (residuals[0] - centred @ slopes) / (1 - leverage).clip(1e-6)
    predictions = kernel.z @ slopes - (kernel.z * centred) @ inverse * held_out
    return predictions, kernel.with_prior(residuals, model.df)[1]


def expected_values(kernel: Kernel, model: WorkingModel, variances: Components, y: Array) -> Array:
    """Return the best prediction (B, n) of a further value at each sample, from those of y that `model` holds."""
    y = y[:, None]
    slopes = solve_ridge(kernel, model, variances, kernel.by_component(model.project(y)))[0]
    explained = kernel.by_sample(slopes)
    return np.asarray(explained + model.fitted(y - explained) + model.block_effects(y - explained))[:, 0]


def fitted_variances(kernel: Kernel, model: WorkingModel, y: Array) -> Components:
    return kernel.components(model.whiten(model.residuals(y[:, None]))[:, 0], model.df)


def drawn_values(
    kernel: Kernel, everyone: WorkingModel, y: Array, partial: Mask, noise: Array, rng: np.random.Generator
) -> Array:
    """Draw a value (B, n) at every sample from its posterior, given y (B, n), which is NaN where missing.

    A draw from the prior is conditioned on the data by adding the prediction of y less that draw (Matheron's rule).
    `noise` (B, 2 n + k) has unit variance, for the samples, the blocks and the slopes, and may go together by feature.
    The `partial` samples (n,) lack a lender. The variance that their scores fall short by goes to their noise.
    """
    n = y.shape[1]
    model = everyone.among(~np.isnan(y))
    y = np.nan_to_num(y)
    variances = fitted_variances(kernel, model, y)
    inflation = model.df / rng.chisquare(model.df.clip(1))
    errors = noise[:, :n] / np.sqrt(everyone.weights.clip(1e-12))
    if model.block is not None and model.ratio is not None:
        errors += np.sqrt(model.ratio)[:, None] * noise[:, n + model.block]
    unknown = partial * (1 - np.vecdot(kernel.z, kernel.z)).clip(0) * (model.weights == 0)
    prior = np.sqrt(variances.noise[:, None] + variances.signal[:, None] * unknown) * errors
    prior += np.sqrt(variances.signal)[:, None] * noise[:, 2 * n :] @ kernel.z.T
    prior *= np.sqrt(inflation)[:, None]
    return np.asarray(prior + expected_values(kernel, model, variances, y - prior))


def best_samples(columns: Array, penalty: Array, targets: Array, has: Mask) -> tuple[Index, Array]:
    """Order the samples that lack a value so that each in turn most narrows some estimates, in a ridge regression.

    It has `columns` (n, P) with a `penalty` (P,), and unit noise. The estimates are `targets` (c, n) times the values,
    had everyone one. Also return the variance that missing values add to them before any sample, and after each.
    """
    waiting = np.flatnonzero(~has)
    rows = columns[waiting]
    weights = targets[:, waiting].copy()
    covariance = np.linalg.inv(columns[has].T @ columns[has] + np.diag(penalty))
    spread = rows @ covariance
    left = [float(((weights @ spread) * (weights @ rows)).sum() + (weights**2).sum())]
    order: list[int] = []
    while len(order) < len(waiting):
        variances = 1 + np.vecdot(spread, rows)
        gains = (((weights @ rows) @ spread.T + weights) ** 2).sum(axis=0) / variances
        gains[order] = -1
        if len(order) == MOST_RANKED:
            order += np.argsort(-gains)[: len(waiting) - len(order)].tolist()
            break
        best = int(gains.argmax())
        order.append(best)
        left.append(max(left[-1] - gains[best], 0))
        spread -= np.outer(spread @ rows[best], spread[best]) / variances[best]
        weights[:, best] = 0
    return waiting[order], np.pad(left, (0, len(order) + 1 - len(left)), constant_values=np.nan)
