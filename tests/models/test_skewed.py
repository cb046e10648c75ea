"""A skewed outcome varies more where it is higher, so by default its standard errors do not rest on normal theory."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fimlreport import Study
from tests.studies import row

KEYS = {"outcomes": ["rna", "protein"], "predictors": ["group"]}


def logs(seed, n=400):
    """RNA and protein correlate 0.6, and protein is lost where RNA is high."""
    rng = np.random.default_rng(seed)
    rna, own = rng.standard_normal((2, n))
    protein = pd.Series(0.7 * (0.6 * rna + 0.8 * own)).mask(rng.random(n) < expit(-1 + 1.2 * rna))
    return pd.DataFrame({"group": np.repeat(["a", "b"], n // 2), "rna": rna, "protein": protein})


def is_robust(table, **keys):
    results = json.loads(Study(table, **KEYS, methods=["fiml"], **keys).table_files()["results.json"])
    return results["fits"]["fiml"]["robust_errors"]


@pytest.mark.parametrize("sign", [1, -1])
def test_errors_are_robust_for_a_skewed_outcome_and_not_for_its_log(sign):
    table = logs(0)
    skewed = table.assign(protein=sign * np.exp(table.protein))
    assert is_robust(skewed)
    assert not is_robust(table)
    assert not is_robust(skewed, covariance_by="group")


def test_the_standard_error_matches_the_spread_of_a_lognormal_outcomes_estimates():
    tables = (table.assign(protein=np.exp(table.protein)) for table in map(logs, range(150)))
    rows = pd.DataFrame(row(Study(table, **KEYS).headline().estimates, "protein", "group[b]") for table in tables)
    assert np.sqrt((rows.se**2).mean()) == pytest.approx(rows.estimate.std(), rel=0.12)


def test_a_correlation_of_lognormal_values_is_covered_as_normal_theory_would_not():
    rng = np.random.default_rng(0)
    truth = np.expm1(0.49 * 0.6) / np.expm1(0.49)
    covered = []
    for _ in range(80):
        values = np.exp(0.7 * rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 200))
        study = Study(pd.DataFrame(values, columns=["x", "y"]), outcomes=["x", "y"], methods=["fiml"])
        found = study.correlations().estimates.iloc[0]
        covered.append(found.ci_low < truth < found.ci_high)
    assert np.mean(covered) > 0.88
