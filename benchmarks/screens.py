"""Seeded, simulated screens, as arrays and as files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.special import logit

from benchmarks.sizes import sized
from fimlreport.simulation.mechanisms import Lost, Subset
from fimlreport.simulation.population import FeaturePopulation, Population

LAYERS = ("rna", "protein", "methylation")
CORRELATION = np.array([[1, 0.6, 0.2], [0.6, 1, 0.1], [0.2, 0.1, 1]])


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
    """Two equal groups. Each feature has its own levels and spread; a `changed` share has an effect.

    `missing` is how values are lost. `chance`: 15% of all. `selected`: about 25% of the later layers', more where the
    first is low. `not run`: each later layer lacks a quarter of the people, and 5% of its other values. `low`: the
    last layer loses about a quarter along a logistic curve that differs by sample, and 2% more by chance.
    """
    features = sized(features, tiny=200)
    people = sized(people, tiny=20)
    rng, group, later, last = np.random.default_rng(seed), np.arange(people) % 2, range(1, layers), layers - 1
    truth = np.arange(features) < changed * features
    effect = truth * rng.choice([-1, 1], features) * rng.uniform(2.25, 7.5, features) / np.sqrt(people)
    within = {
        "chance": [Lost([layer], logit(0.15)) for layer in range(layers)],
        "selected": [Lost([layer], 2.4 * 20 - 1.4, given=0, slope=-2.4) for layer in later],
        "not run": [Subset([layer], rng.permutation(people) >= people / 4) for layer in later]
        + [Lost([layer], logit(0.05)) for layer in later],
        "low": [Lost([last], logit(0.02))],
    }[missing]
    across = [Lost([last], 1.5 * rng.normal(18.4, 0.3, people), given=last, slope=-1.5)] * (missing == "low")
    typical = Population(np.full((people, layers), 20.0), 0.25 * CORRELATION[:layers, :layers])
    values = (
        FeaturePopulation(typical, group, within, across)
        .draw(np.outer(effect, np.ones(layers)), rng)
        .transpose(2, 0, 1)
    )
    samples = {"id": [f"S{place}" for place in range(people)], "group": np.where(group, "treated", "control")}
    return Simulated(pd.DataFrame(samples | {"age": rng.normal(55, 10, people).round()}), values, truth)
