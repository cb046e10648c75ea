"""A study's values beyond a limit: their counts, and the panels in which something else stands for them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask


def with_series_values(panel: Panel, y: Array) -> Panel:
    """Return a trend's panel with these values (outcomes, rows), which have no limits."""
    assert panel.series is not None
    series = replace(panel.series, y=y, censored=None)
    return replace(panel, y=series.first_values, series=series, censored=None)


def without_censored(panel: Panel) -> Panel:
    """Return the panel in which the values beyond a limit are missing."""
    if panel.series:
        return with_series_values(panel, panel.series.measured)
    return replace(panel, y=np.where(panel.beyond, np.nan, panel.y), censored=None)


def at_half_limit(panel: Panel) -> Panel:
    """Return the panel with half the limit for each value under it, and the limit itself for each value over it."""
    if series := panel.series:
        return with_series_values(panel, series.y + (series.censored.to_half if series.censored else 0))
    assert panel.censored is not None
    return replace(panel, y=panel.y + panel.censored.to_half, censored=None)


def assayed_cells(panel: Panel) -> tuple[Array, Mask]:
    """Return each cell's side of its limit, and whether it was assayed: by participant or, with `trend`, by row."""
    if panel.series and panel.series.censored:
        return panel.series.censored.under.T, ~np.isnan(panel.series.y.T)
    return panel.under, panel.seen


def limit_counts(panel: Panel) -> pd.DataFrame:
    """Count each slot's values that were measured, under a limit, over one, and not measured."""
    sides, seen = assayed_cells(panel)
    under = (sides > 0).sum(axis=0)
    over = (sides < 0).sum(axis=0)
    return pd.DataFrame(panel.slots, columns=["outcome", "time"]).assign(
        measured=seen.sum(axis=0) - under - over,
        under=under,
        over=over,
        not_measured=(~seen if panel.series else panel.unmeasured).sum(axis=0),
        planned=len(seen) if panel.series else panel.due.sum(axis=0),
    )
