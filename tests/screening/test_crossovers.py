"""In a screen of a crossover, every method compares participants with themselves."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fimlreport import Screen
from fimlreport.display.contents import sections_of

KEYS = {"id": "id", "time": "period", "outcomes": ["g*"], "predictors": ["treatment", "age"]}


def crossover(n=24, periods=2, features=60, effect=1.0):
    rng = np.random.default_rng(0)
    who, period = np.divmod(np.arange(n * periods), periods)
    drug = (who + period) % 2
    y = 10 + 1.5 * rng.normal(size=(n, features))[who] + 0.5 * rng.normal(size=(len(who), features))
    y += (effect * drug + 0.3 * period)[:, None]
    table = pd.DataFrame({"id": who, "period": period, "treatment": np.where(drug, "drug", "control")})
    return table.assign(age=rng.normal(50, 9, n)[who]), pd.DataFrame(y).add_prefix("g")


def averages(screen, method):
    return screen.estimates.query("method == @method and time == '(average)' and term == 'treatment[drug]'")


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("periods", [2, 3])
def test_available_cases_are_least_squares_with_an_intercept_for_each_participant(periods):
    table, values = crossover(periods=periods, features=5)
    table = table.join(values.mask(np.random.default_rng(1).random(values.shape) < 0.15))
    ours = averages(Screen(table, **KEYS, moderate=False), "available_case")
    assert len(ours) == 5
    for row in ours.itertuples():
        fit = smf.ols(f"{row.outcome} ~ treatment + age*C(period) + C(id)", table).fit()
        theirs = fit.params["treatment[T.drug]"], fit.bse["treatment[T.drug]"], fit.df_resid
        assert (row.estimate, row.se, row.df) == pytest.approx(theirs, rel=1e-5)


def test_with_a_limit_the_censored_comparison_within_participants_leads():
    table, values = crossover(n=40, features=200)
    screen = Screen(table.join(values), **KEYS, detection_limit={"g*": 10})
    assert set(screen.hits.method) == {"censored"}
    censored, as_missing = (averages(screen, method) for method in ("censored", "fiml"))
    assert censored.estimate.mean() == pytest.approx(1, abs=0.06)
    assert ((censored.ci_low < 1) & (censored.ci_high > 1)).mean() > 0.9
    assert as_missing.estimate.mean() < 0.9
    assert "could not be" not in "".join(repr(getattr(screen, each.name)()) for each in sections_of(screen.spec))
