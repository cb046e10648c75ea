"""Draws of censored cells beyond their limits, by Gibbs sampling with the missing cells integrated out."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, Index, diagonal
from fimlreport.engine.holes import Conditioning
from fimlreport.engine.pairs import Pairs
from fimlreport.engine.patterns import uncompressed

FORGOTTEN = 6  # the first draw takes this many times the sweeps that one cell remembers its start for
LATER_SWEEPS, MOST_SWEEPS = 2, 300


class BeyondLimits:
    """For y (n, q) that holds the limits, with `under` as in `censoring`; `size` chains, which keep their state."""

    def __init__(self, y: Array, under: Array, size: int) -> None:
        self._y, self._rows = y, np.flatnonzero(under.any(axis=1))
        self._limits, self._under, self._started = y[self._rows], under[self._rows], False
        self._state = np.repeat(self._limits[None], size, axis=0)
        self._data = uncompressed(self._state, np.empty((size, len(self._rows), 0)))
        self._pairs = Pairs(np.ones((y.shape[1],) * 2, bool))

    def draw(self, mean: Array, sigma: Array, rng: np.random.Generator) -> Array:
        """(B, n, q): y with its censored cells drawn, given each participant's `mean` (B, n, q) and (B, q, q)."""
        given, mean, under = Conditioning(self._data.holes, sigma), mean[:, self._rows], self._under
        weights, residuals = self._pairs.unpack(given.weights(self._pairs)), np.nan_to_num(self._state - mean)
        several = np.count_nonzero(under, axis=1) > 1
        inflation = diagonal(given.precision) * diagonal(sigma)
        memory = inflation[:, under[several].any(axis=0)].mean(axis=0).max(initial=0)
        sweeps = LATER_SWEEPS if self._started else int(np.clip(FORGOTTEN * memory, 1, MOST_SWEEPS))
        for chosen, repeats in ((~several, 1), (several, sweeps)):
            updates = []
            for slot, side in enumerate(under.T):
                if len(rows := np.flatnonzero((side != 0) & chosen)):
                    pull = weights[self._data.owner[:, rows], slot]
                    limit = self._limits[rows, slot] - mean[:, rows, slot]
                    updates.append(_update(rows, slot, pull, limit, side[rows]))
            for update in updates * repeats:
                update(residuals, rng)
        self._state, self._started = np.where(under != 0, mean + residuals, self._state), True
        drawn = np.repeat(self._y[None], len(sigma), axis=0)
        drawn[:, self._rows] = self._state
        return drawn


def _update(
    rows: Index, slot: int, pull: Array, limit: Array, under: Array
) -> Callable[[Array, np.random.Generator], None]:
    """Redraw one slot's residuals given the rows' others, from W's rows `pull` (B, r, q) and the `limit` (B, r)."""
    spread, slopes = under / np.sqrt(pull[..., slot]), pull / pull[..., slot, None]

    def update(residuals: Array, rng: np.random.Generator) -> None:
        own = residuals[:, rows]
        centre = own[..., slot] - np.vecdot(slopes, own)
        log_share = log_ndtr((limit - centre) / spread) - rng.standard_exponential(centre.shape)
        residuals[:, rows, slot] = centre + spread * ndtri_exp(log_share)

    return update
