"""Small simulated tables, and a way to pick a row of estimates."""

import numpy as np
import pandas as pd

from fimlreport.analysis.examples import EXAMPLES


def layers_table(n=80, outcomes=3, missing=0.25, seed=0):
    """id, arm, age and y1... Every outcome but y1 goes missing at random, more often where y1 is high."""
    rng = np.random.default_rng(seed)
    drug, age = np.arange(n) % 2, rng.normal(50, 10, n).round()
    noise = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, outcomes))
    y = 5 + 0.5 * drug[:, None] + 0.02 * age[:, None] + noise
    y[:, 1:][rng.random((n, outcomes - 1)) < missing * (1 + 0.7 * np.sign(noise[:, :1]))] = np.nan
    table = {"id": [f"P{i:04}" for i in range(n)], "arm": np.where(drug, "drug", "control"), "age": age}
    return pd.DataFrame(table | {f"y{j + 1}": y[:, j] for j in range(outcomes)})


def visits_table(n=60, visits=4, missing=0.2, seed=0):
    """The same in long form: id, arm, age, visit (V1...) and y, with no row for a missed visit."""
    wide = layers_table(n, visits, missing, seed).rename(columns=lambda name: name.replace("y", "V"))
    return wide.melt(["id", "arm", "age"], var_name="visit", value_name="y").dropna().reset_index(drop=True)


def example(name):
    """A demo's table and keys."""
    made = EXAMPLES[name]()
    return pd.DataFrame(made.columns), made.keys


def row(estimates, outcome, term, time="", method=None):
    found = estimates[(estimates.outcome == outcome) & (estimates.term == term) & (estimates.time == time)]
    found = found[found.method == method] if method else found
    assert len(found) == 1
    return found.iloc[0]
