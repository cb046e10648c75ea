"""Draws of censored cells beyond their limits, by Gibbs sampling with the missing cells integrated out."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, Index, diagonal
from fimlreport.engine.gaussian.conditioning import Conditioning
from fimlreport.engine.gaussian.patterns import uncompressed
from fimlreport.engine.linalg.pairs import all_pairs

FORGOTTEN = 6  # a draw from the limits takes this many times the sweeps that one cell remembers its start for
MOST_SWEEPS = 300


class BeyondLimits:
    """Draws the censored cells of y (n, q), which hold the limits, in `size` chains. `under` is as in `censoring`."""

    def __init__(self, y: Array, under: Array, size: int) -> None:
        self._y = y
        self._rows = np.flatnonzero(under.any(axis=1))
        self._limits, self._under = y[self._rows], under[self._rows]
        self._data = uncompressed(np.repeat(self._limits[None], size, axis=0), np.empty((size, len(self._rows), 0)))
        self._pairs = all_pairs(y.shape[1])

    def draw(self, mean: Array, sigma: Array, rng: np.random.Generator, start: Array | None = None) -> Array:
        """Return y (B, n, q) with its censored cells drawn, given each participant's `mean` and `sigma` (B, q, q).

        From an earlier draw `start`, one sweep runs forward and one back. That step is reversible, so it can serve
        as a Metropolis proposal.
        """
        given = Conditioning(self._data.missing_index, sigma)
        mean = mean[:, self._rows]
        under = self._under
        state = self._limits if start is None else np.where(under != 0, start[:, self._rows], self._limits)
        weights = self._pairs.unpack(given.weights(self._pairs))
        residuals = np.nan_to_num(state - mean)
        several = np.count_nonzero(under, axis=1) > 1
        inflation = diagonal(given.precision) * diagonal(sigma)
        memory = inflation[:, under[several].any(axis=0)].mean(axis=0).max(initial=0)
        sweeps = int(np.clip(FORGOTTEN * memory, 1, MOST_SWEEPS))
        for chosen, repeats in ((~several, 1), (several, sweeps)):
            updates = []
            for slot, side in enumerate(under.T):
                if len(rows := np.flatnonzero((side != 0) & chosen)):
                    pull = weights[self._data.owner[:, rows], slot]
                    limit = self._limits[rows, slot] - mean[:, rows, slot]
                    updates.append(_update(rows, slot, pull, limit, side[rows]))
            schedule = updates * repeats if start is None else updates + updates[-2::-1]
            for update in schedule:
                update(residuals, rng)
        drawn = np.repeat(self._y[None], len(sigma), axis=0)
        drawn[:, self._rows] = np.where(under != 0, mean + residuals, self._limits)
        return drawn


def _update(
    rows: Index, slot: int, pull: Array, limit: Array, under: Array
) -> Callable[[Array, np.random.Generator], None]:
    """Redraw one slot's residuals given the rows' others, from W's rows `pull` (B, r, q) and the `limit` (B, r)."""
    spread = under / np.sqrt(pull[..., slot])
    slopes = pull / pull[..., slot, None]

    def update(residuals: Array, rng: np.random.Generator) -> None:
        own = residuals[:, rows]
        centre = own[..., slot] - np.vecdot(slopes, own)
        residuals[:, rows, slot] = draw_beyond(centre, spread, limit, rng)

    return update


def draw_beyond(centre: Array, spread: Array, limit: Array, rng: np.random.Generator) -> Array:
    """Draw normal values under their `limit` or, where the SD `spread` is given as negative, over it."""
    log_share = log_ndtr((limit - centre) / spread) - rng.standard_exponential(centre.shape)
    return np.asarray(centre + spread * ndtri_exp(log_share))
