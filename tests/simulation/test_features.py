import numpy as np
import pytest
from scipy import stats

from fimlreport import InputError, Simulator

LAYERS = {"participants": 60, "outcomes": ["rna", "protein"], "mean": [8, 20], "sd": 0.5}


def test_features_have_their_own_levels_and_spreads_and_the_given_effects():
    table = Simulator(**LAYERS, effect=[1, -2]).screen_table(2000, changed=[1] * 500 + [3] * 500)
    control, treated = (table[table.arm == arm].filter(like="protein.") for arm in ("control", "treated"))
    differences = (treated.mean() - control.mean()).to_numpy().reshape(4, -1)
    np.testing.assert_allclose(differences.mean(axis=1), [-2, -6, 0, 0], atol=0.03)
    assert (control.mean().mean(), control.mean().std()) == pytest.approx((20, 2), abs=0.15)
    # A sample variance over its prior's scale is an F (Smyth 2004).
    assert stats.kstest(control.var() / 0.25, stats.f(29, 6).cdf).pvalue > 0.01


@pytest.mark.parametrize(("kind", "follows_level"), [("at_random", False), ("not_at_random", True)])
def test_only_loss_by_the_value_itself_falls_on_faint_features(kind, follows_level):
    simulator = Simulator(**LAYERS, missing=[{"kind": kind, "share": 0.3, "strength": -3}])
    lost = simulator.screen_table(1000).filter(like="protein.").isna().mean()
    assert lost.mean() == pytest.approx(0.3, abs=0.03)
    assert (lost.std() > 0.2) == follows_level


def test_a_screen_over_visits_finds_its_changed_features():
    simulator = Simulator(participants=30, visits=2, effect=[0, 5], mean=[0, 100])
    table = simulator.screen_table(40, changed=3)
    assert (table.filter(like="y.").groupby(table.visit.astype(int)).mean().diff().iloc[1] > 70).all()
    hits = simulator.screen(40, changed=3).estimates.query(
        "term == 'arm[treated]' and time in ('1', '2') and p_value < 1e-5"
    )
    assert {*zip(hits.feature, hits.time, strict=True)} == {("F1", "2"), ("F2", "2"), ("F3", "2")}


def test_a_mean_far_from_zero_loses_the_same_share():
    missing = [{"kind": "dropout", "share": 0.4}]
    assert np.isnan(Simulator(visits=3, mean=1e5, missing=missing).draw(50)[..., 2]).mean() == pytest.approx(
        0.4, abs=0.02
    )


@pytest.mark.parametrize("changed", [11, -1, 0.5, [1] * 11, [np.nan]])
def test_changed_must_fit_the_features(changed):
    with pytest.raises(InputError, match="'changed' must"):
        Simulator().screen_table(10, changed)
