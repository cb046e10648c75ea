"""Simulated cohorts whose participants come at their own times."""

from pathlib import Path

import numpy as np
import pandas as pd

PEERS = Path(__file__).parent / "peers"
KEYS = {"id": "id", "time": "years", "outcomes": ["y"], "predictors": ["arm", "age"], "trend": "linear"}
SLOPE = "(slope)"


def peer_table():
    """The cohort that tests/peers/trend.R simulates."""
    return pd.read_csv(PEERS / "trend.csv")


def cohort(n=120, seed=0, visits=6, leaving=0.15, jitter=0.2):
    """Two arms whose slopes differ by 0.3. The higher someone's value, the likelier it is to be their last."""
    rng = np.random.default_rng(seed)
    drug = np.arange(n) % 2
    age = rng.normal(60, 8, n).round()
    years = np.arange(visits) + (np.arange(visits) > 0) * rng.uniform(-jitter, jitter, (n, visits))
    level, slope = rng.multivariate_normal([0, 0], [[1, 0.1], [0.1, 0.09]], n).T
    y = (0.02 * age + level)[:, None] + (0.1 + 0.3 * drug + slope)[:, None] * years + rng.normal(0, 0.5, years.shape)
    leaves = rng.random(y.shape) < 2 * leaving / (1 + np.exp(2 - y))
    came = np.cumsum(leaves, axis=1) - leaves == 0
    who = came.nonzero()[0]
    columns = {"id": [f"P{each:04}" for each in who], "arm": np.where(drug[who], "drug", "control"), "age": age[who]}
    return pd.DataFrame(columns | {"years": years[came], "y": y[came]})


def row(estimates, term="arm[drug]", time=SLOPE, outcome="y", method=None):
    found = estimates.query("term == @term and time == @time and outcome == @outcome")
    (only,) = (found if method is None else found[found.method == method]).itertuples()
    return only
