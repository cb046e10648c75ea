"""Times of eligibility in another unit than the visits are refused, and sound ones are not."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Study

DAYS = {"days": 1, "weeks": 7, "months": 30.4375, "years": 365.25}
SCHEDULES = {"days": [0, 3, 7, 14, 28], "weeks": [0, 4, 8, 12, 24], "months": [0, 3, 6, 12], "years": [0, 0.5, 1, 2, 4]}
KEYS = {"id": "id", "time": "visit", "outcomes": "y", "eligible_until": "until"}


def cohort(unit, seed, n=120, dying=0.3, followed=1.5, survivors_empty=False):
    """`dying` die by the last visit, and follow-up is `followed` times as long. The frail also drop out more."""
    rng, times = np.random.default_rng(seed), np.array(SCHEDULES[unit])
    frailty = rng.gamma(2, 0.5, n)
    death = rng.exponential(times[-1] / (dying * frailty))
    leaves = rng.exponential(times[-1] / (0.25 * frailty))
    end = followed * times[-1]
    until = np.where(death < end, death, np.nan if survivors_empty else end)
    table = pd.DataFrame({"id": np.repeat(range(n), len(times)), "visit": np.tile(times, n)})
    table = table.assign(y=rng.normal(size=len(table)), until=until[table.id])
    return table[table.visit <= np.minimum(death, leaves)[table.id]]


@pytest.mark.parametrize("survivors_empty", [False, True])
@pytest.mark.parametrize(("own", "of_visits"), [(a, b) for a in DAYS for b in DAYS if a != b])
def test_every_mismatch_is_refused_with_both_units(own, of_visits, survivors_empty):
    table = cohort(of_visits, 0, survivors_empty=survivors_empty)
    table = table.assign(until=table.until * DAYS[of_visits] / DAYS[own])
    with pytest.raises(InputError, match=r"visits' unit: (divide|multiply)"):
        Study(table, **KEYS)
    with pytest.raises(InputError, match=f"in {own}, and the visits in {of_visits}"):
        Study(table.rename(columns={"visit": of_visits}), **KEYS | {"time": of_visits})


@pytest.mark.parametrize("followed", [1, 5, 13, 60])
@pytest.mark.parametrize("dying", [0.002, 0.02, 0.4])
def test_sound_studies_are_not_refused(dying, followed):
    for seed, unit in enumerate(DAYS):
        table = cohort(unit, seed, dying=dying, followed=followed, survivors_empty=seed % 2 == 1)
        eligible = Study(table, **KEYS).analysis.panel.eligible
        assert (~eligible[:, -1]).sum() == table[table.until < SCHEDULES[unit][-1]].id.nunique()


def test_names_show_a_mismatch_that_one_death_cannot():
    table = cohort("months", 0, dying=1e-9, survivors_empty=True)
    table = table[(table.id != 0) | (table.visit < 12)].assign(visit=lambda rows: "Month " + rows.visit.astype(str))
    table = table.assign(death_days=np.where(table.id == 0, 250, np.nan))
    keys = KEYS | {"eligible_until": "death_days"}
    with pytest.raises(InputError, match="in days, and the visits in months"):
        Study(table, **keys)
    assert Study(table, **keys, as_is=["death_days"]).analysis.panel.eligible.all()


def test_calendar_years_are_longer_than_a_life():
    table = cohort("years", 0, dying=1e-9).rename(columns={"visit": "year"})
    with pytest.raises(InputError, match="longer than a life"):
        Study(table.assign(until=2015 + table.id % 5), **KEYS | {"time": "year"})
