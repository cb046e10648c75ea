"""Each method on studies like this one: missing at random as it seems to be, and under a departure from that."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.models.blocked.model import Blocked
from fimlreport.models.costs import TOO_LONG
from fimlreport.results.estimates import KEYS, Label
from fimlreport.results.simulation import AT_RANDOM, DEPARTURE, LeftOut, OwnPerformance
from fimlreport.results.thresholds import falls_short
from fimlreport.simulation.fitted import blocked_simulator, groupwise_simulator
from fimlreport.simulation.resampled import ResampledPopulation
from fimlreport.simulation.simulated_methods import SimulatedMethods
from fimlreport.simulation.simulator import Replicates, performance
from fimlreport.simulation.targets import Target
from fimlreport.spec.groups import Simulation

DEPARTURE_COLUMNS = ["shifted", "shift", "truth"]


def own_performance(
    target: Target, options: Simulation, run: Sequence[str], lead: str, blocked: Blocked | None = None
) -> OwnPerformance | LeftOut:
    """Simulate the methods that the study has `run`, and return their performance under both assumptions.

    The studies are drawn from `blocked`, if the study has that model.
    """
    simulated = SimulatedMethods(target.model, options, run, lead)
    if not (counts := simulated.counts):
        return LeftOut(f"{TOO_LONG}; 'simulation: {{replicates: 200}}' runs it")
    simulator = blocked_simulator(target.model, blocked) if blocked else groupwise_simulator(target.model)
    replicates = max(counts.values())
    panel = simulator.design.panel
    done = simulator.run(simulated.estimators(simulator), replicates, panel.spec.seed, counts)
    departed = _departures(done, options.departure)
    table = under_both_assumptions(panel, simulator.rows.labels, done.tested, simulator.truth, departed)
    table = table.merge(target.estimates[KEYS])
    leading = worst_shortfall(table, lead, panel) or target.rows.labels[target.leading()]
    assert isinstance(simulator.population, ResampledPopulation)
    within = simulator.population.within
    return OwnPerformance(table, leading, replicates, simulated.untried, simulated.imputations, within)


def under_both_assumptions(
    panel: Panel, labels: Sequence[Label], tested: Mapping[str, Tested], truth: Array, departed: pd.DataFrame
) -> pd.DataFrame:
    """Return the methods' performance against the `truth`, and against that of each effect's departure."""
    confidence = panel.spec.confidence
    how = {name: np.tile(departed[name], len(tested)) for name in ("shifted", "shift")}
    table = pd.concat(
        [
            performance(tested, labels, truth, confidence).assign(assumption=AT_RANDOM, shifted="", shift=0.0),
            performance(tested, labels, departed["truth"].to_numpy(), confidence).assign(assumption=DEPARTURE, **how),
        ],
        ignore_index=True,
    )
    return table[["assumption", *table.columns.drop("assumption")]]


def worst_shortfall(table: pd.DataFrame, lead: str, panel: Panel) -> Label | None:
    """Find the effect whose interval by the lead method holds least often, if that is beyond chance."""
    own = table[(table["method"] == lead) & (table["assumption"] == AT_RANDOM)]
    short = own[falls_short(own, panel.spec.confidence, len(own))].sort_values(["coverage", *KEYS])
    return next(short[KEYS].itertuples(index=False, name=None), None)


def sides_of(panel: Panel, term: str) -> dict[str, Mask]:
    """Return the groups that `term` compares, each (n or 1, visits or 1), by a phrase that names it."""
    if (focus := panel.focus) is None or (focus.levels and len(focus.levels) < 2):
        return {"": np.ones((1, 1), bool)}
    if focus.levels is None:
        above = focus.values > np.nanmean(focus.values)
        return {f"where {focus.name} is above its mean": above, f"where {focus.name} is at most its mean": ~above}
    named = [at for at, level in enumerate(focus.levels) if level == panel.focus_level(term)]
    levels = [*named, 0] if named else range(len(focus.levels))
    return {f"where {focus.name} is {focus.levels[level]}": focus.values == level for level in levels}


def _departures(done: Replicates, departure: float) -> pd.DataFrame:
    """Find each effect's group whose missing values matter most, their `shift` in SDs, and the `truth` after it.

    The shift is signed to weaken the effect. The observed values stay as they were, so the same fits serve.
    """
    simulator = done.simulator
    found = []
    panel = simulator.design.panel
    population = simulator.population
    q = len(simulator.outcome_design.owner)
    spread = np.sqrt(diagonal(population.covariances))[population.group, :q]
    moved = (done.lost[:, :q] * spread * panel.due).reshape(len(spread), len(panel.outcomes), -1)
    slopes: dict[str, Array] = {}
    for place, ((_, _, term), truth) in enumerate(zip(simulator.rows.labels, simulator.truth, strict=True)):
        sides = sides_of(panel, term)
        for name in sides.keys() - slopes.keys():
            slopes[name] = simulator.effects_of((moved * sides[name][:, None]).reshape(len(moved), -1))
        name = list(sides)[np.abs([slopes[name][place] for name in sides]).argmax()]
        shift = -departure if slopes[name][place] * truth > 0 else departure
        found.append((name, shift, truth + shift * slopes[name][place]))
    return pd.DataFrame(found, columns=DEPARTURE_COLUMNS)
