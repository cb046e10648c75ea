import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.power import TTestIndPower

from fimlreport import InputError, Plan, Simulator


@given(st.floats(0.2, 2), st.integers(8, 100), st.integers(1, 5), st.floats(0, 0.9))
def test_with_nothing_missing_power_is_the_t_tests(effect, per_arm, visits, correlation):
    shape = {"visits": visits, "correlation": correlation} if visits > 1 else {}
    plan = Plan(effect=3 * effect, sd=3, participants=2 * per_arm, **shape)
    expected = TTestIndPower().power(effect, per_arm, 0.05)
    assert plan.power == pytest.approx(expected if expected == expected else 1, abs=1e-5)


def test_the_textbook_size():
    assert Plan(effect=0.5).participants == 128


@pytest.mark.parametrize(
    "keys",
    [
        {"effect": 0.7, "visits": 4, "correlation": 0.6, "decay": 0.8, "dropout": 0.3},
        {"effect": 1.0, "visits": 3, "correlation": 0.7, "dropout": 0.4, "participants": 40},
        {"effect": 0.5, "subset": 0.3, "correlation": 0.8, "power": 0.9},
        {"effect": 0.8, "dropout": 0.25, "alpha": 0.01},
        {"effect": 2, "subset": 0.3, "correlation": 0.8},  # so small that the fit caps its df
        {"effect": 1.5, "visits": 3, "correlation": 0.7, "dropout": 0.2, "participants": 12},
    ],
)
def test_power_agrees_with_simulation(keys):
    plan = Plan(**keys, replicates=3000)
    assert plan.power == pytest.approx(plan.simulated.power, abs=3 * plan.simulated.power_mcse)


def test_the_cheapest_subset_is_that_of_double_sampling():
    """Cochran's optimum share is sqrt((1 - r^2) / r^2 / cost ratio): 0.3 here."""
    subsets = Plan(effect=0.1, subset=0.5, correlation=0.8, cost_ratio=6.25).subsets
    assert subsets.subset[subsets.cost.idxmin()] == 0.3


def test_a_large_pilot_gives_the_plan_of_its_model():
    model = {"visits": 3, "correlation": 0.6, "sd": 2}
    pilot = Simulator(participants=6000, **model, missing=[{"kind": "dropout", "share": 0.3}]).study()
    stated = Plan(effect=0.6, dropout=0.3, **model)
    assert Plan(pilot, effect=0.6).participants == pytest.approx(stated.participants, rel=0.06)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "Give 'effect'"),
        ({"effect": 1, "visits": 3}, "Give 'correlation'"),
        ({"effect": 1, "dropout": 30}, "'dropout' cannot be 30"),
        ({"effect": 1, "subset": 0.5, "dropout": 0.1}, "not both"),
        ({"effect": 1e-5}, "over 1,000,000"),
    ],
)
def test_a_bad_plan_is_refused(keys, said):
    with pytest.raises(InputError, match=said):
        Plan(**keys)


def test_the_command(command):
    done = command("plan", "--effect", "0.5", "--replicates", "200")
    assert done.stdout.startswith("128 participants")
    assert "In 200 simulated studies" in done.stdout
    assert command("plan", "--effect", "big").returncode == 2
