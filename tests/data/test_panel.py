import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Study
from fimlreport.data.visits.order import natural_order
from tests.studies import layers_table, row, visits_table

LAYERS = {"id": "id", "outcomes": "y*", "predictors": ["arm", "age"]}
VISITS = LAYERS | {"time": "visit", "outcomes": "y"}


def same_estimates(first, second):
    pd.testing.assert_frame_equal(first.fit().estimates, second.fit().estimates, rtol=1e-5)


def test_every_row_is_accounted_for():
    table = layers_table().assign(qc=lambda t: np.where(t.index < 10, "fail", "pass"))
    table.loc[8:12, "age"] = table.loc[20, ["y1", "y2", "y3"]] = np.nan
    study = Study(table, subset={"qc": "pass"}, incomplete_predictors="drop", **LAYERS)
    panel = study.panel
    assert [(part.reason, part.participants) for part in panel.set_aside] == [
        ("qc is not pass", 10),
        ("age is missing", 3),
    ]
    assert (panel.participants_read, len(panel.y), panel.analysed.sum()) == (80, 67, 66)
    same_estimates(study, Study(table[13:], **LAYERS))


def test_codes_are_applied_before_the_transform():
    table = layers_table()
    raw = table.assign(y2=(2**table.y2).fillna(0))
    study = Study(raw, missing={"y2": [0]}, transform={"y2": "log2"}, **LAYERS)
    found, expected = (row(s.fit().estimates, "y2", "arm[drug]") for s in (study, Study(table, **LAYERS)))
    assert [found.estimate, found.ratio] == pytest.approx([expected.estimate, 2**expected.estimate])


def test_a_wide_table_is_the_long_one():
    long = visits_table()
    wide = long.pivot(index=["id", "arm", "age"], columns="visit", values="y").add_prefix("y_").reset_index()
    same_estimates(Study(wide, visit_columns={"y": "y_*"}, **VISITS), Study(long, **VISITS))
    by_list = {"visits": ["V1", "V2", "V3", "V4"], "visit_columns": {"y": list(wide.columns[3:])}}
    same_estimates(Study(wide, **by_list, **VISITS), Study(long, **VISITS))


def test_a_covariate_typed_once_and_rows_in_any_order():
    table = visits_table()
    sparse = table.assign(age=table.age.where(~table.id.duplicated())).sample(frac=1, random_state=0)
    same_estimates(Study(sparse, **VISITS), Study(table, **VISITS))


def test_baseline_becomes_a_predictor_of_change():
    table = visits_table()
    start = table.id.map(table.query("visit == 'V1'").set_index("id").y)
    by_hand = table.assign(baseline=start, y=table.y - start).query("visit != 'V1'")
    keyed = Study(table, baseline="V1", **VISITS).fit().estimates
    expected = Study(by_hand, **VISITS | {"predictors": ["arm", "age", "baseline"]}).fit().estimates
    for term in ("arm[drug]", "baseline"):
        found, right = (row(each, "y", term, "V4")[["estimate", "se"]].tolist() for each in (keyed, expected))
        assert found == pytest.approx(right, rel=1e-5)


def test_a_formula_that_crosses_everything_with_time_is_predictors():
    table = visits_table()
    crossed = Study(table, **VISITS | {"predictors": None, "formula": "(arm + age) * visit"})
    for method in ("complete_case", "available_case", "fiml"):
        both = (study.replace(methods=method).compare().estimates for study in (crossed, Study(table, **VISITS)))
        found, right = (row(each, "y", "arm[drug]", "V3")[["estimate", "se", "df"]].tolist() for each in both)
        assert found == pytest.approx(right, rel=1e-4)


@pytest.mark.parametrize(
    "order",
    [
        ["Screening", "Baseline", "Day 3", "Week 2", "Month 3", "Year 1", "Follow-up"],
        ["V1", "V2", "V10"],
        ["-1", "0", "0.5", "10"],
        ["Day -7", "Baseline", "Day 1"],
        ["Cycle 1 Day 8", "Cycle 2 Day 1", "EOT"],
        ["pre", "30min", "2h", "1d"],
    ],
)
def test_natural_order(order):
    assert natural_order(sorted(order)) == natural_order(order[::-1]) == tuple(order)


@pytest.mark.parametrize(
    "names", [["spring", "autumn"], ["V1", "Week 2"], ["Week 1", "Day 7"], ["01/02/2024", "02/01/2024"]]
)
def test_an_order_that_cannot_be_told_is_not_guessed(names):
    table = visits_table(visits=2).replace({"visit": dict(zip(["V1", "V2"], names, strict=True))})
    assert Study(table, **VISITS).missingness().attendance is None
    with pytest.raises(InputError, match="'visits'"):
        Study(table, covariance="ar1", **VISITS).fit()


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        (lambda t: pd.concat([t, t[3:4]]), {}, "P0003.*two rows.*V1"),
        (lambda t: t.assign(y=t.y.where(t.index != 4, np.inf)), {}, "row 5, column 'y'"),
        (lambda t: t.assign(visit=t.visit.where(t.index != 2)), {}, "row 3.*no visit"),
        (lambda t: t.assign(y=t.y - 6), {"transform": {"y": "log"}}, "has no log"),
        (lambda t: t.assign(last="V2"), {"eligible_until": "last"}, "after their 'last' of 'V2'"),
        (lambda t: t, {"categorical": {"arm": ["control", "drag"]}}, "'drug' is not among"),
        (lambda t: t, {"subset": {"arm": "drugs"}}, "no row has arm 'drugs'"),
        (lambda t: t, {"focus": "ag"}, "Did you mean 'age'"),
        (lambda t: t, {"covarience": "ar1"}, "Did you mean 'covariance'"),
        (lambda t: t, {"covariance": "ar"}, "Did you mean 'ar1'"),
        (lambda t: t, {"covariance": [[1, 2], [2, 1]]}, "4 by 4"),
        (lambda t: t, {"contrasts": {"c": {"dose": 1}}}, "control and drug"),
        (lambda t: t, {"visits": [f"V{v}" for v in range(200)]}, "limit is 120"),
        (lambda t: t, {"predictors": None, "formula": "__import__('os').getpid()"}, "takes only column names"),
        (lambda t: t, {"predictors": None, "formula": "arm + {age * 2}"}, "takes only column names"),
        (lambda t: t, {"predictors": None, "formula": "arm + age + age^2"}, "power"),
        (lambda t: t, {"predictors": None, "formula": "arm + age*age"}, "power"),
        (lambda t: t, {"predictors": None, "formula": "age-group + arm"}, "backticks"),
        (lambda t: t.assign(arm=t.arm.where(t.id != "P0004", "?")), {}, "'\\?' would be a level"),
        (lambda t: t.replace({"arm": {"drug": "Aa", "control": "aa"}}), {}, "one level or two"),
        (
            lambda t: t.assign(arm=t.arm.where(t.index != 0, "drug")),
            {},
            "changes between visits for participant 'P0000'",
        ),
        (lambda t: t.assign(y=(t.y + 50).where(t.index > 4, -1)), {}, "missing: .y: .-1"),
        (lambda t: t, {"categorical": {"visit": ["V2", "V1"]}}, "'visits' gives its order"),
        (lambda t: t, {"id": None, "time": None}, "'id' is the same on rows"),
        (lambda t: t, {"predictors": None, "formula": "arm - 1"}, "intercept"),
        (lambda t: t, {"predictors": None, "formula": "*".join("abcdefghijklmnopqrstuvwxyz")}, "too large"),
    ],
)
def test_refusals_name_the_cause(change, keys, words):
    with pytest.raises(InputError, match=words):
        Study(change(visits_table()), **VISITS | keys).fit()


def test_too_many_outcomes_point_to_a_screen():
    with pytest.raises(InputError, match="screen"):
        Study(layers_table(20, 1001), **LAYERS)


def test_two_spellings_of_a_visit_are_one_visit():
    table = visits_table()
    same_estimates(
        Study(table.assign(visit=table.visit.where(table.index != 100, "v 2")), **VISITS), Study(table, **VISITS)
    )


def test_an_unlabelled_row_of_totals_is_not_a_participant(tmp_path):
    table = layers_table()[["age", "y1", "y2"]]
    pd.concat([table, table.sum().to_frame().T]).to_csv(tmp_path / "data.csv", index=False)
    same_estimates(Study(tmp_path / "data.csv", outcomes="y*"), Study(table, outcomes="y*"))


def test_subset_does_not_lose_what_was_typed_on_the_first_row():
    table = visits_table().assign(population=lambda t: np.where(t.id < "P0050", "ITT", "other"))
    sparse = table.assign(**{name: table[name].where(table.visit == "V1") for name in ("arm", "population")})
    sparse.loc[sparse.id == "P0001", "population"] = "ITT"
    chosen = {"population": "ITT", "visit": ["V2", "V3"]}
    same_estimates(Study(sparse, subset=chosen, **VISITS), Study(table, subset=chosen, **VISITS))


def test_with_one_row_each_elapsed_time_still_goes_with_the_visit():
    table = visits_table(missing=0).sample(frac=1, random_state=0).drop_duplicates("id")
    table = table.assign(month=table.visit.str[1].astype(int))
    estimates = Study(table, **VISITS | {"predictors": None, "formula": "month", "covariance": "ar1"}).fit().estimates
    rise = row(estimates, "y", "mean", "V4").estimate - row(estimates, "y", "mean", "V1").estimate
    assert rise == pytest.approx(3 * np.polyfit(table.month, table.y, 1)[0])


def test_a_declared_level_is_never_missing():
    table = layers_table().replace({"arm": {"drug": "null"}})
    assert Study(table, categorical={"arm": ["control", "null"]}, **LAYERS).panel.known.all()


def test_a_column_with_one_value_is_not_repeated_at_every_visit():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["y_1", "y_2", "once"])
    keys = {"time": "visit", "visit_columns": {"y": "y_*"}}
    assert Study(table, outcomes="y*", **keys).panel.outcomes == ("y",)
    with pytest.raises(InputError, match="'outcomes' has 'once', but 'visit_columns'"):
        Study(table, outcomes=["y", "once"], **keys)


@pytest.mark.parametrize("blank", ["", None, [None], ["NA"]])
def test_subset_chooses_blank_cells(blank):
    observed = pd.DataFrame({"id": np.repeat(range(6), 2), "week": [0, 4] * 6, "y": np.arange(12.0) ** 2, "DTYPE": ""})
    carried = observed[:1].assign(week=8, DTYPE="LOCF")
    panel = Study(pd.concat([observed, carried]), id="id", time="week", outcomes="y", subset={"DTYPE": blank}).panel
    np.testing.assert_array_equal(panel.y, observed.y.to_numpy().reshape(6, 2))
    assert "1 row where DTYPE is not blank" in panel.notes[0].message


@pytest.mark.parametrize(
    "bands",
    [["20-39", "40-59", "60-79"], ["5-14 y", "15-24 y", "25-34 y"], [f"({i},{i + 5}]" for i in range(0, 70, 5)]],
)
def test_age_bands_are_levels(bands):
    table = pd.DataFrame({"age": bands * 4, "y": np.arange(4.0 * len(bands))})
    assert set(Study(table, outcomes="y", predictors="age").panel.variables["age"].levels) == set(bands)
