"""The joint model of a panel: the plain fit and, where that has no regular maximum, the nearest one that does."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fimlreport.analysis.model.covariance import covariance_groups, simpler_than, structure_named
from fimlreport.data import sizes
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask, diagonal_blocks
from fimlreport.engine.censoring import fit_censored
from fimlreport.engine.conditional import Conditional
from fimlreport.engine.dependence import exact_dependence
from fimlreport.engine.latent import LatentSolution
from fimlreport.engine.latent_conditional import CensoredConditional
from fimlreport.engine.patterns import group_rows
from fimlreport.engine.solution import Solution, fit
from fimlreport.engine.structures import by_group
from fimlreport.engine.truncated_draws import BeyondLimits
from fimlreport.notes import Note, counted, listed, warning

RIDGE = 1.0


@dataclass(frozen=True)
class JointModel:
    """With `covariance_by`, the solution has a copy of the panel's slots for each group."""

    design: Design
    solution: Solution
    structure: str
    ridge: float
    group: Index  # (n,)
    group_names: tuple[str, ...]
    dependent: tuple[tuple[int, ...], ...] = ()  # slots that determine each other; the first of each is set aside
    rejected: tuple[str, ...] = ()  # structures that were tried first

    @property
    def converged(self) -> bool:
        return bool(self.solution.converged[0])

    def by_group(self, values: Array) -> Array:
        """(..., groups q) -> (..., groups, q)."""
        return values.reshape(*values.shape[:-1], len(self.group_names), -1)

    def own(self, values: Array) -> Array:
        """(n, groups q) -> (n, q): each participant's own group's slots."""
        return self.by_group(values)[np.arange(len(values)), self.group]

    @cached_property
    def mean_matrix(self) -> Array:
        """(p, q): the fitted means are `design.x` times this."""
        return self.by_group(self.solution.mean_matrix[0])[:, 0]

    @property
    def means(self) -> Array:
        """(n, q): each participant's fitted means."""
        return self.design.x @ self.mean_matrix

    @property
    def values(self) -> Array:
        """(n, q): the values in the fit, and NaN for the others."""
        return self.own(self.solution.y[0])

    @property
    def conditional_means(self) -> Array:
        """(n, q): the values, with each missing one's mean given the participant's others."""
        return self.means + self.own(self.conditional.completed[0])

    @cached_property
    def covariances(self) -> Array:
        """(groups, q, q). An entry that no participant shows holds an arbitrary value."""
        return diagonal_blocks(self.solution.covariance[0], len(self.group_names))

    @cached_property
    def together(self) -> Array:
        """(groups, q, q): participants in the fit who have both slots."""
        return diagonal_blocks(self.solution.together[0], len(self.group_names))

    @cached_property
    def used(self) -> Mask:
        """(n, q): the values in the fit."""
        seen = ~np.isnan(self.solution.y[0])
        return seen if len(self.group_names) == 1 else np.asarray(self.own(seen.astype(float)), bool)

    @cached_property
    def conditional(self) -> Conditional:
        """Of the residuals, over the solution's slots."""
        if isinstance(solution := self.solution, LatentSolution):
            return CensoredConditional(solution)
        return Conditional(solution.residuals, solution.covariance)

    def with_censored_drawn(self, y: Array) -> Array:
        """y (n, q) with a seeded draw in each censored cell, so that residuals can be checked for normality."""
        if not (isinstance(solution := self.solution, LatentSolution) and self.converged):
            return y
        rng, means = np.random.default_rng(self.design.panel.spec.seed), solution.x @ solution.mean_matrix
        return self.own(BeyondLimits(solution.y[0], solution.under, 1).draw(means, solution.covariance, rng)[0])

    @cached_property
    def criteria(self) -> dict[str, float]:
        """The log-likelihood, its parameters, AIC and BIC. As in SAS, REML counts the covariance's parameters only."""
        solution = self.solution
        count = int(solution.covariance_parameters[0] + (0 if solution.point.reml else solution.problem.kept.sum()))
        loglik = float(solution.loglik[0]) if self.converged and not self.ridge else np.nan
        people = max(int(self.used.any(axis=1).sum()), 1)
        return {
            "loglik": loglik,
            "parameters": count,
            "aic": 2 * (count - loglik),
            "bic": count * np.log(people) - 2 * loglik,
        }


def in_groups(design: Design, group: Index, y: Array) -> tuple[Array, Array | None]:
    """y (B, n, q) with a copy of the slots for each covariance group, and the ties that give the copies one mean."""
    if (count := int(group.max()) + 1) == 1:
        return y, design.ties
    size, n, q = y.shape
    copies = np.full((size, n, count, q), np.nan)
    copies[:, np.arange(n), group] = y
    single = np.eye(design.size).reshape(-1, q, design.size) if design.ties is None else design.ties
    return copies.reshape(size, n, -1), np.tile(single, (1, count, 1))


def steps_down(panel: Panel, names: tuple[str, ...]) -> list[tuple[str, float]]:
    """Structures and ridges: `names`; simpler ones for visits; a ridge prior; one factor for many layers; diagonal."""
    plain = dict.fromkeys((*names, *simpler_than(names[-1], panel)))
    many = not panel.visits and len(panel.slots) > 3 and "factor" not in plain
    return [*((name, 0.0) for name in plain), ("unstructured", RIDGE), *[("factor", 0.0)] * many, ("diagonal", 0.0)]


def fit_structure(design: Design, y: Array, name: str, reml: bool, ridge: float = 0) -> JointModel:
    """One structure, whether or not it converges. Cells that the panel has as censored are fitted so."""
    (n, q), (group, names) = y.shape, covariance_groups(design.panel)
    panel = design.panel
    structure = by_group(design.around(structure_named(name, panel)), len(names))
    under = np.pad(panel.under, ((0, 0), (0, q - len(panel.slots)))) if panel.beyond_limits else None
    (y,), ties = in_groups(design, group, y[None])
    if n * structure.pairs.count > sizes.PATTERN_PAIRS:
        sizes.check_patterns(len(group_rows(np.isnan(y)[None])[1]), y.shape[1])
    if under is None:
        solution = fit(y[None], design.x[None], structure, ties=ties, reml=reml, ridge=ridge)
    else:
        solution = fit_censored(y, np.tile(under, len(names)), design.x, structure, ties=ties, reml=reml, ridge=ridge)
    return JointModel(design, solution, name, ridge, group, names)


def fit_joint(design: Design, y: Array, names: tuple[str, ...], reml: bool) -> JointModel:
    """The first of `steps_down` that has a regular maximum."""
    panel = design.panel
    for name in names[1:]:
        structure_named(name, panel)  # a list is refused for any entry, not only for those that it comes to
    dependent: list[tuple[int, ...]] = []
    rejected: list[str] = []
    for name, ridge in steps_down(panel, names):
        model = fit_structure(design, y, name, reml, ridge)
        while not model.converged and (found := exact_dependence(model.solution)):
            dependent.append(tuple(slot % y.shape[1] for slot in found))
            y = np.where(np.arange(y.shape[1]) == dependent[-1][0], np.nan, y)
            model = fit_structure(design, y, name, reml, ridge)
        if model.converged or not model.used.any():
            break
        rejected.append(name)
    return replace(model, dependent=tuple(dependent), rejected=tuple(rejected)) if dependent or rejected else model


def fallback_notes(model: JointModel, subject: str = "The joint model") -> list[Note]:
    """What `fit_joint` had to change."""
    names, notes = model.design.panel.slot_names, []
    for first, *others in model.dependent:
        message = (
            f"{names[first]} is an exact function of {listed(names[slot] for slot in others)}. {subject} leaves it"
        )
        seen = model.design.panel.seen
        lost = int((seen[:, first] & ~seen[:, others].all(axis=1)).sum()) if max(first, *others) < seen.shape[1] else 0
        message += f" out, with {counted(lost, 'value')} that nothing else gives" if lost else " out"
        notes.append(warning("dependent_outcome", f"{message}; its effects there are not estimable."))
    failed = f"The data cannot support the {listed(dict.fromkeys(model.rejected), joiner='or')} covariance"
    failed = f"{failed}: the likelihood has no regular maximum.".replace("_", " ")
    if not model.converged and model.used.any():
        notes.append(warning("not_converged", f"{failed} {subject} has no estimates."))
    elif model.ridge:
        prior = "a ridge prior worth one participant, which draws the correlations toward zero"
        notes.append(warning("ridge", f"{failed} {subject} was fitted with {prior}."))
    elif model.rejected:
        notes.append(warning("stepped_down", f"{failed} {subject} uses {model.structure} instead."))
    return notes
