"""How a contrast's variance would fall if missing values were measured, before they are.

Given a participant's seen values, a missing one is normal with mean m and variance s, and adds g g' to the
information, where g is m's gradient over sqrt(s). With u the row of I - S W for its slot, m moves by Z' u with the
coefficients and by u' D_k a with the covariance. That second part is why a value counts for more where the seen ones
are extreme. Parameters are whitened, so that today's information is the identity.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fimlreport.engine.arrays import Array, Index, Mask, chunks, outer
from fimlreport.engine.gaussian.likelihood import phi_root
from fimlreport.engine.gaussian.row_groups import RowGroups
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.inference.sandwich import by_participant


class VarianceReduction:
    """The variance of a fit's `contrast` (P,), in the caller's units, as the `wanted` (n, q) values are measured."""

    def __init__(self, solution: Solution, contrast: Array, wanted: Mask) -> None:
        point = by_participant(solution)
        local = solution.local
        self.people = np.flatnonzero(wanted.any(axis=1))
        self.wanted = wanted[self.people]  # and not yet measured
        self._solution = solution
        self._sigma = point.sigma
        self._groups = RowGroups(solution.groups.label[self.people], solution.groups.count)
        self._x = point.problem.data.x[0, self.people]
        self._scores = point.scores[0, self.people]
        weights = point.pairs.unpack(point.weights[point.problem.data.owner[0, self.people]])
        self._unexplained = np.eye(point.pairs.slots) - self._sigma[self._groups.label] @ weights  # (m, q, q)

        count = local.theta.shape[1]
        # How each whitened parameter moves the coefficients (D, P) and the covariance's entries (T, E).
        self._coefficients = np.concatenate([phi_root(point)[0].T, solution.whitened_beta_jacobian[0]])
        self._entries = local.entries(local.root.solve(np.eye(count)[None]))[0]
        self._target = self._coefficients @ (contrast @ solution.problem.to_raw[0])
        self._information = np.eye(len(self._target))
        self._direction = self._target  # the information's inverse times the target

    @property
    def variance(self) -> float:
        return float(self._target @ self._direction)

    def gains(self, blocks: list[Index]) -> Array:
        """Return the first-order fall in variance, (m, blocks), from measuring what is wanted of each block."""
        problem = self._solution.problem
        pairs = self._solution.point.pairs
        direction = self._direction
        mean = problem.expand((direction @ self._coefficients)[None, None])[0, 0]
        entries = direction[len(direction) - len(self._entries) :] @ self._entries
        by_covariance = self._groups.times(self._scores[None], pairs.unpack(entries.reshape(-1, pairs.count)))[0]
        moves = np.einsum("mjq,mq->mj", self._unexplained, self._x @ mean + by_covariance) * self.wanted
        gains = np.zeros((len(moves), len(blocks)))
        for place, slots in enumerate(blocks):
            who = np.flatnonzero(self.wanted[:, slots].any(axis=1))
            cells = np.ix_(who, slots)
            wanted = self.wanted[cells]
            move = moves[cells][..., None]
            spread = self._unexplained[cells] @ self._sigma[:, :, slots][self._groups.label[who]]
            spread = np.where(wanted[:, :, None] & wanted[:, None], spread, np.eye(len(slots)))
            solved = move / spread if len(slots) == 1 else np.linalg.solve(spread, move)
            gains[who, place] = (move * solved).sum(axis=(1, 2))
        return gains

    def measure(self, cells: Mask) -> None:
        """Count these values (m, q) as seen, at their conditional means."""
        problem = self._solution.problem
        pairs = self._solution.point.pairs
        for slot in np.flatnonzero(cells.any(axis=0)):
            everyone = np.flatnonzero(cells[:, slot])
            for part in chunks(len(everyone), len(self._target), least=256):
                who = everyone[part]
                own = self._unexplained[who]
                spread = np.vecdot(own, self._sigma[self._groups.label[who], None, slot])
                u = own[:, slot] / np.sqrt(spread[:, slot, None])
                gradients = problem.reduce(outer(self._x[who], u).T[None])[0].T @ self._coefficients.T
                by_entry = self._groups.placed(pairs.traces(u[:, :, None] * self._scores[who, None]), who)
                gradients[:, gradients.shape[1] - len(self._entries) :] += by_entry @ self._entries.T
                self._information += gradients.T @ gradients
                self._unexplained[who] = own - (spread / spread[:, slot, None])[:, :, None] * own[:, None, slot]
        self.wanted &= ~cells
        self._direction = np.asarray(cho_solve(cho_factor(self._information, check_finite=False), self._target))
