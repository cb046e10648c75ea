"""How often the default interval covers the truth with `block`, and in a crossover, under dropout at random.

python -m benchmarks.block_coverage [STUDIES] [WORD ...]
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import print_header, print_row
from fimlreport import Study
from fimlreport.engine.arrays import Array, Mask

EFFECT = 0.5
KEYS = {"id": "id", "time": "visit", "outcomes": ["y"], "predictors": ["arm"]}


def _errors(rng: np.random.Generator, participants: int, visits: int) -> Array:
    """Draw errors (participants, visits) that are serially correlated, and spread out over time."""
    lags = np.abs(np.subtract.outer(np.arange(visits), np.arange(visits)))
    errors = rng.standard_normal((participants, visits)) @ np.linalg.cholesky(0.4 + 0.6 * 0.5**lags).T
    return np.asarray(errors * np.linspace(1, 1.4, visits))


def _after_dropout(rng: np.random.Generator, y: Array, drug: Mask, most: float) -> pd.DataFrame:
    """Return the long table of y (participants, visits). The higher a value, the likelier it is to be the last."""
    leaves = rng.random(y.shape) < most * expit(1.5 * (y - 0.5))
    who, visit = np.nonzero(np.cumsum(leaves, axis=1) == leaves)
    arm = np.where(np.broadcast_to(drug, y.shape)[who, visit], "drug", "control")
    return pd.DataFrame({"id": who, "visit": visit, "arm": arm, "y": y[who, visit]})


@dataclass(frozen=True)
class Blocks:
    """A trial with three visits in blocks of one size. The effect grows to `EFFECT` at the last."""

    blocks: int
    size: int
    whole: bool = False  # each block is in one arm
    sd: float = 0.6  # of the blocks' intercepts
    drift: float = 0  # the SD of each block's own change by the last visit, which the model takes to be zero
    trend: bool = False

    @property
    def keys(self) -> dict[str, Any]:
        return {"block": "site"} | ({"trend": "linear"} if self.trend else {})

    @property
    def headline(self) -> tuple[str, float]:
        return ("(slope)", EFFECT / 2) if self.trend else ("2", EFFECT)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        site = np.repeat(np.arange(self.blocks), self.size)
        drug = ((site if self.whole else np.arange(len(site))) % 2 == 1)[:, None]
        level, change = rng.standard_normal((2, self.blocks, 1))[:, site]
        y = self.sd * level + (EFFECT * drug + self.drift * change) * np.linspace(0, 1, 3) + _errors(rng, len(site), 3)
        table = _after_dropout(rng, y, drug, 0.35)
        return table.assign(site=site[table["id"]])


@dataclass(frozen=True)
class Crossover:
    """Two sequences that alternate the treatments."""

    participants: int
    periods: int = 2
    response: float = 0  # the SD of each participant's own effect of the drug
    headline = ("(average)", EFFECT)

    @property
    def keys(self) -> dict[str, Any]:
        return {}

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        n = self.participants
        drug = np.add.outer(np.arange(n), np.arange(self.periods)) % 2 == 1
        y = (EFFECT + self.response * rng.standard_normal((n, 1))) * drug + _errors(rng, n, self.periods)
        return _after_dropout(rng, y, drug, 0.7 / self.periods)


DESIGNS: dict[str, Blocks | Crossover] = {
    "8 litters of 4, both arms in each": Blocks(8, 4),
    "40 pairs": Blocks(40, 2),
    "10 sites of 6, each in one arm": Blocks(10, 6, whole=True),
    "10 sites of 6, each in one arm, that barely differ": Blocks(10, 6, whole=True, sd=0.15),
    "20 sites of 15, each in one arm, that drift apart": Blocks(20, 15, whole=True, drift=0.5),
    "a trend in 8 sites of 6, both arms in each": Blocks(8, 6, trend=True),
    "a trend in 20 sites of 15, each in one arm, that drift apart": Blocks(20, 15, whole=True, drift=0.5, trend=True),
    "a crossover of 16 people": Crossover(16),
    "a crossover of 30 people who differ in response": Crossover(30, response=0.8),
    "a crossover of 30 people in 4 periods who differ in response": Crossover(30, periods=4, response=0.8),
}


def measure(design: Blocks | Crossover, studies: int) -> list[str]:
    """Return the headline's bias in its standard errors, and its coverage. No estimate is a miss."""
    rng = np.random.default_rng(21)
    time, truth = design.headline
    rows = []
    for _ in range(studies):
        estimates = Study(design.draw(rng), **KEYS | design.keys).headline().estimates
        rows.append(estimates[(estimates["term"] == "arm[drug]") & (estimates["time"] == time)])
    found = pd.concat(rows)
    covered = ((found["ci_low"] <= truth) & (truth <= found["ci_high"])).sum() / studies
    return [f"{(found['estimate'].mean() - truth) / found['se'].mean():z.2f}", f"{100 * covered:.1f}"]


def main(studies: str = "1000", *words: str) -> None:
    print_header("design", "bias (SEs)", "coverage (%)")
    for name, design in DESIGNS.items():
        if all(word in name for word in words):
            print_row(name, *measure(design, int(studies)))


if __name__ == "__main__":
    main(*sys.argv[1:])
