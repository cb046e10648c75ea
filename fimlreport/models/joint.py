"""The joint model of a panel: the plain fit and, where that has no regular maximum, the nearest one that does."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.augmented_design import slots_by_name
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.censored.censoring import CensoredConditional, fit_censored
from fimlreport.engine.censored.latent import LatentSolution
from fimlreport.engine.draws.truncated import BeyondLimits
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.engine.gaussian.patterns import group_rows
from fimlreport.engine.gaussian.solution import Solution, fit
from fimlreport.models.covariance import information_criteria, structure_named
from fimlreport.models.fallback import Attempt, attempts, step_down
from fimlreport.models.groups import Grouping, Groups
from fimlreport.notes import Note, counted, listed, warning


@dataclass(frozen=True)
class JointModel:
    """A fit, with the design that it used: the study's own, and then any slopes of the groups' own."""

    design: Design
    solution: Solution
    structure: str
    ridge: float
    groups: Groups
    dependent: tuple[tuple[int, ...], ...] = ()  # slots that determine each other; the first of each is set aside
    rejected: tuple[str, ...] = ()  # structures that were tried first

    @property
    def converged(self) -> bool:
        return bool(self.solution.converged[0])

    @property
    def group(self) -> Index:
        """Return the group (n,) whose covariance each participant has."""
        return self.groups.index

    @property
    def group_names(self) -> tuple[str, ...]:
        return self.groups.names

    @cached_property
    def mean_matrix(self) -> Array:
        """Return M, (p, q), such that the fitted means are `design.x` times M."""
        return np.asarray(self.solution.mean_matrix[0])

    @property
    def means(self) -> Array:
        """Return each participant's fitted means, (n, q)."""
        return self.design.x @ self.mean_matrix

    @property
    def values(self) -> Array:
        """Return the values (n, q) that are in the fit, and NaN for the others."""
        return np.asarray(self.solution.y[0])

    @property
    def conditional_means(self) -> Array:
        """Return the values (n, q), with each missing one's mean given the participant's others."""
        return np.asarray(self.means + self.conditional.completed[0])

    @cached_property
    def covariances(self) -> Array:
        """Return each group's covariance, (groups, q, q). An entry that no participant shows is arbitrary."""
        return self.solution.covariance

    @property
    def group_weights(self) -> Array:
        """Return each group's share (groups,) of the participants in the fit."""
        counts = np.bincount(self.group, self.used.any(axis=1), self.groups.count)
        return np.asarray(counts / counts.sum() if counts.any() else counts + 1 / len(counts))

    @cached_property
    def together(self) -> Array:
        """Count the participants in the fit who have both of two slots, (groups, q, q)."""
        return np.asarray(self.solution.together_by_group[0])

    @cached_property
    def used(self) -> Mask:
        """Mark the values (n, q) that are in the fit."""
        return np.asarray(~np.isnan(self.solution.y[0]))

    @cached_property
    def conditional(self) -> Conditional:
        """Return the distribution of each participant's missing residuals, given what is known of them."""
        solution = self.solution
        if isinstance(solution, LatentSolution):
            return CensoredConditional(solution)
        return Conditional(solution.residuals, solution.covariance, solution.groups)

    def with_censored_drawn(self, y: Array) -> Array:
        """Return y (n, q) with a seeded draw in each censored cell, so that residuals can be checked for normality."""
        solution = self.solution
        if not (isinstance(solution, LatentSolution) and self.converged):
            return y
        rng = np.random.default_rng(self.design.panel.spec.seed)
        order = self.design.panel.canonical_order
        drawn = self.values.copy()
        means = self.means
        slots = slots_by_name(self.design)
        for group, covariance in enumerate(self.covariances):
            cells = np.ix_(order[self.group[order] == group], slots)
            if solution.under[cells].any():
                beyond = BeyondLimits(drawn[cells], solution.under[cells], 1)
                drawn[cells] = beyond.draw(means[cells][None], covariance[np.ix_(slots, slots)][None], rng)[0]
        return drawn

    @cached_property
    def criteria(self) -> dict[str, float]:
        """Return the log-likelihood, its parameters, AIC and BIC. As in SAS, REML counts only the covariance's."""
        solution = self.solution
        count = int(solution.covariance_parameters[0] + (0 if solution.point.reml else solution.problem.kept.sum()))
        loglik = float(solution.loglik[0]) if self.converged and not self.ridge else np.nan
        return information_criteria(loglik, count, self.used)


def fit_structure(design: Design, y: Array, groups: Groups, name: str, reml: bool) -> JointModel:
    """Fit y (n, q) with the one named structure, whether or not that converges."""
    design = design.with_own_slopes(groups.slopes)
    solution = _solve(design, y, groups, Attempt.of(design, name), reml)
    return JointModel(design, solution, name, 0, groups)


def _solve(design: Design, y: Array, groups: Groups, attempt: Attempt, reml: bool) -> Solution:
    """Maximise the likelihood of y (n, q), with the cells that the panel has as censored fitted so."""
    n, q = y.shape
    panel = design.panel
    structure = groups.structure(attempt.structure)
    if n * structure.pairs.count > sizes.PATTERN_PAIRS:
        sizes.check_patterns(len(group_rows(np.isnan(y)[None])[1]), q)
    ties = design.ties
    ridge = attempt.ridge
    if panel.beyond_limits:
        under = np.pad(panel.under, ((0, 0), (0, q - len(panel.slots))))
        return fit_censored(y, under, design.x, structure, ties=ties, group=groups.index, reml=reml, ridge=ridge)
    return fit(y[None], design.x[None], structure, ties=ties, group=groups.index[None], reml=reml, ridge=ridge)


def fit_joint(design: Design, y: Array, names: tuple[str, ...], reml: bool) -> JointModel:
    """Fit the groups' own covariances where the default gives them and they have a maximum, and else step down."""
    grouping = Grouping(design)

    def separately(values: Array) -> JointModel | None:
        (groups,) = grouping.separate(values[None])
        model = fit_structure(design, values, groups, names[0], reml) if groups else None
        return model if model and model.converged else None

    if model := separately(y):
        return model
    pooled = fit_stepping_down(design, y, grouping.fallback, names, reml)
    if pooled.dependent and not pooled.rejected:
        set_aside = np.isin(np.arange(y.shape[1]), [slots[0] for slots in pooled.dependent])
        if model := separately(np.where(set_aside, np.nan, y)):
            return replace(model, dependent=pooled.dependent)
    return pooled


def fit_stepping_down(design: Design, y: Array, groups: Groups, names: tuple[str, ...], reml: bool) -> JointModel:
    """Return the fit of the first of `attempts` that has a regular maximum, or of the last if none has."""
    for name in names[1:]:
        structure_named(name, design.panel)  # a list is refused for any entry, not only for those that it comes to
    design = design.with_own_slopes(groups.slopes)
    model: JointModel | None = None
    failures = 0

    def solve(values: Array, members: Index, attempt: Attempt) -> Solution:
        return _solve(design, values[0], groups, attempt, reml)

    def record(solution: Solution, members: Index, place: int, attempt: Attempt) -> None:
        nonlocal model, failures
        model = JointModel(design, solution, attempt.name, attempt.ridge, groups)
        failures = place if model.converged or not model.used.any() else place + 1

    dependent = step_down(np.copy(y)[None], attempts(design, names), solve, record)
    if model is None:
        raise np.linalg.LinAlgError("No covariance structure could be fitted.")
    rejected = tuple(attempt.name for attempt in islice(attempts(design, names), failures))
    return replace(model, dependent=tuple(dependent[0]), rejected=rejected)


def fallback_notes(model: JointModel, subject: str = "The joint model") -> list[Note]:
    """Return the notes that say what `fit_joint` had to change."""
    names = model.design.panel.slot_names
    notes = []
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
