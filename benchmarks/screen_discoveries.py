"""A screen's false discovery rate at q < 0.05: python -m benchmarks.screen_discoveries [RUNS [PEOPLE A GROUP...]]

Each cell is the mean share of false hits, in percent, with its Monte Carlo error; in brackets is the power. It is of
the last layer of simulated screens of 2,000 features: RUNS of them, a third as many with three layers, and half as
many with 5% true. With no effect the share is the chance of any hit, which takes many families to measure, so there
each screen's p-values are cut into families of 200.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.screen_designs import DESIGNS
from benchmarks.screens import simulate
from benchmarks.sizes import sized
from benchmarks.timing import print_header, print_row
from fimlreport import Screen
from fimlreport.engine.features.moderation import benjamini_hochberg

LOSSES = {
    "chance": (1, "chance"),
    "low": (1, "low"),
    "3 layers, chance": (3, "chance"),
    "3 layers, selected": (3, "selected"),
    "3 layers, not run": (3, "not run"),
    "3 layers, low": (3, "low"),
}
COLUMNS = ["available_case", "lead", "joint test"]
FEATURES = sized(2000, tiny=200)
FAMILY = 200


def screen_of(scenario: str, people: int, share: float, seed: int) -> tuple[Screen, np.ndarray]:
    """Return a simulated screen, and which of its features have an effect."""
    if scenario in LOSSES:
        study = simulate(FEATURES, people, *LOSSES[scenario], share, seed)
        return Screen(study.frame(), **study.keys()), study.changed
    rng = np.random.default_rng(seed)
    changed = np.arange(FEATURES) < share * FEATURES
    effects = changed * rng.choice([-1, 1], FEATURES) * rng.uniform(2.25, 7.5, FEATURES) / np.sqrt(people)
    arm = np.arange(people) % 2
    values, columns, keys = DESIGNS[scenario](rng, effects, arm)
    sheet = pd.DataFrame({"group": np.where(arm, "treated", "control")} | columns)
    table = sheet.join(pd.DataFrame(values.T).add_prefix("protein.F"))
    return Screen(table, outcomes=["protein.*"], predictors=["group"], **keys), changed


def shares(screen: Screen, changed: np.ndarray) -> dict[str, list[tuple[float, float]]]:
    """By column, each family's share of false hits and of true effects found."""
    effects = screen.screening.effects
    last = (
        effects[effects["layer"] == effects["layer"].iloc[-1]].set_index("feature").reindex(screen.features["feature"])
    )
    p_values = (last["available_case_p_value"], last["p_value"], screen.features["p_value"])
    found = {}
    for column, p in zip(COLUMNS, map(np.asarray, p_values), strict=True):
        if changed.any():
            hit = benjamini_hochberg(p) < 0.05
            found[column] = [((hit & ~changed).sum() / max(hit.sum(), 1), hit[changed].mean())]
        else:
            found[column] = [((benjamini_hochberg(part) < 0.05).any(), 0) for part in p.reshape(-1, FAMILY)]
    return found


def cell(runs: list[tuple[float, float]]) -> str:
    false, power = 100 * np.array(runs, float).T
    text = f"{false.mean():.1f} ± {false.std() / np.sqrt(len(false)):.1f}"
    return f"{text} ({power.mean():.0f})" if power.any() else text


def main(runs: int = 24, *sizes: int) -> None:
    print_header("people a group", "scenario", *(f"{name}, {true} true" for true in ("0%", "5%") for name in COLUMNS))
    for size in sizes or (6, 20):
        for scenario in (*DESIGNS, *LOSSES):
            results = defaultdict(list)
            count = runs // 3 if scenario.startswith("3") else runs
            for share, seeds in ((0, range(0, 2 * count, 2)), (0.05, range(1, count, 2))):
                for seed in seeds:
                    for column, families in shares(*screen_of(scenario, 2 * size, share, seed)).items():
                        results[share, column] += families
            print_row(size, scenario, *map(cell, results.values()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
