"""From DataFrame to pooled estimates, beside mice; the default run on large tables; and the memory of m = 100.

python -m benchmarks.imputation [--seed N] [--parts peers,default,memory]

We analyse and pool every outcome; mice, one.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import workloads
from benchmarks.timing import cpu_seconds, peak_megabytes, print_header, print_row, run_r, scratch
from fimlreport import Study


def study(table: pd.DataFrame) -> Study:
    return Study(table, outcomes="y*", predictors=[name for name in table if not name.startswith("y")])


def impute(table: pd.DataFrame, m: int | None) -> pd.DataFrame:
    return study(table).impute(m).estimates


def with_categories(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A binary and a three-level predictor, each missing for a fifth."""
    rng, n = np.random.default_rng(seed), len(table)
    columns = {"sex": np.where(table.sex, "m", "f"), "site": rng.choice(["a", "b", "c"], n)}
    return table.assign(**{name: pd.Series(values).mask(rng.random(n) < 0.2) for name, values in columns.items()})


def peers(seed: int) -> None:
    tables = {
        "1,500 by 10": workloads.layers(1500, 10, seed),
        "1,500 by 10, chained": with_categories(workloads.layers(1500, 10, seed), seed),
        "medium": workloads.layers(*workloads.SHAPES["medium"], seed),
    }
    print_header("m = 20", "ours (s)", "mice (s)", "mice / ours", "our estimate", "SE", "mice's", "SE")
    for name, table in tables.items():
        ours, row = cpu_seconds(partial(impute, table, 20), 1), impute(table, 20).query("term == 'genotype'").iloc[1]
        with scratch() as folder:
            table.to_csv(file := Path(folder, "table.csv"), index=False)
            seconds, *theirs = [float(word) for word in run_r("imputation.R", file) or ()] or [None] * 3
        print_row(name, ours, seconds, seconds and seconds / ours, row.estimate, row.se, *theirs)


def default(seed: int) -> None:
    print_header("default m", "m", "steps", "imputing and pooling (s)")
    for name, shape in (workloads.SHAPES | {"100 outcomes": (1000, 100)}).items():
        fitted = study(workloads.layers(*shape, seed))
        fitted.fit()  # a report has this already
        start = time.process_time()
        facts = fitted.analysis.result("mi").facts
        print_row(name, facts["m"], facts["steps"], time.process_time() - start)


def memory(seed: int) -> None:
    code = f"from benchmarks.imputation import *\nimpute(workloads.layers(*workloads.SHAPES['tall'], {seed}), 100)"
    print(f"100 imputations of tall: {peak_megabytes(code):.0f} MB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parts", default="peers,default,memory")
    options = parser.parse_args()
    for part in options.parts.split(","):
        {"peers": peers, "default": default, "memory": memory}[part](options.seed)


if __name__ == "__main__":
    main()
