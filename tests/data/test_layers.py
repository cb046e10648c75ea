import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimlreport import InputError, Study
from fimlreport.data.loading import load
from fimlreport.spec import Spec
from tests.data.tables import OUTCOMES, TABLE, assert_is_the_study, notes, refusal, written

SHEET, VALUES = TABLE[["id", "arm", "age"]], TABLE.set_index("id")[OUTCOMES]
FORMS = {
    "rows": VALUES[::-1].to_csv(),
    "rows under another heading": VALUES.rename_axis("Specimen").to_csv(),
    "rows after R's row numbers": VALUES.rename_axis("Specimen").reset_index().to_csv(),
    "columns": VALUES[::-1].T.to_csv(),
    "columns with annotations": VALUES.T.assign(about="a gene").reset_index().to_csv(),
    "features named last": VALUES.T.assign(gene=OUTCOMES).to_csv(index=False),
    "R write.table": VALUES.T.to_csv(sep="\t", index_label=False, na_rep="NA"),
    "groups over samples": "," + ",".join(TABLE.arm) + "\n" + VALUES.T.to_csv(),
    "another case": VALUES.rename(index=str.lower, columns=str.upper).to_csv(),
    "paths": VALUES.T.rename(columns=lambda name: f"D:\\runs\\{name}.raw").to_csv(),
    "prefix": VALUES.T.add_prefix("Abundance: ").to_csv(),
}


def keys(folder, text, **source):
    layers = {"rna": {"file": written(folder, text, "rna.csv"), **source}}
    return {"layers": layers, "outcomes": [f"rna.{name}" for name in OUTCOMES]}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_layer_joins(form, tmp_path):
    panel = assert_is_the_study(SHEET, **keys(tmp_path, FORMS[form]))
    assert "runs" not in str(panel.dataset.tables[1].readings)


def test_counts_are_not_mistaken_for_numeric_ids(tmp_path):
    counts = pd.DataFrame(np.random.default_rng(0).integers(1, 31, (30, 8)), range(30, 0, -1)).add_prefix("g")
    for text in (counts.to_csv(), counts.T.to_csv(), counts.rename_axis("who").reset_index().to_csv()):
        layers = {"rna": written(tmp_path, text, "rna.csv")}
        study = Study(pd.DataFrame({"id": range(1, 31)}), id="id", layers=layers, outcomes="rna")
        np.testing.assert_array_equal(study.panel.y, counts[::-1])


def test_names_that_lost_their_zeros_are_counted_and_refused(tmp_path):
    text = VALUES.rename(lambda name: name if name > "P0009" else f"P{int(name[1:])}").to_csv()
    message = refusal(SHEET, **keys(tmp_path, text))
    assert "10 of the 30 names" in message
    assert "leading zeros" in message
    assert_is_the_study(SHEET, **keys(tmp_path, text, match="loose"))
    exact = Study(SHEET, id="id", **keys(tmp_path, text, match="exact"))
    assert np.isnan(exact.panel.y[:10]).all()
    assert notes(exact)["layer_strangers"].level == "warning"
    assert "P0" not in notes(exact)["layer_strangers"].message


def test_two_prefixes_need_a_choice(tmp_path):
    text = pd.concat([VALUES.T.add_prefix("raw_") * 2, VALUES.T.add_prefix("norm_")], axis=1).to_csv()
    assert "'prefix'" in refusal(SHEET, **keys(tmp_path, text))
    assert_is_the_study(SHEET, **keys(tmp_path, text, prefix="norm_"))


def test_text_in_a_feature_matters_only_if_it_is_used(tmp_path):
    text = VALUES.assign(bad=["failed", *range(29)]).T.to_csv()
    assert_is_the_study(SHEET, **keys(tmp_path, text))
    assert "rna.csv, row 5, column 'rna.bad': 'failed'" in refusal(SHEET, **keys(tmp_path, text) | {"outcomes": "rna"})


def test_sample_joins_a_layer_to_visits(tmp_path):
    sheet = pd.DataFrame({"who": np.arange(30) // 2, "week": [0, 4] * 15, "tube": TABLE.id})
    own = keys(tmp_path, FORMS["columns"]) | {"id": "who", "time": "week", "sample": "tube", "outcomes": "rna.y2"}
    np.testing.assert_array_equal(Study(sheet, **own).panel.y, TABLE.y2.to_numpy().reshape(15, 2))
    sheet.loc[2, "tube"] = "P0000"
    assert "belongs to both" in refusal(sheet, **own, predictors=())


def test_replicates_in_a_layer_are_refused_or_averaged_without_their_codes(tmp_path):
    text = pd.concat([VALUES - 1, (VALUES + 1).fillna(-999), VALUES * 0 - 999]).T.to_csv()
    assert "'replicates: mean'" in refusal(SHEET, **keys(tmp_path, text))
    averaging = keys(tmp_path, text, replicates="mean")
    assert "-999" in refusal(SHEET, **averaging)
    dataset = load(Spec.parse({"id": "id"} | averaging), SHEET)
    with pytest.raises(InputError, match="-999"):
        dataset.matrix(["rna.y1"])
    dataset = assert_is_the_study(SHEET, **averaging, missing={"rna": [-999]}).dataset
    np.testing.assert_allclose(dataset.matrix(averaging["outcomes"]), VALUES)


def test_replicates_in_the_sample_sheet_leave_out_failed_runs(tmp_path):
    shifts = {"a": -1, "b": 1, "c": 50}
    sheet = pd.concat([SHEET.assign(run=SHEET.id + run, qc="fail" if run == "c" else "pass") for run in shifts])
    text = pd.concat([(VALUES + shift).add_suffix(run, axis=0) for run, shift in shifts.items()]).T.to_csv()
    data = {"file": written(tmp_path, sheet.to_csv(index=False)), "replicates": "mean"}
    own = keys(tmp_path, text) | {"sample": "run", "subset": {"qc": "pass"}}
    assert_is_the_study(data, **own)
    sheet.iloc[0, sheet.columns.get_loc("age")] = 1
    written(tmp_path, sheet.to_csv(index=False))
    assert "Replicates must agree" in refusal(data, **own)


@given(st.lists(st.integers(-1, 29), min_size=1, max_size=40), st.permutations(["age", "rna.y1", "rna.y3", "rna.y2"]))
def test_matrix_follows_rows_names_and_codes(tmp_path_factory, rows, names):
    own = keys(tmp_path_factory.mktemp("layer"), VALUES[5:].fillna(-1).T.to_csv())
    dataset = load(Spec.parse(own | {"id": "id", "missing": {"rna": [-1]}}), SHEET)
    expected = SHEET.join(VALUES[5:].add_prefix("rna."), on="id")[list(names)].reindex(rows)
    np.testing.assert_array_equal(dataset.take(np.array(rows)).matrix(names), expected)
