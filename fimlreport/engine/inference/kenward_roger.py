"""Kenward and Roger's (1997) covariance of the coefficients, as SAS PROC MIXED gives it."""

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.gaussian.likelihood import information_slopes, phi_root
from fimlreport.engine.gaussian.solution import Solution

MAX_ORDER = 6000  # slots times coefficients: the square of this many numbers is held at once


def is_feasible(slots: int, coefficients: int) -> bool:
    return slots * max(slots, coefficients) <= MAX_ORDER


def whitened_slopes(solution: Solution, directions: Array) -> Array:
    """Return u' P_k v, (B, T, c, c), for `directions` (B, c, P), mixed so that a sum over T weighs by inv(H)."""
    size, count, _ = directions.shape
    slopes = information_slopes(solution.point, directions).reshape(size, -1, count * count)
    return solution.local.root.solve(solution.local.chain(slopes.mT).mT).reshape(size, -1, count, count)


def adjusted_covariance(solution: Solution) -> Array:
    """Return Phi + 2 Phi sum_kl inv(H)_kl (Q_kl - P_k Phi P_l - R_kl / 4) Phi, (B, P, P) in standard units."""
    point = solution.point
    local = solution.local
    structure = solution.structure
    size, count = local.theta.shape
    q = point.pairs.slots
    root = phi_root(point)
    slopes = whitened_slopes(solution, root.mT)
    inner = -(slopes @ slopes).sum(axis=1)

    mixing = local.root.solve(_identified(solution))
    groups = point.problem.data.groups
    turned = mixing[:, None] @ structure.jacobian(local.theta).reshape(size, count, groups.count, q * q).swapaxes(1, 2)
    table = np.moveaxis((turned.mT @ turned).reshape(size, -1, q, q, q, q), 2, 4).reshape(size, -1, q * q, q * q)
    curvature = np.zeros((size, groups.count, q, q)) if structure.is_linear else _second_derivatives(solution, mixing)
    owner = point.problem.data.owner
    for rows, pulls in point.pulls(root.mT):
        weights = point.pairs.unpack(point.weights[owner[:, rows]])
        group = groups.of(rows)
        middle = (weights.reshape(size, -1, q * q) @ table[:, group]).reshape(weights.shape)
        middle -= curvature[:, None, group] / 4
        inner += (pulls @ middle @ pulls.mT).sum(axis=1)
    return np.asarray(point.phi + 2 * root @ inner @ root.mT)


def _identified(solution: Solution) -> Array:
    """Return the projection (B, T, T) on the parameters that the data show. inv(H) is arbitrarily large in others."""
    seen = solution.shown_entries
    jacobian = solution.local.jacobian
    if jacobian is None:
        return np.asarray(np.eye(seen.shape[1]) * seen[:, None])
    shown = jacobian * seen[:, None]
    return np.asarray(shown @ np.linalg.pinv(shown, rtol=1e-7))


def _second_derivatives(solution: Solution, mixing: Array) -> Array:
    """Return sum_kl inv(H)_kl d2 Sigma / dk dl, (B, groups, q, q), by central differences along `mixing`."""
    theta = solution.local.theta
    q = solution.point.pairs.slots
    step = 1e-4
    lengths = np.maximum(np.linalg.norm(mixing, axis=2)[..., None], 1e-12)
    moved = theta[:, None] + step * np.concatenate([mixing / lengths, -mixing / lengths], axis=1)
    matrices = solution.structure.matrix(moved.reshape(-1, theta.shape[1]))
    differences = matrices.reshape(len(theta), 2, theta.shape[1], -1, q, q).sum(axis=1)
    differences -= 2 * solution.point.sigma.reshape(len(theta), 1, -1, q, q)
    return np.asarray((differences * (lengths[..., None, None] / step) ** 2).sum(axis=1))
