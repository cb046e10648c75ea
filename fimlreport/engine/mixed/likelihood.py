"""The mixed model's likelihood with the coefficients profiled out, and its derivatives by the variance components.

A participant's own rows have the covariance V = L' S L, with L their loadings, and W = inv(V). The derivative of V by
theta_k is D_k = L' E_k L, and the residuals e give a = W e. See Wolfinger, Tobias and Sall (1994).
"""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, block_diagonal
from fimlreport.engine.linalg.batched import invert, sweep
from fimlreport.engine.mixed.blocks import BlockTerms, Intercepts, block_terms
from fimlreport.engine.mixed.components import VarianceComponents
from fimlreport.engine.mixed.reduction import Reduced


@dataclass(frozen=True)
class Profile:
    """The likelihood at one value of the variance components, in standard units."""

    data: Reduced
    components: VarianceComponents
    reml: bool
    theta: Array  # (B, G, T)
    weights: Array  # (B, G, d, d, m) W
    weighted: Array  # (B, G, d, P + 1, m) W times the own rows of X and y, less any block's predicted intercept
    precision: Array  # (B, G, K) of the pooled rows
    beta: Array  # (B, P)
    phi: Array  # (B, P, P) the inverse of X' W X
    loglik: Array  # (B,) minus infinity where V is singular
    intercepts: Intercepts | None  # of the blocks

    @property
    def residual(self) -> Array:
        """The weights (B, P + 1) that turn the columns of X and y into residuals."""
        return np.concatenate([-self.beta, np.ones((len(self.beta), 1))], axis=1)


def product(left: Array, right: Array) -> Array:
    """Multiply each participant's matrices (..., a, b, m) and (..., b, c, m)."""
    return np.asarray(np.einsum("...ijn,...jkn->...ikn", left, right))


def profile(data: Reduced, components: VarianceComponents, theta: Array, shared: Array, reml: bool) -> Profile:
    """Return the generalised least squares fit at `theta` (B, G, T), and its restricted or plain log-likelihood.

    `shared` (B, 1) is the variance of the blocks' intercepts, and is (B, 0) with no blocks.
    """
    loadings = data.loadings
    d = components.size
    scaled = components.matrix(theta) @ loadings.reshape(*loadings.shape[:3], -1)
    weights = product(loadings.swapaxes(2, 3), scaled.reshape(loadings.shape))
    weights[:, :, np.arange(d), np.arange(d)] += data.absent
    errors = np.where(data.pooled_rows > 0, theta[..., components.errors], 1)
    with np.errstate(all="ignore"):
        pivots = sweep(weights.transpose(2, 3, 0, 1, 4))
        log_det = np.log(pivots).sum(axis=(0, 2, 3)) + (data.pooled_rows * np.log(errors)).sum(axis=(1, 2))
    regular = np.isfinite(log_det)
    weights[~regular] = 0
    precision = (data.pooled_rows > 0) / np.where(regular[:, None, None], errors, 1)

    weighted = product(weights, data.columns)
    intercepts = None
    if data.blocks:
        ones = loadings[:, :, 0, :, None]
        weighted_ones = product(weights, ones)
        sums = data.blocks.sums((ones * weighted).sum(axis=2))
        intercepts = Intercepts(
            data.blocks, shared[:, 0], data.blocks.sums((ones * weighted_ones).sum(axis=(2, 3))), sums
        )
        predicted = data.blocks.spread(intercepts.predicted)[:, :, None]
        weighted -= weighted_ones * predicted
        log_det -= np.log(intercepts.kept).sum(axis=1)
    cross = (data.columns @ weighted.mT).sum(axis=(1, 2)) + np.einsum("bgk,bgkij->bij", precision, data.pooled)
    phi, log_information, positive = invert(cross[:, :-1, :-1] + ~data.kept[:, None] * np.eye(data.kept.shape[1]))
    phi *= data.kept[:, None]
    beta = (phi @ cross[:, :-1, -1:])[..., 0]
    deviance = log_det + cross[:, -1, -1] - np.vecdot(beta, cross[:, -1, :-1]) + data.values * np.log(2 * np.pi)
    if reml:
        deviance += log_information - data.kept.sum(axis=1) * np.log(2 * np.pi)
    loglik = np.where(regular & positive, -deviance / 2, -np.inf)
    return Profile(data, components, reml, theta, weights, weighted, precision, beta, phi, loglik, intercepts)


@dataclass(frozen=True)
class Slopes:
    """The derivatives by the A variance components, and the pieces that tests need too.

    Those are the T of each group in turn, and then that of any blocks.
    """

    gradient: Array  # (B, A)
    observed: Array  # (B, A, A) minus the Hessian
    expected: Array  # (B, A, A) Fisher's information
    information_slopes: Array  # (B, A, P, P) P_k = X' W D_k W X, so that Phi P_k Phi is the derivative of Phi
    pulls: Array  # (B, A, P) s_k = X' W D_k a, so that -Phi s_k is the derivative of the coefficients
    loaded_weights: Array  # (B, G, 2 d, 2 d, m) L W L'
    loaded_design: Array  # (B, G, 2 d, P, m) L W X
    loaded_residuals: Array  # (B, G, 2 d, m) L a
    scores: Array  # (B, G, 2 d, 2 d, m) a participant's own rows add tr(E_k scores) / 2 to the gradient
    blocks: BlockTerms | None


def differentiate(point: Profile) -> Slopes:
    """Return the gradient and both kinds of information, each a sum over participants in one matrix product."""
    data = point.data
    components = point.components
    errors = components.errors
    size, groups, count = point.theta.shape
    width = point.beta.shape[1]
    order = 2 * components.size
    phi = point.phi

    loaded_weights = product(product(data.loadings, point.weights), data.loadings.swapaxes(2, 3))
    loaded = product(data.loadings, point.weighted)
    design = loaded[:, :, :, :-1]
    loaded[:, :, :, -1] -= (point.beta[:, None, None, None] @ design)[:, :, :, 0]
    residuals = loaded[:, :, :, -1]
    squares = residuals[:, :, :, None] * residuals[:, :, None]

    # One product gives P_k and s_k, as the last column of `loaded` is now L a.
    flat = loaded.reshape(size, groups, order * (width + 1), -1)
    moments = (flat @ flat.mT).reshape(size, groups, order, width + 1, order, width + 1).swapaxes(3, 4)
    by_component = components.flat @ moments.reshape(size, groups, order * order, -1)
    by_component = by_component.reshape(size, groups, count, width + 1, width + 1)
    pooled_pulls = (data.pooled @ point.residual[:, None, None, :, None])[..., 0]
    pooled_squares = np.vecdot(pooled_pulls, point.residual[:, None, None])
    by_error = by_component[:, :, errors[0] :]
    by_error[..., :-1, :-1] += point.precision[..., None, None] ** 2 * data.pooled[..., :-1, :-1]
    by_error[..., :-1, -1] += point.precision[..., None] ** 2 * pooled_pulls[..., :-1]
    information_slopes = by_component[..., :-1, :-1].reshape(size, -1, width, width)
    pulls = by_component[..., :-1, -1].reshape(size, -1, width)

    # REML counts what the fitted coefficients take from each participant's rows, and from the pooled ones.
    fitted: Array | float = 0.0
    pooled_fitted: Array | float = 0.0
    if point.reml:
        fitted = product(phi[:, None, None] @ design, design.swapaxes(2, 3))
        pooled_fitted = np.einsum("bij,bgkij->bgk", phi, data.pooled[..., :-1, :-1]) * point.precision
    blocks = None
    if intercepts := point.intercepts:
        ones = loaded_weights[:, :, 0]
        fitted = (
            fitted + ones[:, :, :, None] * (ones * intercepts.members.spread(intercepts.spread[:, None]))[:, :, None]
        )
        blocks = block_terms(intercepts, components.basis, ones, loaded, point.residual)
    spare = loaded_weights - fitted
    scores = squares - spare
    gradient = scores.sum(axis=-1).reshape(size, groups, -1) @ components.flat.T / 2
    gradient[..., errors] += point.precision * (point.precision * pooled_squares + pooled_fitted - data.pooled_rows) / 2

    own_expected = components.traces(spare - fitted, loaded_weights) / 2
    own_expected[..., errors, errors] += point.precision**2 * (data.pooled_rows / 2 - pooled_fitted)
    own_quadratic = components.traces(squares, loaded_weights)
    own_quadratic[..., errors, errors] += point.precision**3 * pooled_squares
    expected = block_diagonal(own_expected.reshape(-1, count, count), groups)
    quadratic = block_diagonal(own_quadratic.reshape(-1, count, count), groups)
    gradient = gradient.reshape(size, -1)
    if blocks:
        taken = phi * point.reml
        own = blocks.products[:, -1, -1] - blocks.trace + (taken * blocks.products[:, :-1, :-1]).sum(axis=(1, 2))
        gradient = np.column_stack([gradient, own / 2])
        information_slopes = np.concatenate([information_slopes, blocks.products[:, None, :-1, :-1]], axis=1)
        pulls = np.concatenate([pulls, blocks.products[:, None, :-1, -1]], axis=1)
        one_more = ((0, 0), (0, 1), (0, 1))
        quadratic = np.pad(quadratic, one_more) + blocks.double_products[..., -1, -1]
        expected = np.pad(expected, one_more) + blocks.double_traces / 2
        expected -= np.einsum("bij,bklij->bkl", taken, blocks.double_products[..., :-1, :-1])
    if point.reml:
        turned = phi[:, None] @ information_slopes
        expected += turned.reshape(*gradient.shape, -1) @ turned.mT.reshape(*gradient.shape, -1).mT / 2
    observed = quadratic - pulls @ phi @ pulls.mT - expected
    return Slopes(
        gradient, observed, expected, information_slopes, pulls, loaded_weights, design, residuals, scores, blocks
    )
