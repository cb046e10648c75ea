import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from fimlreport.analysis.reuse import derived
from tests.studies import layers_table

TABLE = layers_table(300)
COUNTS = TABLE.assign(y1=np.random.default_rng(0).poisson(1, 300), y2=(TABLE.y2 > 6.5).where(TABLE.y2.notna()) * 1.0)
CASES = {
    "groups with their own slopes": (TABLE, {"predictors": ["arm", "age"]}, {"confidence": 0.8}),
    "counts": (COUNTS, {}, {"degrees_of_freedom": "normal"}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_reused_fit_gives_the_numbers_of_a_fresh_one(name):
    table, keys, change = CASES[name]
    earlier = Study(table, outcomes=["y1", "y2"], methods=["fiml"], **keys)
    assert len(earlier.analysis.estimates)
    fresh = earlier.replace(**change)
    pd.testing.assert_frame_equal(derived(earlier.analysis, fresh.spec).estimates, fresh.analysis.estimates)
