import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fimlreport import InputError, Simulator, Study
from fimlreport.models.costs import BUDGET, FitSize
from fimlreport.simulation.budget import FEWEST, share_budget
from fimlreport.simulation.fitted import fitted_simulator
from fimlreport.simulation.simulated_methods import SimulatedMethods
from fimlreport.spec.groups import Simulation
from tests.studies import layers_table, visits_table

KEYS = {"outcomes": ["y1", "y2"], "predictors": "arm"}
COMPARED = ["complete_case", "available_case", "fiml", "mi", "ipw"]


def simulated(study, **options):
    return SimulatedMethods(
        study.analysis.simulations.target("simulation").model, Simulation(**options), study.analysis.methods[:5]
    )


def said(study):
    return " ".join(repr(study.own_patterns()).split())


@pytest.mark.parametrize("shape", [(80, 3), (1000, 10), (20_000, 4)])
def test_every_method_is_simulated_by_default(shape):
    study = Study(layers_table(*shape), outcomes="y*", predictors="arm")
    assert list(simulated(study).counts) == COMPARED


@given(st.lists(st.floats(1e-5, 0.2), min_size=1, max_size=5))
def test_the_budget_holds_and_the_first_method_has_first_claim(seconds):
    counts = share_budget({(str(place),): each for place, each in enumerate(seconds)}, 300)
    assert sum(count * seconds[int(name)] for name, count in counts.items()) <= BUDGET + 1e-9
    assert all(FEWEST <= count <= 300 for count in counts.values())
    assert ("0" in counts) == bool(counts) == (FEWEST * seconds[0] <= BUDGET)


@pytest.mark.parametrize("keys", [{}, {"predictors": ["arm", "age"]}, {"covariance": "compound_symmetry"}])
def test_a_fits_size_is_foreseen(keys):
    analysis = Study(layers_table(400, 4), **KEYS | {"outcomes": "y*"} | keys).analysis
    fitted = FitSize.of(analysis.fiml.model)
    assert vars(FitSize.foreseen(analysis.design)) == pytest.approx(vars(fitted) | {"scarcity": 0}, rel=0.02)


def test_more_replicates_reach_imputation_only_if_it_is_named():
    study = Study(layers_table(), **KEYS)
    counts = simulated(study, replicates=5000).counts
    assert counts["fiml"] == 5000 > 300 >= counts["mi"]
    assert simulated(study, replicates=5000, methods="mi").counts == {"mi": 5000}


def test_imputation_at_once_has_the_variances_of_rubins_rules():
    """With a proper imputation, Rubin's total is FIML's variance plus B / m, and the two estimates differ by B / m."""
    model = {"participants": 300, "outcomes": ["y1", "y2"], "missing": [{"kind": "at_random", "share": 0.5}]}
    own = simulated(Simulator(**model).study(covariance="unstructured"))
    simulator = fitted_simulator(own.model)
    estimators, y = own.estimators(simulator), next(simulator.batches(600, 0))
    fiml, mi = estimators["fiml"](y), estimators["mi"](y)
    variance = fiml.variance[:, 1].mean()
    between = variance - 4 * own.model.covariances[0, 1, 1] / 300
    assert ((mi.estimate - fiml.estimate)[:, 1] ** 2).mean() == pytest.approx(between / 5, rel=0.2)
    assert mi.variance[:, 1].mean() == pytest.approx(variance + between / 5, rel=0.05)


def test_clusters_are_drawn_with_the_studys_correlation():
    table = layers_table(1200, 2).assign(site=lambda t: t.index // 6, arm=lambda t: t.index // 6 % 2)
    table[["y1", "y2"]] += np.random.default_rng(0).normal(size=(200, 1))[table.site]
    study = Study(table, **KEYS, cluster="site")
    y = fitted_simulator(simulated(study).model).population.draw(50, np.random.default_rng(0))[..., 0]

    def design_effect(values):
        values = values - values.mean(axis=-1, keepdims=True)
        return 6 * values.reshape(-1, 6).mean(axis=1).var() / values.var()

    assert design_effect(y) == pytest.approx(design_effect(table.y1.to_numpy()), rel=0.07)
    assert design_effect(y) > 3


def test_with_a_limit_the_censored_fit_is_unbiased_and_dropping_those_values_is_not():
    simulator = Simulator(participants=400, effect=1)
    simulation = {"replicates": 20, "methods": ["fiml", "censored"]}
    study = simulator.study(detection_limit={"y": 0.5}, covariance="unstructured", simulation=simulation)
    found = study.own_patterns().performance.query("assumption == 'at_random'").set_index("method")
    truth = found.truth["fiml"]
    kept = [stats.truncnorm(0.5 - mean, np.inf, loc=mean).mean() for mean in (0.5 - truth / 2, 0.5 + truth / 2)]
    assert found.bias["fiml"] == pytest.approx(kept[1] - kept[0] - truth, abs=0.08)
    assert abs(found.bias["censored"]) < 3 * found.bias_mcse["censored"]
    assert found.coverage["fiml"] == 0 < found.coverage_mcse["fiml"]


def test_a_method_that_cannot_run_has_its_reason():
    table = layers_table().assign(severity=lambda t: np.cos(t.index))
    study = Study(table, **KEYS, weighting={"predictors": ["severity"]}, simulation={"replicates": 5})
    assert "because it goes by severity, which the model does not hold" in said(study)
    assert "so few can show only a large shortfall" in said(study)
    with pytest.raises(InputError, match="cannot try ipw here: it goes by severity"):
        _ = study.replace(simulation={"methods": "ipw"}).own_patterns().performance


def test_those_who_lack_a_predictor_stay_out_of_every_replicate():
    table = layers_table(200, 2)
    table["age"] = table.age.where(table.index >= 50)
    y = Simulator.like(Study(table, **KEYS | {"predictors": ["arm", "age"]})).draw(50)
    assert np.isnan(y[:, :50]).all()
    np.testing.assert_allclose(
        np.isnan(y[:, 50:]).mean(axis=(0, 1)), pd.isna(table[50:][["y1", "y2"]]).mean(), atol=0.02
    )


def test_imputation_is_simulated_where_a_formula_shares_effects_between_visits():
    keys = {"id": "id", "time": "visit", "outcomes": "y", "formula": "arm*visit + age", "methods": ["fiml", "mi"]}
    study = Study(visits_table(visits=3), simulation={"replicates": 40}, primary="mi", **keys)
    table = study.analysis.simulations.own_patterns.table
    imputed = table[(table.method == "mi") & (table.assumption == "at_random")]
    assert (imputed.estimable == 40).all()
    assert imputed.coverage.min() > 0.8
