"""Correlations, paths, subgroups and multiplicity beside a study's other features."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Study
from fimlreport.display.blocks import Figure, Folded, TableBlock
from tests.studies import layers_table, row

KEYS = {"id": "id", "outcomes": ["y1", "y2", "y3"], "predictors": ["arm", "age"], "paths": {"y3": ["y1", "y2"]}}
QUICK = ["complete_case", "available_case", "fiml"]
CORRELATION = "correlation[y1]"


def table(n=120, missing=0.25, seed=0):
    data = layers_table(n, missing=missing, seed=seed)
    return data.assign(sex=np.where(np.arange(n) // 2 % 2, "M", "F"))


def unlike_groups(n, seed=0):
    """Complete data whose groups differ in spread, in correlation and in their slope on age."""
    rng = np.random.default_rng(seed)
    drug = rng.random(n) < 0.3
    age = rng.normal(size=n)
    y1 = drug + np.where(drug, 1, -0.3) * age + rng.normal(size=n)
    y2 = np.where(drug, -0.2, 0.9) * y1 + 1.2 * drug * age + np.where(drug, 2, 1) * rng.normal(size=n)
    return pd.DataFrame({"arm": np.where(drug, "drug", "control"), "age": age, "y1": y1, "y2": y2})


def downloads(blocks):
    for block in blocks:
        if isinstance(block, Folded):
            yield from downloads(block.blocks)
        elif isinstance(block, TableBlock | Figure):
            yield block.data


@pytest.mark.parametrize("method", ["fiml", "mi"])
def test_unlike_groups_give_what_least_squares_would_with_nothing_missing(method):
    complete = unlike_groups(8000)
    keys = {"outcomes": ["y1", "y2"], "predictors": ["arm", "age"], "paths": {"y2": ["y1"]}}
    x = np.column_stack([np.ones(len(complete)), complete.arm == "drug", complete.age])
    residuals = complete[["y1", "y2"]] - x @ np.linalg.lstsq(x, complete[["y1", "y2"]])[0]
    _, direct, _, slope = np.linalg.lstsq(np.column_stack([x, complete.y1]), complete.y2)[0]
    lost = np.random.default_rng(1).random(len(complete)) < np.where(complete.y1 > 0.5, 0.8, 0.05)
    study = Study(complete.assign(y2=complete.y2.mask(lost)), **keys, methods=["complete_case", method])
    rows = pd.concat([study.correlations().estimates, study.paths().estimates])
    for term, expected in {
        CORRELATION: residuals.corr().iloc[0, 1],
        "slope[y1]": slope,
        "arm[drug] direct": direct,
    }.items():
        found = row(rows, "y2", term, method=method)
        assert abs(found.estimate - expected) < 2.5 * found.se, term
    by_complete_cases = row(rows, "y2", "arm[drug] direct", method="complete_case")
    assert abs(by_complete_cases.estimate - direct) > 3 * by_complete_cases.se


def test_with_limits_a_correlation_is_that_of_the_values_behind_them():
    rng = np.random.default_rng(0)
    y = rng.multivariate_normal([5, 5], [[1, 0.7], [0.7, 1]], 2000)
    data = pd.DataFrame({"y1": y[:, 0], "y2": np.maximum(y[:, 1], 5)})
    study = Study(data, outcomes=["y1", "y2"], detection_limit={"y2": 5}, methods=["fiml", "censored"])
    assert study.correlations().matrix().loc["y1", "y2"] == pytest.approx(np.corrcoef(y.T)[0, 1], abs=0.03)
    assert row(study.correlations().estimates, "y2", CORRELATION, method="fiml").estimate < 0.63


@pytest.mark.parametrize("keys", [{}, {"covariance": "unstructured"}, {"formula": "arm * age", "predictors": None}])
def test_the_direct_and_indirect_parts_add_up_to_the_effect(keys):
    contrasts = {"halved": {"drug": 0.5, "control": -0.5}}
    study = Study(table(), **KEYS | keys, contrasts=contrasts, methods=["complete_case", "fiml", "mi"])
    parts = study.paths().estimates
    for method in study.spec.methods:
        whole = row(study.compare().estimates, "y3", "halved", method=method).estimate
        for name, expected in (("halved", whole), ("arm[drug]", 2 * whole)):
            both = sum(row(parts, "y3", f"{name} {part}", method=method).estimate for part in ("direct", "indirect"))
            assert both == pytest.approx(expected), method


def test_relations_do_not_depend_on_units_or_order():
    data = table()
    before = Study(data, **KEYS, methods=QUICK).analysis.relations.table
    moved = data.assign(y1=1e4 * data.y1 + 1e6, y2=data.y2 / 1e3, age=data.age + 2000).iloc[::-1]
    after = Study(moved, **KEYS, methods=QUICK).analysis.relations.table
    assert after.p_value.to_numpy() == pytest.approx(before.p_value.to_numpy(), rel=1e-3)


def test_a_pair_that_nobody_has_is_made_up_by_no_method():
    data = table(missing=0)
    data.loc[:59, "y2"] = np.nan
    data.loc[60:, "y3"] = np.nan
    study = Study(data, **KEYS, methods=[*QUICK, "mi"])
    rows = study.correlations().estimates
    assert rows[rows.term == "correlation[y2]"].estimate.isna().all()
    assert rows[(rows.term == CORRELATION) & (rows.method != "complete_case")].estimate.notna().all()
    assert study.paths().estimates.estimate.isna().all()
    assert "no estimate to show" in repr(study.paths())


@pytest.mark.parametrize("covariance", ["diagonal", np.eye(3).tolist()])
def test_a_covariance_that_fixes_the_correlations_gives_none_and_says_so(covariance):
    study = Study(table(), **KEYS, covariance=covariance, methods=["fiml", "mi"])
    assert set(study.analysis.relations.table.method) == {"complete_case", "available_case"}
    assert "'covariance' fixes how the outcomes relate" in " ".join(repr(study.correlations()).split())


def test_one_named_covariance_gives_no_correlations_by_group_from_the_fit():
    rows = Study(table(), **KEYS, covariance="unstructured", methods=QUICK).correlations().by_group
    assert set(rows.method) == {"available_case"}


def test_with_nothing_missing_each_group_still_has_its_own_correlation():
    data = unlike_groups(200)
    rows = Study(data, outcomes=["y1", "y2"], predictors=["arm"], methods=["fiml"]).correlations().by_group
    expected = data.groupby("arm").apply(lambda own: own.y1.corr(own.y2), include_groups=False)
    assert row(rows, "y2", f"{CORRELATION} in arm[drug]").estimate == pytest.approx(expected["drug"])
    assert row(rows, "y2", f"{CORRELATION}:arm[drug]").estimate == pytest.approx(expected["drug"] - expected["control"])


def test_copies_of_each_participant_in_a_cluster_add_no_precision():
    data = table(80).assign(family=np.arange(80))
    copies = pd.concat([data] * 4).assign(id=np.arange(320))
    once, repeated = (
        Study(each, **KEYS, cluster="family", covariance="unstructured", methods=QUICK).analysis.relations.table
        for each in (data, copies)
    )
    assert repeated.se.to_numpy() == pytest.approx(once.se.to_numpy(), rel=0.2)


def test_a_study_with_no_predictor_leads_with_its_correlations():
    said = repr(Study(table(), outcomes=["y1", "y2"], methods=QUICK).summary())
    assert said.index("What is the correlation?") < said.index("And the mean?") < said.index("outcomes related?")
    assert "outcomes related" not in repr(Study(table(), **KEYS, methods=QUICK).summary())


def test_the_headline_works_out_no_relation():
    study = Study(table(), **KEYS, subgroups=["sex"])
    assert len(study.headline().estimates)
    assert not {"relations", "subgroups", "mi"} & study.analysis.cache.keys()


def test_a_paths_curve_is_the_refit_of_shifted_imputations():
    shift = {"delta": [0, 1], "where": {"arm": "drug"}, "outcomes": ["y2"]}
    study = Study(table(), **KEYS, methods=["mi", "delta"], primary="mi", imputation={"m": 20}, sensitivity=shift)
    shifted = (table().y2.isna() & (table().arm == "drug")).to_numpy()
    fits = []
    for data in study.impute().datasets():
        x = np.column_stack([np.ones(len(data)), data.arm == "drug", data.age, data.y1, data.y2 + shifted])
        fits.append(np.linalg.lstsq(x, data.y3)[0])
    rows = study.paths().sensitivity
    at_one = rows[rows.delta == 1]
    assert row(at_one, "y3", "slope[y2]").estimate == pytest.approx(np.mean(fits, axis=0)[4])
    assert row(at_one, "y3", "arm[drug] direct").estimate == pytest.approx(np.mean(fits, axis=0)[1], abs=0.005)


def test_a_paths_curves_meet_its_rows_and_end_at_zero_at_their_tipping_points():
    study = Study(table(), **KEYS, methods=["fiml", "delta"])
    columns = ["estimate", "se", "ci_low", "ci_high", "p_value"]
    checked = 0
    for curve in study.analysis.relations.curves:
        assert curve.at(0)[columns].to_numpy() == pytest.approx(study.paths().estimates[columns].to_numpy())
        for point in curve.tipping_points.dropna(subset="delta").itertuples():
            assert row(curve.at(point.delta), "y3", point.term).p_value == pytest.approx(0.05, abs=1e-4)
            checked += 1
    assert checked > 4


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"paths": {"y3": ["age"]}}, "'age', which is not in 'outcomes'"),
        ({"paths": {"y3": ["y1"], "y1": ["y3"]}}, "circle"),
        ({"paths": {"y3": ["y3"]}}, "circle"),
        ({"paths": {"y3": []}}, "is empty"),
        ({"paths": {"y3": ["y1", "y1"]}}, "twice"),
        ({"subgroups": ["arm"]}, "the 'focus'"),
        ({"subgroups": ["id"]}, "the 'id'"),
        ({"subgroups": ["age"]}, "the limit is 20"),
        ({"subgroups": ["y1"]}, "another role"),
        ({"subgroups": ["sx"]}, "Did you mean 'sex'"),
        ({"subgroups": ["sex"], "predictors": None}, "the study has none"),
        ({"subgroups": ["sex"], "subset": {"sex": "F"}}, "the same for everyone"),
    ],
)
def test_keys_that_cannot_be_met_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        Study(table(), **KEYS | keys)


def test_subgroups_are_given_by_every_method_and_change_no_other_estimate():
    data = table()
    data.loc[:9, "sex"] = None
    keys = KEYS | {"paths": None, "methods": [*QUICK, "mi", "ipw"]}
    study = Study(data, **keys, subgroups=["sex"])
    files = study.table_files()
    assert files["estimates.csv"] == Study(data, **keys).table_files()["estimates.csv"]
    rows = pd.read_csv(io.BytesIO(files["subgroups.csv"]), keep_default_na=False)
    assert list(rows.columns) == list(study.compare().estimates.columns)
    crossed = Study(data.dropna(subset="sex"), **keys | {"predictors": None, "formula": "arm * sex + age"})
    for method in keys["methods"]:
        for term, same in (("arm[drug] in sex[F]", "arm[drug]"), ("arm[drug]:sex[M]",) * 2):
            expected = row(crossed.compare().estimates, "y2", same, method=method)
            found = row(rows, "y2", term, method=method)
            assert (found.estimate, found.se) == pytest.approx((expected.estimate, expected.se), rel=1e-6), method
    assert len(json.loads(files["results.json"])["subgroup_tests"]) == 5 * 3
    assert "leaves out 10 participants whose sex is missing" in repr(study.subgroups())


def test_under_a_formula_a_subgroups_effect_varies_over_visits_as_the_studys_does():
    long = table().melt(["id", "arm", "age", "sex"], var_name="visit", value_name="y").dropna()
    keys = {"id": "id", "time": "visit", "outcomes": ["y"], "subgroups": ["sex"], "covariance": "unstructured"}
    by_formula, by_predictors = (
        Study(long, **keys, **mean, methods=["fiml"]).subgroups().estimates
        for mean in ({"formula": "arm * visit"}, {"predictors": ["arm"]})
    )
    assert by_formula.estimate.to_numpy() == pytest.approx(by_predictors.estimate.to_numpy(), abs=1e-5)


def test_a_subgroup_of_two_is_withheld_with_the_one_that_would_give_it_back():
    data = table(missing=0).assign(sex=["X", "X", *["F", "F", "M", "M"] * 29, "F", "F"])
    study = Study(data, **KEYS, subgroups=["sex"], methods=QUICK)
    assert study.subgroups().estimates.query("term == 'arm[drug] in sex[X]'").estimate.notna().all()
    shown = pd.concat(downloads(study.subgroups().blocks())).dropna(subset="estimate")
    assert set(shown.term) == {"arm[drug] in sex[F]"}


def test_one_thin_subgroup_leaves_the_large_ones_in_the_report():
    data = table(missing=0).assign(site=["A"] * 50 + ["B"] * 30 + ["C"] * 20 + ["D"] * 20)
    data.loc[101:, "arm"] = "control"
    data.loc[100, "arm"] = "drug"
    study = Study(data, **KEYS, subgroups=["site"], methods=QUICK)
    shown = pd.concat(downloads(study.subgroups().blocks())).dropna(subset="estimate")
    assert set(shown.term) == {"arm[drug] in site[A]", "arm[drug] in site[B]", "arm[drug]:site[B]"}
    assert "That leaves out C and D" in " ".join(repr(study.summary()).split())


def test_a_correlation_of_four_people_is_in_the_table_and_not_in_the_report():
    data = table(missing=0)
    data.loc[4:60, "y2"] = np.nan
    data.loc[61:, "y3"] = np.nan
    study = Study(data, outcomes=["y1", "y2", "y3"], methods=["available_case"])
    assert np.isfinite(row(study.correlations().estimates, "y3", "correlation[y2]").estimate)
    shown = pd.concat(downloads(study.correlations().blocks()))
    assert shown[shown.term == "correlation[y2]"][["estimate", "n_observed"]].isna().all(axis=None)
    assert "withheld" not in repr(study.replace(include_participants=True).correlations())


def test_a_path_shows_no_effect_of_an_arm_in_which_two_people_have_it():
    data = table(missing=0)
    data.loc[(data.arm == "drug") & (data.index > 3), "y2"] = np.nan
    study = Study(data, **KEYS, methods=[*QUICK, "delta"])
    shown = pd.concat(downloads(study.paths().blocks())).dropna(subset="estimate")
    assert set(shown.term) == {"slope[y1]", "slope[y2]"}
    points = json.loads(study.table_files()["results.json"])["tipping_points"]
    assert not [point for point in points if "direct" in point["term"]]


def test_max_t_lies_between_the_plain_p_and_holms_and_moves_no_interval():
    tables = {
        name: Study(table(), **KEYS, multiplicity=name, methods=QUICK).compare().estimates
        for name in ("none", "holm", "max_t")
    }
    assert "p_adjusted" not in tables["none"]
    pd.testing.assert_frame_equal(tables["max_t"].drop(columns="p_adjusted"), tables["none"])
    holm, max_t = (tables[name].dropna(subset="p_adjusted").set_index("method") for name in ("holm", "max_t"))
    assert set(holm.term) == {"arm[drug]"}
    assert (max_t.p_value <= max_t.p_adjusted).all()
    assert max_t.p_adjusted["fiml"].sum() < holm.p_adjusted["fiml"].sum()
    assert max_t.p_adjusted["complete_case"].equals(holm.p_adjusted["complete_case"])


def test_the_summarys_count_allows_for_the_number_of_effects():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("m").assign(arm=["a", "b"] * 100)
    data["m0"] += data.arm == "b"
    for name in ("m1", "m2"):  # each then has a p-value near 0.02
        data[name] += 0.33 * (data.arm == "b") - data.groupby("arm")[name].transform("mean")
    study = Study(data, outcomes=["m*"], predictors=["arm"], methods=["available_case"])
    clear = (study.multiplicity().estimates.p_value < 0.05).sum() - 1
    assert clear > 1
    text = " ".join(repr(study.summary()).split())
    assert f"{clear} have a 95% interval that excludes zero; none of those stays clear of zero after allowing" in text
