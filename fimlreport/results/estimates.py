"""The one table that every method returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index
from fimlreport.notes import Note

Label = tuple[str, str, str]  # outcome, time, term
KEYS = ["outcome", "time", "term"]
LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class MethodResult:
    estimates: pd.DataFrame
    notes: tuple[Note, ...] = ()
    facts: dict[str, Any] = field(default_factory=dict)  # this method's entry under `fits` in results.json


def interval(estimate: Array, se: Array, df: Array, confidence: float) -> tuple[Array, Array, Array]:
    """The t interval's ends, and the two-sided p-value for zero. Infinite df give the normal ones."""
    distinct, places = np.unique(df, return_inverse=True)  # the quantile is dear, and least squares has few df
    half = stdtrit(distinct, (1 + confidence) / 2)[places] * se
    return estimate - half, estimate + half, 2 * stdtr(df, -np.abs(estimate / se))


def estimates_table(
    panel: Panel,
    method: str,
    labels: Sequence[Label],
    *,
    estimate: Array,
    variance: Array,
    df: Array,
    n: Index | int,
    n_observed: Index,
    fraction_missing_information: Array | float = np.nan,
    **further: Array,
) -> pd.DataFrame:
    """The rows of estimates.csv. An outcome on a log scale adds the ratio that each row stands for."""
    outcomes, times, terms = zip(*labels, strict=True)
    if panel.withheld:
        hidden = panel.hides(method, labels)
        estimate, variance, df = (np.where(hidden, np.nan, each) for each in (estimate, variance, df))
    se = np.sqrt(variance)
    low, high, p_value = interval(estimate, se, df, panel.spec.confidence)
    columns = {
        "method": method,
        "outcome": outcomes,
        "time": times,
        "term": terms,
        "estimate": estimate,
        "se": se,
        "df": df,
        "ci_low": low,
        "ci_high": high,
        "p_value": p_value,
        "n": n,
        "n_observed": n_observed,
        "fraction_missing_information": fraction_missing_information,
    }
    bases = {
        name: LOG_BASES[how] for name, how in zip(panel.outcomes, panel.transforms, strict=True) if how in LOG_BASES
    }
    if bases:
        base = np.array([bases.get(outcome, np.nan) for outcome in outcomes])
        with np.errstate(over="ignore"):
            further = {"ratio": base**estimate, "ratio_ci_low": base**low, "ratio_ci_high": base**high} | further
    return pd.DataFrame(columns | further)
