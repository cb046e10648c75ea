"""The examples that notebooks/layers.ipynb and notebooks/visits.ipynb teach, against answers worked by hand."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from tests.studies import row

NAN = np.nan
KNOWN = {"outcomes": ["rna", "protein"], "likelihood": "ml"}


def test_a_complete_record_and_a_single_layer_record():
    """Each record comes with its mirror image, which puts the fitted means at zero."""
    both = pd.DataFrame({"rna": [1, -1], "protein": [2, -2]})
    with_singles = pd.concat([both, pd.DataFrame({"rna": [1, -1]})])
    pair, four = (Study(t, covariance=[[1, 0.6], [0.6, 1]], **KNOWN).fit().loglik for t in (both, with_singles))
    assert np.exp(pair / 2) == pytest.approx(0.0261, abs=5e-5)
    assert np.exp((four - pair) / 2) == pytest.approx(0.2420, abs=5e-5)


def test_two_layer_means():
    table = pd.DataFrame({"rna": [1, 2, 3, 4, NAN], "protein": [2, 4, NAN, NAN, NAN]})
    estimates = Study(table, covariance=np.eye(2), **KNOWN).compare().estimates.set_index("method")
    assert estimates.loc["fiml", "estimate"].tolist() == pytest.approx([2.5, 3])
    assert estimates.loc["fiml", "se"].tolist() == pytest.approx([4**-0.5, 2**-0.5])
    assert estimates.loc["complete_case", "estimate"].tolist() == pytest.approx([1.5, 3])


def test_availability_that_depends_on_genotype():
    table = pd.DataFrame({"genotype": [0, 1, 2, 3], "rna": [1, 4, 4, 8], "protein": [2, 5, NAN, NAN]})
    comparison = Study(table, predictors="genotype", covariance=np.eye(2), **KNOWN).compare()
    for method, line in {"fiml": [1.1, 2.1], "complete_case": [1, 3]}.items():
        found = [row(comparison.estimates, "rna", term, method=method).estimate for term in ("Intercept", "genotype")]
        assert found == pytest.approx(line)
    assert any(note.code == "limited_range" and "protein" in note.message for note in comparison.notes)


def test_a_record_with_a_missed_visit():
    """The record (2, missing, 4), its mirror image about (1, 2, 3), and one value at the middle visit's mean."""
    table = pd.DataFrame({"id": [1, 1, 2, 2, 3], "visit": [1, 3, 1, 3, 2], "assay": [2, 4, 0, 2, 2]})
    covariance = [[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]]
    fit = Study(table, id="id", time="visit", outcomes="assay", covariance=covariance, likelihood="ml").fit()
    assert np.exp((fit.loglik + np.log(2 * np.pi) / 2) / 2) == pytest.approx(0.0773, abs=5e-5)
