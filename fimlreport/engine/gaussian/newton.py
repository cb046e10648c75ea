"""Newton's method on a covariance structure's parameters, each member of the batch on its own path."""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Mask, block_diagonal, diagonal
from fimlreport.engine.covariance import Structure
from fimlreport.engine.gaussian.em import BOUNDARY
from fimlreport.engine.gaussian.hessian import Hessian, Root
from fimlreport.engine.gaussian.likelihood import Derivatives, Point, derivatives, profile, steps_roughly
from fimlreport.engine.gaussian.problem import Problem
from fimlreport.engine.linalg.batched import cholesky

TOLERANCE = 2e-12  # of the Newton decrement, for each participant and parameter
DAMPINGS = (1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100, 1e4, 1e8)
FLAT = 1e-4  # a Hessian that needs no more damping than this is flat in some direction, and no saddle
HALVINGS = 12
ROUGH_STEPS = 10  # after which a member that still climbs gets exact Hessians
ROUGH_MARGIN = 0.01  # on the tolerance, since rough steps do not overshoot it as exact ones do


@dataclass(frozen=True)
class Local:
    """The likelihood's shape at a point, in the structure's T parameters."""

    point: Point
    theta: Array  # (B, T)
    jacobian: Array | None  # (B, T, E) of all groups' entries; None when those are the parameters
    gradient: Array  # (B, T)
    root: Root  # of H, damped where H is not positive definite
    beta_jacobian: Array  # (B, P, T) G
    escape: Array  # (B, T) at a saddle, a direction in which the likelihood curves upward; else zeros

    def chain(self, by_entry: Array) -> Array:
        """Turn derivatives by the entries (B, c, E) into derivatives by the parameters (B, c, T)."""
        return by_entry if self.jacobian is None else by_entry @ self.jacobian.mT

    def entries(self, moves: Array) -> Array:
        """Turn small moves of the parameters (B, c, T) into moves of the entries (B, c, E)."""
        return moves if self.jacobian is None else moves @ self.jacobian


def examine(point: Point, structure: Structure, theta: Array, found: Derivatives | None = None) -> Local:
    """Differentiate at `point`, unless its `derivatives` are already `found`, and factor the Hessian.

    Damping adds a multiple of the information that complete data would give, so a heavily damped step is an EM
    step, and a covariance that no participant shows moves only as far as keeps the matrix positive definite.
    """
    pairs = point.pairs
    data = point.problem.data
    gradient, information, beta_jacobian = found or derivatives(point)
    jacobian = structure.entry_jacobian(theta)
    if jacobian is not None:
        curvature = structure.curvature(theta, pairs.unpack(gradient.reshape(-1, pairs.count) / (2 * pairs.half)))
        information = Hessian.of(information.between(jacobian) - curvature)
        gradient = (jacobian @ gradient[..., None])[..., 0]
        beta_jacobian = beta_jacobian @ jacobian.mT
    escape = np.zeros_like(gradient)
    metric = None
    if jacobian is None and pairs.pack(data.together_by_group).all():
        root, positive = information.root()
    else:  # some direction may be flat, which rounding can pass off as curved
        metric = _complete_information(point, structure, theta, information.blocks.shape[1])
        root, positive = Hessian(information.blocks + DAMPINGS[0] * metric, information.coupling).root()
    if not positive.all():
        if metric is None:
            metric = _complete_information(point, structure, theta, information.blocks.shape[1])
        needed = np.zeros(len(theta))
        for damping in DAMPINGS:
            waiting = np.flatnonzero(~positive)
            if not len(waiting):
                break
            damped = Hessian(information.blocks[waiting] + damping * metric[waiting], information.coupling[waiting])
            own, positive[waiting] = damped.root()
            needed[waiting] = damping
            root.put(waiting, own)
        for member in np.flatnonzero(needed > FLAT):
            escape[member] = _upward(root.take(np.array([member])), metric[member], data.participants[member])
    return Local(point, theta, jacobian, gradient, root, beta_jacobian, escape)


def _shapeless(point: Point, structure: Structure, theta: Array) -> Local:
    """Return a flat shape for points at the boundary, where the derivatives mean nothing and cost as much as a fit."""
    size, count = theta.shape
    zeros = np.zeros_like(theta)
    jacobian = structure.entry_jacobian(theta)
    beta_jacobian = np.zeros((size, point.beta.shape[1], count))
    return Local(point, theta, jacobian, zeros, Root.identity(size, count), beta_jacobian, zeros)


def _complete_information(point: Point, structure: Structure, theta: Array, blocks: int) -> Array:
    """Return the information of complete data, n tr(K D_k K D_l) / 2, (B, blocks, k, k) as in a `Hessian`.

    It has n more on the diagonal, for directions that change nothing.
    Rotating loadings is such a direction, and away from a maximum the likelihood curves along it on the scale of n.
    """
    precision = point.given.precision
    groups = structure.groups
    q = point.pairs.slots
    half_n = np.maximum(point.problem.data.missing_index.participants, 1)[:, None, None] / 2
    if structure.is_entries:
        packed = point.pairs.pack(precision)
        by_group = point.pairs.double_traces(half_n * packed[:, :, None] * packed[:, None])
        joined = block_diagonal(by_group, groups // blocks)
        return joined.reshape(len(theta), blocks, *joined.shape[1:])
    weighted = (np.sqrt(half_n) * precision).reshape(-1, 1, groups, q, q)
    turned = weighted @ structure.jacobian(theta).reshape(*theta.shape, groups, q, q)
    shape = (*theta.shape, groups * q * q)
    idle = np.maximum(point.problem.data.participants, 1)[:, None, None] * np.eye(theta.shape[1])
    return np.asarray(turned.reshape(shape) @ turned.mT.reshape(shape).mT + idle)[:, None]


def _upward(root: Root, metric: Array, participants: float) -> Array:
    """Find the direction of least curvature by inverse iteration, sized to change the covariance by about a third."""
    blocks, order, _ = metric.shape
    direction: Array = np.cos(np.arange(1.0, blocks * order + 1)).reshape(blocks, order, 1)
    for _ in range(12):
        direction = root.solve(root.solve((metric @ direction).reshape(1, -1, 1)), True).reshape(direction.shape)
        direction *= np.sqrt(0.1 * participants / (direction.mT @ metric @ direction).sum())
    return direction.ravel()


def maximise(problem: Problem, structure: Structure, theta: Array, reml: bool, steps: int) -> tuple[Local, Mask]:
    """Climb from `theta`. Return the shape at the end, and which members reached a regular maximum."""
    size = len(theta)
    pairs = structure.pairs
    theta = theta.copy()
    active = np.arange(size)
    converged = np.zeros(size, bool)
    point = profile(problem, pairs, structure.matrix(theta), reml)
    may_be_rough = steps_roughly(point)
    for turn in range(steps + 1):
        inside = (
            np.isfinite(point.loglik)
            & (point.given.slack > BOUNDARY)
            & (diagonal(point.sigma).reshape(len(active), -1).min(axis=1) > 1e-9)
        )
        rough = may_be_rough and turn < ROUGH_STEPS and bool(inside.any())
        if inside.any():
            local = examine(point, structure, theta[active], derivatives(point, rough))
        else:
            local = _shapeless(point, structure, theta[active])
        whitened = local.root.solve(local.gradient[..., None])
        decrement = (whitened**2).sum(axis=(1, 2))
        negligible = TOLERANCE * point.problem.data.participants * max(theta.shape[1], 4)
        saddle = np.count_nonzero(local.escape, axis=1) > 0
        converged[active] = inside & (decrement <= negligible * (ROUGH_MARGIN if rough else 1)) & ~saddle
        moving = inside & ~converged[active] & (turn < steps)
        if not moving.any():
            break
        step = local.root.solve(whitened, transposed=True)[..., 0]
        uphill = np.where((local.escape * local.gradient).sum(axis=1) < 0, -1, 1)
        level = decrement < 1e-5
        step += local.escape * (uphill * level)[:, None]
        remaining = point.problem if moving.all() else point.problem.take(np.flatnonzero(moving))
        active = active[moving]
        nearly = (level & ~saddle)[moving]
        start = point.loglik[moving]
        least = (negligible * (level & saddle))[moving]
        point, theta[active], rose = _search(remaining, structure, reml, theta[active], step[moving], start)
        rose &= point.loglik > start + least  # a saddle that gives no way up would be tried until the last step
        if not rose.all():  # rounding hides the last of the rise when the covariance is nearly singular
            converged[active[~rose]] = nearly[~rose]
            active = active[rose]
            if not len(active):
                break
            point = profile(problem.take(active), pairs, structure.matrix(theta[active]), reml)
    if len(local.theta) < size or rough:
        local = examine(profile(problem, pairs, structure.matrix(theta), reml), structure, theta)
    return local, converged


def shorten(structure: Structure, theta: Array, step: Array) -> None:
    """Halve, in place, each step that would leave the positive definite matrices."""
    for _ in range(4 * HALVINGS):
        # Half as far again must still be positive definite, so that no step lands beside the boundary.
        _, positive = cholesky(structure.matrix(theta + 1.5 * step))
        if positive.all():
            break
        step[~positive.reshape(len(step), -1).all(axis=1)] /= 2


def _search(
    problem: Problem, structure: Structure, reml: bool, theta: Array, step: Array, start: Array
) -> tuple[Point, Array, Mask]:
    """Halve each member's step until its likelihood rises. Return the point, its parameters, and whose rose."""
    shorten(structure, theta, step)
    for _ in range(HALVINGS):
        point = profile(problem, structure.pairs, structure.matrix(theta + step), reml)
        rose = point.loglik > start
        if rose.all():
            break
        step[~rose] /= 2
    return point, theta + step * rose[:, None], rose
