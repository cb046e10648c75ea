"""Many data sets under one design, fitted at once, each with the steps down that a single study takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fimlreport.analysis.model.covariance import covariance_groups, structure_named
from fimlreport.analysis.model.inference import is_cautious, model_covariance, shortfall
from fimlreport.analysis.model.joint import in_groups, steps_down
from fimlreport.analysis.model.rows import Rows
from fimlreport.data.design import Design
from fimlreport.data.spec import Spec
from fimlreport.engine.arrays import Array, Index, quadratic
from fimlreport.engine.inference import Tested, satterthwaite
from fimlreport.engine.small_samples import cautious_df
from fimlreport.engine.solution import Solution, fit
from fimlreport.engine.structures import Structure, by_group

Arrays = dict[str, Array]  # each has a row for each member
Shapes = Mapping[str, tuple[int, ...]]  # of such rows
Reader = Callable[[Solution, "Attempt"], Arrays]


@dataclass(frozen=True)
class Attempt:
    name: str
    structure: Structure
    ridge: float = 0


def attempts(design: Design) -> tuple[Attempt, ...]:
    panel = design.panel
    steps = steps_down(panel, panel.spec.structures)
    return tuple(Attempt(name, design.around(structure_named(name, panel)), ridge) for name, ridge in steps)


def step_down(
    size: int,
    steps: Sequence[Attempt],
    fitted: Callable[[Index, Attempt], Solution],
    read: Reader,
    shapes: Shapes,
) -> Arrays:
    """What `read` gives for each member's first fit that converges, and that `attempt`'s place. NaN where none does."""
    found = {name: np.full((size, *shape), np.nan) for name, shape in {**shapes, "attempt": ()}.items()}

    def solve(members: Index, place: int, attempt: Attempt) -> Index:
        """Fill in these members' results, and return those that need another attempt."""
        try:
            solution = fitted(members, attempt)
            with np.errstate(all="ignore"):
                results = read(solution, attempt) | {"attempt": np.full(len(members), float(place))}
        except (np.linalg.LinAlgError, ArithmeticError):
            halves = np.array_split(members, 2)  # find the member at fault, so that it costs no other
            return members if len(members) == 1 else np.concatenate([solve(half, place, attempt) for half in halves])
        for name, result in results.items():
            found[name][members[solution.converged]] = result[solution.converged]
        return members[~solution.converged & solution.together.any(axis=(1, 2))]

    waiting: Index = np.arange(size)
    for place, attempt in enumerate(steps):
        if len(waiting):
            waiting = solve(waiting, place, attempt)
    return found


@dataclass(frozen=True)
class BatchFit:
    """`rows` of the joint model, with the model-based inference that `spec` asks for."""

    design: Design
    rows: Rows
    spec: Spec

    @cached_property
    def _group(self) -> Index:
        return covariance_groups(self.design.panel)[0]

    @cached_property
    def _attempts(self) -> tuple[Attempt, ...]:
        count = int(self._group.max()) + 1
        return tuple(replace(each, structure=by_group(each.structure, count)) for each in attempts(self.design))

    def test(self, y: Array) -> Tested:
        """(B, c), of y (B, n, q)."""
        shapes = dict.fromkeys(("estimate", "variance", "df"), (len(self.rows.labels),))
        found = self._each(y, self._infer, shapes)
        return Tested(found["estimate"], found["variance"], found["df"])

    def parameters(self, y: Array) -> Arrays:
        """Each member's `estimate` (c,), `mean` matrix (p, q) and `covariance` (q, q), for one covariance group."""

        def read(solution: Solution, attempt: Attempt) -> Arrays:
            return self._estimates(solution, attempt) | {
                "mean": solution.mean_matrix,
                "covariance": solution.covariance,
            }

        p, q = self.design.x.shape[1], y.shape[2]
        return self._each(y, read, {"estimate": (len(self.rows.labels),), "mean": (p, q), "covariance": (q, q)})

    def resampled(self, y: Array, picks: Index) -> Array:
        """The estimates (B, c) of y (n, q), for the participants in each row of `picks` (B, any). -1 is nobody."""
        (y, ties), x = in_groups(self.design, self._group, y[None]), self.design.x

        def data(members: Index) -> tuple[Array, Array]:
            chosen = picks[members]
            return np.where(chosen[..., None] < 0, np.nan, y[0, chosen]), x[chosen]

        return self._run(len(picks), data, ties, self._estimates, {"estimate": (len(self.rows.labels),)})["estimate"]

    def _each(self, y: Array, read: Reader, shapes: Shapes) -> Arrays:
        (y, ties), x = in_groups(self.design, self._group, y), self.design.x[None]
        return self._run(len(y), lambda members: (y[members], x), ties, read, shapes)

    def _run(
        self, size: int, data: Callable[[Index], tuple[Array, Array]], ties: Array | None, read: Reader, shapes: Shapes
    ) -> Arrays:
        def fitted(members: Index, attempt: Attempt) -> Solution:
            reml = self.spec.likelihood == "reml"
            return fit(*data(members), attempt.structure, ties=ties, reml=reml, ridge=attempt.ridge)

        return step_down(size, self._attempts, fitted, read, shapes)

    def _estimates(self, solution: Solution, attempt: Attempt) -> Arrays:
        estimable = solution.problem.estimable(self.rows.contrasts @ solution.problem.to_raw)
        return {"estimate": np.where(estimable, solution.coefficients @ self.rows.contrasts.T, np.nan)}

    def _infer(self, solution: Solution, attempt: Attempt) -> Arrays:
        spec, standard = self.spec, self.rows.contrasts @ solution.problem.to_raw
        estimate = self._estimates(solution, attempt)["estimate"]
        variance = quadratic(standard, model_covariance(solution, spec.standard_errors))
        if spec.degrees_of_freedom == "normal":
            df = np.full_like(variance, np.inf)
        else:
            df = satterthwaite(solution, standard)
        if is_cautious(spec.standard_errors, spec.degrees_of_freedom, self.design):
            concerns = self.rows.slots != 0
            short = shortfall(solution, standard, concerns, variance, self._group)
            df = cautious_df(df, short, solution, concerns, attempt.ridge)
        return dict(vars(Tested.where(~np.isnan(estimate) & (df > 0), estimate, variance, df)))
