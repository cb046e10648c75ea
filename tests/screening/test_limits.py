"""Known limits in a screen."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Screen
from tests.screens import BY_ARM, by_visit, lead_rows, proteins
from tests.studies import row

PEERS = Path(__file__).parents[1] / "peers"


def test_unmoderated_maximum_likelihood_is_survregs():
    keys = {"outcomes": ["F*"], "predictors": ["arm", "site"], "as_is": ["site"], "likelihood": "ml", "moderate": False}
    screen = Screen(pd.read_csv(PEERS / "blocks.csv"), **keys, detection_limit={"F*": 9.5}, upper_limit={"F*": 11.5})
    expected = pd.read_csv(PEERS / "blocks_expected.csv").query("peer == 'survreg' and feature != 'F4'")
    found = expected[["feature", "term"]].merge(screen.estimates.query("method == 'censored'"))
    np.testing.assert_allclose(found[["estimate", "se"]], expected[["estimate", "se"]], rtol=2e-3, atol=1e-3)
    study = screen.feature("F2")
    assert row(study.compare().estimates, "F2", "arm[b]", method="censored").estimate == pytest.approx(
        found.estimate[2], abs=1e-3
    )


def test_the_censored_fit_leads_and_undoes_the_shrinkage():
    arm = np.array(["control", "drug"] * 30)
    y = np.random.default_rng(0).normal(size=(92, 60)) + (arm == "drug")
    y[0] += np.where(arm == "drug", 4, -9)
    screen = Screen(proteins(y, arm=arm), **BY_ARM, detection_limit={"protein.*": 0})
    rows = lead_rows(screen)
    np.testing.assert_allclose(screen.features.p_value, rows.p_value)
    assert set(rows.method) == {"censored"}
    assert rows.estimate[1:].mean() == pytest.approx(1, abs=0.07)
    assert rows.available_case_estimate[1:].mean() < 0.6
    assert rows.hit["G0"]
    assert rows.one_group_only["G0"]


def test_limits_hold_at_every_visit_but_not_with_a_baseline():
    table = by_visit(12)
    keys = {"id": "id", "time": "visit", "outcomes": ["G*"], "predictors": ["arm"], "detection_limit": {"G*": 19}}
    rows = Screen(table, **keys).estimates.query("method == 'censored' and term == 'arm[drug]'")
    assert set(rows.time) == {"V1", "V2", "V3"}
    with pytest.raises(InputError, match="'baseline' with values beyond a limit"):
        Screen(table, **keys, baseline="V1")
