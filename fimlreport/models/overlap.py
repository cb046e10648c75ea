"""What a further column can say about a slot: nothing about a level at which nobody has that slot.

The slope on such a level is not identified, and a model that holds it can give the missing values any mean.
"""

from dataclasses import replace

import numpy as np

from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares

SMALL_SHARE = 0.05  # of the participants: so few at such levels can move an estimate little


def beyond_seen(variable: Variable, seen: Mask, least: int) -> Mask:
    """Mark the cells (n, q) whose participant has a level at which nobody has `seen` (n, q) the slot.

    A number counts as levels only where all who have the slot share one value of it. A slot that no more than `least`
    have along with the column shows nothing either way.
    """
    values = variable.values[:, 0]
    known = ~np.isnan(values)
    beyond = np.zeros(seen.shape, bool)
    for slot, rows in enumerate(seen.T & known):
        own = values[rows]
        if len(own) > least and (variable.levels or own.min() == own.max()):
            beyond[:, slot] = known & ~np.isin(values, own)
    return beyond


def within_seen(variable: Variable, seen: Mask, least: int) -> Variable | None:
    """Merge any level that is `beyond_seen` into the commonest other one. Return None if that leaves a constant."""
    beyond = beyond_seen(variable, seen, least).any(axis=1)
    if not beyond.any():
        return variable
    values = variable.values[:, 0]
    kept, counts = np.unique(values[~beyond & ~np.isnan(values)], return_counts=True)
    if len(kept) < 2:
        return None
    return replace(variable, values=np.where(beyond, kept[counts.argmax()], values)[:, None])


def aliased(x: Array, columns: Array, seen: Mask) -> bool:
    """Say whether `columns` (n, k) follow from the features x among those who have some slot, but not among all.

    Treatment received is such a column, if all who stopped it lack the outcome.
    """
    known = ~np.isnan(columns).any(axis=1)
    whole = np.column_stack([x, columns])[known]
    whole = whole @ standardiser(whole)

    def added(rows: Array) -> int:
        return int(LeastSquares(rows).kept[x.shape[1] :].sum())

    everyone = added(whole)
    return any(added(whole[rows]) < everyone for rows in seen[known].T if rows.sum() > 2 * whole.shape[1])
