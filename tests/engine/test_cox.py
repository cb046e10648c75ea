import numpy as np
import pytest

from fimlreport.engine.regression.cox import cox_residuals


def test_score_residuals_with_ties_are_those_of_r():
    """From survival: residuals(coxph(Surv(time, event) ~ x, init = 0.4, iter.max = 0), "score")."""
    x = np.array([[0.5], [-1], [2], [0], [1], [-2], [-0.5]])
    time, event = np.array([1, 2, 2, 2, 3, 4, 4]), np.array([1, 1, 1, 0, 0, 1, 1])
    expected = [-0.068295, -1.111755, 0.290242, 0.239709, -0.342382, 0.24724, 0.2335]
    assert cox_residuals(x, time, event, np.array([0.4]))[0].ravel() == pytest.approx(expected, abs=1e-6)
