"""Fewer degrees of freedom for a slot whose values are few beside the slots that it borrows from.

Both rules leave the df alone when nothing is missing, and in a study with many values for each slot.
"""

import numpy as np
from scipy.special import stdtridf, stdtrit

from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.inference import spare_df
from fimlreport.engine.solution import Solution

HANDFUL = 10  # with fewer df than this to spare, a slot's df are capped at those
TOLERATED = 0.05  # a variance that is too small by this share costs a 95% interval half a point of coverage
QUANTILE = 0.975  # of the t distribution, at which fewer df make up for too small a variance


def _residual_and_spare(solution: Solution, slots: int) -> tuple[Array, Array]:
    """(B, slots) twice: the df of each slot's regression on the predictors, and on its lenders too.

    Copies of the slots for covariance groups are added up. A structure with few parameters has all df to spare.
    """
    spare, residual = np.where(diagonal(solution.together) > 0, spare_df(solution), 0), solution.problem.residual_df
    spare = spare if solution.structure.is_entries else np.full_like(spare, np.inf)
    return residual.reshape(len(spare), -1, slots).sum(axis=1), spare.reshape(len(spare), -1, slots).sum(axis=1)


def cautious_df(df: Array, shortfall: Array, solution: Solution, concerns: Mask, ridge: float) -> Array:
    """(B, c): `df` widened for the `shortfall` in the variance, and then capped."""
    return np.minimum(widened_df(df, shortfall), df_cap(solution, concerns, ridge))


def df_cap(solution: Solution, concerns: Mask, ridge: float) -> Array:
    """(B, c): the most df for contrasts that concern these slots (c, q). Satterthwaite's are too many for a handful."""
    residual, spare = _residual_and_spare(solution, concerns.shape[1])
    most = np.where(spare < HANDFUL, np.maximum(spare, np.minimum(residual, 3 if ridge else 1)), np.inf)
    return np.asarray(np.where(concerns, most[:, None], np.inf).min(axis=2))


def overfit(solution: Solution, concerns: Mask) -> Array:
    """(B, c): by what share the variance that is due to missing values is understated.

    That variance is proportional to a slot's residual variance given its lenders. The likelihood divides that sum of
    squares by the residual df, though fitting the lenders' slopes leaves only the spare ones.
    """
    residual, spare = _residual_and_spare(solution, concerns.shape[1])
    return np.asarray((concerns * np.maximum(residual / np.maximum(spare, 1) - 1, 0)[:, None]).max(axis=2))


def widened_df(df: Array, shortfall: Array) -> Array:
    """The df whose 95% interval is as wide as if the variance were larger by `shortfall`, less what is tolerated."""
    short, df = (shortfall > TOLERATED) & (df > 1), df.copy()
    wanted = stdtrit(df[short], QUANTILE) * np.sqrt(1 + shortfall[short] - TOLERATED)
    df[short] = np.maximum(stdtridf(QUANTILE, wanted), 1)
    return df
