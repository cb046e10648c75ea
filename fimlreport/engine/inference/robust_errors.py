"""Standard errors that do not rest on the fitted covariance being right for every participant.

Each participant's influence on a contrast is inflated for its own leverage, as HC2 does for least squares (MacKinnon
and White 1985). The df are Bell and McCaffrey's (2002), with the leverage between two participants approximated from
each one's own. With nothing missing, the errors equal HC2's; for two groups' means they and the df are Welch's, or the
df are fewer. Unlike `sandwich`, this takes a batch, and needs no matrix for each participant.
"""

import numpy as np
from scipy.sparse import csr_array

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.gaussian.likelihood import Point, mean_variances
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.inference.sandwich import by_participant, influence
from fimlreport.engine.regression.least_squares import Regressions

ALONE = 1 - 1e-6  # the leverage of a participant who alone determines a contrast, and so leaves no residual


class Robust:
    """The robust errors of a fit whose participants fall into `strata` (n,), from zero, that may differ in spread."""

    def __init__(self, solution: Solution, strata: Index) -> None:
        self._solution = solution
        self._point = by_participant(solution)
        self._strata = np.eye(strata.max() + 1)[strata]
        self._direct, self._indirect = influence(solution, self._point)

    def moves(self, contrasts: Array, by_parameter: Array | None = None) -> tuple[Array, Array]:
        """Return how far each participant moves each of `contrasts` (B, c, P), as (B, n, c), and the df (B, c).

        The variance is the sum of the moves' squares. `by_parameter` is as in `Gradients`, for functions that depend on
        the covariance itself. The df are NaN for one that depends on nothing else.
        """
        directions = contrasts @ self._point.phi
        if by_parameter is None:
            indirect = self._indirect @ contrasts.mT
        else:
            indirect = influence(self._solution, self._point, by_parameter)[1]
        expected, taken = _expected_and_taken(self._point, directions)
        return inflated_moves(self._direct @ directions.mT, indirect, expected, taken, self._strata)


def inflated_moves(
    direct: Array, indirect: Array, expected: Array, taken: Array, strata: Array, of_blocks: bool = False
) -> tuple[Array, Array]:
    """Return each participant's influence (B, n, c) with its `direct` part inflated for leverage, and the df (B, c).

    `expected` is the model's variance of the direct part, of which fitting has `taken` some. `strata` (n, s) marks
    those who may differ in spread. One who leaves no residual gets the model's variance. That lacks a block's own
    drift, so `of_blocks` it is scaled as the other blocks' are, and has their df. With no others it is NaN.
    """
    expected = np.where(expected > 1e-12 * expected.sum(axis=1, keepdims=True), expected, 0)
    leverage = taken / np.where(expected > 0, expected, np.inf)
    alone = leverage > ALONE
    spare = np.where(alone, np.inf, 1 - leverage)
    moves = np.where(alone, np.sqrt(expected), direct / np.sqrt(spare) + indirect)
    if of_blocks and alone.any():
        others, expected = moves * ~alone, expected * ~alone
        with np.errstate(all="ignore"):
            ratio = np.where(expected.any(axis=1), (others**2).sum(axis=1) / expected.sum(axis=1), np.nan)
        df = _df(*(strata.T @ each for each in (others**2, expected, expected**2 / spare)))
        return np.where(alone, moves * np.sqrt(ratio)[:, None], moves), df
    return moves, _df(*(strata.T @ each for each in (moves**2, expected, expected**2 / spare)))


def by_clusters(fit: Regressions, y: Array, cluster: Index) -> tuple[Array, Array]:
    """Return the variances and df (B, c) of the regressions of y (B, n), with only each `cluster` (n,) independent."""
    x = fit.regressors.x
    seen = ~np.isnan(y)
    members = csr_array((np.ones(len(cluster)), (np.arange(len(cluster)), cluster)))
    residuals = np.where(seen, y - fit.coefficients @ x.T, 0)
    direct, expected, taken = np.empty((3, len(y), members.shape[1], len(fit.regressors.contrasts)))
    for place, contrast in enumerate(fit.regressors.contrasts):
        weights = seen * (fit.inverse @ contrast @ x.T)
        pulled = np.stack([(weights * column) @ members for column in x.T], axis=2)
        direct[..., place] = (weights * residuals) @ members
        expected[..., place] = weights**2 @ members * fit.variance[:, None]
        taken[..., place] = np.vecdot(pulled @ fit.inverse, pulled) * fit.variance[:, None]
    moves, df = inflated_moves(direct, 0 * direct, expected, taken, np.ones((members.shape[1], 1)), of_blocks=True)
    return (moves**2).sum(axis=1), df


def _df(squares: Array, expected: Array, uncertainty: Array) -> Array:
    """Return the fewer of the df if all strata had the fitted spread, and Welch's, which takes each one's own."""
    with np.errstate(all="ignore"):
        as_fitted = expected.sum(axis=1) ** 2 / uncertainty.sum(axis=1)
        welch = squares.sum(axis=1) ** 2 / np.nansum(uncertainty * (squares / expected) ** 2, axis=1)
    return np.asarray(np.minimum(as_fitted, welch))


def _expected_and_taken(point: Point, directions: Array) -> tuple[Array, Array]:
    """Return the model's variance of u' Z_i' a_i for each direction u, and the part that fitting takes, (B, n, c)."""
    means = point.problem.expand(directions)
    table = point.leverage_table()
    q = point.pairs.slots
    size, count, p, _ = means.shape
    x = point.problem.data.x
    by_feature = means.swapaxes(1, 2).reshape(size, p, count * q)
    expected, taken = np.empty((2, size, x.shape[1], count))
    for rows, pulls in point.pulls(directions):
        expected[:, rows] = np.einsum("brcq,brcq->brc", pulls, (x[:, rows] @ by_feature).reshape(pulls.shape))
        fitted_covariance = mean_variances(table, x[:, rows], q)
        taken[:, rows] = np.einsum("brcq,brcq->brc", pulls @ fitted_covariance, pulls)
    return expected, taken
