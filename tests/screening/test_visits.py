"""Screens with a baseline visit, and screens of wide tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal
from scipy import stats

from fimlreport import InputError, Screen
from tests.screening.test_estimates import assert_matches_its_study
from tests.screens import EFFECT, by_visit
from tests.studies import row

VISITS = ["V1", "V2", "V3"]
KEYS = {"id": "id", "time": "visit", "outcomes": ["G*"], "predictors": ["arm", "age"], "moderate": False}


def wide_table(table):
    wide = table.pivot(index=["id", "arm", "age"], columns="visit")
    return wide.set_axis(["_".join(pair) for pair in wide.columns], axis=1).reset_index()


@pytest.mark.parametrize(
    "changes",
    [{}, {"baseline": "V2"}, {"predictors": None, "formula": "arm*visit + age"}, {"standard_errors": "kenward_roger"}],
)
def test_with_a_baseline_each_feature_is_its_own_study(changes):
    assert_matches_its_study(Screen(by_visit(4), **KEYS | {"baseline": "V1"} | changes), "G2")


@pytest.mark.parametrize("name", ["0", "2"])
def test_with_a_baseline_in_two_layers_of_which_one_lacks_a_feature(name):
    rna, protein = by_visit(3, n=80), by_visit(2, n=80, seed=1).filter(like="G")
    table = rna.rename(columns=lambda each: each.replace("G", "rna.")).join(
        protein.rename(columns=lambda each: each.replace("G", "protein."))
    )
    assert_matches_its_study(Screen(table, **KEYS | {"outcomes": ["rna.*", "protein.*"], "baseline": "V1"}), name)


def test_available_cases_with_a_baseline_are_an_analysis_of_covariance():
    table = by_visit(4)
    table.loc[(table.id < "P0005") & (table.visit == "V1"), table.filter(like="G").columns] = np.nan
    screen, peer = Screen(table, **KEYS, baseline="V1"), smf.ols("G1_V3 ~ arm + age + G1_V1", wide_table(table)).fit()
    ours = row(screen.estimates, "G1", EFFECT, "V3", method="available_case")
    assert [ours.estimate, ours.se, ours.df] == pytest.approx([peer.params.iloc[1], peer.bse.iloc[1], peer.df_resid])
    assert any("5 participants with no sample at V1" in note.message for note in screen.notes)
    assert screen.screening.panel.analysed.sum() == 35


def test_with_a_baseline_the_overturning_delta_is_the_studys():
    screen = Screen(by_visit(8, n=200), **KEYS, baseline="V1")
    hit = screen.hits.iloc[0]
    family = screen.hits[screen.hits.time == hit.time]
    where = {"arm": hit.shifted[4:-1]}
    shifted = screen.feature(hit.feature, sensitivity={"delta": [hit.delta], "where": where}).sensitivity().estimates
    found = shifted[(shifted.time == hit.time) & (shifted.term == EFFECT) & (shifted.delta != 0)].iloc[0]
    assert abs(found.estimate / found.se) == pytest.approx(stats.t.isf(0.05 * len(family) / 8 / 2, hit.df), rel=0.02)


@pytest.mark.parametrize("baseline", [None, "V1"])
@pytest.mark.parametrize(
    "columns", [{"*": [f"*_{visit}" for visit in VISITS]}, {f"G{place}": f"G{place}_*" for place in range(4)}]
)
def test_a_wide_table_gives_what_a_long_one_does(columns, baseline):
    table = by_visit(4)
    keys = KEYS | {
        "visits": VISITS,
        "baseline": baseline,
        "transform": {"G*": "log2"},
        "subset": {"id": [*table.id[3:40]]},
    }
    wide = Screen(wide_table(table), **keys, visit_columns=columns)
    assert_frame_equal(wide.estimates, Screen(table, **keys).estimates)
    assert_matches_its_study(wide, "G3")


def test_a_matrix_for_each_visit(tmp_path):
    table = by_visit(4)
    for visit, own in table.groupby("visit"):
        own.set_index("id").filter(like="G").T.to_csv(tmp_path / f"{visit}.csv", index_label="gene")
    keys = KEYS | {"outcomes": ["rna.*"], "visits": VISITS, "visit_columns": {"rna.*": [f"{v}.*" for v in VISITS]}}
    layers = {visit: tmp_path / f"{visit}.csv" for visit in VISITS}
    screen = Screen(table[["id", "arm", "age"]][:40], **keys, layers=layers, sample="id")
    pd.testing.assert_series_equal(screen.estimates.se, Screen(table, **KEYS).estimates.se)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"baseline": "V1", "predictors": None}, "no effect to adjust"),
        ({"baseline": "V1", "predictors": ["arm", "baseline"]}, "Leave the term out"),
        ({"baseline": "V1", "methods": ["detection_curve"]}, "not of changes"),
        ({"visit_columns": {"*": ["*_V1"]}}, "a pattern for each of 'visits'"),
        ({"outcomes": ["G0", "G1_V1"]}, "'G1_V1', which is no entry"),
    ],
)
def test_what_cannot_be_done_is_refused(changes, message):
    keys = KEYS | {"visits": VISITS, "visit_columns": {"*": [f"*_{visit}" for visit in VISITS]}}
    with pytest.raises(InputError, match=message):
        Screen(wide_table(by_visit(2)), **keys | changes)


def test_no_outcome_that_was_measured_once_is_passed_over_in_silence():
    table = wide_table(by_visit(2)).assign(Gene=np.arange(40.0), height=np.arange(40.0))
    keys = KEYS | {"visits": VISITS, "visit_columns": {"*": [f"*_{visit}" for visit in VISITS]}}
    with pytest.raises(InputError, match=r"'h\*', which is no entry"):
        Screen(table, **keys | {"outcomes": ["G0", "h*"]})
    notes = [note.message for note in Screen(table, **keys).notes if note.code == "no_visits"]
    assert notes == ["Not screened, having no entry in 'visit_columns': Gene."]
