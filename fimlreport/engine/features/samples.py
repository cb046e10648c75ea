"""Where samples lie among each other. Each function takes standardised values (m, F), with zero for a missing one."""

import numpy as np
from scipy.linalg import eigh

from fimlreport.engine.arrays import Array, Index, Mask

FAR = 4  # robust SDs
CLEAR = 3  # SDs by which the groups must part before a sample can be said to lie in the wrong one
MOST_MOVED = 20


def principal_components(z: Array) -> tuple[Array, Array]:
    """Return the samples' first two scores (m, 2), and the shares of the variance that they hold."""
    shorter = z if len(z) <= z.shape[1] else z.T
    last_two = [len(shorter) - 2, len(shorter) - 1]
    squares, vectors = (each[..., ::-1] for each in eigh(shorter @ shorter.T, subset_by_index=last_two))
    scores = vectors * np.sqrt(np.abs(squares)) if shorter is z else z @ vectors
    return scores, squares / (z**2).sum()


def far_above(values: Array, least: float) -> Mask:
    """Mark the values that exceed the median both by `least` and by FAR robust SDs."""
    excess = values - np.median(values)
    return np.asarray(excess > max(least, FAR * 1.4826 * float(np.median(np.abs(excess)))))


def nearest_groups(z: Array, group: Index) -> Index:
    """Return `group` (m,), with the few samples that clearly lie in another group moved there.

    The worst placed sample is moved until none is misplaced. The moves stand only if the groups then part clearly.
    """
    moved = group.copy()
    for _ in range(min(len(z) // 3, MOST_MOVED) + 1):
        if np.bincount(moved, minlength=group.max() + 1).min() < 2:
            break
        distances = _distances(z, moved)
        own = distances[np.arange(len(z)), moved].copy()
        distances[np.arange(len(z)), moved] = np.inf
        margins = distances.min(axis=1) - own
        if margins.min() > 0:
            changed = moved != group
            if not changed.any():
                break
            concerned = margins[np.isin(moved, [*moved[changed], *group[changed]])]
            # The search itself can part pure noise, whose margins would have this SD.
            noise = 2 * (z**2).mean() * np.sqrt(2 * z.shape[1] / np.bincount(moved).min())
            return moved if concerned.mean() > CLEAR * max(concerned.std(), noise) else group
        moved[margins.argmin()] = distances[margins.argmin()].argmin()
    return group


def _distances(z: Array, group: Index) -> Array:
    """Return each sample's squared distance (m, G) from each group's mean, up to its own constant.

    No product of a sample with itself enters, so neither a group's size nor belonging to it biases the distance.
    """
    member = (group[:, None] == np.arange(group.max() + 1)).astype(float)
    sizes = member.sum(axis=0)
    with_others = z @ (z.T @ member) - member * (z**2).sum(axis=1, keepdims=True)
    within = (member * with_others).sum(axis=0) / (sizes * (sizes - 1))
    return np.asarray(within - 2 * with_others / (sizes - member))
