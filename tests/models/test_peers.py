"""Against mmrm and lavaan on a simulated trial. peers/expected.R made the expected values."""

from pathlib import Path

import pandas as pd
import pytest

from fimlreport import Study
from tests.studies import row

PEERS = Path(__file__).parents[1] / "peers"
EXPECTED = pd.read_csv(PEERS / "expected.csv", comment="#", index_col="case")
MMRM = {"formula": "arm*week + age", "covariance": "unstructured", "standard_errors": "expected"}
LAVAAN = {
    "predictors": ["arm", "age"],
    "covariance": "unstructured",
    "likelihood": "ml",
    "degrees_of_freedom": "normal",
}
STRUCTURES = {"cs": "compound_symmetry", "ar1": "ar1", "toep": "toeplitz", "ad": "ante_dependence"}
CASES = {
    "us": MMRM,
    **{case: MMRM | {"covariance": name} for case, name in STRUCTURES.items()},
    **{f"{case}h": MMRM | {"covariance": f"{name}_heterogeneous"} for case, name in STRUCTURES.items()},
    "sp_exp": MMRM | {"covariance": "spatial_exponential"},
    "ml": MMRM | {"likelihood": "ml"},
    "us_by_arm": MMRM | {"covariance_by": "arm"},
    "ar1_by_arm": MMRM | {"covariance_by": "arm", "covariance": "ar1"},
    "kenward_roger": MMRM | {"standard_errors": "kenward_roger"},
    "time_varying": MMRM | {"formula": "arm*week + dose"},
    "lavaan_ML": LAVAAN,
    "lavaan_MLR": LAVAAN | {"standard_errors": "sandwich"},
}


@pytest.mark.parametrize("case", EXPECTED.index)
def test_agrees_with_the_peer(case):
    fit = Study(PEERS / "visits.csv", id="id", time="week", outcomes="y", **CASES[case]).fit()
    effect, expected = row(fit.estimates, "y", "arm[drug]", "12"), EXPECTED.loc[case]
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-4)
    assert effect.estimate == pytest.approx(expected.estimate, abs=1e-3 * expected.se)
    assert [effect.se, effect.df] == pytest.approx([expected.se, expected.df], rel=1e-3)
    if not case.startswith("lavaan"):
        joint = fit.tests.set_index("test").loc["arm by visit"]
        assert [joint.statistic, joint.denominator_df] == pytest.approx([expected.f, expected.f_df], rel=2e-3)
