"""Maximise the mixed model's likelihood by Newton's method, each member of the batch on its own path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, Mask, block_diagonal, diagonal
from fimlreport.engine.mixed.components import Components, components_of
from fimlreport.engine.mixed.likelihood import Profile, Slopes, differentiate, profile
from fimlreport.engine.mixed.reduction import LongDesign, MixedProblem, Reduced, reduce_rows

STEPS = 200
TOLERANCE = 1e-9  # of the Newton decrement: the variances are then within 1e-4 standard errors of the maximum
FLAT = 1e-8  # the least curvature that a direction is given, relative to its parameters' own
SADDLE = -1e-3  # a relative curvature under this is not that of a flat direction
SINGULAR = 1e-4  # an SD under this share of the outcome's is zero
NO_ERROR = 1e-13  # with less error variance than this, values lie on each participant's line and there is no maximum


@dataclass(frozen=True)
class MixedFit:
    """The maximum of each of B data sets' likelihoods."""

    problem: MixedProblem
    point: Profile
    slopes: Slopes
    theta_covariance: Array  # (B, A, A) by the observed information; zero in any direction held at the boundary
    converged: Mask  # (B,)

    @cached_property
    def loglik(self) -> Array:
        """The log-likelihood (B,) in the caller's units, restricted under REML, with the constants that lme4 has."""
        problem = self.problem
        log_scale = np.log(problem.scale)
        loglik = self.point.loglik - np.vecdot(problem.counts, log_scale)
        if self.point.reml:
            kept = problem.data.kept.reshape(problem.origin.shape)
            loglik += (kept * (log_scale[..., None] + np.log(diagonal(problem.design.fixed[1])))).sum(axis=(1, 2))
        return np.where(self.converged, loglik, np.nan)

    @cached_property
    def coefficients(self) -> Array:
        """The fixed effects (B, K, p). Where some are not identified, this is one of the solutions."""
        problem = self.problem
        standard = problem.origin + problem.scale[..., None] * self.point.beta.reshape(problem.origin.shape)
        return np.asarray(standard @ problem.design.fixed[1].T)

    @cached_property
    def _to_raw(self) -> Array:
        """The matrices (B, 1, d, d) that turn standard random effects into the caller's."""
        turn = np.kron(np.eye(self.point.components.outcomes), self.problem.design.random[1])
        return np.repeat(self.problem.scale, self.point.components.effects, axis=1)[:, None, :, None] * turn

    @property
    def _standard_covariance(self) -> Array:
        components = self.point.components
        return components.matrix(self.point.theta)[..., : components.size, : components.size]

    @property
    def random_covariance(self) -> Array:
        """The covariance (B, G, d, d) of the random effects, those of one outcome together."""
        return np.asarray(self._to_raw @ self._standard_covariance @ self._to_raw.mT)

    @property
    def random_effects(self) -> tuple[Array, Array]:
        """The mean (B, n, d) and covariance (B, n, d, d) of each participant's random effects, given their values."""
        design = self.problem.design
        d = self.point.components.size
        pull = self._to_raw @ self._standard_covariance
        means = design.ungrouped(pull @ self.slopes.loaded_residuals[:, :, :d])
        explained = np.einsum("bgij,bgjkn,bglk->bgiln", pull, self.slopes.loaded_weights[:, :, :d, :d], pull)
        covariances = design.ungrouped(self.random_covariance[..., None] - explained)
        return means.mT, np.moveaxis(covariances, -1, 1)

    def innovations(self, residuals: Array) -> Array:
        """Turn residuals from the mean (B, K, rows) into errors of prediction from the earlier rows, in their SDs.

        Each is predicted from the participant's earlier values of the same outcome, with the random effects
        G inv(Z'Z G + s2 I) Z'e. Under the model the results are independent and standard normal.
        """
        design = self.problem.design
        size, outcomes, _ = residuals.shape
        z = design.random[0]
        group = design.group[design.participant]
        blocks = self._standard_covariance.reshape(size, -1, outcomes, len(z), outcomes, len(z))
        covariance = np.einsum("bgkikj->bkgij", blocks)[:, :, group]
        error = self.point.theta[..., self.point.components.errors].mT[:, :, group] + NO_ERROR
        standard = residuals / self.problem.scale[..., None]
        seen = z * ~np.isnan(standard[:, :, None])
        gram = np.moveaxis(design.earlier_sums(seen[:, :, :, None] * z), -1, 2)
        cross = design.earlier_sums(seen * np.nan_to_num(standard)[:, :, None]).mT
        inner = covariance @ gram + error[..., None, None] * np.eye(len(z))
        gain = np.linalg.solve(inner, covariance @ z.T[..., None])[..., 0]
        return np.asarray((standard - np.vecdot(gain, cross)) / np.sqrt(error * (1 + np.vecdot(gain, z.T))))

    @property
    def identified(self) -> Mask:
        """Whether the data tell each group's (B, G) variances apart, as two times that all share do not."""
        size, groups, count = self.point.theta.shape
        own = np.einsum("bgkgl->bgkl", self.slopes.expected.reshape(size, groups, count, groups, count))
        own = own + (diagonal(own) == 0)[..., None] * np.eye(count)  # those of an outcome that is left out
        return absolute_inverse(own.reshape(-1, count, count))[1].reshape(size, groups) > FLAT

    @property
    def error_variance(self) -> Array:
        """The variance (B, G, K) of the independent errors."""
        return np.asarray(self.point.theta[..., self.point.components.errors] * self.problem.scale[:, None] ** 2)

    @property
    def at_boundary(self) -> Mask:
        """Whether each group's random effects (B, G) have a variance of zero or a correlation of one."""
        return np.asarray(np.linalg.eigvalsh(self._standard_covariance)[..., 0] < SINGULAR**2)


def fit_mixed(design: LongDesign, y: Array, reml: bool) -> MixedFit:
    """Fit the values y (B, K, rows), which are NaN where missing."""
    problem = reduce_rows(design, y)
    data = problem.data
    components = components_of(y.shape[1], design.z.shape[1])
    root = _start(data, components, reml)
    step = np.zeros_like(root)
    best = np.full(len(y), -np.inf)
    converged = np.zeros(len(y), bool)
    active = np.arange(len(y))
    for _ in range(STEPS):
        trial = components.with_eigenvalues(root[active] + step[active], np.abs)
        point = profile(data, components, components.square(trial), reml)
        slopes = differentiate(point)
        newton = _Newton(components, trial, slopes)
        rose = point.loglik > best[active] - 1e-11 * data.values  # rounding hides the last of the rise
        risen = active[rose]
        step[active[~rose]] /= 2
        root[risen] = trial[rose]
        step[risen] = newton.step[rose]
        best[risen] = point.loglik[rose]
        unbounded = (point.precision > 1 / NO_ERROR).any(axis=(1, 2))
        converged[active] = rose & newton.at_maximum & ~unbounded
        moving = ~converged[active] & ~(rose & unbounded) & np.isfinite(best[active])
        if not moving.any():
            break
        if not moving.all():
            active = active[moving]
            data = data.take(np.flatnonzero(moving))
    if len(point.theta) < len(y):
        point = profile(problem.data, components, components.square(root), reml)
        slopes = differentiate(point)
        newton = _Newton(components, root, slopes)
    return MixedFit(problem, point, slopes, newton.theta_covariance, converged)


def _start(data: Reduced, components: Components, reml: bool) -> Array:
    """Return the root after one step of Fisher scoring from a guess. With balanced data that step is exact."""
    errors = (data.pooled[..., -1, -1] + 1e-8) / np.maximum(data.pooled_rows, 1)
    errors = np.where(data.pooled_rows > 2, errors, 0.5)
    shares = np.maximum(1 - errors, 0.1)[..., None] * 0.8 * 0.2 ** np.arange(components.effects)
    variances = np.concatenate([shares, np.repeat(errors[..., None], components.effects, axis=-1)], axis=2)
    theta = components.parameters(variances.reshape(*errors.shape[:2], -1, 1) * np.eye(2 * components.size))
    slopes = differentiate(profile(data, components, theta, reml))
    scored = theta + (absolute_inverse(slopes.expected)[0] @ slopes.gradient[..., None]).reshape(theta.shape)
    scored[..., components.errors] = np.maximum(scored[..., components.errors], errors / 10)
    least = errors.min(axis=-1, keepdims=True) / 200
    return components.with_eigenvalues(scored, lambda values: np.sqrt(np.maximum(values, least)))


def absolute_inverse(information: Array) -> tuple[Array, Array]:
    """Invert (B, A, A) with each eigenvalue made positive. Return also the least eigenvalue, on a unit diagonal."""
    lengths = np.sqrt(np.abs(diagonal(information)) + 1e-6)
    values, vectors = np.linalg.eigh(information / (lengths[:, :, None] * lengths[:, None]))
    vectors = vectors / lengths[:, :, None]
    return (vectors / np.maximum(np.abs(values), FLAT)[:, None]) @ vectors.mT, values[:, 0]


class _Newton:
    """Newton's step in the root's parameters (B, G, T). It goes uphill even where the likelihood curves upward."""

    def __init__(self, components: Components, root: Array, slopes: Slopes) -> None:
        _, groups, count = root.shape
        jacobian = block_diagonal(components.jacobian(root).reshape(-1, count, count), groups)
        bend = components.curvature(slopes.gradient.reshape(-1, count))
        inverse, least = absolute_inverse(jacobian @ slopes.observed @ jacobian.mT - block_diagonal(bend, groups))
        gradient = jacobian @ slopes.gradient[..., None]
        step = inverse @ gradient
        self.at_maximum = ((gradient * step).sum(axis=(1, 2)) < TOLERANCE) & (least > SADDLE)
        # In standard units no SD is much over one, so a longer step comes from a nearly flat direction.
        self.step = (step / np.maximum(2 * np.abs(step).max(axis=1, keepdims=True), 1)).reshape(root.shape)
        self.theta_covariance = jacobian.mT @ inverse @ jacobian
