import pytest

from fimlreport import Screen, Study
from tests.studies import layers_table


def test_the_screen_key_gives_a_screen_by_every_way_in(tmp_path):
    layers_table(outcomes=5).to_csv(tmp_path / "data.csv", index=False)
    study = Study(tmp_path / "data.csv", id="id", outcomes="y*", predictors="arm")
    study.replace(screen=True).save(tmp_path / "study.yaml")
    assert isinstance(Study.load(tmp_path / "study.yaml"), Screen)
    assert Study.load(tmp_path / "study.yaml", screen=False).spec == study.spec


def test_a_formula_takes_the_place_of_predictors_and_the_other_way_round():
    crossed = Study(layers_table(), outcomes="y*", predictors="arm").replace(formula="arm*age")
    assert (crossed.spec.formula, crossed.spec.predictors) == ("arm*age", ())
    assert not crossed.replace(predictors="age").spec.formula


def test_a_scenario_and_a_screens_feature_take_a_formula_in_place_of_predictors():
    keys = {"outcomes": "y*", "predictors": "arm", "methods": "fiml"}
    table = layers_table()
    wanted = Study(table, outcomes="y*", formula="arm*age").fit().estimates.set_index(["outcome", "term"]).estimate
    rows = Study(table, **keys, scenarios={"crossed": {"formula": "arm*age"}}).scenarios().estimates
    rows = rows[rows.scenario == "crossed"].set_index(["outcome", "term"]).estimate
    assert len(rows) == 3
    assert rows.to_numpy() == pytest.approx(wanted[rows.index].to_numpy())
    assert Screen(table, **keys).feature("y2", formula="arm*age").panel.predictors == ("arm", "age")


def test_a_feature_map_beside_a_frame_is_found_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "map.csv").write_text("rna,protein\na,b\n")
    table = layers_table(outcomes=2).rename(columns={"y1": "rna.a", "y2": "protein.b"})
    monkeypatch.chdir(tmp_path)
    screen = Screen(table, outcomes=["rna.*", "protein.*"], predictors="arm", feature_map="map.csv")
    monkeypatch.chdir(tmp_path.parent)
    assert list(screen.replace(moderate=False).features["feature"]) == ["a + b"]
