"""Under `trend`: who stops coming, and whether the timing of visits goes with the values."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from fimlreport.data.binning import SMALLEST_CELL, indicators
from fimlreport.data.panel import Panel
from fimlreport.data.series import Series
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.engine.regression.least_squares import contrast_weights
from fimlreport.engine.regression.logistic import logistic
from fimlreport.engine.regression.robust import influence_variance
from fimlreport.engine.regression.splines import natural_spline, quantile_knots
from fimlreport.models.trend.model import Trajectories
from fimlreport.notes import Note, listed, warning
from fimlreport.results.estimates import interval

MOST_GROUPS = 8  # levels of a column, past which it is not described by level
FEWEST_EVENTS = 10  # participants who stop, or who have a further visit, that a regression needs
POINTS = 9  # times at which the observed means are taken
CLEAR = 0.05  # the p-value under which a finding is stated
MATERIAL = 0.05  # the change in the log gap for one SD, from which it is worth a warning
RATIOS = ["question", "name", "ratio", "ci_low", "ci_high", "p_value"]


@dataclass(frozen=True)
class FollowUp:
    """How long participants were followed, and what goes with stopping and with the time between visits."""

    groups: pd.DataFrame  # group, participants, stopped, median_visits
    retention: pd.DataFrame  # group, time since entry, and the share of those still eligible who come then or later
    observed: pd.DataFrame  # outcome, group, time, mean, participants
    # The `question` is "stopping" or "stopping_predictor", for odds ratios; or "gap_after" or "gap_before" a value, for
    # ratios of the time between visits. Each is for one SD of a number, or for one level against the reference.
    ratios: pd.DataFrame
    unexamined: tuple[str, ...]  # the predictors and `explain_by` columns that have no odds ratio

    def clear(self, *questions: str, level: float = CLEAR) -> pd.DataFrame:
        """Return the answers to these questions that chance would seldom give, allowing for their number."""
        rows = self.ratios[self.ratios["question"].isin(questions)]
        return rows[rows["p_value"] * len(rows) < level].sort_values("p_value")

    @property
    def notes(self) -> tuple[Note, ...]:
        rows = self.clear("gap_before", level=CLEAR / 5)
        if not len(rows := rows[np.abs(np.log(rows["ratio"])) > MATERIAL]):
            return ()
        message = (
            f"How soon a visit comes goes with the value of {listed(rows['name'])} that is then found, beyond what the"
            " earlier visits foretold. If participants come because they have changed, the values are not missing at"
            " random, and the trajectories lean towards those visits. Compare with the planned visits alone."
        )
        return (warning("informative_visits", message),)


def follow_up(model: Trajectories, panel: Panel) -> FollowUp:
    """Describe the follow-up by the groups of `panel`, which is the model's own or has its small groups merged."""
    series = model.series
    groups = _groups(panel)
    counts = [
        (name, members.sum(), (members & series.stopped).sum(), np.median(series.visits[members]))
        for name, members in groups.items()
    ]
    by_column = _stopping_by_column(series, panel) if model.converged else {}
    ratios = [*_stopping(model), *chain(*by_column.values()), *_gaps(model)] if model.converged else []
    return FollowUp(
        pd.DataFrame(counts, columns=["group", "participants", "stopped", "median_visits"]),
        pd.DataFrame(_retention(series, groups), columns=["group", "time", "share"]),
        pd.DataFrame(_observed(panel, series, groups), columns=["outcome", "group", "time", "mean", "participants"]),
        pd.DataFrame(ratios, columns=RATIOS),
        tuple(name for name, rows in by_column.items() if not rows),
    )


def _groups(panel: Panel) -> dict[str, Mask]:
    """Return the analysed participants at each level of `focus` or, unless all are large and they are few, everyone."""
    focus = panel.focus
    if focus and focus.levels and len(focus.levels) <= MOST_GROUPS:
        groups = {name: panel.analysed & (focus.values[:, 0] == place) for place, name in enumerate(focus.levels)}
        groups = {name: members for name, members in groups.items() if members.any()}
        if all(members.sum() >= SMALLEST_CELL for members in groups.values()):
            return groups
    return {"All": panel.analysed}


def _retention(series: Series, groups: dict[str, Mask]) -> Iterator[tuple[str, float, float]]:
    for name, members in groups.items():
        for elapsed in np.linspace(0, series.duration, 2 * POINTS - 1):
            eligible = members & (series.until >= series.entry + elapsed)
            if eligible.sum() >= SMALLEST_CELL:
                gone = series.stopped & (series.last + series.usual_gap / 2 < series.entry + elapsed)
                yield name, elapsed, 1 - gone[eligible].mean()


def _observed(panel: Panel, series: Series, groups: dict[str, Mask]) -> Iterator[tuple[str, str, float, float, int]]:
    """Yield the plain means of those who came near each of a few times, wherever they are enough to hide each one."""
    if panel.withheld:  # they could give back, by subtraction, the mean of a group that is too small to show
        return
    start, end = series.period
    step = (end - start) / (POINTS - 1)
    nearest = np.round((series.time - start) / step)
    for outcome, values in zip(panel.outcomes, series.y, strict=True):
        for name, members in groups.items():
            own = members[series.participant] & ~np.isnan(values)
            for point in range(POINTS):
                rows = own & (nearest == point)
                if (count := len(np.unique(series.participant[rows]))) >= SMALLEST_CELL:
                    yield outcome, name, series.time[rows].mean(), values[rows].mean(), count


def time_columns(times: Array) -> Array:
    """Return orthogonal columns (rows, k), the first of ones, that allow for the schedule of visits."""
    distinct = np.unique(times)
    knots = quantile_knots(distinct, min(4, len(distinct) - 1))
    course = natural_spline(times, knots) if len(distinct) > 1 else np.empty((len(times), 0))
    basis = orthonormalise(np.column_stack([np.ones(len(times)), course]))[0]
    return np.asarray(basis[:, basis.any(axis=0)] * np.sqrt(len(times)))


def _standard_residuals(model: Trajectories) -> Iterator[tuple[str, Array]]:
    """Yield each fitted outcome's values (rows,) less their mean trajectory, in SDs."""
    for outcome, residuals, sd in zip(model.panel.outcomes, model.residuals, model.residual_sds, strict=True):
        if np.isfinite(sd):
            yield outcome, residuals / np.nanstd(residuals)


def _ratio(panel: Panel, question: str, name: str, log_ratio: float, variance: float, df: float) -> tuple[object, ...]:
    low, high, p_value = interval(np.array([log_ratio]), np.sqrt([variance]), np.array([df]), panel.spec.confidence)
    with np.errstate(over="ignore"):
        return question, name, np.exp(log_ratio), np.exp(low[0]), np.exp(high[0]), p_value[0]


def _odds(panel: Panel, series: Series, question: str, columns: dict[str, Array]) -> Iterator[tuple[object, ...]]:
    """Yield the odds ratios that a visit is someone's last, from a logistic regression that allows for its time."""
    x = np.column_stack(list(columns.values()))
    rows = (series.time < series.stopping_before[series.participant]) & ~np.isnan(x).any(axis=1)
    stops = series.is_last[rows]
    if min(stops.sum(), (~stops).sum()) < FEWEST_EVENTS:
        return
    schedule = time_columns((series.time - series.entry[series.participant])[rows])
    fit = logistic(np.hstack([schedule, x[rows]]), stops.astype(float), penalty=0.1)
    for place, name in enumerate(columns, schedule.shape[1]):
        if np.ptp(x[rows, place - schedule.shape[1]]):
            yield _ratio(panel, question, name, fit.coefficients[place], fit.covariance[place, place], np.inf)


def _stopping(model: Trajectories) -> Iterator[tuple[object, ...]]:
    """Yield the odds ratio of stopping for each outcome's last value."""
    for outcome, residuals in _standard_residuals(model):
        yield from _odds(model.panel, model.series, "stopping", {outcome: residuals})


def _stopping_by_column(series: Series, panel: Panel) -> dict[str, list[tuple[object, ...]]]:
    """Return the odds ratios of stopping for each predictor and `explain_by` column, of which some may have none."""
    found: dict[str, list[tuple[object, ...]]] = {}
    for name in dict.fromkeys((*panel.predictors, *panel.spec.explain_by)):
        variable = panel.variables[name]
        values = variable.values[:, 0]
        found[name] = []
        if not len(variable.distinct) > 1 or len(variable.levels or ()) > MOST_GROUPS:
            continue
        if variable.levels is None:
            values = (values - np.nanmean(values)) / np.nanstd(values)
        columns = indicators(variable, values[series.participant], with_reference=False)
        found[name] += _odds(panel, series, "stopping_predictor", columns)
    return found


def _gaps(model: Trajectories) -> Iterator[tuple[object, ...]]:
    """Yield how the time between two visits goes with the value at the first, and with the surprise at the second.

    If visits are timed at random, given the earlier values, a value's error of prediction is independent of its time.
    """
    series = model.series
    innovations = model.attempt.fit.innovations(model.residuals[None])[0]
    gaps = np.diff(series.time)
    followed = np.flatnonzero(~series.is_last[:-1] & (gaps > 0))
    for outcome, residuals in _standard_residuals(model):
        rows = followed[~np.isnan(residuals[followed] + residuals[followed + 1])]
        people = np.unique(series.participant[rows], return_inverse=True)[1]
        log_gaps = np.log(gaps[rows])
        if people.max(initial=0) + 1 < FEWEST_EVENTS or np.ptp(log_gaps) < 1e-6:
            continue
        x = np.column_stack([time_columns((series.time - series.entry[series.participant])[rows]), residuals[rows]])
        yield _ratio(model.panel, "gap_after", outcome, *_last_coefficient(x, log_gaps, people))
        x = np.column_stack([x, innovations[model.panel.outcomes.index(outcome), rows + 1]])
        yield _ratio(model.panel, "gap_before", outcome, *_last_coefficient(x, log_gaps, people))


def _last_coefficient(x: Array, y: Array, people: Index) -> tuple[float, float, float]:
    """Return least squares' last coefficient, with its variance and df as participants, not rows, are independent."""
    weights, basis = contrast_weights(x, np.eye(x.shape[1])[-1:])
    residuals = y - basis @ (basis.T @ y)
    if np.isnan(weights).any() or residuals @ residuals <= 1e-12 * len(y):  # the schedule alone fixes the gaps
        return np.nan, np.nan, np.nan
    variance, df = influence_variance(weights * residuals, basis, weights, people)
    return float(weights[0] @ y), float(variance[0]), float(df[0])
