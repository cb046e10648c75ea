"""The likelihood with latent cells, of which censoring and selection are the two kinds.

What is known of a row's latent cells reweights their z (see `latent_rows`). With a at the mean of z, and W less
A Var(z) A', the ordinary formulas give the exact gradient and the coefficients' exact information; the rest of the
Hessian needs only z's third and fourth cumulants besides. So a fit is a `Solution` like any other.

REML adds its ordinary term to the gradient, with these W: each latent cell counts as the noisy measurement that
would tell as much.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, chunks, diagonal, outer
from fimlreport.engine.censored.cubature import rule
from fimlreport.engine.censored.latent_rows import ConditionedBlock, LatentBlock
from fimlreport.engine.censored.truncated import Cumulants
from fimlreport.engine.covariance import Structure
from fimlreport.engine.gaussian.conditioning import Conditioning
from fimlreport.engine.gaussian.em import BOUNDARY
from fimlreport.engine.gaussian.hessian import Hessian
from fimlreport.engine.gaussian.likelihood import (
    Derivatives,
    Point,
    coefficient_information,
    derivatives,
    invert_kept,
    leverages,
    residuals,
    steps_roughly,
)
from fimlreport.engine.gaussian.newton import HALVINGS, ROUGH_STEPS, Local, examine, shorten
from fimlreport.engine.gaussian.problem import Problem
from fimlreport.engine.gaussian.solution import Solution

STEPS = 60
COLLAPSE = 1e-3  # of the start's distance from the boundary: a fit that still curves upward there has no maximum
TOLERANCE = 1e-8  # of the Newton decrement, which is a squared distance in standard errors


@dataclass(frozen=True)
class LatentSolution(Solution):
    """A fit with censored cells."""

    under: Array  # (n, q) as in `censoring`
    by_participant: Callable[[], "LatentPoint"]  # the fitted point, with a row for each participant


@dataclass(frozen=True)
class Nuisance:
    """The terms of A further parameters that belong to what is known of the latent cells."""

    loglik: float
    gradient: Array  # (A,)
    inverse: Array  # (A, A) of their information
    crossed: Array  # (P, A) their information with the coefficients


@dataclass(frozen=True)
class LatentPoint(Point):
    """The likelihood at one covariance, with the coefficients and the nuisance parameters `alpha` profiled out."""

    alpha: Array
    views: list[ConditionedBlock]
    found: list[Cumulants]
    nuisance: Nuisance
    plain_loglik: float  # without REML's term
    decrement: float  # of the last step in the coefficients


@dataclass(frozen=True)
class Latent(ABC):
    """The likelihood of one data set with latent cells. A subclass says what is known of those."""

    problem: Problem
    structure: Structure
    reml: bool
    blocks: list[LatentBlock]

    @abstractmethod
    def cumulants(self, view: ConditionedBlock, alpha: Array) -> Cumulants:
        """Return z's cumulants given what is known. The mass is the chance of that, given the row's measured cells."""

    @abstractmethod
    def higher(self, view: ConditionedBlock, found: Cumulants, rows: slice) -> tuple[Array, Array]:
        """Return z's third and fourth cumulants, as `truncated.higher_cumulants` does."""

    def nuisance(self, views: list[ConditionedBlock], found: list[Cumulants], alpha: Array) -> Nuisance:
        return Nuisance(0, np.zeros(0), np.zeros((0, 0)), np.zeros((self.problem.kept.shape[1], 0)))

    def nuisance_slopes(self, point: LatentPoint) -> Array:
        """Return the information (A, E) between the nuisance parameters and the covariances' entries."""
        return np.zeros((0, self.structure.groups * point.pairs.count))

    @property
    def allowance(self) -> float:
        """Return the fall in likelihood that is not held against a step, since the cubature's error could cause it."""
        return 0.01 + 1e-4 * sum(len(block.rows) for block in self.blocks if block.slots.shape[1] > 2)

    def profile(self, sigma: Array, beta: Array, alpha: Array, tolerance: float = 1e-3) -> LatentPoint:
        """Maximise over `beta` (1, P) and `alpha`, in which the likelihood is concave, by Newton's method.

        The last step is not evaluated: the scores and the likelihood follow it by their derivatives.
        """
        problem = self.problem
        pairs = self.structure.pairs
        data = self.problem.data
        given = Conditioning(data.missing_index, sigma)
        as_seen = given.weights(pairs)
        views = [block.view(pairs, as_seen) for block in self.blocks]
        best = -np.inf
        step = np.zeros_like(beta)
        own_step = np.zeros_like(alpha)
        for _ in range(STEPS):
            _, scores, quadratic = residuals(data, given, problem.expand(beta[:, None])[:, 0])
            views = [view.at(scores[0]) for view in views]
            weights = as_seen.copy()
            found = [self.cumulants(view, alpha) for view in views]
            nuisance = self.nuisance(views, found, alpha)
            loglik = nuisance.loglik - float(given.logdet[0] + quadratic[0]) / 2
            for view, each in zip(views, found, strict=True):
                loglik += each.log_mass.sum() + (view.stand_in**2 / 2 + np.log(diagonal(view.root))).sum()
                scores[0, view.block.rows] += np.einsum("rk,rkq->rq", each.mean - view.stand_in, view.slopes)
                weights[view.block.rows + 1] -= pairs.pack(view.slopes.mT @ (each.variance @ view.slopes))
            if np.isfinite(best) and not loglik > best - self.allowance:
                step = step / 2
                own_step = own_step / 2
                beta = beta - step
                alpha = alpha - own_step
                continue
            absorbed = nuisance.crossed @ nuisance.inverse
            information = coefficient_information(problem, pairs, weights) - absorbed @ nuisance.crossed.T
            phi, logdet, solved = invert_kept(problem, information)
            gradient = problem.reduce((data.x.mT @ scores).reshape(1, -1, 1))[..., 0]
            step = (gradient - absorbed @ nuisance.gradient) @ phi[0]
            own_step = nuisance.inverse @ nuisance.gradient - step[0] @ absorbed
            decrement = float(gradient[0] @ step[0] + nuisance.gradient @ own_step)
            best = loglik
            beta = beta + step
            alpha = alpha + own_step
            if not (decrement > tolerance and solved[0] and given.positive[0]):
                break
        loglik = loglik + decrement / 2 if solved[0] and given.positive[0] and decrement <= tolerance else -np.inf
        point = LatentPoint(
            problem,
            pairs,
            self.reml,
            sigma,
            given,
            weights,
            beta,
            phi,
            scores=scores * data.seen,
            loglik=loglik - logdet / 2 if self.reml else np.array([loglik]),
            alpha=alpha,
            views=views,
            found=found,
            nuisance=nuisance,
            plain_loglik=loglik,
            decrement=decrement,
        )
        for rows, pulls in point.pulls(step[:, None]):
            point.scores[:, rows] -= pulls[:, :, 0]
        return point

    def derivatives(self, point: LatentPoint, rough: bool = False) -> Derivatives:
        """Return `likelihood.derivatives`, with what the higher cumulants and the nuisance parameters add.

        A row's score for entry l is, about the mean of z, linear with slopes a' D_l A and quadratic with A' D_l A / 2.
        """
        gradient, information, beta_jacobian = derivatives(point, rough)
        pairs = point.pairs
        x = self.problem.data.x[0]
        groups = self.problem.data.groups
        entries = gradient.shape[1]
        curvature = np.zeros((entries, entries))
        by_mean = np.zeros((x.shape[1] * pairs.slots, entries))
        for view, found in zip(point.views, point.found, strict=True):
            k = view.root.shape[1]
            i, j = np.tril_indices(k)
            for rows in chunks(len(view.root), len(i) * max(entries, len(rule(k - 1)[1])), least=1 + 256 // len(i)):
                third, fourth = self.higher(view, found, rows)
                own = view.block.rows[rows]
                slopes = view.slopes[rows]
                linear = groups.placed(pairs.bilinear(point.scores[0, own, None], slopes), own)
                square = pairs.bilinear(slopes[:, i], slopes[:, j]) * np.where(i == j, 0.5, 1)[:, None]
                square = groups.placed(square, own)
                curvature += _flat(square).T @ _flat(fourth @ square / 2 + third.mT @ linear)
                by_mean += _flat(outer(x[own, None], slopes)).T @ _flat(third @ square)
        own_slopes = self.nuisance_slopes(point)
        absorbed = point.nuisance.inverse @ own_slopes
        change = -self.problem.reduce(by_mean[None]) - point.nuisance.crossed @ absorbed
        moved = beta_jacobian - point.phi @ change
        added = change.mT @ moved + beta_jacobian.mT @ change - curvature - curvature.T - own_slopes.T @ absorbed
        return gradient, Hessian.of(information.matrix + added), moved

    def maximise(self, theta: Array, beta: Array, alpha: Array) -> tuple[Local, bool]:
        """Climb from these values. Return the shape at the end, and whether that is a regular maximum."""
        structure = self.structure
        point = self.profile(structure.matrix(theta), beta, alpha, 1.0)
        collapsed = COLLAPSE * point.given.slack[0]
        for turn in range(STEPS):
            rough = turn < ROUGH_STEPS and steps_roughly(point)
            local = examine(point, structure, theta, self.derivatives(point, rough))
            whitened = local.root.solve(local.gradient[..., None])
            decrement = float((whitened**2).sum())
            floor = max(BOUNDARY, collapsed) if local.escape.any() else BOUNDARY
            if not (np.isfinite(point.plain_loglik + decrement) and point.given.slack[0] > floor):
                break
            if decrement + point.decrement**2 < TOLERANCE and not local.escape.any():
                return examine(point, structure, theta, self.derivatives(point)) if rough else local, True
            step = local.root.solve(whitened, transposed=True)[..., 0]
            if decrement < 1e-5:
                step += local.escape
            shorten(structure, theta, step)
            restricted = _restricted_slopes(point)
            for _ in range(HALVINGS):
                beta = point.beta + (local.beta_jacobian @ step[..., None])[..., 0]
                # The scores lag the last inner step in a selection model's own coefficients, so those must settle.
                loose = (1e-12 if len(point.alpha) else 1e-3) + min(decrement / 20, 1)
                ahead = self.profile(structure.matrix(theta + step), beta, point.alpha, loose)
                tilt = (point.pairs.pack(ahead.sigma - point.sigma) * restricted).sum()
                if ahead.plain_loglik - point.plain_loglik + tilt > -self.allowance:
                    break
                step /= 2
            else:
                break
            point = ahead
            theta = theta + step
        return local, False


def _flat(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1])


def _restricted_slopes(point: Point) -> Array:
    """Return REML's part of the gradient, (groups, K). A step is judged by the likelihood plus this plane."""
    groups = point.problem.data.groups
    slopes = np.zeros((groups.count, point.pairs.count))
    if point.reml:
        table = point.leverage_table()
        for rows, x, weights in point.rows(point.pairs.count):
            slopes[groups.of(rows)] += leverages(point.pairs, table, x, weights)[0].sum(axis=0)
    return slopes * point.pairs.half
