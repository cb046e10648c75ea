"""An incomplete predictor under a formula that shares its effect between visits."""

import numpy as np
import pytest

from fimlreport import Study
from tests.studies import row, visits_table

KEYS = {"id": "id", "time": "visit", "outcomes": "y", "formula": "arm*visit + age"}


def test_with_next_to_nothing_missing_it_is_the_mixed_model():
    table = visits_table(300)
    kept, whole = (
        Study(t, **KEYS).fit().estimates for t in (table.assign(age=table.age.where(table.id != "P0000")), table)
    )
    for key in (("age",), ("arm[drug]", "V4")):
        found, expected = row(kept, "y", *key), row(whole, "y", *key)
        assert found.n == 300
        assert found.estimate == pytest.approx(expected.estimate, abs=0.2 * expected.se)
        assert found.se == pytest.approx(expected.se, rel=0.02)


def test_it_recovers_a_slope_that_dropping_them_biases():
    table = visits_table(3000, 3).assign(y=lambda t: t.y + 0.08 * t.age)
    high = table.id.isin(table.query("visit == 'V1' and y > 10.5").id)
    study = Study(table.assign(age=table.age.where(~high)), **KEYS)
    kept, dropped = (row(s.fit().estimates, "y", "age") for s in (study, study.replace(incomplete_predictors="drop")))
    assert abs(kept.estimate - 0.1) < 3 * kept.se
    assert abs(dropped.estimate - 0.1) > 6 * dropped.se
    assert np.isnan(study.fit().loglik)
