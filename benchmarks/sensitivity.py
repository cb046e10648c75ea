"""What the sensitivity analyses cost: the map against a fit, reference-based methods against mmrm, and the default.

python -m benchmarks.sensitivity [ANTIDEPRESSANT.csv]

The file is the DIA working group's antidepressant trial, which R's rbmi has as `antidepressant_data`. Without it, a
simulated trial of the same size is used.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import workloads
from benchmarks.sizes import sized
from benchmarks.timing import cpu_seconds, print_header, print_row, run_r, scratch
from fimlreport import Study
from fimlreport.display.notebook import outputs
from fimlreport.display.spreadsheet import to_csv

METHODS = ["jump_to_reference", "copy_reference", "copy_increments"]
TRIAL = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "baseline"]}
NAMES = {"PATIENT": "id", "VISIT": "visit", "THERAPY": "arm", "BASVAL": "baseline", "CHANGE": "y"}


def trial() -> pd.DataFrame:
    if len(sys.argv) == 1:
        return workloads.visits(172, 4).rename(columns={"age": "baseline"})
    table = pd.read_csv(sys.argv[1])[list(NAMES)].rename(columns=NAMES)
    return table.assign(arm=np.where(table["arm"] == "PLACEBO", "control", "drug"))


def the_map(table: pd.DataFrame) -> None:
    study = Study(table, **TRIAL, methods="delta")
    curve = study.sensitivity().curve()
    fit = cpu_seconds(lambda: Study(table, **TRIAL).fit(), 0.5)
    grid = cpu_seconds(lambda: study.sensitivity().map(curve, 41), 0.5)
    print_header("one fit (ms)", "41 by 41 map (ms)", "map / fit", "a curve at one delta (ms)")
    print_row(1000 * fit, 1000 * grid, grid / fit, 1000 * cpu_seconds(lambda: curve.at(1.5), 0.2))


def reference_based(table: pd.DataFrame) -> None:
    with scratch() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        said = run_r("sensitivity.R", Path(folder, "table.csv"))

    def run(variance: str, **keys: Any) -> pd.DataFrame:
        sensitivity = {"reference": "control", "reference_variance": variance}
        return Study(table, **TRIAL, **keys, methods=METHODS, sensitivity=sensitivity).sensitivity().reference_based

    print_header("all three reference-based methods", "seconds", "one mmrm fit (s)", "in mmrm fits")
    for name, job in (
        ("m = 1,000", partial(run, "rubin", imputation={"m": sized(1000, tiny=5)})),
        ("jackknife", partial(run, "jackknife")),
    ):
        ours = cpu_seconds(job)
        print_row(name, ours, *([float(said[0]), ours / float(said[0])] if said else [None, None]))


def the_default(participants: int, outcomes: int) -> None:
    table = workloads.layers(participants, outcomes)
    study = Study(table, outcomes="y*", predictors=["sex", "genotype", "age"], categorical={"sex": []}, methods="delta")
    rows, view = study.sensitivity().estimates, study.sensitivity()
    numbers = cpu_seconds(lambda: replace(study.analysis.sensitivity).delta_result(), 0.3)
    section = cpu_seconds(lambda: [list(outputs(block)) for block in view.blocks()], 0.3)
    print_row(f"{participants:,} by {outcomes}", numbers, section, round(len(to_csv(rows)) / 1000))


def the_association(participants: int) -> None:
    table = workloads.layers(participants, 4)
    table["response"] = (table["y1"] + np.random.default_rng(0).logistic(size=len(table)) > 0).astype(int)
    study = Study(table, outcomes="y*", association={"formula": "response ~ y2 + age"}, methods=["mi", "delta"])
    m = study.impute().m
    seconds = cpu_seconds(lambda: replace(study.analysis.sensitivity).delta_result(), 0.3)
    print_row(f"{participants:,}", m, seconds)


def main() -> None:
    table = trial()
    the_map(table)
    reference_based(table)
    print_header("participants by outcomes", "curves and tipping points (s)", "section (s)", "sensitivity.csv (kB)")
    for shape in (*workloads.SHAPES.values(), (1_000, 100)):
        the_default(*shape)
    print_header("participants, with a logistic association", "imputations", "delta (s)")
    for participants in (500, 20_000):
        the_association(participants)


if __name__ == "__main__":
    main()
