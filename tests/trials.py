"""A small simulated trial with dropout."""

import numpy as np
import pandas as pd


def trial_table(n=80, seed=0):
    """id, arm, age, visit (1 to 4) and y. The drug's effect grows; there are gaps, and dropout after high values."""
    rng, visits = np.random.default_rng(seed), np.arange(4)
    drug, age = np.arange(n) % 2, rng.normal(50, 10, n).round()
    noise = rng.multivariate_normal(np.zeros(4), 0.2 + 0.8 * 0.7 ** np.abs(visits[:, None] - visits), n)
    y = 10 + 0.02 * age[:, None] + noise - 0.3 * drug[:, None] * (visits + 1)
    leaves = rng.random((n, 4)) < 0.12 + 0.06 * np.sign(np.roll(noise, 1, axis=1))
    missed = np.logical_or.accumulate(leaves & (visits > 0), axis=1) | ((rng.random((n, 4)) < 0.08) & (visits > 0))
    who, when = np.nonzero(~missed)
    arm = np.where(drug[who], "drug", "control")
    return pd.DataFrame(
        {"id": [f"P{i:04}" for i in who], "arm": arm, "age": age[who], "visit": when + 1, "y": y[who, when]}
    )
