"""Seeded, simulated tables for timing."""

import numpy as np
import pandas as pd

SHAPES = {"small": (500, 6), "medium": (5_000, 20), "wide": (3_000, 50), "tall": (200_000, 8)}
PREDICTORS = ["genotype", "age", "sex"]


def layers(participants: int, outcomes: int, seed: int = 0) -> pd.DataFrame:
    """Outcomes y1... tied by three factors. All but y1 are missing about a fifth of the time, at random given y1."""
    rng = np.random.default_rng(seed)
    table = {
        "genotype": rng.binomial(2, 0.3, participants).astype(float),
        "age": rng.standard_normal(participants),
        "sex": rng.binomial(1, 0.5, participants).astype(float),
    }
    loadings = 0.6 * rng.standard_normal((outcomes, 3))
    residuals = rng.multivariate_normal(np.zeros(outcomes), loadings @ loadings.T + np.eye(outcomes), participants)
    odds = np.exp(0.6 * residuals[:, 0] / residuals[:, 0].std() + 0.2 * table["genotype"] - 1.6)
    predictors = np.column_stack(list(table.values()))
    for place, residual in enumerate(residuals.T):
        lost = (rng.random(participants) < odds / (1 + odds)) & (place > 0)
        table[f"y{place + 1}"] = np.where(lost, np.nan, predictors @ rng.normal(0, 0.3, 3) + residual)
    return pd.DataFrame(table)


def visits(participants: int, count: int, seed: int = 0) -> pd.DataFrame:
    """A long table (id, visit, arm, age, y) with serial correlation, gaps, and dropout after high values."""
    rng, times = np.random.default_rng(seed), np.arange(count)
    drug, age = rng.random(participants) < 0.5, rng.normal(55, 10, participants)
    covariance = 0.4 + 0.6 * 0.7 ** np.abs(times[:, None] - times)
    residuals = rng.multivariate_normal(np.zeros(count), covariance, participants)
    leaves = rng.random(residuals.shape) < 0.04 * np.exp(0.5 * np.roll(residuals, 1, axis=1))
    missed = np.logical_or.accumulate(leaves & (times > 0), axis=1) | (rng.random(residuals.shape) < 0.1)
    who, when = np.nonzero(~missed)
    y = residuals[who, when] + 0.02 * age[who] - 0.5 * drug[who] * when / count
    return pd.DataFrame(
        {"id": who, "visit": when, "arm": np.where(drug[who], "drug", "control"), "age": age[who], "y": y}
    )
