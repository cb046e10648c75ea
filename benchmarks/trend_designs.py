"""Simulated cohorts for the benchmarks of `trend`. The arms' slopes differ by `EFFECT`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from fimlreport.engine.arrays import Array

EFFECT = 0.3
KEYS = {"id": "id", "time": "years", "outcomes": ["y"], "predictors": ["arm"], "trend": "linear"}


@dataclass(frozen=True)
class Cohort:
    """Yearly visits, each up to 0.3 years early or late. The higher a value, the likelier it is to be the last."""

    participants: int
    visits: int = 6
    treated: float = 0.5  # the share in the drug arm
    slope_sd: float = 0.3
    drug_spread: float = 1  # times the control arm's
    serial: float = 0  # the correlation of neighbouring errors, which the model takes to be zero
    skewed: bool = False  # levels, slopes and errors are gamma, and not normal
    bend: float = 0  # the SD of each participant's own curvature, which the model takes to be zero

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """Return one study's table."""
        planned, y = self.draw_many(rng, 1)
        return planned.assign(y=y[0]).dropna()

    def draw_many(self, rng: np.random.Generator, studies: int) -> tuple[pd.DataFrame, Array]:
        """Return a table of the planned visits, and the values (studies, rows) there, with NaN after dropout."""
        n = self.participants
        drug = np.arange(n) < self.treated * n
        planned = np.arange(self.visits)
        years = planned + (planned > 0) * rng.uniform(-0.3, 0.3, (n, self.visits))
        shape = (studies, n, self.visits + 3)
        noise = (rng.gamma(4, size=shape) - 4) / 2 if self.skewed else rng.standard_normal(shape)
        level, other, curvature = np.moveaxis(noise[..., :3], -1, 0)[..., None]
        errors = noise[..., 3:] @ np.linalg.cholesky(self.serial ** np.abs(planned[:, None] - planned)).T
        own = level + self.slope_sd * (0.3 * level + 0.95 * other) * years + 0.6 * errors
        own += self.bend * curvature * years * (planned[-1] - years)
        y = (0.1 + EFFECT * drug[:, None]) * years + np.where(drug, self.drug_spread, 1)[:, None] * own
        leaves = rng.random(y.shape) < 0.4 * expit(1.5 * (y - 1.5))
        y[np.cumsum(leaves, axis=2) > leaves] = np.nan
        who = np.repeat(np.arange(n), self.visits)
        table = pd.DataFrame({"id": who, "years": years.ravel(), "arm": np.where(drug[who], "drug", "control")})
        return table, y.reshape(studies, -1)
