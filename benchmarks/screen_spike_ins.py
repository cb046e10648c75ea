"""True and false hits on two public spike-in studies: python -m benchmarks.screen_spike_ins UPS1_FOLDER HYE_FOLDER

The data are not part of this project; docs/screens.md says where they come from. Each folder holds the search engine's
table, samples.csv and truth.csv. `available_case` is limma's lmFit and eBayes, which tests.screening checks.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row
from fimlreport.api.study import Screen

PAIRS = [(50000, 25000), (12500, 5000), (5000, 2500), (2500, 500), (5000, 500), (25000, 250), (50000, 50)]
METHODS = ["available_case", "detection_curve"]
Comparison = tuple[str, pd.DataFrame, pd.Series, pd.Series]  # name, log2 proteins by samples, group, true signs


def ups1(folder: Path) -> Iterator[Comparison]:
    table = pd.read_csv(folder / "proteinGroups.txt", sep="\t", index_col="Protein IDs", low_memory=False)
    samples, origin = pd.read_csv(folder / "samples.csv"), pd.read_csv(folder / "truth.csv", index_col=0)["origin"]
    flagged = (table[["Reverse", "Potential contaminant", "Only identified by site"]] == "+").any(axis=1)
    table = table[~flagged & origin.reindex(table.index).isin(["ups1", "yeast"])]
    for high, low in PAIRS:
        own = samples[samples["amol"].isin([high, low])]
        values = np.log2(table["LFQ intensity " + own["sample"]].replace(0, np.nan))
        yield f"{high} v {low}", values, own["amol"] == high, (origin[table.index] == "ups1").astype(int)


def hye(folder: Path) -> Iterator[Comparison]:
    table = pd.read_csv(folder / "report.pg_matrix.tsv", sep="\t", index_col=0)
    samples, truth = pd.read_csv(folder / "samples.csv"), pd.read_csv(folder / "truth.csv", index_col=0)
    signs = np.sign(truth["log2_a_over_b"].dropna())
    values = np.log2(table.loc[signs.index, samples["sample"]])
    yield "as reported", values, samples["mix"] == "A", signs
    human = values[signs == 0].dropna()
    yield "centred on human", values - human.sub(human.mean(axis=1), axis=0).median(), samples["mix"] == "A", signs


def counts(values: pd.DataFrame, group: pd.Series, signs: pd.Series) -> list[int]:
    """True hits, which have the right sign, and false ones, for each method."""
    frame = values.T.add_prefix("protein.").reset_index(drop=True).assign(group=np.where(group, "b", "a"))
    estimates, found = Screen(frame, outcomes=["protein.*"], predictors=["group"]).estimates, []
    for method in METHODS:
        hits = estimates[estimates["method"] == method].query("term == 'group[b]' and q_value < 0.05")
        truth = signs[hits["feature"]].to_numpy()
        found += [int((truth * hits["estimate"] > 0).sum()), int((truth == 0).sum())]
    return found


def main(ups1_folder: str, hye_folder: str) -> None:
    print_header("comparison", *(f"{method}: true, false" for method in METHODS))
    for study, comparisons in (("UPS1", ups1(Path(ups1_folder))), ("HYE", hye(Path(hye_folder)))):
        rows = {f"{study} {name}": counts(*rest) for name, *rest in comparisons}
        for name, row in (rows | {f"{study}, summed": np.sum(list(rows.values()), axis=0)}).items():
            print_row(name, *(f"{true}, {false} ({false / (true + false):.1%})" for true, false in (row[:2], row[2:])))


if __name__ == "__main__":
    main(*sys.argv[1:])
