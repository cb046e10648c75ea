"""Actual days and dates become visits, or are refused with windows that suit them."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Screen, Study
from fimlreport.data.proposal import propose_for_frame
from fimlreport.errors import ActualTimesError

KEYS = {"id": "id", "time": "day", "outcomes": ["y"], "predictors": ["arm"]}
WINDOWS = {"Late": [49, 56, 63], "Start": [0, 0, 0], "Middle": [21, 28, 35]}


def cohort(planned=(0, 28, 56), spread=3, n=60, seed=0, missed=0.15):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n), len(planned))
    target = np.tile(planned, n)
    day = target + rng.integers(-spread, spread + 1, len(who)) * (target > 0)
    y = rng.normal(size=n)[who] + rng.normal(size=len(who))
    table = pd.DataFrame({"id": who, "arm": np.where(who % 2, "drug", "control"), "day": day, "y": y})
    return table[(target == 0) | (rng.random(len(who)) > missed)].drop_duplicates(["id", "day"])


def dated(table, style):
    entry = pd.Timestamp("2023-11-20") + pd.to_timedelta(table.id * 5 + table.day, "D")
    return table.assign(day=entry.dt.strftime(style) if style else entry)


@pytest.mark.parametrize("seed", range(5))
def test_the_nearest_row_with_a_value_is_kept_and_every_row_is_counted(seed):
    table = cohort(range(0, 70, 6), seed=seed).sample(frac=1, random_state=seed)
    table.loc[table.index[::4], "y"] = np.nan
    panel = Study(table, **KEYS, windows=WINDOWS).panel
    assert panel.visits == ("Start", "Middle", "Late")
    kept = 0
    for place, who in enumerate(panel.ids):
        for visit, (first, target, last) in enumerate(map(WINDOWS.get, panel.visits)):
            rows = table[(table.id == int(who)) & table.day.between(first, last)]
            kept += len(rows) > 0
            ranked = sorted((abs(row.day - target), -row.day, row.y) for row in rows.dropna().itertuples())
            np.testing.assert_equal(panel.y[place, visit], ranked[0][2] if ranked else np.nan)
    assert kept + sum(part.rows for part in panel.set_aside) == len(table)
    assert "rows_passed_over" in {note.code for note in panel.notes}


@pytest.mark.parametrize("style", ["", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%Y-%m-%dT09:30:00"])
def test_dates_count_from_the_first_even_if_subset_leaves_it_out(style):
    table = cohort().assign(qc=lambda t: np.where((t.id < 9) & (t.day == 0), "fail", "pass"))
    keys = KEYS | {"windows": WINDOWS, "subset": {"qc": "pass"}}
    np.testing.assert_array_equal(Study(dated(table, style), **keys).panel.y, Study(table, **keys).panel.y)


@pytest.mark.parametrize(
    ("change", "keys", "said"),
    [
        (lambda t: t, {"windows": {"a": [0, 5, 10], "b": [10, 20, 30]}}, "may not overlap"),
        (lambda t: t, {"windows": {"a": [0, 15, 10]}}, "'windows: a' takes its first, target and last"),
        (lambda t: t, {"windows": {"a": [100, 150, 200]}}, "runs from 0 to 59"),
        (lambda t: t, {"visits": ["Start"]}, "not both"),
        (lambda t: pd.concat([t, t[:1]]), {}, "two rows at day 0"),
        (lambda t: t.assign(day=t.day.mask(t.index == 0)), {}, "has values but no visit"),
        (lambda t: t.assign(day=[f"0{1 + day // 20}/04/2024" for day in t.day]), {}, "which part of"),
        (lambda t: dated(t, "%Y-%m-%d").replace("2023-11-20", "2023-11-31"), {}, "'2023-11-31' is not a date"),
    ],
)
def test_faults_are_named(change, keys, said):
    with pytest.raises(InputError, match=said):
        Study(change(cohort()), **KEYS | {"windows": WINDOWS} | keys)


def test_a_visit_is_due_from_those_who_reach_its_target_or_came():
    table = cohort(missed=0)
    table = table[~(table.id.isin([0, 1]) & (table.day > 40))]
    table.loc[(table.id == 2) & (table.day > 40), "day"] = 50
    table["until"] = table.id.map({0: 55, 1: 56, 2: 52})
    panel = Study(table, **KEYS, windows=WINDOWS, eligible_until="until").panel
    assert panel.eligible[:4, 2].tolist() == [False, True, True, True]


def test_the_targets_are_the_times_of_a_covariance():
    table = cohort(spread=0)
    named = Study(table, **KEYS, windows=WINDOWS, covariance="spatial_exponential").fit().estimates
    plain = Study(table, **KEYS, covariance="spatial_exponential").fit().estimates
    np.testing.assert_allclose(named.se, plain.se)


def test_a_screen_keeps_the_same_rows():
    table = cohort(range(0, 70, 6))
    rng = np.random.default_rng(1)
    table = table.assign(**{f"g{j}": table.y + rng.normal(size=len(table)) for j in range(3)})
    screen = Screen(table, **KEYS | {"outcomes": ["g*"]}, windows=WINDOWS)
    study = Study(table, **KEYS | {"outcomes": ["g1"]}, windows=WINDOWS)
    np.testing.assert_array_equal(screen.screening.features.values[1].T, study.panel.y)
    with pytest.raises(ActualTimesError):
        Screen(table, **KEYS | {"outcomes": ["g*"]}).screening  # noqa: B018


@pytest.mark.parametrize("n", [12, 300])
@pytest.mark.parametrize("style", [None, "%Y-%m-%d"])
@pytest.mark.parametrize(
    ("planned", "spread"), [((0, 28, 56, 84), 1), ((0, 90), 5), ((0, 14, 28, 84, 168, 365), 3), ((0, 90, 180, 365), 14)]
)
def test_actual_days_are_refused_with_windows_round_the_planned_days(planned, spread, style, n):
    table = cohort(planned, spread, n)
    table = dated(table, style) if style else table
    with pytest.raises(ActualTimesError, match=r"'windows: \{Day 0: .*'trend: linear'") as refusal:
        Study(table, **KEYS)
    windows = refusal.value.windows
    np.testing.assert_allclose([each[1] for each in windows.values()], planned, atol=spread)
    assert Study(table, **KEYS, windows=windows).panel.seen.sum() == len(table)
    assert propose_for_frame(table).spec.keys()["windows"] == windows


@pytest.mark.parametrize("planned", [(0, 1, 2, 7, 14, 28, 84, 365), range(30), range(0, 400, 7)])
@pytest.mark.parametrize(("n", "missed"), [(8, 0.3), (100, 0.55)])
def test_planned_visits_are_not_refused_for_gaps_or_dropout(planned, n, missed):
    table = cohort(planned, 0, n, missed=missed)
    table = table[table.day <= max(planned) * (table.id + 1) / n * 1.5]
    assert len(Study(table, **KEYS).panel.visits) == table.day.nunique()


def test_a_study_can_say_that_its_times_are_planned():
    table = cohort(spread=1)
    assert len(Study(table, **KEYS, as_is=["day"]).panel.visits) == 7
