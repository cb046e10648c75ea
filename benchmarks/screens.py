"""Seeded, simulated screens, as arrays and as files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.special import expit

LAYERS = ("rna", "protein", "methylation")


@dataclass(frozen=True)
class Simulated:
    samples: pd.DataFrame  # id, group, age
    values: np.ndarray  # (layers, features, people)
    changed: np.ndarray  # (features,)

    @property
    def layers(self) -> tuple[str, ...]:
        return LAYERS[: len(self.values)]

    def frame(self) -> pd.DataFrame:
        """One table, with a column for each feature in each layer."""
        names = [f"{layer}.F{place}" for layer in self.layers for place in range(len(self.changed))]
        return pd.concat([self.samples, pd.DataFrame(self.values.reshape(len(names), -1).T, columns=names)], axis=1)

    def keys(self, *predictors: str) -> dict:
        return {"id": "id", "outcomes": [f"{layer}.*" for layer in self.layers], "predictors": ["group", *predictors]}

    def write(self, folder: Path) -> dict:
        """A sample sheet, and a table of features by samples for each layer. Returns the keys that name them."""
        self.samples.to_csv(folder / "samples.csv", index=False)
        for layer, values in zip(self.layers, self.values, strict=True):
            columns = [pa.array([f"F{place}" for place in range(len(values))])]
            columns += [pa.array(column, from_pandas=True) for column in values.round(4).T]
            csv.write_csv(pa.table(columns, names=["feature", *self.samples["id"]]), folder / f"{layer}.csv")
        return {"data": str(folder / "samples.csv"), "layers": {n: str(folder / f"{n}.csv") for n in self.layers}}


def simulate(
    features: int, people: int, layers: int = 3, missing: str = "chance", changed: float = 0.05, seed: int = 0
) -> Simulated:
    """Two equal groups. Each feature has its own level, variances and correlations; a `changed` share has an effect.

    `missing` is how values are lost. `chance`: 15% of all. `selected`: about 25% of the later layers', more where the
    first is low. `not run`: each later layer lacks a quarter of the people, and 5% of its other values. `low`: the
    last layer loses about a quarter along a logistic curve that differs by sample, and 2% more by chance.
    """
    rng, group = np.random.default_rng(seed), np.arange(people) % 2
    loadings = rng.uniform(0, 0.95, (layers, features, 1))
    noise = loadings * rng.normal(size=(features, people))
    noise += np.sqrt(1 - loadings**2) * rng.normal(size=noise.shape)
    spread = 0.5 * np.sqrt(6 / rng.chisquare(6, loadings.shape))
    truth = np.arange(features) < changed * features
    effect = truth * rng.choice([-1, 1], features) * rng.uniform(1.5, 5, features) / np.sqrt(people)
    values = rng.normal(20, 2, loadings.shape) + np.outer(1.5 * effect, group) + spread * noise
    chances = np.zeros(values.shape)
    if missing == "chance":
        chances += 0.15
    elif missing == "selected":
        chances[1:] = expit(-1.4 - 1.2 * noise[0])
    elif missing == "not run":
        chances[1:] = np.where(
            rng.permuted(np.tile(np.arange(people) < people / 4, (layers - 1, 1, 1)), axis=2), 1, 0.05
        )
    else:
        chances[-1] = 0.02 + 0.98 * expit(1.5 * (rng.normal(18.4, 0.3, people) - values[-1]))
    values[rng.random(values.shape) < chances] = np.nan
    samples = {"id": [f"S{place}" for place in range(people)], "group": np.where(group, "treated", "control")}
    return Simulated(pd.DataFrame(samples | {"age": rng.normal(55, 10, people).round()}), values, truth)
