"""Array types, and the slicing that bounds the size of temporaries."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]

CHUNK_ELEMENTS = 2**18


def chunks(length: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices of an axis, each small enough that `width` numbers for every item stay in the processor's cache."""
    step = max(least, CHUNK_ELEMENTS // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def outer(left: Array, right: Array) -> Array:
    """(..., a) and (..., b) -> (..., a * b): the flattened outer product of each pair of vectors."""
    product = np.einsum("...i,...j->...ij", left, right)
    return np.reshape(product, (*product.shape[:-2], left.shape[-1] * right.shape[-1]))


def diagonal(matrices: Array) -> Array:
    """(..., k, k) -> (..., k)."""
    return matrices.diagonal(axis1=-2, axis2=-1)
