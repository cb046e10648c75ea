"""From DataFrame to estimates table, beside lavaan, mmrm and a bare NumPy fit.

python -m benchmarks.layers [--seed N] [--kit FOLDER] [--peers small,tall]

The optional kit is a folder with a yardstick.py to compare with, and a workloads.py to take the tables from.
"""

import argparse
import runpy
from pathlib import Path

import pandas as pd

from benchmarks import workloads
from benchmarks.timing import cpu_seconds, peak_megabytes, print_header, print_row, run_r, scratch
from fimlreport import Study
from fimlreport.api.fitted import FitView

ML = {"covariance": "unstructured", "likelihood": "ml", "degrees_of_freedom": "normal"}


def fit(table: pd.DataFrame, **keys: str) -> FitView:
    return Study(table, outcomes="y*", predictors=workloads.PREDICTORS, **keys).fit()


def peer_seconds(peer: str, file: Path, loglik: float) -> float | None:
    if (said := run_r("layers.R", peer, file)) is None:
        return None
    if abs(float(said[1]) - loglik) > 0.01:
        raise SystemExit(f"{peer} reached {said[1]}, and we {loglik}")
    return float(said[0])


def measure(name: str, table: pd.DataFrame, yardstick: dict | None, peers: bool) -> None:
    bare = yardstick and cpu_seconds(lambda: yardstick["fit"](*yardstick["arrays"](table)))
    ml, default = cpu_seconds(lambda: fit(table, **ML)), cpu_seconds(lambda: fit(table))
    with scratch() as folder:
        file, loglik = Path(folder, "table.csv"), fit(table, **ML).loglik
        table.to_csv(file, index=False)
        lavaan = peer_seconds("lavaan", file, loglik) if peers else None
        mmrm = peer_seconds("mmrm", file, loglik) if peers and table.size < 10_000 else None
        memory = peak_megabytes(f"from benchmarks.layers import *\nfit(pd.read_csv({str(file)!r}))")
    ratios = [bare and ml / bare, lavaan and lavaan / ml, mmrm and mmrm / ml]
    print_row(name, ml, default, default / ml, bare, lavaan, mmrm, *ratios, round(memory))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kit", type=Path)
    parser.add_argument("--peers", default="small", help="the workloads to run R on; medium takes minutes")
    options = parser.parse_args()
    yardstick = options.kit and runpy.run_path(str(options.kit / "yardstick.py"))
    make = runpy.run_path(str(options.kit / "workloads.py"))["layers"] if options.kit else workloads.layers
    times = ("ML (s)", "default (s)", "default / ML", "bare NumPy (s)", "lavaan (s)", "mmrm (s)")
    print_header("workload", *times, "ML / bare", "lavaan / ML", "mmrm / ML", "peak MB")
    for name, shape in (workloads.SHAPES | {"100 outcomes": (1000, 100)}).items():
        measure(
            name, make(*shape, options.seed), yardstick if shape[1] < 100 else None, name in options.peers.split(",")
        )


if __name__ == "__main__":
    main()
