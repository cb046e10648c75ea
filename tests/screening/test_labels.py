import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Screen
from fimlreport.display.plain import all_to_text

RNG = np.random.default_rng(0)
SHEET = pd.DataFrame({"id": [f"S{i}" for i in range(20)], "arm": ["a", "b"] * 10})
GENES = ["TP53;TP63", "TP53", "EGFR", "", "MYC", "MYC"]


def matrix(**about):
    frame = pd.DataFrame(about)
    values = RNG.normal(size=(len(frame), 20)) + 9 * (SHEET.arm == "b").to_numpy()
    values[0, :3] = np.nan
    return frame.join(pd.DataFrame(values, columns=SHEET.id))


PROTEIN = matrix(accession=[f"P{i}" for i in range(6)], Genes=GENES, short=list("uvwxyz"))


def screen(**layers):
    return Screen(SHEET, id="id", layers=layers, outcomes=list(layers), predictors="arm")


def test_every_table_of_features_has_labels_and_the_summary_uses_them():
    found = screen(protein=PROTEIN)
    expected = {f"P{i}": gene or f"P{i}" for i, gene in enumerate(GENES)}
    for table in (found.estimates, found.features, found.hits, found.presence):
        assert len(table)
        assert list(table.label) == [expected[name] for name in table.feature]
    leader = found.hits.label[0].split(";")[0]
    assert f"led by {leader}" in " ".join(all_to_text(found.summary().blocks()).split())
    assert found.feature("EGFR").panel.outcomes == ("protein.P2",)
    with pytest.raises(InputError, match="P4 and P5"):
        found.feature("MYC")


def test_label_column_overrides_the_choice():
    assert list(screen(protein={"file": PROTEIN, "label_column": "short"}).features.label) == list("uvwxyz")
    with pytest.raises(InputError, match="Did you mean 'short'"):
        screen(protein={"file": PROTEIN, "label_column": "shrot"})


@pytest.mark.parametrize(
    "rna",
    [matrix(gene=["MYC", "TP53", "KRAS"]), matrix(id=["E1", "E2", "KRAS"], symbol=["MYC", "TP53", "KRAS"])],
    ids=["by name", "by label"],
)
def test_labels_link_layers_and_use_each_column_once(rna):
    found = screen(protein=PROTEIN, rna=rna)
    columns = found.screening.features.columns
    both = columns[(columns != "").all(axis=1)]
    assert both.protein.to_dict() == {"TP53": "protein.P1", "MYC": "protein.P4"}
    assert list(both.rna) == [f"rna.{name}" for name in rna.iloc[[1, 0], 0]]
    assert list((columns != "").sum()) == [6, 3]
    assert "unlinked_layers" not in [note.code for note in found.notes]
