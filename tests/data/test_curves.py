"""A spline or a polynomial of a predictor in `formula`."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from fimlreport import InputError, Screen, Study

KEYS = {"id": "id", "outcomes": ["y"]}


def bent(n=200, seed=0):
    """The drug goes to the young and the old, whose outcome is higher, and does nothing."""
    rng = np.random.default_rng(seed)
    z = rng.uniform(-2, 2, n)
    arm = np.where(rng.random(n) < 0.15 + 0.35 * np.abs(z), "drug", "control")
    y = z**2 + z / 2 + rng.normal(0, 0.5, n)
    return pd.DataFrame({"id": range(n), "arm": arm, "age": 2000 + 10 * z, "y": y})


def basis(function, age, at):
    if function == "poly":
        return np.vander((at - 2000) / 10, 4)
    return CubicSpline(np.quantile(age, np.linspace(0, 1, 4)), np.eye(4), bc_type="natural")(at)


@pytest.mark.parametrize(
    ("call", "function"), [("ns(age, 3)", "ns"), ("spline(`age`,df=3)", "ns"), ("poly(age, 3)", "poly")]
)
def test_effects_are_those_of_least_squares_on_another_basis(call, function):
    table = bent()
    x = np.column_stack([table.arm == "drug", basis(function, table.age, table.age)])
    beta, squares = np.linalg.lstsq(x, table.y, rcond=None)[:2]
    covariance = np.linalg.inv(x.T @ x) * squares / (len(x) - 5)
    quartiles = np.quantile(table.age, [0.25, 0.75])
    slope = np.append(0, np.diff(basis(function, table.age, quartiles), axis=0) / np.ptp(quartiles))
    for focus, term, contrast in (("arm", "arm[drug]", np.eye(5)[0]), ("age", "age", slope)):
        study = Study(table, **KEYS, formula=f"arm + {call}", focus=focus, covariance="unstructured")
        rows = study.compare().estimates.set_index("term").loc[term]
        assert len(rows) >= 3
        np.testing.assert_allclose(rows.estimate, contrast @ beta, rtol=1e-6)
        np.testing.assert_allclose(rows.se, np.sqrt(contrast @ covariance @ contrast), rtol=1e-6)


def test_imputation_keeps_the_curve_where_its_predictor_is_incomplete():
    table = bent(400)
    whole = Study(table, **KEYS, formula="arm + poly(age, 2)").headline().estimates.set_index("term")
    lost = np.random.default_rng(1).random(400) < np.where(table.y > 1.5, 0.5, 0.1)
    table = table.assign(age=table.age.mask(lost))
    found = Study(table, **KEYS, formula="arm + poly(age, 2)").headline().estimates.set_index("term")
    assert set(found.method) == {"mi"}
    assert abs(found.estimate["arm[drug]"] - whole.estimate["arm[drug]"]) < 2 * whole.se["arm[drug]"]
    bend = found.estimate["poly(age)[2]"] / table.age.var(ddof=0)
    assert bend == pytest.approx(0.01, rel=0.1)


def test_a_screen_takes_the_same_curve():
    table = bent().assign(g1=lambda t: t.y, g2=bent(seed=1).y)
    keys = {"id": "id", "formula": "arm + ns(age, 3)"}
    screen = Screen(table, **keys, outcomes=["g*"]).estimates.query("feature == 'g1' and term == 'arm[drug]'")
    study = Study(table, **keys, outcomes=["g1"]).fit().estimates.query("term == 'arm[drug]'")
    np.testing.assert_allclose(screen.estimate, study.estimate.item())


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("ns(age, 3) + arm:age", "age in two forms"),
        ("ns(arm, 2)", "holds categories"),
        ("poly(age, 40)", "from 1 to 10"),
        ("poly(two, 2)", "needs 3 different values"),
        ("ns(tied, 3)", "knots coincide"),
        ("ns(age, 1 + 2)", "takes only column names"),
        ("ns(print(1), 3)", "takes only column names"),
        ("arm + I(age^2)", r"poly\(age, 2\)"),
    ],
)
def test_faults_are_named(formula, said):
    table = bent().assign(two=np.arange(200) % 2, tied=np.maximum(np.arange(200), 150))
    with pytest.raises(InputError, match=said):
        Study(table, **KEYS, formula=formula)
