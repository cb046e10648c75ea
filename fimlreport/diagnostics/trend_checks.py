"""Under `trend`: whether a line suits the mean, and whether one covariance suits the groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.rows import MEAN
from fimlreport.models.trend.model import Trajectories
from fimlreport.notes import Note, info, listed, warning
from fimlreport.spec.groups import Trend

SPLINE_DF = 3
CLEAR = 0.01  # the p-value under which a bend is stated
MOVED = 0.5  # standard errors, from which another model's estimate is worth a warning
WIDER = 1.25  # and likewise the ratio of its standard error


@dataclass(frozen=True)
class TrendChecks:
    """What other mixed models of the same values show."""

    # outcome; the F test's p_value that the mean trajectories are straight; and how far a spline's mean slope over the
    # period is from the line's, at most, in the standard errors of the headline's rows. Empty for a spline.
    bends: pd.DataFrame
    notes: tuple[Note, ...]


def trend_checks(model: Trajectories) -> TrendChecks:
    bends = pd.DataFrame(_bends(model), columns=["outcome", "p_value", "moved"])
    notes = list(_pooling_notes(model))
    bent = bends[bends["p_value"] * len(bends) < CLEAR]
    if len(moved := bent[bent["moved"] > MOVED]):
        message = (
            f"The mean of {listed(moved['outcome'])} does not follow a line, and over the period a spline moves the"
            f" headline by {moved['moved'].max():.1f} standard errors. A line leans on the times that most participants"
            f" have. Consider 'trend: {{spline: {SPLINE_DF}}}'."
        )
        notes.append(warning("not_linear", message))
    elif len(bent):
        message = f"The mean of {listed(bent['outcome'])} bends, but a spline gives much the same headline."
        notes.append(info("not_linear", message))
    return TrendChecks(bends, tuple(notes))


def _can_be_fitted(model: Trajectories) -> bool:
    """Say whether a model that the study did not ask for is within the size limit, and has a maximum."""
    try:
        return model.converged
    except InputError:
        return False


def _bends(model: Trajectories) -> Iterator[tuple[str, float, float]]:
    panel = model.panel
    series = model.series
    df = min(SPLINE_DF, len(np.unique(series.time)) - 1)
    if not (series.is_linear and df > 1 and model.converged):
        return
    curved = replace(series, trend=Trend(spline=df, over=series.period))
    spline = Trajectories(replace(model.design, panel=replace(panel, series=curved, withheld=frozenset())))
    if not _can_be_fitted(spline):
        return
    line = focus_rows(panel, model.estimates)
    change = focus_rows(spline.panel, spline.estimates)["estimate"].to_numpy()
    moved = (line["estimate"] - change / np.ptp(series.period)).abs() / line["se"]
    terms = {MEAN, *(term.label for term in panel.focus_effects)}
    for outcome in panel.outcomes:
        if test := spline.course_test({outcome}, terms, first=1):
            yield outcome, test.p_value, moved[line["outcome"] == outcome].max()


def _pooling_notes(model: Trajectories) -> Iterator[Note]:
    """Warn if the study names one covariance for everyone, and the default would give another headline."""
    panel = model.panel
    if not panel.spec.covariance or panel.spec.covariance_by or panel.focus is None or not model.converged:
        return
    default = model.by_default
    if not _can_be_fitted(default):
        return
    named, other = (focus_rows(panel, each.estimates) for each in (model, default))
    differs = ((named["estimate"] - other["estimate"]).abs() > MOVED * other["se"]) | (
        other["se"] > WIDER * named["se"]
    )
    if differs.any():
        message = (
            f"'covariance' matters for {listed(dict.fromkeys(named['outcome'][differs]))}. Without that key,"
            f" participants have slopes of their own and the spread may differ with {panel.focus.name}; that moves an"
            " effect by over half a standard error, or makes its standard error over a quarter larger."
        )
        yield warning("separate_covariances", message)
