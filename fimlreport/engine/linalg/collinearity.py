"""The tolerances within which columns depend on each other, and the standard units in which those hold."""

import numpy as np

from fimlreport.engine.arrays import Array

COLLINEAR = 1e-10  # a feature with less than this share of its variance left by earlier ones depends on them
EXACT = 1e-10  # and likewise an outcome, on the features
ESTIMABLE = 1e-7  # the largest cosine that an estimable contrast may have with the design's null space


def standardiser(x: Array) -> Array:
    """Return T (p, p) such that x T keeps its first column of ones, and has the others centred and of unit spread."""
    centre, spread = x.mean(axis=0), x.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-13 * np.abs(centre))
    standard = np.diag(scale)
    standard[0] = -centre * scale
    standard[0, 0] = 1
    return standard
