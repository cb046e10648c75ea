"""What those who drop out are taken to be like (Carpenter, Roger and Kenward 2013).

Each function takes the `effect` of a participant's own arm against the reference, (..., n, outcomes, visits), and
the visits `gone` (n, 1, visits) that come after their last. It returns how much of that effect their mean keeps.
"""

from collections.abc import Callable

import numpy as np

from fimlreport.engine.arrays import Array, Mask

Assumption = Callable[[Array, Mask], Array]


def jump_to_reference(effect: Array, gone: Mask) -> Array:
    """Keep all of the effect until they leave, and none after."""
    return np.where(gone, 0, effect)


def copy_reference(effect: Array, gone: Mask) -> Array:
    """Keep none at any visit: what they gained counts as their own luck, and fades as the correlations say."""
    return np.zeros_like(effect)


def copy_increments(effect: Array, gone: Mask) -> Array:
    """Keep the effect at their last visit. From there they change as the reference arm does."""
    last = np.diff(gone, axis=-1, append=True)
    return np.where(gone, (effect * last).sum(axis=-1, keepdims=True), effect)


ASSUMPTIONS: dict[str, Assumption] = {
    each.__name__: each for each in (jump_to_reference, copy_reference, copy_increments)
}
