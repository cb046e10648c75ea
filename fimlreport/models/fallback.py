"""What is tried when a likelihood has no regular maximum, for a single study, simulated studies and screens alike."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.covariance import Structure
from fimlreport.engine.gaussian.dependence import exact_dependence
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.models.covariance import simpler_than, structure_named

RIDGE = 1.0  # the prior's weight, in participants


@dataclass(frozen=True)
class Attempt:
    """A covariance structure for all of a design's slots, and the weight of any ridge prior."""

    name: str
    structure: Structure
    ridge: float = 0.0

    @classmethod
    def of(cls, design: Design, name: str, ridge: float = 0.0) -> "Attempt":
        return cls(name, design.around(structure_named(name, design.panel)), ridge)


Fitter = Callable[[Array, Index, Attempt], Solution]  # from some members' values, and which members those are


def attempts(design: Design, names: Sequence[str]) -> Iterator[Attempt]:
    """Yield `names`, then simpler structures for visits, a ridge prior, factors for many layers, and the diagonal."""
    panel = design.panel
    plain = dict.fromkeys((*names, *simpler_than(names[-1], panel)))
    for name in plain:
        yield Attempt.of(design, name)
    yield Attempt.of(design, "unstructured", RIDGE)
    if not panel.visits and len(panel.slots) > 3 and "factor" not in plain:
        yield Attempt.of(design, "factor")
    yield Attempt.of(design, "diagonal")


def step_down(
    y: Array,
    steps: Iterable[Attempt],
    fit: Fitter,
    record: Callable[[Solution, Index, int, Attempt], None],
    set_aside_dependent: bool = True,
) -> dict[int, list[tuple[int, ...]]]:
    """Fit each data set in y (B, n, q) by the `steps` in turn, until one has a regular maximum.

    `record` gets every fit, converged or not, with its members, its step's place and that step. With
    `set_aside_dependent`, a slot that others determine exactly is blanked in y, and the same step is tried again.
    Return, by member, the sets of slots that were found so, of which the first was blanked.
    """
    dependent = defaultdict(list)

    def blank_dependent(solution: Solution, members: Index) -> bool:
        failed = np.flatnonzero(~solution.converged).tolist()
        found = {members[each]: exact_dependence(solution, each) for each in failed}
        for member, slots in found.items():
            if slots:
                dependent[int(member)].append(slots)
                y[member, :, slots[0]] = np.nan
        return any(found.values())

    def unsolved(members: Index, place: int, attempt: Attempt) -> Index:
        try:
            while True:
                solution = fit(y if len(members) == len(y) else y[members], members, attempt)
                if not (set_aside_dependent and blank_dependent(solution, members)):
                    break
            record(solution, members, place, attempt)
        except (np.linalg.LinAlgError, ArithmeticError):
            if len(members) == 1:
                return members
            # Halving finds the member at fault, so that it costs no other its fit.
            return np.concatenate([unsolved(half, place, attempt) for half in np.array_split(members, 2)])
        return members[~solution.converged & solution.together.any(axis=(1, 2))]

    waiting: Index = np.arange(len(y))
    for place, attempt in enumerate(steps):
        waiting = unsolved(waiting, place, attempt)
        if not len(waiting):
            break
    return dependent
