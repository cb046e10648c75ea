"""A level or a value of a further column at which nobody has an outcome."""

import numpy as np
import pytest

from fimlreport import Study
from tests.studies import layers_table, row, visits_table


def table(n=200):
    made, rng = layers_table(n, 2), np.random.default_rng(3)
    site, score = rng.choice(list("ABC"), n), made.y2.fillna(made.y1) + rng.normal(size=n)
    return made.assign(site=site, score=score, flag=(site == "C") * 1.0)


def compared(data, **keys):
    keys = {"outcomes": "y*", "predictors": "arm", "imputation": {"m": 40}, "methods": ["fiml", "mi"]} | keys
    return Study(data, **keys).compare()


@pytest.mark.parametrize("level", ["A", "C"])
def test_an_auxiliary_level_without_the_outcome_is_merged(level):
    data = table().assign(y2=lambda t: t.y2.mask(t.site == level))
    keys = {"auxiliary": "site", "methods": ["fiml_auxiliary", "mi"]}
    commonest = data.site[data.site != level].mode()[0]
    found, by_hand = compared(data, **keys), compared(data.replace({"site": {level: commonest}}), **keys)
    np.testing.assert_allclose(found.estimates[["estimate", "se"]], by_hand.estimates[["estimate", "se"]], rtol=1e-5)
    assert [note.level for note in found.notes if note.code == "auxiliary_without_overlap"] == ["warning"]


def test_one_participant_at_a_level_of_their_own_does_not_cost_precision():
    data = table()
    data.loc[data.y2.isna().idxmax(), "site"] = "Z"
    estimates = compared(data, auxiliary="site", methods=["fiml", "fiml_auxiliary", "mi"]).estimates
    plain = row(estimates, "y2", "mean", method="fiml")
    for method in ("fiml_auxiliary", "mi"):
        assert row(estimates, "y2", "mean", method=method).se == pytest.approx(plain.se, rel=0.1)


def test_completed_data_keep_the_levels_that_were_merged():
    data = table().assign(y2=lambda t: t.y2.mask(t.site == "C"), site=lambda t: t.site.mask(t.index % 7 == 0))
    completed = next(Study(data, outcomes="y*", auxiliary="site").impute(m=2).datasets())
    assert list(completed.site[data.site.notna()]) == list(data.site.dropna())


def test_an_association_rests_on_the_levels_that_have_the_assay():
    data, keys = (
        table().assign(y2=lambda t: t.y2.mask(t.site == "C")),
        {"association": {"formula": "score ~ y2 + site"}},
    )
    found, without = (compared(each, **keys).estimates for each in (data, data[data.site != "C"]))
    got, right = (row(each, "score", "y2", method="mi") for each in (found, without))
    assert got.estimate == pytest.approx(right.estimate, abs=0.5 * right.se)
    assert (got.n, got.se) == (right.n, pytest.approx(right.se, rel=0.15))
    assert np.isnan(row(found, "score", "site[C]", method="mi").estimate)
    assert np.isnan(row(found, "y2", "mean", method="mi").estimate)


@pytest.mark.parametrize(("predictor", "term"), [("site", "site[C]"), ("flag", "flag")])
def test_imputed_predictors_do_not_make_up_an_effect(predictor, term):
    data = table()
    data[predictor] = data[predictor].mask(data.index % 5 == 0)
    data["y2"] = data.y2.mask((data.site == "C") & data[predictor].notna())
    estimates = compared(data, predictors=["arm", predictor]).estimates
    for method in ("fiml", "mi"):
        assert np.isnan(row(estimates, "y2", term, method=method).estimate)
        assert np.isfinite(row(estimates, "y1", term, method=method).estimate)
        assert np.isfinite(row(estimates, "y2", "arm[drug]", method=method).estimate)


def test_a_predictor_that_nobody_has_with_the_outcome_has_no_effect_on_it():
    estimates = compared(table().assign(age=lambda t: t.age.where(t.y2.isna())), predictors=["arm", "age"]).estimates
    assert np.isnan(row(estimates, "y2", "age", method="mi").estimate)


def test_an_auxiliary_that_equals_the_arm_among_those_with_the_outcome_is_left_out():
    data = table().assign(treated=lambda t: (t.arm == "drug") * (t.y2.notna() | (t.site == "A")) * 1)
    keys = {"methods": ["fiml_auxiliary", "mi"]}
    found, without = compared(data, auxiliary=["treated", "age"], **keys), compared(data, auxiliary="age", **keys)
    np.testing.assert_allclose(found.estimates.se, without.estimates.se)
    assert any("treated" in note.message for note in found.notes)


def test_nobody_jumps_to_a_reference_mean_that_the_data_do_not_show():
    data = visits_table(120, 3, 0.3).assign(arm=lambda t: t.arm.mask(t.id.str[-1].isin(["1", "2", "3"]), "other"))
    keys = {"id": "id", "time": "visit", "outcomes": "y", "sensitivity": {"reference": "other"}}
    estimates = compared(
        data[(data.arm != "other") | (data.visit != "V3")], methods=["copy_reference"], **keys
    ).estimates
    assert np.isfinite(row(estimates, "y", "arm[drug]", "V3", "fiml").estimate)
    assert np.isfinite(row(estimates, "y", "arm[drug]", "V2", "copy_reference").estimate)
    assert np.isnan(row(estimates, "y", "arm[drug]", "V3", "copy_reference").estimate)


def test_a_covariate_keeps_its_effect_where_one_arm_lacks_the_outcome():
    for seed in range(12):  # rounding differs from sample to sample
        data = layers_table(seed=seed).assign(y3=lambda t: t.y3.where(t.arm == "drug"))
        estimates = Study(data, outcomes="y*", predictors=["arm", "age"]).impute(2).estimates
        assert np.isfinite(row(estimates, "y3", "age").estimate)
        assert np.isnan(row(estimates, "y3", "arm[drug]").estimate)


def test_an_auxiliary_level_without_a_predictor_leaves_its_effect_alone():
    data = table().assign(age=lambda t: t.age.mask(t.site == "C"))
    estimates = compared(data, predictors="age", auxiliary="site", methods=["fiml", "fiml_auxiliary", "mi"]).estimates
    plain = row(estimates, "y2", "age", method="fiml")
    for method in ("fiml_auxiliary", "mi"):
        assert row(estimates, "y2", "age", method=method).se == pytest.approx(plain.se, rel=0.15)


def test_an_association_rests_on_the_levels_that_have_an_assay_that_is_no_outcome():
    data = table().assign(y2=lambda t: t.y2.mask(t.site == "C"))
    estimates = compared(data, outcomes="y1", association={"formula": "score ~ y2 + site"}).estimates
    got, complete = (row(estimates, "score", "y2", method=method) for method in ("mi", "complete_case"))
    assert got.estimate == pytest.approx(complete.estimate, abs=complete.se)


def test_a_note_names_the_only_auxiliary_when_it_is_left_out():
    notes = compared(table().assign(y2=lambda t: t.y2.mask(t.site == "C")), auxiliary="flag", methods=None).notes
    assert any("flag" in note.message and "left out" in note.message for note in notes)
