"""Maximise the mixed model's likelihood by Newton's method, each member of the batch on its own path."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.engine.arrays import Array, Mask, block_diagonal, diagonal
from fimlreport.engine.mixed.components import VarianceComponents, components_of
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
        """The mean (B, n, d) and covariance (B, n, d, d) of each participant's random effects, given their values.

        A block's predicted intercept is added to its members', and taken as known.
        """
        design = self.problem.design
        d = self.point.components.size
        pull = self._to_raw @ self._standard_covariance
        means = design.ungrouped(pull @ self.slopes.loaded_residuals[:, :, :d])
        if (intercepts := self.point.intercepts) and design.block is not None:
            predicted = (self.point.residual[:, None] @ intercepts.predicted)[:, 0, design.block]
            means[:, 0] += predicted * self.problem.scale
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
        covariance[..., 0, 0] += self._standard_block_variance[:, None, None]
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
        own = np.einsum(
            "bgkgl->bgkl",
            self.slopes.expected[:, : groups * count, : groups * count].reshape(size, groups, count, groups, count),
        )
        own = own + (diagonal(own) == 0)[..., None] * np.eye(count)  # those of an outcome that is left out
        return absolute_inverse(own.reshape(-1, count, count))[1].reshape(size, groups) > FLAT

    @property
    def error_variance(self) -> Array:
        """The variance (B, G, K) of the independent errors."""
        return np.asarray(self.point.theta[..., self.point.components.errors] * self.problem.scale[:, None] ** 2)

    @property
    def _standard_block_variance(self) -> Array:
        return self.point.intercepts.variance if self.point.intercepts else np.zeros(len(self.converged))

    @property
    def block_variance(self) -> Array:
        """The variance (B,) of the blocks' intercepts, which is zero with no blocks."""
        return np.asarray(self._standard_block_variance * self.problem.scale[:, 0] ** 2)

    @property
    def blocks_at_boundary(self) -> Mask:
        """Whether there are blocks whose intercepts have no variance, (B,)."""
        return (self._standard_block_variance < SINGULAR**2) & (self.point.intercepts is not None)

    @property
    def at_boundary(self) -> Mask:
        """Whether each group's random effects (B, G) have a variance of zero or a correlation of one."""
        return np.asarray(np.linalg.eigvalsh(self._standard_covariance)[..., 0] < SINGULAR**2)


def fit_mixed(design: LongDesign, y: Array, reml: bool) -> MixedFit:
    """Fit the values y (B, K, rows), which are NaN where missing."""
    problem = reduce_rows(design, y)
    data = problem.data
    components = components_of(y.shape[1], design.z.shape[1])
    roots = _Roots(components, len(design.members))
    root = _start(data, roots, reml)
    step = np.zeros_like(root)
    best = np.full(len(y), -np.inf)
    converged = np.zeros(len(y), bool)
    active = np.arange(len(y))
    for _ in range(STEPS):
        trial = roots.positive(root[active] + step[active])
        point = profile(data, components, *roots.squared(trial), reml)
        slopes = differentiate(point)
        newton = _Newton(roots, trial, slopes)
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
        point = profile(problem.data, components, *roots.squared(root), reml)
        slopes = differentiate(point)
        newton = _Newton(roots, root, slopes)
    return MixedFit(problem, point, slopes, newton.theta_covariance, converged)


@dataclass(frozen=True)
class _Roots:
    """The parameters (B, A) that are searched: each group's root, and then the SD of any blocks' intercepts."""

    components: VarianceComponents
    groups: int

    def split(self, values: Array) -> tuple[Array, Array]:
        """Return the groups' values (B, G, T), and the blocks' (B, 1 or 0)."""
        count = self.groups * len(self.components.basis)
        return values[:, :count].reshape(len(values), self.groups, -1), values[:, count:]

    def positive(self, root: Array) -> Array:
        """Return the root of the same variances that has no negative eigenvalue."""
        own, shared = self.split(root)
        return np.hstack([self.components.with_eigenvalues(own, np.abs).reshape(len(own), -1), np.abs(shared)])

    def squared(self, root: Array) -> tuple[Array, Array]:
        own, shared = self.split(root)
        return self.components.square(own), shared**2

    def matrix(self, of_group: Callable[[Array], Array], values: Array) -> Array:
        """Return the Jacobian or the curvature (B, A, A), from a group's. The blocks' is twice their value."""
        own, shared = self.split(values)
        joined = block_diagonal(of_group(own.reshape(-1, own.shape[2])), self.groups)
        if shared.size:
            joined = np.pad(joined, ((0, 0), (0, 1), (0, 1)))
            joined[:, -1, -1] = 2 * shared[:, 0]
        return joined


def _start(data: Reduced, roots: _Roots, reml: bool) -> Array:
    """Return the root after one step of Fisher scoring from a guess. With balanced data that step is exact."""
    components = roots.components
    errors = (data.pooled[..., -1, -1] + 1e-8) / np.maximum(data.pooled_rows, 1)
    errors = np.where(data.pooled_rows > 2, errors, 0.5)
    shares = np.maximum(1 - errors, 0.1)[..., None] * 0.8 * 0.2 ** np.arange(components.effects)
    variances = np.concatenate([shares, np.repeat(errors[..., None], components.effects, axis=-1)], axis=2)
    theta = components.parameters(variances.reshape(*errors.shape[:2], -1, 1) * np.eye(2 * components.size))
    shared = np.full((len(theta), 1 if data.blocks else 0), 0.1)
    slopes = differentiate(profile(data, components, theta, shared, reml))
    step = (absolute_inverse(slopes.expected)[0] @ slopes.gradient[..., None])[..., 0]
    theta, shared = roots.split(np.hstack([theta.reshape(len(theta), -1), shared]) + step)
    theta[..., components.errors] = np.maximum(theta[..., components.errors], errors / 10)
    least = errors.min(axis=-1, keepdims=True) / 200
    own = components.with_eigenvalues(theta, lambda values: np.sqrt(np.maximum(values, least)))
    return np.hstack([own.reshape(len(own), -1), np.sqrt(np.maximum(shared, least[:, 0]))])


def absolute_inverse(information: Array) -> tuple[Array, Array]:
    """Invert (B, A, A) with each eigenvalue made positive. Return also the least eigenvalue, on a unit diagonal."""
    lengths = np.sqrt(np.abs(diagonal(information)) + 1e-6)
    values, vectors = np.linalg.eigh(information / (lengths[:, :, None] * lengths[:, None]))
    vectors = vectors / lengths[:, :, None]
    return (vectors / np.maximum(np.abs(values), FLAT)[:, None]) @ vectors.mT, values[:, 0]


class _Newton:
    """Newton's step in the root's parameters (B, A). It goes uphill even where the likelihood curves upward."""

    def __init__(self, roots: _Roots, root: Array, slopes: Slopes) -> None:
        jacobian = roots.matrix(roots.components.jacobian, root)
        curvature = roots.matrix(roots.components.curvature, slopes.gradient)
        inverse, least = absolute_inverse(jacobian @ slopes.observed @ jacobian.mT - curvature)
        gradient = jacobian @ slopes.gradient[..., None]
        step = inverse @ gradient
        self.at_maximum = ((gradient * step).sum(axis=(1, 2)) < TOLERANCE) & (least > SADDLE)
        # In standard units no SD is much over one, so a longer step comes from a nearly flat direction.
        self.step = (step / np.maximum(2 * np.abs(step).max(axis=1, keepdims=True), 1)).reshape(root.shape)
        self.theta_covariance = jacobian.mT @ inverse @ jacobian
