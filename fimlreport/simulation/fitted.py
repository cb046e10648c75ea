"""The simulators of a fitted study."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.augmented_design import slots_by_name
from fimlreport.engine.arrays import Array, Index, Mask, sums_by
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
    """The study's own predictors, the fitted means and covariance, and the study's own ways of losing values."""
    moments = Moments(model.means, model.covariances, model.group)
    population = _population(model, moments, model.with_censored_drawn(model.values))
    return StudySimulator(model.design, population, (_losses(model, population),))


def groupwise_simulator(model: JointModel) -> StudySimulator:
    """The same with each group's own slopes and covariance, and with the shape of the study's residuals."""
    y = model.with_censored_drawn(model.values)
    population = _population(model, groupwise_moments(model, y), y).shaped_like(y)
    return StudySimulator(model.design, population, (_losses(model, population),))


def _population(model: JointModel, moments: Moments, y: Array) -> ResampledPopulation:
    panel = model.design.panel
    return ResampledPopulation(
        moments.means,
        moments.covariances,
        moments.group,
        cluster=panel.cluster,
        within=0 if panel.cluster is None else within_clusters(y - moments.means, panel.cluster),
        limits=Limits.of(model.design) if panel.censored else None,
        order=DrawOrder(panel.canonical_order, _slot_order(model)),
        two_values=two_values(panel),
    )


def _slot_order(model: JointModel) -> Index:
    """By visit, with any auxiliaries at the first; then from the most seen; then by name."""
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


def _losses(model: JointModel, population: ResampledPopulation) -> LossesByGroup:
    """Small groups share one model, in which their predictors tell them apart."""
    assert population.group is not None
    people = population.order.participants
    slots = population.order.slots
    people = people[model.design.panel.known[people]]
    group = population.group[people]
    group = np.where(np.bincount(group)[group] >= FEWEST_APART, group, -1)
    members = tuple(people[group == each] for each in np.unique(group))
    y = model.values[:, slots]
    in_turn = np.arange(len(slots))
    return LossesByGroup(
        members, tuple(OwnPatterns.of(model.design.x[rows], y[rows], in_turn) for rows in members), slots
    )


def within_clusters(residuals: Array, cluster: Index) -> float:
    """The correlation of two people's residuals (n, q) in one cluster and slot, over all such pairs."""
    seen = ~np.isnan(residuals)
    values = np.nan_to_num(residuals)
    values /= np.sqrt(np.maximum((values**2).sum(axis=0), 1e-300) / np.maximum(seen.sum(axis=0), 1))
    products, pairs = ((sums_by(cluster, each.T) ** 2).sum() - (each**2).sum() for each in (values, seen * 1.0))
    return float(np.clip(products / max(pairs, 1), 0, MOST_WITHIN))
