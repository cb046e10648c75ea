"""The baseline tables and the flow diagram hold the table's own numbers, and none that describes a few people."""

import numpy as np
import pytest

from fimlreport import Study
from tests.studies import layers_table

QUICK = {"outcomes": "y*", "methods": ["fiml"]}


def tables(study):
    return [block.data.set_index("Characteristic") for block in study.baseline().blocks()]


def people(seed=0):
    table = layers_table(120, seed=seed)
    return table.assign(sex=np.random.default_rng(seed).choice(["F", "M"], len(table)))


@pytest.mark.parametrize("seed", range(3))
def test_both_tables_agree_with_pandas(seed):
    table = people(seed)
    found = tables(Study(table, predictors=["arm", "age", "sex"], **QUICK))
    sides = np.where(table.notna().all(axis=1), "Complete", "Incomplete")
    for shown, groups in zip(found, ("arm: " + table.arm, sides), strict=True):
        for name, own in table.groupby(groups):
            assert shown[name]["Participants"] == str(len(own))
            assert shown[name]["age"] == f"{own.age.mean():.1f} ({own.age.std():.1f})"
            assert shown[name]["sex: F"] == f"{(own.sex == 'F').sum()} ({(own.sex == 'F').mean():.0%})"


def test_a_small_cell_is_withheld_with_those_that_would_give_it_back():
    table = people()
    table.loc[table.arm == "drug", "sex"] = ["M"] * 2 + ["F"] * 58
    study = Study(table, predictors=["arm", "sex"], **QUICK)
    assert set(tables(study)[0].loc[["sex: F", "sex: M"]].to_numpy().ravel()) == {"withheld"}
    assert tables(study.replace(include_participants=True))[0]["arm: drug"]["sex: M"] == "2 (3%)"


def test_one_persons_age_does_not_follow_from_the_two_tables():
    """The complete cases are the control arm and one more, so the difference of two sums would be that one's age."""
    table = layers_table(60, missing=0)
    table["y2"] = table.y2.mask((table.arm == "drug") & (table.index > 1))
    by_arm, by_completeness = tables(Study(table, predictors=["arm", "age"], **QUICK))
    assert "withheld" not in set(by_arm.loc["age"])
    assert set(by_completeness.loc["age"]) == {"withheld"}


def test_identifiers_and_small_levels_are_not_described():
    table = people().assign(patient=lambda t: "Smith" + (t.index // 6).astype(str), site="Leeds")
    table.loc[:59, "site"] = "York"
    table.loc[:1, "site"] = "Hull"
    study = Study(table, predictors=["arm", "site"], explain_by="patient", as_is="patient", **QUICK)
    rows = [name for shown in tables(study) for name in shown.index]
    assert not [name for name in rows if "patient" in name or name == "site: Hull"]
    assert "site: Hull or York" in rows


def test_the_flow_accounts_for_everyone_in_each_arm():
    table = people()
    table.loc[:4, ["y1", "y2", "y3"]] = np.nan
    table.loc[110:, "age"] = np.nan
    (figure,) = Study(table, predictors=["arm", "age"], incomplete_predictors="drop", **QUICK).flow().blocks()
    counts = figure.data.set_index(["stage", "group"]).participants
    assert (counts["In the table", ""], counts["Set aside: age is missing", ""]) == (120, 10)
    for arm, own in table.dropna(subset="age").groupby("arm"):
        have = own.filter(like="y").notna()
        expected = [len(own), (~have.any(axis=1)).sum(), have.any(axis=1).sum(), have.all(axis=1).sum()]
        stages = ("Included", "No outcome", "Analysed", "Complete")
        assert [counts[stage, f"arm: {arm}"] for stage in stages] == expected
