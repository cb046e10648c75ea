"""Corrections for a slot whose values are few beside the number of slots that predict its missing ones.

One raises the variance and the other caps the degrees of freedom. Neither does anything when nothing is missing, or in
a study with many values for each slot.
"""

from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.inference.satterthwaite import group_shares

HANDFUL = 10  # with fewer df than this to spare, a slot's df are capped at those
FEWEST_SPARE = 3  # df that a group must have to spare at a slot, to have a covariance of its own there
SPARE_PER_PREDICTING_SLOT = 0.6  # and for each slot that predicts it
TOLERATED = 0.05  # a variance that is too small by this share costs a 95% interval half a point of coverage


def count_predicting_slots(together: Array, support: Mask | bool = True) -> Array:
    """Count the slots that predict each slot, (..., q), from the participants who have each pair (..., q, q).

    A slot is predicted by those that someone has in its place, and with which its covariance is in the `support`.
    """
    return np.asarray(((diagonal(together)[..., None, :] > together) & (together > 0) & support).sum(axis=-1), float)


def supports_own_covariance(residual_df: Array, regressors: Array, borrowed: Array) -> Mask:
    """Say whether a group can fit its own regression of a slot on so many `regressors`, `borrowed` of them predicting.

    With fewer df to spare, its own slopes would make the interval wider than that of the slot's values alone.
    """
    return np.asarray(
        (residual_df - regressors >= FEWEST_SPARE) & (residual_df - borrowed >= SPARE_PER_PREDICTING_SLOT * borrowed)
    )


def df_cap(spare: Array, least: Array | float = 0) -> Array:
    """Return the most df for a slot with so many to `spare`: those, or `least`, if a handful; else infinity."""
    return np.where(spare < HANDFUL, np.maximum(spare, least), np.inf)


def variance_factor(shortfall: Array) -> Array:
    """Return 1 + `shortfall`. A small one is phased in, so that an ordinary study keeps the likelihood's own errors."""
    return np.asarray(1 + np.clip(2 * (shortfall - TOLERATED), 0, np.maximum(shortfall, 0)))


@dataclass(frozen=True)
class SmallSample:
    """What the predicting slots cost c contrasts, (B, c).

    The variance that missing values add is proportional to a slot's residual variance given the slots that predict it.
    The likelihood divides that sum of squares by the slot's residual df, though fitting those slopes leaves fewer to
    spare. So it is understated by the share `excess`.
    """

    excess: Array
    most_df: Array  # Satterthwaite's are too many for a handful of values

    @classmethod
    def of(cls, solution: Solution, contrasts: Array, concerns: Mask, ridge: float) -> "SmallSample":
        """Work out the cost for `contrasts` (B, c, P) in standard units, given the slots each `concerns` (c, q)."""
        residual, spare = _residual_and_spare(solution)
        excess = np.maximum(residual / np.maximum(spare, 1) - 1, 0)
        caps = df_cap(spare, np.clip(residual, 1, 3 if ridge else 1))
        if excess.max() <= TOLERATED and np.isinf(caps).all():
            return cls(np.zeros(contrasts.shape[:2]), np.full(contrasts.shape[:2], np.inf))
        shares = group_shares(solution, contrasts)
        with np.errstate(divide="ignore"):  # groups with slopes of their own add up their df as in Welch's test
            most = np.where(solution.structure.differs_by_group(), 1 / (shares**2 @ (1 / caps)), caps[:, :1])
        return cls((concerns * (shares @ excess)).max(axis=2), np.where(concerns, most, np.inf).min(axis=2))

    def factor(self, fraction_missing: Array) -> Array:
        """Return the factor for the contrasts' variances, given their fractions of missing information."""
        return variance_factor(self.excess * np.nan_to_num(fraction_missing, neginf=0))


def _residual_and_spare(solution: Solution) -> tuple[Array, Array]:
    """Return the df of each slot's regression on the predictors, and on its predicting slots too, each (B, groups, q).

    A slot that no other predicts, or one under a structure with few parameters, has all df to spare.
    """
    problem = solution.problem
    structure = solution.structure
    own = structure.differs_by_group()
    support = structure.pairs.support
    residual = np.where(own, problem.group_df, problem.residual_df[:, None])
    count = np.where(
        own,
        count_predicting_slots(solution.together_by_group, support),
        count_predicting_slots(solution.together, support)[:, None],
    )
    return residual, np.where((count > 0) & structure.has_free_slopes, residual - count, np.inf)
