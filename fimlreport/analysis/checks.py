"""Can the data support the model? Ranges, residuals, influence and other covariance structures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fimlreport.analysis.binning import bin_means, quantile_bins
from fimlreport.analysis.covariance import FAMILIES, TIMED
from fimlreport.analysis.fiml import Fiml
from fimlreport.analysis.joint import JointModel, fit_structure
from fimlreport.analysis.rows import focus_terms
from fimlreport.analysis.support import thin_pairs
from fimlreport.data.panel import Panel
from fimlreport.data.slips.values import log_advice, skewness
from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.sandwich import by_participant, influence
from fimlreport.errors import InputError
from fimlreport.notes import Note, info, listed, warning
from fimlreport.results.checks import Checks
from fimlreport.results.estimates import KEYS
from fimlreport.results.missingness import SMALLEST_CELL

NARROW = 0.6  # of everyone's range, under which a predictor's range among those with an outcome is limited
SKEWED = 1.5
UNDERSTATED = 1.15  # Welch's standard error over the pooled one, past which a 95% interval covers under 91%
INFLUENTIAL = 1.0  # standard errors
INFLUENCE_CELLS = 3e7  # participants times coefficients; with more, no one participant matters
COMPARED_WORK = 1e9  # rows times pairs squared; past it, other structures are not fitted for comparison
COMPARED_CELLS = 2000  # of the participants with three or more censored values; likewise


def checks(fiml: Fiml) -> Checks:
    model, panel = fiml.model, fiml.panel
    fitted = model.design.x @ model.mean_matrix
    residuals = _standardised(
        model, np.where(model.used & model.converged, model.with_censored_drawn(panel.y) - fitted, np.nan)
    )
    shape, quantiles, binned = _residual_summaries(panel, residuals, fitted)
    ranges, moved = _ranges(panel), _influence(fiml)
    notes = (
        *_range_notes(ranges),
        *_shape_notes(panel, shape),
        *_spread_notes(panel, residuals),
        *_influence_notes(moved),
    )
    return Checks(thin_pairs(model), ranges, shape, quantiles, binned, moved, notes)


def _standardised(model: JointModel, residuals: Array) -> Array:
    """Each slot's residuals, less their own mean: those who are measured may be a selected group under MAR too."""
    centres = np.nansum(residuals, axis=0) / np.maximum(model.used.sum(axis=0), 1)
    return np.asarray((residuals - centres) / np.sqrt(np.abs(diagonal(model.covariances)))[model.group])


def _ranges(panel: Panel) -> pd.DataFrame:
    """The middle 90% of each numeric predictor among those with each incomplete slot, beside everyone's."""
    found = []
    for variable in (panel.variables[name] for name in panel.predictors):
        if variable.levels is not None or variable.scope != "participant":
            continue
        values = variable.values[:, 0]
        low, high = np.nanquantile(values, [0.05, 0.95])
        for name, seen in zip(panel.slot_names, (panel.seen & ~np.isnan(variable.values)).T, strict=True):
            if high > low and 1 < seen.sum() < len(seen):
                own = np.quantile(values[seen], [0.05, 0.95])
                coverage = max(min(values[seen].max(), high) - max(values[seen].min(), low), 0) / (high - low)
                shown = own if seen.sum() >= 2 * SMALLEST_CELL else (np.nan, np.nan)
                everyone = (low, high) if len(seen) >= 2 * SMALLEST_CELL else (np.nan, np.nan)
                found.append((variable.name, name, seen.sum(), *shown, *everyone, coverage))
    columns = ["predictor", "slot", "n", "low", "high", "overall_low", "overall_high", "coverage"]
    return pd.DataFrame(found, columns=columns).sort_values("coverage", kind="stable", ignore_index=True)


def _range_notes(ranges: pd.DataFrame) -> Iterator[Note]:
    for predictor, rows in ranges[ranges["coverage"] < NARROW].groupby("predictor", sort=False):
        span = f"{'as little as ' * (rows['coverage'].nunique() > 1)}{rows['coverage'].min():.0%}"
        message = (
            f"Those with {listed(rows['slot'], joiner='or')} span a limited range of {predictor} ({span} of"
            " everyone's)."
        )
        yield warning("limited_range", f"{message} Beyond it, the fitted line is an extrapolation.")


def _residual_summaries(
    panel: Panel, residuals: Array, fitted: Array
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    shape, quantiles, binned, count = [], [], [], len(panel.outcomes)
    for outcome, own, means in zip(
        panel.outcomes, np.split(residuals, count, axis=1), np.split(fitted, count, axis=1), strict=True
    ):
        values, means = own[~np.isnan(own)], means[~np.isnan(own)]
        if (n := len(values)) < 3 * SMALLEST_CELL:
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


def _shape_notes(panel: Panel, shape: pd.DataFrame) -> Iterator[Note]:
    skewed = shape.loc[
        shape["skewness"].abs() > np.maximum(SKEWED, 4 * np.sqrt(6 / shape["n"].astype(float))), "outcome"
    ]
    wants_log, others = dict[str, str](), list[str]()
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
            wants_log[outcome] = "log2" if values.min() else "log1p"
        else:
            others.append(outcome)
    if wants_log:
        subject = f"{next(iter(wants_log))} is" if len(wants_log) == 1 else f"{len(wants_log)} outcomes are"
        advice = f"The model assumes normal residuals; try {log_advice(wants_log)}."
        yield warning("skew", f"{subject} strongly skewed, and much less so on a log scale. {advice}")
    if others:
        advice = "Look for errors in the data; 'standard_errors: sandwich' relies less on normality."
        yield warning("skew", f"The residuals of {listed(others)} are strongly skewed or have far outliers. {advice}")


def _spread_notes(panel: Panel, residuals: Array) -> Iterator[Note]:
    """One covariance for all gives too narrow an interval where the group with fewer values has the wider spread."""
    focus, spec = panel.focus, panel.spec
    if (
        not (focus and focus.levels and focus.scope == "participant")
        or spec.cluster
        or spec.standard_errors == "sandwich"
    ):
        return
    grouped = pd.DataFrame(residuals).groupby(focus.values[:, 0])
    counts, variances = grouped.count().to_numpy(), grouped.var().to_numpy()
    counts = np.where(counts >= 2 * SMALLEST_CELL, counts, np.nan)
    with np.errstate(all="ignore"):
        pooled = np.nansum((counts - 1) * variances, axis=0) / np.nansum(counts - 1, axis=0)
        own, shared = variances / counts, pooled / counts
        understated = own[1:] + own[:1] > UNDERSTATED**2 * (shared[1:] + shared[:1])
        beyond_chance = np.abs(np.log(variances[1:] / variances[:1])) > 4 * np.sqrt(2 / counts[1:] + 2 / counts[:1])
    if len(slots := np.flatnonzero((understated & beyond_chance).any(axis=0))):
        yield info(
            "unequal_spread",
            f"For {listed(panel.slot_names[slot] for slot in slots)}, a level of {focus.name} that has fewer values has"
            f" a much wider spread, so the interval may be too narrow. Try 'covariance_by: {focus.name}'.",
        )


def _influence(fiml: Fiml) -> pd.DataFrame:
    """To first order, the most that leaving out one participant would move each `focus` effect."""
    panel, solution, columns = fiml.panel, fiml.model.solution, [*KEYS, "largest_shift", "participant"]
    if not fiml.model.converged or len(panel.y) * fiml.design.size > INFLUENCE_CELLS:
        return pd.DataFrame(columns=columns)
    wanted = focus_terms(panel)
    rows = fiml.rows.take(np.array([time in panel.times and term in wanted for _, time, term in fiml.rows.labels]))
    standard = rows.contrasts @ solution.problem.to_raw
    direct, indirect = influence(solution, by_participant(solution))
    errors = np.sqrt(((standard @ fiml.inference.covariance) * standard).sum(axis=2))[0]
    moves = np.abs(direct[0] @ (standard[0] @ solution.point.phi[0]).T + indirect[0] @ standard[0].T)
    usable = np.flatnonzero(solution.problem.estimable(standard)[0] & (errors > 0))
    found = [(*rows.labels[row], moves[:, row].max() / errors[row], moves[:, row].argmax()) for row in usable]
    return pd.DataFrame(found, columns=columns).sort_values("largest_shift", ascending=False, ignore_index=True)


def _influence_notes(moved: pd.DataFrame) -> Iterator[Note]:
    if len(large := moved[moved["largest_shift"] > INFLUENTIAL]):
        what = f"{listed(large['term'].unique())} for {listed(large['outcome'].unique())}"
        yield info(
            "influential",
            f"One participant alone moves {what} by up to {large['largest_shift'].max():.1f} standard errors.",
        )


def compare_structures(model: JointModel) -> pd.DataFrame:
    """Each covariance structure that applies, by AIC and BIC, on the values that `model` uses."""
    panel, point = model.design.panel, model.solution.point
    names = ["unstructured", "diagonal"]
    if len(panel.visits) > 1:
        names += [*(family + kind for family in FAMILIES for kind in ("", "_heterogeneous")), *TIMED]
    elif len(panel.slots) > 3:
        names.append("factor")
    affordable = point.problem.data.x.shape[1] * point.pairs.count**2 < COMPARED_WORK
    affordable &= not panel.beyond_limits or panel.under[np.abs(panel.under).sum(axis=1) > 2].size < COMPARED_CELLS
    y, found = np.where(model.used, panel.y, np.nan), []
    for name in dict.fromkeys(
        [model.structure, *names * affordable] if len(panel.slots) > 1 and model.structure != "known" else []
    ):
        try:
            other = (
                model
                if name == model.structure
                else None
                if name in model.rejected
                else fit_structure(model.design, y, name, point.reml)
            )
        except InputError:
            continue  # it needs an order or times that the visits do not have
        comparable = other is not None and (other.used == model.used).all()
        found.append({"structure": name, "used": other is model} | (other.criteria if other and comparable else {}))
    table = pd.DataFrame(found, columns=["structure", "used", "parameters", "loglik", "aic", "bic"])
    return table.sort_values("aic", kind="stable", ignore_index=True)
