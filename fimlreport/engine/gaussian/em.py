"""EM for an unstructured covariance, with Anderson's acceleration, guarded by the likelihood."""

import numpy as np

from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.gaussian.conditioning import Conditioning
from fimlreport.engine.gaussian.likelihood import complete_information, residuals, solve_kept
from fimlreport.engine.gaussian.problem import Problem
from fimlreport.engine.linalg.pairs import Pairs

BOUNDARY = 1e-7  # a covariance is singular when the other slots leave less than this share of one slot's variance
MEMORY = 6
SETTLED = 0.9  # the share of a batch to wait for; Newton's method finishes the rest


class Update:
    """One EM step on states (B, p + groups q, q), which hold the mean's matrix above each group's covariance.

    For REML the residuals are inflated by values / (values - coefficients). That is exact with nothing missing,
    and otherwise a close start.
    """

    def __init__(self, problem: Problem, pairs: Pairs, reml: bool) -> None:
        self.problem = problem
        self.pairs = pairs
        x = problem.data.x
        self.groups = problem.data.groups
        self.gram = self.groups.products(x, x)
        self.is_least_squares = problem.basis is None and self.groups.count == 1
        self.participants = problem.data.missing_index.participants[:, None, None]
        self.inflation = np.ones(len(x))
        if reml:
            values = diagonal(problem.data.together).sum(axis=1)
            self.inflation = np.maximum(values, 1) / np.maximum(values - problem.kept.sum(axis=1), 1)
        if self.is_least_squares:
            ridge = 1e-9 * np.maximum(self.participants, 1) * np.eye(x.shape[2])
            self.projection = np.linalg.inv(self.gram + ridge) @ x.mT

    def __call__(self, state: Array) -> tuple[Array, Array, Array]:
        """Return the next state, and this one's objective and distance from the boundary."""
        problem = self.problem
        data = self.problem.data
        size, _, p = data.x.shape
        q = self.pairs.slots
        given = Conditioning(data.missing_index, state[:, p:].reshape(-1, q, q))
        completed, scores, quadratic = residuals(data, given, state[:, :p])
        if self.is_least_squares:
            shift = self.projection @ completed
        else:
            information = complete_information(problem, self.gram, given.precision)
            gradient = problem.reduce((data.x.mT @ scores).reshape(size, -1, 1))
            shift = problem.expand(solve_kept(problem, information, gradient).mT)[:, 0]
        completed -= data.x @ shift
        squares = self.groups.products(completed * self.inflation[:, None, None], completed) + given.total_spread()
        sigma = np.where(self.participants > 0, squares / self.participants, np.eye(q))
        sigma = sigma if self.pairs.full else sigma * self.pairs.support
        image = np.concatenate([state[:, :p] + shift, sigma.reshape(size, -1, q)], axis=1)
        return image, -(given.logdet + self.inflation * quadratic), given.slack


def expectation_maximisation(problem: Problem, pairs: Pairs, reml: bool, steps: int, tolerance: float) -> Array:
    """Return the covariances (B groups, q, q) after at most `steps` steps. A member at the boundary stays there.

    Each step extrapolates from the last few (Walker and Ni 2011), and is taken back if the likelihood falls.
    """
    update = Update(problem, pairs, reml)
    size, _, p = problem.data.x.shape
    q = pairs.slots
    start = np.concatenate([np.zeros((p, q)), *[np.eye(q)] * update.groups.count])
    state = np.tile(start.ravel(), (size, 1))
    safe = state  # the image of the last good state
    safe_step = np.zeros_like(state)
    best = np.full(size, -np.inf)
    images, changes = np.zeros((2, size, MEMORY, state.shape[1]))
    plain = np.ones(size, bool)  # the state came from EM's own step, with no extrapolation
    stuck = np.zeros(size, bool)
    allowance = 1e-9 * q * np.maximum(problem.data.participants, 1)
    ridge = np.eye(MEMORY)
    for turn in range(steps):
        image, objective, slack = update(state.reshape(size, -1, q))
        image = image.reshape(size, -1)
        step = image - state
        bad = (slack < BOUNDARY) | (~plain & (objective < best - allowance))
        if turn:
            images[:, turn % MEMORY] = image - safe
            changes[:, turn % MEMORY] = step - safe_step
        if bad.any():
            stuck |= bad & plain
            image[bad] = safe[bad]
            step[bad] = safe_step[bad]
            objective[bad] = best[bad]
            images[bad] = changes[bad] = 0
        safe = image
        safe_step = step
        best = objective
        plain = bad | (turn == 0)
        if np.count_nonzero(stuck | (np.abs(step).max(axis=1) < tolerance * slack)) >= SETTLED * size:
            break
        gram = changes @ changes.mT
        mix = np.linalg.solve(gram + ridge * (1e-10 * gram + 1e-300), changes @ step[..., None])
        state = image - (mix.mT @ images)[:, 0]
    sigma = safe.reshape(size, -1, q)[:, p:].reshape(-1, q, q)
    return np.asarray((sigma + sigma.mT) / 2)
