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
