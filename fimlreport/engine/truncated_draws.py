"""Draws of censored cells beyond their limits, by Gibbs sampling with the missing cells integrated out."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fimlreport.engine.arrays import Array, diagonal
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
        memory = (
            (diagonal(given.precision) * diagonal(sigma))[:, under[several].any(axis=0)].mean(axis=0).max(initial=0)
        )
        sweeps = LATER_SWEEPS if self._started else int(np.clip(FORGOTTEN * memory, 1, MOST_SWEEPS))
        for sweep in range(sweeps):
            for slot in np.flatnonzero(under.any(axis=0)):
                rows = np.flatnonzero((under[:, slot] != 0) & (several | (sweep == 0)))
                pull = weights[self._data.owner[:, rows], slot]
                spread = under[rows, slot] / np.sqrt(pull[..., slot])
                centre = residuals[:, rows, slot] - np.vecdot(pull, residuals[:, rows]) / pull[..., slot]
                reach = (self._limits[rows, slot] - mean[:, rows, slot] - centre) / spread
                drawn = ndtri_exp(log_ndtr(reach) - rng.standard_exponential(reach.shape))
                residuals[:, rows, slot] = centre + spread * drawn
        self._state, self._started = np.where(under != 0, mean + residuals, self._state), True
        drawn = np.repeat(self._y[None], len(sigma), axis=0)
        drawn[:, self._rows] = self._state
        return drawn
