"""Maximise the likelihood with blocks, and test contrasts of its coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from fimlreport.engine.arrays import Array, Index, Mask, quadratic
from fimlreport.engine.blocks.information import BlockInformation
from fimlreport.engine.blocks.likelihood import BlockData, BlockGls
from fimlreport.engine.covariance import Structure
from fimlreport.engine.covariance.general import Squared
from fimlreport.engine.inference.robust_errors import inflated_moves
from fimlreport.engine.mixed.fit import SADDLE, SINGULAR, TOLERANCE, absolute_inverse

QUICK_STEPS = 25  # with the average information, which is cheap but can be slow to finish
STEPS = 60
HALVINGS = 25
FLAT = 1e-3  # a change in the log-likelihood that is only rounding
COLLAPSED = 1e8  # a weighted residual this large says that the covariance is heading for a singular one


@dataclass(frozen=True)
class BlockPoint:
    """The model at its T parameters: those of each group's structure, then those of the root of D."""

    data: BlockData
    structure: Structure
    reml: bool
    within: Array  # (groups, parameters)
    between: Array  # (1, k (k + 1) / 2)

    @cached_property
    def _root(self) -> Structure:
        return Squared(self.data.loadings.shape[1])

    @cached_property
    def gls(self) -> BlockGls:
        return BlockGls(self.data, self.structure.matrix(self.within), self._root.matrix(self.between)[0], self.reml)

    @property
    def loglik(self) -> float:
        """The log-likelihood, which is minus infinity where a covariance is not positive definite."""
        try:
            return self.gls.loglik
        except np.linalg.LinAlgError:
            return -np.inf

    def moved(self, step: Array) -> "BlockPoint":
        within, between = np.split(step, [self.within.size])
        within = self.within + within.reshape(self.within.shape)
        return BlockPoint(self.data, self.structure, self.reml, within, self.between + between)

    @cached_property
    def gradient(self) -> Array:
        own, shared = self.gls.scores
        within = np.einsum("gtij,gij->gt", self.structure.jacobian(self.within), own)
        return np.append(within, np.tensordot(self._root.jacobian(self.between)[0], shared, 2))

    @cached_property
    def _information(self) -> BlockInformation:
        return BlockInformation(self.gls, self.structure.jacobian(self.within), self._root.jacobian(self.between)[0])

    @cached_property
    def _bends(self) -> Array:
        """The curvature (T, T) that the likelihood has from the parameters' own maps."""
        own, shared = self.gls.scores
        between = self._root.curvature(self.between, shared[None])[0]
        return np.asarray(block_diag(*self.structure.curvature(self.within, own), between))

    @property
    def average_information(self) -> Array:
        """Gilmour, Thompson and Cullis's (1995) information (T, T), less the curvature of the parameters' own maps."""
        return self._information.average - self._bends

    @cached_property
    def derivatives(self) -> tuple[Array, Array, Array]:
        """The observed information (T, T), and the derivatives of the coefficients (T, P) and of Phi (T, P, P)."""
        terms = self._information
        phi = self.gls.phi
        return 2 * terms.average - terms.expected - self._bends, -terms.pulls @ phi, phi @ terms.slopes @ phi

    @property
    def at_boundary(self) -> bool:
        """Whether some intercept has no variance, or the outcomes' intercepts are perfectly correlated."""
        return bool(np.linalg.eigvalsh(self.gls.between)[0] < SINGULAR**2)

    def covariance(self, observed: bool) -> Array:
        """Return the coefficients' covariance (P, P). The `observed` one allows for estimating the variances."""
        beta_jacobian = self.derivatives[1]
        return self.gls.phi + beta_jacobian.T @ self._theta_covariance @ beta_jacobian if observed else self.gls.phi

    def rests_on_unseen_variance(self, contrasts: Array) -> Mask:
        """Mark the contrasts (c, P) whose variance depends on that of blocks which the predictors tell apart.

        The restricted likelihood is flat in such a variance, so its fitted value means nothing.
        """
        gls = self.gls
        data = self.data
        found = np.zeros(len(contrasts), bool)
        blocks = np.count_nonzero(data.block_sums(data.seen @ data.loadings), axis=0)
        for unit in np.eye(len(blocks))[blocks <= len(gls.beta)]:
            low, high = (BlockGls(data, gls.within, gls.between + size * np.diag(unit), True) for size in (0, 1e3))
            if abs(high.loglik - low.loglik) < FLAT:
                found |= quadratic(contrasts, high.phi) > 2 * quadratic(contrasts, low.phi)
        return found

    def robust_moves(self, contrasts: Array) -> tuple[Array, Array]:
        """Return each block's influence (blocks, c) on contrasts (c, P), inflated for its leverage, and the df (c,)."""
        gls = self.gls
        data = self.data
        directions = gls.phi @ contrasts.T
        direct = data.block_sums(np.einsum("nq,nqp->np", gls.weighted_residuals, data.z)) @ directions
        expected, taken = np.empty((2, *direct.shape))
        for place, direction in enumerate(directions.T):
            pulled = data.block_sums(np.einsum("nq,nqp->np", gls.weighted_design @ direction, data.z))
            expected[:, place] = pulled @ direction
            taken[:, place] = quadratic(pulled, gls.phi)
        strata = np.eye(len(self.within))[data.group[np.unique(data.block, return_index=True)[1]]]
        moves, df = inflated_moves(direct[None], np.zeros(1), expected[None], taken[None], strata, of_blocks=True)
        return moves[0], df[0]

    def resampled(self, people: Index, block: Index) -> "BlockPoint | None":
        """Return the maximum for these participants, who may repeat, in these blocks."""
        data = self.data
        own = BlockData(data.z[people], data.y[people], data.seen[people], data.loadings, block, data.group[people])
        return fit_blocks(own, self.structure, self.gls.within, self.reml)

    def satterthwaite(self, contrasts: Array) -> Array:
        """Return the df (c,) of contrasts (c, P): 2 (c' Phi c)^2 / (g' cov(theta) g), g the gradient of c' Phi c."""
        gradients = quadratic(contrasts, self.derivatives[2]).T
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(
                2 * quadratic(contrasts, self.gls.phi) ** 2 / quadratic(gradients, self._theta_covariance)
            )

    @cached_property
    def _theta_covariance(self) -> Array:
        return np.asarray(absolute_inverse(self.derivatives[0][None])[0][0])


def fit_blocks(data: BlockData, structure: Structure, start: Array, reml: bool) -> BlockPoint | None:
    """Return the maximum, or None if there is no regular one. `start` (groups, q, q) is near each group's S.

    The slots must be in units in which their variances are near one.
    """
    k = data.loadings.shape[1]
    point = BlockPoint(data, structure, reml, structure.start(start), Squared(k).start(0.2 * np.eye(k)[None]))
    if not np.isfinite(point.loglik):
        return None
    try:
        for count in range(STEPS):
            information = point.average_information if count < QUICK_STEPS else point.derivatives[0]
            inverse, least = absolute_inverse(information[None])
            step = inverse[0] @ point.gradient
            if step @ point.gradient < TOLERANCE and least[0] > SADDLE:
                return point
            higher = _uphill(point, step / max(2 * np.abs(step).max(), 1))
            if higher is None or np.abs(higher.gls.weighted_residuals).max() > COLLAPSED:
                return None
            point = higher
    except np.linalg.LinAlgError:  # the point is next to a singular covariance
        return None
    return None


def _uphill(point: BlockPoint, step: Array) -> BlockPoint | None:
    """Halve the step until the likelihood rises. Rounding hides the last of the rise."""
    trials = (point.moved(step / 2**halving) for halving in range(HALVINGS))
    return next((trial for trial in trials if trial.loglik > point.loglik - 1e-11 * point.data.seen.sum()), None)
