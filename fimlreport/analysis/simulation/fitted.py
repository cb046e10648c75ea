"""The simulator of a fitted study, and how many of its replicates a report can afford."""

import numpy as np

from fimlreport.analysis.joint import JointModel
from fimlreport.analysis.simulation.own_patterns import OwnPatterns
from fimlreport.analysis.simulation.population import Population
from fimlreport.analysis.simulation.simulator import Simulator

BUDGET = 2.0  # seconds, as `seconds_per_fit` counts them
FEWEST, STEP = 100, 50


def fitted_simulator(model: JointModel) -> Simulator:
    """The study's own predictors, the fitted means and covariance, and the study's own ways of losing values."""
    design, panel = model.design, model.design.panel
    y, stage = model.own(model.solution.y[0]), np.zeros(len(design.owner), np.intp)
    if panel.ordered:
        stage[: len(panel.slots)] = np.tile(np.arange(len(panel.times)), len(panel.outcomes))
    population = Population(design.x @ model.mean_matrix, model.covariances, model.group)
    return Simulator(design, population, (OwnPatterns.of(design.x, y, stage),))


def seconds_per_fit(model: JointModel) -> float:
    """A rough cost of one replicate. It comes from the study's shape and not from a clock, so that reruns agree."""
    solution = model.solution
    (_, n, q), (_, rows, p), pairs = solution.y.shape, solution.problem.data.x.shape, solution.point.pairs.count
    coefficients = solution.point.beta.shape[1]
    work = 150 * n * (q + p) + rows * (600 * q + 60 * q * q + pairs**2 + (q * coefficients) ** 2 / 4) + pairs**3 / 4
    # Where few have a pair of slots, fits take more steps, and some go on to a ridge prior.
    scarcity = min((q + p) / solution.together[solution.together > 0].min(), 0.6)
    return 1e-9 * float((1e5 + work) * (1 + 35 * scarcity**2)) * (1 if solution.structure.is_entries else 2)


def affordable(seconds_each: float, most: int) -> int:
    """Replicates within the budget; zero where that leaves too few to say anything."""
    count = min(most, int(BUDGET / seconds_each) // STEP * STEP)
    return count if count >= FEWEST else 0
