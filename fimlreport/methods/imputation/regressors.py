"""Columns of a regression whose variables a chain draws, and the likelihoods that such a draw must answer to."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fimlreport.data.design import Part, coded
from fimlreport.engine.arrays import Array, Index, Mask

State = dict[str, Array]  # (B, n) of each variable that the chains hold, one row for each chain
LogLikelihood = Callable[[State], Array]  # from other values (B, r) of some variables, to each participant's (B, r)

PERSISTENCE = (0.0, 0.0, 0.75, 0.96)  # of successive proposals in one step: their correlation with the current value


@dataclass(frozen=True)
class Regressor:
    """The product of a column that is `known` (n,) and of `parts` that the chains hold."""

    known: Array
    parts: tuple[Part, ...] = ()

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.parts}

    def times(self, other: "Regressor") -> "Regressor":
        return Regressor(self.known * other.known, self.parts + other.parts)


def names_of(regressors: Iterable[Regressor]) -> set[str]:
    return {name for regressor in regressors for name in regressor.names}


def at_rows(values: State, names: Iterable[str], rows: Index) -> State:
    return {name: values[name].take(rows, axis=1) for name in names}


def _stacked(regressors: Sequence[Regressor], values: Mapping[str, Array], rows: Index) -> Array:
    """Return (B or 1, p, r), from `values` that are already cut to the `rows`."""
    size = max((len(values[name]) for name in names_of(regressors)), default=1)
    x = np.empty((size, len(regressors), len(rows)))
    for place, regressor in enumerate(regressors):
        x[:, place] = regressor.known[rows]
        for name, level in regressor.parts:
            x[:, place] *= coded(values[name], level)
    return x


def matrix(regressors: Sequence[Regressor], values: State, rows: Index) -> Array:
    """Return the design matrix (B or 1, r, p) of some participants."""
    return _stacked(regressors, at_rows(values, names_of(regressors), rows), rows).mT


def linear_predictor(
    regressors: Sequence[Regressor], coefficients: Array, values: State, rows: Index, moving: Collection[str]
) -> Callable[[State], Array]:
    """Return the regression's predictions (B, k, r), as a function of other values (B, r) of the `moving` variables.

    `coefficients` is (B, p, k). The part that does not move is worked out once.
    """
    current = at_rows(values, names_of(regressors), rows)
    moves = np.array([not regressor.names.isdisjoint(moving) for regressor in regressors])

    def part(chosen: Index, values: State) -> Array:
        return coefficients[:, chosen].mT @ _stacked([regressors[place] for place in chosen], values, rows)

    fixed = part(np.flatnonzero(~moves), current)
    return lambda changed: fixed + part(np.flatnonzero(moves), current | changed)


class Dependent(Protocol):
    """A distribution that is conditional on variables that are drawn before it."""

    @property
    def parents(self) -> set[str]: ...

    def log_likelihood(self, values: State, rows: Index, moving: Collection[str]) -> LogLikelihood: ...


def joint_log_likelihood(
    dependents: Sequence[Dependent], values: State, rows: Index, moving: Collection[str]
) -> LogLikelihood:
    terms = [dependent.log_likelihood(values, rows, moving) for dependent in dependents]
    return lambda changed: np.asarray(sum(term(changed) for term in terms))


def accepted(log_ratio: Array, rng: np.random.Generator) -> Mask:
    """Decide each proposal by Metropolis's rule, from its log likelihood less the current value's."""
    return np.asarray(-rng.standard_exponential(log_ratio.shape) < log_ratio)


def metropolis(
    current: Array,
    centre: Array,
    draw: Callable[[Array], Array],
    log_likelihood: Callable[[Array], Array],
    rng: np.random.Generator,
    is_normal: Mask | bool = True,
) -> Array:
    """Move each participant's values `current` (B, r, k) toward their own distribution times a likelihood (B, r).

    `draw` takes the current values to a draw from their own distribution. Where that `is_normal` (r, 1), about
    `centre`, later proposals keep a part of the current value, and so climb a likelihood that fresh draws would rarely
    meet. Every proposal leaves the own distribution as it is (Cotter et al. 2013), so the likelihood alone decides.
    """
    score = log_likelihood(current)
    for persistence in PERSISTENCE:
        proposal = draw(current)
        if persistence:
            mixed = centre + persistence * (current - centre) + np.sqrt(1 - persistence**2) * (proposal - centre)
            proposal = np.where(is_normal, mixed, proposal)
        proposed = log_likelihood(proposal)
        taken = accepted(proposed - score, rng)
        current = np.where(taken[..., None], proposal, current)
        score = np.where(taken, proposed, score)
    return current
