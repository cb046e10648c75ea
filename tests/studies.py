"""Small simulated tables, and a way to pick a row of estimates."""

import numpy as np
import pandas as pd
from scipy.special import logit

from fimlreport.simulation.examples import EXAMPLES
from fimlreport.simulation.mechanisms import happens
from fimlreport.simulation.population import Population


def layers_table(n=80, outcomes=3, missing=0.25, seed=0):
    """id, arm, age and y1... Every outcome but y1 goes missing at random, more often where y1 is high."""
    rng = np.random.default_rng(seed)
    drug, age = np.arange(n) % 2, rng.normal(50, 10, n).round()
    means = np.tile(5 + 0.5 * drug[:, None] + 0.02 * age[:, None], outcomes)
    y = Population(means, 0.6**2 * np.eye(outcomes), shared=0.8).draw(1, rng)[0]
    chance = np.minimum(missing * (1 + 0.7 * np.sign(y - means)[:, :1]), 1)
    y[:, 1:][happens(rng, np.tile(logit(chance), outcomes - 1))] = np.nan
    table = {"id": [f"P{i:04}" for i in range(n)], "arm": np.where(drug, "drug", "control"), "age": age}
    return pd.DataFrame(table | {f"y{j + 1}": y[:, j] for j in range(outcomes)})


def visits_table(n=60, visits=4, missing=0.2, seed=0):
    """The same in long form: id, arm, age, visit (V1...) and y, with no row for a missed visit."""
    wide = layers_table(n, visits, missing, seed).rename(columns=lambda name: name.replace("y", "V"))
    return wide.melt(["id", "arm", "age"], var_name="visit", value_name="y").dropna().reset_index(drop=True)


def as_drug_trial(table):
    """A table from `Simulator` with the ids P0000..., the arms control and drug, and ages in years."""
    table = table.assign(id=[f"P{i:04}" for i in pd.factorize(table.id)[0]], arm=table.arm.replace("treated", "drug"))
    return table.assign(age=(50 + 10 * table.age).round()) if "age" in table else table


def example(name):
    """A demo's table and keys."""
    made = EXAMPLES[name]()
    return pd.DataFrame(made.columns), made.keys


def row(estimates, outcome, term, time="", method=None):
    found = estimates[(estimates.outcome == outcome) & (estimates.term == term) & (estimates.time == time)]
    found = found[found.method == method] if method else found
    assert len(found) == 1
    return found.iloc[0]
