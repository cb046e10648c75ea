"""Seeded, simulated tables for timing."""

import numpy as np
import pandas as pd

from benchmarks.sizes import sized
from fimlreport.simulation.mechanisms import Dropout, Lost, lose
from fimlreport.simulation.population import Population

SHAPES = {"small": (500, 6), "medium": (5_000, 20), "wide": (3_000, 50), "tall": (200_000, 8)}
PREDICTORS = ["genotype", "age", "sex"]
LAYERS = {"outcomes": "y*", "predictors": PREDICTORS}  # the keys of a study of each kind of table
VISITS = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "age"]}


def layers(participants: int, outcomes: int, seed: int = 0) -> pd.DataFrame:
    """Outcomes y1... tied by three factors. All but y1 are missing about a fifth of the time, at random given y1."""
    participants = sized(participants, tiny=150)
    outcomes = sized(outcomes, tiny=4)
    rng = np.random.default_rng(seed)
    table = {
        "genotype": rng.binomial(2, 0.3, participants).astype(float),
        "age": rng.standard_normal(participants),
        "sex": rng.binomial(1, 0.5, participants).astype(float),
    }
    loadings = 0.6 * rng.standard_normal((outcomes, 3))
    means = np.column_stack(list(table.values())) @ rng.normal(0, 0.3, (3, outcomes))
    covariance = loadings @ loadings.T + np.eye(outcomes)
    slope = 0.6 / np.sqrt(covariance[0, 0])
    log_odds = 0.2 * table["genotype"] - 1.6 - slope * means[:, 0]
    losses = (Lost([slot], log_odds, given=0, slope=slope) for slot in range(1, outcomes))
    y = lose(Population(means, covariance).draw(1, rng), losses, rng)[0]
    return pd.DataFrame(table | {f"y{place + 1}": values for place, values in enumerate(y.T)})


def visits(participants: int, count: int, seed: int = 0) -> pd.DataFrame:
    """A long table (id, visit, arm, age, y) with serial correlation, gaps, and dropout after high values."""
    participants = sized(participants, tiny=80)
    count = sized(count, tiny=4)
    rng, times = np.random.default_rng(seed), np.arange(count)
    drug, age = rng.random(participants) < 0.5, rng.normal(55, 10, participants)
    covariance = 0.4 + 0.6 * 0.7 ** np.abs(times[:, None] - times)
    means = 0.02 * age[:, None] - 0.5 * np.outer(drug, times) / count
    values = lose(Population(means, covariance).draw(1, rng), [Dropout(count, -3.7, slope=0.5, gaps=-2.2)], rng)[0]
    who, when = np.nonzero(~np.isnan(values))
    y = values[who, when]
    return pd.DataFrame(
        {"id": who, "visit": when, "arm": np.where(drug[who], "drug", "control"), "age": age[who], "y": y}
    )
