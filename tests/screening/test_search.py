"""Finding a feature by any of its names."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import Screen
from fimlreport.data.screen.search import found_by, search_names

GROUPS = {"P69905;P69906": "HBA1;HBA2", "Q12888": "TP53BP1", "P04637": "TP53", "X1": "1,3-diaminopropane"}


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    samples = [f"S{place}" for place in range(12)]
    rng = np.random.default_rng(0)
    protein = pd.DataFrame(rng.normal(size=(4, 12)), columns=samples)
    protein.insert(0, "Indistinguishable Proteins", ["", "sp|Q00001|A_HUMAN, sp|Q00002|B_HUMAN", "", ""])
    protein.insert(0, "Protein names", ["", "", "Cellular tumor antigen p53", ""])
    protein.insert(0, "Gene names", list(GROUPS.values()))
    protein.insert(0, "protein", list(GROUPS))
    protein.to_csv(folder / "protein.csv", index=False)
    pd.DataFrame(rng.normal(size=(2, 12)), ["TP53", "EGFR"], samples).to_csv(folder / "rna.csv", index_label="gene")
    table = pd.DataFrame({"id": samples, "arm": ["a", "b"] * 6})
    layers = {"protein": folder / "protein.csv", "rna": folder / "rna.csv"}
    screen = Screen(table, id="id", layers=layers, outcomes=list(layers), predictors=["arm"])
    return search_names(screen.screening.features)


def test_a_feature_has_the_names_of_every_layer_and_member(names):
    assert names["P69905;P69906"] == ("HBA1", "HBA2", "P69905", "P69906")
    assert names["TP53"] == ("TP53", "P04637", "Cellular tumor antigen p53")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("hba2", ["P69905;P69906"]),
        (" p69906 ", ["P69905;P69906"]),
        ("P04637", ["TP53"]),
        ("tp53", ["TP53", "Q12888"]),
        ("egfr, hba1", ["P69905;P69906", "EGFR"]),
        ("EGFR HBA1", ["P69905;P69906", "EGFR"]),
        ("tp53,egfr", ["TP53", "EGFR"]),
        ("tumor antigen", ["TP53"]),
        ("Q00002", ["Q12888"]),
        ("1,3-diamino", ["X1"]),
        ("protein", []),
        (".*", []),
    ],
)
def test_a_query_finds_exact_names_first(names, query, found):
    assert found_by(query, names) == found
