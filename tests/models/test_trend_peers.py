"""The mixed model against lmerTest, pbkrtest and nlme. tests/peers/trend.R makes the data and the expected values."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from tests.cohorts import KEYS, PEERS, peer_table, row

EXPECTED = pd.read_csv(PEERS / "trend_expected.csv")
AS_LMER = KEYS | {"covariance": "random_slopes", "standard_errors": "expected"}
ROWS = {
    "armb": ("arm[b]", "0"),
    "armb:years": ("arm[b]", "(slope)"),
    "age:years": ("age", "(slope)"),
    "armb:change": ("arm[b]", "5 - 0"),
}
CASES = {
    "reml": {},
    "ml": {"likelihood": "ml"},
    "kenward_roger": {"standard_errors": "kenward_roger"},
    "intercept": {"covariance": "random_intercept"},
    "formula": {"predictors": None, "formula": "arm*years + age"},
    "block": {"block": "site"},
    "block_ml": {"block": "site", "likelihood": "ml"},
    "block_kenward_roger": {"block": "site", "standard_errors": "kenward_roger"},
    "singular": {"outcomes": ["flat"]},
    "spline": {"outcomes": ["w"], "predictors": ["arm"], "trend": {"spline": 3, "over": [0, 5]}},
    "by_arm": {"predictors": ["arm"], "covariance": None},
    "joint": {"outcomes": ["w", "y"], "predictors": ["arm"]},
}


@pytest.mark.parametrize("case", CASES)
def test_against_r(case):
    keys = AS_LMER | CASES[case]
    fit = Study(peer_table(), **keys).fit()
    expected = EXPECTED[EXPECTED.case == case]
    assert len(expected)
    for _, what, estimate, se, df in expected.itertuples(index=False):
        if what == "loglik":
            assert fit.loglik == pytest.approx(estimate, abs=1e-5)
        elif what == "F":
            assert fit.tests.statistic[0] == pytest.approx(estimate, rel=1e-4)
            assert fit.tests.denominator_df[0] == pytest.approx(df, rel=1e-3)
        else:
            ours = row(fit.estimates, *ROWS[what], keys["outcomes"][0])
            assert ours.estimate == pytest.approx(estimate, abs=1e-4 * se)
            assert ours.se == pytest.approx(se, rel=1e-4)
            assert np.isnan(df) or ours.df == pytest.approx(df, rel=1e-3)
    assert ("boundary" in [note.code for note in fit.notes]) == (case == "singular")
