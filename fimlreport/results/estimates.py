"""The one table that every method returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from fimlreport.data.panel import Panel
from fimlreport.data.variables import LOG_BASES
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.notes import Note

Label = tuple[str, str, str]  # outcome, time, term
KEYS = ["outcome", "time", "term"]


@dataclass(frozen=True)
class MethodResult:
    """What a method returns: its rows of the estimates, its notes, and the facts of its fit."""

    estimates: pd.DataFrame
    notes: tuple[Note, ...] = ()
    facts: dict[str, Any] = field(default_factory=dict)  # this method's entry under `fits` in results.json


def interval(estimate: Array, se: Array, df: Array, confidence: float) -> tuple[Array, Array, Array]:
    """Return the t interval's ends, and the two-sided p-value for zero. Infinite df give the normal ones."""
    distinct, places = np.unique(df, return_inverse=True)  # the quantile is dear, and least squares has few df
    half = stdtrit(distinct, (1 + confidence) / 2)[places] * se
    return estimate - half, estimate + half, 2 * stdtr(df, -np.abs(estimate / se))


def proportion_interval(proportion: Array, se: Array, half_width: Array) -> tuple[Array, Array]:
    """Return Wilson's interval at the sample size that would give this standard error (Korn and Graubard 1998).

    `half_width` is that of the t interval, whose quantile it keeps.
    """
    # With one event a proportion equals its standard error. Nearer the edge it says nothing of the sample size.
    inside = np.minimum(np.maximum(np.minimum(proportion, 1 - proportion), se), 0.5)
    # This is the quantile's square over the sample size. Past the cap, the interval is all of 0 to 1.
    weight = np.minimum(half_width, 1e6) ** 2 / (inside * (1 - inside))
    centre = (proportion + weight / 2) / (1 + weight)
    half = np.sqrt(weight * proportion * (1 - proportion) + weight**2 / 4) / (1 + weight)
    return np.clip(centre - half, 0, proportion), np.clip(centre + half, proportion, 1)


def _is_proportion(panel: Panel, labels: Sequence[Label]) -> Mask:
    """Mark the means of binary outcomes, at a visit or averaged over visits. A change is no proportion."""
    if panel.spec.baseline:
        return np.zeros(len(labels), bool)
    return np.array(
        [
            outcome in panel.events
            and panel.term_named(term).kind == "mean"
            and panel.time_named(time).kind in ("visit", "average")
            for outcome, time, term in labels
        ]
    )


def _largest_differences(panel: Panel, labels: Sequence[Label]) -> Array:
    """Return how far from zero each row could be, if it compares two levels' proportions, or else infinity."""
    largest = np.full(len(labels), np.inf)
    for place, (outcome, time, term) in enumerate(labels):
        meaning = panel.term_named(term)
        compares_levels = meaning.kind == "effect" and [each.level is not None for each in meaning.factors] == [True]
        if outcome in panel.events and compares_levels:
            largest[place] = 2 if panel.time_named(time).kind == "change" else 1
    return largest


def _within_bounds(
    panel: Panel, labels: Sequence[Label], estimate: Array, se: Array, low: Array, high: Array
) -> tuple[Array, Array, Array]:
    """Return the estimates and their intervals' ends, kept to what proportions and their differences can be."""
    if (shares := _is_proportion(panel, labels)).any():
        estimate = np.where(shares, np.clip(estimate, 0, 1), estimate)
        low[shares], high[shares] = proportion_interval(estimate[shares], se[shares], (high - low)[shares] / 2)
    largest = _largest_differences(panel, labels)
    is_possible = np.abs(estimate) <= largest  # an effect at a covariate's far-off zero need not be
    low, high = (np.where(is_possible, np.clip(end, -largest, largest), end) for end in (low, high))
    return estimate, low, high


def estimates_table(
    panel: Panel,
    method: str,
    labels: Sequence[Label] | NDArray[np.object_],
    *,
    estimate: Array,
    variance: Array,
    df: Array,
    n: Index | int,
    n_observed: Index,
    fraction_missing_information: Array | float = np.nan,
    tested: tuple[Array, Array, Array] | None = None,
    **further: Array,
) -> pd.DataFrame:
    """Return a method's rows of estimates.csv. An outcome on a log scale adds the ratio that each row stands for.

    The `labels` may be an array (rows, 3). `tested` has the intervals' ends and the p-values, where those are not the
    t test's.
    """
    outcomes, times, terms = np.asarray(labels, object).T
    if panel.withheld:
        hidden = panel.hides(method, list(zip(outcomes, times, terms, strict=True)))
        further = further | {"withheld": (hidden & ~np.isnan(estimate)).astype(object)}
        estimate, variance, df = (np.where(hidden, np.nan, each) for each in (estimate, variance, df))
    se = np.sqrt(variance)
    df = np.maximum(df, 1)  # an approximation that gives under one df has broken down
    if tested is None:
        low, high, p_value = interval(estimate, se, df, panel.spec.confidence)
    else:
        low, high, p_value = (np.where(np.isnan(estimate), np.nan, each) for each in tested)
    if panel.events:
        estimate, low, high = _within_bounds(
            panel, list(zip(outcomes, times, terms, strict=True)), estimate, se, low, high
        )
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
