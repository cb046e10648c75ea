import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fimlreport import InputError, Screen
from fimlreport.display.contents import SCREEN_SECTIONS
from tests.cohorts import KEYS, cohort, row

SCREEN = KEYS | {"outcomes": ["g*"]}


def features(count=40, n=60, effects=4, seed=0):
    """The first `effects` features have slopes that differ by arm. A tenth of the values are missing."""
    rng = np.random.default_rng(seed)
    table = cohort(n).drop(columns="y")
    who = pd.factorize(table.id)[0]
    level, slope = rng.normal(size=(2, n, count))[:, who]
    slope = 0.3 * slope + 0.8 * np.outer(table.arm == "drug", np.arange(count) < effects)
    values = 10 + level + slope * table[["years"]].to_numpy() + rng.normal(0, 0.5, level.shape)
    values = pd.DataFrame(np.where(rng.random(values.shape) < 0.1, np.nan, values)).add_prefix("g")
    return table.join(values).sample(frac=1, random_state=0)


@pytest.mark.parametrize("keys", [{}, {"standard_errors": "kenward_roger"}, {"covariance": "random_intercept"}])
def test_unmoderated_features_are_their_own_studies(keys):
    screen = Screen(features(), **SCREEN, **keys, moderate=False)
    for name in ("g0", "g17"):
        study = screen.feature(name).compare().estimates
        for method in ("fiml", "available_case"):
            ours, theirs = (row(each, outcome=name, method=method) for each in (screen.estimates, study))
            assert (ours.estimate, ours.se, ours.df, ours.n) == pytest.approx(
                (theirs.estimate, theirs.se, theirs.df, theirs.n), rel=1e-4
            )


def test_it_finds_the_effects_and_the_other_p_values_are_uniform():
    screen = Screen(features(1500, n=30, effects=20), **SCREEN)
    assert {f"g{place}" for place in range(20)} >= set(screen.hits.feature[:15])
    null = screen.estimates.query("method == 'fiml' and term == 'arm[drug]' and time == '(slope)'").p_value[20:]
    assert 0.035 < (null < 0.05).mean() < 0.065


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"trend": {"spline": 2}},
        {"predictors": None},
        {"predictors": None, "formula": "arm*years + age"},
        {"predictors": ["arm", "ward"], "explain_by": ["ward"]},
    ],
)
def test_every_section_is_made(keys):
    table = features().assign(g38=1.0, g39=np.nan, ward=lambda t: np.where(t.id == "P0003", "solo", "main"))
    screen = Screen(table, **SCREEN | keys)
    text = " ".join(" ".join(repr(getattr(screen, section.name)()) for section in SCREEN_SECTIONS).split())
    assert "could not be" not in text
    assert "linear mixed model" in text
    assert screen.features.status.tolist() == ["ok"] * 38 + ["not estimable"] * 2
    assert screen.table_files()


def test_the_methods_name_a_predictor_that_changes():
    table = features().assign(plate=lambda t: np.where(t.index % 3, "A", "B"))
    screen = Screen(table, **SCREEN | {"predictors": ["arm", "plate"]})
    assert "adjusted for plate at that visit" in " ".join(repr(screen.methods()).split())


def drifting_sites(count, sites=12, size=8):
    """Whole sites are in one arm, which has no effect. Each site has a level and a slope of its own."""
    rng = np.random.default_rng(3)
    who, years = np.divmod(np.arange(sites * size * 4), 4)
    site = who // size
    level, slope = rng.normal(size=(2, sites * size, count))[:, who] + rng.normal(size=(2, sites, count))[:, site]
    values = 10 + level + 0.3 * slope * years[:, None] + rng.normal(0, 0.5, level.shape)
    table = pd.DataFrame({"id": who, "years": years, "site": site, "arm": np.where(site % 2, "drug", "control")})
    return table.join(pd.DataFrame(values).add_prefix("g"))


def test_sites_that_drift_apart_are_compared_as_their_own_slopes_would_be():
    table = drifting_sites(12)
    screen = Screen(table, **SCREEN | {"predictors": ["arm"]}, block="site", moderate=False)
    slopes = table.groupby("site")[["years", "g0"]].apply(lambda own: stats.linregress(own.years, own.g0).slope)
    expected = stats.ttest_ind(slopes[1::2], slopes[::2])
    found = [row(screen.estimates, outcome="g0", method=method) for method in ("fiml", "available_case")]
    for each in (*found, row(screen.feature("g0").fit().estimates, outcome="g0")):
        assert (each.estimate / each.se, each.df) == pytest.approx((expected.statistic, expected.df), rel=1e-3)
    assert "took only the blocks as independent" in " ".join(repr(screen.methods()).split())


def test_an_arm_that_is_left_with_one_site_borrows_the_drift_of_the_others():
    table = drifting_sites(30)
    table.loc[(table.arm == "drug") & (table.site > 1), "g0"] = np.nan
    table.loc[table.site > 1, "g1"] = np.nan
    keys = SCREEN | {"predictors": ["arm"], "block": "site"}
    slopes = table.groupby("site")[["years", "g0"]].apply(lambda own: stats.linregress(own.years, own.g0).slope)
    expected = stats.ttest_ind([slopes[1]], slopes[::2])
    plain, moderated = (Screen(table, **keys, moderate=moderate).estimates for moderate in (False, True))
    for method in ("fiml", "available_case"):
        ours = row(plain, outcome="g0", method=method)
        assert (ours.estimate / ours.se, ours.df) == pytest.approx((expected.statistic, expected.df), rel=1e-3)
        assert np.isnan(row(moderated, outcome="g1", method=method).p_value)
        assert row(moderated, outcome="g2", method=method).df > 10


def test_sites_that_drift_apart_give_no_false_hits():
    table = drifting_sites(800)
    lost = np.random.default_rng(0).random((len(table), 800)) < 0.15
    screen = Screen(table.mask(np.pad(lost, ((0, 0), (4, 0)))), **SCREEN | {"predictors": ["arm"]}, block="site")
    null = screen.estimates.query("term == 'arm[drug]' and time == '(slope)'")
    assert (null.p_value < 0.05).groupby(null.method).mean().tolist() == pytest.approx([0.05, 0.05], abs=0.02)
    assert screen.hits.empty


def test_what_a_screen_of_trends_lacks_is_refused():
    with pytest.raises(InputError, match="'methods: complete_case' with 'trend'"):
        Screen(features(), **SCREEN, methods=["complete_case"])
    table = features().astype({"g1": object})
    table.loc[0, "g1"] = "<7"
    with pytest.raises(InputError, match="values beyond a limit"):
        Screen(table, **SCREEN)
