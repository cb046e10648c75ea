"""Linear algebra on stacks of matrices, in which one bad member does not fail the others."""

import math
from functools import partial

import numpy as np
import scipy.linalg

from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.stopping import checkpoint

BLOCK = 24  # columns that lose their parts along all earlier ones at once, by matrix products
TRIANGULAR = 8  # from this order on, one triangular inverse for each member beats a stacked general one
MANY = 10  # members for each row, from which substitution across the stack beats a call for each member
LARGE = 48  # from this order on, one triangular solve for each member beats a stacked general one


def cholesky(matrices: Array) -> tuple[Array, Mask]:
    """Return the lower factors of (B, k, k), and which members are positive definite. The others get the identity."""
    checkpoint()  # every step of every fit and chain comes through here
    if len(matrices) == 1:  # LAPACK's own routine makes one copy where NumPy makes two, and raises nothing
        factor, failed = scipy.linalg.lapack.dpotrf(matrices[0], lower=1)
        is_positive = not failed and math.isfinite(factor.trace())
        return (factor if is_positive else np.eye(len(factor)))[None], np.array([is_positive])
    try:
        factors = np.asarray(np.linalg.cholesky(matrices), float)
    except np.linalg.LinAlgError:
        (first, first_ok), (second, second_ok) = (cholesky(half) for half in np.array_split(matrices, 2))
        return np.concatenate([first, second]), np.concatenate([first_ok, second_ok])
    positive = np.isfinite(diagonal(factors).sum(axis=-1))
    if not positive.all():
        factors[~positive] = np.eye(matrices.shape[-1])
    return factors, positive


def kept_root(matrices: Array, kept: Mask) -> Array:
    """Return the lower factors of (B, k, k) that are positive definite on the `kept` (B, k) columns, else zero."""
    return np.asarray(cholesky(matrices + ~kept[:, None] * np.eye(kept.shape[1]))[0] * kept[:, None])


def invert(matrices: Array) -> tuple[Array, Array, Mask]:
    """Return the inverses and log determinants of (B, k, k), and which members are positive definite."""
    factors, positive = cholesky(matrices)
    roots = invert_lower(factors)
    return roots.mT @ roots, 2 * np.log(diagonal(factors)).sum(axis=-1), positive


def invert_lower(factors: Array) -> Array:
    """Return the inverses of lower triangular (B, k, k)."""
    order = factors.shape[-1]
    if order <= TRIANGULAR and len(factors) >= MANY * order:
        return _by_substitution(factors, np.eye(order))
    if order < TRIANGULAR:
        return np.asarray(np.linalg.inv(factors), float)
    roots = np.empty_like(factors)
    for root, factor in zip(roots, factors, strict=True):
        root[...] = scipy.linalg.lapack.dtrtri(factor.T)[0].T
    return roots


def _by_substitution(factors: Array, right: Array) -> Array:
    """Solve L z = right for (B, k, k) and (B, k, m) or (k, m), a row at a time for the whole stack."""
    solved = np.empty((*factors.shape[:2], right.shape[-1]))
    for row in range(factors.shape[1]):
        known = np.einsum("bj,bjm->bm", factors[:, row, :row], solved[:, :row])
        solved[:, row] = (right[..., row, :] - known) / factors[:, row, row, None]
    return solved


def solve_lower(factors: Array, right: Array, transposed: bool = False) -> Array:
    """Solve L z = right, or L' z = right, for lower triangular (B, k, k) and (B, k, m)."""
    if factors.shape[-1] < LARGE and len(factors) >= MANY * factors.shape[-1]:
        if transposed:  # L' is lower triangular too, once its rows and columns are reversed
            return _by_substitution(factors.mT[:, ::-1, ::-1], right[:, ::-1])[:, ::-1]
        return _by_substitution(factors, right)
    if factors.shape[-1] < LARGE:
        return np.asarray(np.linalg.solve(factors.mT if transposed else factors, right), float)
    solve = partial(scipy.linalg.solve_triangular, lower=True, trans=1 if transposed else 0, check_finite=False)
    return np.stack([solve(*pair) for pair in zip(factors, right, strict=True)])


def sweep(stack: Array, floor: Array | float | None = None) -> Array:
    """Invert the symmetric matrices (k, k, ...) in place by the sweep operator (Goodnight 1979); return the pivots.

    The stack's axes come last, which makes this several times faster than LAPACK on thousands of small matrices.
    A column whose pivot is under `floor` depends on those before it: its pivot, row and column come back as
    zeros, so that the result is a generalised inverse.
    """
    pivots = np.empty(stack.shape[1:])
    for j in range(len(stack)):
        column = stack[j].copy()
        pivot = column[j]
        if floor is None:
            pivots[j] = pivot
            reciprocal = 1 / pivot
        else:
            pivots[j] = pivot * (pivot > floor)
            reciprocal = 1 / np.where(pivot > floor, pivot, np.inf)
        row = column * reciprocal
        stack -= column[:, None] * row
        row[j] = -reciprocal
        stack[j] = row
        stack[:, j] = row
    np.negative(stack, out=stack)
    return pivots


def generalised_inverse(matrices: Array, floor: Array | float) -> tuple[Array, Mask]:
    """Invert (..., k, k) on the columns that are independent of those before them, and say which those are."""
    if matrices.shape[-1] >= LARGE:
        return _inverse_by_factors(matrices, floor)
    stack = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
    pivots = sweep(stack, floor)
    return np.moveaxis(stack, (0, 1), (-2, -1)), np.moveaxis(pivots, 0, -1) > 0


def _inverse_by_factors(matrices: Array, floor: Array | float) -> tuple[Array, Mask]:
    """Do so by a Cholesky factor that passes over dependent columns. Its pivots are those of `sweep`."""
    order = matrices.shape[-1]
    factors = np.zeros(matrices.shape)
    kept = np.empty(matrices.shape[:-1], bool)
    for j in range(order):
        column = matrices[..., j:, j] - (factors[..., j:, :j] @ factors[..., j, :j, None])[..., 0]
        kept[..., j] = column[..., 0] > floor
        factors[..., j:, j] = column / np.sqrt(np.where(kept[..., j], column[..., 0], np.inf))[..., None]
    factors = np.where(kept[..., None], factors, np.eye(order))
    roots = invert_lower(factors.reshape(-1, order, order)).reshape(factors.shape) * kept[..., None]
    return roots.mT @ roots, kept


def scaled_inverse(matrices: Array, tolerance: float, squares: Array | None = None) -> tuple[Array, Mask]:
    """Apply `generalised_inverse` to columns in any units, each with a floor of `tolerance` times its own square.

    The `squares` (..., k) are the diagonal unless they are given.
    """
    squares = diagonal(matrices) if squares is None else squares
    lengths = np.sqrt(np.where(squares > 0, squares, 1))
    scale = lengths[..., :, None] * lengths[..., None, :]
    inverse, kept = generalised_inverse(matrices / scale, tolerance)
    return inverse / scale, kept


def orthonormalise(columns: Array, tolerance: float = 1e-11) -> tuple[Array, Array]:
    """Return Q (n, p) and R (p, p) by Gram and Schmidt's method, in the columns' own order.

    A column that depends on earlier ones, within the relative `tolerance`, gets zeros in Q and 1 on R's diagonal.
    """
    basis = np.zeros(columns.shape[::-1])
    triangle = np.eye(columns.shape[1])

    def less_earlier(rest: Array, own: int | slice, earlier: slice) -> Array:
        for _ in range(2):  # the second pass removes what rounding left of the first
            along = basis[earlier] @ rest.T
            triangle[earlier, own] += along
            rest = rest - along.T @ basis[earlier]
        return rest

    for first in range(0, len(basis), BLOCK):
        own = slice(first, first + BLOCK)
        block = less_earlier(columns.T[own], own, slice(first)) if first else columns.T[own]
        for j, start in enumerate(block, first):
            rest = less_earlier(start, j, slice(first, j))
            if first and rest @ rest < 1e-4 * (start @ start):  # so much cancels that the rounding of the block counts
                rest = less_earlier(rest, j, slice(j))
            length = np.linalg.norm(rest)
            if length > tolerance * np.linalg.norm(columns[:, j]):
                basis[j] = rest / length
                triangle[j, j] = length
    return basis.T, triangle
