import numpy as np
import pytest

from fimlreport import Screen, Simulator, Study
from fimlreport.simulation.estimators import estimator
from fimlreport.simulation.tables import as_table
from fimlreport.simulation.two_arm import two_arm_simulator
from fimlreport.spec.simulated_study import SimulatedStudy
from tests.studies import layers_table, row

NAMES = [f"y{place}" for place in range(1, 8)]
MANY = SimulatedStudy(
    participants=50,
    outcomes=NAMES,
    correlation=0.3,
    missing=[{"kind": "at_random", "share": 0.6, "outcomes": "y7", "strength": 1.5}],
)


def test_the_default_covers_where_an_outcome_has_many_predicting_slots():
    simulator = two_arm_simulator(MANY, {})
    fiml = estimator("fiml", simulator.design, simulator.rows)
    found = simulator.run({"fiml": fiml}, 1500, seed=0).performance().iloc[-1]
    assert 0.94 <= found.coverage <= 0.965


def test_the_test_holds_at_other_levels_than_five_percent():
    simulator = two_arm_simulator(MANY.model_copy(update={"effect": (0,)}), {"confidence": 0.8})
    found = simulator.run({"fiml": estimator("fiml", simulator.design, simulator.rows)}, 1500, seed=1).performance()
    assert found.power.iloc[-1] == pytest.approx(0.2, abs=0.025)


def test_the_interval_is_that_of_the_regression_on_the_predicting_slots():
    """With one incomplete outcome, the variance that missing values add is a multiple of that regression's."""
    simulator = two_arm_simulator(MANY, {})
    table, keys = as_table(simulator.design.panel, next(simulator.batches(1, 3))[0])
    keys["covariance"] = "unstructured"
    fit = Study(table, **keys).fit()
    found = row(fit.estimates, "y7", "arm[treated]")
    plain = row(Study(table, **keys, standard_errors="expected").fit().estimates, "y7", "arm[treated]")
    x = np.column_stack([np.ones(50), table.arm == "treated", table[NAMES[:-1]]])
    seen, point = table.y7.notna().to_numpy(), np.linalg.lstsq(x[:, :2], x)[0][1]
    squares = np.linalg.lstsq(x[seen], table.y7[seen])[1][0]
    added = point @ np.linalg.inv(x[seen].T @ x[seen]) @ point - 4 / 50
    shortfall = added * squares * (1 / (seen.sum() - 8) - 1 / (seen.sum() - 2))
    uncorrected = row(Study(table, **keys, degrees_of_freedom="normal").fit().estimates, "y7", "arm[treated]")
    assert shortfall > 0.1 * uncorrected.se**2
    assert [found.se**2, found.df] == pytest.approx([uncorrected.se**2 + shortfall, plain.df], rel=1e-4)
    assert fit.joint_test([{("y7", "arm[treated]"): 1}]).p_value == pytest.approx(found.p_value)


def test_an_ordinary_study_keeps_satterthwaites_df():
    keys = {"outcomes": ["y1", "y2", "y3"], "predictors": ["arm", "age"]}
    default, plain = (Study(layers_table(), **keys, standard_errors=name).fit() for name in ("observed", "expected"))
    np.testing.assert_allclose(default.estimates.df, plain.estimates.df)


def test_clusters_take_normal_intervals_when_asked():
    table = layers_table().assign(site=lambda rows: rows.index // 8)
    study = Study(table, outcomes=["y1", "y2"], predictors="arm", cluster="site", degrees_of_freedom="normal")
    estimates = study.compare().estimates
    assert np.isinf(estimates[estimates.method == "fiml"].df).all()
    assert (estimates[estimates.method == "available_case"].df < 10).all()


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ({"participants": 10, "outcomes": ["a", "b"], "missing": [{"kind": "at_random", "share": 0.6}]}, {}),
        (MANY.model_dump(), {}),
        (
            {
                "participants": 36,
                "outcomes": ["a", "b"],
                "age_effect": 1,
                "missing": [{"kind": "at_random", "share": 0.4}],
            },
            {},
        ),
        ({"participants": 60, "visits": 4, "age_effect": 1, "missing": [{"kind": "dropout", "share": 0.6}]}, {}),
        (MANY.model_dump() | {"participants": 90}, {"covariance_by": "arm"}),
        ({"participants": 12, "visits": 4, "missing": [{"kind": "dropout", "share": 0.5}]}, {}),
        (
            {"participants": 30, "visits": 3, "age_effect": 1, "missing": [{"kind": "dropout", "share": 0.3}]},
            {"predictors": None, "formula": "arm*visit + age", "standard_errors": "kenward_roger"},
        ),
    ],
)
def test_a_batch_gives_what_each_study_does_alone(model, keys):
    simulator = two_arm_simulator(SimulatedStudy(**model), keys)
    y, methods = next(simulator.batches(6, 0)), ("complete_case", "available_case", "fiml")
    batched = {name: estimator(name, simulator.design, simulator.rows)(y) for name in methods}
    outcome, time, term = simulator.rows.labels[-1]
    for place, values in enumerate(y):
        table, own = as_table(simulator.design.panel, values)
        estimates = Study(table, **own, methods=methods).compare().estimates
        for name, tested in batched.items():
            alone = row(estimates, outcome, term, time, name)
            together = [tested.estimate[place, -1], np.sqrt(tested.variance[place, -1]), tested.df[place, -1]]
            np.testing.assert_allclose(together, [alone.estimate, alone.se, alone.df], rtol=1e-3)


def test_an_unmoderated_screen_has_the_studys_df():
    table = Simulator(**MANY.model_dump()).table(3)
    alone = row(
        Study(table, outcomes=NAMES, predictors="arm", covariance="unstructured").fit().estimates, "y7", "arm[treated]"
    )
    layers = table.rename(columns={name: f"{name}.G" for name in NAMES})
    keys = {"id": "id", "outcomes": [f"{name}.*" for name in NAMES], "predictors": "arm", "methods": "fiml"}
    found = Screen(layers, **keys, moderate=False).estimates
    assert row(found, "y7.G", "arm[treated]")[["se", "df"]].tolist() == pytest.approx([alone.se, alone.df], rel=1e-3)
