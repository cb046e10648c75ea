import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from threadpoolctl import threadpool_limits

from fimlreport import Study
from fimlreport.methods.imputation import completed, sampler
from tests.studies import layers_table, row, visits_table

LAYERS = {"id": "id", "outcomes": "y*", "predictors": ["arm", "age"]}
VISITS = {"id": "id", "time": "visit", "outcomes": "y", "predictors": ["arm", "age"]}


def lose(table, column, every=5):
    return table.assign(**{column: table[column].mask(pd.factorize(table.id)[0] % every == 2)})


def test_one_outcome_is_drawn_from_its_t_predictive_distribution():
    seen = np.random.default_rng(1).normal(3, 2, 7)
    drawn = Study(pd.DataFrame({"y": [*seen, np.nan]}), outcomes="y").impute(3000).long().query("`.id` == 8").y[1:]
    exact = stats.t(6, seen.mean(), seen.std(ddof=1) * np.sqrt(1 + 1 / 7))
    assert stats.kstest(drawn, exact.cdf).pvalue > 0.01
    assert drawn.var() == pytest.approx(exact.var(), rel=0.15)  # the normal at the estimates has 0.58 of it


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"covariance": "ar1"},
        {"baseline": "V2"},
        {"eligible_until": "until"},
        {"covariance_by": "arm", "predictors": "arm"},
    ],
    ids=str,
)
def test_many_imputations_agree_with_fiml(keys):
    table = visits_table(300, missing=0.3)
    table["until"] = table.groupby("id").visit.transform("max").where(table.age > 55)
    study = Study(table, **VISITS | keys)
    mi, fiml = (row(each, "y", "arm[drug]", "V4") for each in (study.impute(400).estimates, study.fit().estimates))
    assert abs(mi.estimate - fiml.estimate) < 4 * mi.monte_carlo_se
    assert mi.se == pytest.approx(fiml.se, rel=0.06)


@pytest.mark.parametrize("column", ["y1", "age", "arm"])
def test_pooling_statsmodels_fits_gives_the_rows_of_mi(column):
    imputed = Study(lose(layers_table(), column), **LAYERS, covariance="unstructured").impute(6)
    own = imputed.analyse(lambda data: smf.ols("y2 ~ arm + age", data).fit()).table.loc["arm[T.drug]"]
    ours, names = row(imputed.estimates, "y2", "arm[drug]"), ["estimate", "se", "df", "p_value", "monte_carlo_se"]
    assert ours[names].tolist() == pytest.approx(own[names].tolist())
    assert ours.n == 80


@pytest.mark.parametrize("column", ["y2", "age", "extra"])
@pytest.mark.parametrize("incomplete", ["age", "arm"])
def test_a_columns_units_change_nothing_else(column, incomplete):
    table = lose(layers_table(150), incomplete)
    table["extra"], table["event"] = table.y1**2, np.arange(150) % 3 // 2
    keys = LAYERS | {"auxiliary": "extra", "association": {"formula": "event ~ y2 + age"}, "imputation": {"m": 5}}
    plain, scaled = (
        Study(each, **keys).compare().estimates for each in (table, table.assign(**{column: table[column] * 1e6}))
    )
    unit = 1e6 ** ((plain.outcome == column) * 1.0 - (plain.term == column))
    assert plain.estimate[plain.method != "ipw"].notna().all()
    np.testing.assert_allclose((scaled.estimate / unit - plain.estimate) / plain.se, 0 * plain.se, atol=1e-5)
    np.testing.assert_allclose(scaled.se / unit, plain.se, rtol=1e-5)


def test_the_seed_alone_decides_the_numbers():
    def estimates(threads, seed):
        with threadpool_limits(threads):
            return Study(layers_table(), **LAYERS, seed=seed).impute().estimates.estimate

    assert estimates(1, 1).equals(estimates(4, 1))
    assert not estimates(1, 1).equals(estimates(1, 2))


def test_more_missing_information_gets_more_imputations():
    few, many = (Study(layers_table(200, missing=share), **LAYERS).impute().m for share in (0.03, 0.55))
    assert few == 20 < many


def test_what_no_one_in_a_group_has_is_not_made_up():
    table = lose(layers_table(), "arm")
    table.loc[table.arm != "drug", "y3"] = np.nan
    imputed = Study(table, **LAYERS).impute(5)
    assert imputed.estimates.query("outcome == 'y3'").dropna(subset="estimate").term.tolist() == ["age", "mean[drug]"]
    assert next(imputed.datasets()).y3.isna().tolist() == (table.arm != "drug").tolist()
    assert any("y3" in note.message for note in imputed.notes)


def test_the_long_form_starts_with_the_data_and_keeps_what_was_seen(tmp_path):
    table = lose(layers_table(30), "arm")
    Study(table, **LAYERS).impute(3).to_csv(tmp_path / "imputed.csv")
    long = pd.read_csv(tmp_path / "imputed.csv")
    assert long[".imp"].tolist() == np.repeat(range(4), 30).tolist()
    pd.testing.assert_frame_equal(long[:30][table.columns], table)
    last = long[90:][table.columns].reset_index(drop=True)
    assert last.notna().all(axis=None)
    pd.testing.assert_frame_equal(last.mask(table.isna()), table)


def test_visits_that_were_not_due_are_not_imputed():
    table = visits_table()
    table["until"] = table.groupby("id").visit.transform("max")
    completed = next(Study(table, **VISITS, eligible_until="until").impute(2).datasets())
    assert completed.y.notna().all()
    assert completed.astype({"visit": str}).groupby("id").visit.max().equals(table.groupby("id").visit.max())


def test_a_gap_from_fiml_is_reported_only_where_there_is_one():
    study = Study(layers_table(200), **LAYERS)
    assert "agree within Monte Carlo error" in " ".join(repr(study.imputation()).split())
    moved = Study(layers_table(200), **LAYERS)
    moved.fit().estimates["estimate"] += 0.2
    assert "mi_differs" in [note.code for note in moved.impute().notes]


def test_imputation_runs_with_clusters_on_their_degrees_of_freedom():
    study = Study(layers_table().assign(site=np.arange(80) // 4), **LAYERS, cluster="site")
    assert 5 < row(study.compare().estimates, "y2", "arm[drug]", method="mi").df < 20


def test_imputation_reaches_the_posterior_when_most_values_are_censored():
    y = np.random.default_rng(0).normal(size=200)
    limit = np.quantile(y, 0.9).round(2)
    measured = y[y > limit]
    mean, sd = np.meshgrid(np.linspace(-5, 2, 300), np.geomspace(0.2, 5, 300))  # Jeffreys's prior is flat on this grid
    loglik = stats.norm.logpdf(measured[:, None, None], mean, sd).sum(axis=0)
    loglik += (len(y) - len(measured)) * stats.norm.logcdf(limit, mean, sd)
    exact = np.sqrt(np.cov(mean.ravel(), aweights=np.exp(loglik - loglik.max()).ravel(), ddof=0))
    table = pd.DataFrame({"y": [str(value) if value > limit else f"<{limit}" for value in y]})
    assert row(Study(table, outcomes="y").impute(300).estimates, "y", "mean").se == pytest.approx(exact, rel=0.15)


def test_chains_spread_out_fully_when_a_layer_is_measured_on_very_few():
    cheap, dear = np.random.default_rng(0).normal(size=(2, 5000))
    dear[25:] = np.nan
    imputed = Study(pd.DataFrame({"cheap": cheap, "dear": dear}), outcomes=["cheap", "dear"]).impute(100)
    assert row(imputed.estimates, "dear", "mean").se == pytest.approx(stats.sem(dear[:25]), rel=0.2)


@pytest.mark.parametrize("column", ["y1", "age"])
def test_chains_that_run_in_many_batches_are_all_pooled(column, monkeypatch):
    monkeypatch.setattr(sampler, "BATCH_NUMBERS", 1)
    monkeypatch.setattr(completed, "BATCH_NUMBERS", 1000)  # a few data sets at a time, and fewer at the end
    imputed = Study(lose(layers_table(), column), **LAYERS, covariance="unstructured").impute(7)
    own = imputed.analyse(lambda data: smf.ols("y2 ~ arm + age", data).fit()).table.loc["arm[T.drug]"]
    ours, names = row(imputed.estimates, "y2", "arm[drug]"), ["estimate", "se", "df", "monte_carlo_se"]
    assert ours[names].tolist() == pytest.approx(own[names].tolist())
