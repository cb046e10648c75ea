"""The mass and cumulants of a standard normal vector z, given that L z lies under a bound.

Each coordinate is taken in turn given those before it (Genz 1992). The last is integrated in closed form, and the
others by `cubature.rule`: so one coordinate is exact, and two need a quadrature on a line.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, chunks, concatenated
from fimlreport.engine.censored.cubature import rule

LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


@dataclass(frozen=True)
class Cumulants:
    """The log mass, mean and variance of r truncated vectors of k coordinates."""

    log_mass: Array  # (r,)
    mean: Array  # (r, k)
    variance: Array  # (r, k, k)


def _hazard(bound: Array, log_mass: Array) -> Array:
    return np.asarray(np.exp(-bound * bound / 2 - LOG_ROOT_TWO_PI - log_mass))


class _Nodes:
    """Weighted values of z, (r, k, N), less their mean. The last coordinate holds its own mean given the others."""

    def __init__(self, root: Array, bound: Array) -> None:
        size, k = bound.shape
        log_nodes, log_weights = rule(k - 1)
        z = np.empty((size, k, len(log_weights)))
        total = log_weights
        for j in range(k):
            earlier = (root[:, j, None, :j] @ z[:, :j])[:, 0] if j else 0
            reach = (bound[:, j, None] - earlier) / root[:, j, j, None]
            log_mass = log_ndtr(reach)
            total = total + log_mass
            z[:, j] = ndtri_exp(log_nodes[j] + log_mass) if j < k - 1 else -_hazard(reach, log_mass)
        self.hazard = -z[:, -1]
        self.gap = reach - z[:, -1]
        self.left = np.maximum(1 - self.hazard * self.gap, 0)  # the last coordinate's variance given the others
        peak = total.max(axis=1, keepdims=True)
        self.weights = np.exp(total - peak)
        mass = self.weights.sum(axis=1, keepdims=True)
        self.weights /= mass
        mean = z @ self.weights[..., None]
        self.z = z - mean
        variance = (self.z * self.weights[:, None]) @ self.z.mT
        variance[:, -1, -1] += (self.left * self.weights).sum(axis=1)
        self.cumulants = Cumulants((peak + np.log(mass))[:, 0], mean[..., 0], variance)


def truncated(root: Array, bound: Array) -> Cumulants:
    """Return z's cumulants given L z < `bound` (r, k), for the lower triangular `root` L (r, k, k)."""
    width = 4 * bound.shape[1] * len(rule(bound.shape[1] - 1)[1])
    parts = [_Nodes(root[rows], bound[rows]).cumulants for rows in chunks(len(bound), width)]
    return concatenated(parts)


def higher_cumulants(root: Array, bound: Array) -> tuple[Array, Array]:
    """Return the third cumulants (r, k, m) and the fourth (r, m, m), for the m pairs of `np.tril_indices(k)`."""
    nodes = _Nodes(root, bound)
    k = bound.shape[1]
    z = nodes.z
    weights = nodes.weights
    variance = nodes.cumulants.variance
    i, j = np.tril_indices(k)
    features = np.concatenate([z, z[:, i] * z[:, j] - variance[:, i, j, None]], axis=1)
    features[:, -1] += nodes.left
    moments = (features * weights[:, None]) @ features.mT

    # The last coordinate's own spread e adds slopes * e to the features that hold it, and e^2 to its square.
    hazard = nodes.hazard
    gap = nodes.gap
    left = nodes.left
    skew = hazard * (left - gap * gap)
    kurtosis = hazard * (3 * gap * left - gap**3 + skew)
    holders = np.array([k - 1, *range(len(i), len(i) + k)])
    slopes = np.concatenate([np.ones_like(z[:, :1]), z], axis=1)
    slopes[:, -1] *= 2
    own = (slopes * (weights * left)[:, None]) @ slopes.mT
    crossed = (slopes @ (weights * skew)[..., None])[..., 0]
    own[:, -1] += crossed
    own[:, :, -1] += crossed
    own[:, -1, -1] += (weights * (kurtosis + 2 * left * left)).sum(axis=1)
    moments[:, holders[:, None], holders] += own

    normal = variance[:, i[:, None], i] * variance[:, j[:, None], j]
    normal += variance[:, i[:, None], j] * variance[:, j[:, None], i]
    return moments[:, :k, k:], moments[:, k:, k:] - normal
