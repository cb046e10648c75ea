import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fimlreport import Study
from tests.studies import example, layers_table, row, visits_table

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


def batch_holds_the_loss(coded=False):
    """48 participants in four batches. The second has all 9 of the missing values."""
    table = layers_table(48, outcomes=2, missing=0)
    batch = np.arange(48) // 12
    table = table.assign(sex=np.tile(list("FFMM"), 12), batch=batch if coded else [f"b{each}" for each in batch])
    return table.assign(y2=table.y2.mask((batch == 1) & (table.index % 4 > 0)))


@pytest.mark.parametrize("coded", [False, True])
def test_the_batch_with_all_of_the_loss_is_named_whatever_the_order_of_columns(coded):
    table = batch_holds_the_loss(coded)
    said = []
    for order in (slice(None), slice(None, None, -1)):
        keys = {"outcomes": ["y1", "y2"][order], "predictors": ["arm", "age", "sex", "batch"][order], "focus": "arm"}
        said.append(next(Study(table.iloc[:, order], **keys, as_is="batch").missingness_predictors().blocks()).text)
    assert said[0] == said[1]
    assert "goes with batch (p < 0.05 after Bonferroni's correction for 5 columns)" in said[0]
    assert "Not tested, having too few values among the incomplete participants: y2." in said[0]


def test_every_column_is_tested_or_has_a_reason():
    table = layers_table(400)
    table = table.assign(
        site=[f"s{i % 40}" for i in table.index],
        tube=[f"t{i // 2 if i < 8 else i}" for i in table.index],
        bmi=table.age.where(table.index % 3 == 0),
    )
    study = Study(table, **LAYERS, explain_by=["site", "tube", "bmi"])
    tests = study.missingness().associations.tests.set_index("column")
    assert set(tests.index) == {"arm", "age", "site", "tube", "bmi", "y1", "y2", "y3"}
    assert tests.untested_because[tests.p_value.isna()].to_dict() == {"tube": "too many levels"}
    incomplete = table.filter(like="y").isna().any(axis=1)
    by_arm = stats.chi2_contingency(pd.crosstab(table.arm, incomplete), correction=False)
    by_y2 = stats.ttest_ind(table.y2[incomplete].dropna(), table.y2[~incomplete])
    assert tests.p_value[["arm", "y2"]].tolist() == pytest.approx([by_arm.pvalue, by_y2.pvalue])
    assert tests.p_adjusted["y2"] == pytest.approx(min(7 * by_y2.pvalue, 1))


def test_a_small_table_gets_the_exact_p_value():
    """With two groups of equal size, Pearson's statistic orders the tables as Fisher's test does."""
    table = pd.DataFrame({"batch": np.repeat(["a", "b"], 10), "y": np.cos(np.arange(20))})
    table.loc[[0, 1, 2, 3, 4, 5, 10], "y"] = np.nan
    study = Study(table, outcomes="y", explain_by="batch")
    exact = stats.fisher_exact([[6, 4], [1, 9]]).pvalue
    assert study.missingness().associations.tests.p_value[0] == pytest.approx(exact, abs=0.005)


def test_a_link_that_only_the_correction_hides_is_told():
    table = pd.DataFrame({"batch": np.repeat(["a", "b"], 100), "y": np.cos(np.arange(200)), "age": np.arange(200) % 2})
    table.loc[[*range(26), *range(100, 114)], "y"] = np.nan
    text = next(Study(table, outcomes="y", explain_by=["batch", "age"]).missingness_predictors().blocks()).text
    assert "no clear link with age or batch" in text
    assert "Without that correction, batch (p = 0.034) would count." in text  # chi-square is 4.5


def test_someone_who_lacks_a_predictor_is_not_said_never_to_have_come():
    table = visits_table(missing=0)
    table["smoker"] = table.id.map(dict(zip(table.id.unique(), ["no", "yes", "no", None, "yes"] * 12, strict=True)))
    found = Study(table, id="id", time="visit", outcomes="y", predictors=["arm", "smoker"]).missingness().attendance
    assert found.classes["all"]["complete"] == 60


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
