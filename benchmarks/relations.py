"""What correlations add to the time of a fit, and of a screen.

python -m benchmarks.relations
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.sizes import sized
from benchmarks.timing import print_header, print_row
from fimlreport import Screen, Study

RUNS = 2


def layers(people: int, outcomes: int, names: list[str]) -> pd.DataFrame:
    """Two arms, an age, and correlated outcomes of which 15% are missing."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=(people, outcomes)) + rng.normal(size=(people, 1))
    y[rng.random(y.shape) < 0.15] = np.nan
    arm = np.where(np.arange(people) % 2, "drug", "control")
    return pd.DataFrame(y, columns=names).assign(id=range(people), arm=arm, age=rng.normal(size=people))


def study_seconds(table: pd.DataFrame, covariance: str | None) -> tuple[float, float]:
    """Return the CPU time of the fit, and that of its correlations among everyone and by group."""
    study = Study(table, outcomes=["m*"], predictors=["arm", "age"], covariance=covariance, methods=["fiml"])
    start = time.process_time()
    study.fit()
    fitted = time.process_time()
    _ = study.correlations().estimates, study.correlations().by_group
    return fitted - start, time.process_time() - fitted


def screen_seconds(table: pd.DataFrame, with_relations: bool) -> float:
    screen = Screen(table, id="id", outcomes=["rna.*", "protein.*"], predictors=["arm", "age"])
    fits = screen.screening.fits
    if not with_relations:
        fits.shared = replace(fits.settings, joint=replace(fits.settings.joint, relations=None))
    start = time.process_time()
    _ = screen.estimates, screen.relations
    return time.process_time() - start


def main() -> None:
    print_header("study", "fit (s)", "correlations (s)", "added")
    outcomes = sized(50, tiny=4)
    table = layers(500, outcomes, [f"m{place}" for place in range(outcomes)])
    for covariance in (None, "unstructured"):
        fit, added = np.min([study_seconds(table, covariance) for _ in range(RUNS)], axis=0)
        print_row(f"{outcomes} outcomes, covariance {covariance or 'by default'}", fit, added, f"{added / fit:.0%}")
    features = sized(2000, tiny=20)
    table = layers(60, 2 * features, [f"{layer}.G{place}" for layer in ("rna", "protein") for place in range(features)])
    fit, whole = (min(screen_seconds(table, wanted) for _ in range(RUNS)) for wanted in (False, True))
    print_row(f"screen of {features:,} features in two layers", fit, whole - fit, f"{whole / fit - 1:.0%}")


if __name__ == "__main__":
    main()
