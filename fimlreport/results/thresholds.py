"""The rules by which a report calls something more than chance."""

import pandas as pd
from scipy.special import bdtr, ndtr, stdtrit

from fimlreport.engine.arrays import Array
from fimlreport.results.sensitivity import TwoGroupMap

SIGNIFICANCE = 0.05  # of a diagnostic test
BEYOND_CHANCE = 3  # standard errors
WITH_VALUE = 0.3  # the correlation with a value from which a column is suggested as an auxiliary
WITH_ABSENCE = 0.15  # and that with the value's absence


def bonferroni(p_values: "pd.Series[float]") -> "pd.Series[float]":
    """Multiply each p-value by the number of tests that have one, up to 1."""
    return (p_values * p_values.count()).clip(upper=1)


def standing_out(tests: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose `p_value` is under `SIGNIFICANCE` by Bonferroni's rule."""
    return tests[bonferroni(tests["p_value"]) < SIGNIFICANCE]


def suggested_auxiliaries(candidates: pd.DataFrame, participants: int) -> list[str]:
    """Return the columns that go with both a value and its absence. Each correlation is the largest of several."""
    chance = BEYOND_CHANCE / participants**0.5
    with_value = candidates["with_value"] >= max(WITH_VALUE, chance)
    return list(candidates.loc[with_value & (candidates["with_absence"] >= max(WITH_ABSENCE, chance)), "column"])


def falls_short(performance: pd.DataFrame, level: float, tried: int = 1) -> "pd.Series[bool]":
    """Say whether each `coverage` is under `level`, by the binomial's own tail, as replicates may be few.

    Bonferroni's rule allows for the number of effects that were `tried`.
    """
    held = (performance["coverage"] * performance["estimable"]).round()
    return pd.Series(bdtr(held, performance["estimable"], level) * tried < ndtr(-BEYOND_CHANCE), performance.index)


def in_half_widths(surface: TwoGroupMap, axis: Array) -> Array:
    """Return each estimate (second, first) over half its interval's width. Beyond -1 and 1 it excludes zero."""
    estimate, se = surface.moments(axis, axis)
    half_widths: Array = se * stdtrit(surface.first.row.df, (1 + surface.first.panel.spec.confidence) / 2)
    return estimate / half_widths
