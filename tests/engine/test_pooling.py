import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimlreport import InputError, pool
from fimlreport.engine.inference.rubin import imputations_needed

FIRST, SECOND = [0.2, 0.3, 0.4, 0.5, 0.6], [1, 0.7, 1.1, 0.9, 1.3]
BOTH, COVARIANCES = pd.DataFrame({"a": FIRST, "b": SECOND}), np.tile([[0.04, 0.01], [0.01, 0.09]], (5, 1, 1))


def test_the_worked_example():
    pooled = pool(FIRST, [0.04] * 5)
    assert (pooled.estimate, pooled.within, pooled.between, pooled.total) == pytest.approx((0.40, 0.04, 0.025, 0.070))
    assert pooled.se == pytest.approx(0.2646, abs=5e-5)
    assert pooled.share_missing == pytest.approx(3 / 7)
    assert pooled.df == pytest.approx(4 * (7 / 3) ** 2)
    assert pooled.monte_carlo_se == pytest.approx(0.005**0.5)


def test_small_sample_df_are_those_of_mice():
    pooled = pool(FIRST, [0.04] * 5, df=50)  # mice 3.19, pool.scalar
    assert (pooled.df, pooled.fraction_missing_information) == pytest.approx((12.1520095310, 0.5039975389))


@pytest.mark.parametrize(
    ("complete", "df", "p"), [(np.inf, 22.25619832, 0.03297000659), (50, 12.31737499, 0.0460496197)]
)
def test_d1_is_that_of_mitml(complete, df, p):
    test = pool(BOTH, COVARIANCES, complete).joint_test()
    assert (test.statistic, test.denominator_df, test.p_value) == pytest.approx((3.993115323, df, p))


def test_terms_are_matched_by_name():
    rows = [row if place % 2 else row[::-1] for place, row in BOTH.iterrows()]
    table = pool(rows, [pd.Series({"a": 0.04, "b": 0.09})] * 5).table
    assert table.loc["a", ["estimate", "total"]].tolist() == pytest.approx([0.4, 0.07])


@given(st.integers(0, 1000), st.floats(1e-6, 1e6), st.floats(3, 1000))
def test_units_and_order_change_nothing(seed, unit, df):
    rng = np.random.default_rng(seed)
    estimates, variances = rng.normal(size=8), rng.uniform(0.5, 2, 8)
    plain, scaled = pool(estimates, variances, df), pool(unit * estimates[::-1], unit**2 * variances, df)
    assert (scaled.se / unit, scaled.df, scaled.p_value) == pytest.approx((plain.se, plain.df, plain.p_value))
    assert plain.df < df


def test_identical_imputations_keep_the_complete_df():
    assert pool([0.1] * 3, [1] * 3, df=12).df == pytest.approx(12)


@pytest.mark.parametrize(("estimates", "variances"), [([1], [1]), ([1, 2], [1]), ([1, 2], [1, -1]), (["a", 1], [1, 1])])
def test_bad_input_is_refused(estimates, variances):
    with pytest.raises(InputError):
        pool(estimates, variances)


def test_the_number_of_imputations_follows_the_quadratic_rule():
    # The upper limit for a half, from 20, is expit(0.6198) = 0.6502; and 1 + 200 * 0.6502^2 = 85.5.
    assert [imputations_needed(share) for share in (0, 0.5)] == [20, 86]
