"""Random intercepts in a single study, against the dense likelihood of all its values."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import ttest_ind

from fimlreport import InputError, Study

KEYS = {"id": "id", "time": "visit", "outcomes": ["y"], "predictors": ["arm"], "block": "site"}
NAMED = {"covariance": "unstructured", "standard_errors": "expected"}


def trial(sites=10, size=6, visits=2, seed=0, site_sd=1.5, missed=0.25, by_site=False):
    rng = np.random.default_rng(seed)
    n = sites * size
    who = np.repeat(np.arange(n), visits)
    site = who // size
    treated = (site if by_site else who) % 2
    shared = site_sd * rng.normal(size=(2, sites))[:, site] + rng.normal(size=n)[who]
    y, z = shared + 0.5 * treated + rng.normal(size=shared.shape)
    visit = np.tile(np.arange(visits), n)
    y[(visit > 0) & (rng.random(len(who)) < missed)] = np.nan
    z[rng.random(len(who)) < missed] = np.nan
    arm = np.where(treated, "drug", "control")
    return pd.DataFrame({"id": who, "site": site, "arm": arm, "visit": visit, "y": y, "z": 100 * z})


class Dense:
    """The model with every value's covariance written out, and Cholesky factors as its parameters."""

    def __init__(self, table, outcomes, reml, by_arm, tied=False):
        long = table.melt(["id", "site", "arm", "visit"], outcomes).assign(
            scale=lambda t: np.where(t.variable == "z", 100, 1)
        )
        self.long = long
        self.seen = long.value.notna().to_numpy()
        self.slot = long.groupby(["variable", "visit"]).ngroup().to_numpy()
        self.outcome = long.groupby("variable").ngroup().to_numpy()
        self.group = (long.arm == "drug").to_numpy() * by_arm
        slots = np.eye(self.slot.max() + 1)[self.slot]
        self.x = np.hstack([slots, (1 if tied else slots) * (long.arm == "drug").to_numpy()[:, None]])
        self.reml = reml
        self.sizes = [slots.shape[1]] * (1 + by_arm) + [len(outcomes)]
        start = np.concatenate([np.eye(size)[np.tril_indices(size)] for size in self.sizes])
        best = minimize(lambda theta: -self.fit(theta)[0], start, method="BFGS", options={"gtol": 1e-4})
        self.theta = best.x

    def covariance(self, theta):
        matrices = []
        for size in self.sizes:
            root = np.zeros((size, size))
            root[np.tril_indices(size)], theta = np.split(theta, [size * (size + 1) // 2])
            matrices.append(root @ root.T)
        who, site, scale = (self.long[name].to_numpy() for name in ("id", "site", "scale"))
        within = np.array(matrices[:-1])[self.group.astype(int)[:, None], self.slot[:, None], self.slot]
        between = matrices[-1][self.outcome[:, None], self.outcome]
        return (within * (who[:, None] == who) + between * (site[:, None] == site)) * np.outer(scale, scale)

    def fit(self, theta):
        v = self.covariance(theta)[np.ix_(self.seen, self.seen)]
        x, y = self.x[self.seen], self.long.value.to_numpy()[self.seen]
        weighted = np.linalg.solve(v, np.column_stack([x, y]))
        phi = np.linalg.inv(x.T @ weighted[:, :-1])
        beta = phi @ x.T @ weighted[:, -1]
        deviance = np.linalg.slogdet(v)[1] + (y - x @ beta) @ weighted[:, -1] + len(y) * np.log(2 * np.pi)
        if self.reml:
            deviance -= np.linalg.slogdet(phi)[1] + len(beta) * np.log(2 * np.pi)
        return -deviance / 2, beta, phi


@pytest.mark.parametrize(
    ("outcomes", "likelihood", "by_arm"), [(["y"], "reml", False), (["y"], "ml", True), (["y", "z"], "reml", False)]
)
def test_the_fit_is_the_dense_likelihoods_maximum(outcomes, likelihood, by_arm):
    table = trial(8, 5)
    keys = {"outcomes": outcomes, "likelihood": likelihood, "covariance_by": "arm" if by_arm else None}
    fit = Study(table, **KEYS | NAMED | keys).fit()
    dense = Dense(table, outcomes, likelihood == "reml", by_arm)
    loglik, beta, phi = dense.fit(dense.theta)
    rows = fit.estimates.query("term == 'arm[drug]' and time in ('0', '1')")
    assert fit.loglik == pytest.approx(loglik, abs=1e-4)
    np.testing.assert_allclose(rows.se, np.sqrt(phi.diagonal())[len(rows) :], rtol=1e-3)
    np.testing.assert_allclose((rows.estimate - beta[len(rows) :]) / rows.se, 0, atol=1e-3)


def test_missing_values_and_delta_follow_the_dense_model():
    table = trial(8, 5)
    study = Study(table, **KEYS | NAMED, sensitivity={"delta": [0, 1], "where": {"arm": "drug"}})
    dense = Dense(table, ["y"], True, False)
    v, seen = dense.covariance(dense.theta), dense.seen
    means = dense.x @ dense.fit(dense.theta)[1]
    slopes = np.linalg.solve(v[np.ix_(seen, seen)], v[seen]).T
    model = study.analysis.fiml
    np.testing.assert_allclose(model.conditional_means.ravel(), means + slopes @ (table.y - means)[seen], atol=1e-3)
    draws = np.array([each.ravel() for each in islice(model.conditional_draws(np.random.default_rng(0)), 2000)])
    np.testing.assert_allclose(draws.var(axis=0), (v - slopes @ v[seen]).diagonal(), rtol=0.15, atol=1e-9)
    weighted = np.linalg.solve(v, dense.x).T
    moved = np.linalg.solve(weighted @ dense.x, weighted @ (~seen & (table.arm == "drug")))
    curve = study.analysis.sensitivity_table.query("term == 'arm[drug]' and time == '1'")
    assert np.ptp(curve.estimate) == pytest.approx(moved[-1], abs=1e-4)


def test_a_balanced_cluster_trial_is_the_t_test_of_the_sites_means():
    table = trial(visits=1, by_site=True)
    means = table.groupby(["arm", "site"]).y.mean().groupby("arm")
    row = Study(table, **KEYS | NAMED | {"time": None}).fit().estimates.set_index("term").loc["arm[drug]"]
    expected = means.mean().diff().iloc[-1], np.sqrt(means.var().sum() / 5), 8
    np.testing.assert_allclose([row.estimate, row.se, row.df], expected, rtol=1e-3)


def test_blocks_that_do_not_differ_give_the_plain_fit_and_say_so():
    table = trial(site_sd=0, missed=0)
    table["y"] -= table.groupby("site").y.transform("mean")
    blocked, plain = (Study(table, **KEYS | NAMED | {"block": block}).fit() for block in ("site", None))
    assert "block_boundary" in {note.code for note in blocked.notes}
    np.testing.assert_allclose(blocked.estimates.se, plain.estimates.se, rtol=0.02)


@pytest.mark.parametrize("likelihood", ["reml", "ml"])
def test_an_arm_with_one_site_is_not_estimable(likelihood):
    rows = Study(trial(2, 30, by_site=True), **KEYS, likelihood=likelihood).fit().estimates
    assert rows.query("term == 'arm[drug]' and time == '1'").estimate.isna().all()


def test_a_trend_whose_arms_are_one_site_each_is_refused():
    with pytest.raises(InputError, match="each level of arm is one site"):
        Study(trial(2, 30, by_site=True), **KEYS, trend="linear")


def test_imputation_has_the_intercepts_and_leads_where_the_likelihood_cannot_hold_a_column():
    study = Study(trial(20), **KEYS, auxiliary=["z"])
    assert study.analysis.methods == ("complete_case", "available_case", "fiml", "mi", "ipw", "delta")
    assert study.analysis.primary == "mi"
    assert "random intercept for each site" in " ".join(str(study.imputation()).split())


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"cluster": "site"}, "does not take 'cluster'"),
        ({"detection_limit": {"y": -2}}, "values that have limits"),
        ({"standard_errors": "kenward_roger"}, "kenward_roger"),
        ({"predictors": ["arm", "site"], "categorical": {"site": []}}, "both the 'block' and a predictor"),
        ({"block": "id"}, "different for everyone"),
        ({"methods": ["selection"]}, "'block' says"),
        ({"methods": ["fiml_auxiliary"], "auxiliary": ["z"]}, "'block' says"),
        ({"sensitivity": {"reference": "control"}}, "cannot allow for 'block'"),
    ],
)
def test_what_it_cannot_do_is_refused(keys, said):
    with pytest.raises(InputError, match=said):
        Study(trial(), **KEYS | keys).compare().estimates  # noqa: B018


def test_a_formula_that_ties_visits_matches_the_dense_fit():
    table = trial(8, 5)
    fit = Study(table, **KEYS | NAMED | {"predictors": None, "formula": "arm + visit"}).fit()
    loglik, beta, phi = (dense := Dense(table, ["y"], True, False, tied=True)).fit(dense.theta)
    row = fit.estimates.query("term == 'arm[drug]'").iloc[0]
    np.testing.assert_allclose([fit.loglik, row.estimate, row.se], [loglik, beta[-1], phi[-1, -1] ** 0.5], atol=1e-3)


@pytest.mark.parametrize("keys", [{}, {"trend": "linear"}])
def test_whole_sites_that_change_in_their_own_ways_are_compared_as_welch_would(keys):
    table = trial(sites=12, size=20, visits=3, missed=0, by_site=True)
    table["y"] += table.visit * np.random.default_rng(1).normal(size=12)[table.site]
    means = table.pivot_table("y", ["arm", "site"], "visit")
    by_site = (means[2] - means[0]) / 2 if keys else means[2]
    theirs = ttest_ind(by_site["drug"], by_site["control"], equal_var=False)
    fit = Study(table, **KEYS | keys).fit()
    ours = fit.estimates.set_index(["time", "term"]).loc["(slope)" if keys else "2", "arm[drug]"]
    assert ours.estimate / ours.se == pytest.approx(theirs.statistic, rel=1e-3)
    assert ours.df <= theirs.df + 0.01
    assert ours.df > 0.85 * theirs.df
    assert fit.tests.denominator_df.max() <= 10.01


def test_a_comparison_within_blocks_keeps_the_models_own_errors():
    assert not Study(trial(visits=3), **KEYS).analysis.fiml.facts["robust_errors"]
    assert Study(trial(visits=3), **KEYS, standard_errors="sandwich").analysis.fiml.facts["robust_errors"]


def test_simulated_studies_and_resamples_have_new_blocks():
    """Between 16 sites, the standard error is four times what independent participants would give."""
    options = {"replicates": 60, "bootstrap": 60, "methods": ["fiml"]}
    study = Study(trial(sites=16, size=20, by_site=True, site_sd=2), **KEYS, simulation=options)
    resampled = study.bootstrap().estimates.iloc[0]
    simulated = study.own_patterns().performance.iloc[0]
    assert (simulated.sd, resampled.bootstrap_se) == pytest.approx([resampled.se] * 2, rel=0.3)
    assert simulated.truth == pytest.approx(resampled.estimate)


def test_the_checks_read_the_residuals_within_blocks():
    table = trial(sites=30, site_sd=0)
    far_apart = Study(table.assign(y=table.y + 30 * (table.site == 0)), **KEYS)
    assert abs(far_apart.checks().tables.shape.skewness.item()) < 0.5
    skewed = Study(table.assign(y=np.exp(table.y) + table.site), **KEYS)
    assert skewed.checks().tables.shape.skewness.item() > 2
