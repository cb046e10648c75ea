"""Bias, coverage, type I error and power of every method, in simulated studies.

python -m benchmarks.calibration [--only WORD] [--keep FOLDER] [--seed 1]

It prints the tables of docs/calibration.md. With --keep, a cell that is already in the folder is not run again.
"""

import argparse
import re
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.calibration_cells import CELLS, SLOW, Cell
from benchmarks.sizes import sized
from benchmarks.timing import print_header, print_row
from fimlreport import Study
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.batch_forms import Estimator
from fimlreport.methods.registry import REFERENCE_BASED
from fimlreport.results.estimates import KEYS
from fimlreport.simulation.estimators import estimator
from fimlreport.simulation.simulator import StudySimulator
from fimlreport.simulation.tables import as_table
from fimlreport.simulation.two_arm import two_arm_simulator
from fimlreport.spec.simulated_study import SimulatedStudy

# benchmarks/calibration_peers.py shows that these keys give those programs' default results.
POOLED = {"covariance": ("unstructured",)}
PEER_KEYS = {
    "lavaan": POOLED | {"likelihood": "ml", "degrees_of_freedom": "normal"},
    "mmrm": POOLED | {"standard_errors": "expected"},
}
NAMES = {"complete_case": "complete cases", "available_case": "available cases"}


def through_study(method: str, simulator: StudySimulator, analysis: dict, y: np.ndarray) -> Tested:
    """For a method that needs other keys than the simulated study's own, or that builds on other methods' results."""
    found = []
    label = simulator.rows.labels[-1]
    outcome = label[0]
    for seed, values in enumerate(y):
        table, keys = as_table(simulator.design.panel, values)
        if method == "fiml_auxiliary":
            keys |= {"outcomes": outcome, "auxiliary": keys["outcomes"][:-1]}
        elif method in ("censored", "half_limit"):
            limit = np.exp(simulator.mechanisms[0].limits[-1])
            table[outcome] = np.exp(table[outcome]).fillna(limit)
            keys |= {"transform": {outcome: "log"}, "detection_limit": {outcome: limit}}
        rows = Study(table, **keys | analysis, methods=[method], seed=seed).analysis.result(method).estimates
        found.append(rows.loc[(rows[KEYS] == label).all(axis=1), ["estimate", "se", "df"]].tail(1))
    estimate, se, df = np.repeat(np.concatenate(found).T[..., None], len(simulator.truth), axis=2)
    return Tested(estimate, se**2, df)


def estimator_of(method: str, simulator: StudySimulator, analysis: dict) -> Estimator:
    if method in ("fiml_auxiliary", "censored", "half_limit", "delta", *REFERENCE_BASED):
        return partial(through_study, method, simulator, analysis)
    spec = simulator.design.panel.spec.model_copy(update=PEER_KEYS.get(method))
    return estimator("fiml" if method in PEER_KEYS else method, simulator.design, simulator.rows, spec)


def run(cell: Cell, seed: int) -> pd.DataFrame:
    """Each method's performance for the effect on the last outcome."""
    simulator = two_arm_simulator(SimulatedStudy(**cell.model), cell.analysis)
    estimators = {method: estimator_of(method, simulator, cell.analysis) for method in cell.methods}
    done = simulator.run(estimators, sized(cell.replicates, tiny=3), cell.seed(seed))
    residual_df = (1 - done.lost[:, -1]).sum() - simulator.design.x.shape[1]
    truth = None if cell.truth is None else np.full_like(simulator.truth, cell.truth)
    return done.performance(truth).groupby("method", sort=False).tail(1).assign(residual_df=residual_df)


def print_tables(results: pd.DataFrame) -> None:
    results = results.assign(
        coverage_text=[f"{100 * row.coverage:.1f}" for row in results.itertuples()],
        power_text=[f"{100 * row.power:.1f}" for row in results.itertuples()],
        bias_text=[f"{row.bias:+z.3f}" for row in results.itertuples()],
    )
    batched = results[results["group"] != SLOW]
    methods = list(batched["method"].unique())
    for measure, unit, digits in (("coverage", 100, 1), ("bias", 1, 3), ("power", 100, 1)) * bool(methods):
        more = {"coverage": ["replicates", "residual df"], "bias": ["truth"], "power": []}[measure]
        print(f"\n{measure}\n")
        print_header("study", *more, *(NAMES.get(name, name) for name in methods), "±")
        for group, cells in batched.groupby("group", sort=False):
            print_row(f"**{group}**", *[None] * (len(more) + len(methods) + 1))
            for name, rows in cells.groupby("cell", sort=False):
                texts, first = rows.set_index("method")[f"{measure}_text"], rows.iloc[0]
                facts = {"replicates": f"{first.replicates:,}", "residual df": f"{first.residual_df:,.0f}"}
                facts["truth"] = f"{first.truth:z.2f}"
                error = f"{unit * rows[f'{measure}_mcse'].max():.{digits}f}"
                print_row(name, *map(facts.get, more), *map(texts.get, methods), error)
    print("\nother methods\n")
    print_header("study", "method", "bias", "coverage", "power")
    for row in results[results["group"] == SLOW].itertuples():
        bias, errors = f"{row.bias_text} ± {row.bias_mcse:.3f}", (100 * row.coverage_mcse, 100 * row.power_mcse)
        texts = (
            f"{text} ± {error:.1f}" for text, error in zip((row.coverage_text, row.power_text), errors, strict=True)
        )
        print_row(row.cell, row.method, bias, *texts)
    print("\nunder 99% of the replicates gave an estimate\n")
    print_header("study", "method", "gave an estimate (%)")
    for row in results[results["estimable"] < 0.99 * results["replicates"]].itertuples():
        print_row(row.cell, row.method, 100 * row.estimable / row.replicates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="the cells whose group or name holds this")
    parser.add_argument("--keep", type=Path, help="a folder for each cell's results")
    parser.add_argument("--seed", type=int, default=1)
    options, parts = parser.parse_args(), []
    for cell in (cell for cell in CELLS if options.only in f"{cell.group} {cell.name}"):
        file = options.keep and options.keep / (
            re.sub(r"\W+", "-", f"{options.seed} {cell.group} {cell.name}") + ".csv"
        )
        start = time.process_time()
        table = pd.read_csv(file) if file and file.exists() else run(cell, options.seed)
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(file, index=False)
        print(f"{cell.group}, {cell.name}: {time.process_time() - start:.0f} s", file=sys.stderr, flush=True)
        parts.append(table.assign(group=cell.group, cell=cell.name))
    print_tables(pd.concat(parts, ignore_index=True))


if __name__ == "__main__":
    main()
