"""The observed-data likelihood, with the coefficients profiled out, and its derivatives by the covariance's entries.

W_i is the inverse of participant i's seen block, padded with zeros; a_i = W_i (y_i - Z_i b); D_k is the covariance's
derivative by its k-th distinct entry; Phi = inv(sum_i Z_i' W_i Z_i). With groups, k runs through the entries of one
group's covariance, then of the next.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fimlreport.engine.arrays import Array, Mask, block_diagonal, chunks, diagonal, outer, weighted_grams
from fimlreport.engine.gaussian.conditioning import Conditioning
from fimlreport.engine.gaussian.hessian import Hessian
from fimlreport.engine.gaussian.patterns import Patterns
from fimlreport.engine.gaussian.problem import Problem
from fimlreport.engine.gaussian.row_groups import Chosen
from fimlreport.engine.linalg.batched import cholesky, invert, kept_root, solve_lower
from fimlreport.engine.linalg.pairs import Pairs, all_pairs

Derivatives = tuple[Array, Hessian, Array]  # as `derivatives` returns them
WHOLE_HESSIAN = 400  # entries of all groups, up to which one matrix is quicker than blocks
ROUGH_FROM = 1e6  # of `exact_term_work`, past which that term costs more than the further steps without it
EVERY = slice(None)
PRODUCT_ROWS = 512  # a matrix product over fewer rows than this spends its time adding up its results


def residuals(data: Patterns, given: Conditioning, mean: Array) -> tuple[Array, Array, Array]:
    """Return the completed residuals and the a_i, both (B, R, q), and sum_i r_i' W_i r_i, (B,), at the mean x' M."""
    completed = given.complete((data.y - data.x @ mean) * data.seen)
    scores = given.pull(completed)
    return completed, scores, np.einsum("brq,brq->b", completed, scores)


@dataclass(frozen=True)
class Point:
    """The likelihood at one covariance for each member, in standard units."""

    problem: Problem
    pairs: Pairs
    reml: bool
    sigma: Array  # (B groups, q, q)
    given: Conditioning
    weights: Array  # (G, K) each pattern's W
    beta: Array  # (B, P) generalised least squares
    phi: Array  # (B, P, P)
    scores: Array  # (B, R, q)
    loglik: Array  # (B,) without its constants; minus infinity where sigma is not positive definite

    def rows(self, width: int, least: int = 1, members: slice = EVERY) -> Iterator[tuple[Chosen, Array, Array]]:
        """Yield chunks of one group's rows that need `width` numbers each, with their features and packed W."""
        data = self.problem.data
        x = data.x[members]
        for rows in data.groups.chunks(len(x) * width, least):
            yield rows, x[:, rows], self.weights.take(data.owner[members, rows], axis=0)

    def pulls(self, directions: Array, members: slice = EVERY) -> Iterator[tuple[Chosen, Array]]:
        """Yield chunks of W_i Z_i u, (B, r, c, q), for the coefficient vectors u in `directions` (B, c, P)."""
        basis = self.problem.basis
        flat = directions[members] if basis is None else directions[members] @ basis[members].mT
        means = flat.reshape(*flat.shape[:2], -1, self.pairs.slots)
        size, count, p, q = means.shape
        by_feature = means.swapaxes(1, 2).reshape(size, p, count * q)
        for rows, x, weights in self.rows(count * q, 64, members):
            yield rows, (x @ by_feature).reshape(size, -1, count, q) @ self.pairs.unpack(weights)

    def leverage_table(self) -> Array:
        """Return the matrix (B, p p, q (q + 1) / 2) that turns x_i x_i' into the lower triangle of Z_i Phi Z_i'."""
        size = len(self.phi)
        p = self.problem.data.x.shape[2]
        q = self.pairs.slots
        by_slots = self.problem.expand_square(self.phi).reshape(size, p, q, p, q).swapaxes(2, 3)
        return all_pairs(q).pack(by_slots.reshape(size, p * p, q, q))


def profile(problem: Problem, pairs: Pairs, sigma: Array, reml: bool) -> Point:
    """Solve for the coefficients at `sigma`, and evaluate the likelihood or the restricted likelihood there."""
    data = problem.data
    size, _, p = data.x.shape
    q = pairs.slots
    given = Conditioning(data.missing_index, sigma)
    weights = given.weights(pairs)
    phi, logdet, solved = invert_kept(problem, coefficient_information(problem, pairs, weights))
    _, scores, _ = residuals(data, given, np.zeros((size, p, q)))
    beta = (phi @ problem.reduce((data.x.mT @ scores).reshape(size, -1, 1))).mT
    _, scores, quadratic = residuals(data, given, problem.expand(beta)[:, 0])
    loglik = np.where(given.positive & solved, -0.5 * (given.logdet + quadratic + (logdet if reml else 0)), -np.inf)
    return Point(problem, pairs, reml, sigma, given, weights, beta[:, 0], phi, scores * data.seen, loglik)


def coefficient_information(problem: Problem, pairs: Pairs, weights: Array) -> Array:
    """Return sum_i Z_i' W_i Z_i, (B, P, P), from each pattern's packed W."""
    data = problem.data
    size, depth, p = data.x.shape
    q = pairs.slots
    sums = np.zeros((size, pairs.count, p, p))
    for rows in chunks(depth, size * (p + pairs.count), least=16):
        sums += weighted_grams(data.x[:, rows], weights.take(data.owner[:, rows], axis=0))
    information = pairs.unpack(np.moveaxis(sums, 1, 3)).swapaxes(2, 3).reshape(size, p * q, p * q)
    return problem.reduce_square(information)


def complete_information(problem: Problem, grams: Array, precision: Array) -> Array:
    """Return inv(Phi), (B, P, P), had everyone every slot, from each group's X'X and precision matrix K.

    It is the sum over groups of X'X (x) K. `grams` is (B groups or groups, p, p).
    """
    size, _, p = problem.data.x.shape
    groups = problem.data.groups.count
    q = precision.shape[-1]
    sums = grams.reshape(-1, groups, p * p).mT @ precision.reshape(size, groups, q * q)
    information = sums.reshape(size, p, p, q, q).swapaxes(2, 3).reshape(size, p * q, p * q)
    return problem.reduce_square(information)


def invert_kept(problem: Problem, information: Array) -> tuple[Array, Array, Mask]:
    """Apply `invert` to the kept coefficients of (B, P, P), and give the others zeros."""
    if problem.kept.all():
        return invert(information)
    both = problem.kept[:, :, None] & problem.kept[:, None]
    inverse, logdet, positive = invert(np.where(both, information, np.eye(both.shape[1])))
    return inverse * both, logdet, positive


def solve_kept(problem: Problem, information: Array, right: Array) -> Array:
    """Return the inverse that `invert_kept` gives, times `right` (B, P, c), without forming it."""
    kept = problem.kept[:, :, None]
    if not kept.all():
        information = np.where(kept & kept.mT, information, np.eye(kept.shape[1]))
    factors, _ = cholesky(information)
    return solve_lower(factors, solve_lower(factors, right * kept), transposed=True)


def constants(problem: Problem, reml: bool) -> Array:
    """Return the term (B,) that turns a Point's log-likelihood into that of the caller's data, as SAS prints it."""
    observed = diagonal(problem.data.together)
    constant = -(observed * (np.log(problem.scale) + np.log(2 * np.pi) / 2)).sum(axis=1)
    if reml:
        constant += (problem.kept * (np.log(np.abs(diagonal(problem.to_raw))) + np.log(2 * np.pi) / 2)).sum(axis=1)
    return np.asarray(constant)


def leverages(pairs: Pairs, table: Array, x: Array, weights: Array) -> Array:
    """Return C_i = W_i Z_i Phi Z_i' W_i, packed (B, r, K): what estimating the coefficients takes out of a_i a_i'."""
    packed = np.empty_like(weights)
    for rows in chunks(x.shape[1], len(x) * max(4, x.shape[2] // 16) * pairs.slots**2):
        dense = pairs.unpack(weights[:, rows])
        packed[:, rows] = pairs.pack(dense @ mean_variances(table, x[:, rows], pairs.slots) @ dense)
    return packed


def mean_variances(table: Array, x: Array, slots: int) -> Array:
    """Return Z_i Phi Z_i', (B, r, q, q), from a `leverage_table`, by way of whichever product is smaller."""
    size, rows, p = x.shape
    if p <= table.shape[2]:
        return all_pairs(slots).unpack(outer(x, x) @ table)
    halfway = (x @ table.reshape(size, p, -1)).reshape(size, rows, p, -1)
    return all_pairs(slots).unpack((x[:, :, None] @ halfway)[:, :, 0])


def derivatives(point: Point, rough: bool = False) -> Derivatives:
    """Return the gradient (B, E), minus the Hessian, and the coefficients' Jacobian G (B, P, E), by all entries.

    gradient_k = sum_i tr((a a' + C - W) D_k) / 2
    H_kl = sum_i tr((a a' + C - W / 2) D_k W D_l) - G_k' inv(Phi) G_l - tr(Phi P_k Phi P_l) / 2

    C and the last term belong to REML. Where that term is out of reach, or a `rough` Hessian will do,
    sum_i tr(C D_k W D_l) stands in for its trace, which it equals when nothing is missing.
    """
    problem = point.problem
    pairs = point.pairs
    data = point.problem.data
    size, _, p = data.x.shape
    q = pairs.slots
    exact = not rough and _work_at(point) > 0
    table = point.leverage_table() if point.reml else None
    groups = data.groups.count
    gradient = np.zeros((size, groups, pairs.count))
    products = np.zeros((size, groups, pairs.count, pairs.count))
    mixed = np.zeros((size, groups, p * q, pairs.count))
    for rows, x, weights in point.rows(pairs.count, least=PRODUCT_ROWS):
        group = data.groups.of(rows)
        scores = point.scores[:, rows]
        share = data.share[:, rows]
        spread = scores.take(pairs.i, axis=2)
        spread *= scores.take(pairs.j, axis=2)
        gradient[:, group] += spread.sum(axis=1) - (share[:, None] @ weights)[:, 0]
        if table is not None:
            leverage = leverages(pairs, table, x, weights)
            gradient[:, group] += leverage.sum(axis=1)
            spread += leverage if exact else leverage / 2
        spread -= weights * (share[..., None] / 2)
        products[:, group] += weights.mT @ spread
        mixed[:, group] += outer(x, scores).mT @ weights
    by_entry = pairs.traces(pairs.unpack(mixed).reshape(size, groups, p, q, q, q).swapaxes(3, 4))
    mixed = problem.reduce(np.moveaxis(by_entry, 1, 3).reshape(size, p * q, groups * pairs.count))
    beta_jacobian = -point.phi @ mixed
    blocks = pairs.double_traces(products.reshape(-1, pairs.count, pairs.count))
    gradient = np.asarray((gradient * pairs.half).reshape(size, -1))
    if groups > 1 and gradient.shape[1] > WHOLE_HESSIAN and not exact:
        return gradient, Hessian(blocks.reshape(products.shape), mixed.mT @ phi_root(point)), beta_jacobian
    information = block_diagonal(blocks, groups)
    information += mixed.mT @ beta_jacobian
    if exact:
        information -= _exact_term(point)
    return gradient, Hessian.of(information), beta_jacobian


def phi_root(point: Point) -> Array:
    """Return L, (B, P, P), such that L L' = Phi."""
    return kept_root(point.phi, point.problem.kept)


def information_slopes(point: Point, directions: Array) -> Array:
    """Return u' P_k v, (B, E, c, c), for the `directions` (B, c, P), where P_k = sum_i Z_i' W_i D_k W_i Z_i."""
    halves = _slot_products(point, directions, EVERY)
    return np.asarray(halves + halves.mT)


def _slot_products(point: Point, directions: Array, members: slice) -> Array:
    """Return matrices S_k, (members, E, c, c), such that S_k + S_k' is the k-th of `information_slopes`."""
    size, count, _ = directions[members].shape
    pairs = point.pairs
    groups = point.problem.data.groups
    products = np.zeros((size, groups.count, pairs.count, count, count))
    edges = np.searchsorted(pairs.i, np.arange(pairs.slots + 1))
    for rows, pulls in point.pulls(directions, members):
        by_slot = np.ascontiguousarray(np.moveaxis(pulls, 3, 1))
        for slot in range(pairs.slots):
            own = slice(edges[slot], edges[slot + 1])
            partners = by_slot[:, : slot + 1] if pairs.full else by_slot[:, pairs.j[own]]
            products[:, groups.of(rows), own] += partners.mT @ by_slot[:, slot, None]
    products[:, :, pairs.i == pairs.j] /= 2
    return products.reshape(size, -1, count, count)


def _exact_term(point: Point) -> Array:
    """Return tr(Phi P_k Phi P_l) / 2, (B, E, E), for a few members at a time: each needs E P P numbers."""
    directions = phi_root(point).mT
    size, count, _ = directions.shape
    entries = point.problem.data.groups.count * point.pairs.count
    i, j = np.tril_indices(count)
    scale = np.where(i == j, np.sqrt(0.5), 1)
    term = np.empty((size, entries, entries))
    for members in chunks(size, entries * count * count):
        halves = _slot_products(point, directions, members).reshape(-1, entries, count * count)
        packed = halves.take(i * count + j, axis=2)
        packed += halves.take(j * count + i, axis=2)
        packed *= scale
        term[members] = packed @ packed.mT
    return term


def steps_roughly(point: Point) -> bool:
    """Say whether a climb is quicker with rough Hessians. The gradient is exact, so it ends at the same maximum."""
    return _work_at(point) > ROUGH_FROM


def exact_term_work(rows: int, entries: int, slots: int, coefficients: int, values: float) -> int:
    """Count the multiplications in REML's costly term for one member, or return zero if it is out of reach.

    More work is allowed where coefficients / values is large.
    """
    work = (max(rows, entries) + coefficients) * (slots * coefficients) ** 2
    relative = coefficients / max(values, 1)
    return work if work < 2e7 or (relative > 0.005 and work < 1e9) or (relative > 0.03 and work < 1e10) else 0


def _work_at(point: Point) -> int:
    if not point.reml:
        return 0
    data = point.problem.data
    entries = data.groups.count * point.pairs.count
    values = diagonal(data.together).sum(axis=1).min()
    return exact_term_work(data.x.shape[1], entries, point.pairs.slots, point.beta.shape[1], values)
