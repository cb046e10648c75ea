"""The false discovery rate of a screen at q < 0.05: python -m benchmarks.screen_discoveries [RUNS [PEOPLE A GROUP...]]

Each cell is the mean share of false hits, in percent, over every layer of RUNS simulated screens of 500 features, with
its Monte Carlo error. With no true effect that is the chance of any hit. In brackets is the power.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.screens import simulate
from benchmarks.timing import print_header, print_row
from fimlreport.api.screen import Screen

SCENARIOS = [(1, "chance"), (1, "low"), (3, "chance"), (3, "selected"), (3, "not run"), (3, "low")]
COLUMNS = ["available_case", "fiml", "detection_curve", "joint test"]
FEATURES = 500


def shares(screen: Screen, changed: np.ndarray) -> dict[str, list[tuple[float, float]]]:
    """By method, each family's share of false hits and of true effects found."""
    effects = screen.estimates[screen.estimates["term"] == "group[treated]"]
    families = pd.concat([effects, screen.features.assign(method="joint test", layer="")])
    found = defaultdict(list)
    for (method, _), family in families.groupby(["method", "layer"]):
        hit = family["q_value"].to_numpy() < 0.05
        found[method].append(
            ((hit & ~changed).sum() / max(hit.sum(), 1), (hit & changed).sum() / max(changed.sum(), 1))
        )
    return found


def cell(runs: list[np.ndarray]) -> str:
    if not runs:
        return ""
    false, power = 100 * np.array(runs).T
    return f"{false.mean():.1f} ± {false.std() / np.sqrt(len(false)):.1f}" + f" ({power.mean():.0f})" * bool(
        power.any()
    )


def main(runs: int = 100, *sizes: int) -> None:
    print_header("people a group", "layers", "missing", "true", *COLUMNS)
    for size in sizes or (6, 20):
        for layers, missing in SCENARIOS:
            for changed in (0, 0.05):
                results = defaultdict(list)
                for run in range(runs):
                    study = simulate(FEATURES, 2 * size, layers, missing, changed, seed=2 * run + bool(changed))
                    for method, families in shares(Screen(study.frame(), **study.keys()), study.changed).items():
                        results[method].append(np.mean(families, axis=0))
                print_row(size, layers, missing, f"{changed:.0%}", *(cell(results[name]) for name in COLUMNS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
