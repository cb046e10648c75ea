"""A screen's false discovery rate at q < 0.05: python -m benchmarks.screen_discoveries [RUNS [PEOPLE A GROUP...]]

Each cell is the mean share of false hits, in percent, with its Monte Carlo error; in brackets is the power. It pools
the layers of simulated screens of 2,000 features: RUNS of them, or a quarter as many for three layers with 5% true.
With no effect the share is the chance of any hit, which takes many families to measure, so there each screen's p-values
are cut into families of 200.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.screens import simulate
from benchmarks.timing import print_header, print_row
from fimlreport.api.study import Screen
from fimlreport.engine.features.moderation import benjamini_hochberg

SCENARIOS = [(1, "chance"), (1, "low"), (3, "chance"), (3, "selected"), (3, "not run"), (3, "low")]
COLUMNS = ["available_case", "fiml", "detection_curve", "joint test"]
FEATURES, FAMILY = 2000, 200


def shares(screen: Screen, changed: np.ndarray) -> dict[str, list[tuple[float, float]]]:
    """By method, each family's share of false hits and of true effects found."""
    effects = screen.estimates[screen.estimates["term"] == "group[treated]"]
    families = pd.concat([effects, screen.features.assign(method="joint test", layer="")])
    found = defaultdict(list)
    for (method, _), family in families.groupby(["method", "layer"]):
        if changed.any():
            hit = family["q_value"].to_numpy() < 0.05
            found[method].append(((hit & ~changed).sum() / max(hit.sum(), 1), hit[changed].mean()))
        else:
            parts = family["p_value"].to_numpy().reshape(-1, FAMILY)
            found[method] += [((benjamini_hochberg(p) < 0.05).any(), 0) for p in parts]
    return found


def cell(runs: list[tuple[float, float]]) -> str:
    if not runs:
        return ""
    false, power = 100 * np.array(runs, float).T
    return f"{false.mean():.1f} ± {false.std() / np.sqrt(len(false)):.1f}" + f" ({power.mean():.0f})" * bool(
        power.any()
    )


def main(runs: int = 24, *sizes: int) -> None:
    print_header("people a group", "layers", "missing", "true", *COLUMNS)
    for size in sizes or (6, 20):
        for layers, missing in SCENARIOS:
            for changed in (0, 0.05):
                results = defaultdict(list)
                for run in range(runs // 4 if changed and layers > 1 else runs):
                    study = simulate(FEATURES, 2 * size, layers, missing, changed, seed=2 * run + bool(changed))
                    for method, families in shares(Screen(study.frame(), **study.keys()), study.changed).items():
                        results[method] += families
                print_row(size, layers, missing, f"{changed:.0%}", *(cell(results[name]) for name in COLUMNS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
