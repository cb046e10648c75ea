import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from fimlreport import InputError, Study
from tests.studies import example, layers_table, row

LAYERS = {"id": "id", "outcomes": "y*", "predictors": ["arm", "age"]}
VISITS = {"id": "id", "time": "visit", "outcomes": "y", "predictors": "drug"}


def dropout(n, seed=0):
    rng = np.random.default_rng(seed)
    drug = np.arange(n) % 2
    y = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 3)) + 0.5 * drug[:, None]
    y[:, 1:][np.logical_or.accumulate(rng.random((n, 2)) < expit(-1.8 + 0.7 * y[:, :2]), axis=1)] = np.nan
    return drug, y


def long(drug, y, **columns):
    who, when = np.indices(y.shape).reshape(2, -1)
    return pd.DataFrame(
        {"id": who, "visit": when, "drug": drug[who]} | {k: v.ravel() for k, v in (columns | {"y": y}).items()}
    )


def chances(features, passed, weights):
    model = sm.GLM(passed * 1.0, features, sm.families.Binomial(), var_weights=weights)
    return model.fit(tol=1e-12).fittedvalues


def least_squares(x, y, weights):
    return np.linalg.solve((x.T * weights) @ x, (x.T * weights) @ y)


def by_hand(drug, y, counts, robust):
    """The effect at the last visit, when participant i counts `counts[i]` times."""
    x, seen, y = sm.add_constant(drug), ~np.isnan(y), np.nan_to_num(y)
    value, weights = y[:, 2].copy(), seen[:, 2] * 1.0
    for visit in (2, 1):
        risk = seen[:, visit - 1]
        passed = seen[risk, visit]
        chance = chances(np.column_stack([x, y[:, visit - 1]])[risk], passed, counts[risk])
        history = np.column_stack([x, y[:, :visit]])[risk]
        fitted = history @ least_squares(history, value[risk], counts[risk] * passed)
        value[risk] = fitted + passed / chance * (value[risk] - fitted)
        weights[risk] /= chance
    return (least_squares(x, value, counts) if robust else least_squares(x, y[:, 2], counts * weights))[1]


@pytest.mark.parametrize("robust", [False, True])
def test_dropout_against_refits_of_every_model(robust):
    """The infinitesimal jackknife over clusters is the stacked sandwich, but for small-sample factors."""
    (drug, y), groups = dropout(3000), 25
    site, ones = np.arange(len(y)) // 120, np.ones(len(y))
    table = long(drug, y, site=np.repeat(site[:, None], 3, axis=1))
    found = row(
        Study(table, **VISITS, cluster="site", weighting={"doubly_robust": robust}).weighting().estimates,
        "y",
        "drug",
        "2",
    )
    estimate = by_hand(drug, y, ones, robust)
    influence = np.array([by_hand(drug, y, ones + 1e-4 * (site == g), robust) - estimate for g in range(groups)]) / 1e-4
    assert found.estimate == pytest.approx(estimate, abs=1e-5)
    assert found.se == pytest.approx(np.sqrt(influence @ influence * groups / (groups - 1)), rel=0.004)
    assert (found.n, found.n_observed) == (3000, (~np.isnan(y[:, 2])).sum())


def test_strata_give_the_stratified_mean_and_its_variance():
    """With a saturated model the weighted mean is the post-stratified one, whose variance is known."""
    rng, stratum = np.random.default_rng(1), np.repeat([0, 1], 1000)
    y = pd.Series(3.0 * stratum + rng.normal(size=2000)).where(rng.random(2000) < np.where(stratum, 0.3, 0.9))
    study = Study(pd.DataFrame({"y": y, "stratum": stratum}), outcomes="y", weighting={"predictors": "stratum"})
    groups, found = y.groupby(stratum), row(study.weighting().estimates, "y", "mean")
    assert found.estimate == pytest.approx(groups.mean().mean(), abs=1e-5)
    variance = (groups.var() / groups.count()).sum() / 4 + groups.mean().var(ddof=0) / 2000
    assert found.se == pytest.approx(np.sqrt(variance), rel=0.003)
    tables = study.weighting().tables
    assert tables.slots.effective[0] == pytest.approx(4 / (1 / groups.count()).sum(), rel=1e-4)
    assert abs(tables.balance.before[0]) > 0.4
    assert tables.balance.after[0] == pytest.approx(0, abs=1e-4)


def test_truncation_caps_the_weights():
    table = layers_table(300, 2)
    x, seen = sm.add_constant(np.column_stack([table.arm == "drug", table.age, table.y1])), table.y2.notna().to_numpy()
    weights = 1 / chances(x, seen, np.ones(300))[seen]
    found = row(Study(table, **LAYERS, weighting={"truncate": 0.8}).weighting().estimates, "y2", "mean")
    assert found.estimate == pytest.approx(
        np.average(table.y2[seen], weights=weights.clip(max=np.quantile(weights, 0.8))), rel=1e-6
    )


def test_a_state_recorded_at_missed_visits_enters_as_it_is_then():
    rng, drug = np.random.default_rng(2), np.arange(400) % 2
    y = rng.normal(size=(400, 3))
    state = y + rng.normal(size=y.shape)
    y[:, 1:][rng.random((400, 2)) < expit(-1 + 0.5 * state[:, 1:])] = np.nan
    seen, keys = ~np.isnan(y), VISITS | {"weighting": {"predictors": "state"}}
    weights = 1 / chances(np.column_stack([np.ones(400), state[:, 2], seen[:, 1]]), seen[:, 2], np.ones(400))
    found = row(Study(long(drug, y, state=state), **keys).weighting().estimates, "y", "mean", "2")
    assert found.estimate == pytest.approx(np.average(y[seen[:, 2], 2], weights=weights[seen[:, 2]]), abs=1e-5)
    attended_only = Study(long(drug, y, state=state).dropna(), **keys).weighting().tables.balance
    assert "state" not in set(attended_only.term)
    assert "previous state" in set(attended_only.term)


def test_each_visit_represents_those_eligible_at_it():
    drug, y = dropout(400)
    until = np.where(np.arange(400) % 5 == 0, 1, 2)
    y[until == 1, 2] = np.nan
    table = long(drug, y, until=np.repeat(until[:, None], 3, axis=1))
    found = row(Study(table, **VISITS, eligible_until="until").weighting().estimates, "y", "drug", "2")
    assert found.estimate == pytest.approx(by_hand(drug[until == 2], y[until == 2], np.ones(320), False), abs=1e-4)
    assert found.n == 320


def test_where_positivity_fails_there_is_no_number():
    table = layers_table(200)
    study = Study(table.assign(y2=table.y2.mask(table.y1 > 6.8)), **LAYERS, methods=["fiml", "ipw"])
    estimates = study.weighting().estimates
    assert estimates.estimate.isna().tolist() == (estimates.outcome == "y2").tolist()
    assert [(n.code, n.level) for n in study.compare().notes if "y2. Positivity fails" in n.message] == [
        ("positivity", "warning")
    ]


@pytest.mark.parametrize("name", ["layers", "longitudinal"])
def test_an_ordinary_study_is_weighted_and_varied_without_a_warning(name):
    table, keys = example(name)
    study = Study(table, **keys, imputation={"m": 2})
    assert study.weighting().estimates.estimate.notna().all()
    assert "selection" in set(study.sensitivity().estimates.method)
    assert [note for note in study.compare().notes if note.level == "warning"] == []
    assert "could not be finished" not in f"{study.weighting()}{study.sensitivity()}"


@pytest.mark.parametrize(
    ("weighting", "said"),
    [
        ({"predictors": "agee"}, "'weighting' names 'agee'"),
        ({"predictors": "id"}, "cannot go by 'id'"),
        ({"outcome_predictors": "age"}, "needs 'doubly_robust"),
        ({"doubly_robust": True, "truncate": 0.9}, "one of the two"),
    ],
)
def test_refusals(weighting, said):
    with pytest.raises(InputError, match=said):
        Study(layers_table(), **LAYERS, weighting=weighting)
