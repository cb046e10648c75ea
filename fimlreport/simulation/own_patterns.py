"""A mechanism that loses values as a study did: in its own patterns, and for its own observed reasons.

Slots that always go missing together form a block. The blocks are decided in turn. Those who share a pattern so far
lose the next block about as often as they did in the study, and never or always if that was so there. Within such a
set, a logistic model on the predictors and on the values already seen says who. So values are missing at random.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from fimlreport.engine.arrays import Array, Index, Mask, sums_by
from fimlreport.engine.regression.logistic import logistic
from fimlreport.simulation.mechanisms import happens

EVENTS_PER_SLOPE = 5
SLOPE_PRECISION = 1.0  # of a normal prior on each slope per SD, so that chance does not pass for strong selection


@dataclass(frozen=True)
class BlockLoss:
    """The logistic model of losing one block of slots, given the pattern so far."""

    slots: Index
    log_odds: Array  # (patterns so far,)
    columns: Index  # of [predictors, values]
    slopes: Array  # of those columns, in the caller's units
    following: Index  # (patterns so far, 2): the pattern after the block is seen, and after it is missing


@dataclass(frozen=True)
class OwnPatterns:
    """A mechanism that decides the blocks in turn, each by its own model."""

    x: Array  # (n, p)
    centre: Array  # (q,) stands in for a missing value; each pattern's own log odds take up the difference
    steps: tuple[BlockLoss, ...]

    @classmethod
    def of(cls, x: Array, y: Array) -> Self:
        """Fit the mechanism to a study's features x (n, p) and values y (n, q), taking the slots in order."""
        missing = np.isnan(y)
        centre = np.nansum(y, axis=0) / np.maximum((~missing).sum(axis=0), 1)
        known = np.column_stack([x, np.where(missing, centre, y)])
        usable = list(range(1, x.shape[1]))
        blocks: dict[bytes, list[int]] = {}
        for slot in range(y.shape[1]):
            blocks.setdefault(missing[:, slot].tobytes(), []).append(slot)
        pattern = np.zeros(len(y), np.intp)
        steps = []
        for slots in blocks.values():
            event = missing[:, slots[0]]
            following = np.zeros((pattern.max() + 1, 2), np.intp)
            log_odds, chosen, slopes = _observation_model(known[:, usable], event, pattern)
            after = np.unique(2 * pattern + event, return_inverse=True)[1]
            following[pattern, event.astype(np.intp)] = after
            steps.append(BlockLoss(np.array(slots), log_odds, np.array(usable, np.intp)[chosen], slopes, following))
            pattern = after
            usable = usable + [x.shape[1] + slot for slot in slots]
        return cls(x, centre, tuple(steps))

    def __call__(self, y: Array, rng: np.random.Generator) -> Mask:
        lost = np.zeros(y.shape, bool)
        pattern = np.zeros(y.shape[:2], np.intp)
        p = self.x.shape[1]
        for step in self.steps:
            log_odds = step.log_odds[pattern]
            for column, slope in zip(step.columns, step.slopes, strict=True):
                slot = column - p
                seen = self.x[:, column] if slot < 0 else np.where(lost[..., slot], self.centre[slot], y[..., slot])
                log_odds += slope * seen
            event = happens(rng, log_odds)
            lost[..., step.slots] = event[..., None]
            pattern = step.following[pattern, event.astype(np.intp)]
        return lost


def _observation_model(known: Array, event: Mask, pattern: Index) -> tuple[Array, Index, Array]:
    """Return each pattern's log odds, the columns of `known` that go most with `event`, and their slopes."""
    counts = np.bincount(pattern)
    rate = np.bincount(pattern, event) / counts
    log_odds = logit(rate)
    mixed = ((rate > 0) & (rate < 1))[pattern]
    most = min(event[mixed].sum(), (~event[mixed]).sum()) // EVENTS_PER_SLOPE
    if not (most and known.size):
        return log_odds, np.empty(0, np.intp), np.empty(0)
    means = (sums_by(pattern, known.T) / counts).T
    centred = (known - means[pattern])[mixed]
    spread = centred.std(axis=0)
    varies = np.flatnonzero(spread > 1e-10 * np.abs(means).max(axis=0))
    chosen = varies[np.argsort(-np.abs(event[mixed] @ centred[:, varies] / spread[varies]), kind="stable")[:most]]
    columns = np.column_stack([np.ones(len(centred)), log_odds[pattern[mixed]], centred[:, chosen] / spread[chosen]])
    fitted = logistic(columns, event[mixed].astype(float), SLOPE_PRECISION).coefficients
    slopes = fitted[2:] / spread[chosen]
    open_ = np.isfinite(log_odds)
    log_odds[open_] = fitted[0] + fitted[1] * log_odds[open_] - means[open_][:, chosen] @ slopes
    return log_odds, chosen, slopes
