"""Array types, and the ways of cutting and joining arrays that the rest of the engine shares."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]

Record = TypeVar("Record")

CHUNK_ELEMENTS = 2**18
WIDE = 16  # features, from which a matrix product for each weighting beats forming every row's outer product


def chunks(length: int, width: int, least: int = 1) -> Iterator[slice]:
    """Cut an axis into slices so short that `width` numbers for every item stay in the processor's cache."""
    step = max(least, CHUNK_ELEMENTS // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def outer(left: Array, right: Array) -> Array:
    """Return the flattened outer product (..., a b) of each pair of vectors (..., a) and (..., b)."""
    product = np.einsum("...i,...j->...ij", left, right)
    return np.reshape(product, (*product.shape[:-2], left.shape[-1] * right.shape[-1]))


def shared_product(left: Array, right: Array) -> Array:
    """Return left @ right for (B or 1, a, b) and (B, b, c). A large `left` that all share is read only once."""
    if len(left) > 1 or min(left.shape[1:]) < WIDE:
        return left @ right
    return np.tensordot(left[0], right, axes=(1, 1)).swapaxes(0, 1)


def weighted_grams(x: Array, weights: Array) -> Array:
    """Return X' diag(w) X, (..., k, p, p), for x (..., n, p) and each column w of `weights` (..., n, k)."""
    n, p = x.shape[-2:]
    k = weights.shape[-1]
    size = int(np.prod(x.shape[:-2]))
    grams = np.zeros((*x.shape[:-2], k, p, p))
    if p > k and p >= WIDE:
        for column in range(k):
            grams[..., column, :, :] = (x.mT * weights[..., None, :, column]) @ x
        return grams
    for rows in chunks(n, size * p * p, least=16):
        grams += (weights[..., rows, :].mT @ outer(x[..., rows, :], x[..., rows, :])).reshape(grams.shape)
    return grams


def diagonal(matrices: Array) -> Array:
    """Return the diagonals (..., k) of matrices (..., k, k)."""
    return matrices.diagonal(axis1=-2, axis2=-1)


def block_diagonal(blocks: Array, count: int) -> Array:
    """Lay each run of `count` blocks (B count, a, b) along the diagonal of a matrix, (B, count a, count b)."""
    if count == 1:
        return blocks
    size = len(blocks) // count
    rows, columns = blocks.shape[1:]
    matrices = np.zeros((size, count, rows, count, columns))
    for place in range(count):
        matrices[:, place, :, place] = blocks[place::count]
    return matrices.reshape(size, count * rows, count * columns)


def varies(y: Array, among: Mask) -> Mask:
    """Say whether each slot's values in y (B, n, q) differ `among` (B or 1, n) these participants, (B, q)."""

    def in_rows(step: int) -> Mask:
        values = np.where(among[:, ::step, None], y[:, ::step], np.nan)
        return np.asarray(np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1))

    step = y.shape[1] // 1000 * 2 + 1  # a sample nearly always settles it
    in_sample = in_rows(step)
    return in_sample if step == 1 or in_sample.all() else in_rows(1)


def sums_by(labels: Index, rows: Array) -> Array:
    """Sum each of `rows` (t, n) within each of `labels` (n,), which count from zero, to give (t, labels)."""
    return np.array([np.bincount(labels, row) for row in rows])


def concatenated(parts: Sequence[Record]) -> Record:
    """Join dataclasses whose fields are all arrays, along the first axis."""
    names = vars(parts[0])
    return type(parts[0])(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})


def quadratic(contrasts: Array, covariance: Array) -> Array:
    """Return c' V c, (B, c), for each of the contrasts (B, c, P) and the covariance V (B, P, P)."""
    return np.asarray(((contrasts @ covariance) * contrasts).sum(axis=-1))
