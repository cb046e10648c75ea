"""Fixed nodes and weights on the unit cube, for integrands that are smooth inside it and steep at its faces."""

from functools import cache

import numpy as np

from fimlreport.engine.arrays import Array, Index

LINE_NODES = 64
LATTICE_NODES = {2: 251, 3: 509}  # primes, by dimension
MOST_NODES = 1021
SMOOTHED = 4  # dimensions; with more, the weights vary by more than smoothness gains, and two are smoothed


@cache
def rule(dimensions: int) -> tuple[Array, Array]:
    """Return the logarithms of the nodes (dimensions, N) and of their weights (N,), which sum to one."""
    if dimensions == 0:
        return np.empty((0, 1)), np.zeros(1)
    nodes, weights = _tanh_sinh() if dimensions == 1 else _lattice(dimensions)
    return np.log(nodes), np.log(weights / weights.sum())


def _tanh_sinh() -> tuple[Array, Array]:
    """Return the trapezoid rule after a double-exponential change of variable (Takahasi and Mori 1974)."""
    t = np.linspace(-3.1, 2.9, LINE_NODES)
    odds = np.exp(np.pi * np.sinh(t))
    return (odds / (1 + odds))[None], np.cosh(t) * odds / (1 + odds) ** 2


def _lattice(dimensions: int) -> tuple[Array, Array]:
    """Return a rank-one lattice, made periodic by a sine map in the first dimensions and by folding in the others."""
    count = LATTICE_NODES.get(dimensions, MOST_NODES)
    points = (_generator(dimensions, count)[:, None] * np.arange(count) % count + 0.25) / count
    nodes = 1 - np.abs(2 * points - 1)
    angles = 2 * np.pi * points[: None if dimensions <= SMOOTHED else 2]
    nodes[: len(angles)] = (angles - np.sin(angles)) / (2 * np.pi)
    return nodes, (1 - np.cos(angles)).prod(axis=0)


def _generator(dimensions: int, count: int) -> Index:
    """Choose each component in turn to minimise the weighted worst-case error (Sloan and Reztsov 2002)."""
    x = np.arange(count) / count
    kernel = (2 * np.pi**2 * (x * x - x + 1 / 6))[np.outer(np.arange(1, count // 2 + 1), np.arange(count)) % count]
    product = np.ones(count)
    chosen = list[int]()
    for place in range(dimensions):
        errors = np.round(kernel @ product / product.sum(), 12)  # rounded, so that ties fall alike on every machine
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
        product *= 1 + kernel[chosen[-1]] / (2 + place) ** 2
    return np.asarray(np.add(chosen, 1))
