"""Reference-based methods against a participant-by-participant reading of their definitions."""

import numpy as np
import pytest

from fimlreport import Study
from tests.reference import bell_mccaffrey
from tests.studies import row
from tests.trials import trial_table

METHODS = ["jump_to_reference", "copy_reference", "copy_increments"]
TRIAL = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "age"], "methods": METHODS}
TRIAL["covariance"] = "unstructured"
JACKKNIFE = {"reference": "control", "reference_variance": "jackknife"}


def conditional(mean, sigma, values, known):
    filled = values.copy()
    slopes = np.linalg.solve(sigma[np.ix_(known, known)], sigma[np.ix_(known, ~known)])
    filled[~known] = mean[~known] + (values - mean)[known] @ slopes
    return filled


def by_definition(table, method, delta=0, selected=None, **keys):
    """The last visit's arm effect on conditional means, as in Carpenter, Roger and Kenward (2013)."""
    fit = Study(table, **TRIAL | {"methods": None} | keys).fit()
    coefficients = fit.estimates.pivot(index="term", columns="time", values="estimate")
    coefficients = coefficients.loc[["Intercept", "arm[drug]", "age"], [*"1234"]].to_numpy()
    sigmas = np.broadcast_to(fit.covariance.to_numpy().reshape(-1, 4, 4), (2, 4, 4))
    people, y = table.groupby("id").first(), table.pivot(index="id", columns="visit", values="y").to_numpy()
    x, last = np.column_stack([np.ones(len(y)), people.arm == "drug", people.age]), []
    chosen = np.ones(len(y), bool) if selected is None else people.index.isin(selected)
    for features, values, applies in zip(x, y, chosen, strict=True):
        own, reference = features @ coefficients, (features * [1, 0, 1]) @ coefficients
        latest = np.flatnonzero(~np.isnan(values)).max()
        before = np.arange(4) <= latest
        mean = {
            "jump_to_reference": np.where(before, own, reference),
            "copy_reference": reference,
            "copy_increments": np.where(before, own, own[latest] + reference - reference[latest]),
        }[method]
        gaps_filled = conditional(own, sigmas[int(features[1])], values, ~np.isnan(values))
        if not applies:
            last.append(gaps_filled[-1])
            continue
        last.append(conditional(mean, sigmas[0], gaps_filled, before)[-1] + delta * features[1] * (latest < 3))
    return np.linalg.lstsq(x, last)[0][1]


@pytest.mark.parametrize("keys", [{}, {"covariance_by": "arm"}], ids=str)
def test_conditional_means_follow_the_definitions(keys):
    table = trial_table(n=70)
    rows = Study(table, **TRIAL, **keys, sensitivity=JACKKNIFE).sensitivity().reference_based
    found = [row(rows, "y", "arm[drug]", "4", method).estimate for method in METHODS]
    assert found == pytest.approx([by_definition(table, method, **keys) for method in METHODS], rel=1e-4)
    assert np.diff(np.sort(found)).min() > 0.005


@pytest.mark.parametrize("cluster", [None, "site"])
def test_the_jackknife_is_that_of_the_whole_analysis_with_or_without_a_delta(cluster):
    table = trial_table(n=36).assign(site=lambda table: table.id.str[1:].astype(int) // 3)
    keys = JACKKNIFE | {"delta": [0, 2], "where": {"arm": "drug"}, "kind": "dropout"}
    view = Study(
        table, **TRIAL | {"methods": ["copy_reference", "delta"]}, cluster=cluster, sensitivity=keys
    ).sensitivity()
    units = table[cluster or "id"]
    for delta in (0, 2):
        left_out = [by_definition(table[units != unit], "copy_reference", delta) for unit in units.unique()]
        ours = row(view.estimates.query("delta == @delta"), "y", "arm[drug]", "4", "copy_reference_delta")
        assert ours.estimate == pytest.approx(by_definition(table, "copy_reference", delta), rel=1e-4)
        assert ours.se == pytest.approx(np.sqrt((len(left_out) - 1) * np.var(left_out)), rel=1e-3)
    assert row(view.reference_based, "y", "arm[drug]", "4").df == units.nunique() - 1


@pytest.mark.parametrize("keys", [{}, {"covariance_by": "arm"}, {"auxiliary": "crp"}], ids=str)
def test_imputations_centre_on_the_conditional_means(keys):
    table = trial_table(n=300)
    noise = np.random.default_rng(0).normal(size=300)[table.id.str[1:].astype(int)]
    table["crp"] = noise + 3 * (table.arm == "drug")
    study = Study(table, **TRIAL, **keys, imputation={"m": 400}, sensitivity={"reference": "control"})
    for method in METHODS:
        ours = row(study.sensitivity().reference_based, "y", "arm[drug]", "4", method)
        assert ours.estimate == pytest.approx(by_definition(table, method, **keys), abs=0.1 * ours.se)
        # Information anchoring: Rubin's variance stays near that under missing at random.
        assert ours.se == pytest.approx(row(study.fit().estimates, "y", "arm[drug]", "4").se, rel=0.12)


def test_a_modelled_predictor_that_differs_between_arms_is_held_equal():
    table = trial_table(n=400)
    table["age"] += 15 * (table.arm == "drug")
    table["y"] += 0.1 * table.age
    holed = table.assign(age=table.age.mask(table.id.isin(["P0000", "P0001"])))
    rows = Study(holed, **TRIAL, imputation={"m": 100}, sensitivity={"reference": "control"}).compare().estimates
    for method in METHODS:
        ours = row(rows, "y", "arm[drug]", "4", method)
        assert ours.estimate == pytest.approx(by_definition(table, method), abs=0.3 * ours.se)


def test_with_gaps_alone_every_assumption_is_missing_at_random():
    table = trial_table()
    table = table[table.groupby("id").visit.transform("max") == 4]
    study = Study(
        table, **TRIAL | {"methods": ["mi", *METHODS]}, imputation={"m": 5}, sensitivity={"reference": "control"}
    )
    by_method = study.compare().estimates.query("term == 'arm[drug]' and time == '3'").set_index("method")
    assert by_method.n_observed["mi"] < by_method.n["mi"]
    assert set(by_method.estimate[METHODS]) == {by_method.estimate["mi"]}
    assert "no_leavers" in [note.code for note in study.compare().notes]


def test_a_delta_on_top_is_pooled_by_rubins_rules():
    """Nobody in the reference arm is changed, so on top of it a delta must do what it does to `mi`'s data sets."""
    table = trial_table(n=60)
    table = table[(table.arm == "control") | (table.groupby("id").visit.transform("max") == 4)]
    keys = {"reference": "control", "delta": 3, "where": {"arm": "control"}}
    study = Study(table, **TRIAL | {"methods": None, "covariance": None}, imputation={"m": 10}, sensitivity=keys)
    attended, results = table.id[table.visit == 4], []
    for frame in study.impute().datasets():
        last = frame[frame.visit.astype(int) == 4]
        x = np.column_stack([np.ones(len(last)), last.arm == "drug", last.age])
        results.append(bell_mccaffrey(x, last.y + 3 * ~last.id.isin(attended), np.array([0, 1, 0]))[:2])
    estimates, variances = np.transpose(results)
    ours = row(study.sensitivity().estimates, "y", "arm[drug]", "4", "jump_to_reference_delta")
    assert ours.estimate == pytest.approx(estimates.mean())
    assert ours.se**2 == pytest.approx(variances.mean() + 1.1 * estimates.var(ddof=1))


def test_an_arm_with_no_value_at_a_visit_gets_no_effect_there():
    table = trial_table().query("arm == 'control' or visit < 4")
    rows = Study(table, **TRIAL, sensitivity={"reference": "control"}).sensitivity().reference_based
    effects = rows.query("term == 'arm[drug]'")
    assert list(effects.estimate.isna()) == list(effects.time == "4")


def with_reasons(table):
    """Every third participant has the reason AE. `status` says so only at the last visit that they attended."""
    reason = np.where(table.id.str[1:].astype(int) % 3 == 0, "AE", "other")
    is_last = table.visit == table.groupby("id").visit.transform("max")
    return table.assign(reason=reason, status=np.where(is_last, reason, "ongoing"))


@pytest.mark.parametrize("where", [{"reason": "AE"}, {"status": "AE"}, {"reason": "AE", "visit": 4}], ids=str)
@pytest.mark.parametrize(("variance", "tolerance"), [("jackknife", 1e-3), ("rubin", 0.1)])
def test_only_those_whom_where_selects_copy_the_reference(where, variance, tolerance):
    table = with_reasons(trial_table(n=120))
    keys = {"reference": "control", "reference_variance": variance, "where": where}
    rows = Study(table, **TRIAL, imputation={"m": 300}, sensitivity=keys).sensitivity().reference_based
    for method in METHODS:
        ours = row(rows, "y", "arm[drug]", "4", method)
        expected = by_definition(table, method, selected=table.id[table.reason == "AE"])
        assert ours.estimate == pytest.approx(expected, abs=tolerance * ours.se)
    jump = row(rows, "y", "arm[drug]", "4", "jump_to_reference")
    assert abs(jump.estimate - by_definition(table, "jump_to_reference")) > 0.3 * jump.se


def test_a_delta_on_top_goes_to_the_same_participants_and_the_report_names_them():
    table = with_reasons(trial_table(n=60))
    keys = JACKKNIFE | {"where": {"reason": "AE", "arm": "drug"}, "delta": 2, "kind": "dropout"}
    study = Study(table, **TRIAL | {"methods": ["jump_to_reference", "delta"]}, sensitivity=keys)
    ours = row(study.sensitivity().estimates, "y", "arm[drug]", "4", "jump_to_reference_delta")
    expected = by_definition(table, "jump_to_reference", 2, selected=table.id[table.reason == "AE"])
    assert ours.estimate == pytest.approx(expected, rel=1e-4)
    leavers = (table.query("reason == 'AE' and arm == 'drug'").groupby("id").visit.max() < 4).sum()
    assert f"the {leavers} of them whose reason is AE and arm is drug" in " ".join(str(study.sensitivity()).split())


def test_by_default_leavers_take_the_reference_arms_own_covariance():
    table = trial_table(n=120)
    table["y"] *= np.where(table.arm == "drug", 1 + table.visit / 4, 1)
    keys = TRIAL | {"predictors": "arm", "sensitivity": JACKKNIFE}
    default, by_arm, pooled = (
        row(Study(table, **keys | more).sensitivity().reference_based, "y", "arm[drug]", "4", "copy_reference").estimate
        for more in ({"covariance": None}, {"covariance_by": "arm"}, {})
    )
    assert default == pytest.approx(by_arm, rel=1e-5)
    assert abs(default - pooled) > 0.05
