"""Ways to lose values. A mechanism takes complete studies (B, n, q) and says which of their values go missing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fimlreport.engine.arrays import Array, Mask

Mechanism = Callable[[Array, np.random.Generator], Mask]


def happens(rng: np.random.Generator, log_odds: Array) -> Mask:
    """Draw whether each event happens, given its log odds."""
    return np.asarray(rng.random(log_odds.shape) < expit(log_odds))


def lose(y: Array, mechanisms: Iterable[Mechanism], rng: np.random.Generator) -> Array:
    """Return y with NaN wherever any of the mechanisms loses a value. Each sees the complete values."""
    lost = np.zeros(y.shape, bool)
    for mechanism in mechanisms:
        lost |= mechanism(y, rng)
    return np.where(lost, np.nan, y)


def _at(slots: Sequence[int], who: Mask, count: int) -> Mask:
    return who[..., None] & np.isin(np.arange(count), slots)


@dataclass(frozen=True)
class Lost:
    """`slots` go missing together, with log odds of `log_odds` plus `slope` times the value at the slot `given`.

    That is completely at random with one number and no slope; at random if the log odds come from predictors, or
    `given` is always seen; and not at random if `given` is among the `slots`.
    """

    slots: Sequence[int]
    log_odds: Array | float  # (n,), or one for all
    given: int = 0
    slope: float = 0

    def __call__(self, y: Array, rng: np.random.Generator) -> Mask:
        return _at(self.slots, happens(rng, self.log_odds + self.slope * y[..., self.given]), y.shape[2])


@dataclass(frozen=True)
class Subset:
    """`slots` are measured on the participants in `measured` alone, by design."""

    slots: Sequence[int]
    measured: Mask  # (n,)

    def __call__(self, y: Array, rng: np.random.Generator) -> Mask:
        return np.broadcast_to(_at(self.slots, ~self.measured, y.shape[2]), y.shape)


@dataclass(frozen=True)
class BelowLimit:
    """Every value under its slot's limit goes missing."""

    limits: Array  # (q,); minus infinity where there is none

    def __call__(self, y: Array, rng: np.random.Generator) -> Mask:
        return y < self.limits


@dataclass(frozen=True)
class Dropout:
    """Before each later visit, people leave with log odds `log_odds` + `slope` x the first outcome's last seen value.

    Those who stay miss the visit with log odds `gaps`.
    """

    visits: int
    log_odds: float
    slope: float = 0
    gaps: Array | float = -np.inf  # (n,), or one for all

    def __call__(self, y: Array, rng: np.random.Generator) -> Mask:
        missed = np.zeros((*y.shape[:2], self.visits), bool)
        left = np.zeros(y.shape[:2], bool)
        last = y[..., 0]
        for visit in range(1, self.visits):
            left |= happens(rng, self.log_odds + self.slope * last)
            missed[..., visit] = left | happens(rng, np.broadcast_to(self.gaps, left.shape))
            last = np.where(missed[..., visit], last, y[..., visit])
        return np.tile(missed, y.shape[2] // self.visits)
