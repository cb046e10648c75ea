"""Studies whose outcomes are so many that each has its own model."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import many_outcomes_coverage as simulated
from fimlreport import Study
from fimlreport.disclosure.boundary import shown
from fimlreport.display.contents import sections_of
from fimlreport.display.plain import all_to_text
from fimlreport.engine.factors.scores import Factors, layers_of
from fimlreport.errors import InputError
from fimlreport.record.study import record_of
from tests.studies import row


def panel_of(n=120, p=32, visits=1, missing=0.15, seed=0, **keys):
    rng = np.random.default_rng(seed)
    own = simulated.factors(rng, n, p)
    y = np.array([own + 0.5 * simulated.factors(rng, n, p) for _ in range(visits)])
    y[rng.random(y.shape) < missing] = np.nan
    return simulated.study(rng, y, **keys)


def study_of(*shape, **keys):
    table, keys = panel_of(*shape, **keys)
    return Study(table, **keys)


@pytest.mark.parametrize(
    ("shape", "keys", "is_many"),
    [
        ((100, 30), {}, False),
        ((100, 32), {}, True),
        ((330, 32), {}, False),
        ((330, 32), {"detection_limit": {"y0": -1}}, True),
        ((700, 62), {}, True),
        ((100, 3, 11), {}, False),
        ((100, 11, 3), {}, True),
        ((100, 32), {"covariance": "unstructured"}, False),
        ((100, 32), {"methods": ["fiml", "mi"]}, False),
        ((100, 122), {"covariance": "factor"}, True),
        ((100, 41, 3), {"covariance": "ar1"}, True),
    ],
)
def test_the_shape_and_the_keys_decide_the_model(shape, keys, is_many):
    assert study_of(*shape, **keys).analysis.panel.many_outcomes == is_many


@pytest.mark.parametrize(
    ("shape", "keys", "message"),
    [
        ((20, 1001), {}, "1,001 outcomes, and the limit is 1,000 values"),
        ((20, 122), {"covariance": "unstructured"}, "That 'covariance' needs one joint model"),
        ((20, 122), {"paths": {"y1": ["y0"]}}, "'paths' needs one joint model .* takes 120 values"),
    ],
)
def test_what_no_model_takes_is_refused(shape, keys, message):
    with pytest.raises(InputError, match=message):
        study_of(*shape, **keys).fit()


def test_a_score_without_an_outcome_is_the_normal_regression_on_the_others():
    rng = np.random.default_rng(1)
    seen = rng.random((200, 12)) > 0.2
    z = simulated.factors(rng, 200, 12) * seen
    factors = Factors(z, seen, 200, 2)
    scores = factors.without(3)
    sigma = factors.loadings @ factors.loadings.T + np.diag(factors.unique)
    for person in range(10):
        others = seen[person] & (np.arange(12) != 3)
        slopes = np.linalg.solve(sigma[np.ix_(others, others)], factors.loadings[others]).T
        assert scores.mean[person] == pytest.approx(slopes @ z[person, others])
        assert scores.covariance[person] == pytest.approx(np.eye(2) - slopes @ factors.loadings[others])


def test_outcomes_that_are_lost_together_make_a_layer():
    rng = np.random.default_rng(1)
    absent = rng.random((200, 30)) < 0.1
    absent[rng.random(200) < 0.3, 10:20] = True
    assert sorted(map(list, layers_of(absent))) == [[*range(10), *range(20, 30)], [*range(10, 20)]]


def test_with_nothing_missing_the_estimates_are_least_squares():
    table, keys = panel_of(missing=0)
    estimates = Study(table, **keys).fit().estimates
    x = np.column_stack([np.ones(len(table)), table[["drug", "age"]]])
    expected = np.linalg.lstsq(x, table.filter(like="y"))[0][1]
    assert estimates.loc[estimates["term"] == "drug", "estimate"].to_numpy() == pytest.approx(expected)


def test_loss_by_an_outcome_that_no_factor_shows_is_corrected():
    table, keys = simulated.by_partner(np.random.default_rng(3), 0.7, 1.0)
    analysis = Study(table, **keys).analysis
    borrowed = analysis.fiml.facts["borrowed"]
    assert all(f"y{place + 50}" in borrowed[f"y{place}"] for place in range(50))
    fiml, available = (
        np.mean([row(analysis.estimates_of(method), f"y{place}", "drug")["estimate"] for place in range(50)])
        for method in ("fiml", "available_case")
    )
    assert fiml == pytest.approx(simulated.EFFECT, abs=0.06)
    assert available < simulated.EFFECT - 0.25


def test_a_lost_layer_is_not_taken_as_known_where_the_other_layer_says_nothing_of_it():
    rng = np.random.default_rng(2)
    y = np.hstack([rng.normal(size=(200, 1)) + 0.4 * rng.normal(size=(200, 20)) for _ in range(2)])
    y[:100, :20] = np.nan
    table, keys = simulated.study(rng, y[None])
    analysis = Study(table, **keys).analysis
    fiml, available = (row(analysis.estimates_of(each), "y0", "drug")["se"] for each in ("fiml", "available_case"))
    assert fiml == pytest.approx(available, rel=0.05)


def test_the_order_and_units_of_the_columns_change_nothing():
    table, keys = panel_of()
    first = Study(table, **keys).fit().estimates
    other = table[table.columns[::-1]].assign(y5=table["y5"] * -1000 + 7).sample(frac=1, random_state=0)
    second = Study(other, **keys).fit().estimates
    both = first[first["outcome"] != "y5"].merge(second, on=["outcome", "term"])
    assert both[["estimate_x", "se_x"]].to_numpy() == pytest.approx(both[["estimate_y", "se_y"]].to_numpy(), abs=1e-5)


def test_a_contrast_of_two_outcomes_is_the_regression_of_their_difference():
    table, keys = panel_of(n=200, missing=0)
    fit = Study(table, **keys).fit()
    difference = Study(table.assign(d=table["y0"] - table["y1"]), **keys | {"outcomes": ["d"]}).fit().estimates
    for term in ("drug", "mean"):
        weights = {("y0", term): 1, ("y1", term): -1}
        found, expected = fit.contrast(weights).iloc[0], row(difference, "d", term)
        assert found["estimate"] == pytest.approx(expected["estimate"])
        assert found["se"] == pytest.approx(expected["se"], rel=0.03)
        assert fit.joint_test([weights]).p_value == pytest.approx(found["p_value"])


def test_max_t_is_less_severe_than_holm():
    table, keys = panel_of()
    by_max_t, by_holm = (
        Study(table, **keys, multiplicity=name).headline().estimates["p_adjusted"].dropna()
        for name in ("max_t", "holm")
    )
    assert (by_max_t <= by_holm + 1e-12).all()
    assert by_max_t.min() < 0.9 * by_holm.min()


def test_each_outcome_is_a_change_from_its_own_incomplete_baseline():
    table, keys = panel_of(n=150, p=11, visits=4, missing=0, baseline="0")
    table = table.reset_index(drop=True)
    table.loc[(table["visit"] == 0) & (table["y0"] > 0.8) & (table["id"] % 3 == 0), "y0"] = np.nan
    many, joint = (Study(table, **keys, **named).fit() for named in ({}, {"covariance": "unstructured"}))
    assert many.structure == "by_outcome"
    found, expected = (row(fit.estimates, "y0", "mean", "3") for fit in (many, joint))
    assert found["estimate"] == pytest.approx(expected["estimate"], abs=0.2 * expected["se"])


@pytest.mark.parametrize(
    "keys",
    [
        {"detection_limit": {"y*": -1.5}},
        {"formula": "drug*visit + age", "predictors": [], "sensitivity": {"delta": [1]}},
        {"cluster": "family", "auxiliary": ["score"]},
    ],
)
def test_the_report_names_the_model_and_what_is_left_out(keys):
    table, usual = panel_of(n=90, p=11, visits=3, missing=0.05)
    table = table.assign(family=table["id"] // 3, score=np.sin(table["id"]))
    study = Study(table, **usual | keys)
    analysis = shown(study.analysis)
    parts = (part for section in sections_of(analysis.panel.spec) for part in section.functions())
    text = " ".join(all_to_text([block for part in parts for block in part(analysis)]).split())
    assert "each outcome has its own model" in text
    assert "to each of the 11 outcomes" in text
    assert "nan" not in text.split()
    fits = json.loads(study.table_files()["results.json"])["fits"]
    assert fits[analysis.primary]["covariance"] == "by_outcome"
    assert not pd.isna(analysis.lead_estimates["se"]).any()


def before_and_after(missing=0.0, visits=2, p=32, **keys):
    table, usual = panel_of(n=90, p=p, visits=visits, missing=missing)
    return table.reset_index(drop=True), usual | {"baseline": "0"} | keys


def test_with_many_baselines_each_outcome_is_the_ancova_on_its_own():
    table, keys = before_and_after(p=130)
    estimates = Study(table, **keys).fit().estimates
    before, after = (table[table["visit"] == visit] for visit in (0, 1))
    for outcome in ("y0", "y129"):
        x = np.column_stack([np.ones(90), before[["drug", "age", outcome]]])
        expected = np.linalg.lstsq(x, after[outcome].to_numpy() - before[outcome].to_numpy())[0]
        found = [row(estimates, outcome, term, "1")["estimate"] for term in ("drug", "age", "baseline")]
        assert found == pytest.approx(expected[1:])


@pytest.mark.parametrize("keys", [{}, {"formula": "drug*visit + age", "predictors": []}])
def test_an_outcome_with_its_own_baseline_is_as_in_a_study_of_it_alone(keys):
    table, keys = before_and_after(visits=3, p=21, sensitivity={"delta": [1]}, **keys)
    rng = np.random.default_rng(5)
    lost = (table["visit"] > 0) & (rng.random(len(table)) < 0.2)
    table.loc[lost, table.filter(like="y").columns] = np.nan
    table.loc[:5, "y3"] = np.nan  # this baseline must cost no other outcome anyone
    many, alone = (Study(table, **keys | {"outcomes": [name]}).analysis for name in ("y*", "y7"))
    assert many.fiml.facts["borrowed"]["y7"] == []
    for method in ("fiml", "available_case", "delta"):
        both = alone.estimates_of(method).merge(
            many.estimates_of(method), on=["outcome", "time", "term"], how="left", suffixes=("", "_many")
        )
        assert both[["estimate_many", "se_many"]].to_numpy() == pytest.approx(
            both[["estimate", "se"]].to_numpy(), abs=1e-5
        )


def test_a_baseline_under_its_limit_costs_only_that_outcome():
    table, keys = before_and_after(detection_limit={"y1": -1})
    study = Study(table, **keys)
    under = np.count_nonzero(table.loc[table["visit"] == 0, "y1"] <= -1)
    counts = [row(study.headline().estimates, name, "drug", "1")["n_observed"] for name in ("y0", "y1")]
    assert counts == [90, 90 - under]
    assert [(part.values, part.participants) for part in study.panel.set_aside] == [(under, 0)]
    with pytest.raises(InputError, match="mean change out of nothing"):
        study.replace(predictors=None)


def test_an_own_baseline_that_sets_one_person_apart_gives_no_value_away():
    table, keys = before_and_after()
    table.loc[table["visit"] == 0, "y4"] = np.eye(90)[0]
    estimates = shown(Study(table, **keys, as_is=["y4"]).analysis).lead_estimates
    assert np.isnan(row(estimates, "y4", "baseline", "1")["estimate"])
    assert not np.isnan(row(estimates, "y5", "baseline", "1")["estimate"])


def test_to_call_impute_is_to_ask_for_the_joint_model():
    study = study_of(100, 31, 1, 0.01)
    assert study.panel.many_outcomes
    assert not next(study.impute(2).datasets()).isna().any(axis=None)
    with pytest.raises(InputError, match=r"needs one joint model .* choose fewer outcomes"):
        study_of(20, 122).impute()


def test_with_nobody_complete_those_who_lack_most_are_compared_with_the_rest():
    table, keys = panel_of(missing=0.2)
    table["batch"] = np.where(table["id"] % 3, "a", "b")
    table.loc[table["batch"] == "b", [f"y{place}" for place in range(8)]] = np.nan
    view = Study(table, **keys, explain_by=["batch"]).missingness()
    assert view.associations.tests.query("p_adjusted < 0.05")["column"].tolist() == ["batch"]
    assert "Lacking many values goes with batch" in " ".join(all_to_text(view.blocks()).split())


def test_no_note_promises_an_imputation_that_does_not_run():
    table, keys = panel_of(n=40, p=122, missing=0)
    table["sex"] = np.resize(["f", "m", "f", "m", None], 40)
    (note,) = Study(table, **keys | {"predictors": ["drug", "sex"]}).panel.notes
    assert note.message.startswith("FIML leaves out 8 participants whose sex is missing")
    assert "imputation" not in note.message


def test_one_arm_leads_with_its_clearest_change():
    table, keys = before_and_after(missing=0.05, predictors=[])
    table.loc[table["visit"] == 1, "y9"] += 2
    assert record_of(Study(table, **keys).analysis).headline.lead.outcome == "y9"


def test_a_glob_transforms_the_outcomes_and_no_predictor():
    table, keys = panel_of(missing=0)
    names = list(table.filter(like="y"))
    raw = table.assign(**{name: 2 ** table[name] for name in names[1:]}, y0=np.exp(table["y0"]), years=table["age"])
    keys["predictors"] = ["drug", "years"]
    found = Study(raw, **keys, transform={"y0": "log", "y*": "log2"}).fit().estimates
    expected = Study(table.assign(years=table["age"]), **keys).fit().estimates
    assert found["estimate"].to_numpy() == pytest.approx(expected["estimate"].to_numpy())
    with pytest.raises(InputError, match="'transform' names 'yea"):
        Study(raw, **keys, transform={"yea*": "log2"})


def test_blocks_past_the_joint_model_are_refused_with_the_remedy():
    table, keys = panel_of(n=40, p=122)
    with pytest.raises(InputError, match=r"'block' needs one joint model .* Give that column as 'cluster'"):
        Study(table.assign(family=table["id"] // 4), **keys, block="family")


def test_a_baseline_that_predicts_the_values_of_those_who_leave_is_borrowed():
    table, keys = before_and_after()
    is_after = table["visit"] == 1
    table.loc[is_after, "y0"] += 2 * table.loc[~is_after, "y20"].to_numpy()
    table = table[~(is_after & (table["id"] % 3 == 0))]  # by chance, so no test of absence would find it
    assert "y20" in Study(table, **keys).analysis.fiml.facts["borrowed"]["y0"]
