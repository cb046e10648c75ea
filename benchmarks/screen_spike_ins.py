"""True hits on public spike-in studies: python -m benchmarks.screen_spike_ins FOLDER...

The data are not part of this project; docs/validation.md says where they come from. A folder holds values.csv (log2
values, features by samples), samples.csv (`sample`, `group` and any other predictors), amounts.csv (each species in
each group, as a ratio's numerator or denominator), truth.csv (each feature's `species`) and pairs.csv (the groups `low`
and `high` of each comparison). `available_case` is limma's lmFit and eBayes, which tests.screening checks.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row
from fimlreport import Screen

METHODS = ["available_case", "detection_curve"]


def counts(values: pd.DataFrame, samples: pd.DataFrame, levels: list[str], truth: pd.Series) -> list[int]:
    """Return, for each method, the true hits at an actual 5% false, and the true and false ones at q < 0.05.

    Each run is first centred on the complete features that are known not to change. A true hit has the right sign.
    """
    values = values.loc[truth.index, samples.index].dropna(how="all")
    background = values[truth[values.index] == 0].dropna()
    values -= background.sub(background.mean(axis=1), axis=0).median()
    table = samples.join(values.T.add_prefix("protein."))
    keys = {"predictors": list(samples.columns), "categorical": {"group": levels}, "normalise": {"protein": "none"}}
    estimates = Screen(table.reset_index(drop=True), outcomes=["protein.*"], **keys).estimates
    found = []
    for method in METHODS:
        rows = estimates[(estimates["method"] == method) & (estimates["term"] == f"group[{levels[1]}]")]
        rows = rows.dropna(subset="p_value").sort_values("p_value", kind="stable")
        true = truth[rows["feature"]].to_numpy() * rows["estimate"].to_numpy() > 0
        within = np.cumsum(~true) <= 0.05 * np.arange(1, len(true) + 1)
        hit = rows["q_value"].to_numpy() < 0.05
        found += [np.cumsum(true)[within].max(initial=0), (hit & true).sum(), (hit & ~true).sum()]
    return found


def main(*folders: str) -> None:
    print_header("study", *(f"{method}: {what}" for method in METHODS for what in ("true at 5%", "true", "false")))
    for folder in map(Path, folders):
        values, amounts = (pd.read_csv(folder / f"{name}.csv", index_col=0) for name in ("values", "amounts"))
        samples, species = (
            pd.read_csv(folder / f"{name}.csv", index_col=0, dtype=str) for name in ("samples", "truth")
        )
        rows = []
        for low, high in pd.read_csv(folder / "pairs.csv", dtype=str).itertuples(index=False):
            truth = species["species"].map(np.log2(amounts[high] / amounts[low]))
            rows.append(counts(values, samples[samples["group"].isin([low, high])], [low, high], truth))
        print_row(folder.name, *np.sum(rows, axis=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
