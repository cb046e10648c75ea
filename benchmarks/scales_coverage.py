"""The headline's coverage for binary outcomes, counts and ordered scores, under default settings.

python -m benchmarks.scales_coverage [--studies 1000] [DESIGN ...]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri
from scipy.stats import nbinom

from fimlreport import Study
from fimlreport.engine.arrays import Array

Margin = Callable[[Array], Array]  # turns standard normal values into an outcome's
VISITS, CORRELATION = 3, 0.6
GRID = ndtri((np.arange(200_000) + 0.5) / 200_000)


def binary(chance: float) -> Margin:
    return lambda z: 1.0 * (ndtr(z) > 1 - chance)


def counts(mean: float, size: float = 0.7) -> Margin:
    """Negative binomial, with a variance of mean + mean^2 / size."""
    steps = nbinom.cdf(np.arange(2000), size, size / (size + mean))
    return lambda z: 1.0 * np.searchsorted(steps, ndtr(z))


def score(*chances: float) -> Margin:
    return lambda z: 1.0 * np.searchsorted(np.cumsum(chances)[:-1], ndtr(z))


@dataclass(frozen=True)
class Trial:
    """Two arms at three visits, joined by a normal copula. Those whose last value is above average leave more."""

    control: Margin
    drug: Margin
    sizes: tuple[int, int]
    leaving: float = -2.0  # the log odds at each visit, for the others

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        n, drug = sum(self.sizes), np.repeat([False, True], self.sizes)
        z = np.sqrt(CORRELATION) * rng.normal(size=(n, 1)) + np.sqrt(1 - CORRELATION) * rng.normal(size=(n, VISITS))
        y = np.where(drug[:, None], self.drug(z), self.control(z))
        high = y > self.control(GRID[::100]).mean()
        for visit in range(1, VISITS):
            y[rng.random(n) < expit(self.leaving + 1.2 * high[:, visit - 1]), visit:] = np.nan
        table = pd.DataFrame({"id": np.repeat(range(n), VISITS), "visit": np.tile(range(VISITS), n), "y": y.ravel()})
        return table.assign(arm=np.where(drug, "drug", "control")[table["id"]])

    @property
    def truth(self) -> dict[str, float]:
        control, drug = self.control(GRID).mean(), self.drug(GRID).mean()
        return {"arm[drug]": drug - control, "mean[control]": control}


DESIGNS = {
    "30% and 50%, 100 each": Trial(binary(0.3), binary(0.5), (100, 100)),
    "30% and 50%, 20 each": Trial(binary(0.3), binary(0.5), (20, 20)),
    "3% and 8%, 300 each": Trial(binary(0.03), binary(0.08), (300, 300)),
    "5% and 5%, 60 each": Trial(binary(0.05), binary(0.05), (60, 60)),
    "5% and 20%, 40 each": Trial(binary(0.05), binary(0.2), (40, 40)),
    "10% and 10%, 150 and 30": Trial(binary(0.1), binary(0.1), (150, 30)),
    "counts, 100 each": Trial(counts(3), counts(6), (100, 100)),
    "counts, 150 and 40": Trial(counts(3), counts(6), (150, 40)),
    "score, 80 each": Trial(score(0.6, 0.2, 0.1, 0.06, 0.04), score(0.3, 0.2, 0.2, 0.15, 0.15), (80, 80)),
    "score, 20 each": Trial(score(0.6, 0.2, 0.1, 0.06, 0.04), score(0.3, 0.2, 0.2, 0.15, 0.15), (20, 20)),
}


def measure(trial: Trial, studies: int) -> str:
    """A row of the table: how often there is an effect, its bias in SDs, its coverage, and that of the control mean."""
    rng, keys = np.random.default_rng(1), {"id": "id", "time": "visit", "outcomes": "y", "predictors": "arm"}
    rows = pd.concat(Study(trial.table(rng), **keys).headline().estimates for _ in range(studies))
    rows = rows[rows["time"] == str(VISITS - 1)].dropna(subset="estimate")
    truth = rows["term"].map(trial.truth)
    held = ((rows["ci_low"] <= truth) & (truth <= rows["ci_high"])).groupby(rows["term"]).mean()
    errors = (rows["estimate"] - truth)[rows["term"] == "arm[drug]"]
    return (
        f"{len(errors) / studies:.1%} | {errors.mean() / errors.std():+.2f} | {100 * held['arm[drug]']:.1f} |"
        f" {100 * held['mean[control]']:.1f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--studies", type=int, default=1000)
    options = parser.parse_args()
    for name in options.designs:
        print(f"| {name} | {measure(DESIGNS[name], options.studies)} |", flush=True)
