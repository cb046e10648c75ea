"""The residuals' shape and spread."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fimlreport.data.binning import SMALLEST_CELL, bin_means, quantile_bins
from fimlreport.data.panel import Panel
from fimlreport.data.validation.values import log_advice, log_for
from fimlreport.data.variables import SKEWED, skewness
from fimlreport.engine.arrays import Array, diagonal
from fimlreport.models.joint import JointModel
from fimlreport.notes import Note, listed, warning

STRONGLY_SKEWED = 1.5
HEAVY = 2.0  # the excess kurtosis past which residuals are far from normal


def standardised(model: JointModel, residuals: Array) -> Array:
    """Scale the residuals by their SD, less each slot's mean: those measured may be a selected group under MAR."""
    centres = np.nansum(residuals, axis=0) / np.maximum(model.used.sum(axis=0), 1)
    return np.asarray((residuals - centres) / np.sqrt(np.abs(diagonal(model.covariances)))[model.group])


def residual_summaries(
    panel: Panel, residuals: Array, fitted: Array
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return three tables of the residuals: their shape, their normal quantiles, and their bins by fitted value."""
    shape = []
    quantiles = []
    binned = []
    count = len(panel.outcomes)
    for outcome, own, means in zip(
        panel.outcomes, np.split(residuals, count, axis=1), np.split(fitted, count, axis=1), strict=True
    ):
        values = own[~np.isnan(own)]
        means = means[~np.isnan(own)]
        n = len(values)
        if n < 3 * SMALLEST_CELL or panel.scale_of(outcome) == "binary":
            continue
        squares = (values - values.mean()) ** 2
        shape.append(
            (outcome, n, skewness(values), (squares**2).mean() / squares.mean() ** 2 - 3, (np.abs(values) > 4).sum())
        )
        normal = ndtri((np.arange(n) + 0.5) / n)
        # Bins are even on the normal scale, so that the tails show, and hold at least the smallest cell.
        starts = np.searchsorted(normal, np.linspace(normal[0], normal[-1], 26)[:-1]) // SMALLEST_CELL * SMALLEST_CELL
        bins = np.searchsorted(np.unique(starts[starts <= n - SMALLEST_CELL]), np.arange(n), side="right") - 1
        quantiles += [
            (outcome, *point) for point in zip(bin_means(bins, normal), bin_means(bins, np.sort(values)), strict=True)
        ]
        bins = quantile_bins(np.round((means - means.mean()) / (means.std() or 1), 6), 6)
        centres = bin_means(bins, values)
        spreads = np.sqrt(bin_means(bins, (values - centres[bins]) ** 2))
        points = zip(bin_means(bins, means), np.bincount(bins), centres, spreads, strict=True)
        binned += [(outcome, *point) for point in points if point[1] >= SMALLEST_CELL]
    return (
        pd.DataFrame(shape, columns=["outcome", "n", "skewness", "excess_kurtosis", "beyond_4_sd"]),
        pd.DataFrame(quantiles, columns=["outcome", "normal", "residual"]),
        pd.DataFrame(binned, columns=["outcome", "fitted", "n", "mean", "sd"]),
    )


def _skewed(shape: pd.DataFrame, least: float) -> "pd.Series[bool]":
    """Mark the outcomes that are skewed by more than `least`, and by more than chance gives at their sample size."""
    return shape["skewness"].abs().gt(np.maximum(least, 4 * np.sqrt(6 / shape["n"].astype(float))))


def far_from_normal(shape: pd.DataFrame) -> list[str]:
    """Return the outcomes whose residuals are skewed or heavy-tailed enough to call for a bootstrap."""
    heavy = shape["excess_kurtosis"] > np.maximum(HEAVY, 5 * np.sqrt(24 / shape["n"].astype(float)))
    return list(shape.loc[_skewed(shape, SKEWED) | heavy, "outcome"])


def shape_notes(panel: Panel, shape: pd.DataFrame) -> Iterator[Note]:
    """Warn of strongly skewed outcomes, bar counts and scores, whose standard errors allow for their skew."""
    skewed = shape.loc[_skewed(shape, STRONGLY_SKEWED), "outcome"]
    skewed = skewed[skewed.map(panel.scale_of) == "continuous"]
    wants_log = dict[str, str]()
    others = list[str]()
    for outcome in skewed[~skewed.isin(panel.unlogged)]:
        place = panel.outcomes.index(outcome)
        values = np.split(panel.y, len(panel.outcomes), axis=1)[place]
        values = values[~np.isnan(values)]
        helps = (
            not panel.transforms[place]
            and values.min() >= 0
            and abs(skewness(np.log(values[values > 0]))) < skewness(values) / 2
        )
        if helps:
            wants_log[outcome] = log_for(values)
        else:
            others.append(outcome)
    if wants_log:
        subject = f"{next(iter(wants_log))} is" if len(wants_log) == 1 else f"{len(wants_log)} outcomes are"
        advice = f"The model assumes normal residuals; try {log_advice(wants_log)}."
        yield warning("skew", f"{subject} strongly skewed, and much less so on a log scale. {advice}")
    if others:
        advice = "Look for errors in the data; 'standard_errors: sandwich' relies less on normality."
        yield warning("skew", f"The residuals of {listed(others)} are strongly skewed or have far outliers. {advice}")
