"""Imputation keeps the values from visits at which a predictor that changes between visits is missing."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from fimlreport import Study
from tests.studies import row

KEYS = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "pulse"], "imputation": {"m": 10}}


def visits(n=200, seed=0):
    """The arm's effect is 0.5. Pulse and fever go unrecorded where the outcome is high. Some miss the last visit."""
    rng = np.random.default_rng(seed)
    who, visit = np.divmod(np.arange(3 * n), 3)
    pulse = rng.normal(size=n)[who] + rng.normal(size=3 * n)
    y = 0.5 * (who % 2) + 0.5 * pulse + 0.7 * rng.normal(size=n)[who] + 0.7 * rng.normal(size=3 * n)
    table = pd.DataFrame({"id": who, "visit": visit, "arm": np.where(who % 2, "drug", "control"), "y": y})
    lost = rng.random(3 * n) < expit(-2 + 1.5 * y)
    table["pulse"] = np.where(lost, np.nan, pulse)
    table["fever"] = pd.Series(np.where(pulse > 0, "yes", "no")).mask(lost)
    return table[(visit < 2) | (rng.random(3 * n) < 0.85)]


def test_imputation_leads_and_is_unbiased_where_fiml_is_not():
    study = Study(visits(4000), **KEYS)
    lead, fiml = (row(each.estimates, "y", "arm[drug]", "(average)") for each in (study.headline(), study.fit()))
    assert lead.method == "mi"
    assert abs(lead.estimate - 0.5) < 2 * lead.se
    assert lead.estimate - fiml.estimate > lead.se


@pytest.mark.parametrize("name", ["pulse", "fever"])
def test_the_rows_are_those_of_the_completed_data_which_keep_every_value(name):
    table = visits()
    imputed = Study(table, **KEYS | {"predictors": ["arm", name]}, covariance="unstructured").impute()
    frame = next(iter(imputed.datasets())).astype({"id": int, "visit": int}).set_index(["id", "visit"])
    assert frame[name].notna().all()
    assert list(frame.y[table.set_index(["id", "visit"]).index]) == pytest.approx(list(table.y))
    own = imputed.analyse(lambda data: smf.ols(f"y ~ arm + {name}", data[data.visit == "2"]).fit()).table
    ours = row(imputed.estimates, "y", "arm[drug]", "2")
    assert (ours.estimate, ours.se) == pytest.approx(tuple(own.loc["arm[T.drug]", ["estimate", "se"]]))


def test_a_delta_shifts_only_the_values_that_were_never_measured():
    table = visits()
    rows = Study(table, **KEYS, sensitivity={"delta": [0, 1]}).sensitivity().estimates
    moved = rows.query("method == 'delta' and term == 'mean'").groupby("time").estimate.agg(np.ptp)
    assert list(moved[["1", "2"]]) == pytest.approx([0, 1 - (table.visit == 2).sum() / 200])


def test_a_predictor_that_is_missing_only_at_missed_visits_leaves_fiml_in_the_lead():
    assert Study(visits().dropna(), **KEYS).headline().method == "fiml"


def test_a_predictor_that_imputation_cannot_hold_is_not_said_to_be_kept():
    table = visits().assign(age=lambda t: (40 + t.id % 17 + t.visit).mask(t.pulse.isna()))
    study = Study(table, **KEYS | {"predictors": ["arm", "age"]})
    assert study.headline().method == "fiml"
    assert "Warning: Set aside" in repr(study.summary())
