"""When columns depend on each other, and which contrasts they still identify, whatever their units."""

import numpy as np

from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.linalg.batched import generalised_inverse

COLLINEAR = 1e-10  # a feature with less than this share of its variance left by earlier ones depends on them
EXACT = 1e-10  # and likewise an outcome, on the features
ESTIMABLE = 1e-7  # the largest cosine that an estimable contrast may have with the design's null space


def standardiser(x: Array) -> Array:
    """T (p, p) such that x T has its first column of ones, and the others centred and of unit spread."""
    centre, spread = x.mean(axis=0), x.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-13 * np.abs(centre))
    standard = np.diag(scale)
    standard[0] = -centre * scale
    standard[0, 0] = 1
    return standard


def gram_inverse(x: Array) -> tuple[Array, Mask]:
    """For standardised x (..., n, p): inv(x'x) on the columns that are independent of earlier ones, and which are."""
    return generalised_inverse(x.mT @ x, COLLINEAR * x.shape[-2])


def identified(contrasts: Array, gram: Array, inverse: Array) -> Mask:
    """(..., c): which of the contrasts (c, p) lie in the span of `gram` (..., p, p), of that generalised `inverse`."""
    left = np.abs(contrasts - contrasts @ inverse @ gram).max(axis=-1)
    return np.asarray(left < ESTIMABLE * np.abs(contrasts).max(axis=-1))
