"""Each method on studies like this one: missing at random as it seems to be, and under a departure from that."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import pandas as pd

from fimlreport.analysis.simulation.estimators import estimator, is_batched
from fimlreport.analysis.simulation.fitted import affordable, fitted_simulator, seconds_per_fit
from fimlreport.analysis.simulation.simulator import Replicates
from fimlreport.analysis.targets import Target
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.simulation_options import Simulated, Simulation
from fimlreport.data.widened import Widened
from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.errors import InputError
from fimlreport.notes import listed
from fimlreport.results.estimates import KEYS
from fimlreport.results.proof import AT_RANDOM, DEPARTURE, LeftOut, OwnPerformance

USUAL = 300  # replicates, where they are cheap: a coverage of 95% is then good to 1.3 points
ONE_BY_ONE = 0.025  # seconds for a method that is not batched, beside its fit
PLAIN = ("complete_case", "available_case", "fiml")


def own_performance(target: Target, options: Simulation, run: Sequence[str]) -> OwnPerformance | LeftOut:
    """`run` are the methods that the study reports."""
    model, panel = target.model, target.model.design.panel
    methods = _methods(target, options)
    slow = sum(not is_batched(name, panel.spec) for name in methods)
    each = seconds_per_fit(model) * (1 + ("fiml_auxiliary" in methods) + model.design.ties_visits) + slow * ONE_BY_ONE
    replicates = options.replicates or affordable(each, USUAL)
    if not replicates:
        return LeftOut("it would take too long for a default; 'simulation: {replicates: 200}' runs it")
    simulator = fitted_simulator(model)
    estimators = {name: estimator(name, model.design, simulator.rows) for name in methods}
    done = simulator.run(estimators, replicates, panel.spec.seed)
    departed = _departures(done, options.departure)
    how = {name: np.tile(departed[name], len(methods)) for name in ("shifted", "shift")}
    table = pd.concat(
        [
            done.performance().assign(assumption=AT_RANDOM, shifted="", shift=0.0),
            done.performance(departed["truth"].to_numpy()).assign(assumption=DEPARTURE, **how),
        ]
    ).merge(target.estimates[KEYS])
    table = table[["assumption", *table.columns.drop("assumption")]]
    untried = tuple(name for name in run if name not in methods)
    return OwnPerformance(table, target.rows.labels[target.leading()], replicates, untried)


def _methods(target: Target, options: Simulation) -> tuple[str, ...]:
    design = target.model.design
    if options.methods:
        check_methods(design, options.methods)
    widened = isinstance(design, Widened) and is_batched("fiml", design.panel.spec)
    return options.methods or PLAIN + ("fiml_auxiliary",) * widened


def check_methods(design: Design, methods: Sequence[str]) -> None:
    """Refuse a method that simulated studies of this design cannot run."""
    panel = design.panel
    for name in methods or [""]:
        if name not in (choices := get_args(Simulated)):
            raise InputError(f"A simulation cannot try '{name}'; it takes {listed(choices, 12, 'or')}.")
        if name == "fiml_auxiliary" and not (isinstance(design, Widened) and is_batched(name, panel.spec)):
            needs = "a fitted study with 'auxiliary' columns, complete predictors and model-based standard errors"
            raise InputError(f"To simulate {name} needs {needs}.")
        if name in ("mi", "ipw") and (panel.lacking or panel.auxiliary or panel.clinical or panel.spec.weighting):
            raise InputError(f"A simulation cannot try {name} here: it would use columns that are not simulated.")


def _sides(panel: Panel, term: str) -> dict[str, Mask]:
    """The groups that `term` compares, each (n or 1, visits or 1), by a phrase that names it."""
    if (focus := panel.focus) is None or len(focus.levels or "..") < 2:
        return {"": np.ones((1, 1), bool)}
    if focus.levels is None:
        above = focus.values > np.nanmean(focus.values)
        return {f"where {focus.name} is above its mean": above, f"where {focus.name} is at most its mean": ~above}
    named = [at for at, level in enumerate(focus.levels) if term.removesuffix(" averaged") == f"{focus.name}[{level}]"]
    levels = [*named, 0] if named else range(len(focus.levels))
    return {f"where {focus.name} is {focus.levels[level]}": focus.values == level for level in levels}


def _departures(done: Replicates, departure: float) -> pd.DataFrame:
    """For each effect: the group whose missing values matter most, their `shift` in SDs, and the `truth` after it.

    The shift is signed to weaken the effect. The observed values stay as they were, so the same fits serve.
    """
    simulator, found = done.simulator, []
    panel, population, q = simulator.design.panel, simulator.population, len(simulator.narrow.owner)
    spread = np.sqrt(diagonal(population.covariances))[population.group, :q]
    moved = (done.lost[:, :q] * spread * panel.due).reshape(len(spread), len(panel.outcomes), -1)
    slopes: dict[str, Array] = {}
    for place, ((_, _, term), truth) in enumerate(zip(simulator.rows.labels, simulator.truth, strict=True)):
        sides = _sides(panel, term)
        for name in sides.keys() - slopes.keys():
            slopes[name] = simulator.effects_of((moved * sides[name][:, None]).reshape(len(moved), -1))
        name = list(sides)[np.abs([slopes[name][place] for name in sides]).argmax()]
        shift = -departure if slopes[name][place] * truth > 0 else departure
        found.append((name, shift, truth + shift * slopes[name][place]))
    return pd.DataFrame(found, columns=["shifted", "shift", "truth"])
