"""What the draws keep: the association, interactions, groups, binary values and clusters, in any order of the table.

The truth is an analysis of the table before values were hidden, so only the error due to those is allowed for.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from scipy.special import expit

from fimlreport import Study
from tests.studies import layers_table, row, visits_table


def hidden(table, column, log_odds):
    return table.assign(**{column: table[column].mask(np.random.default_rng(5).random(len(table)) < expit(log_odds))})


def assert_recovers(found, expected):
    from_missing = found.se * np.sqrt(found.fraction_missing_information)
    assert abs(found.estimate - expected) < 3 * np.hypot(from_missing, found.monte_carlo_se)


def mixture_maximum(y, arm):
    """The ML difference between two normal arms with their own SDs, where `arm` is -1 if it is not known."""

    def deviance(theta):
        mean, difference, log_sd, other_log_sd, log_odds = theta
        first = expit(-log_odds) * stats.norm.pdf(y, mean, np.exp(log_sd))
        second = expit(log_odds) * stats.norm.pdf(y, mean + difference, np.exp(other_log_sd))
        return -np.log(first * (arm != 1) + second * (arm != 0)).sum()

    return optimize.minimize(deviance, [0, 1, 0, 0, 0]).x[1]


@pytest.mark.parametrize("is_large", [False, True])
def test_chains_reach_the_likelihoods_maximum_when_a_category_is_lost_where_the_outcome_is_high(is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr("fimlreport.methods.imputation.sampler.LARGE_WORK", 0)
    rng = np.random.default_rng(2)
    arm = rng.integers(2, size=3000)
    y = arm + rng.normal(size=3000)
    arm[rng.random(3000) < expit(3 * (y - 0.5))] = -1
    table = pd.DataFrame({"y": y, "arm": np.array(["a", "b", None])[arm]})
    found = row(Study(table, outcomes="y", predictors="arm", imputation={"m": 20}).headline().estimates, "y", "arm[b]")
    assert abs(found.estimate - mixture_maximum(y, arm)) < 0.08  # three Monte Carlo SEs


def clinical_table(n=4000):
    rng = np.random.default_rng(1)
    protein, age = rng.normal(size=(2, n))
    linear = 1.5 * protein + 0.8 * protein * age
    death, end = rng.exponential(np.exp(-linear)), rng.uniform(0, 3, n)
    table = pd.DataFrame({"protein": protein, "rna": 0.5 * protein + rng.normal(size=n), "age": age})
    return table.assign(
        score=linear + rng.normal(size=n),
        ill=(rng.random(n) < expit(linear)) * 1,
        days=np.minimum(death, end),
        died=(death < end) * 1,
    )


PEERS = {
    "score": lambda data: smf.ols("score ~ protein*age", data).fit(),
    "ill": lambda data: smf.logit("ill ~ protein*age", data).fit(disp=0),
    "Surv(days, died)": lambda data: smf.phreg("days ~ protein*age", data, status=data.died).fit(),
}


@pytest.mark.parametrize("left", PEERS)
def test_a_strong_association_and_its_interaction_survive_loss_that_follows_the_response(left):
    table = clinical_table()
    driver = {"score": table.score > 0, "ill": table.ill}.get(left, table.died)
    keys = {"outcomes": ["rna", "protein"], "association": {"formula": f"{left} ~ protein*age"}}
    estimates = Study(hidden(table, "protein", 1.5 * driver - 0.75), **keys).impute(8).estimates
    peer = PEERS[left](table)
    for term in ("protein", "protein:age"):
        assert_recovers(row(estimates, left, term), np.array(peer.params)[peer.model.exog_names.index(term)])
    assert_recovers(row(estimates, "protein", "mean"), table.protein.mean())


def test_values_beyond_a_limit_stay_beyond_it_under_a_cox_model():
    table, left = clinical_table(), "Surv(days, died)"
    keys = {"outcomes": ["rna", "protein"], "association": {"formula": f"{left} ~ protein*age"}}
    limited = table.assign(protein=table.protein.clip(0), rna=table.rna.clip(-0.5))
    imputed = Study(limited, **keys, detection_limit={"protein": 0, "rna": -0.5}).impute(8)
    assert (next(imputed.datasets()).protein[table.protein < 0] <= 0).all()
    assert_recovers(row(imputed.estimates, left, "protein"), PEERS[left](table).params[0])


def test_an_assays_effect_stands_where_the_association_leaves_out_what_the_hazard_depends_on():
    table, rng = clinical_table().assign(arm=np.arange(4000) % 2), np.random.default_rng(2)
    table["days"], table["died"] = rng.exponential(np.exp(-table.protein - 2 * table.arm)), 1
    keys = {"outcomes": "protein", "predictors": "arm", "association": {"formula": "Surv(days, died) ~ protein"}}
    estimates = Study(hidden(table, "protein", -np.log(table.days) - 1.5), **keys).impute(8).estimates
    assert_recovers(row(estimates, "protein", "arm"), smf.ols("protein ~ arm", table).fit().params["arm"])


def test_an_incomplete_response_that_is_a_predictor_keeps_its_event():
    table = clinical_table(600).assign(group=lambda t: np.where(t.ill, "case", "control"))
    keys = {"outcomes": ["rna", "protein"], "predictors": "group", "association": {"formula": "group ~ protein"}}
    estimates = Study(hidden(table, "group", -1.0), **keys).impute(8).estimates
    assert_recovers(row(estimates, "group", "protein"), smf.logit("ill ~ protein", table).fit(disp=0).params.protein)


@pytest.mark.parametrize("kind", ["number", "category"])
def test_an_incomplete_predictor_keeps_its_interaction(kind):
    rng = np.random.default_rng(3)
    age = rng.normal(size=3000)
    x = rng.normal(size=3000) if kind == "number" else rng.integers(2, size=3000)
    table = pd.DataFrame({"age": age, "x": x, "y": x + age * x + rng.normal(size=3000)})
    imputed = Study(hidden(table, "x", table.y - 1), outcomes="y", formula="age*x").impute(8)
    assert_recovers(row(imputed.estimates, "y", "age:x"), smf.ols("y ~ age*x", table).fit().params["age:x"])


def two_layers(sizes, correlations, spreads):
    rng, case = np.random.default_rng(4), np.repeat([0, 1], sizes)
    rho, rna = np.take(correlations, case), rng.normal(size=len(case))
    protein = (rho * rna + np.sqrt(1 - rho**2) * rng.normal(size=len(case))) * np.take(spreads, case)
    return pd.DataFrame({"group": np.take(["a", "b"], case), "rna": rna, "protein": protein})


LAYERS = {"outcomes": ["rna", "protein"], "predictors": "group"}


def test_someone_whose_group_is_drawn_takes_its_covariance():
    table = two_layers((1500, 1500), (0.0, 0.8), (1, 3))
    lacking = hidden(table, "group", 0.0).assign(protein=table.protein.mask(table.index % 3 == 0))
    drawn = next(Study(lacking, **LAYERS).impute(2).datasets())[lacking.group.isna()]
    assert drawn.groupby("group", observed=True).protein.std().tolist() == pytest.approx([1, 3], rel=0.1)


def test_a_group_too_small_for_the_likelihood_keeps_most_of_its_spread_unless_the_covariance_is_named():
    table = two_layers((200, 12), (0.3, 0.3), (1, 4))
    table.loc[206:, "protein"] = np.nan

    def spread(**keys):
        long = Study(table, **LAYERS, **keys).impute(200).long()
        return long[(long[".imp"] > 0) & (long[".id"] > 206)].groupby(".imp").protein.std().median()

    assert spread() > 0.6 * table.protein[200:].std() > spread(covariance="unstructured")


@pytest.mark.parametrize("baseline", [None, "0"])
def test_a_binary_outcome_is_drawn_as_its_two_values_and_keeps_its_proportion(baseline):
    rng, n = np.random.default_rng(6), 3000
    whole = (rng.normal(size=(n, 1)) + 0.7 * rng.normal(size=(n, 3)) > 1.2) * 1.0
    y = whole.copy()
    y[rng.random(n) < 0.1 + 0.6 * y[:, 1], 2] = np.nan
    y[rng.random(n) < 0.1, 0] = np.nan
    table = pd.DataFrame({"id": np.repeat(np.arange(n), 3), "visit": np.tile([0, 1, 2], n), "y": y.ravel()})
    imputed = Study(table, id="id", time="visit", outcomes="y", baseline=baseline).impute(8)
    data = next(imputed.datasets(wide=True))
    assert set(data["y@2"] + (data.baseline if baseline else 0)) == {0, 1}
    expected = whole[:, 2].mean() - (whole[:, 0].mean() if baseline else 0)
    assert_recovers(row(imputed.estimates, "y", "mean", "2"), expected)


@pytest.mark.parametrize("binary", [False, True])
def test_drawn_values_follow_their_cluster(binary):
    rng, site = np.random.default_rng(7), np.repeat(np.arange(40), 30)
    y = rng.normal(size=40)[site] + rng.normal(size=1200)
    table = pd.DataFrame({"site": site, "arm": site % 2, "y": (y > 0) * 1.0 if binary else y})
    lacking = table.index % 2 == 0
    study = Study(table.assign(y=table.y.mask(lacking)), outcomes="y", predictors="arm", cluster="site")
    drawn, true = (each.y[lacking].groupby(site[lacking]).mean() for each in (next(study.impute(2).datasets()), table))
    assert drawn.corr(true) > 0.6  # 0.78 is expected of a binary outcome, and 0 if the clusters are ignored
    assert drawn.std() == pytest.approx(true.std(), rel=0.2)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"covariance": "compound_symmetry"},
        {"cluster": "site"},
        {"association": {"formula": "Surv(days, died) ~ y2 + smoker"}},
    ],
    ids=str,
)
def test_no_order_of_rows_or_columns_changes_the_numbers(keys):
    rng = np.random.default_rng(8)
    table = layers_table(120).assign(
        site=[f"s{place % 15}" for place in range(120)],
        days=rng.exponential(size=120),
        died=rng.integers(2, size=120),
        smoker=rng.choice(["no", "yes", None], 120),
        crp=rng.normal(size=120),
        bmi=rng.normal(size=120),
    )

    def estimates(table, step):
        columns = {"outcomes": ["y1", "y2", "y3"], "predictors": ["arm", "age"], "auxiliary": ["crp", "bmi"]}
        ordered = {key: names[::step] for key, names in columns.items()}
        study = Study(table, **ordered, **keys, focus="arm", categorical={"arm": ["control", "drug"]})
        return study.impute(5).estimates.set_index(["outcome", "term"]).sort_index()[["estimate", "se"]]

    shuffled = table.sample(frac=1, random_state=1).iloc[:, ::-1]
    pd.testing.assert_frame_equal(estimates(shuffled, -1), estimates(table, 1), atol=1e-5)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_the_default_m_keeps_every_monte_carlo_error_under_a_tenth_of_a_standard_error(share):
    estimates = Study(layers_table(200, missing=share), outcomes="y*", predictors=["arm", "age"]).impute().estimates
    assert (estimates.monte_carlo_se < 0.1 * estimates.se).all()


@pytest.mark.parametrize("attending", [4, 5, 7])
def test_a_visit_with_a_handful_of_values_gets_a_sober_interval(attending):
    table = visits_table(40, missing=0)
    first = table.drop_duplicates("id").groupby("arm").head(4).id.sample(attending, random_state=2)
    table = table[(table.visit != "V4") | table.id.isin(first)]
    estimates = Study(table, id="id", time="visit", outcomes="y", predictors="arm", baseline="V1").impute().estimates
    effect = row(estimates, "y", "arm[drug]", "V4")
    assert estimates.df.min() >= 1
    assert 0.5 < (effect.ci_high - effect.ci_low) / table.y.std() < 15


def test_nothing_is_drawn_for_a_visit_after_death():
    table = visits_table(120, missing=0.2)
    person, visit = pd.factorize(table.id)[0], table.visit.str[1].astype(int)
    table = table.assign(visit=visit, years=np.where(person % 3, 5, 2.2 + person / 200), died=(person % 3 == 0) * 1)
    table = table.assign(crp=np.random.default_rng(9).normal(size=len(table)))[table.visit < table.years]
    keys = {"id": "id", "time": "visit", "outcomes": "y", "auxiliary": "crp"}
    data = next(Study(table, **keys, association={"formula": "Surv(years, died) ~ `y@2`"}).impute(2).datasets(True))
    for column in ("y@3", "crp@3"):
        assert data[column].isna().tolist() == (data.died == 1).tolist()


def test_the_section_and_the_methods_say_what_the_model_holds():
    table = hidden(clinical_table(200), "protein", 0.0).assign(site=np.arange(200) // 10)
    keys = {"outcomes": ["rna", "protein"], "association": {"formula": "Surv(days, died) ~ protein"}}
    study = Study(table, **keys, cluster="site", imputation={"m": 5})
    section, methods = (" ".join(repr(view).split()) for view in (study.imputation(), study.methods()))
    assert "a random intercept for each site" in section
    assert "Cox regression of the time to event (days, died being 1), so that they are compatible with it" in methods
    assert "(Bartlett et al. 2015)" in methods
