"""The analysis of completed data: robust variances, and the rows that span visits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fimlreport import Study
from tests.reference import bell_mccaffrey
from tests.studies import layers_table, row, visits_table

VISITS = {"id": "id", "time": "visit", "outcomes": "y", "primary": "mi", "imputation": {"m": 4}}
LABELS = ["outcome", "time", "term"]


def numbers(found):
    return found.estimate, found.se**2, found.df


def with_sites(table):
    return table.assign(site=pd.factorize(table.id)[0] % 7)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_with_nothing_missing_imputation_is_least_squares_with_robust_errors(cluster):
    table = with_sites(layers_table())[["arm", "age", "y1", "site"]]
    study = Study(table, outcomes="y1", predictors=["arm", "age"], cluster=cluster, primary="mi")
    x = smf.ols("y1 ~ arm + age", table).exog
    expected = bell_mccaffrey(x, table.y1, np.array([0, 1, 0]), cluster and table.site)
    assert numbers(row(study.headline().estimates, "y1", "arm[drug]")) == pytest.approx(expected)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_averages_and_changes_are_those_of_each_participants_own(cluster):
    table = with_sites(visits_table(missing=0))
    rows = Study(table, **VISITS, predictors=["arm", "age"], cluster=cluster).headline().estimates
    wide = table.pivot(index=["id", "arm", "age", "site"], columns="visit", values="y").reset_index()
    x = smf.ols("V1 ~ arm + age", wide).exog
    for time, y in {"(average)": wide.filter(like="V").mean(axis=1), "V4 - V1": wide.V4 - wide.V1}.items():
        expected = bell_mccaffrey(x, y, np.array([0, 1, 0]), cluster and wide.site)
        assert numbers(row(rows, "y", "arm[drug]", time)) == pytest.approx(expected)


def test_a_named_covariance_keeps_the_usual_variance_across_visits():
    study = Study(visits_table(missing=0), **VISITS, predictors=["arm", "age"], covariance="unstructured")
    mi, fiml = (row(each.estimates, "y", "arm[drug]", "V3 - V1") for each in (study.headline(), study.fit()))
    assert numbers(mi) == pytest.approx(numbers(fiml), rel=1e-5)


def test_a_formulas_coefficients_are_least_squares_on_the_stacked_visits():
    table = visits_table(missing=0)
    rows = Study(table, **VISITS, formula="arm + visit + age").headline().estimates
    model = smf.ols("y ~ arm + visit + age", table)
    expected = bell_mccaffrey(model.exog, table.y, np.eye(6)[model.exog_names.index("arm[T.drug]")], table.id)
    assert numbers(row(rows, "y", "arm[drug]")) == pytest.approx(expected)


@pytest.mark.parametrize("keys", [{"predictors": ["arm", "smoker"]}, {"formula": "arm*visit + smoker"}], ids=str)
def test_where_imputation_leads_it_has_every_row_of_fiml_and_a_curve_for_each(keys):
    table = visits_table()
    table["smoker"] = np.array(["no", "yes", "yes", "no", None])[pd.factorize(table.id)[0] % 5]
    study = Study(table, **VISITS | {"primary": None}, **keys, sensitivity={"delta": [0, 2], "where": {"arm": "drug"}})
    lead = study.headline().estimates
    assert set(lead.method) == {"mi"}
    assert len(lead[LABELS].merge(study.fit().estimates)) == len(study.fit().estimates)
    assert lead.estimate.notna().all()
    assert "could not be finished" not in repr(study.imputation()) + repr(study.compare())
    curves = study.sensitivity().estimates.query("method == 'delta'")
    assert list(curves.query("delta == 0").estimate) == pytest.approx(list(lead.estimate))
    shifted = curves.query("delta == 2 and term == 'arm[drug]'").set_index("time").estimate
    assert shifted["(average)"] == pytest.approx(shifted[["V1", "V2", "V3", "V4"]].mean())
