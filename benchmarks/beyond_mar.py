"""Times of the censored fit beside survreg and lavaan, and of weighting and selection beside FIML.

python -m benchmarks.beyond_mar [--seed N]
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks import workloads
from benchmarks.timing import cpu_seconds, print_header, print_row, run_r, scratch
from benchmarks.workloads import LAYERS, VISITS
from fimlreport import Study

ML = {"covariance": "unstructured", "likelihood": "ml", "degrees_of_freedom": "normal"}


def censored(participants: int, outcomes: int, seed: int, peer: str = "") -> None:
    table = workloads.layers(participants, outcomes, seed)
    limits = table.filter(regex="^y").quantile(0.2).round(3).to_dict()
    keys = LAYERS | {"detection_limit": limits}
    ml, default = (cpu_seconds(lambda more=more: Study(table, **keys, **more).fit()) for more in (ML, {}))
    with scratch() as folder:
        table.to_csv(file := Path(folder, "table.csv"), index=False)
        call = ("survreg.R", file, limits["y1"]) if peer == "survreg" else ("layers.R", peer, file)
        said = run_r(*call) if peer else None
    if said and peer == "survreg" and abs(float(said[1]) - Study(table, **keys, **ML).fit().loglik) > 1e-3:
        raise SystemExit(f"survreg reached another maximum: {said[1]}")
    theirs = said and float(said[0])
    print_row(f"{participants:,} by {outcomes}", ml, default, peer, theirs, theirs and ml / theirs)


def beside_fiml(name: str, table: pd.DataFrame, keys: dict) -> None:
    def seconds(method: str, **more: object) -> float:
        return cpu_seconds(lambda: Study(table, **keys, **more).analysis.result(method), 1)

    fiml, ipw = cpu_seconds(lambda: Study(table, **keys).fit(), 1), seconds("ipw")
    selection = seconds("selection") if "selection" in Study(table, **keys).analysis.methods else "not by default"
    print_row(name, fiml, ipw, ipw / fiml, seconds("ipw", weighting={"doubly_robust": True}), selection)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    print_header("20% censored", "ML (s)", "default (s)", "peer", "peer (s)", "ML / peer")
    for *shape, peer in ((100_000, 1, "survreg"), (1000, 6, "lavaan"), (1000, 20, "")):
        censored(*shape, seed, peer)
    print()
    print_header("workload", "FIML (s)", "ipw (s)", "ipw / FIML", "doubly robust (s)", "selection (s)")
    for people, outcomes in workloads.SHAPES.values():
        beside_fiml(f"{people:,} by {outcomes}", workloads.layers(people, outcomes, seed), LAYERS)
    for people, count in ((300, 5), (5000, 10)):
        beside_fiml(f"{people:,} at {count} visits", workloads.visits(people, count, seed), VISITS)


if __name__ == "__main__":
    main()
