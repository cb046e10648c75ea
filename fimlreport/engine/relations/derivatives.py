"""The delta method for functions of a fit's covariance, and the sandwich that can stand in for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.inference.sandwich import by_participant, influence
from fimlreport.engine.inference.satterthwaite import Gradients, observed_covariance

LEAST_LEFT = 0.2  # of an estimate's information without any one unit, which bounds what `jackknifed` makes of a move


@dataclass(frozen=True)
class CovarianceGradients:
    """How c functions move with a covariance S: each by the sum of left' dS right over r pairs of vectors.

    Both arrays are (B, c, r, k). A correlation needs two pairs and a slope one, where a matrix would need k by k.
    """

    left: Array
    right: Array

    def through(self, loadings: Array) -> "CovarianceGradients":
        """Restate gradients by A' S A as gradients by S, for the `loadings` A (q, k)."""
        return CovarianceGradients(self.left @ loadings.T, self.right @ loadings.T)

    def by_entry(self, solution: Solution, weights: Array) -> csr_array:
        """Return the gradients (B c, E) by the fit's entries, where S sums its groups' with these `weights`.

        A function of a few slots has a few entries, however many slots the fit has.
        """
        scale = solution.problem.scale[:, None, None]
        pairs = solution.point.pairs
        left, right = (np.reshape(each * scale, (-1, *each.shape[2:])) for each in (self.left, self.right))
        involved = ((left != 0) | (right != 0)).any(axis=1)
        slots = np.argsort(~involved, axis=1, kind="stable")[:, None, : involved.sum(axis=1).max()]
        products = np.take_along_axis(left, slots, 2).mT @ np.take_along_axis(right, slots, 2)
        places = pairs.unpack(np.arange(float(pairs.count)))[slots.mT, slots].astype(np.intp)
        groups = np.flatnonzero(weights)[:, None, None, None]
        rows, columns = np.broadcast_arrays(np.arange(len(left))[:, None, None], places + pairs.count * groups)
        shape = (len(left), len(weights) * pairs.count)
        return csr_array(((weights[groups] * products).ravel(), (rows.ravel(), columns.ravel())), shape)


def as_gradients(solution: Solution, by_entry: csr_array, contrasts: Array) -> Gradients:
    """Join the gradients of c functions by the entries (B c, E) and by the coefficients (B, c, P)."""
    by_parameter = solution.local.chain(by_entry.toarray().reshape(*contrasts.shape[:2], -1))
    return Gradients(contrasts, by_parameter + contrasts @ solution.local.beta_jacobian)


class SparseDeltaMethod:
    """`delta_variance` for very many functions of a single fit, each of which depends on few of its entries.

    With e the gradient by the parameters and c that by the coefficients, it is e' inv(H) e + 2 e' inv(H) G' c + c' V c.
    Inverting H's factors once makes each function's part a sum of a few of their columns.
    """

    def __init__(self, solution: Solution) -> None:
        root = solution.local.root
        self._jacobian = solution.local.jacobian
        self._inverses = [np.ascontiguousarray(dtrtri(factor, lower=1)[0].T) for factor in root.factors[0]]
        by_block = np.split(root.basis[0] * np.sqrt((1 + root.stretch[0]) ** 2 - 1), len(self._inverses))
        self._coupling = np.vstack([inverse @ part for inverse, part in zip(self._inverses, by_block, strict=True)])
        self._solution = solution

    @cached_property
    def _with_coefficients(self) -> tuple[Array, Array]:
        """inv(H) G' and V."""
        solution = self._solution
        crossed = solution.local.root.solve(solution.whitened_beta_jacobian, transposed=True)
        return crossed[0], observed_covariance(solution)[0]

    def variances(self, by_entry: csr_array, contrasts: Array) -> Array:
        """Return the variances (c,), from the gradients by the entries (c, E) and by the coefficients (c, P)."""
        gradients = by_entry if self._jacobian is None else csr_array(by_entry @ self._jacobian[0].T)
        coupled = gradients @ self._coupling
        variances = np.vecdot(coupled, coupled)
        for place, inverse in enumerate(self._inverses):
            own = gradients[:, place * len(inverse) : (place + 1) * len(inverse)]
            if own.nnz:
                whitened = own @ inverse
                variances += np.vecdot(whitened, whitened)
        if contrasts.any():
            crossed, covariance = self._with_coefficients
            variances += np.vecdot(2 * (gradients @ crossed) + contrasts @ covariance, contrasts)
        return np.asarray(variances)


def by_cluster(moves: Array, cluster: Index | None) -> Array:
    """Sum the participants' `moves` (..., n) within each `cluster` (n,). With no clusters, each is their own."""
    if cluster is None:
        return moves
    labels = np.unique(cluster, return_inverse=True)[1]
    members = csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    return np.asarray(moves.reshape(-1, len(labels)) @ members).reshape(*moves.shape[:-1], -1)


def empirical_moves(solution: Solution, gradients: Gradients, cluster: Index | None) -> Array:
    """Return how far each participant or cluster moves c functions of a single fit, (c, units).

    The moves' cross-products are the sandwich covariance on the observed information, as lavaan's MLR has it.
    """
    point = by_participant(solution)
    direct, indirect = influence(solution, point, gradients.by_parameter)
    return by_cluster((direct @ point.phi @ gradients.contrasts.mT + indirect)[0].T, cluster)


def jackknifed(moves: Array, information: Array) -> Array:
    """Return about how far leaving each unit out would move an estimate, scaled as the jackknife scales it.

    A unit pulls the estimate toward itself by its share of the `information` (..., units), and its part of the mean.
    The plain `moves` are too small by that much, which matters with few clusters.
    """
    units = np.maximum(np.count_nonzero(information, axis=-1, keepdims=True), 2)
    with np.errstate(all="ignore"):
        leverage = information / information.sum(axis=-1, keepdims=True) + 1 / units
    return np.asarray(moves * np.sqrt(1 - 1 / units) / np.maximum(1 - leverage, LEAST_LEFT))


def empirical_df(moves: Array) -> Array:
    """Return Satterthwaite's df for the sum of the squared `moves` (..., units), from how much those squares vary.

    They are at most the units less one, of which only those that move the estimate count.
    """
    squares = moves**2
    units = np.count_nonzero(squares, axis=-1)
    total = squares.sum(axis=-1)
    with np.errstate(all="ignore"):
        spread = np.maximum((squares**2).sum(axis=-1) - total**2 / units, 0)
        return np.asarray(np.minimum(2 * total**2 / spread, units - 1))
