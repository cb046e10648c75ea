"""Sets of samples that lose their features together, as the channels of a TMT plex do."""

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask

ALIKE = 0.5  # the correlation between two samples' losses, within a plex
GIVE_UP = 20  # samples that resemble no other


def alike_samples(lost: Mask) -> Index:
    """Number the sets of samples that lack the same features, given `lost` (F, m). Each feature's rate is taken out."""
    patterns = (lost - lost.mean(axis=1, keepdims=True)).T
    patterns /= np.maximum(np.linalg.norm(patterns, axis=1, keepdims=True), 1e-300)
    plex = np.full(len(patterns), -1)
    alone = 0
    while (plex < 0).any() and alone < GIVE_UP:
        first = int((plex < 0).argmax())
        members = (plex < 0) & (patterns @ patterns[first] > ALIKE)
        members[first] = True
        plex[members] = plex.max() + 1
        alone += int(members.sum() == 1)
    return np.where(plex < 0, plex.max() + np.cumsum(plex < 0), plex)


def lost_together(lost: Mask, plex: Index) -> Mask:
    """Mark the cells of `lost` (F, m) whose whole plex, of two samples or more, lacks the feature."""
    order = np.argsort(plex, kind="stable")
    _, starts, place, sizes = np.unique(plex[order], return_index=True, return_inverse=True, return_counts=True)
    whole = np.logical_and.reduceat(lost[:, order], starts, axis=1) & (sizes > 1)
    return np.asarray(whole[:, place[np.argsort(order)]])


def share_lost_together(lost: Mask, plex: Index) -> float:
    """Return the share of the losses that are of whole plexes, beyond what each feature's own rate gives by chance."""
    sizes = np.bincount(plex)
    sizes = sizes[sizes > 1]
    rates: Array = lost.mean(axis=1, keepdims=True)
    chance = (rates**sizes @ sizes).sum()
    return float((lost_together(lost, plex).sum() - chance) / max(lost.sum() - chance, 1))
