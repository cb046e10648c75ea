"""Many data sets under one design, fitted at once, each with the steps down that a single study takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.gaussian.solution import Solution, fit
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.models.fallback import Attempt, Fitter, attempts, step_down
from fimlreport.models.groups import Grouping, Groups
from fimlreport.models.inference import Inference
from fimlreport.models.joint import JointModel
from fimlreport.models.rows import Rows
from fimlreport.spec import Spec

Arrays = dict[str, Array]  # each has a row for each member
Shapes = Mapping[str, tuple[int, ...]]  # of such rows
Reader = Callable[[Solution, Attempt], Arrays]
ModelReader = Callable[[JointModel, Rows], Arrays]


def fit_batch(
    y: Array, steps: Sequence[Attempt], fitted: Fitter, read: Reader, shapes: Shapes, set_aside_dependent: bool = True
) -> Arrays:
    """Run `step_down`, and return what `read` gives for each member's fit, with its step's place as `attempt`.

    All is NaN for a member of which no fit converges.
    """
    found = _blank(len(y), shapes)

    def record(solution: Solution, members: Index, place: int, attempt: Attempt) -> None:
        with np.errstate(all="ignore"):
            results = read(solution, attempt) | {"attempt": np.full(len(members), float(place))}
        for name, result in results.items():
            found[name][members[solution.converged]] = result[solution.converged]

    if len(y):
        step_down(y, steps, fitted, record, set_aside_dependent)
    return found


def _blank(size: int, shapes: Shapes) -> Arrays:
    return {name: np.full((size, *shape), np.nan) for name, shape in {**shapes, "attempt": ()}.items()}


@dataclass(frozen=True)
class BatchFit:
    """The study's `rows`, from each data set's own joint model, with the inference that `spec` asks for.

    `design` may have further slots, and `rows` are those of the outcomes alone. With `groups`, every data set has those
    and not the ones that the default would give it.
    """

    design: Design
    rows: Rows
    spec: Spec
    groups: Groups | None = None

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping(self.design.with_own_slopes(()))

    def test(self, y: Array) -> Tested:
        """Test the rows, (B, c), in each data set of y (B, n, q)."""

        def infer(model: JointModel, rows: Rows) -> Arrays:
            tested = Inference(model, self.spec.standard_errors, self.spec.degrees_of_freedom).test_batch(rows)
            return {"estimate": tested.estimate, "variance": tested.variance, "df": tested.df}

        shapes = dict.fromkeys(("estimate", "variance", "df"), (len(self.rows.labels),))
        chosen = [self.groups] * len(y) if self.groups else self._grouping.separate(y)
        found = self._run(y, None, chosen, infer, shapes)
        return Tested(found["estimate"], found["variance"], found["df"])

    def parameters(self, y: Array) -> Arrays:
        """Return each member's `estimate` (c,), `mean` matrix (p, q) and `covariance` (groups, q, q).

        The mean is that of the design with the slopes of `groups`. Without those, the groups are the stated ones.
        """
        groups = self.groups or self._grouping.fallback
        p = self.design.with_own_slopes(groups.slopes).x.shape[1]
        q = y.shape[2]

        def read(model: JointModel, rows: Rows) -> Arrays:
            covariance = model.solution.covariance.reshape(-1, model.groups.count, q, q)
            return _estimates(model, rows) | {
                "mean": model.solution.mean_matrix,
                "covariance": np.broadcast_to(covariance, (len(covariance), groups.count, q, q)),
            }

        shapes = {"estimate": (len(self.rows.labels),), "mean": (p, q), "covariance": (groups.count, q, q)}
        return self._run(y, None, [groups] * len(y), read, shapes)

    def resampled(self, y: Array, picks: Index) -> Array:
        """Return the estimates (B, c) from y (n, q), for the participants in each row of `picks`. -1 is nobody."""
        values = np.where(picks[..., None] < 0, np.nan, y[picks])
        shapes = {"estimate": (len(self.rows.labels),)}
        return self._run(values, picks, [self.groups] * len(picks), _estimates, shapes)["estimate"]

    def _run(
        self, y: Array, picks: Index | None, chosen: Sequence[Groups | None], read: ModelReader, shapes: Shapes
    ) -> Arrays:
        """Fit the data sets with the same `chosen` groups together, and then all that are left with the fallback."""
        found = _blank(len(y), shapes)
        fallback = self._grouping.fallback
        steps = tuple(attempts(self.design, self.design.panel.spec.structures))

        def fill(members: Index, groups: Groups, tried: Sequence[Attempt]) -> None:
            own = self._fit(y[members], None if picks is None else picks[members], groups, tried, read, shapes)
            for name, values in own.items():
                found[name][members] = values

        for groups in dict.fromkeys(filter(None, chosen)):
            is_stated = groups.count == 1 or bool(self.design.panel.spec.covariance_by)
            fill(np.flatnonzero([each is groups for each in chosen]), groups, steps if is_stated else steps[:1])
            if is_stated:
                return found
        if len(left := np.flatnonzero(np.isnan(found["attempt"]))):
            fill(left, replace(fallback, slopes=self.groups.slopes) if self.groups else fallback, steps)
        return found

    def _fit(
        self, y: Array, picks: Index | None, groups: Groups, steps: Sequence[Attempt], read: ModelReader, shapes: Shapes
    ) -> Arrays:
        design = self.design.with_own_slopes(groups.slopes)
        reml = self.spec.likelihood == "reml"
        rows = self.rows.padded(design)

        def fitted(values: Array, members: Index, step: Attempt) -> Solution:
            who = np.arange(y.shape[1])[None] if picks is None else picks[members]
            structure = groups.structure(step.structure)
            group = groups.index[who]
            return fit(values, design.x[who], structure, ties=design.ties, group=group, reml=reml, ridge=step.ridge)

        def read_model(solution: Solution, step: Attempt) -> Arrays:
            return read(JointModel(design, solution, step.name, step.ridge, groups), rows)

        # Repeated participants in a resample, or a simulated binary outcome, can look exactly dependent by chance.
        return fit_batch(y, steps, fitted, read_model, shapes, set_aside_dependent=False)


def _estimates(model: JointModel, rows: Rows) -> Arrays:
    problem = model.solution.problem
    estimable = problem.estimable(rows.contrasts @ problem.to_raw)
    return {"estimate": np.where(estimable, model.solution.coefficients @ rows.contrasts.T, np.nan)}
