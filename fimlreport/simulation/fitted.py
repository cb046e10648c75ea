"""The simulators of a fitted study."""

from dataclasses import dataclass, replace

import numpy as np

from fimlreport.data.augmented_design import slots_by_name
from fimlreport.engine.arrays import Array, Index, Mask, sums_by
from fimlreport.models.blocked.model import Blocked
from fimlreport.models.joint import JointModel
from fimlreport.models.rare_events import two_values
from fimlreport.simulation.groupwise import Moments, groupwise_moments
from fimlreport.simulation.own_patterns import OwnPatterns
from fimlreport.simulation.population import Limits
from fimlreport.simulation.resampled import DrawOrder, ResampledPopulation
from fimlreport.simulation.simulator import StudySimulator

MOST_WITHIN = 0.95
FEWEST_APART = 40  # participants in a group that has its own model of losing values


def fitted_simulator(model: JointModel) -> StudySimulator:
    """Simulate from the study's own predictors, its fitted means and covariance, and its ways of losing values."""
    moments = Moments(model.means, model.covariances, model.group)
    return _simulator(model, _population(model, moments, model.with_censored_drawn(model.values)))


def groupwise_simulator(model: JointModel) -> StudySimulator:
    """Simulate with each group's own slopes and covariance, and with the shape of the study's residuals."""
    y = model.with_censored_drawn(model.values)
    return _simulator(model, _population(model, groupwise_moments(model, y), y).shaped_like(y))


def blocked_simulator(model: JointModel, blocked: Blocked) -> StudySimulator:
    """Simulate new blocks, and residuals within them that have the shape of the study's. `model` has no blocks."""
    means, within, between = blocked.moments
    population = _population(model, Moments(means, within, blocked.fit.groups.index), model.values)
    population = replace(population, within=0, between=between)
    return _simulator(model, population.shaped_like(np.where(model.used, blocked.within_blocks.panel.y, np.nan)))


def _population(model: JointModel, moments: Moments, y: Array) -> ResampledPopulation:
    panel = model.design.panel
    return ResampledPopulation(
        moments.means,
        moments.covariances,
        moments.group,
        cluster=panel.cluster,
        within=0 if panel.cluster is None else intraclass_correlation(y - moments.means, panel.cluster),
        limits=Limits.of(model.design) if panel.censored else None,
        order=DrawOrder(panel.canonical_order, _slot_order(model)),
        two_values=two_values(panel),
    )


def _slot_order(model: JointModel) -> Index:
    """Order the slots by visit, with any auxiliaries at the first; then from the most seen; then by name."""
    design = model.design
    panel = model.design.panel
    stage = np.zeros(len(design.owner), np.intp)
    if panel.ordered:
        stage[: len(panel.slots)] = np.tile(np.arange(len(panel.times)), len(panel.outcomes))
    return np.lexsort([np.argsort(slots_by_name(design)), -model.used.sum(axis=0), stage])


@dataclass(frozen=True)
class LossesByGroup:
    """Each group loses values in its own way. Anyone who is in none loses them all."""

    members: tuple[Index, ...]
    patterns: tuple[OwnPatterns, ...]
    slots: Index  # the order in which the patterns take them

    def __call__(self, y: Array, rng: np.random.Generator) -> Mask:
        lost = np.ones(y.shape, bool)
        for rows, patterns in zip(self.members, self.patterns, strict=True):
            lost[:, rows[:, None], self.slots] = patterns(y[:, rows[:, None], self.slots], rng)
        return lost


def _simulator(model: JointModel, population: ResampledPopulation) -> StudySimulator:
    """Give the population the study's ways of losing values. Small groups share one, told apart by their predictors."""
    assert population.group is not None
    people = population.order.participants
    slots = population.order.slots
    people = people[model.design.panel.known[people]]
    group = population.group[people]
    group = np.where(np.bincount(group)[group] >= FEWEST_APART, group, -1)
    members = tuple(people[group == each] for each in np.unique(group))
    y = model.values[:, slots]
    patterns = tuple(OwnPatterns.of(model.design.x[rows], y[rows]) for rows in members)
    return StudySimulator(model.design, population, (LossesByGroup(members, patterns, slots),))


def intraclass_correlation(residuals: Array, cluster: Index) -> float:
    """Return the correlation of two people's residuals (n, q) in one cluster and slot, over all pairs."""
    seen = ~np.isnan(residuals)
    values = np.nan_to_num(residuals)
    values /= np.sqrt(np.maximum((values**2).sum(axis=0), 1e-300) / np.maximum(seen.sum(axis=0), 1))
    products, pairs = ((sums_by(cluster, each.T) ** 2).sum() - (each**2).sum() for each in (values, seen * 1.0))
    return float(np.clip(products / max(pairs, 1), 0, MOST_WITHIN))
