import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, log_expit

from fimlreport import InputError, Study
from tests.studies import layers_table, row, visits_table

LAYERS = {"id": "id", "outcomes": "y*", "predictors": ["arm", "age"], "methods": "selection"}
VISITS = LAYERS | {"outcomes": "y", "time": "visit"}


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"covariance": "ar1", "covariance_by": "arm"},
        {"baseline": "V1"},
        {"predictors": None, "formula": "arm*visit + age"},
    ],
)
def test_near_zero_it_is_fiml(keys):
    study = Study(visits_table(80), **VISITS | keys, sensitivity={"log_odds": [0, 1e-6]})
    rows, fiml = study.sensitivity().estimates, study.fit().estimates
    for _, own in rows.groupby("delta"):
        np.testing.assert_allclose(own[["estimate", "se", "df"]], fiml[["estimate", "se", "df"]], rtol=1e-3, atol=1e-5)
    assert len(rows) == 2 * len(fiml)


def test_dropout_against_diggle_and_kenwards_likelihood():
    """Written visit by visit: each value's regression on the earlier ones, and each visit's hazard."""
    rng, n, log_odds = np.random.default_rng(0), 150, 0.9
    y = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 3))
    y[:, 1:][np.logical_or.accumulate(rng.random((n, 2)) < expit(-1.2 + y[:, 1:]), axis=1)] = np.nan
    (nodes, weights), means = np.polynomial.hermite_e.hermegauss(40), [y[:, 0].mean()]
    for visit in (1, 2):
        risk = y[~np.isnan(y[:, visit - 1])]
        lost, value, x = (
            np.isnan(risk[:, visit]),
            np.nan_to_num(risk[:, visit]),
            np.c_[np.ones(len(risk)), risk[:, :visit]],
        )

        def loss(p, lost=lost, value=value, x=x):
            centre, sd, linear = x @ p[3:], np.exp(p[2]), p[0] + p[1] * x[:, -1]
            unseen = expit(linear[:, None] + log_odds * (centre[:, None] + sd * nodes)) @ weights / weights.sum()
            seen = stats.norm.logpdf(value, centre, sd) + log_expit(-linear - log_odds * value)
            return -np.where(lost, np.log(unseen), seen).sum()

        means.append(optimize.minimize(loss, np.zeros(4 + visit)).x[3:] @ [1, *means])
    table = pd.DataFrame(y).rename_axis(index="id", columns="visit").stack().rename("y").reset_index()
    keys = {"id": "id", "time": "visit", "outcomes": "y", "likelihood": "ml", "methods": "selection"}
    rows = Study(table, **keys, sensitivity={"log_odds": log_odds}).sensitivity().estimates
    assert [row(rows, "y", "mean", str(visit)).estimate for visit in range(3)] == pytest.approx(means, abs=1e-4)


def test_the_tipping_point_is_where_the_interval_meets_zero():
    keys = LAYERS | {"sensitivity": {"log_odds": [-3, -1, 1, 3], "where": {"arm": "drug"}, "outcomes": "y2"}}
    study = Study(layers_table(150, missing=0.4), **keys)
    (point,) = json.loads(study.table_files()["results.json"])["tipping_points"]
    assert (point["method"], point["outcome"], point["shifted"]) == ("selection", "y2", "arm[drug]")
    there = study.replace(sensitivity=keys["sensitivity"] | {"log_odds": point["delta"]}).sensitivity().estimates
    assert row(there, "y2", "arm[drug]").p_value == pytest.approx(0.05, abs=1e-4)
    assert "times the odds of being lost" in " ".join(str(study.sensitivity()).split())


def test_origin_and_units_change_nothing():
    table = layers_table(120)
    found = [
        Study(
            table.assign(y2=origin + unit * table.y2),
            **LAYERS,
            sensitivity={"log_odds": 0.02 / unit, "by": "age", "outcomes": "y2"},
        )
        .sensitivity()
        .estimates.query("term == 'arm[drug]' and outcome == 'y2'")[["estimate", "se"]]
        / unit
        for origin, unit in ((0, 1), (1e5, 300))
    ]
    np.testing.assert_allclose(*found, rtol=1e-5)


def test_a_large_study_runs_it_only_when_asked():
    keys = LAYERS | {"methods": None}
    assert "selection" not in Study(layers_table(500, 20), **keys).analysis.methods
    assert "selection" in Study(layers_table(500, 20), **keys, sensitivity={"log_odds": 1}).analysis.methods


@pytest.mark.parametrize(
    ("keys", "said"), [({"cluster": "age"}, "independent"), ({"sensitivity": {"kind": "gap"}}, "is gap")]
)
def test_refusals(keys, said):
    with pytest.raises(InputError, match=said):
        Study(visits_table(), **VISITS | {"predictors": "arm"} | keys).sensitivity()


def test_the_curve_is_flat_where_only_a_group_with_no_usable_value_lost_any():
    table = layers_table().dropna().reset_index(drop=True)
    table["site"] = np.where(table.index < 10, "late", "early")
    table.loc[table.site == "late", "y2"] = np.nan
    keys = {"covariance_by": "site", "sensitivity": {"log_odds": [0, 1], "outcomes": "y2"}}
    rows = Study(table, **LAYERS | keys).sensitivity().estimates.query("outcome == 'y2' and term == 'age'")
    assert rows.delta.tolist() == [0, 1]
    assert rows.estimate.iloc[1] == pytest.approx(rows.estimate.iloc[0])
