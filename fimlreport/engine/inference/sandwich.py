"""Each participant's influence on the coefficients, and the sandwich covariance that sums it by cluster."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from fimlreport.engine.arrays import Array, Index, outer
from fimlreport.engine.censored.latent import LatentSolution
from fimlreport.engine.gaussian.conditioning import Conditioning
from fimlreport.engine.gaussian.likelihood import Point, leverages, phi_root, residuals
from fimlreport.engine.gaussian.patterns import uncompressed
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.regression.robust import bell_mccaffrey_moments, leverage_inflation

LEVERAGE_CELLS = 2e7  # clusters times coefficients squared, past which a plain factor corrects the sandwich


def by_participant(solution: Solution) -> Point:
    """Return the fitted point with one row for each participant."""
    if isinstance(solution, LatentSolution):
        return solution.by_participant()
    problem = solution.problem
    point = solution.point
    x = np.broadcast_to(problem.features(solution.x), (*solution.y.shape[:2], solution.x.shape[2]))
    data = uncompressed(solution.residuals / problem.scale[:, None], x, solution.groups)
    given = Conditioning(data.missing_index, point.sigma)
    _, scores, _ = residuals(data, given, np.zeros_like(solution.mean_matrix))
    weights = given.weights(point.pairs)
    return replace(point, problem=replace(problem, data=data), given=given, weights=weights, scores=scores * data.seen)


def influence(solution: Solution, point: Point, by_parameter: Array | None = None) -> tuple[Array, Array]:
    """Return Z_i' a_i and G inv(H) (s_i + G' Z_i' a_i), both (B, n, P), where s_i is the covariance's score.

    `point` is `by_participant(solution)`. Participant i moves the coefficients by Phi times the first plus the second.
    For c other functions of the parameters, their `by_parameter` (B, c, T) takes the place of the first G.
    """
    pairs = point.pairs
    local = solution.local
    groups = point.problem.data.groups
    whitened = solution.whitened_beta_jacobian if by_parameter is None else local.root.solve(by_parameter.mT)
    response = local.root.solve(whitened, transposed=True)
    size, _, count = response.shape
    by_entry = local.entries(response.mT).mT.reshape(size, groups.count, pairs.count, count)
    by_coefficient = local.beta_jacobian @ response
    table = point.leverage_table() if point.reml else None
    direct, indirect = (np.empty((*solution.y.shape[:2], width)) for width in (point.beta.shape[1], count))
    for rows, x, weights in point.rows(pairs.count):
        scores = point.scores[:, rows]
        spread = scores[..., pairs.i] * scores[..., pairs.j] - weights
        if table is not None:
            spread += leverages(pairs, table, x, weights)
        direct[:, rows] = point.problem.reduce(outer(x, scores).mT).mT
        indirect[:, rows] = (spread * pairs.half) @ by_entry[:, groups.of(rows)] + direct[:, rows] @ by_coefficient
    return direct, indirect


@dataclass(frozen=True)
class Sandwich:
    """Each cluster's influence on a single fit's coefficients, in standard units, and what its df need."""

    clusters: Index  # (C,) the labels of those that have a value
    influence: Array  # (C, P)
    root: Array  # (P, P) of Phi
    leverage: tuple[Array, Array] | None  # eigenvalues (C, P) and vectors (C, P, P) of each cluster's leverage

    def moves(self, contrasts: Array) -> tuple[Array, Array]:
        """Return how far each cluster moves each of `contrasts` (1, c, P), as (1, C, c), and the df (1, c)."""
        return self.influence @ contrasts.mT, self.df(contrasts)

    def df(self, contrasts: Array) -> Array:
        """Return Bell and McCaffrey's (2002) df for contrasts (1, c, P) or, with no leverages, clusters less one."""
        if self.leverage is None:
            return np.full(contrasts.shape[:2], len(self.influence) - 1.0)
        values, vectors = self.leverage
        along = vectors.mT @ (contrasts[0] @ self.root).T
        inflation = leverage_inflation(values)[..., None]
        # What one cluster alone determines leaves no residual to show its variance.
        unseen = (along**2 * (inflation == 0)).sum(axis=(0, 1)) > 1e-6 * (along[0] ** 2).sum(axis=0)
        along *= inflation
        sizes = (values[..., None] * along**2).sum(axis=1).T
        mean, squares = bell_mccaffrey_moments(sizes, (vectors @ (values[..., None] * along)).transpose(2, 0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(unseen, np.nan, mean**2 / squares)[None]


def sandwich(solution: Solution, cluster: Index | None, small_sample: bool) -> Sandwich:
    """Return the sandwich on the observed information of all parameters (lavaan's MLR), for a batch of one.

    With `small_sample`, each cluster's score is inflated by its leverage (CR2; Bell and McCaffrey 2002).
    """
    point = by_participant(solution)
    n = solution.y.shape[1]
    used = np.flatnonzero(~np.isnan(solution.y[0]).all(axis=1))
    present, labels = np.unique(used if cluster is None else cluster[used], return_inverse=True)
    total = csr_array((np.ones(len(used)), (labels, used)), shape=(labels.max(initial=0) + 1, n))
    direct, indirect = (total @ part[0] for part in influence(solution, point))
    clusters, count = direct.shape
    root = phi_root(point)[0]
    whitened = direct @ root
    leverage = None
    factor = 1.0
    if small_sample and clusters * count**2 <= LEVERAGE_CELLS:
        blocks = np.zeros((clusters, count * count))
        by_row = total.tocsc()
        means = point.problem.expand(root.T[None])[0]
        for rows, pulls in point.pulls(root.T[None]):
            fitted = np.einsum("rp,cpq->rqc", point.problem.data.x[0, rows], means)
            part = by_row[:, np.arange(n)[rows]].tocsr()
            touched = np.flatnonzero(np.diff(part.indptr))
            blocks[touched] += part[touched] @ (pulls[0] @ fitted).reshape(len(fitted), -1)
        values, vectors = leverage = np.linalg.eigh(blocks.reshape(clusters, count, count))
        whitened = (vectors @ (leverage_inflation(values)[..., None] * (vectors.mT @ whitened[..., None])))[..., 0]
    elif small_sample:
        factor = clusters / max(clusters - count / solution.y.shape[2], 1)
    return Sandwich(present, np.sqrt(factor) * (whitened @ root.T + indirect), root, leverage)
