"""How the estimate that a report leads with does, by default and with one covariance named for everyone.

python -m benchmarks.headline [--only PATTERN] [--studies 500] [--seed 1] [--default-only]

It prints the first table of docs/calibration.md.
"""

import argparse
import re

import numpy as np
import pandas as pd

from benchmarks.headline_designs import DESIGNS, Drawn
from benchmarks.timing import print_header, print_row
from fimlreport import Study
from fimlreport.results.estimates import KEYS


def lead(drawn: Drawn, **keys: str) -> dict[str, object]:
    rows = Study(drawn.table, **drawn.keys, **keys).headline().estimates
    return rows[(rows[KEYS] == drawn.row).all(axis=1)].iloc[0].to_dict()


def figures(rows: pd.DataFrame, truth: float) -> list[str]:
    """The bias in the estimates' SDs, the coverage and the median width, among the studies that gave an estimate."""
    rows = rows.dropna(subset="estimate")
    bias = (rows["estimate"].mean() - truth) / rows["estimate"].std()
    coverage = ((rows["ci_low"] <= truth) & (truth <= rows["ci_high"])).mean()
    return [f"{bias:+.2f}", f"{100 * coverage:.1f}", f"{(rows['ci_high'] - rows['ci_low']).median():.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--default-only", action="store_true")
    options = parser.parse_args()
    print_header("study", "lead", "bias", "coverage", "width", "pooled: bias", "coverage", "width")
    for name in filter(re.compile(options.only).search, DESIGNS):
        rng = np.random.default_rng(options.seed)
        studies = [DESIGNS[name](rng) for _ in range(options.studies)]
        default = pd.DataFrame(map(lead, studies))
        cells = figures(default, studies[0].truth)
        if "predictors" in studies[0].keys and not options.default_only:
            cells += figures(pd.DataFrame(lead(each, covariance="unstructured") for each in studies), studies[0].truth)
        print_row(name, f"`{default['method'].mode()[0]}`", *cells, *[""] * (6 - len(cells)))


if __name__ == "__main__":
    main()
