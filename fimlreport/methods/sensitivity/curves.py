"""Delta curves that pass through a method's own estimate, variance and degrees of freedom at delta = 0."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import Shift, at_slot
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array
from fimlreport.models.rows import slot_values
from fimlreport.results.estimates import KEYS
from fimlreport.results.sensitivity import Curves


def nearest_root(grid: Iterable[float], root_between: Callable[[float, float], float]) -> float:
    """Search the grid's spans outward from zero, and return the root that is nearest zero, or NaN if there is none.

    `root_between` takes a span's ends to its root, or to infinity if it has none.
    """
    nearest = np.inf
    for span in sorted(pairwise(sorted({0.0, *grid})), key=lambda span: min(map(abs, span))):
        if min(map(abs, span)) < abs(nearest):
            nearest = min(nearest, root_between(*span), key=abs)
    return nearest if np.isfinite(nearest) else np.nan


def shift_sizes(shifts: Sequence[Shift], steps: Array, drawn: Mapping[str, Array] | None = None) -> tuple[Array, Array]:
    """Count the values that each shift moves at each slot (K, q), and the deltas that they move by on average.

    `drawn` holds imputations (B, n) of the columns that say who is shifted. A count is then their mean, rounded up.
    """
    counts, totals = np.zeros((2, len(shifts), steps.shape[1]))
    for place, shift in enumerate(shifts):
        factor = np.abs(shift.factor(drawn))
        for slot in range(steps.shape[1]):
            d = at_slot(factor, steps, slot)
            counts[place, slot] = np.count_nonzero(d) / len(d)
            totals[place, slot] = d.sum() / len(d)
    return np.ceil(counts), np.divide(totals, counts, out=np.ones_like(totals), where=counts > 0)


def anchored(
    design: Design,
    anchor: pd.DataFrame,
    method: str,
    shifts: Sequence[Shift],
    terms: Array,
    sized: tuple[Array, Array],
    sds: Array,
) -> Curves:
    """Return a curve for each shift and each row of `anchor` that is a term at one slot, in `anchor`'s order.

    `terms` (3, K, c) are from `DeltaResponses.pooled`, `sized` is from `shift_sizes`, and `sds` (q,) are
    the residual SDs.
    """
    panel = design.panel
    names = list(slot_values(design.by_baseline[0]))
    places = {label: place for place, label in enumerate((*slot, name) for slot in panel.slots for name in names)}
    found = np.array([places.get(label, -1) for label in zip(*(anchor[key].tolist() for key in KEYS), strict=True)])
    row = found[found >= 0]
    slot = row // len(names)
    counts, sizes = sized
    return _curves(
        panel, anchor[found >= 0], method, shifts, terms[..., row], counts[:, slot], sizes[:, slot], sds[slot]
    )


def anchored_across(
    panel: Panel, anchor: pd.DataFrame, shifts: Sequence[Shift], terms: Array, sized: tuple[Array, Array], sds: Array
) -> Curves:
    """Return the curves of rows that span an outcome's visits. `terms` has an entry for each row of `anchor`."""
    counts, sizes, sds = (each.reshape(*each.shape[:-1], len(panel.outcomes), -1) for each in (*sized, sds))
    total = counts.sum(axis=2)
    outcome = [panel.outcomes.index(name) for name in anchor["outcome"]]
    size = np.where(total > 0, (counts * sizes).sum(axis=2) / np.maximum(total, 1), 1)
    sd = np.sqrt(pd.DataFrame(sds**2).mean(axis=1).to_numpy())
    return _curves(panel, anchor, "delta", shifts, terms, total[:, outcome], size[:, outcome], sd[outcome])


def _curves(
    panel: Panel,
    rows: pd.DataFrame,
    method: str,
    shifts: Sequence[Shift],
    terms: Array,
    counts: Array,
    sizes: Array,
    sd: Array,
) -> Curves:
    """Build curves that keep `rows`' index, from `terms` (3, K, rows), `counts` and `sizes` (K, rows) and `sd`."""
    row, shift = np.divmod(np.arange(len(rows) * len(shifts)), len(shifts))
    rows = rows.iloc[row]
    slope, cross, slope_variance = terms[:, shift, row]
    slope_variance = np.maximum(slope_variance, 0)
    # Where a formula shares effects between visits, the anchor's variance may be less than one visit's own. The
    # correlation that `cross` stands for must still be under 1, or the variance would go negative.
    most = 0.99 * rows["se"].to_numpy() * np.sqrt(slope_variance)
    table = rows.assign(
        method=method,
        shifted=np.array([each.label for each in shifts], object)[shift],
        slope=slope,
        cross=np.clip(cross, -most, most),
        slope_variance=slope_variance,
        values_shifted=counts[shift, row].astype(int),
        residual_sd=sd[row],
        delta_per_sd=sd[row] / sizes[shift, row],
    )
    return Curves(panel, {each.label: each for each in shifts}, table)
