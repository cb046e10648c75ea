"""Delta in an association, against statsmodels on the same completed data sets."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from fimlreport import Study
from tests.studies import layers_table, row


def clinical_study(**keys):
    table, rng = layers_table(n=200, missing=0.3), np.random.default_rng(3)
    level = table.y2.fillna(table.y1)
    table["response"] = (level - level.mean() + rng.logistic(size=200) > 0).astype(int)
    association = {"formula": "response ~ y2 + age"}
    return table, Study(table, id="id", outcomes="y*", association=association, imputation={"m": 6}, **keys)


def test_each_delta_is_a_refit_on_the_same_imputations():
    table, study = clinical_study(sensitivity={"delta": [0, -1.5], "where": {"response": 1}})
    shift = -1.5 * (table.y2.isna() & (table.response == 1))
    fits = [
        smf.logit("response ~ y2 + age", each.assign(y2=each.y2 + shift)).fit(disp=0)
        for each in study.impute().datasets()
    ]
    estimates, errors = np.transpose([(fit.params["y2"], fit.bse["y2"]) for fit in fits])
    rows = study.sensitivity().estimates
    ours = row(rows.query("delta == -1.5"), "response", "y2")
    assert ours.estimate == pytest.approx(estimates.mean(), rel=1e-5)
    assert ours.se**2 == pytest.approx((errors**2).mean() + 7 / 6 * estimates.var(ddof=1), rel=1e-4)
    primary = row(study.compare().estimates, "response", "y2", method="mi")
    assert row(rows.query("delta == 0"), "response", "y2").se == primary.se


def test_by_default_each_response_group_is_shifted_and_the_roots_are_solved():
    _, study = clinical_study()
    points = study.sensitivity().tipping_points.query("outcome == 'response'").set_index("shifted")
    assert list(points.index) == ["response[1]", "response[0]"]
    assert points.delta["response[1]"] < 0 < points.delta["response[0]"]
    point = points.loc["response[1]"]
    again = study.replace(sensitivity={"delta": [point.delta, point.sign_delta], "where": {"response": 1}})
    rows = again.sensitivity().estimates.query("outcome == 'response' and term == 'y2'")
    assert rows.p_value.iloc[0] == pytest.approx(0.05, abs=1e-3)
    assert rows.estimate.iloc[1] == pytest.approx(0, abs=1e-3)


def test_a_default_curve_from_some_of_the_imputations_is_near_that_from_all():
    study = clinical_study()[1].replace(imputation={"m": 300}, methods=["mi", "delta"])
    assert study.analysis.sensitivity.association[0].m == 200
    rows = study.sensitivity().estimates.query("outcome == 'response' and shifted == 'response[1]'")
    named = study.replace(sensitivity={"delta": [0, rows.delta.iloc[2]], "where": {"response": 1}})
    expected = named.sensitivity().estimates.query("outcome == 'response' and term == 'y2'")
    found = expected[["delta"]].merge(rows)
    noise = 0.04 * expected.se.min()  # the SD of that gap between seeds
    assert list(found.estimate) == pytest.approx(list(expected.estimate), abs=3 * noise)
    assert list(found.se) == pytest.approx(list(expected.se), rel=0.02)
    assert list(found.ratio) == pytest.approx(list(np.exp(found.estimate)))
