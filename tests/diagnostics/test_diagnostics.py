import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from tests.studies import example, layers_table, row

LAYERS = {"outcomes": "y*", "predictors": ["arm", "age"]}


def codes(study):
    return {note.code for note in study.compare().notes}


def test_littles_test_for_one_incomplete_outcome_is_the_between_group_sum_of_squares():
    """Little (1988): with two outcomes and monotone data, d^2 is that sum over the first one's ML variance."""
    table = layers_table(outcomes=2)
    between = ((table.y1.groupby(table.y2.isna()).transform("mean") - table.y1.mean()) ** 2).sum()
    test = Study(table, **LAYERS).missingness().little_test
    assert (test.statistic, test.df) == (pytest.approx(between / table.y1.var(ddof=0), rel=1e-5), 1)


def test_counts_and_differences_match_pandas():
    table = layers_table(200)
    found, seen = Study(table, **LAYERS).missingness(), table.filter(like="y").notna()
    assert found.amounts.by_outcome.measured.tolist() == seen.sum().tolist()
    assert found.patterns.index.tolist() == seen.value_counts().tolist()
    assert found.amounts.overlap.loc["y2", "y3"] == (seen.y2 & seen.y3).sum()
    by_arm = found.associations.by_group.query("column == 'arm'").set_index("level").y2
    assert by_arm.to_dict() == pytest.approx((~seen.y2).groupby(table.arm).mean().to_dict())
    sides = table.y1.groupby(seen.all(axis=1))
    difference = found.associations.differences.set_index("variable").standardised_difference["y1"]
    assert difference == pytest.approx((sides.mean()[False] - sides.mean()[True]) / np.sqrt(sides.var().mean()))


def test_the_observation_model_gives_the_cross_product_ratio():
    table = pd.DataFrame({"batch": np.repeat(["a", "b"], 2000), "y": np.cos(np.arange(4000))})
    table.loc[:399, "y"] = table.loc[3000:, "y"] = np.nan
    study = Study(table, outcomes="y", explain_by="batch")
    assert study.missingness().associations.observation_model.odds_ratio[0] == pytest.approx(4, rel=0.005)
    assert {"predicts_missingness", "nothing_to_borrow"} <= codes(study)


def test_attendance_classes_and_retention():
    attended = {"whole": [1, 2, 3], "gap": [1, 3], "late": [2, 3], "left": [1], "both": [2], "never": []}
    rows = [(who, visit, np.sin(visit * len(who))) for who, visits in attended.items() for visit in visits]
    table = pd.DataFrame([*rows, ("never", 1, np.nan)], columns=["id", "visit", "y"])
    found = Study(table, id="id", time="visit", outcomes="y").missingness().attendance
    assert found.classes["all"].to_dict() == {
        "complete": 1,
        "gap": 2,
        "dropout": 1,
        "gap_and_dropout": 1,
        "none_observed": 1,
    }
    assert found.retention.attended.tolist() == [3, 3, 3]
    assert found.retention.still_in.tolist() == [5, 4, 3]
    assert found.by_class.empty


def test_dropout_after_high_values_is_seen():
    table, keys = example("longitudinal")
    found = Study(table, **keys).missingness().attendance
    assert found.last_value_odds.ci_low[0] > 1
    assert found.by_last_value.share_missed.iloc[-1] > found.by_last_value.share_missed.iloc[0]


def test_skew_and_a_limited_range_are_noted_only_where_they_are():
    table = layers_table(200)
    assert not [note for note in Study(table, **LAYERS).compare().notes if note.level == "warning"]
    assert codes(Study(table.assign(y1=np.exp(table.y1)), **LAYERS)) & {"skew", "wants_log"} == {"wants_log"}
    assert codes(Study(table.assign(y1=-np.exp(table.y1)), **LAYERS)) & {"skew", "wants_log"} == {"skew"}
    assert "limited_range" in codes(Study(table.assign(y2=table.y2.where(table.age < 47)), **LAYERS))


def test_influence_is_close_to_refitting_without_the_participant():
    table = layers_table(150, 2)
    study = Study(table, **LAYERS)
    most = study.checks().tables.influence.query("outcome == 'y2'").iloc[0]
    whole, without = (
        row(s.fit().estimates, "y2", "arm[drug]") for s in (study, Study(table.drop(most.participant), **LAYERS))
    )
    assert most.largest_shift == pytest.approx(abs(whole.estimate - without.estimate) / whole.se, rel=0.1)


def test_the_table_of_structures_is_nested_and_counts_parameters():
    table, keys = example("longitudinal")
    structures = Study(table, **keys).checks().structures.set_index("structure")
    assert list(structures.loglik.nlargest(2).index) == ["unstructured_by_group", "unstructured"]
    assert list(structures.index[structures.used]) == ["unstructured_by_group"]
    assert structures.aic.idxmax() == "diagonal"
    assert structures.parameters[["unstructured", "ar1", "toeplitz_heterogeneous"]].tolist() == [15, 2, 9]
