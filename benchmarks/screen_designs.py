"""Simulated screens whose tables need more than a regression: loading, counts, pairs, plexes and limits.

Each takes a generator, the features' true log2 effects (F,) and each sample's arm (n,), and returns the values (F, n),
further columns of the sample sheet, and further keys. None draws from the model that a screen fits.
"""

import numpy as np

Design = tuple[np.ndarray, dict, dict]


def _intensities(rng: np.random.Generator, effects: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Return log2 values whose SDs are lognormal, and larger at low abundance."""
    level = rng.normal(22, 2.5, (len(effects), 1))
    spread = 0.4 * np.exp(rng.normal(0, 0.35, level.shape) - 0.1 * (level - 22))
    return level + np.outer(effects, arm) + spread * rng.normal(size=(len(effects), len(arm)))


def _detected(rng: np.random.Generator, y: np.ndarray) -> np.ndarray:
    """Lose low values along a logistic curve whose midpoint is each feature's own."""
    return np.where(y > rng.normal(19, 0.7, (len(y), 1)) + rng.logistic(0, 0.5, y.shape), y, np.nan)


def loading(rng: np.random.Generator, effects: np.ndarray, arm: np.ndarray) -> Design:
    """Raw intensities, with more loaded in one arm."""
    y = _intensities(rng, effects, arm) + rng.normal(0, 0.25, len(arm)) + 0.3 * arm
    return 2 ** _detected(rng, y), {}, {}


def counts(rng: np.random.Generator, effects: np.ndarray, arm: np.ndarray) -> Design:
    """Negative binomial reads, in libraries that differ fourfold."""
    level = np.exp(rng.normal(4.5, 2, (len(effects), 1)))
    means = level * 2 ** np.outer(effects, arm) * rng.uniform(0.4, 1.6, len(arm))
    size = 1 / (0.06 * np.exp(rng.normal(0, 0.5, level.shape)))
    return rng.negative_binomial(size, size / (size + means)).astype(float), {}, {}


def pairs(rng: np.random.Generator, effects: np.ndarray, arm: np.ndarray) -> Design:
    """Pairs that differ more than their members do, broken by low values and by a lost sample in every sixth."""
    pair = np.arange(len(arm)) // 2
    y = _intensities(rng, effects, arm) + rng.normal(0, 0.7, (len(effects), pair.max() + 1))[:, pair]
    y[:, ::12] = np.nan
    return _detected(rng, y), {"pair": pair}, {"block": "pair"}


def plexes(rng: np.random.Generator, effects: np.ndarray, arm: np.ndarray) -> Design:
    """Plexes of three, unbalanced in the arms, which shift each feature and lose the low ones whole."""
    plex = np.argsort(np.argsort(arm + rng.normal(0, 0.6, len(arm)))) // 3
    y = _intensities(rng, effects, arm)
    by_plex = (len(effects), plex.max() + 1)
    y += (0.3 * np.exp(rng.normal(0, 0.5, (len(y), 1))) * rng.normal(size=by_plex))[:, plex]
    lost = y.mean(axis=1, keepdims=True) < rng.normal(19, 1.5, by_plex)
    return np.where(lost[:, plex], np.nan, y), {"plex": plex}, {"block": "plex"}


def limits(rng: np.random.Generator, effects: np.ndarray, arm: np.ndarray) -> Design:
    """A known limit, which about a fifth of the values are under."""
    return 21 + (_intensities(rng, effects, arm) - 21) / 2, {}, {"detection_limit": {"protein.*": 20.4}}


DESIGNS = {each.__name__: each for each in (loading, counts, pairs, plexes, limits)}
