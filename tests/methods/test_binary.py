"""Binary outcomes are reported as proportions, and counts and scores get no advice that is meant for measurements."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from fimlreport import InputError, Study
from fimlreport.results.estimates import proportion_interval
from tests.studies import row

KEYS = {"outcomes": "cured", "predictors": "arm"}


def trial(control=3, drug=12, n=40):
    """So many of each arm's `n` are cured."""
    cured = np.concatenate([np.arange(n) < control, np.arange(n) < drug]).astype(int)
    return pd.DataFrame({"id": range(2 * n), "arm": np.repeat(["control", "drug"], n), "cured": cured})


def text_of(*views):
    return " ".join(" ".join(map(str, views)).split())


@pytest.mark.parametrize(
    "codes", [(0, 1), (1, 2), ("no", "yes"), ("N", "Y"), ("FALSE", "TRUE"), (False, True)], ids=str
)
@pytest.mark.parametrize("transform", [{}, {"cured": "log1p"}, {"cured": "log"}], ids=str)
def test_however_it_is_typed_the_effect_is_the_difference_in_proportions(codes, transform):
    table = trial()
    study = Study(table.assign(cured=[codes[value] for value in table.cured]), **KEYS, transform=transform)
    rows = study.headline().estimates
    assert row(rows, "cured", "arm[drug]").estimate == pytest.approx((12 - 3) / 40)
    assert row(rows, "cured", "mean").estimate == pytest.approx(15 / 80)
    assert ("binary_transform" in [note.code for note in study.panel.notes]) == bool(transform)


def test_answers_are_read_from_a_wide_file_with_gaps(tmp_path):
    table = trial().assign(cured_1="No", cured_2=lambda rows: np.where(rows.cured, "Yes", "no")).drop(columns="cured")
    table.loc[39, "cured_2"] = ""
    table.to_csv(tmp_path / "wide.csv", index=False)
    study = Study(tmp_path / "wide.csv", **KEYS, time="visit", visit_columns={"cured": "cured_*"})
    assert study.panel.events == {"cured": "yes"}
    assert np.nansum(study.panel.y, axis=0).tolist() == [0, 15]
    assert np.isnan(study.panel.y).sum() == 1


@pytest.mark.parametrize(
    ("cells", "said"),
    [(["yes", "no", "maybe", "no"], "'maybe' is not a number"), (["dead", "alive"] * 2, "type 1 or yes for the event")],
)
def test_other_words_are_refused(cells, said):
    with pytest.raises(InputError, match=said):
        Study(trial().assign(cured=cells * 20), **KEYS)


@pytest.mark.parametrize("events", [1, 3, 20, 39])
def test_a_proportions_interval_is_wilsons(events):
    share = np.array([events / 40])
    se = np.sqrt(share * (1 - share) / 40)
    expected = binomtest(events, 40).proportion_ci(method="wilson")
    assert np.ravel(proportion_interval(share, se, 1.959964 * se)) == pytest.approx(expected, abs=1e-5)


def test_a_rare_event_is_described_as_one_and_its_intervals_stay_in_range():
    table = trial(control=1, drug=3).assign(cured=lambda rows: rows.cured.mask(rows.id % 9 == 8))
    study = Study(table, **KEYS)
    means = study.compare().estimates.query("term.str.startswith('mean')")
    assert len(means)
    assert (means.ci_low > 0).all()
    assert (means.ci_high < 1).all()
    text = text_of(study.summary(), study.assumptions(), study.methods())
    assert "difference (drug vs control) in the proportion with cured = 1" in text
    assert "differences in proportions" in text_of(study.methods())
    assert not any(words in text for words in ("log1p", "errors in the data", "Normal residuals", "skew"))


def test_counts_and_scores_get_no_advice_but_raw_intensities_do():
    rng = np.random.default_rng(0)
    table = trial(n=300).assign(
        count=rng.negative_binomial(0.5, 0.1, 600),
        score=rng.choice(5, 600, p=[0.8, 0.1, 0.05, 0.03, 0.02]),
        intensity=rng.lognormal(10, 1.5, 600).round(),
    )
    study = Study(table, outcomes=["count", "score", "intensity"], predictors="arm", methods="fiml")
    assert study.panel.scales == ("discrete", "discrete", "continuous")
    warnings = [note.message for note in study.analysis.notes if note.level == "warning"]
    assert len(warnings) == 1
    assert warnings[0].startswith("intensity looks like raw")


def test_an_arm_with_no_events_has_agresti_and_caffos_variance():
    effect = row(Study(trial(control=0, drug=20), **KEYS).headline().estimates, "cured", "arm[drug]")
    assert effect.estimate == pytest.approx(0.5)
    assert effect.se**2 == pytest.approx(0.25 / 39 + (1 / 42) * (41 / 42) / 42, rel=1e-3)


def test_a_difference_in_proportions_stays_within_what_is_possible():
    effect = row(Study(trial(control=1, drug=2, n=3), **KEYS).headline().estimates, "cured", "arm[drug]")
    assert effect.estimate + 2 * effect.se > 1
    assert effect.ci_high == 1
    assert -1 <= effect.ci_low < 0
