"""Pairs, plexes and plates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fimlreport import InputError, Screen
from tests.screens import BY_ARM, lead_rows, log_intensities, proteins

PEERS = Path(__file__).parents[1] / "peers"
PAIR = np.arange(24) // 2


def paired(features=300, effect=0.0, seed=0):
    y, arm = log_intensities(features, 24, seed)
    return y + np.random.default_rng(seed + 1).normal(0, 0.8, (features, 12))[:, PAIR] + effect * (arm == "drug"), arm


def as_visits(y, **keys):
    table = proteins(y, visit=np.tile(["tumour", "normal"], 12)).assign(id=PAIR)
    return Screen(table, id="id", time="visit", outcomes=["protein.*"], as_is=["protein"], **keys)


def test_unmoderated_blocks_are_lmertests():
    people = pd.read_csv(PEERS / "blocks.csv")
    screen = Screen(people, outcomes=["F*"], predictors=["arm", "site"], block="block", moderate=False, as_is=["site"])
    expected = pd.read_csv(PEERS / "blocks_expected.csv").query("peer == 'lmer'")
    found = expected[["feature", "term"]].merge(screen.estimates.query("method == 'fiml'"))
    np.testing.assert_allclose(
        found[["estimate", "se", "df"]], expected[["estimate", "se", "df"]], rtol=2e-3, atol=1e-4
    )


def test_broken_pairs_add_to_the_whole_ones():
    y, arm = paired()
    y[:, [0, 3, 4, 7, 8, 11]] = np.nan
    table = proteins(y, arm=arm, pair=PAIR)
    every, whole = (lead_rows(Screen(rows, **BY_ARM, block="pair")) for rows in (table, table[12:]))
    assert (every.estimate**2).mean() < (whole.estimate**2).mean()
    assert 0.02 < (every.p_value < 0.05).mean() < 0.08


def test_a_comparison_between_few_plexes_is_not_fooled_by_them():
    y, _ = log_intensities(500, 16)
    plex = np.arange(16) // 4
    y += np.random.default_rng(2).normal(0, 0.5, (500, 4))[:, plex]
    table = proteins(y, arm=np.where(plex < 2, "control", "drug"), plex=plex)
    assert len(Screen(table, **BY_ARM).hits) > 50
    blocked = Screen(table, **BY_ARM, block="plex")
    assert blocked.all_hits.empty
    assert 0.01 < (lead_rows(blocked).p_value < 0.05).mean() < 0.08


def test_what_a_whole_plex_lacks_was_not_assayed():
    y, _ = log_intensities(600, 12)
    plex = np.arange(12) // 4
    lost = y.mean(axis=1, keepdims=True) + np.random.default_rng(3).normal(0, 1.5, (600, 3)) < 18
    screen = Screen(proteins(np.where(lost[:, plex], np.nan, y), arm=np.where(plex, "control", "drug")), **BY_ARM)
    assert "detection_curve" not in set(screen.estimates.method)
    assert screen.presence.empty
    assert "not_assayed" in [note.code for note in screen.notes]


def test_the_curve_allows_for_pairs():
    y, arm = paired(effect=np.where(np.arange(300) < 100, 0.5, 0)[:, None])
    y[y < np.random.default_rng(4).normal(18.5, 0.5, y.shape)] = np.nan
    table = proteins(y, arm=arm, pair=PAIR)
    blocked, plain = (lead_rows(Screen(table, **BY_ARM, as_is=["protein"], block=name)) for name in ("pair", None))
    assert set(blocked.method) == {"detection_curve"}
    assert blocked.hit[:100].sum() > 40 + plain.hit[:100].sum()
    assert blocked.hit[100:].sum() <= 7


def test_visits_with_no_predictor_test_the_change():
    y, _ = paired(30)
    screen = as_visits(y, moderate=False)
    expected = stats.ttest_rel(y[:, ::2], y[:, 1::2], axis=1).pvalue
    for method in ("complete_case", "available_case", "fiml"):
        np.testing.assert_allclose(lead_rows(screen)[f"{method}_p_value"], expected, rtol=1e-3)
    np.testing.assert_allclose(screen.features.p_value, expected, rtol=1e-3)


def test_the_curve_leads_for_changes_too():
    y, _ = paired(effect=0.8)
    y[y < np.random.default_rng(4).normal(19, 0.3, y.shape)] = np.nan
    rows = lead_rows(as_visits(y, visits=["tumour", "normal"])).query("not one_group_only")
    rows = rows[np.isnan(y).any(axis=1)[rows.index.str[1:].astype(int)] & (rows.n_observed >= 6)]
    assert rows.estimate.mean() == pytest.approx(0.8, abs=0.05)
    assert rows.available_case_estimate.mean() < rows.estimate.mean() - 0.03


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"block": "tube"}, "different for everyone"),
        ({"block": "lab"}, "the same for everyone"),
        ({"block": "arm"}, "both the 'block' and a predictor"),
        ({"block": "pair", "likelihood": "ml"}, "fitted by REML"),
    ],
)
def test_a_block_that_cannot_be_fitted_is_refused(keys, message):
    y, arm = paired(12)
    with pytest.raises(InputError, match=message):
        Screen(proteins(y, arm=arm, pair=PAIR, tube=np.arange(24), lab="one"), **BY_ARM, **keys)
