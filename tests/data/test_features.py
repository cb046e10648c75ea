"""A screen's input: which columns are one feature, and what is refused."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from fimlreport import InputError
from fimlreport.api.study import Screen
from tests.screens import EFFECT, keys, screen_table
from tests.studies import row

TABLE = screen_table(12)


def as_files(folder, table, rename=lambda name: name):
    """Features by samples for each layer; the proteins' columns are in another order."""
    table[["id", "arm", "age"]].to_csv(folder / "samples.csv", index=False)
    for layer in ("rna", "protein"):
        own = table.set_index("id").filter(like=f"{layer}.").rename(columns=lambda name: name.split(".")[1])
        (own[::-1].rename(columns=rename) if layer == "protein" else own).T.to_csv(
            folder / f"{layer}.csv", index_label="gene"
        )
    return {"data": folder / "samples.csv", "layers": {name: folder / f"{name}.csv" for name in ("rna", "protein")}}


def test_layer_files_give_what_one_table_does(tmp_path):
    assert_frame_equal(Screen(**as_files(tmp_path, TABLE), **keys()).estimates, Screen(TABLE, **keys()).estimates)


def test_a_feature_map_links_other_names(tmp_path):
    files = as_files(tmp_path, TABLE, lambda name: name.replace("G", "P"))
    assert "unlinked_layers" in [note.code for note in Screen(**files, **keys()).notes]
    (tmp_path / "map.csv").write_text("protein,rna\nP1,G1\nP2,G1\nP3,absent\n")
    screen = Screen(**files, **keys(feature_map=tmp_path / "map.csv", moderate=False))
    assert screen.features.feature[:2].tolist() == ["G1 + P1", "G1 + P2"]
    assert len(screen.features) == 3 + 11 + 9
    assert screen.feature("protein.P2").panel.outcomes == ("rna.G1", "protein.P2")
    by_name = row(Screen(TABLE, **keys(moderate=False)).estimates, "protein.G1", EFFECT, method="fiml")
    assert row(screen.estimates, "protein.P1", EFFECT, method="fiml").se == pytest.approx(by_name.se, rel=1e-4)
    (tmp_path / "map.csv").write_text("proteins,rna\nP1,G1\n")
    with pytest.raises(InputError, match=r"map\.csv needs a column"):
        screen.replace()


@pytest.mark.parametrize("entry", ["protein", "protein.G*"])
def test_a_transform_may_name_a_layer_or_a_glob(entry):
    raw = TABLE.assign(**np.exp2(TABLE.filter(like="protein.")))
    screen = Screen(raw, **keys(transform={entry: "log2"}))
    found, logged = (
        row(each.estimates, "protein.G0", EFFECT, method="fiml") for each in (screen, Screen(TABLE, **keys()))
    )
    assert found.ratio == pytest.approx(2**logged.estimate)
    assert screen.feature("G0").panel.transforms == ("", "log2")
    raw.loc[5, "protein.G7"] = 0
    with pytest.raises(InputError, match=r"row 6, column 'protein\.G7'.*0 has no log2"):
        Screen(raw, **keys(transform={entry: "log2"}))


def test_raw_intensities_in_a_small_panel_are_pointed_out():
    raw = (table := screen_table(190)).assign(**np.exp2(table.filter(like="protein.")))
    assert [note.code for note in Screen(raw, **keys()).notes if note.level == "warning"] == ["wants_log"]
    assert not [note for note in Screen(raw, **keys(as_is=["protein"])).notes if note.level == "warning"]


def test_codes_for_missing():
    coded = TABLE.fillna(-999)
    assert_frame_equal(Screen(coded, **keys(missing=[-999])).estimates, Screen(TABLE, **keys()).estimates)
    with pytest.raises(InputError, match="-999"):
        Screen(coded, **keys())


def test_those_who_lack_a_predictor_are_counted():
    screen = Screen(TABLE.assign(age=TABLE.age.where(TABLE.index > 4)), **keys())
    assert any("5 samples" in note.message and "age" in note.message for note in screen.notes)
    assert_frame_equal(screen.estimates, Screen(TABLE[5:], **keys()).estimates)


@pytest.mark.parametrize(
    "changes",
    [{"standard_errors": "sandwich"}, {"covariance": [[1, 0], [0, 1]]}],
)
def test_a_key_that_would_be_ignored_is_refused(changes):
    with pytest.raises(InputError, match=f"A screen does not take '{next(iter(changes))}"):
        Screen(TABLE, **keys(**changes))


def test_an_unknown_feature_is_refused():
    with pytest.raises(InputError, match="has no feature 'G11x'"):
        Screen(TABLE, **keys()).feature("G11x")


@pytest.mark.parametrize(("entry", "code"), [("rna", -999), ("*.G*", 0), ("values", 0)])
def test_codes_for_missing_may_name_a_layer_or_a_glob(entry, code):
    table = screen_table(12, layers=["rna"]).assign(male=np.arange(40) // 20)
    study = keys(["rna"], predictors=["arm", "male"]) | ({"outcomes": ["rna.G*"]} if entry == "values" else {})
    screen, clean = Screen(table.fillna(code), **study, missing={entry: [code]}), Screen(table, **study)
    assert_frame_equal(screen.estimates, clean.estimates)
    assert_frame_equal(*(each.feature("rna.G1").fit().estimates for each in (screen, clean)))


def test_a_glob_transforms_no_predictor():
    assert Screen(TABLE, **keys(transform={"*": "log2"})).feature("G1").panel.variables["age"].transform == ""


def test_a_typed_limit_is_censored_unless_it_is_a_code_for_missing():
    typed = TABLE.astype({"rna.G1": object}).fillna({"rna.G1": "<0.5"})
    assert set(Screen(typed, **keys()).estimates.query("method == 'censored'").layer) == {"rna"}
    assert_frame_equal(Screen(typed, **keys(missing=["<0.5"])).estimates, Screen(TABLE, **keys()).estimates)
