"""The variance that a binary outcome's residuals fail to show where a group has few events.

A group with no events has no spread, yet its proportion is far from certain. Such a group is given at least the
variance that it would have with one more value of each kind (Agresti and Caffo 2000).
"""

import numpy as np

from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.schedule import baseline_names
from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Index, sums_by
from fimlreport.engine.gaussian.problem import standardise

FEW_EVENTS = 10  # of the rarer value, in a group at a slot


def two_values(panel: Panel) -> dict[int, tuple[Array, Array]]:
    """Return the two values (n,) that each slot of a binary outcome can take. A change's depend on the baseline."""
    found: dict[int, tuple[Array, Array]] = {}
    for outcome, baseline, slots in zip(
        panel.outcomes, baseline_names(panel.outcomes), panel.slots_by_outcome, strict=True
    ):
        if panel.scale_of(outcome) != "binary" or panel.beyond_limits or not panel.seen[:, slots].any():
            continue
        start = mean_filled(panel.variables[baseline].values)[:, 0] if panel.spec.baseline else np.zeros(len(panel.y))
        measured = panel.y[:, slots] + start[:, None]
        if np.nanmax(measured) > np.nanmin(measured):
            found |= dict.fromkeys(slots.tolist(), (np.nanmin(measured) - start, np.nanmax(measured) - start))
    return found


def unseen_variance(design: Design, y: Array, group: Index, contrasts: Array) -> Array:
    """Return what to add, (B, c), to the variances of `contrasts` (c, P), for data sets y (B, n, q) in groups (n,)."""
    added = np.zeros((len(y), len(contrasts)))
    for slot, (low, high) in two_values(design.panel).items():
        count = sums_by(group, (~np.isnan(y[..., slot])).astype(float))
        events = sums_by(group, (y[..., slot] > (low + high) / 2).astype(float))
        shown = events * (count - events) / np.maximum(count, 1) ** 3
        adjusted = (events + 1) * (count - events + 1) / (count + 2) ** 3
        is_rare = (count > 0) & (np.minimum(events, count - events) < FEW_EVENTS)
        lacking = np.maximum(adjusted - shown, 0) * is_rare
        for place in np.flatnonzero(lacking.any(axis=0)):
            # How far each contrast moves if this group's values go from the lower to the higher.
            step = np.zeros((1, *y.shape[1:]))
            step[0, :, slot] = (group == place) * (high - low)
            moves = contrasts @ standardise(step, design.x[None], design.ties).origin[0]
            added += lacking[:, place, None] * moves**2
    return added
