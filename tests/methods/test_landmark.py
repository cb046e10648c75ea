"""A Cox model on an assay at a later visit is of those still at risk, and nobody is imputed after their death."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fimlreport import InputError, Study
from tests.studies import row

YEARS = np.array([0, 1, 2, 3])


def cohort(n=240, seed=0, per_year=365.25, fatal=True, censored_from=0.5):
    """Yearly visits until death or censoring, a quarter of them missed. `futime` has `per_year` units to the year."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=n)
    death, end = rng.exponential(5, n) / np.exp(0.7 * level), rng.uniform(censored_from, 9, n)
    people = pd.DataFrame({"id": np.arange(n), "years": np.minimum(death, end), "dead": (death < end) * 1})
    people["futime"] = people.years * per_year
    table = people.merge(pd.DataFrame({"visit": YEARS}), how="cross")
    table["assay"] = level[table.id] + 0.4 * rng.normal(size=len(table))
    came = (table.visit <= (table.years if fatal else end[table.id])) & (rng.random(len(table)) < 0.75)
    return table[came | (table.visit == 0)], people


def study(table, visit="2", time="futime", landmark=None, **keys):
    association = {"formula": f"Surv({time}, dead) ~ `assay@{visit}`", "landmark": landmark}
    return Study(table, id="id", time="visit", outcomes="assay", association=association, imputation={"m": 5}, **keys)


def cox_row(ours, method="mi"):
    return ours.compare().estimates.query("method == @method and outcome != 'assay'").iloc[0]


@pytest.mark.parametrize("per_year", [1, 12, 365.25])
@pytest.mark.parametrize("keys", [{}, {"eligible_until": "years"}, {"baseline": 0}], ids=str)
def test_those_at_risk_are_found_in_any_unit(per_year, keys):
    table, people = cohort(per_year=per_year)
    ours = study(table, **keys)
    assert list(ours.panel.clinical.at_risk) == list(people.years >= 2)
    assert cox_row(ours).n == (people.years >= 2).sum()


def test_visits_with_no_unit_leave_out_all_who_had_gone_and_few_more():
    table, people = cohort()
    at_risk = study(table.assign(visit=table.visit.map("V{}".format)), "V2").panel.clinical.at_risk
    assert not at_risk[people.years < 2].any()
    assert at_risk.sum() >= (people.years >= 2).sum() - 3


def test_nobody_is_imputed_or_estimated_after_their_death():
    table, people = cohort()
    ours, dead = study(table), people.id[(people.dead == 1) & (people.years < 2)]
    completed = next(iter(ours.impute().datasets())).dropna(subset="assay")
    assert set(completed.id[completed.visit.astype(int) == 2].astype(int)) == set(people.id) - set(dead)
    alive = Study(
        table.assign(last=table.years.where(table.dead == 1)),
        id="id",
        time="visit",
        outcomes="assay",
        eligible_until="last",
    )
    expected = row(alive.fit().estimates, "assay", "mean", "3")
    assert row(ours.fit().estimates, "assay", "mean", "3").estimate == pytest.approx(expected.estimate)
    # Censoring says who is absent, so imputation leads.
    lead = row(ours.headline().estimates, "assay", "mean", "3")
    assert lead.estimate == pytest.approx(expected.estimate, abs=expected.se / 2)


def test_the_report_says_who_is_left_out():
    table, people = cohort()
    ours, gone = study(table), int((people.years < 2).sum())
    for view in (ours.summary(), ours.imputation(), ours.methods()):
        text = " ".join(repr(view).split())
        assert "landmark analysis" in text
        assert f" {gone} whose follow-up had ended" in text
    assert json.loads(ours.table_files()["results.json"])["association"]["left_out"] == gone


def test_an_assay_at_the_first_visit_describes_everyone():
    assert cox_row(study(cohort()[0], "0")).n == 240


def test_an_event_after_which_visits_go_on_is_left_out_but_ends_no_visits():
    table, people = cohort(400, fatal=False)
    ours = study(table)
    assert ours.panel.eligible is None
    assert not ours.panel.clinical.at_risk[people.years < 2].any()
    then = table[table.id.isin(people.id[ours.panel.clinical.at_risk]) & (table.visit == 2)]
    peer = smf.phreg("futime ~ assay", then, status=then.dead, ties="efron").fit()
    assert cox_row(ours, "complete_case").estimate == pytest.approx(peer.params[0])


def test_one_mistyped_time_does_not_bring_the_dead_back():
    table, people = cohort()
    slip = table.id[table.visit == 3].iloc[0]
    ours = study(table.assign(futime=table.futime.mask(table.id == slip, 30)))
    assert list(ours.panel.clinical.at_risk) == list((people.years >= 2) & (people.id != slip))


def test_where_the_data_cannot_say_names_or_the_study_must():
    table, people = cohort(fatal=False, censored_from=8)
    with pytest.raises(InputError, match="as 'landmark' under 'association'"):
        study(table)
    named = table.assign(visit=table.visit.map("Year {}".format), days=table.futime)
    for ours in (study(table, landmark=730.5), study(named, "Year 2", "days")):
        assert list(ours.panel.clinical.at_risk) == list(people.years >= 2)
