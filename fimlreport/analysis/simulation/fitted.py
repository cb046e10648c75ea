"""The simulator of a fitted study."""

import numpy as np

from fimlreport.analysis.model.joint import JointModel
from fimlreport.analysis.simulation.own_patterns import OwnPatterns
from fimlreport.analysis.simulation.population import Limits, Population
from fimlreport.analysis.simulation.simulator import Simulator
from fimlreport.engine.arrays import Array, Index, Mask, sums_by

MOST_WITHIN = 0.95


def fitted_simulator(model: JointModel) -> Simulator:
    """The study's own predictors, the fitted means and covariance, and the study's own ways of losing values."""
    design, panel = model.design, model.design.panel
    y, stage = model.values, np.zeros(len(design.owner), np.intp)
    if panel.ordered:
        stage[: len(panel.slots)] = np.tile(np.arange(len(panel.times)), len(panel.outcomes))
    means, known = model.means, panel.known
    population = Population(
        means,
        model.covariances,
        model.group,
        cluster=panel.cluster,
        within=0 if panel.cluster is None else within_clusters(model.with_censored_drawn(y) - means, panel.cluster),
        limits=Limits.of(design) if panel.censored else None,
    )
    patterns = OwnPatterns.of(design.x[known], y[known], stage)

    def lost(values: Array, rng: np.random.Generator) -> Mask:
        mask = np.ones(values.shape, bool)
        mask[:, known] = patterns(values[:, known], rng)
        return mask

    return Simulator(design, population, (lost if panel.lacking else patterns,))


def within_clusters(residuals: Array, cluster: Index) -> float:
    """The correlation of two people's residuals (n, q) in one cluster and slot, over all such pairs."""
    seen, values = ~np.isnan(residuals), np.nan_to_num(residuals)
    values /= np.sqrt(np.maximum((values**2).sum(axis=0), 1e-300) / np.maximum(seen.sum(axis=0), 1))
    products, pairs = ((sums_by(cluster, each.T) ** 2).sum() - (each**2).sum() for each in (values, seen * 1.0))
    return float(np.clip(products / max(pairs, 1), 0, MOST_WITHIN))
