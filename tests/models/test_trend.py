import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fimlreport import InputError, Plan, Study
from fimlreport.display.contents import STUDY_SECTIONS
from fimlreport.explorer.evaluation import Evaluator
from fimlreport.explorer.pages import TREND_PAGES
from fimlreport.explorer.state import Draft, State
from fimlreport.models.trend.attempts import batch_tests
from tests.cohorts import KEYS, cohort, row

NUMBERS = ["estimate", "se", "df"]


def slopes(table):
    lines = {name: np.polyfit(own.years, own.y, 1)[0] for name, own in table.groupby("id") if len(own) > 1}
    return table.drop_duplicates("id").set_index("id").assign(slope=pd.Series(lines)).dropna(subset="slope")


def welch(people):
    return stats.ttest_ind(people.slope[people.arm == "drug"], people.slope[people.arm == "control"], equal_var=False)


def test_with_everyone_at_every_time_it_is_welchs_test_of_their_slopes():
    table = cohort(41, leaving=0, jitter=0)
    ours = row(Study(table, **KEYS | {"predictors": ["arm"]}).headline().estimates)
    theirs = welch(slopes(table))
    assert (ours.estimate / ours.se, ours.df) == pytest.approx((theirs.statistic, theirs.df), rel=1e-4)


def test_completers_and_own_slopes_stand_beside_the_mixed_model():
    table = cohort()
    keys = KEYS | {"predictors": ["arm"]}
    estimates = Study(table, **keys).compare().estimates
    stayed = table[table.groupby("id").years.transform("size") == 6]
    ours = row(estimates, method="complete_case")
    theirs = row(Study(stayed, **keys).fit().estimates)
    assert (ours.estimate, ours.se, ours.n) == pytest.approx((theirs.estimate, theirs.se, len(stayed) / 6), rel=1e-4)
    own = row(estimates, method="available_case")
    assert own.estimate / own.se == pytest.approx(welch(slopes(table)).statistic)


@pytest.mark.parametrize("keys", [{}, {"trend": {"spline": 3}}, {"standard_errors": "kenward_roger"}, {"focus": "age"}])
def test_order_and_units_change_nothing(keys):
    table = cohort()
    plain = Study(table, **KEYS | keys).analysis.gains.iloc[0]
    moved = table.assign(years=20_000 + 365 * table.years, y=7 - 1e6 * table.y).sample(frac=1, random_state=0)
    over = {"trend": {"spline": 3, "over": [20_000, 21_825]}} if "trend" in keys else {}
    other = Study(moved, **KEYS | keys | over).analysis.gains.iloc[0]
    unit = 1e6 if over else 1e6 / 365
    assert list(other[NUMBERS]) == pytest.approx(list(plain[NUMBERS] * [-unit, unit, 1]), rel=1e-4)


def test_own_slopes_remove_the_bias_of_a_predictor_that_acts_in_one_arm_and_tells_who_leaves():
    table = cohort(4000, leaving=0)
    old = (table.age - 60) / 8
    table["y"] += 0.6 * (table.arm == "drug") * old * table.years
    truth = row(Study(table, **KEYS).fit().estimates)
    table = table[(old < 0) | (table.years < 0.5) | table.id.str[-2:].isin(["00", "01", "50", "51"])]
    default, shared = (row(Study(table, **KEYS, covariance=c).fit().estimates) for c in (None, "random_slopes"))
    assert abs(default.estimate - truth.estimate) < 2.5 * default.se
    assert abs(shared.estimate - truth.estimate) > 5 * shared.se
    assert "separate_covariances" in [n.code for n in Study(table, **KEYS, covariance="random_slopes").compare().notes]


def test_a_level_too_small_for_its_own_covariance_gets_robust_errors():
    table = cohort()
    few = table[(table.arm == "control") | table.id.isin(table.id[table.arm == "drug"].unique()[:5])]
    facts = [json.loads(Study(each, **KEYS).table_files()["results.json"])["fits"]["fiml"] for each in (table, few)]
    assert [(each["covariance_groups"], each["robust_errors"]) for each in facts] == [
        (["control", "drug"], False),
        ([], True),
    ]


def test_two_times_that_all_share_give_the_change_but_no_variances():
    table = cohort(60, visits=2, leaving=0, jitter=0)
    fit = Study(table, **KEYS | {"predictors": ["arm"]}).fit()
    ours = row(fit.estimates)
    theirs = welch(slopes(table))
    assert (ours.estimate / ours.se, ours.df) == pytest.approx((theirs.statistic, theirs.df), rel=1e-3)
    assert fit.covariance.isna().all(axis=None)


def test_delta_is_least_squares_on_lines_that_bend_at_the_last_visit():
    table = cohort()
    study = Study(table, **KEYS, sensitivity={"delta": [0, 0.5], "where": {"arm": "drug"}})
    people = table.groupby("id").agg({"arm": "first", "age": "first", "years": "max"})
    grid = np.linspace(0, 5, 2001)
    bent = 0.5 * np.maximum(grid - people.years.to_numpy()[:, None], 0)
    gained = np.polyfit(grid, bent.T, 1)[0] * (people.arm == "drug") * (people.years < 4.5)
    x = np.column_stack([np.ones(len(people)), people.arm == "drug", people.age])
    rows = study.sensitivity().estimates
    at_zero, shifted = (row(rows[rows.delta == delta]) for delta in (0, 0.5))
    fitted = row(study.fit().estimates)
    assert (at_zero.estimate, at_zero.se) == pytest.approx((fitted.estimate, fitted.se))
    assert shifted.estimate - at_zero.estimate == pytest.approx(np.linalg.lstsq(x, gained)[0][1], rel=1e-3)
    curve = study.sensitivity().curve()
    assert curve.at(curve.tipping.delta).p_value.item() == pytest.approx(0.05)


def test_nobody_is_counted_or_shifted_after_they_cease_to_be_eligible():
    table = cohort()
    table["died"] = table.groupby("id").years.transform("max").add(0.3).where(lambda last: last < 3)
    study = Study(table, **KEYS, eligible_until="died")
    left = table[table.died.isna()].groupby("id").size() < 6
    assert study.missingness().follow_up.groups.stopped.sum() == left.sum()
    assert study.sensitivity().tipping_points.values_shifted.sum() == left.sum()


def test_the_diagnostics_find_what_was_simulated_and_nothing_else():
    table = cohort(600)
    plain = Study(table, **KEYS)
    assert list(plain.missingness().follow_up.clear("stopping", "gap_after", "gap_before").question) == ["stopping"]
    assert not plain.compare().notes
    whole = cohort(300, leaving=0)
    flare = (np.random.default_rng(0).random(len(whole)) < 0.15) & (whole.years > 0)
    prompted = whole.assign(y=whole.y + flare, years=whole.years - 0.5 * flare)
    assert "informative_visits" in [note.code for note in Study(prompted, **KEYS).compare().notes]
    bent = table.assign(y=table.y + 3 * (table.arm == "drug") * (table.years > 0))
    assert ("not_linear", "warning") in [(note.code, note.level) for note in Study(bent, **KEYS).compare().notes]


def test_every_row_is_accounted_for():
    table = cohort()
    table.loc[table.id == "P0001", "age"] = np.nan
    table.loc[table.id.isin(["P0002"]) | (table.index % 50 == 49), "y"] = np.nan
    study = Study(table, **KEYS)
    record = json.loads(study.table_files()["results.json"])
    aside = sum(part["rows"] for part in record["rows"]["set_aside"])
    assert record["rows"]["read"] - aside == len(table.dropna()) == len(study.panel.series.time)
    assert record["participants"]["analysed"] == table.dropna().id.nunique()


def test_a_wide_table_and_named_visits_give_the_same():
    table = cohort(jitter=0)
    wide = table.pivot(index=["id", "arm", "age"], columns="years", values="y").add_prefix("y_").reset_index()
    named = table.assign(years=[f"Year {time:g}" if time else "Baseline" for time in table.years])
    expected = Study(table, **KEYS).fit().estimates
    for study in (Study(wide, **KEYS, visit_columns={"y": "y_*"}), Study(named, **KEYS)):
        np.testing.assert_allclose(study.fit().estimates[NUMBERS], expected[NUMBERS], rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda t: t.assign(age=t.age + t.years), {}, "'age': it changes between the rows of participant 'P0001'"),
        (lambda t: t.assign(years=t.years.mask(t.index == 1)), {}, "has values but no time"),
        (lambda t: t.assign(years="spring"), {}, "'time' is a number"),
        (lambda t: pd.concat([t, t[:1]]), {}, "the same time and values on rows"),
        (lambda t: t.drop_duplicates("id"), {}, "two or more times"),
        (lambda t: t.assign(years=t.years.round()), {"trend": {"spline": 6}}, "at most 5"),
        (lambda t: t, {"trend": {"spline": 2, "over": [0, 9]}}, "within the data"),
        (lambda t: t.assign(end=2), {"eligible_until": "end"}, "which is after this"),
        (lambda t: t.assign(end=2000), {"eligible_until": "end"}, "in one unit"),
        (lambda t: t, {"covariance": "ar1"}, "random_slopes or random_intercept"),
        (lambda t: t, {"baseline": 0}, "does not take 'baseline'"),
        (lambda t: t, {"methods": ["ipw"]}, "ipw, which needs planned visits"),
        (lambda t: t, {"predictors": None, "formula": "arm + age*years", "focus": "arm"}, r"Write arm\*years"),
        (lambda t: t, {"trend": None, "covariance": "random_intercept"}, "needs 'trend'"),
    ],
)
def test_refusals_name_the_cause(change, keys, message):
    with pytest.raises(InputError, match=message):
        Study(change(cohort()), **KEYS | keys).compare()


@pytest.mark.parametrize(
    ("change", "keys"),
    [
        (lambda t: t, {"scenarios": {"Curved": {"trend": {"spline": 2}}}, "include_participants": True}),
        (lambda t: t, {"predictors": None}),
        (lambda t: t.assign(site=t.id.str[-1]), {"block": "site", "detection_limit": {"y": 0.5}}),
        (lambda t: t, {"detection_limit": {"y": -50}}),
        (lambda t: t.assign(y=t.y - 50 * (t.arm == "drug")), {"detection_limit": {"y": -20}}),
        (lambda t: t.assign(plate=(t.index % 3).map("ABC".__getitem__)), {"predictors": ["arm", "plate"]}),
        (lambda t: t.assign(site=t.id.str[-2]), {"block": "site"}),
        (lambda t: t, {"predictors": None, "formula": "years + age"}),
        (lambda t: t, {"predictors": None, "formula": "years + arm:years", "likelihood": "ml"}),
        (lambda t: t, {"focus": "age", "trend": {"spline": 3}}),
        (lambda t: t, {"covariance": "random_intercept", "methods": ["complete_case"]}),
        (lambda t: t.assign(years=t.years + t.age), {"predictors": ["arm"], "sensitivity": {"at": 0.1}}),
        (lambda t: t.assign(y=(t.y > 2).astype(int)), {}),
        (lambda t: t.assign(w=t.y.sample(frac=0.8, random_state=0) ** 2, same=1.0), {"outcomes": ["y", "w", "same"]}),
        (lambda t: t.assign(y=t.years * t.id.str[1:].astype(int)), {}),
        (lambda t: t[t.id < "P0006"], {}),
        (lambda t: t[t.groupby("id").years.transform("size") == 6], {}),
        (lambda t: t.assign(twice=2 * t.age), {"predictors": ["arm", "age", "twice"]}),
        (lambda t: t[(t.arm == "control") | (t.years == 0)], {}),
    ],
)
def test_every_section_is_made(change, keys):
    study = Study(change(cohort(80)), **KEYS | {"simulation": {"replicates": 3, "bootstrap": 3}} | keys)
    text = "\n".join(repr(getattr(study, section.name)()) for section in STUDY_SECTIONS) + repr(study.fit())
    assert "could not be" not in text
    assert " nan" not in text
    assert "linear mixed model" in " ".join(text.split())
    assert study.table_files()


def test_a_slope_that_is_one_participants_is_not_shown():
    """Six are in the third arm, and only one of them came back."""
    table = cohort(leaving=0)
    third = table.id < "P0006"
    table = table.assign(arm=table.arm.mask(third, "other"))[~third | (table.years == 0) | (table.id == "P0000")]
    study = Study(table, **KEYS)
    assert row(study.fit().estimates, "mean[other]").se > 0
    blocks = [block for name in ("summary", "compare", "fit") for block in getattr(study, name)().blocks()]
    shown = pd.concat(block.data for block in blocks if hasattr(block, "data"))
    assert shown.query("term == 'arm[drug]'").estimate.notna().any()
    assert shown.query("term in ('arm[other]', 'mean[other]') or group == 'other'").estimate.isna().all()
    assert "could not be" not in repr(study.summary()) + repr(study.sensitivity()) + repr(study.missingness())


def test_a_batch_of_data_sets_gets_what_each_would_as_a_study():
    """At this size some have separate covariances, and the others one with robust errors."""
    whole = cohort(24, leaving=0)
    tables = [cohort(24, seed) for seed in range(12)]
    y = np.full((12, 24, 6), np.nan)
    for own, table in zip(y, tables, strict=True):
        own[table.id.str[1:].astype(int), table.years.round().astype(int)] = table.y
    together = batch_tests(Study(whole, **KEYS).analysis.design, y.reshape(12, 1, -1), [("y", "(slope)", "arm[drug]")])
    fits = [Study(whole.assign(y=own.ravel()), **KEYS).analysis.fiml for own in y]
    assert {fit.facts["robust_errors"] for fit in fits} == {True, False}
    alone = [(each.estimate, each.se**2, each.df) for each in (row(fit.estimates) for fit in fits)]
    np.testing.assert_allclose(np.column_stack([together.estimate, together.variance, together.df]), alone, rtol=1e-3)


def test_a_plan_has_the_power_of_the_t_test_on_slopes_when_nobody_leaves():
    """A participant's slope over times 0 to 5 has the variance 0.09 + 0.25 / 17.5."""
    plan = Plan(Study(cohort(6000, leaving=0, jitter=0), **KEYS), effect=0.2, participants=80)
    shift = 0.2 / np.sqrt(4 * (0.09 + 0.25 / 17.5) / 80)
    assert list(plan.methods.power) == pytest.approx([stats.nct.sf(stats.t.isf(0.025, 78), 78, shift)] * 3, abs=0.02)
    with_dropout = Plan(Study(cohort(2000), **KEYS), effect=0.2)
    assert 80 < with_dropout.participants < with_dropout.methods.needed[1:].min()
    assert "0.200 per year in the slope of y" in " ".join(repr(with_dropout).split())


def test_the_explorer_shows_every_tab_and_its_slider():
    evaluator = Evaluator(cohort(), lambda *_: None)
    limited = KEYS | {"detection_limit": {"y": -50}}
    for title in TREND_PAGES:
        found = evaluator.evaluate(State(main=Draft(limited), tab=title))
        assert not found.refusal
        assert found.page.title == title
        assert "could not be" not in found.page.content
        assert (found.page.drawn is not None) == (title == "Sensitivity")
    changed = evaluator.evaluate(State(main=Draft(limited | {"confidence": 0.9})))
    assert "90% CI" in changed.page.content
